"""Estimates the rows of the phrases that a snapshot has found.

The cell-wise minimum of the words' rows loses a phrase's direct neighbours: the first word has the
left one in a directed column, and the last word has it in an undirected one. With the vocabulary
at hand, the two columns can be matched.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import F32, I32, I64
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, put
from ri_stream.snapshot.builder.phrase_finding import Collocation
from ri_stream.sums.cells import Cells
from ri_stream.sums.phrase_evidence import context_columns, minimum_rows
from ri_stream.sums.settings import Settings
from ri_stream.sums.vectors import EITHER, LEFT, RIGHT

# A word's neighbours say little about a phrase that has less than this share of its occurrences.
MIN_SHARE = 0.03


class Side(NamedTuple):
    """One end of each phrase."""

    near: I64  # the word at this end
    far: I64  # the word at the other end
    near_factors: F32  # from a cell of each to a bound on the phrase's; 0 to skip this end
    far_factors: F32
    undirected: I32  # for each of this side's directed columns, the same context's; or the width


class RowEstimator:
    def __init__(
        self, settings: Settings, words: Sequence[str], counts: I64, order: I64, cells: Cells
    ) -> None:
        """`order` lists the words, the most frequent first."""
        self._cells = cells
        self._counts = counts
        self._weights = settings.weights
        self._sizes = np.diff(cells.starts)
        self._width = settings.dimensions
        columns = context_columns(settings, words)[:, order]
        self._undirected = {}
        for side in (LEFT, RIGHT):
            # Of the words that share a column, the most frequent one has most of it.
            first = np.full(self._width, len(order))
            np.minimum.at(first, columns[side], np.arange(len(order)))
            undirected = np.append(columns[EITHER], np.int32(self._width))
            self._undirected[side] = undirected[first]

    def rows(self, phrases: Sequence[Collocation]) -> Cells:
        """The columns of a row are in no order."""
        least = minimum_rows(self._cells, [phrase.words for phrase in phrases])
        first = np.array([phrase.words[0] for phrase in phrases], np.int64)
        last = np.array([phrase.words[-1] for phrase in phrases], np.int64)
        left = self._side(phrases, LEFT, first, last)
        right = self._side(phrases, RIGHT, last, first)
        most_cells = self._sizes[first].sum() + self._sizes[last].sum()
        out = Cells.allocate(len(phrases), most_cells + 1)
        row = np.zeros(self._width + 1, np.float32)
        far_row = np.zeros(self._width + 1, np.float32)
        _estimate(self._cells, least, left, right, row, far_row, out)
        return out.trimmed()

    def _side(self, phrases: Sequence[Collocation], side: int, near: I64, far: I64) -> Side:
        shares = np.array([phrase.count for phrase in phrases]) / self._counts[near]
        shares[shares < MIN_SHARE] = 0
        near_factors = np.sqrt(shares, dtype=np.float32)
        # The neighbour is as far from the other end as the phrase is long. Beyond the window, that
        # end says nothing of it.
        far_factors = np.zeros(len(phrases), np.float32)
        for at, phrase in enumerate(phrases):
            distance = len(phrase.words)
            if distance <= len(self._weights):
                far_factors[at] = self._weights[0] / self._weights[distance - 1]
        return Side(near, far, near_factors, far_factors, self._undirected[side])


@kernel
def _estimate(
    words: Cells, least: Cells, left: Side, right: Side, row: F32, far_row: F32, out: Cells
) -> None:
    """Merges each phrase's `least` row with its end words' directed cells, as far as both agree.

    `row` and `far_row` are room for dense rows, and begin and end as zeros.
    """
    size = 0
    for phrase in range(len(left.near)):
        for at in range(get(least.starts, phrase), get(least.starts, phrase + 1)):
            size = _raise_cell(row, get(least.columns, at), least.values[at], out, size)
        for side in (left, right):
            near_factor = side.near_factors[phrase]
            if near_factor == 0:
                continue
            near = get(side.near, phrase)
            far = get(side.far, phrase)
            _scatter(words, far, side.far_factors[phrase], far_row)
            for at in range(get(words.starts, near), get(words.starts, near + 1)):
                column = get(words.columns, at)
                seen = far_row[np.uint32(get(side.undirected, column))]
                bound = min(words.values[np.uint64(at)] * near_factor, seen)
                size = _raise_cell(row, column, bound, out, size)
            _scatter(words, far, np.float32(0), far_row)
        for at in range(get(out.starts, phrase), size):
            column = get(out.columns, at)
            out.values[at] = row[column]
            row[column] = 0
        put(out.starts, phrase + 1, size)


@inline
def _raise_cell(row: F32, column: int, value: np.float32, out: Cells, size: int) -> int:
    """Lists the column in `out` if it is new. It has no branch, which could not be predicted."""
    before = row[np.uint32(column)]
    row[np.uint32(column)] = max(before, value)
    put(out.columns, size, column)
    is_new = (before == 0) & (value > 0)
    return size + int(is_new)


@inline
def _scatter(cells: Cells, row: int, factor: np.float32, dense: F32) -> None:
    """Writes a compressed row, times a factor, into a dense one."""
    for at in range(get(cells.starts, row), get(cells.starts, row + 1)):
        dense[np.uint32(get(cells.columns, at))] = factor * cells.values[np.uint64(at)]
