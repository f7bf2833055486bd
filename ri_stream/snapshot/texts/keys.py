"""A hash table from 64-bit keys to their places in a list, for kernels."""

from typing import NamedTuple, Self

import numpy as np

from ri_stream.native.arrays import I32, I64
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, put, shift_right

MULTIPLIER = 0x9E3779B97F4A7C15 - 2**64
# Most keys that are looked up are missing, and an empty slot tells that at once.
SLOTS_A_KEY = 4


class KeyTable(NamedTuple):
    keys: I64  # after a spare one, which an empty slot points to
    slots: I32  # the place of a key in `keys`

    @classmethod
    def of(cls, keys: I64) -> Self:
        size = 1 << (SLOTS_A_KEY * len(keys)).bit_length()
        table = cls(np.append(0, keys), np.zeros(size, np.int32))
        _fill(table)
        return table


@inline
def has_keys(table: KeyTable) -> bool:
    return len(table.keys) > 1


@inline
def find_key(table: KeyTable, key: int) -> int:
    """Its place, or -1."""
    return get(table.slots, _slot_of(table, key)) - 1


@inline
def _slot_of(table: KeyTable, key: int) -> int:
    """The slot that has the key, or else the empty one where it would be."""
    last_slot = len(table.slots) - 1
    slot = shift_right(key * MULTIPLIER, 40) & last_slot
    while True:
        place = get(table.slots, slot)
        # One test for both, since no processor can predict which of them ends the search.
        if min(np.uint64(place), np.uint64(get(table.keys, place) ^ key)) == 0:
            return slot
        slot = (slot + 1) & last_slot


@kernel
def _fill(table: KeyTable) -> None:
    for place in range(1, len(table.keys)):
        put(table.slots, _slot_of(table, get(table.keys, place)), place)
