"""Counts thousands of given words over many periods, which is quicker than merging all words."""

from collections.abc import Iterable, Sequence

import numpy as np

from ri_stream.native.arrays import I64, U8
from ri_stream.native.kernel import kernel
from ri_stream.native.ops import get
from ri_stream.sums.rows import Block
from ri_stream.text.vocabulary import NEWLINE


def tally(blocks: Iterable[Block], words: Sequence[str]) -> tuple[I64, int]:
    """The summed counts of these words, which are sorted, and of all words."""
    wanted = np.frombuffer("".join(word + "\n" for word in words).encode(), np.uint8)
    counts = np.zeros(len(words), np.int64)
    total = 0
    for block in blocks:
        _add_matches(block.utf8, block.counts, wanted, counts)
        total += int(block.counts.sum())
    return counts, total


@kernel
def _add_matches(utf8: U8, counts: I64, wanted: U8, sums: I64) -> None:
    """Walks along two sorted lists of words."""
    row = 0
    word = 0
    ours = 0  # where the row's word begins in `utf8`
    theirs = 0  # and the wanted word in `wanted`
    while row < len(counts) and word < len(sums):
        at = 0
        while get(utf8, ours + at) == get(wanted, theirs + at) and get(utf8, ours + at) != NEWLINE:
            at += 1
        order = get(utf8, ours + at) - get(wanted, theirs + at)
        if order == 0:
            sums[word] += counts[row]
        if order <= 0:
            while get(utf8, ours + at) != NEWLINE:
                at += 1
            row += 1
            ours += at + 1
        else:
            while get(wanted, theirs + at) != NEWLINE:
                at += 1
            word += 1
            theirs += at + 1
