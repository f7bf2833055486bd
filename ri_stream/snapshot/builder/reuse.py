"""Which vectors a snapshot copies from the one before, so that its cost follows what changed.

While text is only added, the growth of a word's count is the share of its row that is new. So a
word or a phrase keeps its vector until its count has grown by `MAX_GROWTH`. Every vector is made
anew once any text has left the index, and whenever the SVD makes a pass.
"""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import I64
from ri_stream.snapshot.builder.alignment import positions
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.spool import Sums
from ri_stream.snapshot.contexts import compared_words
from ri_stream.snapshot.format.files import SnapshotFiles
from ri_stream.snapshot.phrases import PHRASES_FILE

# Of a count since its vector was made. It bounds the share of a row that a vector has not seen.
MAX_GROWTH = 0.03
# With fewer cells than this, making every vector anew takes no time worth saving.
MIN_CELLS = 2_000_000
# For each word and each phrase, its count when its vector was made.
WORD_COUNTS = "vector_counts"
PHRASE_COUNTS = "phrase_vector_counts"


@dataclass(frozen=True)
class Reuse:
    """For each row of a new table, whether it is copied from the snapshot before or is fresh."""

    earlier: SnapshotFiles | None  # None if every row is fresh
    earlier_rows: I64  # each row's number there, or -1
    is_fresh: NDArray[np.bool_]
    vector_counts: I64  # the count from which each row is made

    @classmethod
    def nothing(cls, counts: I64) -> Self:
        return cls(None, np.full(len(counts), -1), np.ones(len(counts), bool), counts)

    @functools.cached_property
    def fresh(self) -> I64:
        """The numbers of the fresh rows, in ascending order."""
        return np.flatnonzero(self.is_fresh)

    def fresh_among(self, rows: I64 | slice) -> I64:
        """Where in `fresh` the fresh ones of these rows are."""
        return self._places[rows][self.is_fresh[rows]]

    def merged(
        self, rows: I64 | slice, fresh: NDArray[Any], name: str, axis: int = 0
    ) -> NDArray[Any]:
        """These rows of the array `name`, given the fresh ones among them."""
        is_fresh = self.is_fresh[rows]
        if self.earlier is None or is_fresh.all():
            return fresh
        earlier_rows = self.earlier_rows[rows]
        merged: NDArray[Any] = self.earlier.array(name).take(earlier_rows, axis, mode="clip")
        np.moveaxis(merged, axis, 0)[is_fresh] = np.moveaxis(fresh, axis, 0)
        return merged

    def in_same_order(self) -> Self:
        """For an earlier array that has its words in the order of this table."""
        return dataclasses.replace(self, earlier_rows=np.cumsum(self.earlier_rows >= 0) - 1)

    @functools.cached_property
    def _places(self) -> I64:
        return np.cumsum(self.is_fresh) - 1


def is_worth_reusing(sums: Sums, build: Build) -> bool:
    return len(sums.matrix.cells.columns) >= MIN_CELLS and not build.is_span


def reusable_snapshot(build: Build, index: str, samples_lost: int) -> SnapshotFiles | None:
    """The snapshot before, if it was made alike from this index, which has lost no text since."""
    previous = build.previous
    if previous is None or not previous.has(f"{WORD_COUNTS}.npy"):
        return None
    if build.is_span or build.is_catching_up:
        return None
    info = previous.info
    is_made_alike = info.index == index and info.options == build.options
    return previous if is_made_alike and info.samples_lost == samples_lost else None


def word_reuse(sums: Sums, earlier: SnapshotFiles) -> Reuse:
    """In the order of the sums."""
    rows = positions(sums.words, earlier.lines("words.txt"))
    is_known = rows >= 0
    # A restored backup has the same id as its original, and may have had other text since.
    has_all_words = np.count_nonzero(is_known) == earlier.info.words
    if not has_all_words or (sums.counts < earlier.array("counts")[rows])[is_known].any():
        return Reuse.nothing(sums.counts)

    can_copy = is_known.copy()
    # A word that drift now compares for the first time needs its usage made.
    compared = sums.order[: compared_words(sums.counts)]
    can_copy[compared] &= rows[compared] < len(earlier.array("usage"))
    return _by_growth(earlier, rows, can_copy, sums.counts, WORD_COUNTS)


def phrase_reuse(phrases: list[str], counts: I64, earlier: SnapshotFiles | None) -> Reuse:
    """`earlier` is the snapshot whose words' vectors were reused, if any were."""
    if earlier is None or not earlier.has(PHRASES_FILE):
        return Reuse.nothing(counts)
    rows = positions(phrases, earlier.lines(PHRASES_FILE))
    return _by_growth(earlier, rows, rows >= 0, counts, PHRASE_COUNTS)


def _by_growth(
    earlier: SnapshotFiles, rows: I64, can_copy: NDArray[np.bool_], counts: I64, name: str
) -> Reuse:
    made_from = earlier.array(name)[rows]
    is_fresh = ~can_copy | (counts - made_from > MAX_GROWTH * made_from)
    return Reuse(earlier, rows, is_fresh, np.where(is_fresh, counts, made_from))
