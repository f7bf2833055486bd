"""Atomic, durable writes, and file locks."""

import contextlib
import fcntl
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path


def sync(path: Path) -> None:
    """Makes a file's content, or a directory's entries, survive a loss of power."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """An exclusive lock on an existing file or directory, which ends with its process.

    Without `wait`, it raises BlockingIOError if the lock is taken.
    """
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def publish(finished: Path, target: Path) -> None:
    """Renames a file, or a directory whose files are synced, and makes the new name durable."""
    sync(finished)
    finished.replace(target)
    sync(target.absolute().parent)


@contextlib.contextmanager
def atomic_file(target: Path) -> Iterator[Path]:
    """A hidden path to write to, which replaces `target` if the block ends without an error."""
    partial = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        publish(partial, target)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def atomic_directory(target: Path, mode: int = 0o750) -> Iterator[Path]:
    """A hidden, empty directory, which becomes `target` if the block ends without an error.

    The caller syncs the files that it writes. Temporary files can go in the directory's parent,
    which is removed in any case. What a killed process left is cleared. It raises
    BlockingIOError if another process is writing the same target.
    """
    target = target.resolve()
    with scratch_directory(target.with_name(f".{target.name}.unfinished"), wait=False) as scratch:
        (scratch / "out").mkdir(mode)
        yield scratch / "out"
        publish(scratch / "out", target)


@contextlib.contextmanager
def scratch_directory(path: Path, *, wait: bool = True) -> Iterator[Path]:
    """A private, locked directory, without what a killed process left. It is removed at the end."""
    path.mkdir(0o700, parents=True, exist_ok=True)
    with locked(path, wait=wait):
        try:
            for left in path.glob("*"):
                if left.is_dir():
                    shutil.rmtree(left)
                else:
                    left.unlink()
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)


def remove_directories(parent: Path, *names: str) -> None:
    """Renames each first, so that no reader finds half of it. Also ends a killed removal."""
    for name in names:
        with contextlib.suppress(FileNotFoundError):
            (parent / name).rename(parent / f".{name}.{uuid.uuid4().hex[:8]}.removed")
    for path in parent.glob(".*.removed"):
        shutil.rmtree(path, ignore_errors=True)
