"""The character n-grams of a vocabulary, each with the words that contain it.

An entry is one integer: an n-gram's hash in the high bits, and a word's number in the low ones.
So one sort groups them, and it runs in place, in a scratch file.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from ri_stream.native.arrays import I64
from ri_stream.snapshot.linalg.dense import mapped
from ri_stream.snapshot.linalg.grouping import Groups

BOUNDARY = "\n"  # counts as a character at each end of a word; no token contains it
MULTIPLIER = 0x5851F42D4C957F2D
BLOCK_WORDS = 4096
PART_ENTRIES = 1 << 21


def find_grams(
    words: Sequence[str], lengths: range, scratch: Path, only_last: bool = False
) -> Iterator[Groups]:
    """In parts of bounded size. A key is odd if its n-gram begins a word."""
    word_bits = len(words).bit_length()
    with TemporaryFile(dir=scratch) as file:
        for block in _entries(words, word_bits, lengths, only_last):
            file.write(block.data)
        entries = mapped(file, np.int64, "r+")
    entries.sort()

    word_mask = (1 << word_bits) - 1
    start = 0
    while start < len(entries):
        last = entries[min(start + PART_ENTRIES, len(entries)) - 1]
        end = int(np.searchsorted(entries, last | word_mask, "right"))
        part = entries[start:end]
        part = part[_first_of_equals(part)]  # a word may have an n-gram twice
        keys = part >> word_bits
        starts = _first_of_equals(keys)
        yield Groups(keys[starts], np.append(starts, len(part)), part & word_mask)
        start = end


def _entries(
    words: Sequence[str], word_bits: int, lengths: range, only_last: bool
) -> Iterator[I64]:
    hash_mask = -1 << (word_bits + 1)
    for first in range(0, len(words), BLOCK_WORDS):
        block = words[first : first + BLOCK_WORDS]
        sizes = np.fromiter(map(len, block), np.int64, len(block)) + 2
        text = BOUNDARY + (2 * BOUNDARY).join(block) + BOUNDARY
        characters = np.frombuffer(text.encode("utf-32-le"), np.int32)
        word_ends = np.repeat(np.cumsum(sizes), sizes)
        remaining = word_ends - np.arange(len(characters))
        low_bits = np.repeat(np.arange(first, first + len(block)), sizes)
        low_bits[characters == ord(BOUNDARY)] |= 1 << word_bits
        # For each place, the hash of the n-gram that starts there. It grows a character a time.
        hashes = np.zeros(len(characters), np.int64)
        for length in range(1, lengths.stop):
            hashes += np.roll(characters, 1 - length) + 1
            hashes *= MULTIPLIER
            if length in lengths:
                kept = np.flatnonzero(remaining == length if only_last else remaining >= length)
                yield (hashes[kept] & hash_mask) | low_bits[kept]


def _first_of_equals(ordered: I64) -> I64:
    is_first = np.ones(len(ordered), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return np.flatnonzero(is_first)
