"""Blends what spelling says of meaning into the vectors. docs/method.md gives the reasons.

A word's vector is mixed with three others:
- its n-grams: each 4- to 6-gram stands for the mean of the words that contain it;
- its relatives: the words that share a rare n-gram with it, as far as they are also used alike;
- its ending: the mean of the words that end as it does, which says how it is inflected.

A name is not used as its spelling suggests. So the n-grams and the ending count less for a word
whose contexts disagree with them, as far as it has been seen often enough to tell.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F32, I64
from ri_stream.native.kernel import float_kernel, inline
from ri_stream.native.ops import get, put
from ri_stream.parallel import ordered_map
from ri_stream.snapshot.builder.grams import MULTIPLIER, find_grams
from ri_stream.snapshot.linalg.dense import spans
from ri_stream.snapshot.linalg.grouping import Groups
from ri_stream.snapshot.linalg.products import LOOK_AHEAD, prefetch_row
from ri_stream.snapshot.linalg.sparse import Quantized, SparseMatrix, multiply, spool_quantized
from ri_stream.sums.cells import Cells

GRAM_LENGTHS = range(4, 7)
PREFIX_WEIGHT = 3.0
SIZE_EXPONENT = 0.5  # the mean of many words is short, but sure
GRAMS_WEIGHT = 0.78

MAX_RELATIVES = 100  # an n-gram in more words than this is no stem
RELATIVES_WEIGHT = 0.5
HALF_EVIDENCE = 0.5  # relatives whose sum is this long get half of their weight

FADING_COUNT = 400  # n-grams and relatives count less and less for words seen more often

ENDING_LENGTHS = range(2, 5)
MIN_ENDING_WORDS = 30
ENDING_WEIGHT = 1 / len(ENDING_LENGTHS)

# The cosines with a word's contexts from which its spelling counts in full.
GRAMS_AGREEMENT, ENDING_AGREEMENT = 0.3, 0.2
HALF_TRUSTED_COUNT = 50

TINY = 1e-12
OWN_ROUNDING = 1e-4  # what is left of a sum once the only vector in it is taken out
SETS_AT_ONCE = 4096


class WordSets:
    """Sets of words, each with a weight. Memory is bounded, since all of it is in scratch files."""

    def __init__(self, blocks: Iterable[Cells], vectors: Quantized, scratch: Path) -> None:
        self.members = SparseMatrix.spool(scratch, len(vectors.scales), blocks)
        self.of_words = self.members.transposed(scratch)
        self._sums = spool_quantized(scratch, vectors.width, self.members.times(vectors))

    def sums(self, words: slice) -> F32:
        """For each word, the weighted sum over its sets of their words' vectors."""
        return multiply(self.of_words.part(words), self._sums, self._sums.width)


class Spelling(NamedTuple):
    """For each word, a row of each of the three sums."""

    grams: F32  # of those that other words have too
    own_weights: F32  # of all its n-grams
    unshared_weights: F32
    relatives: F32
    endings: F32


def blend(words: list[str], counts: I64, vectors: F32, scratch: Path) -> None:
    """Changes unit vectors of contexts alone in place. They no longer have length 1."""
    width = vectors.shape[1]
    before = spool_quantized(scratch, width, (vectors[span] for span in spans(*vectors.shape)))
    own, unshared = np.zeros((2, len(words)), np.float32)
    share_parts: list[F32] = []

    def gram_sets() -> Iterator[Cells]:
        for part in find_grams(words, GRAM_LENGTHS, scratch):
            sizes = np.diff(part.starts)
            weights = np.where(part.keys & 1, PREFIX_WEIGHT, 1) * sizes ** (SIZE_EXPONENT - 1)
            own[:] += np.bincount(part.values, np.repeat(weights, sizes), len(words))
            alone = np.flatnonzero(sizes == 1)
            unshared[:] += np.bincount(part.values[part.starts[alone]], weights[alone], len(words))
            first, numbers = _distinct(part)
            shared = sizes[first] > 1
            shares = np.bincount(numbers, (sizes <= MAX_RELATIVES) / sizes)
            share_parts.append(shares[shared].astype(np.float32))
            yield _sets(part, first[shared], np.bincount(numbers, weights)[shared])

    def ending_sets() -> Iterator[Cells]:
        for part in find_grams(words, ENDING_LENGTHS, scratch, only_last=True):
            sizes = np.diff(part.starts)
            common = np.flatnonzero(sizes > MIN_ENDING_WORDS)
            yield _sets(part, common, ENDING_WEIGHT / sizes[common])

    grams, ends = (WordSets(sets, before, scratch) for sets in (gram_sets(), ending_sets()))
    shares = np.concatenate(share_parts)

    def mix(span: slice) -> None:
        sets = grams.of_words.part(span)
        found = Cells.allocate(len(sets.starts) - 1, len(sets.columns) * MAX_RELATIVES)
        _find_relatives(span.start, sets, grams.members.cells, shares, before, found)
        relatives = multiply(found.trimmed(), before, width)
        spelling = Spelling(grams.sums(span), own[span], unshared[span], relatives, ends.sums(span))
        _mix(spelling, counts[span], vectors[span], width)

    list(ordered_map(mix, grams.of_words.spans(SETS_AT_ONCE)))


