import platform
import subprocess
import sys

import pytest

COUNT_ARENAS = """
import ctypes, sys, threading
from ri_stream.allocator import share_one_arena
if sys.argv[1:]:
    share_one_arena()
thread = threading.Thread(target=bytearray, args=[10_000])
thread.start()
thread.join()
ctypes.CDLL(None).malloc_stats()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc has arenas")
def test_threads_share_one_arena():
    def arenas(*arguments):
        command = [sys.executable, "-c", COUNT_ARENAS, *arguments]
        return subprocess.run(command, capture_output=True, check=True).stderr.count(b"Arena ")

    assert (arenas(), arenas("shared")) == (2, 1)
