"""A hash table that gives each new word the next id. The empty word has id 0.

It uses open addressing with linear probing. A slot is two 64-bit numbers: the head has a word's
first eight bytes, and the tail has its next five above its id. A word's newline counts as one of
its bytes, so most words are compared without reading anything but their slot.
"""

import os
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline
from ri_stream.native.ops import copy_bytes, get, load64, prefetch, put, shift_right
from ri_stream.text.vocabulary import NEWLINE, PADDING, Vocabulary

# Words are looked up in groups, so that their cache misses overlap.
WORDS_AT_ONCE = 128
KEY_BYTES = 13
ID_BITS = 24
# 2**64 divided by the golden ratio, as a signed number.
MULTIPLIER = 0x9E3779B97F4A7C15 - 2**64


class WordIdTable(NamedTuple):
    utf8: U8  # the words, as in a `Vocabulary`
    starts: I32
    slots: I64
    # Random, so that no text can be written to collide. Ids follow the order of the words alone.
    salt: int

    @classmethod
    def allocate(cls, words: int, size: int) -> "WordIdTable":
        """A table for at least so many words, of so many bytes in all."""
        capacity = 1 << max(words, 2 * WORDS_AT_ONCE).bit_length()
        assert capacity <= 1 << ID_BITS, "the limit on a record's size rules this out"
        utf8 = np.empty(size + PADDING, np.uint8)
        starts = np.empty(capacity + 2, np.int32)
        # The empty word.
        utf8[0] = NEWLINE
        starts[:2] = 0, 1
        # At most half of the slots are ever used.
        slots = np.zeros(2 * 2 * capacity, np.int64)
        return cls(utf8, starts, slots, salt=int.from_bytes(os.urandom(7)))

    def vocabulary(self, words: int) -> Vocabulary:
        starts = self.starts[: words + 2].copy()
        return Vocabulary(self.utf8[: starts[-1] + PADDING].copy(), starts)


@inline
def assign_ids(source: U8, edges: I32, table: WordIdTable, words: int, ids: I32) -> int:
    """Fills in the ids of the words between the edges.

    The table knows `words` words before the call. Returns how many it knows now.
    """
    utf8, starts, slots, salt = table
    slot_mask = len(slots) - 2  # keeps a number even, and within the table

    # First `ids` gets each word's slot, whose memory is asked for.
    for number in range(len(ids)):
        slot = _hash(source, get(edges, number), get(edges, number + 1), salt) & slot_mask
        prefetch(slots, slot)
        put(ids, number, slot)

    for number in range(len(ids)):
        start = get(edges, number)
        end = get(edges, number + 1)
        size = end - start
        head, tail = _key(source, start, end)
        slot = get(ids, number)
        id = 0
        while size > 1:  # The empty word is only its newline.
            is_free = get(slots, slot) == 0
            if is_free:
                words += 1
                id = words
                put(slots, slot, head)
                put(slots, slot + 1, tail | id)
                copy_bytes(utf8, get(starts, id), source, start, size)
                put(starts, id + 1, get(starts, id) + size)
                break
            # If the tails are equal, only the id is left.
            id = get(slots, slot + 1) ^ tail
            differences = (get(slots, slot) ^ head) | shift_right(id, ID_BITS)
            if differences == 0 and (
                size <= KEY_BYTES or _same_after_key(source, start, end, utf8, get(starts, id))
            ):
                break
            slot = (slot + 2) & slot_mask
        put(ids, number, id)
    return words


@inline
def _key(source: U8, start: int, end: int) -> tuple[int, int]:
    """The head and the tail of a word's slot, with zeros after its end and for its id."""
    size = min(end - start, KEY_BYTES)
    head_mask = shift_right(-1, 8 * max(8 - size, 0))
    tail_mask = (1 << (8 * max(size - 8, 0))) - 1
    head = load64(source, start) & head_mask
    tail = load64(source, start + 8) & tail_mask
    return head, tail << ID_BITS


@inline
def _hash(source: U8, start: int, end: int, salt: int) -> int:
    head, tail = _key(source, start, end)
    mixed = _mix(_mix(head ^ salt) ^ tail)
    # The rest of a long word is taken from its end, eight bytes at a time.
    while end - start > KEY_BYTES:
        end -= 8
        mixed = _mix(mixed ^ load64(source, end))
    return shift_right(mixed * MULTIPLIER, 32)


@inline
def _mix(value: int) -> int:
    value *= MULTIPLIER
    return value ^ shift_right(value, 32)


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
