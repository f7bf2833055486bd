"""Phrases of three and four words, as chains of frequent pairs.

A chain alone proves nothing: `bank of` and `of york` are both frequent. The evidence is the cell
that its first word has for its last. That cell also counts other distances, the other direction
and other words in between, so it is shared out among the chains that could explain it, and a
logistic model decides whether what is left is a phrase.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F64, I64
from ri_stream.snapshot.builder.phrase_statistics import Counted, Statistics, join

MIN_SCORE = 0.3
# A chain's second and last but one words are among so many commonest neighbours of its ends.
MAX_BRANCHES = 5
MAX_ENDS = 50_000
# One for each of `Chains.features`. `python -m benchmarks.phrases DATA --fit` prints them.
WEIGHTS = np.array([2.8, 0.9, 4.6, 0.5, -1.2, -0.9, 0.6, 5.5, 4.2])
MIN_LOG_ODDS = 2.0


@dataclass(frozen=True)
class Chains:
    """Candidates of one length, and the model's evidence for each."""

    phrases: Counted
    is_associated: NDArray[np.bool_]  # whether its ends are
    features: F64


@dataclass(frozen=True)
class _Bounded:
    """Chains of one length, each with the most times that it can have occurred."""

    phrases: Counted
    links: list[F64]  # the counts of each chain's first pair, of its second, and so on
    expected: F64  # its count if each word depended only on the one before it

    @property
    def distance(self) -> int:
        """From the first word to the last."""
        return len(self.links)


def longer_phrases(statistics: Statistics) -> list[Counted]:
    """Those of three words, and those of four."""
    if len(statistics.evidence.weights) < 3:
        return []  # the window does not reach from the first word to the fourth
    found = []
    for chains in candidates(statistics):
        is_likely = chains.features @ WEIGHTS > MIN_LOG_ODDS
        found.append(chains.phrases[is_likely & chains.is_associated])
    return found


def candidates(statistics: Statistics) -> list[Chains]:
    """Those of three words, and those of four."""
    groups = [_bounded(statistics, words) for words in _linked_words(statistics)]
    found = []
    for group, shares in zip(groups, _shares_of_ends(statistics, groups), strict=True):
        scores = statistics.score(group.phrases)
        features = _features(statistics, group, scores, shares)
        found.append(Chains(group.phrases, scores > MIN_SCORE, features))
    return found


def _linked_words(statistics: Statistics) -> tuple[I64, I64]:
    """Rows of three words and of four, in which the ends are associated and each pair frequent."""
    # Numbers come in tables, where they meet at every distance.
    can_chain = ~statistics.is_number
    first, last = _likely_ends(statistics, can_chain)
    pairs = statistics.pairs[can_chain[statistics.pairs.words].all(axis=1)]
    # Words that often follow a first word, and words that often precede a last one.
    ends_of_after, after = _neighbours(first, pairs.words, pairs.counts)
    ends_of_before, before = _neighbours(last, pairs.words[:, ::-1], pairs.counts)

    # A middle word that both ends suggest is taken once.
    keys = statistics.pair_keys(ends_of_after, after), statistics.pair_keys(ends_of_before, before)
    ends, middle = np.divmod(np.unique_counts(np.concatenate(keys)).values, len(statistics.counts))
    triples = np.stack([first[ends], middle, last[ends]], axis=1)
    triples = triples[statistics.pair_count(triples[:, 0], triples[:, 1]) > 0]
    triples = triples[statistics.pair_count(triples[:, 1], triples[:, 2]) > 0]

    left, right = join(ends_of_after, ends_of_before)
    is_linked = statistics.pair_count(after[left], before[right]) > 0
    left = left[is_linked]
    right = right[is_linked]
    ends = ends_of_after[left]
    quadruples = np.stack([first[ends], after[left], before[right], last[ends]], axis=1)
    return triples, quadruples


def _likely_ends(statistics: Statistics, can_chain: NDArray[np.bool_]) -> tuple[I64, I64]:
    """The first and the last words of the pairs that meet most often at a distance."""
    ends = statistics.pairs_at(3, can_chain & ~statistics.is_function, MIN_SCORE)
    ends = ends[ends.words[:, 0] != ends.words[:, 1]]
    ends = ends[np.argsort(-ends.counts, kind="stable")[:MAX_ENDS]]
    return ends.words[:, 0], ends.words[:, 1]


