"""Checks the UTF-8 of many records in a call, without making a string of each."""

from ri_stream.native.arrays import U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import bytes_between, get, trailing_zeros
from ri_stream.sources.records.spans import Spans

MALFORMED = 1 << 62  # in place of an end


@inline
def character_end(data: U8, at: int, end: int) -> int:
    """For a character that is not ASCII."""
    lead = get(data, at)
    if lead < 0xE0:
        size = 2
    elif lead < 0xF0:
        size = 3
    else:
        size = 4
    if not 0xC2 <= lead <= 0xF4 or at + size > end:
        return MALFORMED
    code = lead & (0x7F >> size)
    for place in range(at + 1, at + size):
        if get(data, place) & 0xC0 != 0x80:
            return MALFORMED
        code = code << 6 | get(data, place) & 0x3F
    # The first bytes that would make two bytes overlong were refused above.
    is_overlong = code < 1 << (5 * size - 4)
    is_surrogate = 0xD800 <= code < 0xE000
    if is_overlong or is_surrogate or code > 0x10FFFF:
        return MALFORMED
    return at + size


@kernel
def are_text(records: Spans) -> int:
    """1 if each record is UTF-8 without a NUL."""
    data = records.data
    for record in range(len(records.starts)):
        at = get(records.starts, record)
        end = get(records.ends, record)
        while at < end:
            # ASCII is passed 64 bytes at a time.
            if at + 64 <= len(data) and get(data, at) < 0x80:
                plain = trailing_zeros(~bytes_between(data, at, 1, 0x7F))
                at = min(at + plain, end)
                if plain:
                    continue
            if 0 < get(data, at) < 0x80:
                at += 1
            else:
                at = character_end(data, at, end)
        if at == MALFORMED:
            return 0
    return 1
