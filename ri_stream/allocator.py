"""A hint to the C library's allocator, for short-lived processes that work through large arrays."""


def keep_freed_memory() -> None:
    """Spares a page fault for each page of each temporary array, for at most 62 MiB a thread.

    glibc raises its thresholds for returning memory to the size of the largest block that was
    freed, up to 32 MiB: see M_MMAP_THRESHOLD in mallopt(3). This block's pages are never touched.
    """
    bytes(31 << 20)
