"""One LMDB environment, and its failures in words that an operator can use."""

import contextlib
import errno
import importlib
import mmap
import os
import shutil
import stat
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import lmdb

from ri_stream.errors import StoreError
from ri_stream.store.checksum import damaged
from ri_stream.store.locks import without_writer
from ri_stream.store.transaction import Transaction

DATA_FILE = "data.mdb"
LOCK_FILE = "lock.mdb"
FILE_MODE = 0o660
MAX_READERS = 1024
# Room for LMDB's header and a slot of 64 bytes for each reader.
LOCK_FILE_BYTES = 4096 + 64 * MAX_READERS
# A map is only address space: the file grows with what it holds.
MAX_MAP_BYTES = 1 << 40
SPARE_MAP_BYTES = 64 << 20

DAMAGE_ERRORS = (
    lmdb.InvalidError,
    lmdb.CorruptedError,
    lmdb.PageNotFoundError,
    lmdb.BadTxnError,
    lmdb.CursorFullError,
)

FileId = tuple[int, int]


class Environment:
    """LMDB forbids opening one twice in a process, so its users share it."""

    _shared: ClassVar[dict[FileId | None, "Environment"]] = {}
    _sharing = threading.RLock()

    def __init__(self, path: Path, writable: bool, growth: int) -> None:
        self.path = path
        self._users = 0
        self._writing = threading.Lock()
        data = path / DATA_FILE
        lock = path / LOCK_FILE
        self._has_lock = writable or os.access(lock if lock.exists() else path, os.W_OK)
        # A reader's environment is writable if it may be, since a writer may come to share it.
        self._writable = writable or (self._has_lock and os.access(data, os.W_OK))
        file_bytes = data.stat().st_size if data.exists() else 0
        self._map_bytes = _map_size(file_bytes, growth)
        with self._explained():
            if self._has_lock:
                _allocate(lock)
            self._handle = lmdb.open(
                os.fspath(path),
                map_size=self._map_bytes,
                readonly=not self._writable,
                lock=self._has_lock,
                create=False,
                mode=FILE_MODE,
                max_readers=MAX_READERS,
                lib_version=0,
            )
        self._data_id = _file_id(data)
        self._lock_id = _file_id(lock)
        _let_group_read(data, lock)
        if self._is_cut_short():
            self._handle.close()
            raise damaged(path, "its file is cut short")

    @classmethod
    def open(cls, path: Path, *, writable: bool, growth: int = MAX_MAP_BYTES) -> "Environment":
        """`growth` is how many bytes the file may gain while it is open."""
        with cls._sharing:
            environment = cls._shared.get(_file_id(path / DATA_FILE))
            if environment is None:
                environment = cls(path, writable, growth)
            if writable and not environment._writable:
                raise StoreError(f"Cannot write to the index {path}.", "Check its permissions.")
            environment._users += 1
            cls._shared[environment._data_id] = environment
            return environment

    def close(self) -> None:
        with self._sharing:
            self._users -= 1
            if not self._users:
                del self._shared[self._data_id]
                self._handle.close()

    @contextlib.contextmanager
    def read(self) -> Iterator[Transaction]:
        guard = contextlib.nullcontext() if self._has_lock else without_writer(self.path)
        with guard, self._explained(), self._handle.begin(buffers=True) as handle:
            yield Transaction(handle, self.path)

    @contextlib.contextmanager
    def write(self) -> Iterator[Transaction]:
        """All or nothing, and on the disk when the block ends."""
        with self._writing, self._explained():
            self.require_in_place()
            # A killed reader would keep freed pages from being used again.
            self._handle.reader_check()
            with self._handle.begin(write=True, buffers=True) as handle:
                yield Transaction(handle, self.path)

    def require_in_place(self) -> None:
        """Writes to a removed file succeed, and are lost."""
        for name, opened in (DATA_FILE, self._data_id), (LOCK_FILE, self._lock_id):
            if _file_id(self.path / name) != opened:
                raise StoreError(
                    f"{self.path / name} was removed or replaced while the index was open.",
                    "Start again. If the index is gone, restore a backup first.",
                )

    def verify_pages(self) -> None:
        """Checks LMDB's own structure, which has no checksums. It works beside a writer."""
        # The transaction keeps a writer from reusing pages.
        with self.read():
            faults = self._page_faults()
            if faults:
                # The file may have been measured just before it grew, so look once more.
                faults = self._page_faults()
        if faults:
            raise damaged(self.path, f"LMDB's pages are not in order ({faults[0][:200]})")

    def _page_faults(self) -> list[str]:
        verifier = importlib.import_module("lmdb.verify")
        try:
            found: list[str] = verifier.verify(os.fspath(self.path / DATA_FILE))
        except verifier.VerifyError as error:
            return [str(error)]
        return found

    def _is_cut_short(self) -> bool:
        """Reading past the end of the file would kill the process. Only free pages may be there."""
        pages = self._handle.info()["last_pgno"] + 1
        if (self.path / DATA_FILE).stat().st_size >= pages * self._handle.stat()["psize"]:
            return False
        return any("EOF" in problem for problem in self._page_faults())

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DAMAGE_ERRORS as error:
            raise damaged(self.path, str(error)) from None
        except (lmdb.MapFullError, lmdb.MapResizedError, lmdb.MemoryError) as error:
            raise StoreError(
                f"The index {self.path} does not fit this process's address space ({error};"
                f" the map has {self._map_bytes >> 20:,} MiB).",
                "Nothing that was committed is lost. Raise any `ulimit -v`, and start again.",
            ) from None
        except lmdb.LockError as error:
            raise StoreError(
                f"Cannot lock the index {self.path} ({error}).",
                "Containers that share an index need to share their process namespace too.",
            ) from None
        except lmdb.Error as error:
            free = shutil.disk_usage(self.path).free >> 20
            raise StoreError(
                f"Cannot use the index {self.path} ({error}); its disk has {free:,} MiB free.",
                "Nothing that was committed is lost. If the disk is full, free some space and"
                " start again; otherwise check the index's permissions and limits.",
            ) from None


