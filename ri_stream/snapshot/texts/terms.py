"""Numbers the terms of a table, which are words and pairs of words, and counts them in texts."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import I32, I64
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, put
from ri_stream.snapshot.texts.keys import KeyTable, find_key, has_keys
from ri_stream.sums.cells import Cells
from ri_stream.text.scan import Tokens
from ri_stream.text.vocabulary import Vocabulary
from ri_stream.text.word_ids import WordIdTable

# A pair's key is the number of its first word, shifted by this, plus that of its second word.
PAIR_SHIFT = 32
NO_PAIRS: I64 = np.empty(0, np.int64)
# In a sequence of tokens' numbers, these stand for a word without one and for the ends.
NO_NUMBER, FIELD_END, TEXT_END = -1, -2, -3


class TermTables(NamedTuple):
    """A `TermIndex` as kernels take it."""

    words: WordIdTable  # a word's id is its number plus 1
    pairs: KeyTable
    first_pair: int  # its number


class TermIndex:
    """The words come first, and then the pairs, in the order of their keys."""

    def __init__(self, words: list[str], pairs: I64 = NO_PAIRS) -> None:
        self.words = words
        self.pairs = pairs

    def __len__(self) -> int:
        return len(self.words) + len(self.pairs)

    @functools.cached_property
    def tables(self) -> TermTables:
        words = WordIdTable.of(Vocabulary.of_words(self.words))
        return TermTables(words, KeyTable.of(self.pairs), len(self.words))

    def numbers(self, words: Sequence[str] | Vocabulary) -> I32:
        """Each word's number, or -1."""
        if not isinstance(words, Vocabulary):
            words = Vocabulary.of_words(words)
        return self.tables.words.find(words) - 1

    def count(self, tokens: Tokens, numbers: I32 | None = None) -> Cells:
        """A row for each text, with how often each term occurs in it.

        `numbers` are those of `tokens.words()`. A caller may number further words after the terms.
        """
        if numbers is None:
            numbers = self.numbers(tokens.vocabulary)
        counts = Cells.allocate(tokens.samples, 2 * len(tokens.ids))
        places = np.empty(len(self) + len(numbers), np.int32)
        sequence = np.append(np.int32(TEXT_END), numbers).take(tokens.ids)
        sequence[tokens.breaks] = FIELD_END
        _count_terms(sequence, self.tables, places, counts)
        return counts.trimmed()


def join_pairs(firsts: I32 | I64, seconds: I32 | I64) -> I64:
    return firsts.astype(np.int64) << PAIR_SHIFT | seconds


def split_pairs(pairs: I64) -> tuple[I64, I64]:
    return pairs >> PAIR_SHIFT, pairs & (1 << PAIR_SHIFT) - 1


@inline
def count_terms(sequence: I32, terms: TermTables, places: I32, out: Cells) -> None:
    """A row's terms are in the order in which they first occur, whatever else is in the batch."""
    row = 0
    row_start = 0
    size = 0
    for at in range(_list_terms(sequence, terms, out.columns)):
        term = get(out.columns, at)
        if term != TEXT_END:
            size = _add(term, row_start, size, places, out)
            continue
        row += 1
        row_start = size
        put(out.starts, row, size)


@inline
def _list_terms(sequence: I32, terms: TermTables, out: I32) -> int:
    """Lists each word and each pair that has a number, and each end of a text. Returns how many."""
    size = 0
    previous = NO_NUMBER
    for at in range(len(sequence)):
        word = get(sequence, at)
        # Each is written, and the next overwrites one that is not wanted. A branch is slower.
        put(out, size, word)
        size += int((word >= 0) | (word == TEXT_END))
        if has_keys(terms.pairs):
            # No pair has a negative key.
            pair = find_key(terms.pairs, previous << PAIR_SHIFT | word)
            put(out, size, terms.first_pair + pair)
            size += int(pair >= 0)
        previous = word
    return size


@inline
def _add(term: int, row_start: int, size: int, places: I32, out: Cells) -> int:
    """Counts a term in the last row. `places` is never cleared, so each of its hints is checked."""
    place = get(places, term)
    if row_start <= place < size and get(out.columns, place) == term:
        out.values[np.uint64(place)] += 1
        return size
    put(places, term, size)
    put(out.columns, size, term)
    out.values[np.uint64(size)] = 1
    return size + 1


_count_terms = kernel(count_terms)
