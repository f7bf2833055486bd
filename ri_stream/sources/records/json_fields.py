"""A kernel that checks many JSON records in a call, and finds their outer fields.

It may refuse a good record, which is then decoded by itself. It never accepts a bad one. It makes
no Python object for a record, which a JSON library would.
"""

from collections.abc import Collection, Sequence

import numpy as np

from ri_stream.native.arrays import I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import bytes_between, get, put, trailing_zeros
from ri_stream.sources.records.rejects import MAX_DEPTH
from ri_stream.sources.records.spans import Spans
from ri_stream.sources.records.utf8 import MALFORMED, character_end
from ri_stream.text.scan_table import bytes_among


def _table_of(members: bytes) -> U8:
    return np.array([byte in members for byte in range(256)], np.uint8)


QUOTE, BACKSLASH, COLON, COMMA = b'"\\:,'
MINUS, PLUS, POINT, ZERO = b"-+.0"
OPEN_MAP, CLOSE_MAP, OPEN_LIST, CLOSE_LIST = b"{}[]"
LETTER_E, LETTER_U = b"eu"
LOWER_CASE_BIT = 0x20
SPACES = _table_of(b" \t\r\n")
ESCAPES = _table_of(b'"\\/bfnrt')
DIGITS = _table_of(b"0123456789")
HEX_DIGITS = _table_of(b"0123456789abcdefABCDEF")
TRUE = int.from_bytes(b"true")
FALSE = int.from_bytes(b"false")
NULL = int.from_bytes(b"null")
MAX_DIGITS = 64  # Python refuses a whole number with thousands.

# What may come next in JSON, as bits.
A_KEY, A_COLON, A_VALUE, A_COMMA, A_CLOSE = 1, 2, 4, 8, 16
# The open containers are a stack of bits: a leading 1, then 1 for each map and 0 for each list.
NONE_OPEN = 0b1
OUTER_MAP_OPEN = 0b11

# The columns for a field's value.
COLUMNS = 3
START, END, IS_VERBATIM = range(COLUMNS)


def find_fields(records: Spans, names: Sequence[str], refused: Collection[str] = ()) -> I64 | None:
    """For each name and each record, the columns above, which are 0 if it has no such field.

    A verbatim value is a string without escapes. The result is None unless all the records are
    JSON, and none has an outer key among `refused`.
    """
    found = np.zeros((len(names), len(records.starts), COLUMNS), np.int64)
    keys = Spans.joining([name.encode(errors="surrogatepass") for name in (*refused, *names)])
    return found if _find_fields(records, keys, len(refused), found) else None


def find_nested_fields(
    records: Spans, names: Sequence[str], refused: Collection[str] = ()
) -> dict[str, I64] | None:
    """The same by name, where dots reach into maps. None unless every record has those maps."""
    inner_names: dict[str, list[str]] = {}  # by the outer key
    for name in names:
        outer, dot, inner = name.partition(".")
        inner_names.setdefault(outer, [])
        if dot:
            inner_names[outer].append(inner)
    # A key that holds the dots itself would come first.
    dotted = [name for name in names if "." in name]
    found = find_fields(records, list(inner_names), [*refused, *dotted])
    if found is None:
        return None
    by_name = dict(zip(inner_names, found, strict=True))
    for outer, wanted in inner_names.items():
        if not wanted:
            continue
        maps = maps_in(records.data, by_name[outer])
        inside = find_nested_fields(maps, wanted) if maps else None
        if inside is None:
            return None
        for inner, rows in inside.items():
            by_name[f"{outer}.{inner}"] = rows
    return by_name


def values_in(data: U8, rows: I64) -> Spans:
    """A field's values as they are written, from its rows. A missing one is empty."""
    return Spans.of(data, rows[:, START : END + 1])


def maps_in(data: U8, rows: I64) -> Spans | None:
    """The same, if each is a map."""
    values = values_in(data, rows)
    are_maps = values.ends.all() and (data[values.starts] == OPEN_MAP).all()
    return values if are_maps else None


@inline
def _run_end(data: U8, at: int, end: int, members: U8) -> int:
    while at < end and get(members, get(data, at)):
        at += 1
    return at


@inline
def _escape_end(data: U8, at: int, end: int) -> int:
    """From the backslash."""
    if at + 1 < end and get(ESCAPES, get(data, at + 1)):
        return at + 2
    if at + 6 > end or get(data, at + 1) != LETTER_U:
        return MALFORMED
    has_four_digits = _run_end(data, at + 2, at + 6, HEX_DIGITS) == at + 6
    return at + 6 if has_four_digits else MALFORMED


