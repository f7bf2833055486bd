"""Turns a kernel into an object file with one C function, which needs nothing from numba."""

import os
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import llvmlite.binding as llvm
import numba
import numpy as np

from ri_stream.native.intrinsics import INTRINSICS, as_array

if TYPE_CHECKING:
    from ri_stream.native.kernel import Kernel

SCALARS: dict[Any, Any] = {int: numba.int64, float: numba.float64, None: numba.void}
OPTIONS = {"_nrt": False, "error_model": "numpy"}


def compile_kernel(kernel: "Kernel", name: str, machine: Any) -> bytes:
    if os.environ.get("NUMBA_CPU_NAME"):
        numba.config.CPU_FEATURES = ""
    entry = _c_function(kernel)
    module = llvm.parse_assembly(entry.inspect_llvm())
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name == entry.native_name:
            symbol.name = name
        elif not symbol.is_declaration:
            symbol.linkage = "internal"
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(3))
    builder.getModulePassManager().run(module, builder)
    if any(function.name.startswith(("numba_", "NRT_", "Py")) for function in module.functions):
        raise TypeError(f"the kernel {kernel.function.__name__} may raise or allocate")
    return bytes(machine.emit_object(module))


def _c_function(kernel: "Kernel") -> Any:
    """The kernel behind a C signature, in which an array is a pointer and a length."""
    names, kinds, arguments = [], [], []
    for number, kind in enumerate(kernel.parameters):
        if isinstance(kind, np.dtype):
            names += [f"data{number}", f"size{number}"]
            kinds += [numba.types.CPointer(numba.from_dtype(kind)), numba.int64]
            arguments.append(f"as_array(data{number}, size{number})")
        else:
            names.append(f"value{number}")
            kinds.append(SCALARS[kind])
            arguments.append(f"value{number}")
    scope = {"as_array": as_array, "body": _jitted(kernel.function, kernel.fastmath)}
    entry = eval(f"lambda {', '.join(names)}: body({', '.join(arguments)})", scope)
    return numba.cfunc(SCALARS[kernel.returns](*kinds), **OPTIONS)(entry)


_steps: dict[tuple[Callable[..., Any], bool], Any] = {}


def _jitted(function: Callable[..., Any], fastmath: bool) -> Any:
    """numba's version of a function, which calls numba's versions of its steps."""
    if (function, fastmath) not in _steps:
        scope = dict(function.__globals__)
        for name in function.__code__.co_names:
            value = scope.get(name)
            if isinstance(value, types.FunctionType) and value in INTRINSICS:
                scope[name] = INTRINSICS[value]
            elif callable(value) and getattr(value, "inline", False):
                scope[name] = _jitted(value, fastmath)
        twin = types.FunctionType(function.__code__, scope)
        _steps[function, fastmath] = numba.njit(
            twin,
            forceinline=True,
            fastmath=fastmath,
            no_cpython_wrapper=True,
            no_cfunc_wrapper=True,
            **OPTIONS,
        )
    return _steps[function, fastmath]
