"""A kernel that undoes the escapes of many JSON strings in a call."""

import numpy as np

from ri_stream.native.arrays import U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import bytes_between, copy_bytes, get, put, trailing_zeros
from ri_stream.sources.records.json_fields import BACKSLASH, LETTER_U
from ri_stream.sources.records.spans import Spans

# What each byte means after a backslash, and as a hex digit.
UNESCAPED = np.frombuffer(bytes.maketrans(b"bfnrt", b"\b\f\n\r\t"), np.uint8)
HEX_VALUES = np.frombuffer(
    bytes.maketrans(b"0123456789abcdefABCDEF", bytes([*range(16), *range(10, 16)])), np.uint8
)
CODE_ESCAPE_BYTES = 6  # as in \u00e9
HIGH_SURROGATES = 0xD800
LOW_SURROGATES = 0xDC00
SURROGATES_END = 0xE000
NO_CODE = -1


def unescaped(strings: Spans) -> Spans | None:
    """Of valid strings, without their quotes. None if one holds half a surrogate pair."""
    data = np.empty(strings.sizes.sum(), np.uint8)
    texts = Spans(data, np.empty_like(strings.starts), np.empty_like(strings.ends))
    return texts if _unescape(strings, texts) else None


@inline
def _next_backslash(data: U8, at: int, end: int) -> int:
    """The end, if there is none."""
    while at < end and at + 64 <= len(data):
        plain = trailing_zeros(bytes_between(data, at, BACKSLASH, BACKSLASH))
        at += plain
        if plain < 64:
            break
    while at < end and get(data, at) != BACKSLASH:
        at += 1
    return min(at, end)


@inline
def _escaped_code(data: U8, at: int, end: int) -> int:
    """The number in an escape of four hex digits, if one begins here."""
    if at >= end or get(data, at) != BACKSLASH or get(data, at + 1) != LETTER_U:
        return NO_CODE
    code = 0
    for place in range(at + 2, at + CODE_ESCAPE_BYTES):
        code = code << 4 | get(HEX_VALUES, get(data, place))
    return code


@inline
def _put_utf8(out: U8, to: int, code: int) -> int:
    """Returns the character's end."""
    if code < 0x80:
        put(out, to, code)
        return to + 1
    if code < 0x800:
        size = 2
    elif code < 0x10000:
        size = 3
    else:
        size = 4
    for place in range(to + size - 1, to, -1):
        put(out, place, 0x80 | code & 0x3F)
        code >>= 6
    leading_ones = 0xF00 >> size & 0xFF
    put(out, to, leading_ones | code)
    return to + size


@kernel
def _unescape(strings: Spans, texts: Spans) -> int:
    data = strings.data
    to = 0
    for string in range(len(strings.starts)):
        at = get(strings.starts, string)
        end = get(strings.ends, string)
        put(texts.starts, string, to)
        while True:
            size = _next_backslash(data, at, end) - at
            copy_bytes(texts.data, to, data, at, size)
            to += size
            at += size
            if at == end:
                break
            code = _escaped_code(data, at, end)
            if code == NO_CODE:
                code = get(UNESCAPED, get(data, at + 1))
                at += 2
            else:
                at += CODE_ESCAPE_BYTES
            if HIGH_SURROGATES <= code < SURROGATES_END:
                low = _escaped_code(data, at, end)
                if code >= LOW_SURROGATES or not LOW_SURROGATES <= low < SURROGATES_END:
                    return 0
                code = 0x10000 + (code - HIGH_SURROGATES << 10) + low - LOW_SURROGATES
                at += CODE_ESCAPE_BYTES
            to = _put_utf8(texts.data, to, code)
        put(texts.ends, string, to)
    return 1
