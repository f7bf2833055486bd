"""Keeps the disk busy during a large transaction.

LMDB hands all of a transaction's pages to the system, and only then asks for them to be written.
They are pages that no committed state uses, so writing them sooner is safe.
"""

import contextlib
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from ri_stream.store.environment import DATA_FILE, Environment

PAUSE_SECONDS = 0.005


@contextlib.contextmanager
def early_write_back(environment: Environment) -> Iterator[None]:
    has_ended = threading.Event()

    def sync_until_end() -> None:
        # LMDB's locks are on its other file, so closing this one does not end them.
        with (environment.path / DATA_FILE).open("rb", buffering=0) as file:
            while not has_ended.wait(PAUSE_SECONDS):
                os.fsync(file.fileno())

    with ThreadPoolExecutor(1) as pool:
        syncing = pool.submit(sync_until_end)
        try:
            yield
        finally:
            has_ended.set()
        syncing.result()
