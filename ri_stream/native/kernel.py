"""The `@kernel` and `@inline` decorators.

Importing numba and opening its cache costs most of a second in every process. So numba only
compiles; the machine code is kept in a file, and later processes load it with llvmlite alone.

A kernel's parameters are annotated `int`, `float`, with a type from `arrays`, or with a NamedTuple
of those. It returns an `int`, a `float` or nothing. It neither allocates nor raises, and it runs
without the GIL. numba cannot always type `:=` in a condition.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from ri_stream.native.signature import Definition

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_loading = threading.Lock()


def inline(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Marks a step that kernels call. It is compiled into each of them.

    Python can call it too, as `kernel(step)`.
    """
    function.__dict__["inline"] = True
    return function


class Kernel:
    """Calls a function's machine code. `function` is the plain Python, for tests and debugging."""

    def __init__(self, function: Callable[..., Any], fastmath: bool) -> None:
        self.function = function
        self.definition = Definition.of(function, fastmath)
        functools.update_wrapper(self, function, updated=())

    @functools.cached_property
    def _entry(self) -> Callable[[tuple[Any, ...]], Any]:
        # Imported late, since llvmlite takes time, and many commands call no kernel.
        from ri_stream.native.loader import load

        with _loading:
            return load(self.definition)

    def __call__(self, *arguments: Any) -> Any:
        return self._entry(arguments)


def kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Compiles a function on its first call. It sees an array of any shape as flat."""
    return cast(Callable[Parameters, Result], Kernel(function, fastmath=False))


def float_kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """A kernel whose sums of floats may be reordered and fused, so that they vectorise."""
    return cast(Callable[Parameters, Result], Kernel(function, fastmath=True))
