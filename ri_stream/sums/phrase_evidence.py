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
from ri_stream.native.ops import get, prefetch, put
from ri_stream.sums.cells import Cells
from ri_stream.sums.settings import Settings
from ri_stream.sums.vectors import EITHER, LEFT, RIGHT, columns_of, hash_names

# In narrower rows, so many words share a column that a cell says little about one of them.
MIN_WIDTH = 16_384
# An intersection skips through the longer row by so many cells at a time.
SKIP = 16
LOOK_AHEAD = 8  # how many look-ups ahead memory is asked for


def can_estimate(settings: Settings) -> bool:
    """Whether rows count each word's direct left and right neighbours apart from all others."""
    is_wide = not settings.signed and settings.dimensions >= MIN_WIDTH * settings.nonzeros
    return is_wide and settings.has_spelling and settings.directed == 1


def context_columns(settings: Settings, words: Sequence[str]) -> I32:
    """A column of each word's index vector, by side and word. One is enough for a bound."""
    hashes = hash_names(words)
    by_side = [columns_of(settings, hashes, side)[:, 0] for side in (EITHER, LEFT, RIGHT)]
    return np.stack(by_side)


class Evidence:
    """`cells` has a row for each of `words`. The methods take words as numbers in that list."""

    def __init__(self, settings: Settings, words: Sequence[str], cells: Cells) -> None:
        self.cells = cells
        self.weights = settings.weights
        self.width = settings.dimensions
        self.columns = context_columns(settings, words)

    def cell(self, words: I64, side: int, contexts: I64) -> F64:
        """Each word's cell for the matching context on that side."""
        rows = np.ascontiguousarray(words)
        columns = self.columns[side, contexts]
        values = np.empty(len(rows))
        _look_up_cells(self.cells, rows, columns, self.width, values)
        return values

    def count_at(self, distance: int, first: I64, second: I64) -> F64:
        """At most how often each second word stands so far after the first."""
        is_directed = distance == 1
        sums = self.cell(first, RIGHT if is_directed else EITHER, second)
        seen = np.flatnonzero(sums)
        seen_from_second = self.cell(second[seen], LEFT if is_directed else EITHER, first[seen])
        sums[seen] = np.minimum(sums[seen], seen_from_second)
        return sums / self.weights[distance - 1]

    def count(self, phrases: I64) -> F64:
        """At most how often each phrase occurs. A line of `phrases` has its words."""
        bounds = []
        for first, second in itertools.combinations(range(phrases.shape[1]), 2):
            distance = second - first
            if distance <= len(self.weights):
                bounds.append(self.count_at(distance, phrases[:, first], phrases[:, second]))
        return np.floor(functools.reduce(np.minimum, bounds))


def minimum_rows(cells: Cells, phrases: Sequence[Sequence[int]]) -> Cells:
    """For each phrase, the cell-wise minimum of its words' rows."""
    sizes = np.diff(cells.starts)
    # An intersection is fastest from its shortest row, and has no more cells than that.
    shortest_first = [sorted(phrase, key=lambda word: sizes[word]) for phrase in phrases]
    out = Cells.allocate(len(phrases), sum(sizes[phrase[0]] for phrase in shortest_first))
    words = np.array([word for phrase in shortest_first for word in phrase], np.int64)
    bounds = np.cumsum([0, *map(len, shortest_first)])
    _intersect_rows(cells, words, bounds, out)
    return out.trimmed()


@inline
def _likely_place(cells: Cells, row: int, column: int, width: int) -> int:
    start = get(cells.starts, row)
    return start + (get(cells.starts, row + 1) - start) * column // width


@inline
def value_at(cells: Cells, row: int, column: int, width: int) -> float:
    """An interpolation search. Columns are hashes, so a row's cells are spaced almost evenly."""
    start = get(cells.starts, row)
    end = get(cells.starts, row + 1)
    if start == end:
        return 0.0
    cells_per_column = (end - start) / width
    at = _likely_place(cells, row, column, width)
    for _ in range(2):
        miss = column - get(cells.columns, at)
        at += int(cells_per_column * miss)
        at = min(max(at, start), end - 1)

    while at + 1 < end and get(cells.columns, at) < column:
        at += 1
    while at > start and get(cells.columns, at) > column:
        at -= 1
    if get(cells.columns, at) != column:
        return 0.0
    return float(cells.values[at])


@kernel
def _look_up_cells(cells: Cells, rows: I64, columns: I32, width: int, values: F64) -> None:
    for at in range(len(rows)):
        coming = min(at + LOOK_AHEAD, len(rows) - 1)
        likely = _likely_place(cells, get(rows, coming), get(columns, coming), width)
        prefetch(cells.columns, likely)
        prefetch(cells.values, likely)
        values[at] = value_at(cells, get(rows, at), get(columns, at), width)


@kernel
def _intersect_rows(cells: Cells, words: I64, bounds: I64, out: Cells) -> None:
    """Copies the row of each phrase's first word, and narrows it down with each other one."""
    for phrase in range(len(bounds) - 1):
        first = get(bounds, phrase)
        start = get(out.starts, phrase)
        end = _copy_row(cells, get(words, first), out, start)
        for other in range(first + 1, get(bounds, phrase + 1)):
            end = _keep_common_cells(cells, get(words, other), out, start, end)
        put(out.starts, phrase + 1, end)


@inline
def _copy_row(cells: Cells, row: int, out: Cells, end: int) -> int:
    """Appends a row at `end`, and returns the new end."""
    for at in range(get(cells.starts, row), get(cells.starts, row + 1)):
        put(out.columns, end, get(cells.columns, at))
        out.values[end] = cells.values[at]
        end += 1
    return end


@inline
def _keep_common_cells(cells: Cells, row: int, out: Cells, start: int, end: int) -> int:
    """Of `out`'s cells from `start` to `end`, keeps those that the row has. Returns their end."""
    at = get(cells.starts, row)
    stop = get(cells.starts, row + 1)
    kept = start
    for cell in range(start, end):
        column = get(out.columns, cell)
        while at + SKIP < stop and get(cells.columns, at + SKIP) <= column:
            at += SKIP
        while at < stop and get(cells.columns, at) < column:
            at += 1
        if at < stop and get(cells.columns, at) == column:
            put(out.columns, kept, column)
            out.values[kept] = min(out.values[cell], cells.values[at])
            kept += 1
    return kept
