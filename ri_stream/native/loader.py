"""Finds a kernel's machine code in the cache, or has it compiled, and loads it."""

import ctypes
import functools
import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import llvmlite.binding as llvm
import numpy as np

from ri_stream.native.fingerprint import fingerprint
from ri_stream.native.signature import Definition

log = logging.getLogger(__name__)
CHECKSUM_BYTES = hashlib.sha256().digest_size
METH_O = 8  # the function takes one object


class _MethodDefinition(ctypes.Structure):
    """Python's `PyMethodDef`."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def cache_folder() -> Path:
    chosen = os.environ.get("RI_STREAM_CACHE_DIR")
    if chosen:
        return Path(chosen)
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(caches, "ri-stream").expanduser()


def load(kernel: Definition) -> Callable[[tuple[Any, ...]], Any]:
    """The kernel as a built-in function, which takes a tuple of its arguments."""
    definition = _MethodDefinition(kernel.function.__name__.encode(), address_of(kernel), METH_O)
    # The function reads its definition even while Python shuts down, so that is never freed.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))
    prototype = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
    )
    new_function = prototype(("PyCFunction_NewEx", ctypes.pythonapi))
    function = new_function(ctypes.addressof(definition), (np.ndarray, TypeError), None)
    return cast(Callable[[tuple[Any, ...]], Any], function)


def address_of(kernel: Definition) -> int:
    """Where the kernel's entry is in this process."""
    target = llvm.get_process_triple(), _processor()
    name = f"{kernel.function.__name__}_{fingerprint(kernel, target)}"
    engine = _engine()
    if not engine.get_function_address(name):
        engine.add_object_file(llvm.ObjectFileRef.from_data(_object_code(kernel, name)))
        engine.finalize_object()
    return int(engine.get_function_address(name))


def _object_code(kernel: Definition, name: str) -> bytes:
    path = cache_folder() / f"{name}.o"
    code = _read(path)
    if code is None:
        # Imported late, since importing numba is what the cache avoids.
        from ri_stream.native.compiler import compile_kernel

        log.debug("Compiling %s, once for this machine", kernel.function.__name__)
        code = compile_kernel(kernel, name, _machine())
        _write(path, code)
    return code


def _read(path: Path) -> bytes | None:
    """None if the file is missing or damaged. It holds a checksum, and then the code."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum = stored[:CHECKSUM_BYTES]
    code = stored[CHECKSUM_BYTES:]
    return code if hashlib.sha256(code).digest() == checksum else None


def _write(path: Path, code: bytes) -> None:
    # A torn write fails its checksum, and is compiled again.
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(code).digest() + code)
    except OSError as error:
        log.warning("Cannot cache a kernel (%s). Set RI_STREAM_CACHE_DIR to start faster.", error)


@functools.cache
def _processor() -> tuple[str, str]:
    """The name and the features of the processor to compile for."""
    chosen = os.environ.get("NUMBA_CPU_NAME")
    if chosen:
        return chosen, ""
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu=name, features=features, opt=3, jit=True)


@functools.cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