def _map_size(file_bytes: int, growth: int) -> int:
    """Room for the growth, but no more than a quarter of the address space that is left."""
    while growth > file_bytes + SPARE_MAP_BYTES and not _can_map(4 * growth):
        growth //= 2
    size = file_bytes + growth + SPARE_MAP_BYTES
    return size - size % mmap.PAGESIZE


def _can_map(size: int) -> bool:
    try:
        mmap.mmap(-1, size, mmap.MAP_PRIVATE, prot=0).close()
    except OSError:
        return False
    return True


def _allocate(lock: Path) -> None:
    """LMDB maps its lock file with holes in it, and a full disk would then be a SIGBUS.

    Closing a file ends this process's locks on it, so this comes before LMDB opens it.
    """
    if not hasattr(os, "posix_fallocate"):
        return
    try:
        descriptor = os.open(lock, os.O_RDWR | os.O_CREAT, FILE_MODE)
        try:
            size = os.fstat(descriptor).st_size or LOCK_FILE_BYTES
            os.posix_fallocate(descriptor, 0, size)
        finally:
            os.close(descriptor)
    except OSError as error:
        # LMDB itself names any other cause, or else does without the allocation.
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise lmdb.DiskError(os.strerror(error.errno)) from None


def _let_group_read(data: Path, lock: Path) -> None:
    """Readers register in the lock file, so the group must be able to write it, under any umask."""
    with contextlib.suppress(OSError):  # only its owner can change it
        group_may_read = data.stat().st_mode & stat.S_IRGRP
        lock_mode = lock.stat().st_mode
        if group_may_read and not lock_mode & stat.S_IWGRP:
            lock.chmod(lock_mode | stat.S_IRGRP | stat.S_IWGRP)


def _file_id(path: Path) -> FileId | None:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino
