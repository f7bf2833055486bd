"""Keeps a collection equal to its index, by reading the documents that changed since a snapshot."""

import dataclasses
import itertools
import logging
import threading
from collections.abc import Iterator, Sequence

import numpy as np

from ri_stream.native.arrays import I64
from ri_stream.query.documents import Documents
from ri_stream.query.search.collection import DocumentCollection
from ri_stream.query.search.segment import Mask, Segment
from ri_stream.snapshot.format.documents import NO_TIME
from ri_stream.snapshot.format.keywords import Keywords
from ri_stream.snapshot.format.strings import Strings
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.texts.analyzer import Analyzer, field_keywords
from ri_stream.store.model import Document
from ri_stream.store.state import State
from ri_stream.store.store import Store
from ri_stream.sums.settings import Settings
from ri_stream.text.tokens import STORED, Tokenizer

log = logging.getLogger(__name__)

# These bound a search's wait and a server's memory during a backfill. The latest documents are
# read first, and the others wait for the next snapshot.
MAX_DOCUMENTS_AT_ONCE = 100_000
MAX_BYTES_AT_ONCE = 32 << 20
IDS_A_READ = 1_000


def collection_of(snapshot: Snapshot | None, settings: Settings) -> DocumentCollection:
    """The documents as the snapshot has them."""
    tokenizer = Tokenizer.of(settings)
    if snapshot is None or not snapshot.info.documents:
        encoder = None if snapshot is None else snapshot.text_encoder
        return DocumentCollection(tokenizer, Analyzer.of(settings), encoder, (), np.ones(0, bool))
    documents = Documents(snapshot)
    is_current = np.ones(len(documents.segment), bool)
    segments = (documents.segment,)
    return DocumentCollection(
        tokenizer, documents.analyzer, documents.encoder, segments, is_current
    )


class FreshCollection:
    """A snapshot's documents, and those that its index has gained since. Thread-safe."""

    def __init__(self, snapshot: Snapshot | None, settings: Settings) -> None:
        self._snapshot = snapshot
        self._base = collection_of(snapshot, settings)
        self._lock = threading.Lock()
        self._reset()

    def current(self, store: Store) -> DocumentCollection:
        """With every document that was committed before the call."""
        # The state is read under the lock, so that it is never older than the collection.
        with self._lock, store.read() as state:
            try:
                self._catch_up(state)
            except BaseException:
                self._reset()
                raise
            return self._collection

    def _reset(self) -> None:
        self._collection = self._base
        self._point = self._snapshot.info.change_point if self._snapshot else None
        self._fresh_rows: dict[str, int] = {}
        self._fresh_bytes = 0

    def _catch_up(self, state: State) -> None:
        if self._point == state.change_point:
            return
        fresh_count = len(self._collection) - len(self._base)
        if fresh_count > 2 * MAX_DOCUMENTS_AT_ONCE or self._fresh_bytes > 2 * MAX_BYTES_AT_ONCE:
            self._reset()
        changes = None if self._point is None else state.changes_since(self._point)
        if changes is None:
            self._reset()
            changed = self._not_in_snapshot(state)
        else:
            changed = changes.ids
        ids, documents = _latest(state, changed)
        if len(ids) < len(changed):
            log.warning(
                "%s changed documents are too many to search at once, and wait for a snapshot.",
                f"{len(changed) - len(ids):,}",
            )
        self._replace(ids, documents, state)
        self._point = state.change_point

    def _not_in_snapshot(self, state: State) -> list[str]:
        """For when the log of changes does not reach back to the snapshot."""
        if self._snapshot is not None and self._snapshot.info.revision == state.revision:
            return []
        ids = (document.id for document in state.all_documents())
        new: list[str] = []
        for part in _in_parts(ids):
            is_new = self._base_rows(part) < 0
            new += itertools.compress(part, is_new.tolist())
        return new

    def _base_rows(self, ids: Sequence[str]) -> I64:
        """Each id's row in the snapshot, or -1."""
        if not self._base.segments:
            return np.full(len(ids), -1)
        known = self._base.segments[0].ids
        assert isinstance(known, Strings)
        return known.find_all(ids)

    def _replace(self, ids: list[str], documents: list[Document], state: State) -> None:
        """Retires the present rows of `ids`, and adds rows for those that are still documents."""
        before = self._collection
        is_current: Mask = np.concatenate([before.is_current, np.ones(len(documents), bool)])
        base_rows = self._base_rows(ids)
        is_current[base_rows[base_rows >= 0]] = False
        retired = [self._fresh_rows.pop(id) for id in ids if id in self._fresh_rows]
        is_current[retired] = False
        fresh = list(before.segments[len(self._base.segments) :])
        if documents:
            fresh.append(self._segment_of(documents, state))
            for row, document in enumerate(documents, len(before)):
                self._fresh_rows[document.id] = row
                self._fresh_bytes += len(document.tokens)
        # Segments of like size are joined, so that there are few and each row is copied seldom.
        while len(fresh) > 1 and len(fresh[-2]) <= 2 * len(fresh[-1]):
            fresh[-2:] = [Segment.joined(fresh[-2:])]
        segments = (*self._base.segments, *fresh)
        self._collection = dataclasses.replace(before, segments=segments, is_current=is_current)

    def _segment_of(self, documents: list[Document], state: State) -> Segment:
        lines = [document.tokens for document in documents]
        tokens = STORED.scan(lines)
        encoder = self._base.encoder
        vectors = np.zeros((len(lines), encoder.dimensions if encoder else 0), np.float32)
        if encoder is not None:
            encoder.encode_tokens(tokens, vectors, state)
        words = self._base.analyzer.keywords(tokens, self._mean_length(state))
        fields = field_keywords(document.fields for document in documents)
        times = [NO_TIME if document.time is None else document.time for document in documents]
        ids = [document.id for document in documents]
        return Segment.in_memory(ids, vectors, Keywords.joined([words, fields]), np.array(times))

    def _mean_length(self, state: State) -> float:
        """The snapshot's, so that a new document's words weigh as much as an older one's."""
        documents = self._snapshot.info.documents if self._snapshot else None
        if documents is not None and documents.tokens:
            return documents.tokens / documents.count
        totals = state.totals
        return max(totals.tokens, 1) / max(totals.samples, 1)


def _latest(state: State, changed: list[str]) -> tuple[list[str], list[Document]]:
    """The last of the changed ids, as many as the limits allow, and those that are documents."""
    documents: list[Document] = []
    size = 0
    start = len(changed)
    while start and len(documents) < MAX_DOCUMENTS_AT_ONCE and size < MAX_BYTES_AT_ONCE:
        end = start
        start = max(end - IDS_A_READ, 0)
        for document in state.documents_of(changed[start:end]).values():
            documents.append(document._replace(text=None))  # the text would only take memory
            size += len(document.tokens)
    return changed[start:], documents


def _in_parts(ids: Iterator[str]) -> Iterator[list[str]]:
    while part := list(itertools.islice(ids, IDS_A_READ)):
        yield part
