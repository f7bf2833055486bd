"""The character n-grams of a vocabulary, each with the words that contain it.

An entry is one integer: an n-gram's hash in the high bits, and a word's number in the low ones.
So one sort groups them, and it runs in place, in a scratch file.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import I32, I64
from ri_stream.native.kernel import kernel
from ri_stream.native.ops import get, put
from ri_stream.snapshot.linalg.dense import mapped

BOUNDARY = "\n"  # counts as a character at each end of a word; no token contains it
MULTIPLIER = 0x5851F42D4C957F2D
BLOCK_WORDS = 4096
PART_ENTRIES = 1 << 21


class Groups(NamedTuple):
    """The n-gram with the key g is in the words at starts[g]:starts[g + 1]."""

    keys: I64
    starts: I64
    values: I64


class _Wanted(NamedTuple):
    shortest: int
    longest: int
    only_last: int  # whether an n-gram must end its word
    word_bits: int  # of an entry


def find_grams(
    words: Sequence[str], lengths: range, scratch: Path, only_last: bool = False
) -> Iterator[Groups]:
    """In parts of bounded size. A key is odd if its n-gram begins a word."""
    word_bits = len(words).bit_length()
    with TemporaryFile(dir=scratch) as file:
        for block in _entries(words, lengths, only_last):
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


def _entries(words: Sequence[str], lengths: range, only_last: bool) -> Iterator[I64]:
    wanted = _Wanted(lengths[0], lengths[-1], int(only_last), len(words).bit_length())
    for first in range(0, len(words), BLOCK_WORDS):
        text = BOUNDARY + BOUNDARY.join(words[first : first + BLOCK_WORDS]) + BOUNDARY
        characters = np.frombuffer(text.encode("utf-32-le"), np.int32)
        boundaries = np.flatnonzero(characters == ord(BOUNDARY))
        entries = np.empty(2 * len(characters) * len(lengths), np.int64)
        yield entries[: _list_entries(characters, boundaries, first, wanted, entries)]


@kernel
def _list_entries(characters: I32, boundaries: I64, first: int, wanted: _Wanted, out: I64) -> int:
    """Each word lies between two boundaries, and their numbers start at `first`."""
    hash_mask = -1 << (wanted.word_bits + 1)
    size = 0
    for word in range(len(boundaries) - 1):
        start = get(boundaries, word)
        end = get(boundaries, word + 1) + 1
        earliest = max(start, end - wanted.longest) if wanted.only_last else start
        for at in range(earliest, end - wanted.shortest + 1):
            low_bits = first + word
            if at == start:
                low_bits |= 1 << wanted.word_bits
            hashed = 0
            for last in range(at, min(at + wanted.longest, end)):
                hashed = (hashed + get(characters, last) + 1) * MULTIPLIER
                is_long_enough = last - at + 1 >= wanted.shortest
                if is_long_enough and (last == end - 1 or not wanted.only_last):
                    put(out, size, (hashed & hash_mask) | low_bits)
                    size += 1
    return size


def _first_of_equals(ordered: I64) -> I64:
    is_first = np.ones(len(ordered), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return np.flatnonzero(is_first)
