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
from ri_stream.sums.dense_row import (
    DenseRow,
    cell_buffer,
    list_touched,
    mark_touched,
    pack_and_clear,
)
from ri_stream.sums.rows import BLOCK_BYTES, Block, Rows, rebatch
from ri_stream.text.vocabulary import NEWLINE, PADDING

# A run's cursor: its next row, its number of rows, and where that row's word starts.
ROW, END, WORD = range(3)
CURSOR_SIZE = 3
OVERFLOW = -1
FULL = 1
# The limits of a part of decoded rows. Its last row may pass the first of them.
DECODED_CELLS = 1 << 19
DECODED_ROWS = 1 << 13
DECODED_WORD_BYTES = 1 << 17
# Its sizes: the rows, the bytes of their words, and the counts of all rows that were added.
ROWS, UTF8_SIZE, TOKENS = range(3)


class CurrentBlocks(NamedTuple):
    """Each run's current block, as one line of each array, so that a kernel sees them all."""

    utf8: U8
    counts: I64  # its lines are as long as those of `edges`
    edges: I32
    cells: U8
    cursors: I64


class RunLists(NamedTuple):
    live: I64  # the runs that have not ended
    matches: I64  # room for those that are at one word


class SummedRows(NamedTuple):
    """Room for the arrays of a block."""

    utf8: U8
    counts: I64
    edges: I32
    cells: U8
    max_bytes: int  # of the cells; the last row may pass it
    utf8_size: I64  # one number, which the kernel writes


class DecodedRows(NamedTuple):
    """Room for the arrays of `Rows`."""

    utf8: U8
    counts: I64
    starts: I64
    columns: I32
    values: I64
    sizes: I64  # which the kernel writes

    @classmethod
    def allocate(cls, dimensions: int) -> "DecodedRows":
        return cls(
            utf8=np.empty(DECODED_WORD_BYTES, np.uint8),
            counts=np.empty(DECODED_ROWS, np.int64),
            starts=np.zeros(DECODED_ROWS + 1, np.int64),
            columns=np.empty(DECODED_CELLS + dimensions, np.int32),
            values=np.empty(DECODED_CELLS + dimensions, np.int64),
            sizes=np.zeros(3, np.int64),
        )

    def filled(self) -> tuple[Rows, int]:
        rows, utf8_size, tokens = self.sizes.tolist()
        words = self.utf8[:utf8_size].tobytes().decode().split("\n")[:-1]
        starts = self.starts[: rows + 1]
        cells = slice(starts[-1])
        filled = Rows(words, self.counts[:rows], starts, self.columns[cells], self.values[cells])
        return filled, tokens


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
        rows = _checked(_add_rows(current, reader.lists, row, out))
        if rows:
            yield Block(
                utf8=out.utf8[: out.utf8_size[0]],
                counts=out.counts[:rows],
                edges=out.edges[: rows + 1],
                cells=cells[: out.edges[rows] + PADDING].copy(),
            )


def add_and_decode(
    runs: Iterable[Iterable[Block]], dimensions: int, min_count: int
) -> Iterator[tuple[Rows, int]]:
    """The rows of `add_runs` that reach a positive count, without packing them in between.

    With each part comes the total of its counts, those of the rarer rows included.
    """
    streams: list[Iterator[Block]] = [filter(len, run) for run in runs]
    if len(streams) == 1:
        for block in rebatch(streams[0]):
            yield block.decode(min_count, dimensions), int(block.counts.sum())
        return

    reader = _RunReader(streams)
    row = DenseRow.zeros(dimensions)
    out = DecodedRows.allocate(dimensions)
    while reader.refill():
        if _checked(_add_and_decode_rows(reader.current, reader.lists, row, min_count, out)):
            yield out.filled()
            out = DecodedRows.allocate(dimensions)
    yield out.filled()


def _checked(result: int) -> int:
    if result == OVERFLOW:
        raise StoreError("A count would overflow 64 bits.", "Keep these texts in separate indexes.")
    return result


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

    @property
    def lists(self) -> RunLists:
        return RunLists(self.live, np.empty_like(self.live))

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
def _add_rows(current: CurrentBlocks, runs: RunLists, row: DenseRow, out: SummedRows) -> int:
    """Adds until a run's block is used up, or `out` is full. Returns the rows, or OVERFLOW."""
    rows = 0
    utf8_size = 0
    cells_size = 0
    put(out.edges, 0, 0)
    all_have_rows = True
    while all_have_rows and cells_size < out.max_bytes:
        found, word, word_size = _find_next_word(current, runs)
        matches = runs.matches[:found]
        count, overflows = _add_counts(current, matches)
        if overflows:
            return OVERFLOW
        if found == 1:
            # A row that only one run has is copied without being decoded.
            start, stop = _cells_of(current, get(matches, 0))
            copy_bytes(out.cells, cells_size, current.cells, start, stop - start)
            cells_end = cells_size + stop - start
        elif _add_cells(current, matches, row):
            cells_end = pack_and_clear(row, out.cells, cells_size)
        else:
            return OVERFLOW
        all_have_rows = _advance(current, matches, word_size)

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


