"""What a server answers from: snapshots, their index, and the daemon's writer."""

import contextlib
import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ri_stream.errors import RiStreamError, StoreError
from ri_stream.http.errors import ApiError
from ri_stream.http.views import ViewCache
from ri_stream.http.writer_status import TEXT, Answer, WriterStatusClient
from ri_stream.query.view import View
from ri_stream.query.view.base import require_text
from ri_stream.store.store import Store, is_index
from ri_stream.writes.model import SHARD_REFUSAL

log = logging.getLogger(__name__)

IS_SHARD = (
    "A shard holds part of the corpus, so it answers no queries. "
    "Ask the merger, which `ri-stream run --merge-from` starts."
)
ONLY_READS = (
    "This server was started with `ri-stream serve`, which only reads. "
    "Send writes to the daemon that `ri-stream run` starts."
)


@dataclass(frozen=True)
class Backend:
    views: ViewCache
    store: Store | None
    writer: WriterStatusClient | None
    answers_queries: bool
    without_snapshot: View  # answers what needs only the index, before the first snapshot
    kept_fields: tuple[str, ...]  # of a posted document

    @classmethod
    @contextlib.contextmanager
    def of(
        cls,
        path: Path,
        writer: WriterStatusClient | None = None,
        *,
        queries: bool = True,
        kept_fields: tuple[str, ...] = (),
    ) -> Iterator["Backend"]:
        """`path` is an index, a snapshot, or a folder that snapshots are published to."""
        with contextlib.ExitStack() as stack:
            store = None
            # Serving one snapshot must not expose the documents of the index that it lies in.
            if queries and is_index(path):
                try:
                    store = stack.enter_context(Store(path.resolve()))
                except StoreError as error:
                    log.warning("Only the snapshots are served, without the index. %s", error)
            views = ViewCache(path, store)
            yield cls(views, store, writer, queries, View(None, store), kept_fields)

    def view(self, name: str | None) -> View:
        """The view of the named snapshot, or of the newest. It may have no snapshot."""
        if not self.answers_queries:
            raise ApiError(409, IS_SHARD)
        if self.store:
            require_text(self.store)
        if name:
            return self.views.named(name)
        return self.views.newest() or self.without_snapshot

    def writable_store(self) -> Store:
        """The index that writes go to. Raises the reason if this server takes none."""
        if self.writer is None:
            raise ApiError(409, ONLY_READS)
        if not self.answers_queries:
            raise ApiError(409, str(SHARD_REFUSAL))
        if self.store is None:
            raise ApiError(503, "The server could not open the index. Its log says why.")
        return self.store

    def probe(self, path: str) -> Answer:
        if self.writer:
            return self.writer.get(path)
        if path == "/metrics":
            return 200, TEXT, b""
        if path == "/readyz" and not self._has_valid_snapshot():
            return 503, TEXT, b"There is no valid snapshot.\n"
        return 200, TEXT, b"ok\n"

    def why_no_snapshot(self) -> ApiError:
        """Says when the first snapshot is due."""
        daemon = self.writer.status() if self.writer else None
        if daemon and daemon.snapshot_running:
            return _not_yet("The first is being taken now.", retry_after=1)
        if daemon is None or daemon.next_snapshot_in is None:
            return _not_yet(
                "Take one with `ri-stream snapshot DIR`, or wait until one is published."
            )
        seconds = max(math.ceil(daemon.next_snapshot_in), 1)
        if daemon.snapshot_waits_for:
            return _not_yet(f"The daemon is waiting for {daemon.snapshot_waits_for}.", seconds)
        return _not_yet(f"The first is due within {seconds} s.", seconds)

    def _has_valid_snapshot(self) -> bool:
        try:
            return self.view(None).has_snapshot
        except (ApiError, RiStreamError):
            return False


def _not_yet(when: str, retry_after: int | None = None) -> ApiError:
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return ApiError(503, f"There is no snapshot yet. {when}", headers=headers)
