"""A kernel's function with the types of its parameters and its result."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Looked up whole, since what `NDArray[...]` expands to differs between versions of NumPy.
ARRAYS: dict[Any, np.dtype[Any]] = {
    NDArray[dtype.type]: dtype  # type: ignore[name-defined]
    for dtype in map(np.dtype, ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"))
}


class Definition(NamedTuple):
    function: Callable[..., Any]
    fastmath: bool  # whether sums of floats may be reordered
    parameters: list[Any]  # their annotations
    returns: Any

    @classmethod
    def of(cls, function: Callable[..., Any], fastmath: bool) -> "Definition":
        hints = dict(inspect.get_annotations(function))
        returns = hints.pop("return")
        return cls(function, fastmath, list(hints.values()), returns)


def members(group: Any) -> list[Any]:
    """The annotations of a NamedTuple that groups parameters."""
    if not (isinstance(group, type) and issubclass(group, tuple)):
        raise TypeError(f"a kernel cannot take {group}")
    return list(inspect.get_annotations(group).values())


def flat_types(hints: Iterable[Any]) -> Iterator[Any]:
    """A dtype for each array and a Python type for each scalar, with groups spread out."""
    for hint in hints:
        if hint in (int, float):
            yield hint
        elif hint in ARRAYS:
            yield ARRAYS[hint]
        else:
            yield from flat_types(members(hint))