@inline
def _string_end(data: U8, at: int, end: int) -> tuple[int, int]:
    """From after the opening quote. Also gives 1 if the string has no escapes."""
    is_verbatim = 1
    while at < end:
        # Plain ASCII is passed 64 bytes at a time.
        if at + 64 <= len(data) and get(data, at) < 0x80:
            marks = bytes_among(data, at, (QUOTE, BACKSLASH))
            plain = trailing_zeros(marks | ~bytes_between(data, at, 0x20, 0x7F))
            if plain:
                at += plain
                continue
        byte = get(data, at)
        if byte == QUOTE:
            return at + 1, is_verbatim
        if byte == BACKSLASH:
            is_verbatim = 0
            at = _escape_end(data, at, end)
        elif 0x20 <= byte < 0x80:
            at += 1
        else:
            at = character_end(data, at, end)
    return MALFORMED, 0


@inline
def _digits_end(data: U8, start: int, end: int) -> int:
    at = _run_end(data, start, end, DIGITS)
    return at if 0 < at - start <= MAX_DIGITS else MALFORMED


@inline
def _number_end(data: U8, at: int, end: int) -> int:
    if get(data, at) == MINUS:
        at += 1
    if at < end and get(data, at) == ZERO:
        at += 1
    else:
        at = _digits_end(data, at, end)
    if at < end and get(data, at) == POINT:
        at = _digits_end(data, at + 1, end)
    if at + 1 < end and get(data, at) | LOWER_CASE_BIT == LETTER_E:
        at += 1
        if get(data, at) == MINUS or get(data, at) == PLUS:
            at += 1
        at = _digits_end(data, at, end)
    return at


@inline
def _scalar_end(data: U8, start: int, end: int) -> int:
    """For a number, true, false or null."""
    # A NUL byte before a word would leave the word's number as it is.
    if get(data, start) == 0:
        return MALFORMED
    word = 0
    for at in range(start, min(start + 5, end)):
        word = word << 8 | get(data, at)
        if word in (TRUE, FALSE, NULL):
            return at + 1
    return _number_end(data, start, end)


@inline
def _index_of(keys: Spans, data: U8, start: int, end: int) -> int:
    """Which of the keys these bytes spell, or -1."""
    for key in range(len(keys.starts)):
        shift = get(keys.starts, key) - start
        if get(keys.ends, key) != end + shift:
            continue
        at = start
        while at < end and get(data, at) == get(keys.data, at + shift):
            at += 1
        if at == end:
            return key
    return -1


@inline
def _check_record(records: Spans, record: int, keys: Spans, refused: int, found: I64) -> int:
    """1 if it is JSON. Its fields are noted in `found`."""
    data = records.data
    at = get(records.starts, record)
    end = get(records.ends, record)
    expected = A_VALUE
    stack = NONE_OPEN
    field = -1  # the wanted field whose value comes next
    row = -1  # that of a wanted field whose value is being passed
    while at < end and expected:
        start = at
        byte = get(data, at)
        at += 1
        is_in_map = stack & 1
        if byte == QUOTE and expected & A_KEY:
            at, is_verbatim = _string_end(data, at, end)
            expected = A_COLON
            if stack == OUTER_MAP_OPEN:
                if not is_verbatim:
                    return 0
                key = _index_of(keys, data, start + 1, at - 1)
                if 0 <= key < refused:
                    return 0
                field = key - refused
        elif byte == COLON and expected & A_COLON:
            expected = A_VALUE
        elif byte == COMMA and expected & A_COMMA:
            expected = A_KEY if is_in_map else A_VALUE
        elif byte == (CLOSE_MAP if is_in_map else CLOSE_LIST) and expected & A_CLOSE:
            stack >>= 1
            expected = 0 if stack == NONE_OPEN else A_COMMA | A_CLOSE
        elif not get(SPACES, byte):
            if not expected & A_VALUE:
                return 0
            is_verbatim = 0
            expected = A_COMMA | A_CLOSE
            if byte == QUOTE:
                at, is_verbatim = _string_end(data, at, end)
            elif byte == OPEN_MAP:
                stack = stack << 1 | 1
                expected = A_KEY | A_CLOSE
            elif byte == OPEN_LIST:
                stack = stack << 1
                expected = A_VALUE | A_CLOSE
            else:
                at = _scalar_end(data, start, end)
            if stack == NONE_OPEN or stack >> MAX_DEPTH > 1:
                return 0
            if field >= 0:
                row = (field * len(records.starts) + record) * COLUMNS
                put(found, row + START, start)
                put(found, row + IS_VERBATIM, is_verbatim)
                field = -1
        if row >= 0 and stack == OUTER_MAP_OPEN:
            put(found, row + END, at)
            row = -1
    if expected or _run_end(data, at, end, SPACES) != end:
        return 0
    return 1


@kernel
def _find_fields(records: Spans, keys: Spans, refused: int, found: I64) -> int:
    """The first `refused` keys may not occur. The others are the wanted fields."""
    for record in range(len(records.starts)):
        if not _check_record(records, record, keys, refused, found):
            return 0
    return 1
