"""Documents that can be scored: a snapshot's, or some that are newer than it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F32, I64
from ri_stream.query.filters import Filter
from ri_stream.snapshot.format.documents import MIN_COARSE_DOCUMENTS
from ri_stream.snapshot.format.keywords import Keywords
from ri_stream.snapshot.format.strings import Strings
from ri_stream.snapshot.linalg.prefilter import Prefilter
from ri_stream.snapshot.texts.analyzer import field_key

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Segment:
    ids: Strings | list[str]
    vectors: F32  # of length 1 or zero. They have no columns if there is no snapshot
    keywords: Keywords
    times: I64  # NO_TIME for a document without one
    coarse: Prefilter | None = None  # the vectors at four bits a cell, if there are many

    @classmethod
    def in_memory(cls, ids: list[str], vectors: F32, keywords: Keywords, times: I64) -> Self:
        is_large = len(ids) >= MIN_COARSE_DOCUMENTS and vectors.shape[1] > 0
        return cls(ids, vectors, keywords, times, Prefilter.of(vectors) if is_large else None)

    @classmethod
    def joined(cls, segments: Sequence["Segment"]) -> Self:
        ids: list[str] = []
        keywords = []
        for segment in segments:
            keywords.append(segment.keywords.from_row(len(ids)))
            ids += segment.ids
        vectors = np.concatenate([segment.vectors for segment in segments])
        times = np.concatenate([segment.times for segment in segments])
        return cls.in_memory(ids, vectors, Keywords.joined(keywords), times)

    def __len__(self) -> int:
        return len(self.ids)

    def estimate_cosines(self, vector: F32) -> F32:
        """Exact for few documents. For many it reads an eighth of the bytes, and errs by 0.01."""
        if self.coarse is None:
            return self.vectors @ vector
        return self.coarse.estimates(vector, self._ones)

    def matching(self, filter: Filter) -> Mask:
        """Which documents have the kept fields that a filter asks for."""
        accepted = np.ones(len(self), bool)
        for field in filter.fields:
            if field.wanted:
                accepted &= self._having(field.name, field.wanted)
            accepted &= ~self._having(field.name, field.unwanted)
        return accepted

    def _having(self, name: str, values: frozenset[str]) -> Mask:
        has_one = np.zeros(len(self), bool)
        for value in values:
            rows, _ = self.keywords.find(field_key(name, value))
            has_one[rows] = True
        return has_one

    @functools.cached_property
    def _ones(self) -> F32:
        return np.ones(len(self), np.float32)
