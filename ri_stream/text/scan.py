"""Turns UTF-8 into word ids."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import copy_bytes, get, load64, put, store64
from ri_stream.text.scan_table import (
    ALONE,
    END_OF_FIELD,
    END_OF_TEXT,
    SPACE_BYTE,
    TEXT_PADDING,
    VERBATIM,
    kind_of,
    look_up,
)
from ri_stream.text.scan_words import (
    ITEM_SPACE,
    MAX_PLAIN_WORDS,
    Group,
    Rules,
    read_plain_words,
    read_verbatim,
    read_word,
)
from ri_stream.text.vocabulary import NEWLINE, PADDING, Vocabulary
from ri_stream.text.word_ids import WORDS_AT_ONCE, WordIdTable, assign_ids

MAX_TOKEN_BYTES = 256
# A field break in a document's stored tokens, which are valid UTF-8.
STORED_BREAK = b"\x1f"


@dataclass(frozen=True)
class Tokens:
    vocabulary: Vocabulary
    ids: I32  # each token's id in the vocabulary, and a 0 after each field of each text
    samples: int
    dropped: int = 0  # tokens past the limit of length
    # Where `ids` has a 0 that ends a field but not its text.
    breaks: I64 = field(default_factory=lambda: np.empty(0, np.int64))

    def __len__(self) -> int:
        return len(self.ids) - self.samples - len(self.breaks)

    def words(self) -> list[str]:
        return self.vocabulary.words()

    def without_breaks(self) -> "Tokens":
        """The same tokens, with a 0 only after each text."""
        if not len(self.breaks):
            return self
        return replace(self, ids=np.delete(self.ids, self.breaks), breaks=self.breaks[:0])

    def joined(self) -> list[bytes]:
        """Each text's tokens, with a space between them, as a document is stored."""
        utf8, starts = self.vocabulary.utf8.copy(), self.vocabulary.starts
        utf8[utf8 == SPACE_BYTE] = ITEM_SPACE
        out = np.empty(_joined_size(self.ids, starts) + PADDING, np.uint8)
        fields = out[: _join(self.ids, utf8, starts, out)].tobytes().split(b"\n")[:-1]
        if not len(self.breaks):
            return fields
        ends = np.flatnonzero(~np.isin(np.flatnonzero(self.ids == 0), self.breaks)) + 1
        separator = b" %b " % STORED_BREAK
        spans = itertools.pairwise([0, *ends.tolist()])
        return [separator.join(filter(None, fields[start:end])) for start, end in spans]


def concatenate(texts: Sequence[bytes]) -> bytes:
    """What `scan` reads: each text and its end, and then padding."""
    return bytes([END_OF_TEXT]).join([*texts, bytes(TEXT_PADDING)])


def scan(concatenated: bytes, samples: int, rules: Rules) -> Tokens:
    text = np.frombuffer(concatenated, np.uint8)
    ids, totals = np.empty(len(text), np.int32), np.zeros(2, np.int64)
    group = Group(
        np.empty((WORDS_AT_ONCE + 4) * (MAX_TOKEN_BYTES + 1) + PADDING, np.uint8),
        np.zeros(WORDS_AT_ONCE + 1, np.int32),
    )
    # A short text has more new words for its size.
    expected = max(len(text) // 64, min(len(text) // 16, 16_000))
    table = WordIdTable.allocate(expected, 2 * len(text))
    while (size := _scan(text, rules, group, table, ids, totals)) < 0:
        table = WordIdTable.allocate(len(table.starts), 2 * len(text))
    words, dropped = totals.tolist()
    tokens = Tokens(table.vocabulary(words), ids[:size], samples, dropped)
    if not len(rules.table):
        utf8 = tokens.vocabulary.utf8
        utf8[utf8 == ITEM_SPACE] = SPACE_BYTE
    if END_OF_FIELD in concatenated:
        is_break = text[text >= END_OF_TEXT] == END_OF_FIELD
        return replace(tokens, breaks=np.flatnonzero(tokens.ids == 0)[is_break])
    return tokens


@kernel
def _scan(text: U8, rules: Rules, group: Group, table: WordIdTable, ids: I32, totals: I64) -> int:
    """Returns how many ids it wrote, or -1 if the table is too small."""
    at = size = words = dropped = 0
    while at < len(text) - TEXT_PADDING:
        if words + WORDS_AT_ONCE > len(table.starts) - 2:
            return -1
        found = 0
        while found < WORDS_AT_ONCE - MAX_PLAIN_WORDS and at < len(text) - TEXT_PADDING:
            if len(rules.table) and get(text, at) < 0x80:
                before = at
                at, found = read_plain_words(text, at, rules, group, found)
                if at > before:
                    continue
            start = end = get(group.edges, found)
            if get(text, at) >= END_OF_TEXT:
                at += 1
            else:
                at, end, length = _read_any_word(text, at, rules, group.utf8, start)
                if length == 0:
                    continue
                at += get(text, at) == SPACE_BYTE
                if length > rules.max_characters or end - start > MAX_TOKEN_BYTES:
                    dropped += 1
                    continue
            put(group.utf8, end, NEWLINE)
            found += 1
            put(group.edges, found, end + 1)
        words = assign_ids(group.utf8, group.edges, table, words, ids[size : size + found])
        size += found
    totals[0] = words
    totals[1] = dropped
    return size


@inline
def _read_any_word(text: U8, at: int, rules: Rules, out: U8, end: int) -> tuple[int, int, int]:
    """As `read_word`. A character that starts no word is skipped, as a word of length 0."""
    if len(rules.table) == 0:
        if get(text, at) <= SPACE_BYTE:
            return at + 1, end, 0
        return read_verbatim(text, at, rules, out, end)
    if get(text, at) == VERBATIM:
        return read_verbatim(text, at + 1, rules, out, end)
    entry, step = look_up(text, at, rules.table)
    if kind_of(entry) < ALONE:
        return at + step, end, 0
    return read_word(text, at, rules, out, end)


@kernel
def _joined_size(ids: I32, starts: I32) -> int:
    size = 0
    for at in range(len(ids)):
        size += get(starts, get(ids, at) + 1) - get(starts, get(ids, at))
    return size


@kernel
def _join(ids: I32, utf8: U8, starts: I32, out: U8) -> int:
    """A line for each text."""
    end = 0
    for at in range(len(ids)):
        word = get(ids, at)
        start = get(starts, word)
        size = get(starts, word + 1) - start
        if word == 0 and at and get(ids, at - 1):
            end -= 1
        store64(out, end, load64(utf8, start))
        store64(out, end + 8, load64(utf8, start + 8))
        if size > 16:
            copy_bytes(out, end, utf8, start, size)
        end += size
        if word:
            put(out, end - 1, SPACE_BYTE)
    return end
