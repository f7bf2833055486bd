"""One row at full width, in which word after word is summed and then packed.

Most rows touch few columns. A bitmap of two levels notes which, so that packing a row and clearing
it take time in proportion to its cells, and not to its width.
"""

import math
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
    touched_columns: I64  # a bit for each column
    touched_groups: I64  # a bit for each group of 64 columns
    scratch: I32

    @classmethod
    def zeros(cls, dimensions: int) -> "DenseRow":
        groups = math.ceil(dimensions / 64)
        width = 64 * groups
        return cls(
            values=np.zeros(width, np.int64),
            touched_columns=np.zeros(groups, np.int64),
            touched_groups=np.zeros(groups // 64 + 1, np.int64),
            scratch=np.empty(2 * width + SCRATCH, np.int32),
        )


def cell_buffer(max_bytes: int, dimensions: int) -> U8:
    """Room for rows of up to `max_bytes` bytes in all, and then for one more row."""
    return np.empty(max_bytes + MAX_CELL_BYTES * dimensions + PADDING, np.uint8)


@inline
def mark_touched(row: DenseRow, column: int) -> None:
    _set_bit(row.touched_columns, column)
    _set_bit(row.touched_groups, column >> 6)


@inline
def mark_nonzeros(row: DenseRow) -> None:
    """Looks through the whole row, for a sum that did not mark its columns as it went."""
    for group in range(len(row.touched_columns)):
        bits = 0
        for bit in range(64):
            is_nonzero = 1 if get(row.values, 64 * group + bit) else 0
            bits |= is_nonzero << bit
        put(row.touched_columns, group, bits)
        _set_bit(row.touched_groups, group)


@inline
def list_touched(row: DenseRow) -> tuple[int, int]:
    """Clears the marks. Returns where the touched columns start and end in the scratch."""
    # The scratch gets the touched groups, and after them the touched columns.
    scratch = row.scratch
    groups = 0
    for element in range(len(row.touched_groups)):
        groups = _list_and_clear_bits(row.touched_groups, element, scratch, groups)
    end = groups
    for number in range(groups):
        end = _list_and_clear_bits(row.touched_columns, get(scratch, number), scratch, end)
    return groups, end


@inline
def pack_and_clear(row: DenseRow, cells: U8, at: int) -> int:
    """Writes the touched cells at `at`, and returns where they end."""
    first, end = list_touched(row)
    previous = -1
    for number in range(first, end):
        column = get(row.scratch, number)
        value = get(row.values, column)
        if value:
            put(row.values, column, 0)
            at = write_cell(cells, at, previous, column, value)
            previous = column
    return at


@inline
def _set_bit(bitmap: I64, number: int) -> None:
    element = number >> 6
    put(bitmap, element, get(bitmap, element) | (1 << (number & 63)))


@inline
def _list_and_clear_bits(bitmap: I64, element: int, out: I32, size: int) -> int:
    """Appends the numbers of one element's set bits to `out`, and returns its new size.

    It writes four at a time, needed or not, since a loop's end is usually mispredicted.
    """
    bits = get(bitmap, element)
    put(bitmap, element, 0)
    end = size + popcount(bits)
    while True:
        for step in range(4):
            put(out, size + step, 64 * element + trailing_zeros(bits))
            bits &= bits - 1  # clears the lowest
        size += 4
        if size >= end:
            return end
