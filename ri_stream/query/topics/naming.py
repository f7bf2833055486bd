"""The words and phrases that describe each group."""

from collections import defaultdict

import numpy as np

from ri_stream.native.arrays import F32
from ri_stream.query.topics.grouping import Clustering
from ri_stream.snapshot.linalg.dense import top_k
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.texts.document_terms import DocumentWords

# Function words are the most widespread terms, so those weigh less: half at this rank.
HALF_WEIGHT_RANK = 300
MIN_PHRASE_SHARE = 0.25
# One pass over the words' rows serves so many groups. Each takes a score for every word.
GROUPS_AT_ONCE = 32


def typical_words(snapshot: Snapshot, groups: Clustering, n: int) -> list[list[str]]:
    """For each group of words, the `n` that are nearest to its mean."""
    lists = []
    for label, size in enumerate(groups.sizes.tolist()):
        typical = top_k(groups.scores(label), min(n, size))
        lists.append([snapshot.index_to_key[at] for at in typical])
    return lists


def telling_words(terms: DocumentWords, groups: Clustering, n: int) -> list[list[str]]:
    """For each group of documents, the `n` words that most weigh more in it than in the rest."""
    sizes = groups.sizes.astype(np.float32)[:, None]
    other_sums = groups.sums.sum(axis=0) - groups.sums
    other_sizes = np.maximum(sizes.sum() - sizes, 1)
    directions = groups.sums / sizes - other_sums / other_sizes
    weights = _word_weights(terms.idf)
    lists = []
    for first in range(0, len(directions), GROUPS_AT_ONCE):
        for affinities in terms.affinities(directions[first : first + GROUPS_AT_ONCE]):
            scores = affinities * weights
            best = [at for at in top_k(scores, 2 * n).tolist() if scores[at] > 0]
            best.sort(key=lambda at: _tells_little(terms.words[at], float(weights[at])))
            lists.append([terms.words[at] for at in best[:n]])
    return lists


def with_phrases(snapshot: Snapshot, lists: list[list[str]]) -> list[list[str]]:
    """In each list, two words that are often the ends of a phrase give way to that phrase."""
    phrases_by_first_word: dict[str, list[int]] = defaultdict(list)
    for at in range(len(snapshot.phrases)):
        phrases_by_first_word[snapshot.phrases.words(at)[0]].append(at)
    joined = []
    for words in lists:
        candidates = [at for word in words for at in phrases_by_first_word[word]]
        joined.append(_joined(snapshot, words, candidates))
    return joined


def _joined(snapshot: Snapshot, words: list[str], candidates: list[int]) -> list[str]:
    phrases = snapshot.phrases
    ranks = {word: at for at, word in enumerate(words)}
    replaced: dict[str, str] = {}
    # Phrases are numbered by their counts, so the most frequent has the first choice.
    for at in sorted(candidates):
        first, *_, last = phrases.words(at)
        if last not in ranks or first in replaced or last in replaced:
            continue
        more_telling = min(first, last, key=ranks.__getitem__)
        if phrases.counts[at] >= MIN_PHRASE_SHARE * snapshot.count_of([more_telling]):
            replaced[first] = phrases.keys[at]
            replaced[last] = phrases.keys[at]
    return list(dict.fromkeys(replaced.get(word, word) for word in words))


def _word_weights(idf: F32) -> F32:
    ranks = np.searchsorted(np.sort(idf), idf, "right")
    half = min(HALF_WEIGHT_RANK, len(idf) / 50)
    weights: F32 = (ranks**2 / (ranks**2 + half**2)).astype(np.float32)
    return weights


def _tells_little(word: str, weight: float) -> bool:
    """A contraction, a bare number, or a word that is both short and widespread, as "she" is."""
    return "'" in word or word.isdecimal() or (len(word) <= 3 and weight < 0.75)
