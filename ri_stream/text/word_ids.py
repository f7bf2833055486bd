"""A hash table that gives each new word the next id. The empty word has id 0.

It uses open addressing with linear probing. A slot is two 64-bit numbers: the head has a word's
first eight bytes, and the tail has its next five above its id. A word's newline counts as one of
its bytes, so most words are compared without reading anything but their slot.
"""

import os
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import copy_bytes, folded_product, get, load64, prefetch, put, shift_right
from ri_stream.text.vocabulary import NEWLINE, PADDING, Vocabulary

# Words are looked up in groups, so that their cache misses overlap.
WORDS_AT_ONCE = 128
KEY_BYTES = 13
ID_BITS = 24
MAX_SPARE_ROOM = 1 << 15
# 2**64 divided by the golden ratio, as a signed number.
MULTIPLIER = 0x9E3779B97F4A7C15 - 2**64
# Random, so that no text can be written to collide. Ids follow the order of the words alone.
SALT = int.from_bytes(os.urandom(8), signed=True)
# For each size of a key, the bits of its head and of its tail.
KEY_MASKS = (np.arange(16) < np.arange(KEY_BYTES + 1)[:, None]).astype(np.uint8).reshape(-1) * 255


class WordIdTable(NamedTuple):
    utf8: U8  # the words, as in a `Vocabulary`
    starts: I32
    slots: I64
    salt: int  # a kernel would have a global compiled into it

    @classmethod
    def allocate(cls, words: int, size: int) -> "WordIdTable":
        """A table for at least so many words, of so many bytes in all."""
        capacity = 1 << max(words, 2 * WORDS_AT_ONCE).bit_length()
        assert capacity <= 1 << ID_BITS, "the limit on a record's size rules this out"
        utf8 = np.empty(size + PADDING, np.uint8)
        starts = np.empty(capacity + 2, np.int32)
        # The empty word.
        utf8[0] = NEWLINE
        starts[0] = 0
        starts[1] = 1
        # At most half of the slots are ever used.
        slots = np.zeros(2 * 2 * capacity, np.int64)
        return cls(utf8, starts, slots, SALT)

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> "WordIdTable":
        """A table to look words up in, with the vocabulary's ids."""
        # The spare room makes it quick to find that a word is missing.
        room = len(vocabulary) + min(3 * len(vocabulary), MAX_SPARE_ROOM)
        table = cls.allocate(room, len(vocabulary.utf8))
        table.add(vocabulary, 0)
        return table

    def find(self, vocabulary: Vocabulary) -> I32:
        """The id of each of `vocabulary.words()`, or 0 if the table lacks it."""
        ids = np.empty(len(vocabulary), np.int32)
        _find_words(vocabulary.utf8, vocabulary.starts[1:], self, ids)
        return ids

    def add(self, vocabulary: Vocabulary, words: int) -> tuple[I32, int]:
        """Returns the ids of a vocabulary's ids, and how many words the table then knows."""
        ids = np.empty(len(vocabulary) + 1, np.int32)
        return ids, _add_words(vocabulary.utf8, vocabulary.starts, self, words, ids)

    def vocabulary(self, words: int) -> Vocabulary:
        starts = self.starts[: words + 2].copy()
        return Vocabulary(self.utf8[: starts[-1] + PADDING].copy(), starts)


@kernel
def _add_words(source: U8, edges: I32, table: WordIdTable, words: int, ids: I32) -> int:
    """As `assign_ids`, for any number of words."""
    for first in range(0, len(ids), WORDS_AT_ONCE):
        end = min(first + WORDS_AT_ONCE, len(ids))
        words = assign_ids(source, edges[first : end + 1], table, words, ids[first:end])
    return words


@kernel
def _find_words(source: U8, edges: I32, table: WordIdTable, ids: I32) -> None:
    """As `find_ids`, for any number of words."""
    for first in range(0, len(ids), WORDS_AT_ONCE):
        end = min(first + WORDS_AT_ONCE, len(ids))
        find_ids(source, edges[first : end + 1], table, ids[first:end])


