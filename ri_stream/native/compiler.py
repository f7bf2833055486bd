"""Turns a kernel into an object file with one function, which needs nothing from numba."""

import functools
import os
import types
from collections.abc import Callable
from typing import Any
from unittest import mock

import llvmlite.binding as llvm
import numba

from ri_stream.native.entry import PYTHON_API, entry_code
from ri_stream.native.intrinsics import INTRINSICS, as_array
from ri_stream.native.signature import ARRAYS, Definition, members

SCALARS: dict[Any, Any] = {int: numba.int64, float: numba.float64, None: numba.void}
# No runtime, so no allocation. Dividing by zero does not raise.
OPTIONS = {"_nrt": False, "error_model": "numpy"}
# Users set these for their own numba code. A kernel must be compiled, and must not raise.
CONFIG: dict[str, Any] = {
    "DISABLE_JIT": 0,
    "BOUNDSCHECK": 0,
    "JIT_COVERAGE": 0,
    "DEBUGINFO_DEFAULT": 0,
}
# The names of the functions in numba's and Python's runtimes begin like this.
RUNTIME_PREFIXES = ("numba_", "NRT_", "Py")


def compile_kernel(kernel: Definition, name: str, machine: Any) -> bytes:
    """An object file whose only public symbol is `name`."""
    if os.environ.get("NUMBA_CPU_NAME"):
        numba.config.CPU_FEATURES = ""
    numba.config.reload_config()  # or numba would do it later, over our settings
    with mock.patch.multiple(numba.config, **CONFIG):
        c_function = _c_function(kernel)
    module = llvm.parse_assembly(c_function.inspect_llvm())
    module.link_in(llvm.parse_assembly(entry_code(kernel, name, c_function.native_name)))

    # Once all other symbols are internal, the optimiser removes those that are not needed.
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name != name and not symbol.is_declaration:
            symbol.linkage = "internal"
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)

    needed = {function.name for function in module.functions} - PYTHON_API.keys()
    if any(each.startswith(RUNTIME_PREFIXES) for each in needed):
        raise TypeError(f"the kernel {kernel.function.__name__} may raise or allocate")
    return bytes(machine.emit_object(module))


def _c_function(kernel: Definition) -> Any:
    """The kernel behind a C signature, in which an array is a pointer and a length.

    numba compiles only Python functions, so the wrapper is written as source. For a kernel that
    takes an array and an integer, it is `lambda p0, p1, p2: body(as_array(p0, p1), p2)`.
    """
    c_types: list[Any] = []
    scope = {"as_array": as_array, "body": _jitted(kernel.function, kernel.fastmath)}

    def new_parameter(c_type: Any) -> str:
        name = f"p{len(c_types)}"
        c_types.append(c_type)
        return name

    def argument(hint: Any) -> str:
        if hint in SCALARS:
            return new_parameter(SCALARS[hint])
        if hint in ARRAYS:
            pointer = new_parameter(numba.types.CPointer(numba.from_dtype(ARRAYS[hint])))
            length = new_parameter(numba.int64)
            return f"as_array({pointer}, {length})"
        group = f"group{len(scope)}"
        scope[group] = hint
        fields = ", ".join(argument(member) for member in members(hint))
        return f"{group}({fields})"

    arguments = ", ".join(argument(hint) for hint in kernel.parameters)
    parameters = ", ".join(f"p{number}" for number in range(len(c_types)))
    wrapper = eval(f"lambda {parameters}: body({arguments})", scope)
    signature = SCALARS[kernel.returns](*c_types)
    return numba.cfunc(signature, **OPTIONS)(wrapper)


@functools.cache
def _jitted(function: Callable[..., Any], fastmath: bool) -> Any:
    """numba's version of a function, which calls numba's versions of its steps and operations."""
    scope = dict(function.__globals__)
    for name in function.__code__.co_names:
        value = scope.get(name)
        if isinstance(value, types.FunctionType) and value in INTRINSICS:
            scope[name] = INTRINSICS[value]
        elif callable(value) and getattr(value, "inline", False):
            scope[name] = _jitted(value, fastmath)
    copy = types.FunctionType(function.__code__, scope, argdefs=function.__defaults__)
    return numba.njit(
        copy,
        forceinline=True,
        fastmath=fastmath,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        **OPTIONS,
    )
