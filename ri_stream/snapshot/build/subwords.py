"""Blends what spelling says of meaning into the vectors. docs/method.md gives the reasons.

A word's vector is mixed with three others:
- its n-grams: each 4- to 6-gram stands for the mean of the words that contain it;
- its relatives: the words that share a rare n-gram with it, as far as they are also used alike;
- its ending: the mean of the words that end as it does, which says how it is inflected.

A name is not used as its spelling suggests. So the n-grams and the ending count less for a word
whose contexts disagree with them, as far as it has been seen often enough to tell.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import F32, F64, I64
from ri_stream.native.kernel import float_kernel, inline
from ri_stream.native.ops import get
from ri_stream.snapshot.build.grams import MULTIPLIER, all_grams, endings
from ri_stream.snapshot.linalg.dense import aligned_zeros, scratch_zeros
from ri_stream.snapshot.linalg.grouping import Groups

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

TILE = 4
TINY = 1e-12
OWN_ROUNDING = 1e-4  # what is left of a sum once the only vector in it is taken out


class WordSets(NamedTuple):
    """Set s is words[starts[s]:ends[s]]."""

    starts: I64
    ends: I64
    words: I64
    weights: F32  # of the set's sum
    shares: F32  # of its words as relatives


class Spelling(NamedTuple):
    """For each word, a row of each of the two sums, and its endings."""

    grams: F32
    own_weights: F32  # how much of `grams` is the word's own vector
    relatives: F32
    endings: I64  # a row of `ending_means` for each length
    ending_means: F32


def blend(words: list[str], counts: I64, vectors: F32, scratch: Path) -> None:
    """Changes unit vectors of contexts alone in place. They no longer have length 1."""
    total = aligned_zeros(1, vectors.shape[1])[0]
    grams, relatives = (scratch_zeros(scratch, *vectors.shape) for _ in range(2))
    own_weights = np.zeros(len(words), np.float32)
    cosines = np.empty((MAX_RELATIVES + TILE) ** 2, np.float32)
    for part in all_grams(words, GRAM_LENGTHS, scratch):
        sizes = np.diff(part.starts)
        weights = np.where(part.keys & 1, PREFIX_WEIGHT, 1) * sizes ** (SIZE_EXPONENT - 1)
        own_weights += np.bincount(part.values, np.repeat(weights, sizes), len(words))
        shares = ((sizes > 1) & (sizes <= MAX_RELATIVES)) / sizes
        _add_sets(_distinct_sets(part, weights, shares), vectors, grams, relatives, total, cosines)
    ending_rows = _ending_means(words, vectors, scratch)
    _mix(Spelling(grams, own_weights, relatives, *ending_rows), counts, vectors, total)


def _ending_means(words: list[str], vectors: F32, scratch: Path) -> tuple[I64, F32]:
    """Each word's rows in a table of the common endings, and that table. Its first row is zero."""
    rows, done = np.zeros((len(words), len(ENDING_LENGTHS)), np.int64), 1
    means = scratch_zeros(scratch, rows.size // MIN_ENDING_WORDS + 1, vectors.shape[1])
    for at, length in enumerate(ENDING_LENGTHS):
        for _, starts, members in endings(words, range(length, length + 1), scratch):
            for ending in np.flatnonzero(np.diff(starts) > MIN_ENDING_WORDS):
                own = members[starts[ending] : starts[ending + 1]]
                _sum_rows(vectors, own, means[done])
                means[done] *= ENDING_WEIGHT / len(own)
                rows[own, at], done = done, done + 1
    return rows, means


def _distinct_sets(grams: Groups, weights: F64, shares: F64) -> WordSets:
    """The n-grams of a stem are mostly in the same words, which then need only one visit."""
    mixed = (grams.values + 1) * MULTIPLIER
    hashes = np.add.reduceat(mixed * (mixed >> 29 | 1), grams.starts[:-1])
    distinct, numbers = np.unique(hashes, return_inverse=True)
    chosen = np.empty(len(distinct), np.int64)
    chosen[numbers] = np.arange(len(numbers))
    # In the order of their first words, sets that share words come together, which helps the cache.
    order = np.argsort(grams.values[grams.starts[chosen]], kind="stable")
    starts, ends = grams.starts[chosen[order]], grams.starts[chosen[order] + 1]
    totals = (np.bincount(numbers, each)[order].astype(np.float32) for each in (weights, shares))
    return WordSets(starts, ends, grams.values, *totals)


@float_kernel
def _sum_rows(vectors: F32, words: I64, total: F32) -> None:
    _sum(vectors, words, total)


@inline
def _sum(vectors: F32, words: I64, total: F32) -> None:
    width = len(total)
    for k in range(width):
        total[k] = 0
    for word in words:
        source = vectors[word * width :]
        for k in range(width):
            total[k] += source[k]


@float_kernel
def _add_sets(
    sets: WordSets, vectors: F32, grams: F32, relatives: F32, total: F32, cosines: F32
) -> None:
    """Each word of a set gets the set's sum, and each other word's vector times their cosine."""
    width = len(total)
    for number in range(len(sets.weights)):
        words = sets.words[get(sets.starts, number) : get(sets.ends, number)]
        weight, share, size = sets.weights[number], sets.shares[number], len(words)
        _sum(vectors, words, total)
        for word in words:
            target = grams[word * width :]
            for k in range(width):
                target[k] += weight * total[k]
        if not share:
            continue
        stride = size + TILE
        for first in range(size):
            one = vectors[words[first] * width :]
            for second in range(0, first, TILE):
                a, b, c, d = _four(vectors, words, second, width)
                p = q = r = s = np.float32(0)
                for k in range(width):
                    p, q = p + one[k] * a[k], q + one[k] * b[k]
                    r, s = r + one[k] * c[k], s + one[k] * d[k]
                for at, cosine in enumerate((p, q, r, s), second):
                    cosines[first * stride + at] = cosines[at * stride + first] = cosine
        for first in range(size):
            own, target = cosines[first * stride :], relatives[words[first] * width :]
            own[first] = 0
            for at in range(stride):
                own[at] = share * max(own[at], np.float32(0)) if at < size else 0
            for second in range(0, size, TILE):
                a, b, c, d = _four(vectors, words, second, width)
                p, q, r, s = own[second], own[second + 1], own[second + 2], own[second + 3]
                for k in range(width):
                    target[k] += p * a[k] + q * b[k] + r * c[k] + s * d[k]


@inline
def _four(vectors: F32, words: I64, at: int, width: int) -> tuple[F32, F32, F32, F32]:
    """The vectors of four words from `at` on. Past the end, the last word is repeated."""
    last = len(words) - 1
    return (
        vectors[get(words, at) * width :],
        vectors[get(words, min(at + 1, last)) * width :],
        vectors[get(words, min(at + 2, last)) * width :],
        vectors[get(words, min(at + 3, last)) * width :],
    )


@float_kernel
def _mix(spelling: Spelling, counts: I64, vectors: F32, ending: F32) -> None:
    width, lengths = len(ending), len(spelling.endings) // max(len(counts), 1)
    for word in range(len(counts)):
        at, count, own = word * width, get(counts, word), spelling.own_weights[word]
        vector, grams, relatives = vectors[at:], spelling.grams[at:], spelling.relatives[at:]
        _sum(spelling.ending_means, spelling.endings[word * lengths :][:lengths], ending)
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
