"""A list of terms of one kind, from a few seeds.

The neighbours of the seeds' sum share their subject, as "harvest" does with "wheat". A term of
their kind is also near every one of the seeds, and stands between the same words as they do.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ri_stream.errors import InputError
from ri_stream.native.arrays import F32, F64
from ri_stream.query.glossary.grammar import grammar_vector
from ri_stream.query.glossary.synonyms import is_inflection
from ri_stream.query.neighbours import CONFIDENCE_EXPONENT, Neighbour, nearest
from ri_stream.query.terms import Resolved, Term
from ri_stream.snapshot.linalg.dense import normalize
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.vectors import WordVectors

MAX_SEEDS = 50
SPARE_CANDIDATES = 200
# The weight of the cosine with the furthest seed, beside the mean cosine with all of them.
FURTHEST_WEIGHT = 0.3
GRAMMAR_EXPONENT = 0.75
MIN_GRAMMAR_COUNT = 100  # what stands beside a rarer term is mostly chance
TRUSTED_COUNT = 300
# Discounts: a phrase's vector is an estimate, and a form of a seed adds little to a list.
PHRASE_WEIGHT = 0.8
SEED_FORM_WEIGHT = 0.5


@dataclass(frozen=True)
class Expansion:
    seeds: list[Term]  # those that were used
    unknown: list[str]  # those that have no vector, as they were typed
    terms: list[Neighbour]  # the best first. A score is the mean cosine with the seeds


def expand(
    vectors: WordVectors, seeds: Mapping[str, Resolved | None], n: int, phrases: bool
) -> Expansion:
    """`seeds` has None for a seed without a vector."""
    # What is left of a phrase without its unknown words is another thing than was meant.
    known = {
        text: seed
        for text, seed in seeds.items()
        if seed and len(seed.words) == len(vectors.tokens(text))
    }
    unknown = [text for text in seeds if text not in known]
    if not known:
        named = ", ".join(repr(text[:40]) for text in unknown[:5])
        raise InputError(f"No seed has a vector: {named}.", "Try more frequent words.")
    used = list({seed.term.term: seed for seed in known.values()}.values())
    seed_vectors = normalize(np.array([seed.vector for seed in used]))
    names = {seed.term.term for seed in used}
    candidates = nearest(
        vectors, seed_vectors.sum(axis=0), n + SPARE_CANDIDATES, skip=names, phrases=phrases
    )
    cosines = normalize(vectors[[each.word for each in candidates]]) @ seed_vectors.T
    means = cosines.mean(axis=1)
    closeness = (1 - FURTHEST_WEIGHT) * means + FURTHEST_WEIGHT * cosines.min(axis=1)
    # A discount must not raise a negative cosine.
    scores = np.where(closeness > 0, closeness * _weights(vectors, used, candidates), closeness)
    best = np.argsort(-scores, kind="stable")[: max(n, 0)].tolist()
    terms = [Neighbour(candidates[at].word, float(means[at]), candidates[at].count) for at in best]
    return Expansion([seed.term for seed in used], unknown, terms)


def _weights(vectors: WordVectors, seeds: list[Resolved], candidates: list[Neighbour]) -> F64:
    terms = [vectors.tokens(each.word) for each in candidates]
    counts = np.array([each.count or TRUSTED_COUNT for each in candidates], np.float64)
    weights = np.minimum(counts / TRUSTED_COUNT, 1) ** CONFIDENCE_EXPONENT
    if isinstance(vectors, Snapshot):
        weights *= _grammar_cosines(vectors, seeds, terms) ** GRAMMAR_EXPONENT
        if not vectors.settings.has_spelling:
            return weights
    seed_words = {word for seed in seeds for word in seed.words}
    for at, words in enumerate(terms):
        if len(words) > 1:
            weights[at] *= PHRASE_WEIGHT
        if any(is_inflection(word, other) for word in words for other in seed_words):
            weights[at] *= SEED_FORM_WEIGHT
    return weights


def _grammar_of(snapshot: Snapshot, words: list[str]) -> F32 | None:
    is_frequent = snapshot.count_of(words) >= MIN_GRAMMAR_COUNT
    return grammar_vector(snapshot, words) if is_frequent else None


def _grammar_cosines(snapshot: Snapshot, seeds: list[Resolved], terms: list[list[str]]) -> F32:
    """With the seeds' mean. A term that is too rare to tell gets the median of the others."""
    of_seeds = [_grammar_of(snapshot, seed.words) for seed in seeds]
    known_seeds = [vector for vector in of_seeds if vector is not None]
    of_terms = {at: _grammar_of(snapshot, words) for at, words in enumerate(terms)}
    known = {at: vector for at, vector in of_terms.items() if vector is not None}
    if not known_seeds or not known:
        return np.ones(len(terms), np.float32)
    found = np.array(list(known.values())) @ normalize(np.sum(known_seeds, axis=0))
    cosines = np.full(len(terms), np.median(found), np.float32)
    cosines[list(known)] = found
    return cosines
