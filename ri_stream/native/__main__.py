"""`python -m ri_stream.native` compiles every kernel into the cache, as an image's build does."""

import importlib
import pkgutil
from pathlib import Path

from ri_stream.native.kernel import Kernel
from ri_stream.native.loader import address_of, cache_folder


def compile_all() -> int:
    """Returns the number of kernels."""
    package = Path(__file__).parent.parent
    kernels: set[Kernel] = set()
    for found in pkgutil.walk_packages([str(package)], "ri_stream."):
        if found.name.endswith("__main__"):
            continue
        module = importlib.import_module(found.name)
        kernels.update(value for value in vars(module).values() if isinstance(value, Kernel))
    for kernel in kernels:
        address_of(kernel.definition)
    return len(kernels)


if __name__ == "__main__":
    print(f"{compile_all()} kernels are in {cache_folder()}")
