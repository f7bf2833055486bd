"""Adds runs of rows, by a k-way merge. A run is a stream of blocks, sorted by word.

Reading, compacting, backing up, merging and subtracting an index are all this one sum.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ri_stream.errors import StoreError
from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import copy_bytes, get, put
from ri_stream.sums.codec import read_cell
from ri_stream.sums.dense_row import DenseRow, cell_buffer, mark_touched, pack_and_clear
from ri_stream.sums.rows import BLOCK_BYTES, Block
from ri_stream.text.vocabulary import NEWLINE, PADDING

# A run's cursor: its next row, its number of rows, and where that row's word starts.
ROW, END, WORD = range(3)
CURSOR_SIZE = 3
OVERFLOW = -1


class CurrentBlocks(NamedTuple):
    """Each run's current block, as one line of each array, so that a kernel sees them all."""

    utf8: U8
    counts: I64  # its lines are as long as those of `edges`
    edges: I32
    cells: U8
    cursors: I64


class SummedRows(NamedTuple):
    """Room for the arrays of a block."""

    utf8: U8
    counts: I64
    edges: I32
    cells: U8
    max_bytes: int  # of the cells; the last row may pass it
    utf8_size: I64  # one number, which the kernel writes


def add_runs(runs: Iterable[Iterable[Block]], dimensions: int) -> Iterator[Block]:
    streams: list[Iterator[Block]] = [filter(len, run) for run in runs]
    if len(streams) == 1:
        yield from streams[0]
        return

    reader = _RunReader(streams)
    row = DenseRow.zeros(dimensions)
    cells = cell_buffer(BLOCK_BYTES, dimensions)
    while reader.refill():
        current = reader.current
        out = SummedRows(
            utf8=np.empty(current.utf8.size, np.uint8),
            counts=np.empty(current.counts.size, np.int64),
            edges=np.empty(current.counts.size + 1, np.int32),
            cells=cells,
            max_bytes=BLOCK_BYTES,
            utf8_size=np.zeros(1, np.int64),
        )
        rows = _add_rows(current, reader.live, np.empty_like(reader.live), row, out)
        if rows == OVERFLOW:
            raise StoreError(
                "A count would overflow 64 bits.", "Keep these texts in separate indexes."
            )
        if rows:
            yield Block(
                utf8=out.utf8[: out.utf8_size[0]],
                counts=out.counts[:rows],
                edges=out.edges[: rows + 1],
                cells=cells[: out.edges[rows] + PADDING].copy(),
            )


class _RunReader:
    """Holds one block of each run at a time."""

    def __init__(self, streams: list[Iterator[Block]]) -> None:
        self._streams = streams
        runs = len(streams)
        self.live = np.arange(runs)  # the runs that have not ended
        self.current = CurrentBlocks(
            utf8=np.empty((runs, 0), np.uint8),
            counts=np.empty((runs, 0), np.int64),
            edges=np.empty((runs, 0), np.int32),
            cells=np.empty((runs, 0), np.uint8),
            cursors=np.zeros((runs, CURSOR_SIZE), np.int64),
        )

    def refill(self) -> bool:
        """Replaces each block that is used up. Returns whether any rows are left."""
        cursors = self.current.cursors
        is_used_up = cursors[self.live, ROW] == cursors[self.live, END]
        for run in self.live[is_used_up].tolist():
            block = next(self._streams[run], None)
            if block is None:
                self.live = self.live[self.live != run]
            else:
                self._load(run, block)
        return len(self.live) > 0

    def _load(self, run: int, block: Block) -> None:
        current = self.current
        current.cursors[run] = 0, len(block), 0
        self.current = CurrentBlocks(
            utf8=_with_line(current.utf8, run, block.utf8),
            counts=_with_line(current.counts, run, np.append(block.counts, 0)),
            edges=_with_line(current.edges, run, block.edges),
            cells=_with_line(current.cells, run, block.cells[: block.edges[-1] + PADDING]),
            cursors=current.cursors,
        )


