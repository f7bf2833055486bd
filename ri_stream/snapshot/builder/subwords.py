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

from ri_stream.native.arrays import F32, I32, I64
from ri_stream.native.kernel import float_kernel, inline
from ri_stream.native.ops import get, put
from ri_stream.native.ragged import gathered
from ri_stream.snapshot.builder.grams import MULTIPLIER, Groups, find_grams
from ri_stream.snapshot.builder.spool import take_rows
from ri_stream.snapshot.linalg.dense import for_each
from ri_stream.snapshot.linalg.products import LOOK_AHEAD, prefetch_row
from ri_stream.snapshot.linalg.sparse import Quantized, SparseMatrix, multiply, spool_quantized
from ri_stream.sums.cells import Cells

GRAM_LENGTHS = range(4, 7)
PREFIX_WEIGHT = 3.0  # of an n-gram that begins a word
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
GRAMS_AGREEMENT = 0.3
ENDING_AGREEMENT = 0.2
HALF_TRUSTED_COUNT = 50  # a word seen so often has its contexts half believed

TINY = 1e-12
OWN_ROUNDING = 1e-4  # what is left of a sum once the only vector in it is taken out
SETS_AT_ONCE = 4096


class WordSets:
    """Sets of words, each with a weight. Memory is bounded, since all of it is in scratch files."""

    def __init__(
        self, blocks: Iterable[Cells], vectors: Quantized, chosen: I64, scratch: Path
    ) -> None:
        self.members = SparseMatrix.spool(scratch, len(vectors.scales), blocks)
        self.of_words = take_rows(self.members.transposed(scratch), chosen, scratch)
        self._sums = spool_quantized(scratch, vectors.width, self.members.times(vectors))

    def sums(self, words: slice) -> F32:
        """For some of the chosen words, the weighted sum over its sets of their words' vectors."""
        return multiply(self.of_words.part(words), self._sums, self._sums.width)


class GramSets:
    """The words that share each n-gram of the chosen words, and what a word's n-grams weigh."""

    def __init__(self, words: list[str], vectors: Quantized, chosen: I64, scratch: Path) -> None:
        self._vectors = vectors
        self._chosen = chosen
        self._is_chosen = np.zeros(len(words), bool)
        self._is_chosen[chosen] = True
        self.own_weights = np.zeros(len(words), np.float32)  # of all a word's n-grams
        self.unshared_weights = np.zeros(len(words), np.float32)  # of those that only it has
        self._share_parts = [np.empty(0, np.float32)]
        blocks = (self._add(part) for part in find_grams(words, GRAM_LENGTHS, scratch))
        self.sets = WordSets(blocks, vectors, chosen, scratch)
        # For each set, what one of its words counts as a relative of another.
        self._shares = np.concatenate(self._share_parts)

    def relatives(self, words: slice) -> F32:
        """For some of the chosen words, the sum of their relatives, each by share and cosine."""
        sets = self.sets.of_words.part(words)
        listed = Cells.allocate(len(sets.starts) - 1, len(sets.columns) * MAX_RELATIVES)
        places = np.zeros(len(self.own_weights), np.int32)
        _list_relatives(sets, self.sets.members.cells, self._shares, places, listed)
        _weigh_by_cosine(self._chosen[words], self._vectors, listed)
        return multiply(listed.trimmed(), self._vectors, self._vectors.width)

    def _add(self, grams: Groups) -> Cells:
        """Takes note of the n-grams' weights, and returns the shared sets of chosen words."""
        words = len(self.own_weights)
        sizes = np.diff(grams.starts)
        is_prefix = grams.keys & 1
        weights = np.where(is_prefix, PREFIX_WEIGHT, 1) * sizes ** (SIZE_EXPONENT - 1)
        self.own_weights += np.bincount(grams.values, np.repeat(weights, sizes), words)
        unshared = np.flatnonzero(sizes == 1)
        only_words = grams.values[grams.starts[unshared]]
        self.unshared_weights += np.bincount(only_words, weights[unshared], words)

        has_chosen = np.logical_or.reduceat(self._is_chosen[grams.values], grams.starts[:-1])
        needed = np.flatnonzero(has_chosen & (sizes > 1))
        gram_of_set, set_of_gram = _distinct(grams, needed)
        gram_shares = np.where(sizes[needed] <= MAX_RELATIVES, 1 / sizes[needed], 0)
        self._share_parts.append(np.bincount(set_of_gram, gram_shares).astype(np.float32))
        return _sets(grams, gram_of_set, np.bincount(set_of_gram, weights[needed]))


