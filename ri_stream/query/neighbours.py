"""Nearest neighbours, as the command line, the API and the page give them."""

import bisect
import operator
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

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
_Ranked = tuple[float, str, float, int | None]  # what a neighbour is ranked by, and its fields

# A rare word's cosine is mostly noise, so it is discounted by a power of the word's count.
CONFIDENCE_EXPONENT = 0.16
# The discount ends at three times the query's count, within these bounds. So a rare word keeps
# its equally rare neighbours.
TRUSTED_COUNT_RATIO = 3
MIN_TRUSTED_COUNT, MAX_TRUSTED_COUNT = 50, 1000
# Further discounts: of a phrase with an estimated vector, and of one that holds a queried word.
ESTIMATE_WEIGHT = 0.95
OVERLAP_WEIGHT = 0.75
SPARE_WORDS, SPARE_PHRASES = 10, 50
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


def neighbours(
    vectors: WordVectors,
    plus: Sequence[str],
    minus: Sequence[str] = (),
    index: Store | None = None,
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
    added = [resolve(vectors, text, index, guess=guess) for text in plus]
    subtracted = [resolve(vectors, text, index, guess=guess) for text in minus]
    terms = [each.term for each in added + subtracted]
    if not terms:
        raise BadQuery("The query has no word.", "Give at least one.")
    query = np.sum(
        [normalize(each.vector) for each in added]
        + [-normalize(each.vector) for each in subtracted],
        axis=0,
    )
    counts = [term.count for term in terms if term.count]
    if phrases is None:
        phrases = len(terms) == 1 or any(len(each.words) > 1 for each in added + subtracted)
    found = nearest(
        vectors,
        query,
        n,
        count=min(counts, default=None),
        skip={word for each in added + subtracted for word in (each.term.term, *each.words)},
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
    indexes, cosines = vectors.nearest(query, n + len(skip) + SPARE_WORDS * phrases, weights)
    words = [vectors.index_to_key[at] for at in indexes.tolist()]
    seen = [None] * len(words) if counts is None else counts[indexes].tolist()
    keys: list[float] = (cosines * weights[indexes]).tolist()
    ranked: list[_Ranked] = list(zip(keys, words, cosines.tolist(), seen, strict=True))
    if phrases and isinstance(vectors, Snapshot) and len(vectors.phrases):
        more = _nearest_phrases(vectors, query, n + len(skip), count, skip, by, min_count)
        if by == "confidence":
            skip = {*skip, *_fragments(dict(zip(words, seen, strict=True)), more)}
        ranked = sorted(ranked + more, key=lambda each: -each[0])
    return [Neighbour(*each[1:]) for each in [it for it in ranked if it[1] not in skip][:n]]


def nearest_words(
    vectors: WordVectors, vector: F32, n: int, count: int, words: Collection[str]
) -> list[str]:
    """What explains a term of these words, which was seen `count` times."""
    return [each.word for each in nearest(vectors, vector, n, count=count, skip=words)]


def _fragments(counts: Mapping[str, int | None], phrases: list[_Ranked]) -> list[str]:
    return [
        word
        for _, phrase, _, count in phrases
        for word in phrase.split(" ")
        if (total := counts.get(word)) and count and count >= FRAGMENT_SHARE * total
    ]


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
    keys, places, asked = cosines * weights[indexes], indexes.tolist(), set(skip)
    if by == "confidence":
        # An estimate is made of its words' contexts, so it is near them whatever it means.
        keys *= [1 if asked.isdisjoint(phrases.words(at)) else OVERLAP_WEIGHT for at in places]
    names, seen = [phrases.keys[at] for at in places], phrases.counts[indexes].tolist()
    return list(zip(keys.tolist(), names, cosines.tolist(), seen, strict=True))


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
    vectors: WordVectors, a: str, b: str, index: Store | None = None, *, guess: bool = False
) -> Similarity:
    first, second = (resolve(vectors, text, index, guess=guess) for text in (a, b))
    return Similarity(vectors.similarity(first.vector, second.vector), [first.term, second.term])


def complete(snapshot: Snapshot, prefix: str, n: int = 10) -> list[Completion]:
    """The most frequent words and phrases that begin so."""
    phrases, start = snapshot.phrases, join_phrase(snapshot.tokens(prefix)) or prefix
    ends_word = prefix[-1:].isspace()
    words = [] if ends_word else snapshot.complete(prefix, n)
    found = [Completion(word, snapshot.count_of([word])) for word in words]
    for at in phrases.complete(start + " " * ends_word, n):
        found.append(Completion(phrases.keys[at], int(phrases.counts[at])))
    return sorted(found, key=lambda each: -each.count)[:n]