def _with_line(lines: NDArray[Any], number: int, values: NDArray[Any]) -> NDArray[Any]:
    """Writes the start of a line. If the lines are too short, it returns longer ones."""
    if len(values) > lines.shape[1]:
        lines = np.pad(lines, ((0, 0), (0, len(values))))
    lines[number, : len(values)] = values
    return lines


@kernel
def _add_rows(
    current: CurrentBlocks, live: I64, matches: I64, row: DenseRow, out: SummedRows
) -> int:
    """Adds until a run's block is used up, or `out` is full. Returns the rows, or OVERFLOW."""
    cursors = current.cursors
    runs = len(cursors) // CURSOR_SIZE
    utf8_line = len(current.utf8) // runs
    counts_line = len(current.counts) // runs
    cells_line = len(current.cells) // runs

    rows = 0
    utf8_size = 0
    cells_size = 0
    put(out.edges, 0, 0)
    all_have_rows = True
    while all_have_rows and cells_size < out.max_bytes:
        found, word = _find_next_word(current.utf8, utf8_line, cursors, live, matches)
        word_size = 1
        while get(current.utf8, word + word_size - 1) != NEWLINE:
            word_size += 1

        count = 0
        cells_end = cells_size
        for match in range(found):
            run = get(matches, match)
            cursor = CURSOR_SIZE * run
            place = run * counts_line + get(cursors, cursor + ROW)
            start = run * cells_line + get(current.edges, place)
            stop = run * cells_line + get(current.edges, place + 1)
            if found == 1:
                # A row that only one run has is copied without being decoded.
                copy_bytes(out.cells, cells_size, current.cells, start, stop - start)
                cells_end += stop - start
            elif not _add_cells(current.cells, start, stop, row):
                return OVERFLOW
            if _sum_overflows(count, get(current.counts, place)):
                return OVERFLOW
            count += get(current.counts, place)

            put(cursors, cursor + ROW, get(cursors, cursor + ROW) + 1)
            put(cursors, cursor + WORD, get(cursors, cursor + WORD) + word_size)
            if get(cursors, cursor + ROW) == get(cursors, cursor + END):
                all_have_rows = False
        if found > 1:
            cells_end = pack_and_clear(row, out.cells, cells_size)

        # A row that has cancelled out is left out.
        if count != 0 or cells_end > cells_size:
            copy_bytes(out.utf8, utf8_size, current.utf8, word, word_size)
            put(out.counts, rows, count)
            put(out.edges, rows + 1, cells_end)
            rows += 1
            utf8_size += word_size
            cells_size = cells_end
    put(out.utf8_size, 0, utf8_size)
    return rows


@inline
def _find_next_word(utf8: U8, line: int, cursors: I64, live: I64, matches: I64) -> tuple[int, int]:
    """Lists the runs that are at the smallest word. Returns how many, and where that word is."""
    found = 0
    smallest = 0
    for number in range(len(live)):
        run = get(live, number)
        word = run * line + get(cursors, CURSOR_SIZE * run + WORD)
        order = _compare_words(utf8, word, smallest) if found else -1
        if order < 0:
            found = 0
            smallest = word
        if order <= 0:
            put(matches, found, run)
            found += 1
    return found, smallest


@inline
def _compare_words(utf8: U8, one: int, other: int) -> int:
    """Below 0 if the word at `one` sorts first, and 0 if they are equal."""
    while get(utf8, one) == get(utf8, other) and get(utf8, one) != NEWLINE:
        one += 1
        other += 1
    return get(utf8, one) - get(utf8, other)


@inline
def _add_cells(cells: U8, at: int, end: int, row: DenseRow) -> bool:
    """Adds a packed row to the dense one. Returns False if a cell overflows."""
    column = -1
    while at < end:
        column, value, at = read_cell(cells, at, column)
        if _sum_overflows(get(row.values, column), value):
            return False
        put(row.values, column, get(row.values, column) + value)
        mark_touched(row, column)
    return True


@inline
def _sum_overflows(one: int, other: int) -> bool:
    """The compiler assumes that no sum overflows, so this looks at half of the sum, which cannot.

    The whole fits into 64 bits if the half's two highest bits are equal.
    """
    carry = one & other & 1
    half = (one >> 1) + (other >> 1) + carry
    return (half >> 62) != (half >> 63)
