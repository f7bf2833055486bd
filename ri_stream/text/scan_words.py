"""The scanner's steps that read words.

A step that reads one word copies it from `text` at `at` to `out` at `end`. It returns where the
word ends in `text`, where it ends in `out`, and how many characters it has.
"""

from typing import NamedTuple

from ri_stream.native.arrays import I32, U8
from ri_stream.native.kernel import inline
from ri_stream.native.ops import (
    bytes_between,
    get,
    load64,
    put,
    shift_right,
    store64,
    trailing_zeros,
)
from ri_stream.text.scan_table import (
    ALONE,
    APOSTROPHE,
    CONNECTOR,
    DIGIT,
    END_OF_FIELD,
    END_OF_TEXT,
    FIRST_NON_ASCII,
    LETTER,
    MARK,
    SPACE_BYTE,
    VERBATIM,
    bytes_among,
    kind_of,
    look_up,
    size_of,
)
from ri_stream.text.vocabulary import NEWLINE

# The bits that make eight ASCII letters small. Digits have this bit already.
LOWER_CASE = 0x2020202020202020
# The most words in 64 bytes.
MAX_PLAIN_WORDS = 32
# A plain word is copied as two numbers of eight bytes.
MAX_PLAIN_BYTES = 16
# Stands for a space inside an item, in a sample and in stored tokens.
ITEM_SPACE = 0x1E
FULL_STOP, COMMA, UNDERSCORE, SINGLE_QUOTE = b".,_'"
SMALL_A, SMALL_Z, CAPITAL_A, CAPITAL_Z, ZERO, NINE = b"azAZ09"
SIGMA = int.from_bytes("σ".encode(), "little")
FINAL_SIGMA = int.from_bytes("ς".encode(), "little")


class Rules(NamedTuple):
    table: I32  # empty if every token is read verbatim
    keep: int  # how many characters of a word are kept
    max_characters: int  # a longer word is dropped
    final_sigma: int  # whether σ becomes ς at the end of a word


class PendingWords(NamedTuple):
    """Words that have been read, and wait for their ids."""

    utf8: U8  # each with a newline
    edges: I32  # where each begins, and where the last ends


@inline
def read_plain_words(
    text: U8, at: int, rules: Rules, pending: PendingWords, count: int
) -> tuple[int, int]:
    """Reads the short words in the next 64 bytes, up to the first byte that needs a rule.

    It works on masks that have a bit for each byte. `count` words are pending before the call.
    Returns where to go on, and how many are pending now.
    """
    if len(rules.table):
        inside = bytes_between(text, at, SMALL_A, SMALL_Z)
        inside |= bytes_between(text, at, CAPITAL_A, CAPITAL_Z)
        inside |= bytes_between(text, at, ZERO, NINE)
        limit = trailing_zeros(_bytes_needing_a_rule(text, at, rules.table, inside))
        case_bits = LOWER_CASE
    else:
        inside = bytes_between(text, at, SPACE_BYTE + 1, VERBATIM - 1)
        limit = trailing_zeros(~(inside | bytes_among(text, at, (SPACE_BYTE,))))
        case_bits = 0
    # A word may go on across the byte at the limit, unless that ends its field.
    ends_field = limit < 64 and get(text, at + limit) >= END_OF_TEXT
    last_end = limit if ends_field else limit - 1
    after_inside = inside << 1
    starts = inside & ~after_inside
    ends = ~inside & after_inside

    written = get(pending.edges, count)
    longest = min(rules.keep, MAX_PLAIN_BYTES)
    while True:
        start = trailing_zeros(starts)
        end = trailing_zeros(ends)
        size = end - start
        if end > last_end or size > longest:
            return at + min(start, limit), count
        store64(pending.utf8, written, load64(text, at + start) | case_bits)
        store64(pending.utf8, written + 8, load64(text, at + start + 8) | case_bits)
        put(pending.utf8, written + size, NEWLINE)
        written += size + 1
        count += 1
        put(pending.edges, count, written)
        # Clear the lowest bit of each mask.
        starts &= starts - 1
        ends &= ends - 1


