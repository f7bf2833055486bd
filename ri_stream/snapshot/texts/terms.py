"""Numbers the terms of a table, which are words and pairs of words, and counts them in texts."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, put
from ri_stream.snapshot.texts.keys import KeyTable, find_key
from ri_stream.sums.cells import Cells
from ri_stream.text.scan import Tokens
from ri_stream.text.vocabulary import Vocabulary
from ri_stream.text.word_ids import WORDS_AT_ONCE, WordIdTable, find_ids

# A pair's key is the number of its first word, shifted by this, plus that of its second word.
PAIR_SHIFT = 32
NO_PAIRS: I64 = np.empty(0, np.int64)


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
        vocabulary = Vocabulary.of_words(self.words)
        words = WordIdTable.allocate(len(vocabulary), len(vocabulary.utf8))
        words.add(vocabulary, 0)
        return TermTables(words, KeyTable.of(self.pairs), len(self.words))

    def numbers(self, words: Sequence[str] | Vocabulary) -> I32:
        """Each word's number, or -1."""
        if not isinstance(words, Vocabulary):
            words = Vocabulary.of_words(words)
        numbers = np.empty(len(words), np.int32)
        _number_words(words.utf8, words.starts, self.tables, numbers)
        return numbers

    def count(self, tokens: Tokens, numbers: I32 | None = None) -> Cells:
        """A row for each text, with how often each term occurs in it.

        `numbers` are those of `tokens.words()`. A caller may number further words after the terms.
        """
        if numbers is None:
            numbers = self.numbers(tokens.vocabulary)
        counts = Cells.allocate(tokens.samples, 2 * len(tokens.ids))
        places = np.empty(len(self) + len(numbers), np.int32)
        _count_terms(tokens.ids, tokens.breaks, numbers, self.tables, places, counts)
        return counts.trimmed()


def join_pairs(firsts: I32 | I64, seconds: I32 | I64) -> I64:
    return firsts.astype(np.int64) << PAIR_SHIFT | seconds


def split_pairs(pairs: I64) -> tuple[I64, I64]:
    return pairs >> PAIR_SHIFT, pairs & (1 << PAIR_SHIFT) - 1


@inline
def number_words(utf8: U8, starts: I32, terms: TermTables, numbers: I32) -> int:
    """Fills in the numbers of a vocabulary's words. Returns how many are not terms."""
    for first in range(0, len(numbers), WORDS_AT_ONCE):
        end = min(first + WORDS_AT_ONCE, len(numbers))
        # A vocabulary begins with the empty word.
        find_ids(utf8, starts[first + 1 : end + 2], terms.words, numbers[first:end])
    missing = 0
    for word in range(len(numbers)):
        id = get(numbers, word)
        put(numbers, word, id - 1)
        if id == 0:
            missing += 1
    return missing


@inline
def count_terms(
    ids: I32, breaks: I64, numbers: I32, terms: TermTables, places: I32, out: Cells
) -> None:
    """A row's terms are in the order in which they first occur, whatever else is in the batch."""
    row = 0
    size = 0
    next_break = 0
    previous = -1
    for at in range(len(ids)):
        if get(ids, at) == 0:
            previous = -1
            if next_break < len(breaks) and get(breaks, next_break) == at:
                next_break += 1
            else:
                row += 1
                put(out.starts, row, size)
            continue
        word = get(numbers, get(ids, at) - 1)
        if word >= 0:
            size = _add(word, get(out.starts, row), size, places, out)
        if previous >= 0 and word >= 0 and len(terms.pairs.keys):
            pair = find_key(terms.pairs, previous << PAIR_SHIFT | word)
            if pair >= 0:
                size = _add(terms.first_pair + pair, get(out.starts, row), size, places, out)
        previous = word


@inline
def _add(term: int, row_start: int, size: int, places: I32, out: Cells) -> int:
    """Counts a term in the last row. `places` is never cleared, so each of its hints is checked."""
    place = get(places, term)
    if row_start <= place < size and get(out.columns, place) == term:
        out.values[place] += 1
        return size
    put(places, term, size)
    put(out.columns, size, term)
    out.values[size] = 1
    return size + 1


_number_words = kernel(number_words)
_count_terms = kernel(count_terms)
