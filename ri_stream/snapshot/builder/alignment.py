"""Keeps a table of vectors in one space, by rotating each new version onto lasting anchors.

An SVD gives its vectors in arbitrary coordinates. A rotation (orthogonal Procrustes) puts them in
those of the space, and changes no cosine among them.

Fitting each snapshot to the one before would add up the errors of the fits, and the space would
turn. So a word's anchor is the vector that it had when it became frequent, and stays so. Anchors
only ever gain multiples of the newest vectors. That does not change the best rotation of those
vectors, so the same text gives the same vectors again, and a small change gives a small move.
"""

import functools
import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ri_stream.native.arrays import F32, I64
from ri_stream.snapshot.linalg.dense import normalize, top_k

# About this many words decide a fit. With more, the most frequent ones keep their places less well.
FREQUENT_WORDS = 1100
MIN_WORDS_PER_DIMENSION = 1.5
# A word's weight falls with this power of its rank, once it is beyond the frequent words.
WEIGHT_EXPONENT = 4
# As multiples of the frequent words: how many words gain weight, and how many anchors are kept.
WEIGHTED_WORDS = 2.25
MAX_ANCHORS = 4.5

# Two tables cannot be compared if neither has this share of the other's frequent words.
MIN_SHARED = 0.1
# Nor if the cosines among those words correlate less than this. It takes many words to tell.
MIN_CORRELATION = 0.1
MIN_WORDS_TO_CORRELATE = 300

# The original of a restored index may have gone on, and gained anchors that the copy lacks. While
# the copy's anchors cover this share of its frequent words, the two stay within a cosine of 0.9.
MIN_COVERED = 0.8
# The weight of what a copy adds while it catches up. It only settles directions that are free.
CATCH_UP_WEIGHT = 0.01
OUTGROWN = "the index was restored, split or merged, and has outgrown the text that it had then"


@dataclass(frozen=True)
class NamedVectors:
    names: list[str]
    vectors: F32

    @classmethod
    def empty(cls) -> Self:
        return cls([], np.empty((0, 0), np.float32))

    def take(self, indexes: I64) -> Self:
        names = [self.names[at] for at in indexes.tolist()]
        return type(self)(names, self.vectors[indexes])


@dataclass(frozen=True)
class TableReference:
    """What a table's next version needs to know of the earlier ones."""

    # The length of an anchor is its weight in the fit. Without any, `latest` takes their place.
    anchors: NamedVectors
    latest: NamedVectors  # the frequent words of the last version, the most frequent first

    @classmethod
    def empty(cls) -> Self:
        return cls(NamedVectors.empty(), NamedVectors.empty())


@dataclass(frozen=True)
class VectorTable:
    """A new version of a table, which need not be in memory."""

    names: Sequence[str]
    order: I64  # indexes of the names, the most frequent first
    rows: Callable[[I64], F32]  # the vectors at some indexes, of any length
    # Names with an anchor that have become too rare for the table, but have not been erased. They
    # keep their anchors for their return. In a small window of text most words come and go.
    rare_names: Collection[str] = ()

    def may_name(self, name: str) -> bool:
        return name in self._index_of or name in self.rare_names

    def shared_with(self, earlier: NamedVectors) -> tuple[NamedVectors, F32]:
        """Those of the earlier vectors whose names this table has, and its own unit vectors."""
        found = [self._index_of.get(name, -1) for name in earlier.names]
        indexes = np.array(found, np.int64)
        shared = np.flatnonzero(indexes >= 0)
        return earlier.take(shared), normalize(self.rows(indexes[shared]))

    def most_frequent(self, count: int) -> NamedVectors:
        indexes = self.order[:count]
        names = [self.names[at] for at in indexes.tolist()]
        return NamedVectors(names, normalize(self.rows(indexes)))

    @functools.cached_property
    def _index_of(self) -> dict[str, int]:
        return dict(zip(self.names, itertools.count()))


@dataclass(frozen=True)
class Alignment:
    rotation: F32  # from the table's columns to the dimensions of the space
    is_fitted: bool  # if not, the rotation only pads the vectors with zeros
    anchors: NamedVectors  # for the next version
    why_incomparable: str | None  # if set, the space needs a new id, and the anchors are new


def align(
    table: VectorTable, reference: TableReference, dimensions: int, is_catching_up: bool = False
) -> Alignment:
    """Fits a table to its reference, which is empty for the first version.

    The new anchors name only the table's words and its rare ones, so an erased word leaves them.
    """
    frequent = table.most_frequent(_weighted_count(dimensions))
    anchors = _anchors_of(reference, dimensions)
    is_kept = [table.may_name(name) for name in anchors.names]
    anchors = anchors.take(np.flatnonzero(is_kept))
    targets, vectors = table.shared_with(anchors)
    rotation = fit_rotation(vectors, targets.vectors, dimensions)
    is_fitted = bool(targets.names)

    why_incomparable = _why_incomparable(table, frequent, reference.latest, dimensions)
    is_uncovered = is_catching_up and _covered(frequent, anchors, dimensions) < MIN_COVERED
    if is_uncovered and not why_incomparable:
        why_incomparable = OUTGROWN
    weights = _weights(len(frequent.names), dimensions)
    if why_incomparable:
        anchors = NamedVectors.empty()
    elif is_catching_up:
        weights *= CATCH_UP_WEIGHT
    rotated = NamedVectors(frequent.names, frequent.vectors @ rotation)
    return Alignment(rotation, is_fitted, _extended(anchors, rotated, weights), why_incomparable)


