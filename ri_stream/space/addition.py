"""Adds runs of rows. A run is a stream of blocks, sorted by word.

Reading, compacting, backing up, merging and subtracting an index are all this one sum.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from ri_stream.errors import StoreError
from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import copy_bytes, get, put
from ri_stream.space.codec import read_cell
from ri_stream.space.dense_row import Dense, dense_row, note_cell, pack_and_clear, room_for_cells
from ri_stream.space.rows import BLOCK_BYTES, Block
from ri_stream.text.numbering import NEWLINE, SLACK

# A run's cursor: its next row, its number of rows, and where that row's word starts.
ROW, END, WORD = range(3)
CURSOR = 3


def add_runs(runs: Iterable[Iterable[Block]], dimensions: int) -> Iterator[Block]:
    streams = [filter(len, run) for run in runs]
    if len(streams) == 1:
        yield from streams[0]
        return
    heads, dense = _Heads(len(streams)), dense_row(dimensions)
    cells, sizes = room_for_cells(BLOCK_BYTES, dimensions), np.zeros(2, np.int64)
    live = list(range(len(streams)))
    while live := [run for run in live if heads.has_rows(run) or heads.load(run, streams[run])]:
        letters, counts = (
            np.empty(heads.letters.size, np.uint8),
            np.empty(heads.counts.size, np.int64),
        )
        edges = np.empty(len(counts) + 1, np.int32)
        if not _add_rows(
            heads.letters, heads.counts, heads.edges, heads.cells, heads.cursors,
            np.array(live), np.empty(len(live), np.int64), *dense,
            letters, counts, edges, cells, BLOCK_BYTES, sizes,
        ):  # fmt: skip
            raise StoreError("A count would pass 64 bits.", "Keep these texts in separate indexes.")
        rows, spelt = sizes
        if rows:
            packed = cells[: edges[rows] + SLACK].copy()
            yield Block(letters[:spelt], counts[:rows], edges[: rows + 1], packed)


class _Heads:
    """Each run's present block, as one line of each of four arrays, so that a kernel sees all."""

    def __init__(self, runs: int) -> None:
        self.letters, self.cells = np.empty((runs, 0), np.uint8), np.empty((runs, 0), np.uint8)
        self.counts, self.edges = np.empty((runs, 0), np.int64), np.empty((runs, 0), np.int32)
        self.cursors = np.zeros((runs, CURSOR), np.int64)

    def has_rows(self, run: int) -> bool:
        return bool(self.cursors[run, ROW] < self.cursors[run, END])

    def load(self, run: int, blocks: Iterator[Block]) -> bool:
        if (block := next(blocks, None)) is None:
            return False
        parts = {
            "letters": block.letters,
            "counts": np.append(block.counts, 0),  # as long as the edges
            "edges": block.edges,
            "cells": block.cells[: block.edges[-1] + SLACK],
        }
        for name, part in parts.items():
            lines = getattr(self, name)
            if len(part) > lines.shape[1]:
                setattr(self, name, lines := np.pad(lines, ((0, 0), (0, len(part)))))
            lines[run, : len(part)] = part
        self.cursors[run] = 0, len(block), 0
        return True


@kernel
def _add_rows(
    all_letters: U8, all_counts: I64, all_edges: I32, all_cells: U8, cursors: I64,
    live: I64, holders: I64, row: I64, touched: I64, regions: I64, spare: I32,
    letters: U8, counts: I64, edges: I32, cells: U8, enough: int, sizes: I64,
) -> int:  # fmt: skip
    """Adds until a run's block is used up, or `enough` bytes. Returns 0 if a sum overflows."""
    runs = len(cursors) // CURSOR
    rows = spelt = at = 0
    edges[0], going_on = 0, True
    while going_on and at < enough:
        found, word = _find_next_word(all_letters, len(all_letters) // runs, cursors, live, holders)
        size = 1
        while get(all_letters, word + size - 1) != NEWLINE:
            size += 1
        count, end = 0, at
        for holder in range(found):
            run = get(holders, holder)
            place = run * (len(all_counts) // runs) + get(cursors, CURSOR * run + ROW)
            base = run * (len(all_cells) // runs)
            start, stop = base + get(all_edges, place), base + get(all_edges, place + 1)
            if found == 1:
                copy_bytes(cells, at, all_cells, start, stop - start)
                end += stop - start
            elif not _add_cells(all_cells, start, stop, (row, touched, regions)):
                return 0
            if _overflows(count, get(all_counts, place)):
                return 0
            count += get(all_counts, place)
            cursors[CURSOR * run + ROW] += 1
            cursors[CURSOR * run + WORD] += size
            going_on &= cursors[CURSOR * run + ROW] < cursors[CURSOR * run + END]
        if found > 1:
            end = pack_and_clear(row, touched, regions, spare, cells, at)
        if count or end > at:
            copy_bytes(letters, spelt, all_letters, word, size)
            put(counts, rows, count)
            put(edges, rows + 1, end)
            rows, spelt, at = rows + 1, spelt + size, end
    sizes[0], sizes[1] = rows, spelt
    return 1


@inline
def _find_next_word(
    letters: U8, line: int, cursors: I64, live: I64, holders: I64
) -> tuple[int, int]:
    """Lists the runs that are at the least word. Returns how many, and where that word is."""
    found = least = 0
    for number in range(len(live)):
        run = get(live, number)
        word = run * line + get(cursors, CURSOR * run + WORD)
        order = _compare(letters, word, least) if found else -1
        if order < 0:
            found, least = 0, word
        if order <= 0:
            put(holders, found, run)
            found += 1
    return found, least


@inline
def _compare(letters: U8, one: int, other: int) -> int:
    while get(letters, one) == get(letters, other) != NEWLINE:
        one += 1
        other += 1
    return get(letters, one) - get(letters, other)


@inline
def _add_cells(cells: U8, at: int, end: int, dense: Dense) -> bool:
    row, touched, regions = dense
    column = -1
    while at < end:
        column, value, at = read_cell(cells, at, column)
        if _overflows(get(row, column), value):
            return False
        put(row, column, get(row, column) + value)
        note_cell(touched, regions, column)
    return True


@inline
def _overflows(one: int, other: int) -> bool:
    # Halves cannot overflow, so the compiler cannot assume that away.
    half = (one >> 1) + (other >> 1) + (one & other & 1)
    return half >> 62 != half >> 63
