"""Phrases of three and four words, as chains of frequent pairs.

A chain alone proves nothing: `bank of` and `of york` are both frequent. The evidence is the cell
that its first word has for its last. That cell also counts other distances, the other direction
and other words in between, so it is shared out among the chains that could explain it, and a
logistic model decides whether what is left is a phrase.
"""

import numpy as np

from ri_stream.native.arrays import F64, I64
from ri_stream.snapshot.builder.phrase_statistics import Counted, Statistics, join

MIN_SCORE = 0.3
# A chain's second and last but one words are among so many commonest neighbours of its ends.
MAX_BRANCHES = 5
MAX_ENDS = 50_000
# One for each of `Chains.features`. `python -m benchmarks.phrases DATA --fit` prints them.
WEIGHTS = np.array([2.8, 0.9, 4.6, 0.5, -1.2, -0.9, 0.6, 5.5, 4.2])
MIN_LOG_ODDS = 2.0


def longer_phrases(statistics: Statistics) -> list[Counted]:
    """Those of three words, and those of four."""
    if len(statistics.evidence.weights) < 3:
        return []
    return [
        chains.phrases[(chains.features @ WEIGHTS > MIN_LOG_ODDS) & chains.is_associated]
        for chains in candidates(statistics)
    ]


class Chains:
    """Candidates of one length, and the evidence for each."""

    def __init__(self, statistics: Statistics, words: I64) -> None:
        self.statistics, self.span = statistics, words.shape[1] - 1
        pairs = [statistics.pair_count(*words[:, at : at + 2].T) for at in range(self.span)]
        apart = [
            statistics.count_at(distance, words[:, at], words[:, at + distance])
            for distance in range(2, self.span + 1)
            for at in range(self.span + 1 - distance)
        ]
        counts = np.floor(np.min([*pairs, *apart], axis=0))
        kept = counts >= statistics.min_count
        self.phrases, self.pairs = Counted(words, counts)[kept], [each[kept] for each in pairs]
        words = self.phrases.words
        # The count if each word depended only on the one before it.
        self.expected = np.prod(self.pairs, axis=0) / statistics.counts[words[:, 1:-1]].prod(
            axis=1, dtype=float
        )
        self.ends = np.sort(words[:, [0, -1]]) @ (len(statistics.counts), 1)
        self.scores = statistics.score(self.phrases)
        self.is_associated = self.scores > MIN_SCORE
        self.features = np.empty((0, len(WEIGHTS)))

    def weigh(self, share: F64) -> None:
        """`share` is each chain's part in explaining the cell of its ends."""
        statistics, words, bound = self.statistics, self.phrases.words, self.phrases.counts
        first, last, count_at = words[:, 0], words[:, -1], statistics.count_at
        adjacent = count_at(1, first, last) + count_at(1, last, first)
        features = [
            np.log(np.minimum(bound / statistics.min_count, 3)),
            np.log(share),
            np.log(np.maximum(self.scores, 0.01)),
            np.log(self.expected / bound),
            # Ends that are also adjacent belong to one subject, and so meet at every distance.
            np.log1p(adjacent / bound),
            statistics.is_function[words].sum(axis=1),
            statistics.is_genitive[words[:, 1]],
            np.ones(len(words)),
        ]
        # Likely chains that begin or end with the same pair cannot have more than its count.
        likely = bound / (1 + np.exp(-(WEIGHTS[:-1] @ features)))
        room = np.ones(len(words))
        for at in 0, self.span - 1:
            claimed = _group_sums(words[:, at : at + 2] @ (len(statistics.counts), 1), likely)
            room = np.minimum(room, self.pairs[at] / (claimed - likely + bound))
        self.features = np.stack([*features, np.log(room)], axis=1)


def candidates(statistics: Statistics) -> list[Chains]:
    # Numbers come in tables, where they meet at every distance.
    can_chain = ~statistics.is_number
    ends = statistics.pairs_at(3, can_chain & ~statistics.is_function, MIN_SCORE)
    ends = ends[ends.words[:, 0] != ends.words[:, 1]]
    first, last = ends[np.argsort(-ends.counts, kind="stable")[:MAX_ENDS]].words.T
    pairs = statistics.pairs[can_chain[statistics.pairs.words].all(axis=1)]

    at, second = _neighbours(first, pairs.words, pairs.counts)
    triples = np.stack([first[at], second, last[at]], axis=1)
    other, third = _neighbours(last, pairs.words[:, ::-1], pairs.counts)
    more = np.stack([first[other], third, last[other]], axis=1)
    triples = np.concatenate([triples, more])
    for link in 0, 1:
        triples = triples[statistics.pair_count(*triples[:, link : link + 2].T) > 0]
    left, right = join(at, other)
    linked = statistics.pair_count(second[left], third[right]) > 0
    left, right = left[linked], right[linked]
    quadruples = np.stack([first[at[left]], second[left], third[right], last[at[left]]], axis=1)

    found = [Chains(statistics, words) for words in (np.unique(triples, axis=0), quadruples)]
    weights = statistics.evidence.weights
    claims = np.concatenate([each.expected * weights[each.span - 1] for each in found])
    shares = claims / _group_sums(np.concatenate([each.ends for each in found]), claims)
    for each, share in zip(found, np.split(shares, [len(found[0].phrases)]), strict=True):
        each.weigh(share)
    return found


def _neighbours(words: I64, pairs: I64, counts: F64) -> tuple[I64, I64]:
    """The commonest second words of the pairs that each word begins, with that word's place."""
    ordered = pairs[np.lexsort((-counts, pairs[:, 0]))]
    ranks = np.arange(len(ordered)) - np.searchsorted(ordered[:, 0], ordered[:, 0])
    ordered = ordered[ranks < MAX_BRANCHES]
    places, found = join(words, ordered[:, 0])
    return places, ordered[found, 1]


def _group_sums(keys: I64, values: F64) -> F64:
    """For each value, the sum of all that have its key."""
    groups = np.unique(keys, return_inverse=True)[1]
    return np.bincount(groups, values).astype(float)[groups]
