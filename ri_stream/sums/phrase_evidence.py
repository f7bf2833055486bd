"""What the rows of single words say about a sequence of them: its count and its row.

Both are upper bounds. Each occurrence of a phrase adds to each of its words' cells for the others,
and each of its contexts is also a context of its words.
"""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from ri_stream.native.arrays import F64, I32, I64
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, put
from ri_stream.sums.cells import Cells
from ri_stream.sums.settings import Settings
from ri_stream.sums.vectors import EITHER, LEFT, RIGHT, columns_of, hash_names

# In narrower rows, so many words share a column that a cell says little about one of them.
MIN_WIDTH = 16_384


def can_estimate(settings: Settings) -> bool:
    """Whether rows count each word's direct left and right neighbours apart from all others."""
    is_wide = not settings.signed and settings.dimensions >= MIN_WIDTH * settings.nonzeros
    return is_wide and settings.has_spelling and settings.directed == 1


def context_columns(settings: Settings, words: Sequence[str]) -> I32:
    """By side and word. One column of an index vector is enough for a bound."""
    hashes = hash_names(words)
    return np.stack([columns_of(settings, hashes, side)[:, 0] for side in (EITHER, LEFT, RIGHT)])


class Evidence:
    def __init__(self, settings: Settings, words: Sequence[str], cells: Cells) -> None:
        self.cells, self.weights, self.width = cells, settings.weights, settings.dimensions
        self.columns = context_columns(settings, words)

    def cell(self, words: I64, side: int, contexts: I64) -> F64:
        found = np.empty(len(words))
        _look_up(
            self.cells, np.ascontiguousarray(words), self.columns[side, contexts], self.width, found
        )
        return found

    def count_at(self, distance: int, first: I64, second: I64) -> F64:
        """At most how often each second word stands so far after the first."""
        right, left = (RIGHT, LEFT) if distance == 1 else (EITHER, EITHER)
        both = np.minimum(self.cell(first, right, second), self.cell(second, left, first))
        return both / self.weights[distance - 1]

    def count(self, phrases: I64) -> F64:
        """At most how often each phrase occurs. A line of `phrases` has its words."""
        pairs = itertools.combinations(range(phrases.shape[1]), 2)
        bounds = [
            self.count_at(second - first, phrases[:, first], phrases[:, second])
            for first, second in pairs
            if second - first <= len(self.weights)
        ]
        return np.floor(functools.reduce(np.minimum, bounds))


def minimum_rows(cells: Cells, phrases: Sequence[Sequence[int]]) -> Cells:
    """For each phrase, the cell-wise minimum of its words' rows."""
    sizes = np.diff(cells.starts)
    ordered = [sorted(phrase, key=sizes.__getitem__) for phrase in phrases]
    out = Cells.allocate(len(phrases), sum(sizes[phrase[0]] for phrase in ordered))
    words = np.array([word for phrase in ordered for word in phrase], np.int64)
    _intersect(cells, words, np.cumsum([0, *map(len, ordered)]), out)
    return out.trimmed()


@inline
def value_at(cells: Cells, row: int, column: int, width: int) -> float:
    """Columns are sorted hashes, so a cell is near where even spacing would put it."""
    start, end = get(cells.starts, row), get(cells.starts, row + 1)
    if start == end:
        return 0.0
    at, density = start + (end - start) * column // width, (end - start) / width
    for _ in range(2):
        at = min(max(at + int(density * (column - get(cells.columns, at))), start), end - 1)
    while at + 1 < end and get(cells.columns, at) < column:
        at += 1
    while at > start and get(cells.columns, at) > column:
        at -= 1
    return float(cells.values[at]) if get(cells.columns, at) == column else 0.0


@kernel
def _look_up(cells: Cells, rows: I64, columns: I32, width: int, found: F64) -> None:
    for at in range(len(rows)):
        found[at] = value_at(cells, get(rows, at), get(columns, at), width)


@kernel
def _intersect(cells: Cells, words: I64, bounds: I64, out: Cells) -> None:
    """Copies the row of each phrase's first word, and narrows it down with each other one."""
    for phrase in range(len(bounds) - 1):
        start = end = get(out.starts, phrase)
        word = get(words, get(bounds, phrase))
        for at in range(get(cells.starts, word), get(cells.starts, word + 1)):
            put(out.columns, end, get(cells.columns, at))
            out.values[end] = cells.values[at]
            end += 1
        for other in range(get(bounds, phrase) + 1, get(bounds, phrase + 1)):
            word, kept = get(words, other), start
            at, stop = get(cells.starts, word), get(cells.starts, word + 1)
            for cell in range(start, end):
                column = get(out.columns, cell)
                while at + 16 < stop and get(cells.columns, at + 16) <= column:
                    at += 16
                while at < stop and get(cells.columns, at) < column:
                    at += 1
                if at < stop and get(cells.columns, at) == column:
                    put(out.columns, kept, column)
                    out.values[kept] = min(out.values[cell], cells.values[at])
                    kept += 1
            end = kept
        put(out.starts, phrase + 1, end)