class Spelling(NamedTuple):
    """For each word, a row of each of the three sums."""

    grams: F32  # of those that other words have too
    own_weights: F32  # of all its n-grams
    unshared_weights: F32
    relatives: F32
    endings: F32


def blend(
    words: list[str], counts: I64, unblended: Quantized, chosen: I64, vectors: F32, scratch: Path
) -> None:
    """Blends the vectors of some words in place. They no longer have length 1.

    `unblended` has every word's unit vector from contexts alone. `vectors` has the same, unrounded,
    for the words at the ascending indexes `chosen`.
    """
    grams = GramSets(words, unblended, chosen, scratch)
    endings = WordSets(_ending_sets(words, scratch), unblended, chosen, scratch)

    def mix(span: slice) -> None:
        spelling = Spelling(
            grams=grams.sets.sums(span),
            own_weights=grams.own_weights[chosen[span]],
            unshared_weights=grams.unshared_weights[chosen[span]],
            relatives=grams.relatives(span),
            endings=endings.sums(span),
        )
        _mix(spelling, counts[chosen[span]], vectors[span], unblended.width)

    for_each(mix, grams.sets.of_words.spans(SETS_AT_ONCE))


def _ending_sets(words: list[str], scratch: Path) -> Iterator[Cells]:
    for endings in find_grams(words, ENDING_LENGTHS, scratch, only_last=True):
        sizes = np.diff(endings.starts)
        common = np.flatnonzero(sizes > MIN_ENDING_WORDS)
        yield _sets(endings, common, ENDING_WEIGHT / sizes[common])


def _distinct(grams: Groups, needed: I64) -> tuple[I64, I64]:
    """Of the needed n-grams: one for each different set of words, and the number of each one's set.

    The n-grams of a stem are mostly in the same words, which then need only one visit.
    """
    mixed = (grams.values + 1) * MULTIPLIER
    word_hashes = mixed * ((mixed >> 29) | 1)
    set_hashes = np.add.reduceat(word_hashes, grams.starts[:-1])
    distinct, numbers = np.unique(set_hashes[needed], return_inverse=True)
    examples = np.empty(len(distinct), np.int64)
    examples[numbers] = needed
    return examples, numbers


def _sets(grams: Groups, numbers: I64, weights: NDArray[Any]) -> Cells:
    """A row for each of these n-grams, with a cell for each of its words.

    The cells are the roots of the weights, since each is applied twice.
    """
    starts, places = gathered(grams.starts, numbers)
    values = np.repeat(np.sqrt(weights).astype(np.float32), np.diff(starts))
    return Cells(starts, grams.values[places].astype(np.int32), values)


@float_kernel
def _list_relatives(sets: Cells, members: Cells, shares: F32, places: I32, out: Cells) -> None:
    """For each word, lists the words of its sets once each, with the sum of those sets' shares.

    `places` begins as zeros. It notes one more than where each word was listed last.
    """
    listed = 0
    for row in range(len(sets.starts) - 1):
        row_start = listed
        for number in sets.columns[get(sets.starts, row) : get(sets.starts, row + 1)]:
            share = shares[number]
            if share == 0:
                continue
            for at in range(get(members.starts, number), get(members.starts, number + 1)):
                other = get(members.columns, at)
                place = get(places, other) - 1
                if place >= row_start:
                    out.values[np.uint64(place)] += share
                    continue
                put(out.columns, listed, other)
                out.values[np.uint64(listed)] = share
                listed += 1
                put(places, other, listed)
        put(out.starts, row + 1, listed)


