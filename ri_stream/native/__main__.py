"""`python -m ri_stream.native` compiles every kernel into the cache, as an image's build does."""

import importlib
from pathlib import Path

from ri_stream.native.kernel import Kernel
from ri_stream.native.loader import address_of, cache_folder

PACKAGE = Path(__file__).parent.parent
KERNEL_IMPORT = b"from ri_stream.native.kernel import"


def all_kernels() -> set[Kernel]:
    """It imports only the modules that have a kernel, since others may need an extra."""
    kernels: set[Kernel] = set()
    for path in PACKAGE.rglob("*.py"):
        if path.stem == "__main__" or KERNEL_IMPORT not in path.read_bytes():
            continue
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        module = importlib.import_module(".".join(parts))
        kernels.update(value for value in vars(module).values() if isinstance(value, Kernel))
    return kernels


def compile_all() -> int:
    """Returns the number of kernels."""
    kernels = all_kernels()
    for kernel in kernels:
        address_of(kernel.definition)
    return len(kernels)


if __name__ == "__main__":
    print(f"{compile_all()} kernels are in {cache_folder()}")
