"""Who may write an index. The lock is on the directory, which cannot be removed by accident."""

import contextlib
import fcntl
import itertools
import logging
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from ri_stream.durable import locked
from ri_stream.errors import StoreError

log = logging.getLogger(__name__)

# Says what kind of writer there is.
WRITER_FILE = "writer.lock"
RETRY_SECONDS = 0.05
RETRIES_BEFORE_WARNING = 20

Role = Literal["daemon", "command"]


@contextlib.contextmanager
def writer_lock(path: Path, role: Role) -> Iterator[None]:
    """LMDB would let two writers take turns, and they would count everything twice."""
    with contextlib.ExitStack() as held:
        _acquire(held, path)
        (path / WRITER_FILE).write_text(role)
        yield


def running_writer(path: Path) -> Role | None:
    if not _is_locked(path):
        return None
    with contextlib.suppress(OSError):
        if (path / WRITER_FILE).read_text() == "command":
            return "command"
    return "daemon"


@contextlib.contextmanager
def without_writer(path: Path) -> Iterator[None]:
    """For a reader that LMDB cannot register, under which a writer would reuse pages."""
    with _shared_lock(path) as is_held:
        if not is_held:
            raise StoreError(
                f"The index {path} is being written, and this process cannot write its lock.mdb"
                " (a read-only mount, or no permission), so it cannot read the index safely.",
                "Make lock.mdb writable, stop the writer, or read a backup.",
            )
        yield


def _acquire(held: contextlib.ExitStack, path: Path) -> None:
    """Refuses if there is a writer, and waits if there are only readers."""
    for attempt in itertools.count(1):
        with contextlib.suppress(BlockingIOError):
            held.enter_context(locked(path, wait=False))
            return
        if _is_locked(path):
            raise StoreError(
                f"Another process is already writing to the index {path}.",
                "Stop it first, or use another index.",
            )
        if attempt == RETRIES_BEFORE_WARNING:
            log.warning("Waiting for a process that reads %s through a read-only mount.", path)
        time.sleep(RETRY_SECONDS)


def _is_locked(path: Path) -> bool:
    """Whether a writer holds the lock."""
    try:
        with _shared_lock(path) as is_held:
            return not is_held
    except (FileNotFoundError, PermissionError):
        return False


@contextlib.contextmanager
def _shared_lock(path: Path) -> Iterator[bool]:
    """Gives whether the lock could be had at once."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        is_held = False
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            is_held = True
        yield is_held
    finally:
        os.close(descriptor)