def fit_rotation(new: F32, old: F32, dimensions: int) -> F32:
    """The matrix with orthonormal rows that takes the rows of `new` nearest to those of `old`.

    It has `dimensions` columns, however few `new` has. So vectors keep their length while a young
    index has too little text for its rank.
    """
    if not len(new) or old.shape[1] > dimensions:
        return np.eye(new.shape[1], dimensions, dtype=np.float32)
    product = np.zeros((new.shape[1], dimensions))
    product[:, : old.shape[1]] = new.T @ old
    left, _, right = np.linalg.svd(product, full_matrices=False)
    rotation: F32 = (left @ right).astype(np.float32)
    return rotation


def median_cosine(new: F32, old: F32) -> float | None:
    """Of the rows that are not zero on either side. None if they cannot be compared."""
    if new.shape != old.shape:
        return None
    has_both = new.any(axis=1) & old.any(axis=1)
    if not has_both.any():
        return None
    cosines = np.einsum("ij,ij->i", normalize(new[has_both]), normalize(old[has_both]))
    return round(float(np.median(cosines)), 4)


def positions(wanted: Sequence[str], among: Sequence[str]) -> I64:
    """Where each wanted string is among the others, or -1."""
    index_of = dict(zip(among, itertools.count()))
    return np.fromiter(map(index_of.get, wanted, itertools.repeat(-1)), np.int64, len(wanted))


def _frequent_count(dimensions: int) -> float:
    return max(FREQUENT_WORDS, MIN_WORDS_PER_DIMENSION * dimensions)


def _weighted_count(dimensions: int) -> int:
    return int(WEIGHTED_WORDS * _frequent_count(dimensions))


def _weights(count: int, dimensions: int) -> F32:
    """Of the most frequent words, in that order."""
    ranks = np.arange(count) / _frequent_count(dimensions)
    return (1 / (1 + ranks**WEIGHT_EXPONENT)).astype(np.float32)


def _anchors_of(reference: TableReference, dimensions: int) -> NamedVectors:
    """Formats 1 and 2 kept no anchors, so theirs start from the latest vectors."""
    anchors = reference.anchors
    if not anchors.names:
        count = min(len(reference.latest.names), _weighted_count(dimensions))
        frequent = reference.latest.take(np.arange(count))
        weights = _weights(count, dimensions)
        anchors = NamedVectors(frequent.names, weights[:, None] * frequent.vectors)
    missing = dimensions - anchors.vectors.shape[1]
    if missing < 0:  # the rank was lowered
        return NamedVectors.empty()
    return NamedVectors(anchors.names, np.pad(anchors.vectors, [(0, 0), (0, missing)]))


def _held_weights(names: list[str], anchors: NamedVectors) -> F32:
    """The weight of each name's anchor, or 0 if it has none."""
    indexes = positions(names, anchors.names)
    has_anchor = indexes >= 0
    weights = np.zeros(len(names), np.float32)
    weights[has_anchor] = np.linalg.norm(anchors.vectors[indexes[has_anchor]], axis=1)
    return weights


def _extended(anchors: NamedVectors, frequent: NamedVectors, weights: F32) -> NamedVectors:
    """Adds to each frequent word's anchor as much of its vector as the anchor lacks in weight."""
    dimensions = frequent.vectors.shape[1]
    names = list(dict.fromkeys(anchors.names + frequent.names))
    vectors = np.zeros((len(names), dimensions), np.float32)
    if anchors.names:
        vectors[: len(anchors.names)] = anchors.vectors
    lacking = np.maximum(weights - _held_weights(frequent.names, anchors), 0)
    indexes = positions(frequent.names, names)
    vectors[indexes] += lacking[:, None] * frequent.vectors
    # The frequent words always stay. Of the others, the weightiest do.
    priorities = np.linalg.norm(vectors, axis=1)
    priorities[indexes] = np.inf
    limit = int(MAX_ANCHORS * _frequent_count(dimensions))
    return NamedVectors(names, vectors).take(top_k(priorities, limit))


def _covered(frequent: NamedVectors, anchors: NamedVectors, dimensions: int) -> float:
    """The share of the frequent words' weight that the anchors have already."""
    # A word without a vector can never have an anchor.
    lengths = np.linalg.norm(frequent.vectors, axis=1)
    wanted = _weights(len(frequent.names), dimensions) * lengths
    if not wanted.any():
        return 1.0
    held = np.minimum(_held_weights(frequent.names, anchors), wanted)
    return float(held.sum() / wanted.sum())


def _why_incomparable(
    table: VectorTable, frequent: NamedVectors, latest: NamedVectors, dimensions: int
) -> str | None:
    """Text may change wholly over many versions, as long as each has something of the last."""
    count = int(_frequent_count(dimensions))
    earlier = latest.take(np.arange(min(count, len(latest.names))))
    shared, vectors = table.shared_with(earlier)
    share_of_earlier = len(shared.names) / max(len(earlier.names), 1)
    is_known = positions(frequent.names[:count], latest.names) >= 0
    share_of_new = np.count_nonzero(is_known) / max(len(is_known), 1)
    if max(share_of_earlier, share_of_new) < MIN_SHARED:
        return "it has too few of the frequent words of the one before"
    can_tell = len(shared.names) >= MIN_WORDS_TO_CORRELATE
    if can_tell and _correlation(vectors, shared.vectors) < MIN_CORRELATION:
        return "its frequent words are used quite otherwise than in the one before"
    return None


def _correlation(new: F32, old: F32) -> float:
    """Of the cosines among some words. Unlike the quality of a fit, it is 0 by chance."""
    words = slice(MIN_WORDS_TO_CORRELATE)
    pairs = np.triu_indices(MIN_WORDS_TO_CORRELATE, 1)
    deviations = []
    for vectors in (new[words], old[words]):
        cosines = (vectors @ vectors.T)[pairs]
        deviations.append(normalize(cosines - cosines.mean()))
    return float(deviations[0] @ deviations[1])
