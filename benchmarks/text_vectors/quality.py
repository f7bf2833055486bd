"""Two measures on texts that the index never saw.

The first is the accuracy of scikit-learn's RidgeClassifier with 8 labelled texts of each class.
The second is the share of a text's ten nearest known texts that have its label.
"""

import dataclasses
import functools
import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.linear_model import RidgeClassifier

import ri_stream
from benchmarks.text_vectors import models, sets
from benchmarks.text_vectors.models import MINILM, Encode, snapshot_of, snapshot_of_lines
from benchmarks.text_vectors.sets import Split

EXAMPLES = 8
DRAWS = 3
NEIGHBOURS = 10
FEW_DOCUMENTS = 2_000
JARGON_WORDS = 200
WORD = re.compile(r"[a-z]+")


class Table:
    def __init__(self) -> None:
        self._scores: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)

    def add(self, method: str, encode: Encode, split: Split) -> None:
        self._scores[method][split.name] = score(encode, split)

    def show(self, names: list[str]) -> None:
        print(f"| | {' | '.join(names)} | Mean |\n{'|---' * (len(names) + 2)}|")
        for method, scores in self._scores.items():
            pairs = [scores[name] for name in names]
            cells = [f"{first:.3f}, {second:.3f}" for first, second in [*pairs, np.mean(pairs, 0)]]
            print(f"| {method} | {' | '.join(cells)} |", flush=True)


def in_domain(data: Path, names: list[str], work: Path) -> None:
    """The last rows are out of domain: each set is encoded with the table of the set before it."""
    table = Table()
    splits = [sets.load(data, name) for name in names]
    own = []
    taught = []
    for split in splits:
        table.add("TF-IDF", models.tf_idf(split.known), split)
        table.add("WordLlama", models.wordllama(), split)
        table.add("MiniLM", models.minilm(), split)
        lines = snapshot_of_lines(work / f"{split.name}-lines", split.known)
        table.add("ri-stream, without ids", lines.text_vectors, split)
        own.append(snapshot_of(work / split.name, split.known))
        table.add("ri-stream", own[-1].text_vectors, split)
        taught.append(snapshot_of(work / f"{split.name}-taught", split.known, MINILM))
        table.add("ri-stream with a teacher", taught[-1].text_vectors, split)
    if len(splits) > 1:
        for at, split in enumerate(splits):
            table.add("Out of domain", own[at - 1].text_vectors, split)
            table.add("Out of domain, with a teacher", taught[at - 1].text_vectors, split)
    table.show(names)


def with_few_documents(data: Path, names: list[str], work: Path) -> None:
    table = Table()
    for name in names:
        split = sets.load(data, name)
        few = split.known[:FEW_DOCUMENTS]
        table.add("WordLlama", models.wordllama(), split)
        table.add("TF-IDF of 2,000 documents", models.tf_idf(few), split)
        table.add("ri-stream, 2,000 documents", snapshot_of(work / name, few).text_vectors, split)
        taught = snapshot_of(work / f"{name}-taught", few, MINILM)
        table.add("The same with a teacher", taught.text_vectors, split)
    table.show(names)


def with_jargon(data: Path, names: list[str], work: Path) -> None:
    table = Table()
    for name in names:
        split = _renamed(sets.load(data, name), slice(JARGON_WORDS))
        table.add("WordLlama", models.wordllama(), split)
        table.add("MiniLM", models.minilm(), split)
        table.add("ri-stream", snapshot_of(work / name, split.known).text_vectors, split)
        taught = snapshot_of(work / f"{name}-taught", split.known, MINILM)
        table.add("ri-stream with a teacher", taught.text_vectors, split)
    table.show(names)


def with_new_words(data: Path, names: list[str], work: Path) -> None:
    """After a snapshot of half of the texts, 50 frequent words are renamed in all later ones."""
    table = Table()
    for name in names:
        split = sets.load(data, name)
        half = len(split.known) // 2
        snapshot = snapshot_of(work / name, split.known[:half])
        renamed = _renamed(split, slice(0, JARGON_WORDS, 4))
        later = dataclasses.replace(
            renamed, known=renamed.known[half:], known_labels=renamed.known_labels[half:]
        )
        index = ri_stream.Index(work / name)
        index.put(enumerate(later.known, half))
        table.add("The snapshot alone", snapshot.text_vectors, later)
        table.add("With the index", functools.partial(_live_vectors, index.view()), later)
        table.add("The next snapshot", index.snapshot().text_vectors, later)
    table.show(names)


def _live_vectors(view: ri_stream.View, texts: list[str]) -> np.ndarray:
    return view.encode(texts).vectors


def score(encode: Encode, split: Split) -> tuple[float, float]:
    """Every encoder gives rows of length 1, or of zeros."""
    known = encode(split.known)
    tested = encode(split.tested)
    accuracies = []
    for draw in range(DRAWS):
        examples = _examples(split.known_labels, draw)
        classifier = RidgeClassifier().fit(known[examples], split.known_labels[examples])
        accuracies.append(classifier.score(tested, split.tested_labels))
    cosines = tested @ known.T
    if not isinstance(cosines, np.ndarray):
        cosines = cosines.toarray()
    nearest = np.argpartition(cosines, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:]
    alike = split.known_labels[nearest] == split.tested_labels[:, None]
    return float(np.mean(accuracies)), float(alike.mean())


def _examples(labels: np.ndarray, draw: int) -> np.ndarray:
    random = np.random.default_rng(draw)
    by_label = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    return np.concatenate([random.permutation(texts)[:EXAMPLES] for texts in by_label])


def _renamed(split: Split, ranks: slice) -> Split:
    """Some of the frequent words, other than stop words, become nonsense in all texts."""
    counts = Counter(word for text in split.known for word in WORD.findall(text.lower()))
    content = [word for word, _ in counts.most_common() if word not in ENGLISH_STOP_WORDS]
    frequent = [word for word in content if len(word) > 2][ranks]
    random = np.random.default_rng(0)
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    nonsense = {word: "".join(random.choice(syllables, 4)) for word in frequent}

    def rename(texts: list[str]) -> list[str]:
        return [WORD.sub(lambda word: nonsense.get(word[0], word[0]), t.lower()) for t in texts]

    known = rename(split.known)
    return Split(split.name, known, split.known_labels, rename(split.tested), split.tested_labels)
