"""One LMDB environment, its transactions, and its failures in words that an operator can use."""

import contextlib
import importlib
import json
import os
import shutil
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import lmdb

from ri_stream.errors import StoreError

DATA_FILE = "data.mdb"
# Only address space: the file grows with what it holds.
MAP_BYTES = 1 << 40
RESTORE = "Restore a backup, or ingest the text into a new index."


class Transaction:
    """Values are views into the map, and are good only until the transaction writes or ends."""

    def __init__(self, handle: "lmdb.Transaction[memoryview]") -> None:
        self._handle = handle

    def get(self, key: bytes) -> memoryview | None:
        return self._handle.get(key)

    def get_json(self, key: bytes, default: Any = None) -> Any:
        value = self.get(key)
        return default if value is None else json.loads(bytes(value))

    def put(self, key: bytes, value: bytes) -> None:
        self._handle.put(key, value)

    def put_json(self, key: bytes, value: Any) -> None:
        self.put(key, json.dumps(value, separators=(",", ":")).encode())

    def put_all(self, items: Iterable[tuple[bytes, bytes]]) -> None:
        self._handle.cursor().putmulti(items)

    def delete(self, key: bytes) -> None:
        self._handle.delete(key)

    def delete_range(self, prefix: bytes, before: bytes | None = None) -> None:
        """Deletes the keys with this prefix, or only those whose rest sorts before `before`."""
        for rest in [rest for rest, _ in self.items(prefix, before=before)]:
            self.delete(prefix + rest)

    def items(
        self, prefix: bytes, start: bytes = b"", before: bytes | None = None
    ) -> Iterator[tuple[bytes, memoryview]]:
        """What follows the prefix in each key, and the value, in order."""
        cursor = self._handle.cursor()
        if cursor.set_range(prefix + start):
            for key, value in cursor:
                rest = bytes(key[len(prefix) :])
                if key[: len(prefix)] != prefix or (before is not None and rest >= before):
                    return
                yield rest, value

    def json_values(self, prefix: bytes) -> Iterator[Any]:
        return (json.loads(bytes(value)) for _, value in self.items(prefix))


class Environment:
    """LMDB forbids opening one twice in a process, so its users share it."""

    _shared: ClassVar[dict[tuple[int, int], "Environment"]] = {}
    _sharing = threading.RLock()

    def __init__(self, path: Path, writable: bool) -> None:
        self.path, self.writable, self._users = path, writable, 0
        self._writing = threading.Lock()
        with self._explained():
            self._handle = lmdb.open(
                os.fspath(path), map_size=MAP_BYTES, readonly=not writable, create=False,
                mode=0o660, max_readers=1024, lib_version=0,
            )  # fmt: skip
        self._identity = _identity(path)
        if self._is_cut_short():
            self._handle.close()
            raise StoreError(f"The index {path} is damaged: its file is cut short.", RESTORE)

    def _is_cut_short(self) -> bool:
        """Reading past the end of the file would kill the process. Only free pages may be there."""
        data, pages = self.path / DATA_FILE, self._handle.info()["last_pgno"] + 1
        if data.stat().st_size >= pages * self._handle.stat()["psize"]:
            return False
        verify = importlib.import_module("lmdb.verify").verify
        return any("EOF" in problem for problem in verify(os.fspath(data)))

    @classmethod
    def open(cls, path: Path, *, writable: bool) -> "Environment":
        with cls._sharing:
            found = cls._shared.get(_identity(path)) if (path / DATA_FILE).exists() else None
            environment = found or cls(path, writable)
            if writable and not environment.writable:
                raise StoreError(f"This process has {path} open for reading.", "Close that first.")
            environment._users += 1
            cls._shared[environment._identity] = environment
            return environment

    def close(self) -> None:
        with self._sharing:
            self._users -= 1
            if not self._users:
                del self._shared[self._identity]
                self._handle.close()

    @contextlib.contextmanager
    def read(self) -> Iterator[Transaction]:
        with self._explained(), self._handle.begin(buffers=True) as handle:
            yield Transaction(handle)

    @contextlib.contextmanager
    def write(self) -> Iterator[Transaction]:
        """All or nothing, and on the disk when the block ends."""
        with self._writing, self._explained():
            # A killed reader would keep freed pages from being used again.
            self._handle.reader_check()
            with self._handle.begin(write=True, buffers=True) as handle:
                yield Transaction(handle)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (lmdb.InvalidError, lmdb.CorruptedError, lmdb.PageNotFoundError) as error:
            raise StoreError(f"The index {self.path} is damaged ({error}).", RESTORE) from None
        except lmdb.LockError as error:
            raise StoreError(
                f"Cannot lock the index {self.path} ({error}).",
                "Containers that share an index need to share their process namespace too.",
            ) from None
        except lmdb.Error as error:
            free = shutil.disk_usage(self.path).free >> 20
            raise StoreError(
                f"Cannot use the index {self.path} ({error}); its disk has {free:,} MiB free.",
                "What was committed is whole. If the disk is full, free some space and start again;"
                " otherwise check the index's permissions and limits.",
            ) from None


def _identity(path: Path) -> tuple[int, int]:
    status = (path / DATA_FILE).stat()
    return status.st_dev, status.st_ino
