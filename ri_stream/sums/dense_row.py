"""One row at full width, in which word after word is summed and then packed."""

from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline
from ri_stream.native.ops import get, popcount, put, trailing_zeros
from ri_stream.sums.codec import MAX_CELL_BYTES, write_cell
from ri_stream.text.vocabulary import PADDING

# Beside what packing needs, `scratch` has this many elements for its user.
SCRATCH = 4096


class DenseRow(NamedTuple):
    values: I64
    touched: I64  # a bit for each column
    regions: I64  # a bit for each 64 columns
    scratch: I32

    @classmethod
    def zeros(cls, dimensions: int) -> "DenseRow":
        groups = -(-dimensions // 64)
        values, touched, regions = (
            np.zeros(size, np.int64) for size in (64 * groups, groups, groups // 64 + 1)
        )
        return cls(values, touched, regions, np.empty(2 * len(values) + SCRATCH, np.int32))


def cell_buffer(max_bytes: int, dimensions: int) -> U8:
    """For rows up to `max_bytes` bytes, and then one more."""
    return np.empty(max_bytes + MAX_CELL_BYTES * dimensions + PADDING, np.uint8)


@inline
def mark_touched(row: DenseRow, column: int) -> None:
    _set_bit(row.touched, column)
    _set_bit(row.regions, column >> 6)


@inline
def _set_bit(bits: I64, at: int) -> None:
    put(bits, at >> 6, get(bits, at >> 6) | 1 << (at & 63))


@inline
def mark_nonzeros(row: DenseRow) -> None:
    values, touched, regions, _ = row
    for group in range(len(touched)):
        bits = 0
        for bit in range(64):
            bits |= (1 if get(values, 64 * group + bit) else 0) << bit
        put(touched, group, bits)
        _set_bit(regions, group)


@inline
def _take_bits(bits: I64, at: int, out: I32, size: int) -> int:
    """Appends the numbers of one element's set bits, and clears it.

    It writes four at a time, needed or not, since a loop's end is usually mispredicted.
    """
    value = get(bits, at)
    put(bits, at, 0)
    end = size + popcount(value)
    while True:
        for step in range(4):
            put(out, size + step, 64 * at + trailing_zeros(value))
            value &= value - 1
        size += 4
        if size >= end:
            return end


@inline
def pack_and_clear(row: DenseRow, cells: U8, at: int) -> int:
    """Writes the touched cells at `at`, and returns where they end."""
    values, touched, regions, scratch = row
    groups = 0
    for region in range(len(regions)):
        groups = _take_bits(regions, region, scratch, groups)
    end = groups
    for group in range(groups):
        end = _take_bits(touched, get(scratch, group), scratch, end)
    previous = -1
    for cell in range(groups, end):
        column = get(scratch, cell)
        value = get(values, column)
        if value:
            put(values, column, 0)
            at = write_cell(cells, at, previous, column, value)
            previous = column
    return at
