"""Small objects in a directory or a bucket, each of which appears whole or not at all."""

import contextlib
import os
from pathlib import Path
from typing import Protocol

from ri_stream.durable import atomic_file
from ri_stream.sources.s3.client import ObjectInfo
from ri_stream.store.writer import DIRECTORY_MODE


class ObjectStorage(Protocol):
    def objects(self, folder: str, prefix: str = "", after: str = "") -> list[ObjectInfo]:
        """Those whose names begin with `prefix` and sort after `after`, in order."""

    def read(self, folder: str, name: str) -> bytes:
        """Raises FileNotFoundError if there is no such object."""

    def write(self, folder: str, name: str, content: bytes) -> None: ...

    def remove(self, folder: str, name: str) -> None: ...


class LocalStorage:
    def __init__(self, root: Path) -> None:
        self._root = root

    def objects(self, folder: str, prefix: str = "", after: str = "") -> list[ObjectInfo]:
        try:
            names = os.listdir(self._root / folder)  # noqa: PTH208 (thousands of paths are slow)
        except FileNotFoundError:
            return []
        found = []
        for name in sorted(names):
            if name.startswith(prefix) and name > after:
                with contextlib.suppress(FileNotFoundError):
                    path = self._root / folder / name
                    status = path.stat()
                    version = f"{status.st_ino}-{status.st_mtime_ns}"
                    found.append(ObjectInfo(str(path), status.st_size, status.st_mtime_ns, version))
        return found

    def read(self, folder: str, name: str) -> bytes:
        return (self._root / folder / name).read_bytes()

    def write(self, folder: str, name: str, content: bytes) -> None:
        # An increment reveals its text, as an index does.
        (self._root / folder).mkdir(DIRECTORY_MODE, parents=True, exist_ok=True)
        with atomic_file(self._root / folder / name) as partial:
            partial.write_bytes(content)

    def remove(self, folder: str, name: str) -> None:
        (self._root / folder / name).unlink(missing_ok=True)
