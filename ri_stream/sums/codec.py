"""A row's non-zero cells as bytes: for each, a varint gap and a zigzag varint value.

The gap is the number of empty columns since the cell before.
"""

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, load64, put, shift_right, store64, trailing_zeros

MAX_CELL_BYTES = 13
MAX_DIMENSIONS = 1 << 20


@inline
def _write_varint(out: U8, at: int, value: int) -> int:
    while shift_right(value, 21):
        put(out, at, value & 127 | 128)
        value = shift_right(value, 7)
        at += 1
    # Sizes of one to three bytes come at random, so a branch would often be mispredicted.
    second, third = shift_right(127 - value, 63), shift_right(16383 - value, 63)
    spread = value & 0x7F | value << 1 & 0x7F00 | value << 2 & 0x7F0000
    store64(out, at, spread | second << 7 | third << 15)
    return at + 1 + second + third


@inline
def _read_varint(data: U8, at: int) -> tuple[int, int]:
    chunk = load64(data, at)
    stops = ~chunk & 0x808080
    if stops:
        chunk &= stops ^ stops - 1
        value = chunk & 0x7F | chunk >> 1 & 0x3F80 | chunk >> 2 & 0x1FC000
        return value, at + 1 + (trailing_zeros(stops) >> 3)
    value = shift = 0
    while get(data, at) & 128 and shift < 63:
        value |= (get(data, at) & 127) << shift
        shift += 7
        at += 1
    return value | get(data, at) << shift, at + 1


@inline
def write_cell(out: U8, at: int, previous: int, column: int, value: int) -> int:
    at = _write_varint(out, at, column - previous - 1)
    zigzag = value << 1 ^ value >> 63
    if shift_right(zigzag, 7):
        return _write_varint(out, at, zigzag)
    put(out, at, zigzag)
    return at + 1


@inline
def read_cell(data: U8, at: int, previous: int) -> tuple[int, int, int]:
    """The column, the value, and where the next cell starts."""
    chunk = load64(data, at)
    # Most cells have a gap of one or two bytes, at random, and a value of one.
    is_long = chunk >> 7 & 1
    rest = chunk >> 8 * is_long
    if rest & 0x8080 == 0:
        gap, zigzag = chunk & 127 | chunk >> 1 & 0x3F80 & -is_long, rest >> 8 & 127
        at += 2 + is_long
    else:
        gap, at = _read_varint(data, at)
        zigzag, at = _read_varint(data, at)
    return previous + 1 + gap, shift_right(zigzag, 1) ^ -(zigzag & 1), at


@kernel
def encode_rows(starts: I64, columns: I32, values: I64, edges: I32, cells: U8) -> None:
    at = 0
    for row in range(len(starts) - 1):
        previous = -1
        for cell in range(get(starts, row), get(starts, row + 1)):
            at = write_cell(cells, at, previous, get(columns, cell), get(values, cell))
            previous = get(columns, cell)
        put(edges, row + 1, at)


@kernel
def decode_rows(
    cells: U8, edges: I32, chosen: I64, dimensions: int, starts: I64, columns: I32, values: I64
) -> int:
    """Returns the number of cells, or -1 if the bytes are not rows of this width."""
    size = 0
    for row in range(len(chosen)):
        at, end = get(edges, get(chosen, row)), get(edges, get(chosen, row) + 1)
        previous = -1
        while at < end:
            column, value, at = read_cell(cells, at, previous)
            if at > end or not previous < column < dimensions or not value:
                return -1
            put(columns, size, column)
            put(values, size, value)
            previous = column
            size += 1
        put(starts, row + 1, size)
    return size
