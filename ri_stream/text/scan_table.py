"""The table that the scanner looks each character up in.

It has a 32-bit entry for each code point. From the lowest bit up, an entry holds:

- 24 bits: the character's normal form, in UTF-8. One of four bytes is copied from the text instead.
- 2 bits: the size of that form in bytes, less one.
- 3 bits: the character's kind.
- 2 bits: its stability, which says whether its neighbours could change its normal form.
"""

import functools

import numpy as np

from ri_stream.native.arrays import I32, U8
from ri_stream.native.kernel import inline
from ri_stream.native.ops import bytes_between, get
from ri_stream.text.characters import unicode_data
from ri_stream.text.normal_forms import NormalForm

SIZE_SHIFT = 24
KIND_SHIFT = 26
STABILITY_SHIFT = 29
KIND_MASK = 7 << KIND_SHIFT

# The kinds. A connector is a full stop, comma or underscore. From ALONE up, they can start a word.
SPACE, OTHER, CONNECTOR, APOSTROPHE, MARK, ALONE, DIGIT, LETTER = range(8)
# The stabilities. The second is that of a combining mark, which changes only beside another.
STABLE, STABLE_IF_SINGLE, UNSTABLE = range(3)

# Bytes that UTF-8 never holds.
VERBATIM = 0xFD  # a finished token follows, up to the next space
END_OF_TEXT = 0xFE
END_OF_FIELD = 0xFF

SPACE_BYTE = ord(" ")
FIRST_NON_ASCII = 0x80
# Zeros after the last text, since the scanner reads this far ahead.
TEXT_PADDING = 80
LAST_CODE_POINT = 0x10FFFF
# The code points below these take at most two and three bytes.
TWO_BYTE_LIMIT = 0x800
THREE_BYTE_LIMIT = 0x10000


@functools.cache
def scan_table(tokenizer: str, form: NormalForm) -> I32:
    if tokenizer == "whitespace":
        kinds = dict.fromkeys("QMADLOUI", LETTER) | {"S": SPACE}
    else:
        kinds = {"S": SPACE, "Q": APOSTROPHE, "M": MARK, "A": ALONE, "D": DIGIT, "L": LETTER}

    # At first, each character has its kind, and is its own normal form.
    runs = unicode_data()["kinds"]
    four_bytes = 3 << SIZE_SHIFT
    entries = [(kinds.get(kind, OTHER) << KIND_SHIFT) | four_bytes for kind in runs["values"]]
    table = np.repeat(np.array(entries, np.int32), runs["lengths"])
    table[:THREE_BYTE_LIMIT] &= KIND_MASK
    table[:THREE_BYTE_LIMIT] |= _short_encodings()
    if tokenizer == "standard":
        connectors = list(b".,_")
        table[connectors] &= ~KIND_MASK
        table[connectors] |= CONNECTOR << KIND_SHIFT
    # A joiner that the normal form has kept is a part of its word, as a mark is.
    for joiner in map(ord, form.left_to_fold):
        table[joiner] = (table[joiner] & ~KIND_MASK) | (MARK << KIND_SHIFT)

    folds = unicode_data(form.table)
    table[folds["fold_from"]] = table[folds["fold_to"]]

    stabilities = _stabilities(form)
    not_stable = np.flatnonzero(stabilities)
    table[not_stable] |= stabilities[not_stable].astype(np.int32) << STABILITY_SHIFT
    return table


def unstable_lead_bytes(form: NormalForm) -> U8:
    """A 1 for each byte that starts some character which is not stable."""
    stabilities = _stabilities(form)
    leads = np.zeros(256, np.uint8)
    leads[0xC0:0xE0] = stabilities[:TWO_BYTE_LIMIT].reshape(32, -1).any(axis=1)
    leads[0xE0:0xF0] = stabilities[:THREE_BYTE_LIMIT].reshape(16, -1).any(axis=1)
    leads[0xF0:0xF5] = 1
    return leads


@functools.cache
def _stabilities(form: NormalForm) -> U8:
    runs = unicode_data(form.table)["stability"]
    values = np.array([int(value) for value in runs["values"]], np.uint8)
    return np.repeat(values, runs["lengths"])


def _short_encodings() -> I32:
    """The UTF-8 and the size of each code point of up to three bytes, as an entry holds them."""
    point = np.arange(THREE_BYTE_LIMIT, dtype=np.int32)
    last_byte = 0x80 | (point & 63)
    middle_byte = 0x80 | ((point >> 6) & 63)
    two_bytes = 0xC0 | (point >> 6) | (last_byte << 8) | (1 << SIZE_SHIFT)
    three_bytes = 0xE0 | (point >> 12) | (middle_byte << 8) | (last_byte << 16) | (2 << SIZE_SHIFT)
    non_ascii = np.where(point < TWO_BYTE_LIMIT, two_bytes, three_bytes)
    return np.where(point < FIRST_NON_ASCII, point, non_ascii)


@inline
def look_up(text: U8, at: int, table: I32) -> tuple[int, int]:
    """Decodes the character at `at`. Returns its entry, and its width in bytes."""
    first = get(text, at)
    if first < FIRST_NON_ASCII:
        return get(table, first), 1
    second = get(text, at + 1) & 63
    if first < 0xE0:
        return get(table, ((first & 31) << 6) | second), 2
    if first >= VERBATIM:
        return SPACE, 1
    third = get(text, at + 2) & 63
    if first < 0xF0:
        return get(table, ((first & 15) << 12) | (second << 6) | third), 3
    fourth = get(text, at + 3) & 63
    point = ((first & 7) << 18) | (second << 12) | (third << 6) | fourth
    return get(table, min(point, LAST_CODE_POINT)), 4


@inline
def kind_of(entry: int) -> int:
    return (entry >> KIND_SHIFT) & 7


@inline
def size_of(entry: int) -> int:
    """The bytes in the character's normal form."""
    return ((entry >> SIZE_SHIFT) & 3) + 1


@inline
def bytes_among(text: U8, at: int, members: tuple[int, ...]) -> int:
    """A bit for each of the 64 bytes from `at` on: whether it is one of these."""
    bits = 0
    for byte in members:
        bits |= bytes_between(text, at, byte, byte)
    return bits
