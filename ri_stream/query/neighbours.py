"""Nearest neighbours, as the command line, the API and the page give them."""

import bisect
import operator
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ri_stream.errors import UsageError
from ri_stream.native.arrays import F32, I64
from ri_stream.query.terms import Term, resolve
from ri_stream.snapshot.linalg.dense import normalize
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.vectors import BadQuery, WordVectors
from ri_stream.store.store import Store
from ri_stream.text.tokens import join_phrase

Ranking = Literal["confidence", "cosine"]
RANKINGS = ("confidence", "cosine")

# A rare word's cosine is mostly noise, so it is discounted by a power of the word's count.
CONFIDENCE_EXPONENT = 0.16
# The discount ends at three times the query's count, within these bounds. So a rare word keeps
# its equally rare neighbours.
TRUSTED_COUNT_RATIO = 3
MIN_TRUSTED_COUNT = 50
MAX_TRUSTED_COUNT = 1000
# Further discounts: of a phrase with an estimated vector, and of one that holds a queried word.
ESTIMATE_WEIGHT = 0.95
OVERLAP_WEIGHT = 0.75
# So many more are fetched than asked for, since some will be left out or discounted.
SPARE_WORDS = 10
SPARE_PHRASES = 50
# A word is left to its phrase, as "angeles" is, if it is seen there so much of the time.
FRAGMENT_SHARE = 0.8


@dataclass(frozen=True)
class Neighbour:
    word: str
    score: float  # the cosine, whatever the ranking
    count: int | None


@dataclass(frozen=True)
class Neighbours:
    terms: list[Term]
    neighbours: list[Neighbour]


@dataclass(frozen=True)
class Similarity:
    score: float
    terms: list[Term]


@dataclass(frozen=True)
class Completion:
    word: str
    count: int


class _Ranked(NamedTuple):
    key: float  # the cosine, discounted
    neighbour: Neighbour


def neighbours(
    vectors: WordVectors,
    plus: Sequence[str],
    minus: Sequence[str] = (),
    store: Store | None = None,
    *,
    n: int = 10,
    by: Ranking = "confidence",
    min_count: int = 0,
    guess: bool = False,
    phrases: bool | None = None,
) -> Neighbours:
    """The terms nearest to the sum of `plus` less that of `minus`.

    By default phrases are listed for one term, and in an analogy only if it holds a phrase.
    """
    added = [resolve(vectors, text, store, guess=guess) for text in plus]
    subtracted = [resolve(vectors, text, store, guess=guess) for text in minus]
    resolved = added + subtracted
    terms = [each.term for each in resolved]
    if not terms:
        raise BadQuery("The query has no word.", "Give at least one.")
    parts = [normalize(each.vector) for each in added]
    parts += [-normalize(each.vector) for each in subtracted]
    query = np.sum(parts, axis=0)
    counts = [term.count for term in terms if term.count]
    if phrases is None:
        phrases = len(terms) == 1 or any(len(each.words) > 1 for each in resolved)
    found = nearest(
        vectors,
        query,
        n,
        count=min(counts, default=None),
        skip={word for each in resolved for word in (each.term.term, *each.words)},
        phrases=phrases,
        by=by,
        min_count=min_count,
    )
    return Neighbours(terms, found)


def nearest(
    vectors: WordVectors,
    vector: F32,
    n: int,
    *,
    count: int | None = None,
    skip: Collection[str] = (),
    phrases: bool = False,
    by: Ranking = "confidence",
    min_count: int = 0,
) -> list[Neighbour]:
    """The neighbours of a vector. `count` is that of the term that it stands for."""
    if by not in RANKINGS:
        raise UsageError(f"There is no ranking {by!r}.", f"Use {' or '.join(RANKINGS)}.")
    counts = vectors.counts
    if counts is None and min_count:
        raise UsageError("These vectors have no counts.", "Leave --min-count out.")
    if n <= 0 or not vector.any():
        return []
    weights = ranking_weights(vectors, count, by)
    if counts is not None:
        weights = weights[: _seen(counts, min_count)]
    query = normalize(vector)
    wanted = n + len(skip)
    ranked = _nearest_words(vectors, query, wanted + SPARE_WORDS if phrases else wanted, weights)
    if phrases and isinstance(vectors, Snapshot) and len(vectors.phrases):
        ranked_phrases = _nearest_phrases(vectors, query, wanted, count, skip, by, min_count)
        if by == "confidence":
            skip = {*skip, *_fragments(ranked, ranked_phrases)}
        ranked = sorted(ranked + ranked_phrases, key=lambda each: -each.key)
    found = [each.neighbour for each in ranked if each.neighbour.word not in skip]
    return found[:n]


