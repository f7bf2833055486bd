"""Adds runs of rows. A run is a stream of blocks, sorted by word.

Reading, compacting, backing up, merging and subtracting an index are all this one sum.
"""

import heapq
from collections.abc import Iterable, Iterator

import numpy as np

from ri_stream.errors import StoreError
from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import copy_bytes, get, put
from ri_stream.space.codec import read_cell, write_cell
from ri_stream.space.rows import Block
from ri_stream.text.numbering import NEWLINE, SLACK

NO_COLUMN = 1 << 62


def add_runs(runs: Iterable[tuple[int, Iterable[Block]]]) -> Iterator[Block]:
    """The sum of runs, each given with its size: small ones are added first, which is cheapest."""
    heap = [(size, order, blocks) for order, (size, blocks) in enumerate(runs)]
    heapq.heapify(heap)
    while len(heap) > 1:
        (size, order, one), (other_size, _, other) = heapq.heappop(heap), heapq.heappop(heap)
        heapq.heappush(heap, (size + other_size, order, _add_two(one, other)))
    return filter(len, heap[0][2] if heap else ())


def _add_two(one: Iterable[Block], other: Iterable[Block]) -> Iterator[Block]:
    lefts, rights = filter(len, one), filter(len, other)
    left, right = next(lefts, None), next(rights, None)
    # Each side's next row, and where its word starts.
    left_at, right_at = np.zeros(2, np.int64), np.zeros(2, np.int64)
    while left is not None and right is not None:
        yield _add_blocks(left, left_at, right, right_at)
        if left_at[0] == len(left):
            left, left_at[:] = next(lefts, None), 0
        if right_at[0] == len(right):
            right, right_at[:] = next(rights, None), 0
    for block, at, rest in (left, left_at, lefts), (right, right_at, rights):
        if block is not None:
            yield block.part(at[0], len(block))
            yield from rest


def _add_blocks(left: Block, left_at: I64, right: Block, right_at: I64) -> Block:
    """Adds rows until one of the blocks runs out."""
    letters = np.empty(len(left.letters) + len(right.letters), np.uint8)
    counts = np.empty(len(left) + len(right), np.int64)
    edges = np.zeros(len(counts) + 1, np.int32)
    cells = np.empty(left.edges[-1] + right.edges[-1] + SLACK, np.uint8)
    out_at = np.zeros(2, np.int64)
    if not _merge(
        left.letters, left.counts, left.edges, left.cells, left_at,
        right.letters, right.counts, right.edges, right.cells, right_at,
        letters, counts, edges, cells, out_at,
    ):  # fmt: skip
        raise StoreError("A count would pass 64 bits.", "Keep these texts in separate indexes.")
    rows, size = out_at
    return Block(letters[:size], counts[:rows], edges[: rows + 1], cells)


@kernel
def _merge(
    a_letters: U8, a_counts: I64, a_edges: I32, a_cells: U8, a_at: I64,
    b_letters: U8, b_counts: I64, b_edges: I32, b_cells: U8, b_at: I64,
    letters: U8, counts: I64, edges: I32, cells: U8, at: I64,
) -> int:  # fmt: skip
    """Returns 0 if a sum overflows."""
    while a_at[0] < len(a_counts) and b_at[0] < len(b_counts):
        order = _compare(a_letters, get(a_at, 1), b_letters, get(b_at, 1))
        a_count, a_start, a_end, a_size = _take(
            order <= 0, a_letters, a_counts, a_edges, a_at, letters, get(at, 1)
        )
        b_count, b_start, b_end, b_size = _take(
            order >= 0, b_letters, b_counts, b_edges, b_at, letters, get(at, 1)
        )
        row = get(at, 0)
        start = get(edges, row)
        end = _add_cells(a_cells, a_start, a_end, b_cells, b_start, b_end, cells, start)
        if end < 0 or _overflows(a_count, b_count):
            return 0
        if a_count + b_count or end > start:
            put(counts, row, a_count + b_count)
            put(edges, row + 1, end)
            at[0] += 1
            at[1] += max(a_size, b_size)
    return 1


@inline
def _compare(a: U8, a_at: int, b: U8, b_at: int) -> int:
    while get(a, a_at) == get(b, b_at) != NEWLINE:
        a_at += 1
        b_at += 1
    return get(a, a_at) - get(b, b_at)


@inline
def _take(
    is_next: bool, letters: U8, counts: I64, edges: I32, at: I64, out: U8, out_at: int
) -> tuple[int, int, int, int]:
    """Copies a side's word and steps past it. Returns its count, its cells and its size."""
    if not is_next:
        return 0, 0, 0, 0
    row, start, size = get(at, 0), get(at, 1), 1
    while get(letters, start + size - 1) != NEWLINE:
        size += 1
    copy_bytes(out, out_at, letters, start, size)
    at[0] += 1
    at[1] += size
    return get(counts, row), get(edges, row), get(edges, row + 1), size


@inline
def _overflows(one: int, other: int) -> bool:
    # Halves cannot overflow, so the compiler cannot assume that away.
    half = (one >> 1) + (other >> 1) + (one & other & 1)
    return half >> 62 != half >> 63


@inline
def _next_cell(cells: U8, at: int, end: int, previous: int) -> tuple[int, int, int]:
    if at < end:
        return read_cell(cells, at, previous)
    return NO_COLUMN, 0, at


@inline
def _add_cells(a: U8, a_at: int, a_end: int, b: U8, b_at: int, b_end: int, out: U8, at: int) -> int:
    """Returns where the sum ends, or -1 if it overflows."""
    if a_at == a_end or b_at == b_end:
        copy_bytes(out, at, a, a_at, a_end - a_at)
        copy_bytes(out, at, b, b_at, b_end - b_at)
        return at + a_end - a_at + b_end - b_at
    previous = -1
    a_column, a_value, a_at = read_cell(a, a_at, -1)
    b_column, b_value, b_at = read_cell(b, b_at, -1)
    while min(a_column, b_column) != NO_COLUMN:
        column, value = min(a_column, b_column), 0
        if a_column == column:
            value = a_value
            a_column, a_value, a_at = _next_cell(a, a_at, a_end, column)
        if b_column == column:
            if _overflows(value, b_value):
                return -1
            value += b_value
            b_column, b_value, b_at = _next_cell(b, b_at, b_end, column)
        if value:
            at = write_cell(out, at, previous, column, value)
            previous = column
    return at
