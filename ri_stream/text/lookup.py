"""Looks for the same words in many blocks and vocabularies."""

import functools

import numpy as np

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import kernel
from ri_stream.native.ops import get, put
from ri_stream.text.vocabulary import NEWLINE, Vocabulary
from ri_stream.text.word_ids import WordIdTable


class WantedWords:
    """Distinct words, in the order of their bytes."""

    def __init__(self, words: list[bytes]) -> None:
        self.words = words
        self._vocabulary = Vocabulary.of(b"\n".join([b"", *words, b""]))

    def __len__(self) -> int:
        return len(self.words)

    def in_vocabulary(self, vocabulary: Vocabulary) -> tuple[I32, I64]:
        """The places of the words that it has, and their ids there, in the order of the ids."""
        own_ids = self._table.find(vocabulary)
        found = np.flatnonzero(own_ids)
        return own_ids[found] - 1, found + 1

    def in_sorted(self, utf8: U8, first: int, end: int) -> tuple[I64, I64]:
        """The places of the words from `first` to `end` that a block has, and their rows there."""
        places = np.empty(end - first, np.int64)
        rows = np.empty(end - first, np.int64)
        starts = self._vocabulary.starts[1 : end + 2]
        found = _match(utf8, self._vocabulary.utf8, starts, first, places, rows)
        return places[:found], rows[:found]

    @functools.cached_property
    def _table(self) -> WordIdTable:
        return WordIdTable.of(self._vocabulary)


@kernel
def _match(utf8: U8, wanted: U8, starts: I32, first: int, places: I64, rows: I64) -> int:
    """Walks along two sorted lists of words, and returns how many are in both."""
    found = 0
    word = first
    row = 0
    row_start = 0
    while row_start < len(utf8) and word < len(starts) - 1:
        ours = row_start
        theirs = get(starts, word)
        while get(utf8, ours) == get(wanted, theirs) and get(utf8, ours) != NEWLINE:
            ours += 1
            theirs += 1
        order = get(utf8, ours) - get(wanted, theirs)
        if order == 0:
            put(places, found, word)
            put(rows, found, row)
            found += 1
        if order >= 0:
            word += 1
        if order <= 0:
            while get(utf8, ours) != NEWLINE:
                ours += 1
            row += 1
            row_start = ours + 1
    return found
