"""Proposes synonyms: terms that are each other's nearest, and can stand in each other's place.

Opposites and things of one kind are near too. The tests here keep many of them out, but not all,
which is why a person decides.
"""

import itertools
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Postfix, Prefix

from ri_stream.glossary.pairs import TermPair
from ri_stream.native.arrays import F32, I64
from ri_stream.progress import Progress
from ri_stream.query.glossary.grammar import grammar_vector
from ri_stream.query.phrases import single_rows
from ri_stream.snapshot import contexts
from ri_stream.snapshot.linalg.dense import normalize
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.state import State
from ri_stream.sums.rows import Rows
from ri_stream.sums.settings import Settings

MIN_COUNT = 20
MAX_TERMS = 10_000
ROWS_AT_ONCE = 256
MIN_COSINE = 0.5
# So many of a term's nearest are looked at, inflections and all.
CANDIDATES = 12
# Months, colours and countries are near many of their kind. A synonym is nearer than the next.
MIN_MARGIN = 0.02
MIN_PHRASE_MARGIN = 0.1  # higher, since a phrase is near whatever its words stand beside
MIN_GRAMMAR_COSINE = 0.85
# Opposites and things of one kind stand in one sentence, as in "gold and silver". Synonyms do so
# less often than a word stands near itself. These bound a pair's sum, by count and by that.
MAX_TOGETHER = 0.07
MAX_OVER_SELF = 0.6
# Opposites differ in the direction in which other opposites do. Only English has such examples.
OPPOSITES = (
    "up down, high low, more less, large small, long short, strong weak, fast slow, good bad,"
    " positive negative, first last, begin end, win lose, rise fall, rose fell, higher lower,"
    " increase decrease, increased decreased"
)
MAX_OPPOSITE_COSINE = 0.21
MAX_ENDING = 4
MIN_STEM = 3
MIN_DERIVED_STEM = 5


class FrequentTerm(NamedTuple):
    words: list[str]
    occurrences: int


Pair = tuple[FrequentTerm, FrequentTerm]


def near_pairs(
    snapshot: Snapshot, state: State | None, function_words: Collection[str], progress: Progress
) -> list[TermPair]:
    """With the state of the snapshot's index, terms that are used side by side are left out."""
    terms, vectors = _frequent_terms(snapshot, set(function_words))
    partners = {}
    for at, nearest in enumerate(_nearest(vectors, progress)):
        partners[at] = _clear_partner(snapshot, terms, terms[at], nearest)
    directions = _directions_of_opposites(snapshot)
    candidates = []
    for at, partner in partners.items():
        if partner is None or partner < at or partners[partner] != at:
            continue
        difference = normalize(vectors[at] - vectors[partner])
        if np.abs(directions @ difference).max(initial=0) > MAX_OPPOSITE_COSINE:
            continue
        if _have_like_grammar(snapshot, terms[at].words, terms[partner].words):
            candidates.append((terms[at], terms[partner]))
    if state is not None and not state.settings.signed:
        progress("Reading the index", 0, None)
        candidates = _seldom_together(snapshot, state, candidates)
    pairs = []
    for one, other in candidates:
        names = " ".join(one.words), " ".join(other.words)
        counts = one.occurrences, other.occurrences
        pairs.append(TermPair(names, "synonym", "proposed", "near", counts))
    return pairs


def is_inflection(one: str, other: str) -> bool:
    """By spelling alone, for any language with endings.

    >>> [is_inflection(*pair.split()) for pair in ("city cities", "woman women", "car cab")]
    [True, True, False]
    """
    stem = Prefix.similarity(one, other)
    shorter, longer = sorted(map(len, (one, other)))
    if stem >= min(shorter, max(MIN_STEM, shorter - MAX_ENDING + 1)):
        return longer - stem <= MAX_ENDING + 1
    if shorter != longer or not stem:
        return False
    return re.sub("[aeiou]", "a", one) == re.sub("[aeiou]", "a", other)


def _frequent_terms(snapshot: Snapshot, function_words: set[str]) -> tuple[list[FrequentTerm], F32]:
    """The most frequent first, and their unit vectors."""
    counts = np.concatenate([snapshot.counts, snapshot.phrases.counts])
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= MIN_COUNT)]
    terms = []
    rows = []
    for at in order[:MAX_TERMS].tolist():
        if at < len(snapshot):
            words = [snapshot.index_to_key[at]]
            row = snapshot.array("vectors")[at]
        else:
            words = snapshot.phrases.words(at - len(snapshot))
            row = snapshot.phrases.vectors[at - len(snapshot)]
        if words[0] not in function_words and all(_is_wanted(snapshot, word) for word in words):
            terms.append(FrequentTerm(words, int(counts[at])))
            rows.append(row)
    return terms, normalize(np.reshape(rows, (-1, snapshot.info.dimensions)))


