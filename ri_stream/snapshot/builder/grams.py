"""The character n-grams of a vocabulary, each with the words that contain it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ri_stream.native.arrays import I64
from ri_stream.snapshot.linalg.grouping import Groups, group_by_key

BOUNDARY = "\n"  # counts as a character at each end of a word; no token contains it
MULTIPLIER = 0x5851F42D4C957F2D
BLOCK_WORDS = 4096


def find_grams(
    words: Sequence[str], lengths: range, scratch: Path, only_last: bool = False
) -> Iterator[Groups]:
    """In parts of bounded size. A key is odd if its n-gram begins a word."""
    starts = len(words) if only_last else sum(map(len, words))
    pairs = starts * len(lengths)
    return group_by_key(_hashed(words, lengths, only_last), pairs, scratch)


def _hashed(words: Sequence[str], lengths: range, only_last: bool) -> Iterator[tuple[I64, I64]]:
    """Blocks of the n-grams' hashes, and the numbers of their words."""
    for first in range(0, len(words), BLOCK_WORDS):
        block = words[first : first + BLOCK_WORDS]
        sizes = np.fromiter(map(len, block), np.int64, len(block)) + 2
        text = BOUNDARY + (2 * BOUNDARY).join(block) + BOUNDARY
        characters = np.frombuffer(text.encode("utf-32-le"), np.int32)
        owners = np.repeat(np.arange(first, first + len(block)), sizes)
        word_ends = np.repeat(np.cumsum(sizes), sizes)
        remaining = word_ends - np.arange(len(characters))
        is_first = characters == ord(BOUNDARY)
        # For each place, the hash of the n-gram that starts there. It grows a character a time.
        hashes = np.zeros(len(characters), np.int64)
        for length in range(1, lengths.stop):
            last_characters = np.roll(characters, 1 - length)
            hashes = (hashes + last_characters + 1) * MULTIPLIER
            if length not in lengths:
                continue
            is_kept = remaining == length if only_last else remaining >= length
            keys = (hashes[is_kept] & ~1) | is_first[is_kept]
            yield keys, owners[is_kept]
