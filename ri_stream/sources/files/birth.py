"""When a file was created. Python's `os.stat` gives that on macOS, but not on Linux."""

import ctypes
import os
import struct

# From statx(2).
AT_FDCWD = -100
AT_EMPTY_PATH = 0x1000
STATX_BTIME = 0x800
STATX_BYTES = 256
_MASK_AND_BIRTH = struct.Struct("=I76xqI")

_statx = getattr(ctypes.CDLL(None), "statx", None)


def birth_time(file: str | int) -> int:
    """Of a path or a descriptor, in nanoseconds. It is 0 where the system does not say."""
    if _statx is None:
        try:
            return int(getattr(os.stat(file), "st_birthtime", 0) * 1e9)  # noqa: PTH116
        except OSError:
            return 0
    result = ctypes.create_string_buffer(STATX_BYTES)
    if isinstance(file, int):
        status = _statx(file, b"", AT_EMPTY_PATH, STATX_BTIME, result)
    else:
        status = _statx(AT_FDCWD, os.fsencode(file), 0, STATX_BTIME, result)
    mask, seconds, nanoseconds = _MASK_AND_BIRTH.unpack_from(result)
    if status != 0 or not mask & STATX_BTIME:
        return 0
    return int(seconds * 10**9 + nanoseconds)
