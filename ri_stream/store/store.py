"""An index, opened for reading. Any number of processes may read beside its one writer."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from ri_stream.errors import StoreError
from ri_stream.store import keys
from ri_stream.store.checksum import damaged
from ri_stream.store.environment import DATA_FILE, MAX_MAP_BYTES, Environment
from ri_stream.store.policy import format_retention
from ri_stream.store.state import State
from ri_stream.store.transaction import Transaction
from ri_stream.sums.settings import Settings
from ri_stream.times import format_time


def is_index(path: Path) -> bool:
    return (path / DATA_FILE).is_file()


class Store:
    def __init__(
        self, path: str | os.PathLike[str], *, writable: bool = False, growth: int = MAX_MAP_BYTES
    ) -> None:
        """`growth` is how many bytes the index may gain while it is open."""
        self.path = Path(path)
        if not is_index(self.path):
            raise StoreError(
                f"There is no index at {self.path}.",
                "Check the path, or make one with `ri-stream ingest` or `ri-stream run`.",
            )
        if not self.size_bytes():
            raise damaged(self.path, "its file is empty")
        with contextlib.ExitStack() as undo:
            self.environment = Environment.open(self.path, writable=writable, growth=growth)
            undo.callback(self.environment.close)
            with self.environment.read() as txn:
                self.settings, self.uuid = _read_header(txn)
            self._closing = undo.pop_all()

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
        """JSON values."""
        with self.read() as state:
            rejected = state.rejected()
            status = {
                **vars(state.totals),
                "words": state.word_count(),
                "rejected": sum(rejected.values()),
                "rejected_by_reason": rejected,
                "positions": state.offsets(),
                "shard": state.shard,
                "settings": self.settings.as_dict(),
                "keep_text": state.keeps_text,
                "time": _time_status(state) if self.settings.period else None,
                "uuid": self.uuid,
                "revision": state.revision,
                "bytes": self.size_bytes(),
            }
            if digest:
                status["digest"] = state.digest()
        return status

    def size_bytes(self) -> int:
        return (self.path / DATA_FILE).stat().st_size

    def close(self) -> None:
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _read_header(txn: Transaction) -> tuple[Settings, str]:
    """The index's settings and its UUID."""
    if txn.is_foreign():
        raise StoreError(f"{txn.path} holds another program's database.", "Check the path.")
    header = txn.get_json(keys.FORMAT if txn.is_format_1 else keys.HEADER)
    try:
        _require_format(txn, header["format"])
        return Settings(**header["settings"]), header["uuid"]
    except (KeyError, TypeError):
        raise txn.damaged("its header cannot be read") from None


def _require_format(txn: Transaction, version: int) -> None:
    if version > keys.FORMAT_VERSION:
        raise StoreError(
            f"The index {txn.path} has format version {version}, which is newer than"
            f" the {keys.FORMAT_VERSION} that this ri-stream reads.",
            "Upgrade ri-stream.",
        )
    if version != txn.format:
        raise txn.damaged("its header is missing, or names two formats")
    if txn.is_format_1:
        return
    for key in keys.FORMAT, keys.REVISION, keys.RUNS, keys.TOTALS:
        if txn.get(key) is None:
            raise txn.damaged(f"{keys.describe(key)} is missing")


def _time_status(state: State) -> dict[str, Any]:
    oldest, newest = state.period_range() or (None, None)
    times = {"now": state.now, "cutoff": state.cutoff, "oldest": oldest, "newest": newest}
    status: dict[str, Any] = {
        name: None if time is None else format_time(time) for name, time in times.items()
    }
    status["periods"] = len(state.periods())
    status["retention"] = format_retention(state.retention)
    return status
