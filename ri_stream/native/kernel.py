"""The `@kernel` and `@inline` decorators.

Importing numba and opening its cache costs most of a second in every process. So numba only
compiles; the machine code is kept in a file, and later processes load it with llvmlite alone.

A kernel's parameters are annotated `int`, `float`, with a type from `arrays`, or with a NamedTuple
of those. It returns an `int`, a `float` or nothing. It neither allocates nor raises, and it runs
without the GIL. numba cannot always type `:=` in a condition.
"""

import ctypes
import functools
import threading
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

from ri_stream.native.signature import SCALARS, Definition, flat_types, flat_values

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_loading = threading.Lock()


def inline(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Marks a step that kernels call. It is compiled into each of them."""
    function.__dict__["inline"] = True
    return function


class Kernel:
    """Calls a function's machine code. `function` is the plain Python, for tests and debugging."""

    def __init__(self, function: Callable[..., Any], fastmath: bool) -> None:
        self.function = function
        self.definition = Definition.of(function, fastmath)
        self._types = list(flat_types(self.definition.parameters))
        functools.update_wrapper(self, function)

    @functools.cached_property
    def compiled(self) -> Callable[..., Any]:
        # Imported late, since llvmlite takes time, and many commands call no kernel.
        from ri_stream.native.loader import address_of

        c_types: list[Any] = []
        for kind in self._types:
            if isinstance(kind, np.dtype):
                c_types += [ctypes.c_void_p, ctypes.c_int64]
            else:
                c_types.append(SCALARS[kind])
        prototype = ctypes.CFUNCTYPE(SCALARS[self.definition.returns], *c_types)
        with _loading:
            address = address_of(self.definition)
        return prototype(address)

    def __call__(self, *arguments: Any) -> Any:
        c_arguments: list[Any] = []
        for kind, value in zip(self._types, flat_values(arguments), strict=True):
            if not isinstance(kind, np.dtype):
                c_arguments.append(kind(value))
            elif value.dtype == kind and value.flags.c_contiguous:
                c_arguments.append(value.ctypes.data)
                c_arguments.append(value.size)
            else:
                raise TypeError(f"{self.function.__name__} needs a contiguous array of {kind}")
        return self.compiled(*c_arguments)


def kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Compiles a function on its first call. It sees an array of any shape as flat."""
    return cast(Callable[Parameters, Result], Kernel(function, fastmath=False))


def float_kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """A kernel whose sums of floats may be reordered and fused, so that they vectorise."""
    return cast(Callable[Parameters, Result], Kernel(function, fastmath=True))