@kernel
def _add_and_decode_rows(
    current: CurrentBlocks, runs: RunLists, row: DenseRow, min_count: int, out: DecodedRows
) -> int:
    """Appends until a run's block is used up. Returns 0 then, or else FULL or OVERFLOW."""
    all_have_rows = True
    while all_have_rows:
        found, word, word_size = _find_next_word(current, runs)
        matches = runs.matches[:found]
        rows = get(out.sizes, ROWS)
        start = get(out.starts, rows)
        utf8_size = get(out.sizes, UTF8_SIZE)
        has_room = start < DECODED_CELLS and utf8_size + word_size <= len(out.utf8)
        if not has_room or rows == len(out.counts):
            return FULL
        count, overflows = _add_counts(current, matches)
        if overflows:
            return OVERFLOW
        put(out.sizes, TOKENS, get(out.sizes, TOKENS) + count)
        if count >= min_count:
            if not _add_cells(current, matches, row):
                return OVERFLOW
            put(out.starts, rows + 1, _unpack_and_clear(row, out, start))
            put(out.counts, rows, count)
            copy_bytes(out.utf8, utf8_size, current.utf8, word, word_size)
            put(out.sizes, ROWS, rows + 1)
            put(out.sizes, UTF8_SIZE, utf8_size + word_size)
        all_have_rows = _advance(current, matches, word_size)
    return 0


@inline
def _unpack_and_clear(row: DenseRow, out: DecodedRows, at: int) -> int:
    """Writes the row's cells at `at`, and returns where they end."""
    first, end = list_touched(row)
    for number in range(first, end):
        column = get(row.scratch, number)
        value = get(row.values, column)
        put(row.values, column, 0)
        # The next cell overwrites one that has cancelled out.
        put(out.columns, at, column)
        put(out.values, at, value)
        at += int(value != 0)
    return at


@inline
def _find_next_word(current: CurrentBlocks, runs: RunLists) -> tuple[int, int, int]:
    """Lists the runs that are at the smallest word.

    Returns how many they are, where that word is, and its size with its newline.
    """
    line = _line_length(current, len(current.utf8))
    found = 0
    smallest = 0
    for run in runs.live:
        word = run * line + get(current.cursors, CURSOR_SIZE * run + WORD)
        order = _compare_words(current.utf8, word, smallest) if found else -1
        if order < 0:
            found = 0
            smallest = word
        if order <= 0:
            put(runs.matches, found, run)
            found += 1
    size = 1
    while get(current.utf8, smallest + size - 1) != NEWLINE:
        size += 1
    return found, smallest, size


@inline
def _line_length(current: CurrentBlocks, size: int) -> int:
    """Of one of the arrays, given its size."""
    return size // (len(current.cursors) // CURSOR_SIZE)


@inline
def _place(current: CurrentBlocks, run: int) -> int:
    """Where a run's next row is, in the counts and in the edges."""
    line = _line_length(current, len(current.counts))
    return run * line + get(current.cursors, CURSOR_SIZE * run + ROW)


@inline
def _cells_of(current: CurrentBlocks, run: int) -> tuple[int, int]:
    """Where the cells of a run's next row start and end."""
    first = run * _line_length(current, len(current.cells))
    place = _place(current, run)
    return first + get(current.edges, place), first + get(current.edges, place + 1)


@inline
def _add_counts(current: CurrentBlocks, matches: I64) -> tuple[int, bool]:
    """The sum of these runs' next counts, and whether it overflows."""
    total = 0
    for run in matches:
        count = get(current.counts, _place(current, run))
        if _sum_overflows(total, count):
            return 0, True
        total += count
    return total, False


@inline
def _advance(current: CurrentBlocks, matches: I64, word_size: int) -> bool:
    """Moves these runs past their word. Returns whether each has another in its block."""
    cursors = current.cursors
    all_have_rows = True
    for run in matches:
        cursor = CURSOR_SIZE * run
        put(cursors, cursor + ROW, get(cursors, cursor + ROW) + 1)
        put(cursors, cursor + WORD, get(cursors, cursor + WORD) + word_size)
        if get(cursors, cursor + ROW) == get(cursors, cursor + END):
            all_have_rows = False
    return all_have_rows


@inline
def _compare_words(utf8: U8, one: int, other: int) -> int:
    """Below 0 if the word at `one` sorts first, and 0 if they are equal."""
    while get(utf8, one) == get(utf8, other) and get(utf8, one) != NEWLINE:
        one += 1
        other += 1
    return get(utf8, one) - get(utf8, other)


@inline
def _add_cells(current: CurrentBlocks, matches: I64, row: DenseRow) -> bool:
    """Adds these runs' next rows to the dense one. Returns False if a cell overflows."""
    for run in matches:
        at, end = _cells_of(current, run)
        column = -1
        while at < end:
            column, value, at = read_cell(current.cells, at, column)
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
