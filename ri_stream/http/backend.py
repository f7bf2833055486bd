"""What a server answers from: snapshots, their index, and the daemon's writer."""

import contextlib
import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ri_stream.errors import RiStreamError, StoreError
from ri_stream.http.catalog import OpenSnapshot, SnapshotCache
from ri_stream.http.errors import ApiError
from ri_stream.http.writer_status import TEXT, Answer, WriterStatusClient
from ri_stream.store.store import Store, is_index

log = logging.getLogger(__name__)

IS_SHARD = (
    "A shard holds part of the corpus, so it answers no queries. "
    "Merge the shards, take a snapshot and serve that."
)
IS_EMPTIED = "All of the text has been deleted, so no snapshot is served. Ingest more text."


@dataclass(frozen=True)
class Backend:
    catalog: SnapshotCache
    index: Store | None
    writer: WriterStatusClient | None
    answers_queries: bool

    @classmethod
    @contextlib.contextmanager
    def of(
        cls, path: Path, writer: WriterStatusClient | None = None, *, queries: bool = True
    ) -> Iterator["Backend"]:
        """`path` is an index, a snapshot, or a folder that snapshots are published to."""
        with contextlib.ExitStack() as stack:
            index = None
            try:
                index = stack.enter_context(Store(path)) if queries and is_index(path) else None
            except StoreError as error:
                log.warning("Only the snapshots are served, without the index. %s", error)
            yield cls(SnapshotCache(path), index, writer, queries)

    def check_available(self) -> None:
        """Raises if no query may be answered, from any snapshot."""
        if not self.answers_queries:
            raise ApiError(409, IS_SHARD)
        if self.index:
            with self.index.read() as state:
                if (totals := state.totals).samples_added and not totals.samples:
                    raise ApiError(503, IS_EMPTIED)

    def snapshot(self, name: str | None) -> OpenSnapshot:
        self.check_available()
        if opened := self.catalog.named(name) if name else self.catalog.newest():
            return opened
        raise self._no_snapshot()

    def probe(self, path: str) -> Answer:
        if self.writer:
            return self.writer.get(path)
        if path == "/readyz":
            try:
                self.snapshot(None)
            except (ApiError, RiStreamError):
                return 503, TEXT, b"There is no valid snapshot.\n"
        return 200, TEXT, b"" if path == "/metrics" else b"ok\n"

    def _no_snapshot(self) -> ApiError:
        daemon = self.writer.status() if self.writer else None
        seconds = daemon.next_snapshot_in if daemon else None
        if daemon and daemon.snapshot_running:
            when, seconds = "The first is being taken now.", 0
        elif daemon is None or seconds is None:
            when = "Take one with `ri-stream snapshot --index DIR`, or wait until one is published."
        elif daemon.snapshot_waits_for:
            when = f"The daemon is waiting for {daemon.snapshot_waits_for}."
        else:
            when = f"The first is due within {max(math.ceil(seconds), 1)} s."
        retry = {} if seconds is None else {"Retry-After": str(max(math.ceil(seconds), 1))}
        return ApiError(503, f"There is no snapshot yet. {when}", headers=retry)
