"""Single instructions for kernels. The bodies say what they do; `intrinsics` has the real ones.

Kernels keep every integer as a signed 64-bit one, which wraps: numba turns a mix of signed and
unsigned into a float.
"""

from typing import Any, NewType

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F32, I8, I16, I32, U8

ALL_BITS = (1 << 64) - 1
LINE_BYTES = 64
LINES_AHEAD = 48  # how far `sum_lines` prefetches
SEGMENT_BYTES = 160  # as many as `sum_segments` can add up in registers
SEGMENTS_AHEAD = 16  # how far it prefetches
LANES = 64
# So many floats, which stay in the processor's vector registers.
Lanes = NewType("Lanes", F32)


def get(array: NDArray[Any], at: int) -> int:
    """An integer element, without the test for a negative index."""
    return int(array[at])


def put(array: NDArray[Any], at: int, value: int) -> None:
    array[at] = value


def load64(data: U8, at: int) -> int:
    """Eight bytes as a number, with the first as its lowest."""
    return int.from_bytes(data[at : at + 8].tobytes(), "little", signed=True)


def store64(data: U8, at: int, value: int) -> None:
    data[at : at + 8] = list((value & ALL_BITS).to_bytes(8, "little"))


def bytes_between(data: U8, at: int, low: int, high: int) -> int:
    """A bit for each of the 64 bytes from `at` on: whether it is from `low` to `high`."""
    bits = 0
    for bit, byte in enumerate(data[at : at + 64].tolist()):
        if low <= byte <= high:
            bits |= 1 << bit
    is_negative = bits >> 63
    return bits - (1 << 64) if is_negative else bits


def copy_bytes(target: U8, to: int, source: U8, start: int, size: int) -> None:
    target[to : to + size] = source[start : start + size]


def shift_right(value: int, bits: int) -> int:
    """Shifts zeros in."""
    return (value & ALL_BITS) >> bits


def folded_product(first: int, second: int) -> int:
    """The two halves of the unsigned 128-bit product, joined by exclusive or. It is a fast hash."""
    product = (first & ALL_BITS) * (second & ALL_BITS)
    bits = (product >> 64) ^ (product & ALL_BITS)
    return bits - (1 << 64) if bits >> 63 else bits


def trailing_zeros(value: int) -> int:
    """The place of the lowest set bit, or 64 if there is none."""
    if value == 0:
        return 64
    lowest_bit = value & -value
    return lowest_bit.bit_length() - 1


def popcount(value: int) -> int:
    """The number of set bits."""
    return (value & ALL_BITS).bit_count()


def prefetch(array: NDArray[Any], at: int) -> None:
    """Asks for an element's cache line ahead of its use. `at` may be out of bounds."""


def sum_lines(data: U8, offsets: I32, weights: I16, start: int, end: int, out: I32) -> None:
    """out = the sum, from `start` to `end`, of each weight times the LINE_BYTES at its offset.

    The terms must be even in number, and LINES_AHEAD offsets of any value must follow them.
    """
    out[:LINE_BYTES] = 0
    for offset, weight in zip(offsets[start:end], weights[start:end], strict=True):
        out[:LINE_BYTES] += data[offset : offset + LINE_BYTES].astype(np.int32) * weight


def sum_segments(
    table: I8, width: int, rows: I32, weights: F32, factor: np.float32, out: F32
) -> None:
    """out = the weighted sum of the SEGMENT_BYTES with which some rows of the table begin.

    It adds `cell * weight * factor / 256` in 16 bits, so the caller's factor must make each weight
    and each sum fit. `rows` may go on after the weights have ended, to be prefetched.
    """
    # Each product is rounded down, which takes a half from it on average.
    total = np.full(SEGMENT_BYTES, len(weights) // 2)
    for row, weight in zip(rows.tolist(), weights, strict=False):
        cells = table[row * width :][:SEGMENT_BYTES].astype(int)
        total += cells * int(weight * factor) >> 8
    out[:SEGMENT_BYTES] = total


def load_lanes(array: F32, at: int) -> Lanes:
    return Lanes(array[at : at + LANES].copy())


def store_lanes(array: F32, at: int, lanes: Lanes) -> None:
    array[at : at + LANES] = lanes


def fill_lanes(value: float | np.float32) -> Lanes:
    return Lanes(np.full(LANES, value, np.float32))


def multiply_add(first: Lanes, second: Lanes, added: Lanes) -> Lanes:
    return Lanes(first * second + added)


def sum_lanes(lanes: Lanes) -> np.float32:
    """The order of the additions is the same in every kernel."""
    return np.float32(lanes.sum())
