"""Rewrites, in Python, only the parts of a batch that the scanner cannot read by itself.

Kernels find them: the fields that may hold markup, and the chunks between spaces that need
normalising as a whole or a rule of the standard tokeniser. Clean text has few of either.
"""

import functools
from collections.abc import Callable

import numpy as np

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import bytes_between, get, load64, put, trailing_zeros
from ri_stream.text.markup import MARKUP_CHARACTERS, visible_text
from ri_stream.text.scan_table import (
    APOSTROPHE,
    END_OF_TEXT,
    SPACE_BYTE,
    STABILITY_SHIFT,
    TEXT_PADDING,
    UNSTABLE,
    bytes_among,
    kind_of,
    look_up,
    scan_table,
    unstable_lead_bytes,
)
from ri_stream.text.standard import SPECIAL_ASCII

SPANS_AT_ONCE = 4096
MARKUP_BYTES, SPECIAL_BYTES = tuple(MARKUP_CHARACTERS.encode()), tuple(f"{SPECIAL_ASCII}'".encode())
FULL_STOP, SLASH, COLON, PLUS, QUOTE = b'./:+"'
LETTER_W = tuple(b"Ww")
HEBREW_LEAD_BYTE = 0xD7
NET, WWW = (int.from_bytes(word, "little") for word in (b"net", b"www"))
# A bit for each letter that can follow an elision, by its place in the alphabet.
VOWELS = sum(1 << (letter & 31) for letter in b"aeiouyh")
# The most bytes between a link's first slash and the full stop or colon before it.
LINK_REACH = 5


def strip_markup(text: bytes) -> bytes:
    return _rewrite(
        text,
        lambda array, at, spans: _find_markup(array, at, spans),
        lambda field: visible_text(field.decode()).encode(),
    )


def rewrite_chunks(text: bytes, tokenizer: str, rewritten: Callable[[bytes], bytes]) -> bytes:
    table, is_standard = scan_table(tokenizer), tokenizer == "standard"
    leads = _leads(tokenizer)
    return _rewrite(
        text,
        lambda array, at, spans: _find_chunks(array, at, table, leads, is_standard, spans),
        rewritten,
    )


def _rewrite(
    text: bytes, find: Callable[[U8, int, I64], int], rewritten: Callable[[bytes], bytes]
) -> bytes:
    array, spans = np.frombuffer(text, np.uint8), np.empty(2 * SPANS_AT_ONCE, np.int64)
    view, done = memoryview(text), 0
    pieces: list[bytes | memoryview] = []
    while size := find(array, done, spans):
        first, edges = len(pieces), iter(spans[:size].tolist())
        for start, end in zip(edges, edges, strict=True):
            pieces += view[done:start], rewritten(text[start:end])
            done = end
        if size < len(spans):
            break
        # Many small pieces would take more memory than their text.
        pieces[first:] = [b"".join(pieces[first:])]
    return b"".join([*pieces, view[done:]]) if pieces else text


@functools.cache
def _leads(tokenizer: str) -> U8:
    leads = unstable_lead_bytes(tokenizer).copy()
    leads[list(SPECIAL_BYTES)] = tokenizer == "standard"
    return leads


@kernel
def _find_markup(text: U8, at: int, spans: I64) -> int:
    """Lists the start and end of each field that may hold markup. Returns the numbers written."""
    found = 0
    while at < len(text) - TEXT_PADDING and found < len(spans):
        marks = bytes_among(text, at, MARKUP_BYTES)
        if not marks:
            at += 64
            continue
        at += trailing_zeros(marks) + 1
        if get(text, at) != SPACE_BYTE:
            at = _add_span(text, at - 1, -1, spans, found)
            found += 2
    return found


@kernel
def _find_chunks(text: U8, at: int, table: I32, leads: U8, is_standard: int, spans: I64) -> int:
    """The same for chunks. `leads` has a 1 for each byte that needs a closer look."""
    found = previous = 0
    while at < len(text) - TEXT_PADDING and found < len(spans):
        plain = _count_plain_ascii(text, at, is_standard) if get(text, at) < 0x80 else 0
        if plain:
            at += plain
            previous = 0
            continue
        if not _any_of_eight(text, at, leads):
            at += 8
            previous = 0
            continue
        while not get(leads, get(text, at)):
            at += 1
            previous = 0
        entry, size = look_up(text, at, table)
        stability = entry >> STABILITY_SHIFT
        if stability + previous < UNSTABLE and not (
            is_standard and _may_start_rule(text, at, size, entry)
        ):
            at += size
            previous = stability
            continue
        at = _add_span(text, at, SPACE_BYTE, spans, found)
        found += 2
        previous = 0
    return found


@inline
def _count_plain_ascii(text: U8, at: int, is_standard: int) -> int:
    """How many of the next 64 bytes are ASCII at which no rule starts."""
    marks = bytes_between(text, at, 0x80, END_OF_TEXT - 1)
    if is_standard:
        # Most full stops end a sentence. One before a space matters only after www.
        marks |= bytes_among(text, at, SPECIAL_BYTES)
        before_space = bytes_among(text, at + 1, (SPACE_BYTE,))
        sentence_ends = bytes_among(text, at, (FULL_STOP,)) & before_space
        marks &= ~sentence_ends | bytes_among(text, at, LETTER_W) << 1 | 1
    return trailing_zeros(marks)


@inline
def _may_start_rule(text: U8, at: int, size: int, entry: int) -> bool:
    """Whether a link, tag, mention, elision or name such as C++ may be at this character."""
    byte, following = get(text, at), get(text, at + size)
    if kind_of(entry) == APOSTROPHE:
        return following >= 0x80 or VOWELS >> (following & 31) & 1 == 1
    if byte == FULL_STOP:
        return _three_letters(text, at + 1) == NET or _three_letters(text, max(at - 3, 0)) == WWW
    if byte == SLASH:
        for before in range(max(at - LINK_REACH, 0), at):
            if get(text, before) == FULL_STOP or get(text, before) == COLON:
                return True
        return False
    if byte == PLUS:
        return following == PLUS
    if byte == QUOTE:
        return HEBREW_LEAD_BYTE <= following < END_OF_TEXT
    return byte < 0x80


@inline
def _three_letters(text: U8, at: int) -> int:
    return load64(text, at) & 0xFFFFFF | 0x202020


@inline
def _add_span(text: U8, at: int, separator: int, spans: I64, found: int) -> int:
    """The span about `at` ends at a field's edges, and at bytes up to `separator`."""
    start = at
    while start and separator < get(text, start - 1) < END_OF_TEXT:
        start -= 1
    while separator < get(text, at) < END_OF_TEXT:
        at += 1
    put(spans, found, start)
    put(spans, found + 1, at)
    return at


@inline
def _any_of_eight(text: U8, at: int, flags: U8) -> int:
    found = 0
    for step in range(8):
        found |= get(flags, get(text, at + step))
    return found
