"""An index, opened for reading. Any number of processes may read beside its one writer."""

import contextlib
import os
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from ri_stream.errors import StoreError
from ri_stream.space.settings import Settings
from ri_stream.store import keys
from ri_stream.store.environment import DATA_FILE, RESTORE, Environment, Transaction
from ri_stream.store.state import State


def is_index(path: Path) -> bool:
    return (path / DATA_FILE).is_file()


def write_header(txn: Transaction, settings: Settings, identity: str | None = None) -> None:
    header = {
        "format": keys.FORMAT_VERSION,
        "uuid": identity or str(uuid.uuid4()),
        "settings": settings.as_dict(),
    }
    txn.put_json(keys.HEADER, header)
    txn.put_json(keys.REVISION, uuid.uuid4().hex)


class Index:
    def __init__(self, path: str | os.PathLike[str], *, writable: bool = False) -> None:
        self.path = Path(path)
        if not is_index(self.path):
            raise StoreError(
                f"There is no index at {self.path}.",
                "Check the path, or make one with `ri-stream ingest` or `ri-stream run`.",
            )
        if not self.size_bytes():
            raise StoreError(f"The index {self.path} is damaged: its file is empty.", RESTORE)
        with contextlib.ExitStack() as undo:
            self.environment = Environment.open(self.path, writable=writable)
            undo.callback(self.environment.close)
            self.settings, self.uuid = self._read_header()
            self._closing = undo.pop_all()

    def _read_header(self) -> tuple[Settings, str]:
        with self.environment.read() as txn:
            header = txn.get_json(keys.HEADER)
        if header is None:
            raise StoreError(f"{self.path} holds another program's database.", "Check the path.")
        if header["format"] > keys.FORMAT_VERSION:
            raise StoreError(
                f"The index {self.path} has format version {header['format']}, which is newer than"
                f" the {keys.FORMAT_VERSION} that this ri-stream reads.",
                "Upgrade ri-stream.",
            )
        return Settings(**header["settings"]), header["uuid"]

    @contextlib.contextmanager
    def read(self) -> Iterator[State]:
        """While it is open, the writer cannot use freed pages again. So keep it short."""
        with self.environment.read() as txn:
            yield State(txn, self.settings)

    def require(self, wanted: Mapping[str, Any]) -> None:
        if differences := self.settings.differences(wanted):
            raise StoreError(
                f"The index {self.path} has other settings: {differences}.",
                "Leave them out to use the index's own, or start a new index.",
            )

    def status(self, *, digest: bool = False) -> dict[str, Any]:
        with self.read() as state:
            rejected = state.rejected()
            return {
                **vars(state.totals),
                "words": state.word_count(),
                "rejected": sum(rejected.values()),
                "rejected_by_reason": rejected,
                "positions": {name: each.offset for name, each in state.positions().items()},
                "settings": self.settings.as_dict(),
                "uuid": self.uuid,
                "bytes": self.size_bytes(),
                **({"digest": state.digest()} if digest else {}),
            }

    def size_bytes(self) -> int:
        return (self.path / DATA_FILE).stat().st_size

    def close(self) -> None:
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
