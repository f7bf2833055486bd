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

ANALOGY_WORDS = 30_000
QUESTIONS_AT_ONCE = 512
# Cosines of thresholded vectors are often equal but for rounding.
TIE = 1e-6


@dataclass(frozen=True)
class Synonyms:
    kind: ClassVar[str] = "synonyms"
    name: str
    questions: list[list[str]]  # the word, its synonym, and the wrong answers

    def score(self, vectors: WordVectors) -> EvaluationScore:
        answers = [
            None if indexes is None else _finds_synonym(vectors.unit_rows(indexes))
            for indexes in _look_up(vectors, self.questions)
        ]
        return accuracy(self.name, self.kind, answers)


@dataclass(frozen=True)
class SimilarityTest:
    kind: ClassVar[str] = "similarity"
    name: str
    pairs: list[list[str]]
    ratings: list[float]

    def score(self, vectors: WordVectors) -> EvaluationScore:
        cosines, ratings, alike = [], [], []
        top_quarter = np.quantile(self.ratings, 0.75)
        for indexes, rating in zip(_look_up(vectors, self.pairs), self.ratings, strict=True):
            if indexes is not None:
                first, second = vectors.unit_rows(indexes)
                cosines.append(round(float(first @ second) / TIE))
                ratings.append(rating)
            if rating >= top_quarter:
                alike.append(indexes)
        ours, theirs = np.array(cosines, np.float64), np.array(ratings)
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
        return dataclasses.replace(whole, parts=scores if len(scores) > 1 else [])


def _look_up(vectors: WordVectors, items: Iterable[list[str]]) -> Iterator[I64 | None]:
    index_of = functools.cache(vectors.index_of)
    for words in items:
        indexes = [index_of(word) for word in words]
        yield None if None in indexes else np.array(indexes)


def _finds_synonym(rows: F32) -> bool:
    right, *wrong = rows[1:] @ rows[0]
    return bool(right > max(wrong) + TIE)


def _answer_analogies(vectors: WordVectors, questions: list[list[str]]) -> list[bool | None]:
    """3CosAdd: the answer is the word nearest to b - a + c, other than these three."""
    # Other tools' vectors can hold a word in several letter cases. The most frequent one is used.
    forms: dict[str, int] = {}
    first_form = np.array(
        [
            forms.setdefault(word.casefold(), index)
            for index, word in enumerate(vectors.index_to_key[:ANALOGY_WORDS])
        ]
    )
    candidates, row_of = np.unique(first_form, return_inverse=True)
    covered = {
        number: row_of[indexes]
        for number, indexes in enumerate(_look_up(vectors, questions))
        if indexes is not None and indexes.max() < len(row_of)
    }
    answers: dict[int, bool] = {}
    if covered:
        right = _solve(vectors.unit_rows(candidates), np.array(list(covered.values())))
        answers = dict(zip(covered, right, strict=True))
    return [answers.get(number) for number in range(len(questions))]


def _solve(rows: F32, questions: I64) -> Iterator[bool]:
    """Questions share most of their words, so each word's cosines are computed once a block."""
    for start in range(0, len(questions), QUESTIONS_AT_ONCE):
        block = questions[start : start + QUESTIONS_AT_ONCE]
        given = np.unique(block[:, :3])
        cosines = dict(zip(given.tolist(), rows[given] @ rows.T, strict=True))
        for a, b, c, d in block.tolist():
            scores = cosines[b] - cosines[a] + cosines[c]
            scores[[a, b, c]] = -np.inf
            expected, scores[d] = scores[d], -np.inf
            yield bool(expected > scores.max() + TIE)
