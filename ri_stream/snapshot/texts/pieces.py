"""Spells words with a teacher's word pieces. It needs neither the teacher nor its tokenizer."""

import itertools
import string
from collections.abc import Sequence

import numpy as np

from ri_stream.sums.cells import Cells

# Marks a piece that continues a word, as WordPiece does.
CONTINUATION = "##"
WORD_BREAKS = string.punctuation + " "
MAX_PIECE_CHARACTERS = 20
# A word of more pieces is a code or a hash, whose pieces mean nothing.
MAX_PIECES_IN_WORD = 8


class Speller:
    """Takes the longest piece that fits, from left to right."""

    def __init__(self, pieces: list[str]) -> None:
        self.pieces = pieces
        self._number_of = dict(zip(pieces, itertools.count()))

    def spell_all(self, words: Sequence[str]) -> Cells:
        """A row of length 1 for each word, with a column for each piece."""
        spellings = [self.spell(word) for word in words]
        sizes = np.array([len(spelling) for spelling in spellings], np.int64)
        starts = np.concatenate([[0], np.cumsum(sizes)])
        columns = np.fromiter(itertools.chain.from_iterable(spellings), np.int32)
        values = np.repeat(sizes, sizes) ** -0.5
        return Cells(starts, columns, values.astype(np.float32))

    def spell(self, word: str) -> list[int]:
        """The numbers of a word's pieces. Punctuation inside it begins a new word."""
        spelling: list[int] = []
        start = 0
        while start < len(word):
            continues = start > 0 and word[start - 1] not in WORD_BREAKS
            number, end = self._longest(word, start, CONTINUATION if continues else "")
            if number is None and not continues:
                # A script without spaces has few pieces that start a word.
                number, end = self._longest(word, start, CONTINUATION)
            if number is not None:
                spelling.append(number)
            if len(spelling) > MAX_PIECES_IN_WORD:
                return []
            start = end
        return spelling

    def _longest(self, word: str, start: int, prefix: str) -> tuple[int | None, int]:
        """The piece at `start` and where it ends. Where none fits, one character is skipped."""
        for end in range(min(len(word), start + MAX_PIECE_CHARACTERS), start, -1):
            number = self._number_of.get(prefix + word[start:end])
            if number is not None:
                return number, end
        return None, start + 1
