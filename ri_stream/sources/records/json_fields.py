"""A kernel that checks many JSON records in a call, and finds their outer fields.

It may refuse a good record, which is then decoded by itself. It never accepts a bad one.
"""

from collections.abc import Sequence

import numpy as np

from ri_stream.native.arrays import I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import bytes_between, get, put, trailing_zeros
from ri_stream.sources.records.rejects import MAX_DEPTH
from ri_stream.sources.records.spans import Spans
from ri_stream.sources.records.utf8 import MALFORMED, character_end
from ri_stream.text.scan_table import bytes_among

QUOTE, BACKSLASH, COLON, COMMA, MINUS, PLUS, POINT, ZERO = b'"\\:,-+.0'
OPEN_MAP, CLOSE_MAP, OPEN_LIST, CLOSE_LIST, LETTER_E, LETTER_U = b"{}[]eu"
SPACES, ESCAPES, HEX_DIGITS, DIGITS = (
    np.array([byte in members for byte in range(256)], np.uint8)
    for members in (b" \t\r\n", b'"\\/bfnrt', b"0123456789abcdefABCDEF", b"0123456789")
)
TRUE, FALSE, NULL = (int.from_bytes(word) for word in (b"true", b"false", b"null"))
MAX_DIGITS = 64  # Python refuses a whole number with thousands.
# What may come next in JSON, as bits.
A_KEY, A_COLON, A_VALUE, A_COMMA, A_CLOSE = 1, 2, 4, 8, 16
# The columns for a field's value. A map or a list is given only by its first byte.
START, END, IS_VERBATIM = range(COLUMNS := 3)


def find_fields(records: Spans, names: Sequence[str]) -> I64 | None:
    """For each name and each record, the columns above, which are 0 if it has no such field.

    None unless all records are JSON. A verbatim value is a string without escapes.
    """
    found = np.zeros((len(names), len(records.starts), COLUMNS), np.int64)
    keys = Spans.joining([name.encode(errors="surrogatepass") for name in names])
    return found if _find_fields(records, keys, found) else None


@inline
def _run_end(data: U8, at: int, end: int, members: U8) -> int:
    while at < end and get(members, get(data, at)):
        at += 1
    return at


@inline
def _string_end(data: U8, at: int, end: int) -> tuple[int, int]:
    """From after the opening quote. Also gives 1 if the string has no escapes."""
    is_verbatim = 1
    while at < end:
        if at + 64 <= len(data) and get(data, at) < 0x80:
            marks = bytes_among(data, at, (QUOTE, BACKSLASH))
            plain = trailing_zeros(marks | ~bytes_between(data, at, 0x20, 0x7F))
            if plain:
                at += plain
                continue
        byte = get(data, at)
        if byte == QUOTE:
            return at + 1, is_verbatim
        if byte != BACKSLASH:
            at = at + 1 if 0x20 <= byte < 0x80 else character_end(data, at, end)
        elif at + 1 < end and get(ESCAPES, get(data, at + 1)):
            at, is_verbatim = at + 2, 0
        elif at + 6 <= end and get(data, at + 1) == LETTER_U:
            is_hex = _run_end(data, at + 2, at + 6, HEX_DIGITS) == at + 6
            at, is_verbatim = at + 6 if is_hex else MALFORMED, 0
        else:
            break
    return MALFORMED, 0


@inline
def _digits_end(data: U8, start: int, end: int) -> int:
    at = _run_end(data, start, end, DIGITS)
    return at if 0 < at - start <= MAX_DIGITS else MALFORMED


@inline
def _scalar_end(data: U8, start: int, end: int) -> int:
    """For a number, true, false or null."""
    word = 0
    for place in range(start, min(start + 5, end)):
        word = word << 8 | get(data, place)
        if word in (TRUE, FALSE, NULL) and get(data, start):
            return place + 1
    at = start + (get(data, start) == MINUS)
    at = at + 1 if at < end and get(data, at) == ZERO else _digits_end(data, at, end)
    if at < end and get(data, at) == POINT:
        at = _digits_end(data, at + 1, end)
    if at + 1 < end and get(data, at) | 0x20 == LETTER_E:
        has_sign = get(data, at + 1) == MINUS or get(data, at + 1) == PLUS
        at = _digits_end(data, at + 1 + has_sign, end)
    return at


@inline
def _index_of(keys: Spans, data: U8, start: int, end: int) -> int:
    for key in range(len(keys.starts)):
        at, shift = start, get(keys.starts, key) - start
        if get(keys.ends, key) == end + shift:
            while at < end and get(data, at) == get(keys.data, at + shift):
                at += 1
            if at == end:
                return key
    return -1


@kernel
def _find_fields(records: Spans, keys: Spans, found: I64) -> int:
    data, count = records.data, len(records.starts)
    for record in range(count):
        at, end = get(records.starts, record), get(records.ends, record)
        # After its leading 1, `levels` has a 1 for each map that is open, and a 0 for each list.
        expected, levels, key = A_VALUE, 1, -1
        while at < end and expected:
            start, byte, is_verbatim, at = at, get(data, at), 0, at + 1
            if byte == QUOTE and expected & A_KEY:
                at, is_verbatim = _string_end(data, at, end)
                if levels == 0b11 and not is_verbatim:
                    return 0
                key = _index_of(keys, data, start + 1, at - 1) if levels == 0b11 else -1
                expected = A_COLON
            elif byte == COLON and expected & A_COLON:
                expected = A_VALUE
            elif byte == COMMA and expected & A_COMMA:
                expected = A_KEY if levels & 1 else A_VALUE
            elif byte == (CLOSE_MAP if levels & 1 else CLOSE_LIST) and expected & A_CLOSE:
                levels >>= 1
                expected = A_COMMA | A_CLOSE if levels > 1 else 0
            elif get(SPACES, byte):
                continue
            elif not expected & A_VALUE:
                return 0
            else:
                if byte == QUOTE:
                    at, is_verbatim = _string_end(data, at, end)
                elif byte in (OPEN_MAP, OPEN_LIST):
                    levels = levels << 1 | (byte == OPEN_MAP)
                else:
                    at = _scalar_end(data, start, end)
                next_part = A_KEY if byte == OPEN_MAP else A_VALUE if byte == OPEN_LIST else A_COMMA
                expected = next_part | A_CLOSE
                if levels == 1 or levels >> MAX_DEPTH > 1:
                    return 0
                if key >= 0:
                    row, key = (key * count + record) * COLUMNS, -1
                    put(found, row + START, start)
                    put(found, row + END, at)
                    put(found, row + IS_VERBATIM, is_verbatim)
        if expected or _run_end(data, at, end, SPACES) != end:
            return 0
    return 1
