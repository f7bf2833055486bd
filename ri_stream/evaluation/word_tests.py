"""The three tests of word vectors. An item is covered if each of its words has its own vector."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ri_stream.evaluation.ranking import ranking_scores
from ri_stream.evaluation.score import EvaluationScore, accuracy, correlation
from ri_stream.native.arrays import F32, I64
from ri_stream.snapshot.vectors import WordVectors

ANALOGY_WORDS = 30_000  # the most frequent, among which an answer is looked for
QUESTIONS_AT_ONCE = 512
# Cosines of thresholded vectors are often equal but for rounding.
TIE = 1e-6


@dataclass(frozen=True)
class Synonyms:
    kind: ClassVar[str] = "synonyms"
    name: str
    questions: list[list[str]]  # the word, its synonym, and the wrong answers

    def score(self, vectors: WordVectors) -> EvaluationScore:
        answers: list[bool | None] = []
        for indexes in _look_up(vectors, self.questions):
            if indexes is None:
                answers.append(None)
            else:
                answers.append(_finds_synonym(vectors.unit_rows(indexes)))
        return accuracy(self.name, self.kind, answers)


@dataclass(frozen=True)
class SimilarityTest:
    kind: ClassVar[str] = "similarity"
    name: str
    pairs: list[list[str]]
    ratings: list[float]

    def score(self, vectors: WordVectors) -> EvaluationScore:
        cosines = []
        ratings = []
        alike = []  # the pairs that are rated highest, covered or not
        top_quarter = np.quantile(self.ratings, 0.75)
        for indexes, rating in zip(_look_up(vectors, self.pairs), self.ratings, strict=True):
            if indexes is not None:
                first, second = vectors.unit_rows(indexes)
                cosine = float(first @ second)
                cosines.append(round(cosine / TIE))  # so that ties are equal
                ratings.append(rating)
            if rating >= top_quarter:
                alike.append(indexes)
        ours = np.array(cosines, np.float64)
        theirs = np.array(ratings)
        whole = correlation(self.name, self.kind, ours, theirs, len(self.pairs))
        return dataclasses.replace(whole, parts=ranking_scores(vectors, alike))


@dataclass(frozen=True)
class Analogies:
    kind: ClassVar[str] = "analogies"
    name: str
    questions: list[list[str]]  # a is to b as c is to d
    sections: list[str]  # of each question

    def score(self, vectors: WordVectors) -> EvaluationScore:
        answers = _answer_analogies(vectors, self.questions)
        # Mikolov's set names its syntactic sections gram1, gram2 and so on.
        parts: dict[str, list[bool | None]] = {"semantic": [], "syntactic": []}
        for section, answer in zip(self.sections, answers, strict=True):
            is_syntactic = section.lower().startswith(("gram", "syn"))
            parts["syntactic" if is_syntactic else "semantic"].append(answer)
        scores = [accuracy(name, self.kind, part) for name, part in parts.items() if part]
        whole = accuracy(self.name, self.kind, answers)
        if len(scores) < 2:
            return whole
        return dataclasses.replace(whole, parts=scores)


def _look_up(vectors: WordVectors, items: Iterable[list[str]]) -> Iterator[I64 | None]:
    """The indexes of each item's words, or None if one of them has no vector."""
    index_of = functools.cache(vectors.index_of)
    for words in items:
        indexes = [index_of(word) for word in words]
        yield None if None in indexes else np.array(indexes)


def _finds_synonym(rows: F32) -> bool:
    right, *wrong = rows[1:] @ rows[0]
    return bool(right > max(wrong) + TIE)


def _answer_analogies(vectors: WordVectors, questions: list[list[str]]) -> list[bool | None]:
    """3CosAdd: the answer is the word nearest to b - a + c, other than these three."""
    candidates, candidate_of_word = np.unique(_first_forms(vectors), return_inverse=True)
    covered = {}
    for number, indexes in enumerate(_look_up(vectors, questions)):
        if indexes is not None and indexes.max() < ANALOGY_WORDS:
            covered[number] = candidate_of_word[indexes]
    answers: list[bool | None] = [None] * len(questions)
    if covered:
        results = _solve(vectors.unit_rows(candidates), np.array(list(covered.values())))
        for number, is_right in zip(covered, results, strict=True):
            answers[number] = is_right
    return answers


def _first_forms(vectors: WordVectors) -> I64:
    """For each frequent word, the index of its most frequent letter case.

    Other tools' vectors can hold a word in several.
    """
    first_of: dict[str, int] = {}
    indexes = []
    for index, word in enumerate(vectors.index_to_key[:ANALOGY_WORDS]):
        indexes.append(first_of.setdefault(word.casefold(), index))
    return np.array(indexes, np.int64)


def _solve(rows: F32, questions: I64) -> Iterator[bool]:
    """Questions share most of their words, so each word's cosines are computed once a block."""
    for start in range(0, len(questions), QUESTIONS_AT_ONCE):
        block = questions[start : start + QUESTIONS_AT_ONCE]
        given = np.unique(block[:, :3])
        cosines = dict(zip(given.tolist(), rows[given] @ rows.T, strict=True))
        for a, b, c, d in block.tolist():
            scores = cosines[b] - cosines[a] + cosines[c]
            scores[[a, b, c]] = -np.inf
            expected = scores[d]
            scores[d] = -np.inf
            yield bool(expected > scores.max() + TIE)
