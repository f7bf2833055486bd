"""Numbers the terms of a table, which are words and pairs of words, and counts them in texts."""

import itertools
from collections.abc import Sequence

import numpy as np

from ri_stream.native.arrays import I32, I64
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, put
from ri_stream.snapshot.texts.keys import KeyTable, find_key
from ri_stream.sums.cells import Cells
from ri_stream.text.scan import Tokens

# A pair's key is the number of its first word, shifted by this, plus that of its second word.
PAIR_SHIFT = 32
NO_PAIRS: I64 = np.empty(0, np.int64)


class TermIndex:
    """The words come first, and then the pairs, in the order of their keys."""

    def __init__(self, words: list[str], pairs: I64 = NO_PAIRS) -> None:
        self.words = words
        self.pairs = pairs
        self._number_of = dict(zip(words, itertools.count()))
        self._pair_table = KeyTable.of(pairs)

    def __len__(self) -> int:
        return len(self.words) + len(self.pairs)

    def __contains__(self, word: str) -> bool:
        return word in self._number_of

    def numbers(self, words: Sequence[str]) -> I32:
        """Each word's number, or -1."""
        found = map(self._number_of.get, words, itertools.repeat(-1))
        return np.fromiter(found, np.int32, len(words))

    def count(self, tokens: Tokens, numbers: I32 | None = None) -> Cells:
        """A row for each text, with how often each term occurs in it.

        `numbers` are those of `tokens.words()`. A caller may number further words after the terms.
        """
        if numbers is None:
            numbers = self.numbers(tokens.words())
        counts = Cells.allocate(tokens.samples, 2 * len(tokens.ids))
        places = np.empty(len(self) + len(numbers), np.int32)
        _count(
            tokens.ids, tokens.breaks, numbers, len(self.words), self._pair_table, places, counts
        )
        return counts.trimmed()


def join_pairs(firsts: I32 | I64, seconds: I32 | I64) -> I64:
    return firsts.astype(np.int64) << PAIR_SHIFT | seconds


def split_pairs(pairs: I64) -> tuple[I64, I64]:
    return pairs >> PAIR_SHIFT, pairs & (1 << PAIR_SHIFT) - 1


@kernel
def _count(
    ids: I32, breaks: I64, numbers: I32, words: int, pairs: KeyTable, places: I32, out: Cells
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
        if previous >= 0 and word >= 0 and len(pairs.keys):
            pair = find_key(pairs, previous << PAIR_SHIFT | word)
            if pair >= 0:
                size = _add(words + pair, get(out.starts, row), size, places, out)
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
