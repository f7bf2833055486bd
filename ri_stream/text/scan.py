"""Turns a batch of UTF-8 into word ids.

The scanner reads about a hundred words at a time into a small buffer, in their normal form, and
then looks all of them up in a hash table.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import bytes_between, copy_bytes, get, load64, popcount, put, store64
from ri_stream.text.scan_table import (
    ALONE,
    END_OF_FIELD,
    END_OF_TEXT,
    FIRST_NON_ASCII,
    SPACE_BYTE,
    TEXT_PADDING,
    VERBATIM,
    kind_of,
    look_up,
)
from ri_stream.text.scan_words import (
    ITEM_SPACE,
    MAX_PLAIN_WORDS,
    PendingWords,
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
TABLE_IS_FULL = -1
_END_OF_TEXT = bytes([END_OF_TEXT])
_PADDING = bytes(TEXT_PADDING)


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
        fields = self._joined_fields()
        if not len(self.breaks):
            return fields

        field_ends = np.flatnonzero(self.ids == 0)
        ends_text = ~np.isin(field_ends, self.breaks)
        # The number of each text's first field, and the number of all the fields.
        edges = [0, *(np.flatnonzero(ends_text) + 1).tolist()]
        separator = b" " + STORED_BREAK + b" "
        texts = []
        for first, end in itertools.pairwise(edges):
            fields_with_tokens = filter(None, fields[first:end])
            texts.append(separator.join(fields_with_tokens))
        return texts

    def _joined_fields(self) -> list[bytes]:
        utf8 = self.vocabulary.utf8.copy()
        utf8[utf8 == SPACE_BYTE] = ITEM_SPACE
        starts = self.vocabulary.starts
        lines = np.empty(_joined_size(self.ids, starts) + PADDING, np.uint8)
        edges = np.zeros(self.samples + len(self.breaks) + 1, np.int64)
        _join(self.ids, utf8, starts, lines, edges)
        view = lines.data
        return [view[start:end].tobytes() for start, end in itertools.pairwise(edges.tolist())]


class ScanBuffers(NamedTuple):
    """What the scanner writes to."""

    pending: PendingWords
    ids: I32
    breaks: I64

    @classmethod
    def allocate(cls, size: int, breaks: int) -> "ScanBuffers":
        """For a text of so many bytes, with so many breaks between its fields."""
        pending = PendingWords(
            utf8=np.empty((WORDS_AT_ONCE + 4) * (MAX_TOKEN_BYTES + 1) + PADDING, np.uint8),
            edges=np.zeros(WORDS_AT_ONCE + 1, np.int32),
        )
        return cls(pending, np.empty(size, np.int32), np.empty(breaks, np.int64))


class TextBatch(NamedTuple):
    text: bytes  # as `concatenate` gives it
    rows: slice  # its texts' places among all


class ScanProgress(NamedTuple):
    at: int  # the next byte
    tokens: int  # with the end of each field
    breaks: int
    dropped: int


def concatenate(texts: Sequence[bytes]) -> bytes:
    """What `scan` reads: each text and its end, and then padding."""
    return _END_OF_TEXT.join([*texts, _PADDING])


def cut(whole: bytes, size: int) -> Iterator[TextBatch]:
    """Cuts what `concatenate` gave after the first text that reaches each `size` bytes."""
    text = np.frombuffer(whole, np.uint8)[:-TEXT_PADDING]
    start = 0
    row = 0
    while start < len(text):
        end = whole.index(END_OF_TEXT, min(start + size, len(text)) - 1) + 1
        count = int(np.count_nonzero(text[start:end] == END_OF_TEXT))
        yield TextBatch(b"".join([text[start:end].data, _PADDING]), slice(row, row + count))
        start = end
        row += count


def scan(text: U8, samples: int, rules: Rules) -> Tokens:
    buffers = ScanBuffers.allocate(len(text), _count_breaks(text))
    totals = np.empty(2, np.int64)
    # A short text has more new words for its size.
    expected_words = max(len(text) // 64, min(len(text) // 16, 16_000))
    while True:
        table = WordIdTable.allocate(expected_words, 2 * len(text))
        size = _scan(text, rules, table, buffers, totals)
        if size != TABLE_IS_FULL:
            break
        # Start again, with a table of twice the size.
        expected_words = len(table.starts)

    words, dropped = totals.tolist()
    return Tokens(table.vocabulary(words), buffers.ids[:size], samples, dropped, buffers.breaks)


@kernel
def _count_breaks(text: U8) -> int:
    count = 0
    for at in range(0, len(text) - TEXT_PADDING, 64):
        count += popcount(bytes_between(text, at, END_OF_FIELD, END_OF_FIELD))
    return count


@kernel
def _scan(text: U8, rules: Rules, table: WordIdTable, buffers: ScanBuffers, totals: I64) -> int:
    """Returns the number of ids. `totals` gets those of distinct words and of too long tokens.

    The table begins empty. If it fills up, this returns TABLE_IS_FULL.
    """
    pending = buffers.pending
    done = ScanProgress(0, 0, 0, 0)
    words = 0
    while done.at < len(text) - TEXT_PADDING:
        if words + WORDS_AT_ONCE > len(table.starts) - 2:
            return TABLE_IS_FULL
        first = done.tokens
        done = read_words(text, rules, buffers, done)
        ids = buffers.ids[first : done.tokens]
        words = assign_ids(pending.utf8, pending.edges, table, words, ids)
    totals[0] = words
    totals[1] = done.dropped
    return done.tokens


@inline
def read_words(text: U8, rules: Rules, buffers: ScanBuffers, done: ScanProgress) -> ScanProgress:
    """Replaces the pending words with the next ones, and notes the breaks among them."""
    pending = buffers.pending
    first_not_plain = FIRST_NON_ASCII if len(rules.table) else VERBATIM
    at, tokens, breaks, dropped = done
    count = 0  # of the pending words
    while count < WORDS_AT_ONCE - MAX_PLAIN_WORDS and at < len(text) - TEXT_PADDING:
        if get(text, at) < first_not_plain:
            before = at
            at, count = read_plain_words(text, at, rules, pending, count)
            if at > before:
                continue

        start = get(pending.edges, count)
        if get(text, at) >= END_OF_TEXT:
            # The end of a field is the empty word.
            if get(text, at) == END_OF_FIELD:
                put(buffers.breaks, breaks, tokens + count)
                breaks += 1
            at += 1
            end = start
        else:
            at, end, length = _read_any_word(text, at, rules, pending.utf8, start)
            if length == 0:
                continue
            if get(text, at) == SPACE_BYTE:
                at += 1
            if length > rules.max_characters or end - start > MAX_TOKEN_BYTES:
                dropped += 1
                continue
        put(pending.utf8, end, NEWLINE)
        count += 1
        put(pending.edges, count, end + 1)
    return ScanProgress(at, tokens + count, breaks, dropped)


@inline
def _read_any_word(text: U8, at: int, rules: Rules, out: U8, end: int) -> tuple[int, int, int]:
    """As `read_word`. A character that starts no word is skipped, as a word of length 0."""
    if len(rules.table) == 0:
        if get(text, at) <= SPACE_BYTE:
            return at + 1, end, 0
        return read_verbatim(text, at, rules, out, end)
    if get(text, at) == VERBATIM:
        return read_verbatim(text, at + 1, rules, out, end)
    entry, width = look_up(text, at, rules.table)
    if kind_of(entry) < ALONE:
        return at + width, end, 0
    return read_word(text, at, rules, out, end)


@kernel
def _joined_size(ids: I32, starts: I32) -> int:
    size = 0
    for at in range(len(ids)):
        word = get(ids, at)
        size += get(starts, word + 1) - get(starts, word)
    return size


@kernel
def _join(ids: I32, utf8: U8, starts: I32, out: U8, edges: I64) -> None:
    """Writes each field between two edges, with spaces between its words."""
    end = 0
    field = 0
    for at in range(len(ids)):
        word = get(ids, at)
        if word == 0:
            # The last word needs no space after it.
            end = max(end - 1, get(edges, field))
            field += 1
            put(edges, field, end)
            continue
        start = get(starts, word)
        size = get(starts, word + 1) - start
        # Most words are short, and two fixed copies are faster than one of any size.
        store64(out, end, load64(utf8, start))
        store64(out, end + 8, load64(utf8, start + 8))
        if size > 16:
            copy_bytes(out, end, utf8, start, size)
        end += size
        put(out, end - 1, SPACE_BYTE)
