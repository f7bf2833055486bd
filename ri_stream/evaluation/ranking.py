"""What tops a list of neighbours, which a correlation over given pairs cannot see."""

from collections.abc import Iterator, Sequence

import numpy as np

from ri_stream.evaluation.score import EvaluationScore, accuracy, mean
from ri_stream.native.arrays import F32, I64
from ri_stream.query.neighbours import ranking_weights
from ri_stream.snapshot.linalg.dense import spans
from ri_stream.snapshot.vectors import WordVectors

KIND = "ranking"
TOP = 10
SCORES_AT_ONCE = 1 << 24


def ranking_scores(vectors: WordVectors, pairs: Sequence[I64 | None]) -> list[EvaluationScore]:
    """Where each word of a pair stands among all the neighbours of the other.

    A pair is two indexes, or None if it is not covered.
    """
    covered = [pair for pair in pairs if pair is not None and pair[0] != pair[1]]
    flipped = [pair[::-1] for pair in covered]
    both_ways = np.array(covered + flipped, np.int64).reshape(-1, 2)
    ranks = list(_ranks(vectors, both_ways))
    total = 2 * len(pairs)
    in_top = [rank <= TOP for rank in ranks]
    uncovered = [None] * (total - len(ranks))
    return [
        accuracy(f"partner in top {TOP}", KIND, in_top + uncovered),
        mean("reciprocal rank", KIND, [1 / rank for rank in ranks], total),
    ]


def _ranks(vectors: WordVectors, pairs: I64) -> Iterator[int]:
    """The second word's rank, from 1, among the neighbours of the first. It loses every tie."""
    counts = vectors.counts
    for word, cosines in _all_cosines(vectors, np.unique(pairs[:, 0])):
        count = None if counts is None else int(counts[word])
        scores = cosines * ranking_weights(vectors, count)
        scores[word] = -np.inf
        partners = pairs[pairs[:, 0] == word, 1]
        for partner in partners:
            yield int(np.count_nonzero(scores >= scores[partner]))


def _all_cosines(vectors: WordVectors, words: I64) -> Iterator[tuple[int, F32]]:
    """Each of the words, and its cosines with every word. Memory is bounded."""
    step = max(1, SCORES_AT_ONCE // max(1, len(vectors)))
    for start in range(0, len(words), step):
        asked = words[start : start + step]
        queries = vectors.unit_rows(asked)
        blocks = spans(len(vectors), vectors.vector_size)
        cosines = np.hstack([queries @ vectors.unit_rows(block).T for block in blocks])
        yield from zip(asked.tolist(), cosines, strict=True)
