"""The table that the scanner looks each character up in.

An entry packs the character's normal form (UTF-8, for up to three bytes), that form's size, its
kind, and whether its neighbours could change it.
"""

import functools
from typing import Any

import numpy as np

from ri_stream.native.arrays import I32, U8
from ri_stream.native.kernel import inline
from ri_stream.native.ops import bytes_between, get
from ri_stream.text.characters import unicode_data

# A joiner is a full stop, comma or underscore. Those from ALONE upwards can start a word.
SPACE, OTHER, JOINER, APOSTROPHE, MARK, ALONE, DIGIT, LETTER = range(8)
STABLE, STABLE_IF_SINGLE, UNSTABLE = range(3)
SIZE_SHIFT, KIND_SHIFT, STABILITY_SHIFT = 24, 26, 29
# Bytes that UTF-8 never holds. A finished token follows the first, up to the next space.
VERBATIM, END_OF_TEXT, END_OF_FIELD = 0xFD, 0xFE, 0xFF
SPACE_BYTE = ord(" ")
# Zeros after the last text, since the scanner reads this far ahead.
TEXT_PADDING = 80
LAST_CODE_POINT = 0x10FFFF
BASIC_PLANE = 0x10000


@functools.cache
def scan_table(tokenizer: str) -> I32:
    kinds = {"S": SPACE, "Q": APOSTROPHE, "M": MARK, "A": ALONE, "D": DIGIT, "L": LETTER}
    if tokenizer == "whitespace":
        kinds = dict.fromkeys("QMADLOUI", LETTER) | {"S": SPACE}
    runs = unicode_data()["kinds"]
    entries = [kinds.get(kind, OTHER) << KIND_SHIFT | 3 << SIZE_SHIFT for kind in runs["values"]]
    table = np.repeat(np.array(entries, np.int32), runs["lengths"])
    table[:BASIC_PLANE] = table[:BASIC_PLANE] & 7 << KIND_SHIFT | _encoded_basic_plane()
    if tokenizer == "standard":
        table[list(b".,_")] += JOINER - OTHER << KIND_SHIFT
    data = _normalization(tokenizer)
    table[data["fold_from"]] = table[data["fold_to"]]
    unstable = np.flatnonzero(_stability(tokenizer))
    table[unstable] |= _stability(tokenizer)[unstable].astype(np.int32) << STABILITY_SHIFT
    return table


@functools.cache
def unstable_lead_bytes(tokenizer: str) -> U8:
    """1 for each byte that starts some character which is not stable."""
    leads = np.zeros(256, np.uint8)
    leads[0xC0:0xE0] = _stability(tokenizer)[:0x800].reshape(32, -1).any(axis=1)
    leads[0xE0:0xF0] = _stability(tokenizer)[:BASIC_PLANE].reshape(16, -1).any(axis=1)
    leads[0xF0:0xF5] = 1
    return leads


@functools.cache
def _stability(tokenizer: str) -> U8:
    runs = _normalization(tokenizer)["stability"]
    return np.repeat(np.array([*map(int, runs["values"])], np.uint8), runs["lengths"])


def _normalization(tokenizer: str) -> dict[str, Any]:
    return unicode_data("unicode-standard" if tokenizer == "standard" else "unicode")


def _encoded_basic_plane() -> I32:
    point = np.arange(BASIC_PLANE, dtype=np.int32)
    low, middle = 0x80 | point & 63, 0x80 | point >> 6 & 63
    two = 0xC0 | point >> 6 | low << 8 | 1 << SIZE_SHIFT
    three = 0xE0 | point >> 12 | middle << 8 | low << 16 | 2 << SIZE_SHIFT
    return np.where(point < 0x80, point, np.where(point < 0x800, two, three))


@inline
def look_up(text: U8, at: int, table: I32) -> tuple[int, int]:
    """The entry of the character at `at`, and the bytes that it takes in the text."""
    first = get(text, at)
    if first < 0x80:
        return get(table, first), 1
    if first < 0xE0:
        return get(table, (first & 31) << 6 | get(text, at + 1) & 63), 2
    if first >= VERBATIM:
        return SPACE, 1
    middle = (get(text, at + 1) & 63) << 6 | get(text, at + 2) & 63
    if first < 0xF0:
        return get(table, (first & 15) << 12 | middle), 3
    point = (first & 7) << 18 | middle << 6 | get(text, at + 3) & 63
    return get(table, min(point, LAST_CODE_POINT)), 4


@inline
def kind_of(entry: int) -> int:
    return entry >> KIND_SHIFT & 7


@inline
def bytes_among(text: U8, at: int, members: tuple[int, ...]) -> int:
    """A bit for each of the 64 bytes from `at` on: whether it is one of these."""
    bits = 0
    for byte in members:
        bits |= bytes_between(text, at, byte, byte)
    return bits
