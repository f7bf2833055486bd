"""What spelling says of meaning: a character n-gram stands for the mean of the words with it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ri_stream.native.arrays import F32, I64
from ri_stream.snapshot.dense import spans, unit
from ri_stream.snapshot.sparse import Block, SparseMatrix, scratch_zeros
from ri_stream.snapshot.spelling import EDGE, Spellings

LENGTHS = (4, 5, 6)
EVEN_COUNT = 100  # at this count, contexts and spelling weigh the same
MULTIPLIER = 0x5851F42D4C957F2D


def blend(words: list[str], counts: I64, vectors: F32, scratch: Path) -> F32:
    spelt = scratch_zeros(scratch / "spelt", *vectors.shape)
    for matrix in _holders(Spellings(words)):
        matrix.add_gram_times(vectors, spelt)
    for span in spans(*vectors.shape):
        share = (EVEN_COUNT / (EVEN_COUNT + counts[span, None])).astype(np.float32)
        spelt[span] = unit((1 - share) * vectors[span] + share * unit(spelt[span]))
    return spelt


def _holders(spellings: Spellings) -> Iterator[SparseMatrix]:
    owners = np.repeat(np.arange(len(spellings.words)), spellings.lengths + 1)
    ends = (spellings.starts + spellings.lengths + 2)[owners]
    for length in LENGTHS:
        places = np.flatnonzero(np.arange(len(owners)) + length <= ends)
        hashes = np.zeros(len(places), np.int64)
        for offset in range(length):
            hashes = (hashes + spellings.letters[places + offset]) * MULTIPLIER
        order = np.argsort(hashes, kind="stable")
        _, sizes = np.unique(hashes, return_counts=True)
        values = np.repeat(sizes**-0.5, sizes).astype(np.float32)
        cells = Block(
            np.append(0, np.cumsum(sizes)), owners[places[order]].astype(np.int32), values
        )
        yield SparseMatrix(cells, len(spellings.words))


def guess(word: str, spellings: Spellings, vectors: F32, counts: I64) -> F32:
    marked = EDGE + word + EDGE
    total = np.zeros(vectors.shape[1], np.float32)
    for length in LENGTHS:
        for start in range(len(marked) - length + 1):
            if len(holders := spellings.holders(marked[start : start + length])):
                total += vectors[holders].mean(axis=0)
    return total
