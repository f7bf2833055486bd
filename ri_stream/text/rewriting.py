"""Rewrites, in Python, only the parts of a batch that the scanner cannot read by itself.

Kernels find those parts: the fields that may hold markup, and the chunks between spaces that need
normalising as a whole or a rule of the standard tokeniser. Clean text has few of either. A kernel
may find too much, which costs only time, but it must miss nothing.
"""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import bytes_between, get, load64, put, trailing_zeros
from ri_stream.text.languages import Language
from ri_stream.text.markup import Markup, visible_text
from ri_stream.text.normal_forms import NormalForm
from ri_stream.text.scan_table import (
    APOSTROPHE,
    END_OF_TEXT,
    FIRST_NON_ASCII,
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

Starts = TypeVar("Starts")

# The first step that a batch needs.
NOTHING, MARKUP, CHUNKS = range(3)
NOT_FOUND = -1
SPANS_AT_ONCE = 4096
SPECIAL_BYTES = tuple(SPECIAL_ASCII.encode())
FULL_STOP, SLASH, COLON, PLUS, QUOTE, HASH, AMPERSAND = b'./:+"#&'
LETTER_W = tuple(b"Ww")
# The bit that makes an ASCII letter small.
CASE_BIT = 0x20
# The first bytes, in UTF-8, of Cyrillic and Hebrew letters, and of Chinese and Japanese characters.
FIRST_CYRILLIC_LEAD_BYTE = 0xD0
LAST_CYRILLIC_LEAD_BYTE = 0xD3
HEBREW_LEAD_BYTE = 0xD7
FIRST_CJK_LEAD_BYTE = 0xE3
NET = int.from_bytes(b"net", "little")
WWW = int.from_bytes(b"www", "little")
# A bit for each letter that can follow an elision, by its place in the alphabet.
VOWELS = sum(1 << (letter & 31) for letter in b"aeiouyh")
# The most bytes between a link's first slash and the full stop or colon before it.
LINK_REACH = 5
# No byte is this low, so a span that ends at such a separator is a whole field.
NO_SEPARATOR = -1


class MarkupStarts(NamedTuple):
    """The first bytes of each kind of markup, up to eight of them."""

    first_bytes: U8  # each one once
    values: I64
    masks: I64  # the bits of each value that must be equal


class ChunkStarts(NamedTuple):
    """Tells the characters at which a chunk may need rewriting."""

    table: I32
    suspects: U8  # a 1 for each byte that starts a character which needs a closer look
    is_standard: int


class Rewriter:
    """Removes markup, lets the language prepare the text, and then rewrites chunks."""

    def __init__(
        self,
        kind: str,
        form: NormalForm,
        markup: tuple[Markup, ...],
        language: Language,
        rewrite_chunk: Callable[[bytes], bytes],
    ) -> None:
        self._markup = markup
        self._language = language
        self._is_prepared = bool(language.replacements or language.affix_space)
        self._rewrite_chunk = rewrite_chunk
        self._any_markup = _markup_starts(tuple(itertools.chain(*markup)))
        is_standard = kind == "standard"
        suspects = unstable_lead_bytes(form)
        if is_standard:
            suspects[list(SPECIAL_BYTES)] = 1
        self._chunks = ChunkStarts(scan_table(kind, form), suspects, is_standard)

    def rewrite(self, batch: bytes) -> U8:
        text = np.frombuffer(batch, np.uint8)
        first_need = _first_need(text, self._any_markup, self._chunks)
        if first_need == NOTHING and not self._is_prepared:
            return text
        if first_need == MARKUP:
            for rules in self._markup:
                batch = _without_markup(batch, rules)
        batch = self._language.prepare_batch(batch)
        batch = _rewrite_spans(batch, _find_chunks, self._chunks, self._rewrite_chunk)
        return np.frombuffer(batch, np.uint8)


def _without_markup(batch: bytes, rules: Markup) -> bytes:
    def rewrite(field: bytes) -> bytes:
        return visible_text(field.decode(), rules).encode()

    return _rewrite_spans(batch, _find_markup, _markup_starts(rules), rewrite)


def _rewrite_spans(
    batch: bytes,
    find: Callable[[U8, int, Starts, I64], int],
    wanted: Starts,
    rewrite: Callable[[bytes], bytes],
) -> bytes:
    """`find` lists the start and end of each span after a place, and returns the list's length."""
    text = np.frombuffer(batch, np.uint8)
    spans = np.empty(2 * SPANS_AT_ONCE, np.int64)
    pieces: list[bytes] = []
    done = 0
    while True:
        size = find(text, done, wanted, spans)
        first_new = len(pieces)
        starts = spans[0:size:2].tolist()
        ends = spans[1:size:2].tolist()
        for start, end in zip(starts, ends, strict=True):
            pieces.append(batch[done:start])
            pieces.append(rewrite(batch[start:end]))
            done = end
        if size < len(spans):
            break
        # Many small pieces would take more memory than their text.
        pieces[first_new:] = [b"".join(pieces[first_new:])]

    if not pieces:
        return batch
    pieces.append(batch[done:])
    return b"".join(pieces)


@functools.cache
def _markup_starts(rules: Markup) -> MarkupStarts:
    starts = set()
    for rule in rules:
        for following in rule.followed_by:
            starts.add((rule.marker + following).encode()[:8])

    values = np.zeros((len(starts), 8), np.uint8)
    masks = np.zeros((len(starts), 8), np.uint8)
    for row, start in enumerate(starts):
        for column, byte in enumerate(start):
            is_letter = bytes([byte]).isalpha()
            masks[row, column] = 0xFF ^ CASE_BIT if is_letter else 0xFF
            values[row, column] = byte & masks[row, column]
    first_bytes = np.array(sorted({start[0] for start in starts}), np.uint8)
    return MarkupStarts(first_bytes, values.view(np.int64), masks.view(np.int64))


@kernel
def _first_need(text: U8, markup: MarkupStarts, chunks: ChunkStarts) -> int:
    if _next_markup(text, 0, markup) != NOT_FOUND:
        return MARKUP
    if _next_chunk(text, 0, chunks) != NOT_FOUND:
        return CHUNKS
    return NOTHING


@kernel
def _find_markup(text: U8, at: int, starts: MarkupStarts, spans: I64) -> int:
    """Lists the start and end of each field that may hold markup. Returns the list's length."""
    for size in range(0, len(spans), 2):
        at = _next_markup(text, at, starts)
        if at == NOT_FOUND:
            return size
        at = _add_span(text, at, NO_SEPARATOR, spans, size)
    return len(spans)


@inline
def _next_markup(text: U8, at: int, starts: MarkupStarts) -> int:
    while at < len(text) - TEXT_PADDING:
        candidates = 0
        for number in range(len(starts.first_bytes)):
            byte = get(starts.first_bytes, number)
            candidates |= bytes_between(text, at, byte, byte)
        while candidates:
            candidate = at + trailing_zeros(candidates)
            if _may_start_markup(text, candidate, starts):
                return candidate
            candidates &= candidates - 1  # clears the lowest bit
        at += 64
    return NOT_FOUND


@inline
def _may_start_markup(text: U8, at: int, starts: MarkupStarts) -> bool:
    following = get(text, at + 1)
    # No markup has a space after its first character.
    if following == SPACE_BYTE:
        return False
    # Hashtags are common, and only one beside a Chinese or Japanese character can end a topic.
    if get(text, at) == HASH:
        before = get(text, max(at - 1, 0))
        return FIRST_NON_ASCII <= before < END_OF_TEXT or following >= FIRST_CJK_LEAD_BYTE
    eight_bytes = load64(text, at)
    matches = 0
    for number in range(len(starts.values)):
        if eight_bytes & get(starts.masks, number) == get(starts.values, number):
            matches += 1
    return matches > 0


@kernel
def _find_chunks(text: U8, at: int, starts: ChunkStarts, spans: I64) -> int:
    """Lists the start and end of each chunk that may need rewriting. Returns the list's length."""
    for size in range(0, len(spans), 2):
        at = _next_chunk(text, at, starts)
        if at == NOT_FOUND:
            return size
        at = _add_span(text, at, SPACE_BYTE, spans, size)
    return len(spans)


@inline
def _next_chunk(text: U8, at: int, starts: ChunkStarts) -> int:
    table, suspects, is_standard = starts
    previous_stability = 0  # of the character just before `at`
    while at < len(text) - TEXT_PADDING:
        # Skip to the next suspect: by up to 64 bytes in ASCII, then by eight, then by one.
        if get(text, at) < FIRST_NON_ASCII:
            plain = _count_plain_ascii(text, at, is_standard)
            if plain:
                at += plain
                previous_stability = 0
                continue
        if not _has_suspect_in_eight(text, at, suspects):
            at += 8
            previous_stability = 0
            continue
        while not get(suspects, get(text, at)):
            at += 1
            previous_stability = 0

        entry, width = look_up(text, at, table)
        stability = entry >> STABILITY_SHIFT
        # Two characters that are each stable only alone add up to unstable.
        is_unstable = stability + previous_stability >= UNSTABLE
        if is_unstable or (is_standard and _may_start_rule(text, at, width, entry)):
            return at
        at += width
        previous_stability = stability
    return NOT_FOUND


@inline
def _count_plain_ascii(text: U8, at: int, is_standard: int) -> int:
    """How many of the next 64 bytes are ASCII at which no rule starts."""
    stops = bytes_between(text, at, FIRST_NON_ASCII, END_OF_TEXT - 1)
    if is_standard:
        stops |= bytes_among(text, at, SPECIAL_BYTES)
        # Most full stops end a sentence. One before a gap matters only after www.
        before_gap = bytes_among(text, at + 1, (SPACE_BYTE, END_OF_TEXT))
        sentence_ends = bytes_among(text, at, (FULL_STOP,)) & before_gap
        # The byte before the first one is not seen here, and may be a w.
        after_w = (bytes_among(text, at, LETTER_W) << 1) | 1
        stops &= ~sentence_ends | after_w
    return trailing_zeros(stops)


@inline
def _has_suspect_in_eight(text: U8, at: int, suspects: U8) -> int:
    found = 0
    for step in range(8):
        found |= get(suspects, get(text, at + step))
    return found


@inline
def _may_start_rule(text: U8, at: int, width: int, entry: int) -> bool:
    """Whether a link, tag, mention, elision or name such as C++ may be at this character."""
    byte = get(text, at)
    following = get(text, at + width)
    if kind_of(entry) == APOSTROPHE:
        is_vowel = (VOWELS >> (following & 31)) & 1 == 1
        # No elision comes before a Cyrillic letter.
        is_cyrillic = FIRST_CYRILLIC_LEAD_BYTE <= following <= LAST_CYRILLIC_LEAD_BYTE
        return not is_cyrillic and (is_vowel or following >= FIRST_NON_ASCII)
    if byte == FULL_STOP:
        return _three_letters(text, at + 1) == NET or _three_letters(text, max(at - 3, 0)) == WWW
    if byte == SLASH:
        for before in range(max(at - LINK_REACH, 0), at):
            if get(text, before) == FULL_STOP or get(text, before) == COLON:
                return True
        return False
    if byte == PLUS:
        return following == PLUS
    if byte == AMPERSAND:
        return following > SPACE_BYTE
    if byte == QUOTE:
        return HEBREW_LEAD_BYTE <= following < END_OF_TEXT
    return byte < FIRST_NON_ASCII


@inline
def _three_letters(text: U8, at: int) -> int:
    """Three bytes as a number, with letters in lower case."""
    return (load64(text, at) & 0xFFFFFF) | 0x202020


@inline
def _add_span(text: U8, at: int, separator: int, spans: I64, size: int) -> int:
    """Lists the span around `at`, and returns its end.

    The span reaches to the edges of its field, or to the nearest bytes up to `separator`.
    """
    start = at
    while start > 0 and separator < get(text, start - 1) < END_OF_TEXT:
        start -= 1
    end = at
    while separator < get(text, end) < END_OF_TEXT:
        end += 1
    put(spans, size, start)
    put(spans, size + 1, end)
    return end