@inline
def emptied(table: WordIdTable, words: int) -> WordIdTable:
    """The table without words, and with only as many slots as so many words need."""
    size = 2
    while size <= 2 * words:
        size *= 2
    slots = table.slots[:size]
    for at in range(size):
        put(slots, at, 0)
    return WordIdTable(table.utf8, table.starts, slots, table.salt)


@inline
def assign_ids(source: U8, edges: I32, table: WordIdTable, words: int, ids: I32) -> int:
    """Fills in the ids of the words between the edges, and adds those that are new.

    The table knows `words` words before the call. Returns how many it knows now.
    """
    _fetch_slots(source, edges, table, ids)
    for number in range(len(ids)):
        start = get(edges, number)
        end = get(edges, number + 1)
        size = end - start
        if size == 1:  # The empty word is only its newline.
            put(ids, number, 0)
            continue
        id, slot = _probe(source, start, end, table, get(ids, number))
        if id == 0:
            words += 1
            id = words
            head, tail = _key(source, start, end)
            put(table.slots, slot, head)
            put(table.slots, slot + 1, tail | id)
            copy_bytes(table.utf8, get(table.starts, id), source, start, size)
            put(table.starts, id + 1, get(table.starts, id) + size)
        put(ids, number, id)
    return words


@inline
def find_ids(source: U8, edges: I32, table: WordIdTable, ids: I32) -> None:
    """Fills in the ids of the words between the edges, with 0 for one that the table lacks."""
    _fetch_slots(source, edges, table, ids)
    for number in range(len(ids)):
        id, _ = _probe(source, get(edges, number), get(edges, number + 1), table, get(ids, number))
        put(ids, number, id)


@inline
def _fetch_slots(source: U8, edges: I32, table: WordIdTable, first_slots: I32) -> None:
    """Finds the slot at which each word's search begins, and asks for its memory."""
    for number in range(len(first_slots)):
        hashed = _hash(source, get(edges, number), get(edges, number + 1), table.salt)
        slot = _wrapped(hashed, table)
        prefetch(table.slots, slot)
        put(first_slots, number, slot)


@inline
def _probe(source: U8, start: int, end: int, table: WordIdTable, slot: int) -> tuple[int, int]:
    """A word's id and its slot, or else 0 and the free slot where it would be."""
    head, tail = _key(source, start, end)
    while get(table.slots, slot) != 0:
        # If the tails are equal, only the id is left.
        id = get(table.slots, slot + 1) ^ tail
        differences = (get(table.slots, slot) ^ head) | shift_right(id, ID_BITS)
        if differences == 0:
            if end - start <= KEY_BYTES:
                return id, slot
            if _same_after_key(source, start, end, table.utf8, get(table.starts, id)):
                return id, slot
        slot = _wrapped(slot + 2, table)
    return 0, slot


@inline
def _wrapped(place: int, table: WordIdTable) -> int:
    """An even place within the slots."""
    return place & (len(table.slots) - 2)


@inline
def _key(source: U8, start: int, end: int) -> tuple[int, int]:
    """The head and the tail of a word's slot, with zeros after its end and for its id."""
    masks = 16 * min(end - start, KEY_BYTES)
    head = load64(source, start) & load64(KEY_MASKS, masks)
    tail = load64(source, start + 8) & load64(KEY_MASKS, masks + 8)
    return head, tail << ID_BITS


@inline
def _hash(source: U8, start: int, end: int, salt: int) -> int:
    head, tail = _key(source, start, end)
    mixed = folded_product(head ^ salt, tail ^ MULTIPLIER)
    # The rest of a long word is taken from its end, eight bytes at a time.
    while end - start > KEY_BYTES:
        end -= 8
        mixed = folded_product(mixed ^ load64(source, end), MULTIPLIER)
    return mixed


@inline
def _same_after_key(source: U8, start: int, end: int, utf8: U8, other: int) -> bool:
    """Compares forwards from the key, so that it stops within a word that is shorter."""
    size = end - start
    at = KEY_BYTES
    while at + 8 < size:
        if load64(source, start + at) != load64(utf8, other + at):
            return False
        at += 8
    return load64(source, end - 8) == load64(utf8, other + size - 8)
