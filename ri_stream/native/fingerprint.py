"""The cache key of a kernel: a hash of all that its machine code depends on."""

import functools
import hashlib
import importlib.util
import inspect
import sys
import types
from pathlib import Path
from typing import Any

import llvmlite
import numpy as np

from ri_stream.native.signature import Definition, flat_types


def fingerprint(kernel: Definition, target: object) -> str:
    """`target` describes the processor. Each helper returns something whose `repr` is stable."""
    signature = (
        list(flat_types(kernel.parameters)),
        [_field_names(hint) for hint in kernel.parameters],
        kernel.returns,
    )
    parts = _toolchain(), target, kernel.fastmath, signature, _describe_function(kernel.function)
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


@functools.cache
def _toolchain() -> object:
    folder = Path(__file__).parent
    files = [folder / "compiler.py", folder / "entry.py", folder / "intrinsics.py"]
    # numba's version is read from its file, since importing it is what the cache avoids.
    numba = importlib.util.find_spec("numba")
    if numba is not None and numba.origin is not None:
        files.append(Path(numba.origin).with_name("_version.py"))
    contents = [file.read_bytes() for file in files]
    return contents, llvmlite.__version__, sys.version_info[:2], object.__basicsize__


def _describe_function(function: Any) -> object:
    """Its bytecode, and the globals that it uses, since numba compiles their values into it."""
    code = function.__code__
    scope = function.__globals__
    used_globals = [scope[name] for name in code.co_names if name in scope]
    return _describe((code, function.__defaults__, *used_globals), code.co_names)


def _describe(value: Any, names: tuple[str, ...]) -> object:
    """`names` are those that the code mentions, and so the only attributes that it can use."""
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_names, _describe(value.co_consts, names)
    if isinstance(value, tuple):
        return _field_names(type(value)), [_describe(member, names) for member in value]
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, types.ModuleType):
        attributes = vars(value)
        used = [_describe(attributes[name], ()) for name in names if name in attributes]
        return value.__name__, used
    if getattr(value, "inline", False):
        return _describe_function(value)
    if callable(value):
        return getattr(value, "__name__", None), _field_names(value)
    if isinstance(value, frozenset):
        return repr(sorted(value))
    return repr(value)


def _field_names(kind: Any) -> object:
    """The names in a NamedTuple, whose order decides what each means. None for any other type."""
    if not hasattr(kind, "_fields"):
        return None
    nested = [_field_names(hint) for hint in inspect.get_annotations(kind).values()]
    return kind._fields, nested
