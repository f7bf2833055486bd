"""Adds runs of rows. A run is a stream of blocks, sorted by word.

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
CURSOR = 3


class Heads(NamedTuple):
    """Each run's current block, as one line of each array, so that a kernel sees them all."""

    utf8: U8
    counts: I64
    edges: I32
    cells: U8
    cursors: I64


class Output(NamedTuple):
    utf8: U8
    counts: I64
    edges: I32
    cells: U8
    max_bytes: int
    sizes: I64  # the rows and the bytes of `utf8` that were written


def add_runs(runs: Iterable[Iterable[Block]], dimensions: int) -> Iterator[Block]:
    streams = [filter(len, run) for run in runs]
    if len(streams) == 1:
        yield from streams[0]
        return
    kinds = np.uint8, np.int64, np.int32, np.uint8
    lines: list[NDArray[Any]] = [np.empty((len(streams), 0), kind) for kind in kinds]
    cursors = np.zeros((len(streams), CURSOR), np.int64)

    def load(run: int) -> bool:
        """Makes the run's next block its current one, if there is one."""
        if (block := next(streams[run], None)) is None:
            return False
        counts = np.append(block.counts, 0)  # as long as the edges
        parts = block.utf8, counts, block.edges, block.cells[: block.edges[-1] + PADDING]
        for at, part in enumerate(parts):
            if len(part) > lines[at].shape[1]:
                lines[at] = np.pad(lines[at], ((0, 0), (0, len(part))))
            lines[at][run, : len(part)] = part
        cursors[run] = 0, len(block), 0
        return True

    row, cells = DenseRow.zeros(dimensions), cell_buffer(BLOCK_BYTES, dimensions)
    live, sizes = np.arange(len(streams)), np.zeros(2, np.int64)
    while True:
        used_up = np.flatnonzero(cursors[live, ROW] == cursors[live, END]).tolist()
        if ended := [at for at in used_up if not load(live[at])]:
            live = np.delete(live, ended)
        if not len(live):
            return
        heads = Heads._make([*lines, cursors])
        utf8, counts = np.empty(heads.utf8.size, np.uint8), np.empty(heads.counts.size, np.int64)
        edges = np.empty(len(counts) + 1, np.int32)
        out = Output(utf8, counts, edges, cells, BLOCK_BYTES, sizes)
        if not _add_rows(heads, live, np.empty_like(live), row, out):
            raise StoreError(
                "A count would overflow 64 bits.", "Keep these texts in separate indexes."
            )
        rows, size = sizes
        if rows:
            packed = cells[: edges[rows] + PADDING].copy()
            yield Block(utf8[:size], counts[:rows], edges[: rows + 1], packed)


@kernel
def _add_rows(heads: Heads, live: I64, matches: I64, row: DenseRow, out: Output) -> int:
    """Adds until a run's block is used up, or `out` is full. Returns 0 if a sum overflows."""
    cursors = heads.cursors
    runs = len(cursors) // CURSOR
    rows = word_bytes = at = 0
    out.edges[0], has_rows = 0, True
    while has_rows and at < out.max_bytes:
        found, word = _find_next_word(heads.utf8, len(heads.utf8) // runs, cursors, live, matches)
        size = 1
        while get(heads.utf8, word + size - 1) != NEWLINE:
            size += 1
        count, end = 0, at
        for match in range(found):
            run = get(matches, match)
            place = run * (len(heads.counts) // runs) + get(cursors, CURSOR * run + ROW)
            base = run * (len(heads.cells) // runs)
            start, stop = base + get(heads.edges, place), base + get(heads.edges, place + 1)
            if found == 1:
                copy_bytes(out.cells, at, heads.cells, start, stop - start)
                end += stop - start
            elif not _add_cells(heads.cells, start, stop, row):
                return 0
            if _overflows(count, get(heads.counts, place)):
                return 0
            count += get(heads.counts, place)
            cursors[CURSOR * run + ROW] += 1
            cursors[CURSOR * run + WORD] += size
            has_rows &= cursors[CURSOR * run + ROW] < cursors[CURSOR * run + END]
        if found > 1:
            end = pack_and_clear(row, out.cells, at)
        if count or end > at:
            copy_bytes(out.utf8, word_bytes, heads.utf8, word, size)
            put(out.counts, rows, count)
            put(out.edges, rows + 1, end)
            rows, word_bytes, at = rows + 1, word_bytes + size, end
    out.sizes[0], out.sizes[1] = rows, word_bytes
    return 1


@inline
def _find_next_word(utf8: U8, line: int, cursors: I64, live: I64, matches: I64) -> tuple[int, int]:
    """Lists the runs that are at the smallest word. Returns how many, and where that word is."""
    found = smallest = 0
    for number in range(len(live)):
        run = get(live, number)
        word = run * line + get(cursors, CURSOR * run + WORD)
        order = _compare(utf8, word, smallest) if found else -1
        if order < 0:
            found, smallest = 0, word
        if order <= 0:
            put(matches, found, run)
            found += 1
    return found, smallest


@inline
def _compare(utf8: U8, one: int, other: int) -> int:
    while get(utf8, one) == get(utf8, other) != NEWLINE:
        one += 1
        other += 1
    return get(utf8, one) - get(utf8, other)


@inline
def _add_cells(cells: U8, at: int, end: int, row: DenseRow) -> bool:
    column = -1
    while at < end:
        column, value, at = read_cell(cells, at, column)
        if _overflows(get(row.values, column), value):
            return False
        put(row.values, column, get(row.values, column) + value)
        mark_touched(row, column)
    return True


@inline
def _overflows(one: int, other: int) -> bool:
    # Halves cannot overflow, so the compiler cannot assume that away.
    half = (one >> 1) + (other >> 1) + (one & other & 1)
    return half >> 62 != half >> 63
