"""Turns UTF-8 into word numbers, normalising in Python only the few words that need it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import copy_bytes, get, load64, put, store64
from ri_stream.text.characters import normalise
from ri_stream.text.scan_table import (
    ALONE,
    APOSTROPHE,
    END_OF_TEXT,
    LETTER,
    MARK,
    SIZE_SHIFT,
    STABILITY_SHIFT,
    UNSETTLED,
    kind_of,
    look_up,
    scan_table,
)
from ri_stream.text.vocabulary import SLACK, Numbering, Vocabulary, is_full, number_word

MAX_TOKEN_CHARACTERS = 64
BLANK = ord(" ")
HIGH_BITS = 0x8080808080808080 - 2**64


@dataclass(frozen=True)
class Tokens:
    vocabulary: Vocabulary
    ids: I32  # each token's number in the vocabulary, and a 0 after each text
    samples: int
    dropped: int = 0  # tokens past the limit of length

    def __len__(self) -> int:
        return len(self.ids) - self.samples

    def words(self) -> list[str]:
        return self.vocabulary.words()

    def joined(self) -> list[bytes]:
        """Each text's tokens, with a space between them."""
        starts = self.vocabulary.starts
        out = np.empty(_spelt_size(self.ids, starts) + SLACK, np.uint8)
        size = _spell(self.ids, self.vocabulary.letters, starts, out)
        return out[:size].tobytes().split(b"\n")[:-1]


def scan(texts: Sequence[bytes], whitespace_only: bool, truncate: int) -> Tokens:
    table = scan_table(whitespace_only)
    text = np.frombuffer(_settle(b"\xff".join([*texts, bytes(SLACK)]), table), np.uint8)
    ids = np.empty(len(text), np.int32)
    tally = np.zeros(2, np.int64)
    room = len(text) // 64
    while True:
        numbering = Numbering(room, 2 * len(text) + 4 * MAX_TOKEN_CHARACTERS)
        size = _scan(text, table, truncate or MAX_TOKEN_CHARACTERS, *numbering.arrays, ids, tally)
        if size >= 0:
            words, dropped = tally.tolist()
            return Tokens(numbering.vocabulary(words), ids[:size], len(texts), dropped)
        room = 4 * numbering.room


def _settle(text: bytes, table: I32) -> bytes:
    """Normalises the stretches between spaces that the table cannot do a character at a time."""
    spans = np.empty(len(text), np.int32)
    size = _find_unsettled(np.frombuffer(text, np.uint8), table, spans)
    if not size:
        return text
    settled = functools.cache(lambda span: normalise(span.decode()).encode())
    pieces, done, view = [], 0, memoryview(text)
    edges = iter(spans[:size].tolist())
    for start, end in zip(edges, edges, strict=True):
        pieces += (view[done:start], settled(text[start:end]))
        done = end
    return b"".join([*pieces, view[done:]])


@kernel
def _find_unsettled(text: U8, table: I32, spans: I32) -> int:
    at = found = previous = 0
    while at < len(text) - SLACK:
        if not load64(text, at) & HIGH_BITS:
            at += 8
            previous = 0
            continue
        entry, size = look_up(text, at, table)
        stability = entry >> STABILITY_SHIFT
        if stability + previous < UNSETTLED:
            at += size
            previous = stability
            continue
        start = at
        while start and not _is_edge(get(text, start - 1)):
            start -= 1
        while not _is_edge(get(text, at)):
            at += 1
        put(spans, found, start)
        put(spans, found + 1, at)
        found += 2
        previous = 0
    return found


@inline
def _is_edge(byte: int) -> bool:
    return byte <= BLANK or byte == END_OF_TEXT


@kernel
def _scan(
    text: U8, table: I32, keep: int, letters: U8, starts: I32, slots: I64, ids: I32, tally: I64
) -> int:
    """Returns how many ids it wrote, or -1 if the numbering is too small."""
    at = size = words = dropped = 0
    while at < len(text) - SLACK:
        entry, step = look_up(text, at, table)
        if kind_of(entry) < ALONE:
            put(ids, size, 0)
            size += get(text, at) == END_OF_TEXT
            at += step
            continue
        at, end, length = _read_word(text, at, table, keep, letters, get(starts, words + 1))
        if length > MAX_TOKEN_CHARACTERS:
            dropped += 1
            continue
        number = number_word(letters, starts, slots, words, end)
        put(ids, size, number)
        size += 1
        if number > words:
            words = number
            if is_full(starts, words):
                return -1
    tally[0] = words
    tally[1] = dropped
    return size


@inline
def _read_word(
    text: U8, at: int, table: I32, keep: int, letters: U8, end: int
) -> tuple[int, int, int]:
    """Spells the word at `at` into `letters` at `end`. Returns both ends, and its characters."""
    entry, step = look_up(text, at, table)
    last = kind_of(entry)
    length = 0
    while True:
        if length < keep:
            store64(letters, end, load64(text, at) if step == 4 else entry)
            end += (entry >> SIZE_SHIFT & 3) + 1
        length += 1
        at += step
        entry, step = look_up(text, at, table)
        kind = kind_of(entry)
        if kind > ALONE and last > ALONE:
            last = kind
        elif kind != MARK and not (
            kind == APOSTROPHE
            and last == LETTER
            and kind_of(look_up(text, at + step, table)[0]) == LETTER
        ):
            return at, end, length


@kernel
def _spelt_size(ids: I32, starts: I32) -> int:
    size = 0
    for at in range(len(ids)):
        size += get(starts, get(ids, at) + 1) - get(starts, get(ids, at))
    return size


@kernel
def _spell(ids: I32, letters: U8, starts: I32, out: U8) -> int:
    """A line for each text."""
    end = 0
    for at in range(len(ids)):
        word = get(ids, at)
        start = get(starts, word)
        size = get(starts, word + 1) - start
        if word == 0 and at and get(ids, at - 1):
            end -= 1
        store64(out, end, load64(letters, start))
        store64(out, end + 8, load64(letters, start + 8))
        if size > 16:
            copy_bytes(out, end, letters, start, size)
        end += size
        if word:
            put(out, end - 1, BLANK)
    return end