def nearest_words(
    vectors: WordVectors, vector: F32, n: int, count: int, words: Collection[str]
) -> list[str]:
    """What explains a term of these words, which was seen `count` times."""
    return [each.word for each in nearest(vectors, vector, n, count=count, skip=words)]


def _nearest_words(vectors: WordVectors, query: F32, n: int, weights: F32) -> list[_Ranked]:
    indexes, cosines = vectors.nearest(query, n, weights)
    keys = cosines * weights[indexes]
    counts = vectors.counts
    ranked = []
    for at, key, cosine in zip(indexes.tolist(), keys.tolist(), cosines.tolist(), strict=True):
        count = None if counts is None else int(counts[at])
        ranked.append(_Ranked(key, Neighbour(vectors.index_to_key[at], cosine, count)))
    return ranked


def _fragments(words: list[_Ranked], phrases: list[_Ranked]) -> Iterator[str]:
    """The words that are mostly seen inside one of these phrases."""
    counts = {each.neighbour.word: each.neighbour.count for each in words}
    for _, phrase in phrases:
        for word in phrase.word.split(" "):
            total = counts.get(word)
            if total and phrase.count and phrase.count >= FRAGMENT_SHARE * total:
                yield word


def _nearest_phrases(
    snapshot: Snapshot,
    query: F32,
    n: int,
    count: int | None,
    skip: Collection[str],
    by: Ranking,
    min_count: int,
) -> list[_Ranked]:
    phrases = snapshot.phrases
    weights = np.ones(len(phrases), np.float32)
    if by == "confidence":
        weights = _confidence(phrases.counts, count)
        np.multiply(weights, ESTIMATE_WEIGHT, out=weights, where=~phrases.exact)
    weights = weights[: _seen(phrases.counts, min_count)]
    indexes, cosines = snapshot.nearest_phrases(query, n + SPARE_PHRASES, weights)
    keys = cosines * weights[indexes]
    asked = set(skip)
    ranked = []
    for at, key, cosine in zip(indexes.tolist(), keys.tolist(), cosines.tolist(), strict=True):
        # An estimate is made of its words' contexts, so it is near them whatever it means.
        if by == "confidence" and not asked.isdisjoint(phrases.words(at)):
            key *= OVERLAP_WEIGHT
        ranked.append(_Ranked(key, Neighbour(phrases.keys[at], cosine, int(phrases.counts[at]))))
    return ranked


def _seen(counts: I64, times: int) -> int:
    """How many terms were seen so often. The most frequent come first."""
    return bisect.bisect(counts, -times, key=operator.neg)


def ranking_weights(vectors: WordVectors, count: int | None, by: Ranking = "confidence") -> F32:
    """What each word's cosine is multiplied by, for a query that was seen `count` times."""
    if by == "cosine" or vectors.counts is None:
        return np.ones(len(vectors), np.float32)
    return _confidence(vectors.counts, count)


def _confidence(counts: I64, count: int | None) -> F32:
    trusted = TRUSTED_COUNT_RATIO * count if count else MAX_TRUSTED_COUNT
    trusted = min(max(trusted, MIN_TRUSTED_COUNT), MAX_TRUSTED_COUNT)
    table = (np.arange(trusted + 1) / trusted) ** CONFIDENCE_EXPONENT
    # The counts descend, so each weight is one run. That spares reading them all.
    fewer = np.searchsorted(counts[::-1], np.arange(1, trusted + 1))
    runs = np.diff(fewer, prepend=0, append=len(counts))
    return np.repeat(table[::-1].astype(np.float32), runs[::-1])


def similarity(
    vectors: WordVectors, a: str, b: str, store: Store | None = None, *, guess: bool = False
) -> Similarity:
    first = resolve(vectors, a, store, guess=guess)
    second = resolve(vectors, b, store, guess=guess)
    return Similarity(vectors.similarity(first.vector, second.vector), [first.term, second.term])


def complete(snapshot: Snapshot, prefix: str, n: int = 10) -> list[Completion]:
    """The most frequent words and phrases that begin so."""
    start = join_phrase(snapshot.tokens(prefix)) or prefix
    if prefix[-1:].isspace():  # the word is complete, so only a phrase can go on
        start += " "
        words = []
    else:
        words = snapshot.complete(prefix, n)
    found = [Completion(word, snapshot.count_of([word])) for word in words]
    phrases = snapshot.phrases
    for at in phrases.complete(start, n):
        found.append(Completion(phrases.keys[at], int(phrases.counts[at])))
    found.sort(key=lambda each: -each.count)
    return found[:n]
