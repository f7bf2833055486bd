"""Spells words with a teacher's word pieces. It needs neither the teacher nor its tokenizer."""

import functools
from collections.abc import Sequence

import numpy as np

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, put
from ri_stream.snapshot.texts.keys import KeyTable, find_key, has_keys
from ri_stream.sums.cells import Cells
from ri_stream.text.vocabulary import NEWLINE

# Marks a piece that continues a word, as WordPiece does.
CONTINUATION = "##"
MAX_PIECE_BYTES = 40
# A word of more pieces is a code or a hash, whose pieces mean nothing.
MAX_PIECES_IN_WORD = 8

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
        spellings = allocate_spellings(len(words))
        _spell(_as_lines(words), self.table, spellings)
        return spellings.trimmed()

    @functools.cached_property
    def table(self) -> KeyTable:
        hashes = np.empty(len(self.pieces), np.int64)
        if self.pieces:  # or the kernel need not be loaded
            _hash_lines(_as_lines(self.pieces), hashes)
        return KeyTable.of(hashes)


def allocate_spellings(words: int) -> Cells:
    return Cells.allocate(words, MAX_PIECES_IN_WORD * words + 1)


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
    at = 0
    for row in range(len(out.starts) - 1):
        at = _spell_word(lines, at, pieces, out, row)


@inline
def spell_missing(
    utf8: U8, starts: I32, pieces: KeyTable, first_number: int, numbers: I32, out: Cells
) -> None:
    """Gives each word of a vocabulary that has no number the next one, and a row of `out`."""
    if not has_keys(pieces):
        return
    row = 0
    for word in range(len(numbers)):
        if get(numbers, word) < 0:
            _spell_word(utf8, get(starts, word + 1), pieces, out, row)
            has_pieces = get(out.starts, row + 1) > get(out.starts, row)
            if has_pieces:
                put(numbers, word, first_number + row)
                row += 1


@inline
def _spell_word(lines: U8, at: int, pieces: KeyTable, out: Cells, row: int) -> int:
    """Returns where the next line begins. Punctuation inside a word begins a new one."""
    continued = _extended(_extended(EMPTY_HASH, MARK), MARK)
    first = get(out.starts, row)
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
    if count > MAX_PIECES_IN_WORD:
        count = 0
    for cell in range(first, first + count):
        out.values[cell] = 1 / np.sqrt(count)
    put(out.starts, row + 1, first + count)
    return at + 1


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
