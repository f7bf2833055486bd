"""Spells words with a teacher's word pieces. It needs neither the teacher nor its tokenizer."""

import functools
from collections.abc import Sequence

import numpy as np

from ri_stream.native.arrays import I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, put
from ri_stream.snapshot.texts.keys import KeyTable, find_key
from ri_stream.sums.cells import Cells

# Marks a piece that continues a word, as WordPiece does.
CONTINUATION = "##"
MAX_PIECE_BYTES = 40
# A word of more pieces is a code or a hash, whose pieces mean nothing.
MAX_PIECES_IN_WORD = 8

NEWLINE = ord("\n")
MARK = ord("#")
# A piece is known by the 64-bit FNV-1a hash of its UTF-8.
EMPTY_HASH = 0xCBF29CE484222325 - 2**64
HASH_PRIME = 0x100000001B3


class Speller:
    """Takes the longest piece that fits, from left to right."""

    def __init__(self, pieces: list[str]) -> None:
        self.pieces = pieces

    def spell(self, words: Sequence[str]) -> Cells:
        """A row of length 1 for each word, with a column for each of its pieces."""
        spellings = Cells.allocate(len(words), MAX_PIECES_IN_WORD * len(words) + 1)
        _spell(_as_lines(words), self._table, spellings)
        return spellings.trimmed()

    @functools.cached_property
    def _table(self) -> KeyTable:
        hashes = np.empty(len(self.pieces), np.int64)
        _hash_lines(_as_lines(self.pieces), hashes)
        return KeyTable.of(hashes)


def _as_lines(words: Sequence[str]) -> U8:
    return np.frombuffer("\n".join([*words, ""]).encode(), np.uint8)


@kernel
def _hash_lines(lines: U8, hashes: I64) -> None:
    at = 0
    for line in range(len(hashes)):
        hashed = EMPTY_HASH
        while get(lines, at) != NEWLINE:
            hashed = _extended(hashed, get(lines, at))
            at += 1
        put(hashes, line, hashed)
        at += 1


@kernel
def _spell(lines: U8, pieces: KeyTable, out: Cells) -> None:
    """Punctuation inside a word begins a new one."""
    continued = _extended(_extended(EMPTY_HASH, MARK), MARK)
    at = 0
    for word in range(len(out.starts) - 1):
        first = get(out.starts, word)
        count = 0
        starts_word = True
        while get(lines, at) != NEWLINE:
            piece, end = _longest(lines, at, EMPTY_HASH if starts_word else continued, pieces)
            if piece < 0 and starts_word:
                # A script without spaces has few pieces that start a word.
                piece, end = _longest(lines, at, continued, pieces)
            if piece >= 0:
                put(out.columns, first + min(count, MAX_PIECES_IN_WORD), piece)
                count += 1
            starts_word = _is_punctuation(get(lines, end - 1))
            at = end
        at += 1
        if count > MAX_PIECES_IN_WORD:
            count = 0
        for cell in range(first, first + count):
            out.values[cell] = 1 / np.sqrt(count)
        put(out.starts, word + 1, first + count)


@inline
def _longest(lines: U8, start: int, hashed: int, pieces: KeyTable) -> tuple[int, int]:
    """The piece at `start` and its end. Where none fits, -1, and one byte is skipped."""
    longest = -1
    end = start + 1
    at = start
    while get(lines, at) != NEWLINE and at < start + MAX_PIECE_BYTES:
        hashed = _extended(hashed, get(lines, at))
        at += 1
        piece = find_key(pieces, hashed)
        if piece >= 0:
            longest = piece
            end = at
    return longest, end


@inline
def _extended(hashed: int, byte: int) -> int:
    return (hashed ^ byte) * HASH_PRIME


@inline
def _is_punctuation(byte: int) -> bool:
    """Whether it is ASCII, and neither a digit nor a letter."""
    is_digit = 0x30 <= byte <= 0x39
    is_letter = 0x61 <= byte | 0x20 <= 0x7A
    return byte < 0x80 and not is_digit and not is_letter