def _directions_of_opposites(snapshot: Snapshot) -> F32:
    pairs = [pair.split() for pair in OPPOSITES.split(",")]
    differences = [snapshot[a] - snapshot[b] for a, b in pairs if a in snapshot and b in snapshot]
    return normalize(np.reshape(differences, (-1, snapshot.vector_size)))


def _is_wanted(snapshot: Snapshot, word: str) -> bool:
    """Numbers are near other numbers, and a possessive is near its noun."""
    if not snapshot.settings.has_spelling:
        return True
    return any(map(str.isalpha, word)) and not word.endswith("'s")


def _nearest(vectors: F32, progress: Progress) -> Iterator[list[tuple[int, float]]]:
    """For each vector, the places and cosines of the nearest others, if they are near at all."""
    for start in range(0, len(vectors), ROWS_AT_ONCE):
        progress("Comparing terms", start, len(vectors))
        cosines = vectors[start : start + ROWS_AT_ONCE] @ vectors.T
        np.fill_diagonal(cosines[:, start:], -np.inf)
        for row in cosines:
            near: I64 = np.flatnonzero(row >= MIN_COSINE - MIN_PHRASE_MARGIN)
            near = near[np.argsort(-row[near], kind="stable")[:CANDIDATES]]
            yield list(zip(near.tolist(), row[near].tolist(), strict=True))


def _clear_partner(
    snapshot: Snapshot,
    terms: list[FrequentTerm],
    term: FrequentTerm,
    nearest: list[tuple[int, float]],
) -> int | None:
    """The nearest term that is no form of this one, if the next is clearly further away."""
    others = (each for each in nearest if not _is_trivial(snapshot, term, terms[each[0]]))
    best, cosine = next(others, (0, -1.0))
    if cosine < MIN_COSINE:
        return None
    rivals = (each for at, each in others if not _is_trivial(snapshot, terms[best], terms[at]))
    are_words = len(term.words) == len(terms[best].words) == 1
    margin = MIN_MARGIN if are_words else MIN_PHRASE_MARGIN
    return best if cosine - next(rivals, -1.0) >= margin else None


def _is_trivial(snapshot: Snapshot, one: FrequentTerm, other: FrequentTerm) -> bool:
    """Whether two terms are near only as forms of a word, or as parts of one phrase."""
    if not snapshot.settings.has_spelling:
        return False
    if any(_are_related_words(a, b) for a in one.words for b in other.words):
        return True
    joined = one.words + other.words, other.words + one.words
    return any(snapshot.phrases.find(words) is not None for words in joined)


def _are_related_words(one: str, other: str) -> bool:
    if Prefix.similarity(one, other) >= MIN_DERIVED_STEM or is_inflection(one, other):
        return True
    # Words with one ending are opposites ("unable") or near only by spelling ("profess").
    shorter = min(len(one), len(other))
    return 2 * Postfix.similarity(one, other) > max(shorter, 2 * MIN_STEM)


def _have_like_grammar(snapshot: Snapshot, one: list[str], other: list[str]) -> bool:
    """True also where the snapshot cannot tell."""
    first = grammar_vector(snapshot, one)
    second = grammar_vector(snapshot, other)
    if first is None or second is None:
        return True
    return bool(first @ second >= MIN_GRAMMAR_COSINE)


def _seldom_together(snapshot: Snapshot, state: State, pairs: list[Pair]) -> list[Pair]:
    """A phrase is represented by its rarest word. All rows are read at once, which is quicker."""

    def rarest_word(term: FrequentTerm) -> str:
        return min(term.words, key=lambda word: snapshot.count_of([word]))

    word_pairs = [(rarest_word(one), rarest_word(other)) for one, other in pairs]
    row_of = single_rows(state.rows_of(itertools.chain.from_iterable(word_pairs)))
    kept = []
    for pair, words in zip(pairs, word_pairs, strict=True):
        rows = [row_of[word] for word in set(words) if word in row_of]
        if len(rows) < 2 or not _occur_together(state.settings, rows):
            kept.append(pair)
    return kept


def _occur_together(settings: Settings, rows: list[Rows]) -> bool:
    """`rows` are those of two words."""
    columns = contexts.ContextColumns(settings, [row.words[0] for row in rows])
    by_side = [columns.sums(row.starts, row.columns, row.values) for row in rows]
    sums = np.concatenate(by_side).sum(axis=2)
    over_count = MAX_TOGETHER * min(row.counts[0] for row in rows)
    over_self = MAX_OVER_SELF * np.sqrt(sums[0, 0] * sums[1, 1])
    return bool(min(sums[0, 1], sums[1, 0]) > max(over_count, over_self))
