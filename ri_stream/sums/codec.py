"""A row's non-zero cells as bytes: for each, a varint gap and a zigzag varint value.

The gap is the number of empty columns since the cell before. A varint has seven bits in each byte,
the lowest first, and the high bit says that another byte follows. Zigzag encoding maps 0, -1, 1,
-2 to 0, 1, 2, 3, so that small negative values are short too.

Sizes of one to three bytes come at random, so a branch on the size would often be mispredicted.
The common sizes are therefore handled by arithmetic, on eight bytes at once.
"""

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, load64, put, shift_right, store64, trailing_zeros

MAX_CELL_BYTES = 13  # three for the gap, and ten for the value
MAX_DIMENSIONS = 1 << 20
PAYLOAD = 0x7F
CONTINUES = 0x80
DAMAGED = -1


@inline
def _one_if_above(value: int, limit: int) -> int:
    """1 or 0, from the sign bit of the difference."""
    return shift_right(limit - value, 63)


@inline
def _write_varint(out: U8, at: int, value: int) -> int:
    """Returns where the varint ends."""
    while shift_right(value, 21):
        put(out, at, (value & PAYLOAD) | CONTINUES)
        value = shift_right(value, 7)
        at += 1
    # What is left fits into three bytes.
    has_second = _one_if_above(value, (1 << 7) - 1)
    has_third = _one_if_above(value, (1 << 14) - 1)
    payloads = (value & 0x7F) | ((value << 1) & 0x7F00) | ((value << 2) & 0x7F0000)
    store64(out, at, payloads | (has_second << 7) | (has_third << 15))
    return at + 1 + has_second + has_third


@inline
def _read_varint(data: U8, at: int) -> tuple[int, int]:
    """Returns the value, and where the varint ends."""
    chunk = load64(data, at)
    last_bytes = ~chunk & 0x808080  # a bit for each of three bytes that could be the last
    if last_bytes:
        # Keep the bits up to the lowest of them.
        chunk &= last_bytes ^ (last_bytes - 1)
        value = (chunk & 0x7F) | ((chunk >> 1) & 0x3F80) | ((chunk >> 2) & 0x1FC000)
        size = (trailing_zeros(last_bytes) >> 3) + 1
        return value, at + size

    value = 0
    shift = 0
    while get(data, at) & CONTINUES and shift < 63:
        value |= (get(data, at) & PAYLOAD) << shift
        shift += 7
        at += 1
    value |= get(data, at) << shift
    return value, at + 1


@inline
def write_cell(out: U8, at: int, previous: int, column: int, value: int) -> int:
    """`previous` is the column of the cell before, or -1. Returns where the cell ends."""
    at = _write_varint(out, at, column - previous - 1)
    zigzag = (value << 1) ^ (value >> 63)
    if shift_right(zigzag, 7):
        return _write_varint(out, at, zigzag)
    put(out, at, zigzag)
    return at + 1


@inline
def read_cell(data: U8, at: int, previous: int) -> tuple[int, int, int]:
    """Returns the column, the value, and where the next cell starts."""
    chunk = load64(data, at)
    # Most cells have a gap of one or two bytes, and a value of one.
    extra_gap_bytes = (chunk >> 7) & 1
    from_last_gap_byte = chunk >> (8 * extra_gap_bytes)
    is_short = from_last_gap_byte & 0x8080 == 0
    if is_short:
        second_byte_mask = -extra_gap_bytes  # all ones, or none
        gap = (chunk & PAYLOAD) | ((chunk >> 1) & 0x3F80 & second_byte_mask)
        zigzag = (from_last_gap_byte >> 8) & PAYLOAD
        at += 2 + extra_gap_bytes
    else:
        gap, at = _read_varint(data, at)
        zigzag, at = _read_varint(data, at)
    value = shift_right(zigzag, 1) ^ -(zigzag & 1)
    return previous + 1 + gap, value, at


@kernel
def negate_rows(cells: U8, edges: I32, out: U8, out_edges: I32) -> None:
    """Packs the same rows with the opposite values."""
    size = 0
    for row in range(len(edges) - 1):
        at = get(edges, row)
        previous = -1
        while at < get(edges, row + 1):
            column, value, at = read_cell(cells, at, previous)
            size = write_cell(out, size, previous, column, -value)
            previous = column
        put(out_edges, row + 1, size)


@kernel
def decode_rows(
    cells: U8, edges: I32, chosen: I64, dimensions: int, starts: I64, columns: I32, values: I64
) -> int:
    """Unpacks the chosen rows. Returns the number of cells, or DAMAGED."""
    size = 0
    for number in range(len(chosen)):
        row = get(chosen, number)
        at = get(edges, row)
        end = get(edges, row + 1)
        previous = -1
        while at < end:
            column, value, at = read_cell(cells, at, previous)
            if at > end or not previous < column < dimensions or value == 0:
                return DAMAGED
            put(columns, size, column)
            put(values, size, value)
            previous = column
            size += 1
        put(starts, number + 1, size)
    return size
