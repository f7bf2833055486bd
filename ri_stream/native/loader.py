"""Finds a kernel's machine code in the cache, or has it compiled, and loads it."""

import contextlib
import functools
import hashlib
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import llvmlite
import llvmlite.binding as llvm

if TYPE_CHECKING:
    from ri_stream.native.kernel import Kernel

log = logging.getLogger(__name__)
CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    if chosen := os.environ.get("RI_STREAM_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "ri-stream").expanduser()


def address_of(kernel: "Kernel") -> int:
    recipe = (_toolchain(), kernel.fastmath, kernel.parameters, _fingerprint(kernel.function))
    name = f"{kernel.function.__name__}_{hashlib.sha256(repr(recipe).encode()).hexdigest()[:24]}"
    if not _engine().get_function_address(name):
        path = cache_folder() / f"{name}.o"
        code = _read(path)
        if code is None:
            from ri_stream.native.compiler import compile_kernel

            log.debug("Compiling %s, once for this machine", kernel.function.__name__)
            code = compile_kernel(kernel, name, _machine())
            _keep(path, code)
        _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
        _engine().finalize_object()
    return int(_engine().get_function_address(name))


def _fingerprint(function: Callable[..., Any]) -> list[object]:
    """All that the machine code depends on: the body, its constants and the steps that it calls."""
    code = function.__code__
    parts: list[object] = [code.co_code, code.co_consts, code.co_names]
    for name in code.co_names:
        value = function.__globals__.get(name)
        if isinstance(value, int | float):
            parts.append(value)
        elif callable(value) and getattr(value, "inline", False):
            parts.append(_fingerprint(value))
    return parts


def _read(path: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[CHECKSUM_BYTES:]).digest() == stored[:CHECKSUM_BYTES]:
            return stored[CHECKSUM_BYTES:]
    return None


def _keep(path: Path, code: bytes) -> None:
    # A torn write fails its checksum, and is compiled again.
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(code).digest() + code)
    except OSError as error:
        log.warning("Cannot cache a kernel (%s). Set RI_STREAM_CACHE_DIR to start faster.", error)


@functools.cache
def _processor() -> tuple[str, str]:
    if portable := os.environ.get("NUMBA_CPU_NAME"):
        return portable, ""
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


@functools.cache
def _toolchain() -> tuple[object, ...]:
    sources = [Path(__file__).with_name(f"{name}.py") for name in ("compiler", "intrinsics")]
    compiler = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()
    return (
        compiler,
        llvmlite.__version__,
        sys.version_info[:2],
        llvm.get_process_triple(),
        _processor(),
    )


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu=name, features=features, opt=3, jit=True)


@functools.cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
