"""Orders a collection's documents for a query."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ri_stream.native.arrays import F32, I64
from ri_stream.query.search import bm25
from ri_stream.query.search.bm25 import KeywordQuery
from ri_stream.query.search.collection import DocumentCollection
from ri_stream.query.search.segment import Mask
from ri_stream.snapshot.linalg.dense import normalize, top_k

# Each score is scaled so that its best document has 1. The cosine has the weight 1.
KEYWORD_WEIGHT = 2.0
FEEDBACK_WEIGHT = 1.0
FEEDBACK_DOCUMENTS = 5
# The best documents by estimated cosines are scored again, exactly and with feedback.
RERANKED = 1_000
# A best cosine below this is no evidence, and is not scaled up as if it were.
MIN_BEST_COSINE = 0.3


@dataclass(frozen=True)
class RankedRows:
    """The order is the same whichever page is asked for."""

    head: I64  # the best rows, in order
    scores: F32  # for the order of the others. Minus infinity leaves a row out

    @classmethod
    def of(cls, scores: F32) -> "RankedRows":
        return cls(_best(scores), scores)

    def __iter__(self) -> Iterator[int]:
        yield from self.head.tolist()
        rest = self.scores.copy()
        rest[self.head] = -np.inf
        rows = np.flatnonzero(rest > -np.inf)
        yield from rows[np.argsort(-rest[rows], kind="stable")].tolist()


def by_cosine(collection: DocumentCollection, vector: F32, allowed: Mask) -> RankedRows:
    scores = collection.estimate_cosines(vector)
    scores[~allowed] = -np.inf
    rows = _best(scores)
    cosines = collection.vectors(rows) @ vector
    return RankedRows(rows[np.argsort(-cosines, kind="stable")], scores)


def by_blend(
    collection: DocumentCollection, vector: F32 | None, keywords: KeywordQuery, allowed: Mask
) -> RankedRows:
    """The sum of BM25, the cosine, and the cosine with the best few documents by those two."""
    excluded = ~allowed
    keyword_scores = bm25.keyword_scores(collection, keywords)
    keyword_scores[excluded] = 0
    best_keyword_score = keyword_scores.max()
    if best_keyword_score:
        keyword_scores *= KEYWORD_WEIGHT / best_keyword_score
    if vector is None:
        keyword_scores[keyword_scores == 0] = -np.inf
        return RankedRows.of(keyword_scores)

    scores = collection.estimate_cosines(vector)
    scores[excluded] = -np.inf
    scores /= max(scores.max(), MIN_BEST_COSINE)
    scores += keyword_scores
    rows = _best(scores)
    if not len(rows):
        return RankedRows(rows, scores)

    vectors = collection.vectors(rows)
    exact = keyword_scores[rows] + _scaled(vectors @ vector)
    first = vectors[top_k(exact, FEEDBACK_DOCUMENTS)]
    feedback = normalize(np.arange(1, len(first) + 1, dtype=np.float32) ** -0.5 @ first)
    exact += FEEDBACK_WEIGHT * _scaled(vectors @ feedback)
    return RankedRows(rows[np.argsort(-exact, kind="stable")], scores)


def _best(scores: F32) -> I64:
    """The first rows in order, without those that are left out."""
    rows = top_k(scores, RERANKED)
    return rows[scores[rows] > -np.inf]


def _scaled(cosines: F32) -> F32:
    return cosines / np.float32(max(cosines.max(), MIN_BEST_COSINE))
