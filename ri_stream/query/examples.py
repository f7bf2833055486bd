"""Examples for the page. They are found in the vectors, so they work for any text and language."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ri_stream.native.arrays import F32
from ri_stream.query.neighbours import neighbours
from ri_stream.snapshot.linalg.dense import normalize, top_k
from ri_stream.snapshot.reader import Snapshot

CANDIDATES = 1500
WORDS = 8
ANALOGIES = 4
MAX_TRIALS = 200
RELIABLE_COUNT = 1000
# Words whose neighbours are nearer than this belong to a mere list, as the months do.
BEST_CLOSENESS = 0.6


@dataclass(frozen=True)
class Examples:
    words: list[str]
    analogies: list[list[str]]  # as a is to b, so c is to d


def find_examples(snapshot: Snapshot) -> Examples:
    # The most frequent words are function words, and short words and numbers say little.
    skipped = min(len(snapshot) // 50, 150)
    frequent = snapshot.index_to_key[skipped : skipped + CANDIDATES]
    words = [word for word in frequent if len(word) > 3 and word.isalpha()]
    if not words:
        words = frequent
    vectors = snapshot[words]
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, -1)
    subjects = itertools.islice(_subjects(snapshot, words, vectors, cosines), WORDS)
    analogies = itertools.islice(_analogies(snapshot, words, vectors, cosines), ANALOGIES)
    return Examples(list(subjects), list(analogies))


def _subjects(snapshot: Snapshot, words: list[str], vectors: F32, cosines: F32) -> Iterator[str]:
    """Frequent words that have close neighbours and few inflections, and differ from each other."""
    closeness = _mean_of_largest(cosines, 12)
    # A word that is near the most frequent ones is likely to be a function word too.
    generality = _mean_of_largest(vectors @ snapshot.vectors[:60].T, 3)
    stems = Counter(word[:5] for word in snapshot.index_to_key[:20_000])
    inflections = np.log([stems[word[:5]] for word in words])
    rows = [snapshot.key_to_index[word] for word in words]
    rarity = np.log(np.maximum(RELIABLE_COUNT / snapshot.counts[rows], 1))
    scores = -abs(closeness - BEST_CLOSENESS) - generality - 0.04 * inflections - 0.1 * rarity
    overlap = np.zeros(len(words))  # each word's highest cosine with one that was chosen
    for _ in words:
        best = int(np.argmax(scores - overlap))
        yield words[best]
        overlap = np.maximum(overlap, cosines[best])
        scores[best] = -np.inf


def _mean_of_largest(matrix: F32, n: int) -> F32:
    """Of each row."""
    means: F32 = np.sort(matrix)[:, -n:].mean(axis=1)
    return means


def _analogies(
    snapshot: Snapshot, words: list[str], vectors: F32, cosines: F32
) -> Iterator[list[str]]:
    """Two pairs of neighbours whose differences are parallel, if the query gives that answer."""
    nearest = np.argsort(-cosines)[:, :2]
    mutual = [(a, b) for a, row in enumerate(nearest) for b in row if a in nearest[b]]
    pairs = np.array(mutual, np.int64).reshape(-1, 2)
    firsts, seconds = pairs.T
    differences = normalize(vectors[seconds] - vectors[firsts])
    # Each two pairs are scored once, and only if they share no word.
    scores = np.triu(differences @ differences.T)
    share_a_word = (pairs[:, None, :, None] == pairs[None, :, None, :]).any(axis=(2, 3))
    scores[share_a_word] = 0
    scores[firsts >= seconds] = 0
    used: set[str] = set()
    for at in top_k(scores.ravel(), MAX_TRIALS).tolist():
        one, other = divmod(at, len(pairs))
        four = [words[place] for place in (*pairs[one], *pairs[other])]
        a, b, c, d = four
        if len(set(four) - used) == 4:
            answers = neighbours(snapshot, [b, c], [a], n=1).neighbours
            if [answer.word for answer in answers] == [d]:
                used.update(four)
                yield four
