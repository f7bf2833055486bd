"""How far two snapshots are apart, and how good one is."""

import statistics
from pathlib import Path

import numpy as np

from ri_stream import Snapshot, evaluation

SIMILARITY_SETS = ("wordsim353.tsv", "simlex999.tsv", "men3000.tsv")
QUERIES_AT_ONCE = 500


def rows_of(snapshot: Snapshot, words: list[str]) -> np.ndarray:
    return snapshot.unit_rows([snapshot.key_to_index[word] for word in words])


def shared_words(before: Snapshot, after: Snapshot, ranks: slice = slice(None)) -> list[str]:
    """The words of these ranks by frequency in `before` that `after` still has."""
    return [word for word in before.index_to_key[ranks] if word in after.key_to_index]


def cosines(before: Snapshot, after: Snapshot, words: list[str]) -> np.ndarray:
    """Of each word with itself."""
    return (rows_of(before, words) * rows_of(after, words)).sum(axis=1)


def found_again(before: Snapshot, after: Snapshot, words: list[str]) -> float:
    """The share of stored vectors whose nearest among all the words of `after` is their own."""
    everyone = after.unit_rows(slice(None))
    found = 0
    for start in range(0, len(words), QUERIES_AT_ONCE):
        asked = words[start : start + QUERIES_AT_ONCE]
        nearest = (rows_of(before, asked) @ everyone.T).argmax(axis=1)
        own = [after.key_to_index[word] for word in asked]
        found += np.count_nonzero(nearest == own)
    return found / len(words)


def neighbours_kept(before: Snapshot, after: Snapshot, words: list[str], queries: range) -> float:
    """The share of the top 10 among `words` that two snapshots have in common."""
    first = _top_ten(rows_of(before, words), queries)
    second = _top_ten(rows_of(after, words), queries)
    return statistics.mean(len(one & other) / 10 for one, other in zip(first, second, strict=True))


def _top_ten(vectors: np.ndarray, queries: range) -> list[set[int]]:
    scores = vectors[queries] @ vectors.T
    scores[np.arange(len(queries)), queries] = -np.inf
    return [set(row) for row in np.argpartition(-scores, 10)[:, :10].tolist()]


def quality(snapshot: Snapshot, data: Path) -> str:
    def score(name: str) -> float:
        return evaluation.evaluate(snapshot, evaluation.load(data / "eval" / name)).score

    rho = statistics.mean(score(name) for name in SIMILARITY_SETS)
    return f"mean rho {rho:.4f}, analogies {score('questions-words.txt'):.4f}"