@inline
def _bytes_needing_a_rule(text: U8, at: int, table: I32, inside: int) -> int:
    """A bit for each byte that is neither `inside` a word nor sure to separate words."""
    spaces = bytes_among(text, at, (SPACE_BYTE,))
    only_spaces_separate = kind_of(get(table, COMMA)) == LETTER
    if only_spaces_separate:
        return ~(inside | spaces)
    non_ascii = bytes_between(text, at, FIRST_NON_ASCII, 0xFF)
    connectors = bytes_among(text, at, (FULL_STOP, COMMA, UNDERSCORE, SINGLE_QUOTE))
    # Before a space or the end of its field, a connector has nothing to connect.
    gaps = spaces | bytes_between(text, at, END_OF_TEXT, END_OF_FIELD)
    return non_ascii | (connectors & ~shift_right(gaps, 1))


@inline
def read_word(text: U8, at: int, rules: Rules, out: U8, end: int) -> tuple[int, int, int]:
    """Reads a word a character at a time, and writes each character's normal form."""
    entry, width = look_up(text, at, rules.table)
    last_kind = kind_of(entry)  # of the last letter or digit
    length = 0
    while True:
        if length < rules.keep:
            # An entry has no room for a form of four bytes. Such a character is normal already.
            store64(out, end, load64(text, at) if width == 4 else entry)
            end += size_of(entry)
        length += 1
        at += width

        entry, width = look_up(text, at, rules.table)
        kind = kind_of(entry)
        if kind >= DIGIT and last_kind >= DIGIT:
            last_kind = kind
        elif kind != MARK and not _connects(text, at + width, rules.table, last_kind, entry):
            break

    if rules.final_sigma and 1 < length <= rules.keep:
        last_two_bytes = load64(out, end - 2) & 0xFFFF
        if last_two_bytes == SIGMA:
            store64(out, end - 2, FINAL_SIGMA)
    return at, end, length


@inline
def _connects(text: U8, after: int, table: I32, last_kind: int, entry: int) -> bool:
    """Whether the character of `entry` connects the word before it to what begins at `after`."""
    kind = kind_of(entry)
    if last_kind == ALONE or not CONNECTOR <= kind <= APOSTROPHE:
        return False
    next_entry, _ = look_up(text, after, table)
    next_kind = kind_of(next_entry)
    if kind == APOSTROPHE:
        return last_kind == LETTER and next_kind == LETTER
    character = entry & 0xFF
    if character == COMMA:
        return last_kind == DIGIT and _count_digits(text, after, table) == 3
    if character == FULL_STOP and _starts_sentence(text, after):
        return False
    return next_kind >= DIGIT


@inline
def _starts_sentence(text: U8, at: int) -> bool:
    is_capital = CAPITAL_A <= get(text, at) <= CAPITAL_Z
    return is_capital and SMALL_A <= get(text, at + 1) <= SMALL_Z


@inline
def _count_digits(text: U8, at: int, table: I32) -> int:
    """Counts up to 4."""
    for count in range(4):
        entry, width = look_up(text, at, table)
        if kind_of(entry) != DIGIT:
            return count
        at += width
    return 4


@inline
def read_verbatim(text: U8, at: int, rules: Rules, out: U8, end: int) -> tuple[int, int, int]:
    """Copies a token that ends at the next space or control character."""
    length = 0
    while SPACE_BYTE < get(text, at) < VERBATIM or get(text, at) == ITEM_SPACE:
        byte = get(text, at)
        starts_character = byte & 0xC0 != 0x80
        if starts_character:
            length += 1
        if length <= rules.keep:
            put(out, end, SPACE_BYTE if byte == ITEM_SPACE else byte)
            end += 1
        at += 1
    return at, end, length
