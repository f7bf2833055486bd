"""Finds the rows of a matrix of unit vectors that are nearest to a query, exactly."""

import functools

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F32, I64
from ri_stream.snapshot.format.files import SnapshotFiles
from ri_stream.snapshot.linalg.dense import spans, top_k
from ri_stream.snapshot.linalg.prefilter import FLOAT_ERROR, Prefilter

# The prefilter's kernel takes time to load, so a single query does without it.
PREFILTER_AFTER_CELLS = 100_000_000
# The results among so many first rows can rule out the last ones by their weights alone.
HEAD_ROWS = 30_000
MAX_CUT_WEIGHT = 0.65  # the results are seldom near enough to rule out a higher weight
MIN_ROWS_PER_RESULT = 16  # for the prefilter to rule out enough of them


class NearestRows:
    """`files` may hold the rows' prefilter. Otherwise one is made in memory when it pays."""

    def __init__(self, vectors: F32, files: SnapshotFiles | None = None) -> None:
        self._vectors = vectors
        self._files = files
        self._cells_scanned = 0

    def find(self, query: F32, n: int, weights: F32) -> tuple[I64, F32]:
        """The indexes and cosines of the n rows with the highest cosine times weight.

        `weights` are those of the first rows. The rest are left out.
        """
        if not n or not len(weights):
            return np.empty(0, np.int64), np.empty(0, np.float32)
        head = max(HEAD_ROWS, n)
        if len(weights) > 2 * head and weights[-1] < MAX_CUT_WEIGHT:
            # No cosine is above 1, so a row whose weight is below the head's results is out.
            _, floor = self._best(query, n, weights[:head])
            weights = weights[: _last_true(weights >= floor) + 1]
        indexes, _ = self._best(query, n, weights)
        # Scored again in one way, so that an answer does not depend on how it was found.
        parts = (self._vectors[indexes[span]] for span in spans(len(indexes), len(query)))
        cosines = np.concatenate([np.einsum("ij,j->i", part, query) for part in parts])
        chosen = top_k(cosines * weights[indexes], n)
        return indexes[chosen], np.clip(cosines[chosen], -1, 1)

    def _best(self, query: F32, n: int, weights: F32) -> tuple[I64, float]:
        """The best n rows and any that rounding could put among them, and a value that all pass."""
        self._cells_scanned += len(weights) * len(query)
        is_worth_loading = self._cells_scanned > max(PREFILTER_AFTER_CELLS, self._vectors.size)
        if is_worth_loading and n * MIN_ROWS_PER_RESULT < len(weights):
            indexes, keys = self._prefilter.candidates(self._vectors, query, n, weights)
        else:
            indexes = np.arange(len(weights))
            cosines = self._vectors[: len(weights)] @ query
            keys = cosines * weights
        last_of_best = top_k(keys, n)[-1]
        floor = float(keys[last_of_best]) - FLOAT_ERROR
        return indexes[keys >= floor], floor

    @functools.cached_property
    def _prefilter(self) -> Prefilter:
        stored = Prefilter.read(self._files) if self._files else None
        return stored or Prefilter.of(self._vectors)


def _last_true(flags: NDArray[np.bool_]) -> int:
    """-1 if there is none. NumPy has no search from the end, and bytes have a fast one."""
    return flags.tobytes().rfind(1)
