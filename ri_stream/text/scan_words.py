"""The scanner's steps that read words. Those that read one word write it to `out` at `end`."""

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
    DIGIT,
    JOINER,
    LETTER,
    MARK,
    SIZE_SHIFT,
    SPACE_BYTE,
    VERBATIM,
    bytes_among,
    kind_of,
    look_up,
)
from ri_stream.text.vocabulary import NEWLINE

LOWER_CASE = 0x2020202020202020  # digits have this bit already
# The most words in 64 bytes.
MAX_PLAIN_WORDS = 32
# Stands for a space inside an item, in a sample and in stored tokens.
ITEM_SPACE = 0x1E
FULL_STOP, COMMA, UNDERSCORE, SINGLE_QUOTE = b".,_'"
SIGMA, FINAL_SIGMA = (int.from_bytes(letter.encode(), "little") for letter in "σς")


class Rules(NamedTuple):
    table: I32  # empty if every token is read verbatim
    keep: int  # the characters of a word that are kept
    max_characters: int
    final_sigma: int  # whether σ becomes ς at the end of a word


class Group(NamedTuple):
    """Words that have been read, and wait for their ids."""

    utf8: U8  # each with a newline
    edges: I32


@inline
def read_plain_words(text: U8, at: int, rules: Rules, group: Group, found: int) -> tuple[int, int]:
    """Reads the short ASCII words in the next 64 bytes, up to the first byte that needs a rule.

    Returns where to go on, and how many words the group has now.
    """
    inside = bytes_between(text, at, 0x61, 0x7A) | bytes_between(text, at, 0x41, 0x5A)
    inside |= bytes_between(text, at, 0x30, 0x39)
    limit = trailing_zeros(_needing_a_rule(text, at, rules.table, inside))
    starts, ends = inside & ~(inside << 1), ~inside & inside << 1
    written, longest = get(group.edges, found), min(rules.keep, 16)
    while True:
        start, end = trailing_zeros(starts), trailing_zeros(ends)
        if end >= limit or end - start > longest:
            return at + min(start, limit), found
        store64(group.utf8, written, load64(text, at + start) | LOWER_CASE)
        store64(group.utf8, written + 8, load64(text, at + start + 8) | LOWER_CASE)
        put(group.utf8, written + end - start, NEWLINE)
        written, found = written + end - start + 1, found + 1
        put(group.edges, found, written)
        starts, ends = starts & starts - 1, ends & ends - 1


@inline
def _needing_a_rule(text: U8, at: int, table: I32, inside: int) -> int:
    """A bit for each byte that is neither `inside` a word nor sure to separate words."""
    spaces = bytes_among(text, at, (SPACE_BYTE,))
    if kind_of(get(table, COMMA)) == LETTER:  # only spaces separate words
        return ~(inside | spaces)
    joiners = bytes_among(text, at, (FULL_STOP, COMMA, UNDERSCORE, SINGLE_QUOTE))
    # A joiner before a space joins nothing.
    return bytes_between(text, at, 0x80, 0xFF) | joiners & ~shift_right(spaces, 1)


@inline
def read_word(text: U8, at: int, rules: Rules, out: U8, end: int) -> tuple[int, int, int]:
    """Returns where the word ends in `text` and in `out`, and how many characters it has."""
    entry, step = look_up(text, at, rules.table)
    last = kind_of(entry)
    length = 0
    while True:
        if length < rules.keep:
            store64(out, end, load64(text, at) if step == 4 else entry)
            end += (entry >> SIZE_SHIFT & 3) + 1
        length += 1
        at += step
        entry, step = look_up(text, at, rules.table)
        kind = kind_of(entry)
        if kind > ALONE and last > ALONE:
            last = kind
        elif kind != MARK and not _joins(text, at + step, rules.table, last, entry):
            break
    if rules.final_sigma and 1 < length <= rules.keep and load64(out, end - 2) & 0xFFFF == SIGMA:
        store64(out, end - 2, FINAL_SIGMA)
    return at, end, length


@inline
def _joins(text: U8, after: int, table: I32, last: int, entry: int) -> bool:
    """Whether a character joins the word before it, which ends in `last`, to what is after it."""
    kind = kind_of(entry)
    if last == ALONE or not JOINER <= kind <= APOSTROPHE:
        return False
    following = kind_of(look_up(text, after, table)[0])
    if kind == APOSTROPHE:
        return last == LETTER and following == LETTER
    if entry & 0xFF == COMMA:
        return last == DIGIT and _count_digits(text, after, table) == 3
    starts_sentence = 0x41 <= get(text, after) <= 0x5A and 0x61 <= get(text, after + 1) <= 0x7A
    return following > ALONE and not (entry & 0xFF == FULL_STOP and starts_sentence)


@inline
def _count_digits(text: U8, at: int, table: I32) -> int:
    """Up to 4."""
    for count in range(4):
        entry, step = look_up(text, at, table)
        if kind_of(entry) != DIGIT:
            return count
        at += step
    return 4


@inline
def read_verbatim(text: U8, at: int, rules: Rules, out: U8, end: int) -> tuple[int, int, int]:
    """As `read_word`, for a token that ends at the next space or control character."""
    length = 0
    while SPACE_BYTE < get(text, at) < VERBATIM or get(text, at) == ITEM_SPACE:
        length += get(text, at) & 0xC0 != 0x80
        if length <= rules.keep:
            put(out, end, get(text, at))
            end += 1
        at += 1
    return at, end, length
