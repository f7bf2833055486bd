"""The keyword score, in which the glossary's equivalents can stand for the query's terms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ri_stream.native.arrays import F32, I32, U8
from ri_stream.native.kernel import float_kernel
from ri_stream.query.search.collection import DocumentCollection

# A document with an equivalent ranks a little below one with the term as it was typed.
EQUIVALENT_WEIGHT = 0.8


@dataclass(frozen=True)
class Alternatives:
    """Some of the query's keys, and the lists of keys that can each stand for them."""

    typed: list[str]
    equivalents: list[list[str]]


@dataclass(frozen=True)
class KeywordQuery:
    weights: dict[str, float] = field(default_factory=dict)  # of the keys that documents have
    alternatives: list[Alternatives] = field(default_factory=list)

    def keys(self) -> set[str]:
        lists = (keys for each in self.alternatives for keys in each.equivalents)
        return set(self.weights).union(*lists)


def keyword_scores(collection: DocumentCollection, query: KeywordQuery) -> F32:
    """Each document's BM25 score, up to a factor."""
    scores = _scores(collection, query.weights)
    for alternatives in query.alternatives:
        # A document that has both a term and its equivalent counts the better one.
        own = _scores(collection, dict.fromkeys(alternatives.typed, 1))
        best = own.copy()
        typed_idf = _total_idf(collection, alternatives.typed)
        for keys in alternatives.equivalents:
            rows, weights = _having_all(collection, keys)
            idf = min(typed_idf, _total_idf(collection, keys))
            best[rows] = np.maximum(best[rows], EQUIVALENT_WEIGHT * idf * weights)
        scores += best - own
    return scores


def _scores(collection: DocumentCollection, keys: dict[str, float]) -> F32:
    scores = np.zeros(len(collection), np.float32)
    for key, weight in keys.items():
        rows, weights = collection.postings(key)
        _add_postings(rows, weights, weight * _idf(len(collection), len(rows)), scores)
    return scores


def _having_all(collection: DocumentCollection, keys: Sequence[str]) -> tuple[I32, U8]:
    """The rows that have every key, each with the lowest of their weights in it."""
    postings = sorted(map(collection.postings, keys), key=lambda each: len(each[0]))
    rows, weights = postings[0]
    for other_rows, other_weights in postings[1:]:
        places = np.searchsorted(other_rows, rows).clip(max=len(other_rows) - 1)
        is_shared = other_rows[places] == rows
        rows = rows[is_shared]
        weights = np.minimum(weights, other_weights[places])[is_shared]
    return rows, weights


def _total_idf(collection: DocumentCollection, keys: Sequence[str]) -> float:
    return sum(_idf(len(collection), collection.holders(key)) for key in keys)


def _idf(documents: int, holders: int) -> float:
    return math.log1p((documents - holders + 0.5) / (holders + 0.5))


@float_kernel
def _add_postings(rows: I32, weights: U8, factor: float, scores: F32) -> None:
    scale = np.float32(factor)
    for at in range(len(rows)):
        scores[rows[at]] += scale * np.float32(weights[at])
