"""Settings of the allocator, which mallopt(3) describes, and of the garbage collector.

They are only for our own processes.
"""

import ctypes
import gc

M_ARENA_MAX = -8


def share_one_arena() -> None:
    """Otherwise each thread keeps the memory of the largest job that it has ever done."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt:
        mallopt(M_ARENA_MAX, 1)


def keep_freed_memory() -> None:
    """Spares a short-lived process the page faults of its temporary arrays, for up to 62 MiB.

    glibc raises its thresholds for returning memory to the size of the largest block that was
    freed, up to 32 MiB. This block's pages are never touched.
    """
    bytes(31 << 20)


def collect_seldom() -> None:
    """A batch is thousands of objects without cycles, which would be gone over again and again."""
    gc.set_threshold(100_000)
