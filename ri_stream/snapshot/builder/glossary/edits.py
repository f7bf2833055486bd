"""Finds the words of a vocabulary that are one edit apart, or that join two other words.

A word's hash is a polynomial of its characters. So the hash of each edit of a word follows from
the hash of a prefix, and no string is built. Hashes can collide, so callers compare the words.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import I32, I64
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, put, shift_right

BASE = 0x9E3779B97F4A7C15 - 2**64  # odd, so that it has an inverse modulo 2**64
INVERSE = 0xF1DE83E19937733D - 2**64
NEWLINE = ord("\n")
LAST_DIGIT = ord("9")
VOWELS = np.array([*map(ord, "aeiouy")], np.int32)
# Shorter words are one edit from too many others.
MIN_EDITED_LENGTH = 6
# Prefixes and endings have meanings of their own, so an edit leaves so many letters alone. A
# change of vowel leaves one more at each end, since it tells "macro" from "micro".
KEPT_LETTERS = 2
# Ids and codes can be near ever so many others. This bounds what is listed, for each word.
MAX_FOUND_PER_WORD = 4


class HashedWords(NamedTuple):
    characters: I32  # of all words, with a newline after each
    starts: I64  # of each word in `characters`, and the end
    hashes: I64
    slots: I32  # a hash table of each word's number plus 1. Its size is a power of two


class NearWords:
    """Words are numbered by their place in the list."""

    def __init__(self, words: Sequence[str]) -> None:
        lines = "\n".join(words) + "\n"
        characters = np.frombuffer(lines.encode("utf-32-le"), np.int32)
        starts = np.append(0, np.flatnonzero(characters == NEWLINE) + 1)
        slots = np.zeros(8 << len(words).bit_length(), np.int32)
        self._words = HashedWords(characters, starts, np.zeros(len(words), np.int64), slots)
        _hash_words(self._words)

    def edits(self) -> I64:
        """A line for each word, a place inside it, and the word that an edit there makes of it.

        An edit deletes a letter, swaps it with the next, or puts a later vowel for a vowel.
        """
        found = self._room()
        return found[: _find_edits(self._words, VOWELS, found)]

    def splits(self) -> I64:
        """A line for each word that joins two others, and those. The second is no single letter."""
        found = self._room()
        return found[: _find_splits(self._words, found)]

    def _room(self) -> I64:
        return np.empty((MAX_FOUND_PER_WORD * len(self._words.hashes), 3), np.int64)


@inline
def _first_slot(words: HashedWords, hashed: int) -> int:
    return shift_right(hashed, 32) & (len(words.slots) - 1)


@inline
def _word_with(words: HashedWords, hashed: int) -> int:
    """Its number, or -1."""
    slot = _first_slot(words, hashed)
    word = get(words.slots, slot) - 1
    while word >= 0 and get(words.hashes, word) != hashed:
        slot = (slot + 1) & (len(words.slots) - 1)
        word = get(words.slots, slot) - 1
    return word


@inline
def _append(found: I64, size: int, first: int, second: int, third: int) -> int:
    """Adds a line, unless `third` is no word or there is no room. Returns the new size."""
    if third < 0 or 3 * size == len(found):
        return size
    put(found, 3 * size, first)
    put(found, 3 * size + 1, second)
    put(found, 3 * size + 2, third)
    return size + 1


@kernel
def _hash_words(words: HashedWords) -> None:
    for word in range(len(words.hashes)):
        hashed = 0
        power = BASE
        for at in range(get(words.starts, word), get(words.starts, word + 1) - 1):
            hashed += get(words.characters, at) * power
            power *= BASE
        put(words.hashes, word, hashed)
        slot = _first_slot(words, hashed)
        while get(words.slots, slot):
            slot = (slot + 1) & (len(words.slots) - 1)
        put(words.slots, slot, word + 1)


@kernel
def _find_edits(words: HashedWords, vowels: I32, found: I64) -> int:
    size = 0
    for word in range(len(words.hashes)):
        start = get(words.starts, word)
        length = get(words.starts, word + 1) - 1 - start
        if length < MIN_EDITED_LENGTH:
            continue
        whole = get(words.hashes, word)
        prefix = 0
        power = BASE
        for place in range(length - KEPT_LETTERS):
            letter = get(words.characters, start + place)
            following = get(words.characters, start + place + 1)
            if place >= KEPT_LETTERS and length > MIN_EDITED_LENGTH:
                deleted = prefix + (whole - prefix - letter * power) * INVERSE
                size = _append(found, size, word, place, _word_with(words, deleted))
            is_inner = KEPT_LETTERS <= place < length - KEPT_LETTERS - 1
            if is_inner and letter < following:
                swapped = whole + (following - letter) * (power - power * BASE)
                size = _append(found, size, word, place, _word_with(words, swapped))
            if is_inner and place > KEPT_LETTERS:
                is_later_vowel = False
                for vowel in vowels:
                    if is_later_vowel:
                        changed = whole + (vowel - letter) * power
                        size = _append(found, size, word, place, _word_with(words, changed))
                    is_later_vowel |= vowel == letter
            prefix += letter * power
            power *= BASE
    return size


@kernel
def _find_splits(words: HashedWords, found: I64) -> int:
    size = 0
    for word in range(len(words.hashes)):
        last = get(words.starts, word + 1) - 2
        prefix = 0
        power = BASE
        inverse_power = 1
        for at in range(get(words.starts, word), last):
            prefix += get(words.characters, at) * power
            power *= BASE
            inverse_power *= INVERSE
            is_letter_left = at == last - 1 and get(words.characters, last) > LAST_DIGIT
            first = -1 if is_letter_left else _word_with(words, prefix)
            if first >= 0:
                rest = (get(words.hashes, word) - prefix) * inverse_power
                size = _append(found, size, word, first, _word_with(words, rest))
    return size