@float_kernel
def _weigh_by_cosine(words: I64, vectors: Quantized, relatives: Cells) -> None:
    """Multiplies each share by its two words' cosine. `relatives` has a row for each word.

    It drops the word itself, and relatives whose cosine is not positive.
    """
    rows = len(relatives.starts) - 1
    last = get(relatives.starts, rows) - 1
    width = len(vectors.cells) // len(vectors.scales)
    kept = 0
    start = 0
    for row in range(rows):
        word = get(words, row)
        end = get(relatives.starts, row + 1)
        own_cells = vectors.cells[word * width :]
        for at in range(start, end):
            prefetch_row(vectors, get(relatives.columns, min(at + LOOK_AHEAD, last)), width)
            other = get(relatives.columns, at)
            other_cells = vectors.cells[np.uint64(other * width) :]
            dot = np.int32(0)
            for k in range(width):
                dot = np.int32(dot + np.int32(own_cells[k]) * np.int32(other_cells[k]))
            cosine = np.float32(dot) * vectors.scales[word] * vectors.scales[np.uint64(other)]
            # Every cell is written, and the next overwrites a dropped one. A branch is slower.
            put(relatives.columns, kept, other)
            relatives.values[np.uint64(kept)] = relatives.values[np.uint64(at)] * cosine
            kept += int((dot > 0) & (other != word))
        put(relatives.starts, row + 1, kept)
        start = end


@float_kernel
def _mix(spelling: Spelling, counts: I64, vectors: F32, width: int) -> None:
    for word in range(len(counts)):
        count = get(counts, word)
        vector = vectors[word * width :]
        grams = spelling.grams[word * width :]
        relatives = spelling.relatives[word * width :]
        ending = spelling.endings[word * width :]
        own_weight = spelling.own_weights[word]

        # The sum over all the word's n-grams, and then the part of it that other words gave.
        _add(grams, spelling.unshared_weights[word], vector, width)
        grams_length = _length(grams, width) + TINY
        _add(grams, -own_weight, vector, width)
        others_length = _length(grams, width) + OWN_ROUNDING * own_weight + TINY

        ending_cosine = _dot(ending, vector, width) / (_length(ending, width) + TINY)
        agreement = _dot(grams, vector, width) / others_length + ending_cosine
        fading = np.sqrt(FADING_COUNT / (FADING_COUNT + count))
        grams_gate = _gate(agreement / GRAMS_AGREEMENT, count)
        of_grams = np.float32(fading * GRAMS_WEIGHT * grams_gate / grams_length)
        evidence = _length(relatives, width) + HALF_EVIDENCE
        of_relatives = np.float32(fading * RELATIVES_WEIGHT / evidence)
        of_own = np.float32(1 + of_grams * own_weight)
        for k in range(width):
            vector[k] = of_own * vector[k] + of_grams * grams[k] + of_relatives * relatives[k]

        scale = np.float32(1 / (_length(vector, width) + TINY))
        of_ending = np.float32(_gate(np.float64(ending_cosine) / ENDING_AGREEMENT, count))
        for k in range(width):
            vector[k] = scale * vector[k] + of_ending * ending[k]


@inline
def _gate(agreement: float, count: int) -> float:
    """How much spelling counts: in full for a rare word, and as far as it agrees for others."""
    trust = count / (count + HALF_TRUSTED_COUNT)
    return 1 - trust + trust * min(max(agreement, 0.0), 1.0)


@inline
def _add(total: F32, weight: np.float32, vector: F32, width: int) -> None:
    for k in range(width):
        total[k] += weight * vector[k]


@inline
def _length(vector: F32, width: int) -> np.float32:
    return np.float32(np.sqrt(_dot(vector, vector, width)))


@inline
def _dot(one: F32, other: F32, width: int) -> np.float32:
    total = np.float32(0)
    for k in range(width):
        total += one[k] * other[k]
    return total
