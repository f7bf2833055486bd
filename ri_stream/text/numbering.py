"""A hash table that gives each new word the next number. The empty word is number 0."""

import os

import numpy as np

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline
from ri_stream.native.ops import copy_bytes, get, load64, prefetch, put, shift_right

# Ends each word. It sorts before every byte of a word.
NEWLINE = ord("\n")
# Spare bytes after an array that kernels read or write eight at a time.
SLACK = 32
# Words are looked up in groups, so that their cache misses overlap.
WORDS_AT_ONCE = 128
# A slot is 16 bytes: the first 13 of a word and its newline, and three for its number.
KEY_BYTES, NUMBER_BITS = 13, 24
SCATTER = 0x9E3779B97F4A7C15 - 2**64


class Numbering:
    def __init__(self, words: int, letters: int) -> None:
        self.room = 1 << max(words, 2 * WORDS_AT_ONCE).bit_length()
        assert self.room <= 1 << NUMBER_BITS, "the limit on a record's size rules this out"
        self.letters = np.empty(letters + SLACK, np.uint8)
        self.starts = np.empty(self.room + 2, np.int32)
        self.letters[0] = NEWLINE
        self.starts[:2] = 0, 1
        # The last element salts the hash, so that no text can be written to collide. Numbers
        # follow the order of the words alone.
        slots = np.zeros(4 * self.room + 1, np.int64)
        slots[-1] = int.from_bytes(os.urandom(7))
        self.arrays = self.letters, self.starts, slots


@inline
def number_words(
    source: U8, edges: I32, letters: U8, starts: I32, slots: I64, words: int, numbers: I32
) -> int:
    """Fills in the numbers of the words between the edges. Returns how many are known now."""
    salt, last_slot = get(slots, len(slots) - 1), len(slots) - 3
    for word in range(len(numbers)):
        slot = _hash(source, get(edges, word), get(edges, word + 1), salt) & last_slot
        prefetch(slots, slot)
        put(numbers, word, slot)
    for word in range(len(numbers)):
        start, end = get(edges, word), get(edges, word + 1)
        head, tail = _key(source, start, end)
        slot, number = get(numbers, word), 0
        while end - start > 1:
            if get(slots, slot) == 0:
                number = words = words + 1
                put(slots, slot, head)
                put(slots, slot + 1, tail | number)
                copy_bytes(letters, get(starts, number), source, start, end - start)
                put(starts, number + 1, get(starts, number) + end - start)
                break
            number = get(slots, slot + 1) ^ tail
            if get(slots, slot) ^ head | shift_right(number, NUMBER_BITS) == 0 and (
                end - start <= KEY_BYTES
                or _same_ending(source, start, end, letters, get(starts, number))
            ):
                break
            slot = slot + 2 & last_slot
        put(numbers, word, number)
    return words


@inline
def _key(source: U8, start: int, end: int) -> tuple[int, int]:
    size = min(end - start, KEY_BYTES)
    head = load64(source, start) & shift_right(-1, 8 * max(8 - size, 0))
    tail = load64(source, start + 8) & (1 << 8 * max(size - 8, 0)) - 1
    return head, tail << NUMBER_BITS


@inline
def _hash(source: U8, start: int, end: int, salt: int) -> int:
    head, tail = _key(source, start, end)
    mixed = _stir(_stir(head ^ salt) ^ tail)
    while end - start > KEY_BYTES:
        end -= 8
        mixed = _stir(mixed ^ load64(source, end))
    return shift_right(mixed * SCATTER, 32)


@inline
def _stir(value: int) -> int:
    value *= SCATTER
    return value ^ shift_right(value, 32)


@inline
def _same_ending(source: U8, start: int, end: int, letters: U8, other: int) -> bool:
    """Compares forwards from the key, so that it stops within a word that is shorter."""
    at = KEY_BYTES
    while at + 8 < end - start:
        if load64(source, start + at) != load64(letters, other + at):
            return False
        at += 8
    return load64(source, end - 8) == load64(letters, other + end - start - 8)
