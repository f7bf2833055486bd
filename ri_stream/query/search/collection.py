"""All the documents that a search compares. Their rows run on from one segment to the next."""

import functools
import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ri_stream.native.arrays import F32, I32, I64, U8
from ri_stream.query.filters import Filter
from ri_stream.query.search.segment import Mask, Segment
from ri_stream.snapshot.format.documents import NO_TIME
from ri_stream.snapshot.format.strings import Strings
from ri_stream.snapshot.texts.analyzer import Analyzer
from ri_stream.snapshot.texts.encoder import TextEncoder
from ri_stream.text.tokens import Tokenizer


@dataclass(frozen=True)
class DocumentCollection:
    """It never changes, so a search needs no lock."""

    tokenizer: Tokenizer
    analyzer: Analyzer
    encoder: TextEncoder | None  # None without a snapshot
    segments: tuple[Segment, ...]
    is_current: Mask  # false for a row whose document was replaced or deleted

    def __len__(self) -> int:
        return len(self.is_current)

    @functools.cached_property
    def _starts(self) -> list[int]:
        """Each segment's first row, and the number of all rows."""
        return list(itertools.accumulate(map(len, self.segments), initial=0))

    def id_of(self, row: int) -> str:
        number = int(np.searchsorted(self._starts, row, "right")) - 1
        return self.segments[number].ids[row - self._starts[number]]

    def row_of(self, id: str) -> int | None:
        """The row of a document's present version."""
        for start, segment in zip(self._starts, self.segments, strict=False):
            for row in _rows_of(segment, id):
                if self.is_current[start + row]:
                    return start + row
        return None

    def vectors(self, rows: I64) -> F32:
        width = self.segments[0].vectors.shape[1]
        found = np.empty((len(rows), width), np.float32)
        for start, segment in zip(self._starts, self.segments, strict=False):
            is_inside = (start <= rows) & (rows < start + len(segment))
            found[is_inside] = segment.vectors[rows[is_inside] - start]
        return found

    def estimate_cosines(self, vector: F32) -> F32:
        return np.concatenate([segment.estimate_cosines(vector) for segment in self.segments])

    def holders(self, key: str) -> int:
        """How many documents have a key."""
        return sum(len(segment.keywords.find(key)[0]) for segment in self.segments)

    def postings(self, key: str) -> tuple[I32, U8]:
        """The rows that have a key, in ascending order, and its weight in each."""
        rows = []
        weights = []
        for start, segment in zip(self._starts, self.segments, strict=False):
            own_rows, own_weights = segment.keywords.find(key)
            rows.append(own_rows.view(np.int32) + np.int32(start))
            weights.append(own_weights)
        return np.concatenate(rows), np.concatenate(weights)

    @functools.cached_property
    def latest_time(self) -> int | None:
        """None if no document has a time."""
        latest = max((int(segment.times.max()) for segment in self.segments), default=NO_TIME)
        return None if latest == NO_TIME else latest

    def within(self, since: int | None, until: int | None) -> Mask:
        parts = []
        for segment in self.segments:
            is_within = segment.times >= (NO_TIME + 1 if since is None else since)
            if until is not None:
                is_within &= segment.times < until
            parts.append(is_within)
        return np.concatenate(parts)

    def matching(self, filter: Filter) -> Mask:
        return np.concatenate([segment.matching(filter) for segment in self.segments])


def _rows_of(segment: Segment, id: str) -> Iterable[int]:
    if isinstance(segment.ids, Strings):
        row = segment.ids.find(id)
        return [] if row is None else [row]
    return (row for row, other in enumerate(segment.ids) if other == id)