def _distinct(grams: Groups) -> tuple[I64, I64]:
    """An n-gram for each different set of words, and the number of each n-gram's set.

    The n-grams of a stem are mostly in the same words, which then need only one visit.
    """
    mixed = (grams.values + 1) * MULTIPLIER
    hashes = np.add.reduceat(mixed * (mixed >> 29 | 1), grams.starts[:-1])
    distinct, numbers = np.unique(hashes, return_inverse=True)
    chosen = np.empty(len(distinct), np.int64)
    chosen[numbers] = np.arange(len(numbers))
    return chosen, numbers


def _sets(grams: Groups, chosen: I64, weights: NDArray[Any]) -> Cells:
    """The cells are the roots of the weights, since each is applied twice."""
    sizes = np.diff(grams.starts)[chosen]
    starts = np.append(0, np.cumsum(sizes))
    places = np.arange(starts[-1]) + np.repeat(grams.starts[chosen] - starts[:-1], sizes)
    values = np.repeat(np.sqrt(weights, dtype=np.float32), sizes)
    return Cells(starts, grams.values[places].astype(np.int32), values)


@float_kernel
def _find_relatives(
    first: int, sets: Cells, members: Cells, shares: F32, vectors: Quantized, out: Cells
) -> None:
    """For each word from `first` on, the others in its sets, with share x cosine if positive."""
    listed = 0
    for row in range(len(sets.starts) - 1):
        for number in sets.columns[get(sets.starts, row) : get(sets.starts, row + 1)]:
            share, start = shares[number], get(members.starts, number)
            for at in range(start, get(members.starts, number + 1) if share else start):
                put(out.columns, listed, get(members.columns, at))
                out.values[np.uint64(listed)] = share
                listed += 1
        put(out.starts, row + 1, listed)
    # With all of them listed, their vectors can be asked for ahead.
    width, kept, end = len(vectors.cells) // len(vectors.scales), 0, 0
    for row in range(len(sets.starts) - 1):
        word, start, end = first + row, end, get(out.starts, row + 1)
        one = vectors.cells[word * width :]
        for at in range(start, end):
            prefetch_row(vectors, get(out.columns, min(at + LOOK_AHEAD, listed - 1)), width)
            other, dot = get(out.columns, at), np.int32(0)
            two = vectors.cells[np.uint64(other * width) :]
            for k in range(width):
                dot = np.int32(dot + np.int32(one[k]) * np.int32(two[k]))
            cosine = np.float32(dot) * vectors.scales[word] * vectors.scales[np.uint64(other)]
            put(out.columns, kept, other)
            out.values[np.uint64(kept)] = out.values[np.uint64(at)] * cosine
            kept += int((dot > 0) & (other != word))
        put(out.starts, row + 1, kept)


@float_kernel
def _mix(spelling: Spelling, counts: I64, vectors: F32, width: int) -> None:
    for word in range(len(counts)):
        at, count, own = word * width, get(counts, word), spelling.own_weights[word]
        vector, grams = vectors[at:], spelling.grams[at:]
        relatives, ending = spelling.relatives[at:], spelling.endings[at:]
        unshared = spelling.unshared_weights[word]
        for k in range(width):
            grams[k] += unshared * vector[k]
        grams_length = np.sqrt(_dot(grams, grams, width)) + TINY
        for k in range(width):
            grams[k] -= own * vector[k]
        others_length = np.sqrt(_dot(grams, grams, width)) + OWN_ROUNDING * own + TINY
        ending_cosine = _dot(ending, vector, width) / (np.sqrt(_dot(ending, ending, width)) + TINY)
        agreement = _dot(grams, vector, width) / others_length + ending_cosine

        fading = np.sqrt(FADING_COUNT / (FADING_COUNT + count))
        a = fading * GRAMS_WEIGHT * _gate(agreement / GRAMS_AGREEMENT, count) / grams_length
        b = fading * RELATIVES_WEIGHT / (np.sqrt(_dot(relatives, relatives, width)) + HALF_EVIDENCE)
        of_own, of_grams, of_relatives = np.float32(1 + a * own), np.float32(a), np.float32(b)
        for k in range(width):
            vector[k] = of_own * vector[k] + of_grams * grams[k] + of_relatives * relatives[k]
        scale = np.float32(1 / (np.sqrt(_dot(vector, vector, width)) + TINY))
        of_ending = np.float32(_gate(ending_cosine / ENDING_AGREEMENT, count))
        for k in range(width):
            vector[k] = scale * vector[k] + of_ending * ending[k]


@inline
def _gate(agreement: float, count: int) -> float:
    trust = count / (count + HALF_TRUSTED_COUNT)
    return 1 - trust + trust * min(max(agreement, 0.0), 1.0)


@inline
def _dot(one: F32, other: F32, width: int) -> np.float32:
    total = np.float32(0)
    for k in range(width):
        total += one[k] * other[k]
    return total
