"""Maps a file for reading, without holding a file descriptor.

Before Python 3.13, each `mmap` of a file keeps one. A snapshot has about fifty files, so twenty
open snapshots would reach the usual `ulimit -n`.
"""

import ctypes
import mmap
import os
from pathlib import Path

import numpy as np

MAP_FIXED = 0x10  # from <sys/mman.h>

_mmap = ctypes.CDLL(None, use_errno=True).mmap
_mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]
_mmap.restype = ctypes.c_void_p


def map_file(path: Path) -> mmap.mmap | bytes:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size == 0:
            return b""  # an empty file cannot be mapped
        # This object owns the addresses, and unmaps them. The file takes the place of its pages.
        content = mmap.mmap(-1, size, mmap.MAP_PRIVATE, mmap.PROT_READ)
        address = np.frombuffer(content, np.uint8).ctypes.data
        flags = mmap.MAP_SHARED | MAP_FIXED
        if _mmap(address, size, mmap.PROT_READ, flags, file.fileno(), 0) != address:
            number = ctypes.get_errno()
            raise OSError(number, os.strerror(number), str(path))
        return content
