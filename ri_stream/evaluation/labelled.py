"""Scores text vectors on labelled texts, by a classifier and by each text's neighbours."""

import dataclasses
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from ri_stream.evaluation.score import EvaluationScore, mean
from ri_stream.native.arrays import F32, F64, I64
from ri_stream.snapshot.linalg.dense import normalize, spans
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.vectors import WordVectors

EXAMPLES = 8  # of each label, for the classifier
DRAWS = 3
NEIGHBOURS = 10
PENALTY = 1.0  # as in scikit-learn's RidgeClassifier
# A larger file is sampled.
MAX_TEXTS = 25_000
MAX_TESTED = 3_000


@dataclass(frozen=True)
class LabelledTexts:
    kind: ClassVar[str] = "labelled"
    name: str
    texts: list[str]
    labels: list[str]

    def score(self, vectors: WordVectors) -> EvaluationScore:
        """A text is covered if it has a vector."""
        chosen = np.random.default_rng(0).permutation(len(self.texts))[:MAX_TEXTS].tolist()
        points = _text_vectors(vectors, [self.texts[at] for at in chosen])
        _, labels = np.unique([self.labels[at] for at in chosen], return_inverse=True)
        is_tested = _choose_tested(labels)
        is_covered = points.any(axis=1)
        total = int(is_tested.sum())
        known = is_covered & ~is_tested
        tested = is_covered & is_tested
        right: F64 = np.empty(0)
        alike: F64 = np.empty(0)
        if known.any() and tested.any():
            split = points[known], labels[known], points[tested], labels[tested]
            right = classified(*split)
            alike = neighbours_alike(*split)
        part = mean(f"same label in top {NEIGHBOURS}", "neighbours", alike.tolist(), total)
        return dataclasses.replace(mean(self.name, self.kind, right.tolist(), total), parts=[part])


def classified(known: F32, known_labels: I64, tested: F32, tested_labels: I64) -> F64:
    """For each tested text, the share of draws in which a ridge classifier gets its label."""
    right = np.zeros(len(tested))
    for draw in range(DRAWS):
        order = np.random.default_rng(draw).permutation(len(known))
        examples = order[_places_in_label(known_labels[order]) < EXAMPLES]
        right += _predicted(known[examples], known_labels[examples], tested) == tested_labels
    return right / DRAWS


def neighbours_alike(known: F32, known_labels: I64, tested: F32, tested_labels: I64) -> F64:
    """For each tested text, the share of its nearest known texts that have its label."""
    count = min(NEIGHBOURS, len(known))
    shares = np.empty(len(tested))
    for span in spans(len(tested), len(known) // 16):
        nearest = np.argpartition(tested[span] @ known.T, -count, axis=1)[:, -count:]
        shares[span] = (known_labels[nearest] == tested_labels[span, None]).mean(axis=1)
    return shares


def _predicted(examples: F32, labels: I64, tested: F32) -> I64:
    """Regresses a column of -1 and +1 for each label on the examples, and takes the highest."""
    present, columns, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    centre = examples.mean(axis=0, dtype=np.float64)
    centred = examples - centre
    sums = np.zeros((len(present), examples.shape[1]))
    np.add.at(sums, columns, centred)
    gram = centred.T @ centred + PENALTY * np.eye(examples.shape[1])
    weights = np.linalg.solve(gram, 2 * sums.T)
    intercepts = 2 * sizes / len(examples) - 1
    predicted: I64 = present[np.argmax((tested - centre) @ weights + intercepts, axis=1)]
    return predicted


def _choose_tested(labels: I64) -> NDArray[np.bool_]:
    """Up to a third of each label's texts, or one of two. The rest are known with their labels."""
    sizes = np.bincount(labels)[labels]
    is_tested = _places_in_label(labels) < (sizes + 1) // 3
    is_tested &= np.cumsum(is_tested) <= MAX_TESTED
    return is_tested


def _places_in_label(labels: I64) -> I64:
    """How many texts with the same label come before each."""
    order = np.argsort(labels, kind="stable")
    in_order = labels[order]
    places = np.empty(len(labels), np.int64)
    places[order] = np.arange(len(labels)) - np.searchsorted(in_order, in_order)
    return places


def _text_vectors(vectors: WordVectors, texts: list[str]) -> F32:
    if isinstance(vectors, Snapshot):
        return vectors.text_vectors(texts)
    # A word2vec file has no table for texts, so it gets the usual mean of the words.
    means = [vectors.get_mean_vector(text.split() or [""]) for text in texts]
    return normalize(np.array(means))