def _neighbours(words: I64, pairs: I64, counts: F64) -> tuple[I64, I64]:
    """The commonest second words of the pairs that each word begins, with that word's place."""
    ordered = pairs[np.lexsort((-counts, pairs[:, 0]))]
    firsts = ordered[:, 0]
    ranks = np.arange(len(ordered)) - np.searchsorted(firsts, firsts)
    commonest = ordered[ranks < MAX_BRANCHES]
    places, found = join(words, commonest[:, 0])
    return places, commonest[found, 1]


def _bounded(statistics: Statistics, words: I64) -> _Bounded:
    """A chain is no more frequent than any two of its words at their distance."""
    length = words.shape[1]
    phrases = Counted(words, np.full(len(words), np.inf))
    for distance in range(2, length):
        for at in range(length - distance):
            first, last = phrases.words[:, [at, at + distance]].T
            counts = np.minimum(phrases.counts, statistics.count_at(distance, first, last))
            phrases = Counted(phrases.words, np.floor(counts))[counts >= statistics.min_count]

    columns = phrases.words.T
    links = [statistics.pair_count(*pair) for pair in itertools.pairwise(columns)]
    phrases = Counted(phrases.words, np.min([phrases.counts, *links], axis=0))
    inner_counts = statistics.counts[phrases.words[:, 1:-1]]
    expected = np.prod(links, axis=0) / inner_counts.prod(axis=1, dtype=float)
    return _Bounded(phrases, links, expected)


def _shares_of_ends(statistics: Statistics, groups: list[_Bounded]) -> list[F64]:
    """Each chain's part in explaining the cell of its ends, among all chains with those ends."""
    claims = []
    keys = []
    for group in groups:
        claims.append(group.expected * statistics.evidence.weights[group.distance - 1])
        ends = np.sort(group.phrases.words[:, [0, -1]])  # the cell has both directions
        keys.append(statistics.pair_keys(ends[:, 0], ends[:, 1]))
    all_claims = np.concatenate(claims)
    shares = all_claims / _group_sums(np.concatenate(keys), all_claims)
    return np.split(shares, [len(claims[0])])


def _features(statistics: Statistics, group: _Bounded, scores: F64, shares: F64) -> F64:
    """A row for each chain, with a column for each of the `WEIGHTS`."""
    words = group.phrases.words
    bound = group.phrases.counts
    first = words[:, 0]
    last = words[:, -1]
    adjacent = statistics.times_adjacent(first, last)
    features = [
        np.log(np.minimum(bound / statistics.min_count, 3)),
        np.log(shares),
        np.log(np.maximum(scores, 0.01)),
        np.log(group.expected / bound),
        # Ends that are also adjacent belong to one subject, and so meet at every distance.
        np.log1p(adjacent / bound),
        statistics.is_function[words].sum(axis=1),
        statistics.is_genitive[words[:, 1]],
        np.ones(len(words)),
    ]
    log_odds = WEIGHTS[:-1] @ features
    likely_counts = bound / (1 + np.exp(-log_odds))
    features.append(np.log(_room(statistics, group, likely_counts)))
    return np.stack(features, axis=1)


def _room(statistics: Statistics, group: _Bounded, likely_counts: F64) -> F64:
    """Likely chains that begin or end with the same pair cannot have more than its count.

    This is the share of each chain's bound that the others leave, up to 1.
    """
    words = group.phrases.words
    room = np.ones(len(words))
    for at in (0, group.distance - 1):
        keys = statistics.pair_keys(words[:, at], words[:, at + 1])
        by_others = _group_sums(keys, likely_counts) - likely_counts
        room = np.minimum(room, group.links[at] / (by_others + group.phrases.counts))
    return room


def _group_sums(keys: I64, values: F64) -> F64:
    """For each value, the sum of all that have its key."""
    _, groups = np.unique(keys, return_inverse=True)
    sums = np.bincount(groups, values).astype(float)
    return sums[groups]
