"""Compares the phrases that a snapshot finds, and their vectors, with exact counting.

    python -m benchmarks.phrases DATA            # wiki-10m and the dated corpora
    python -m benchmarks.phrases --text FILE     # a sample a line
    python -m benchmarks.phrases DATA --fit      # the weights in phrase_chains.py

No figure here is a time, so the machine need not be idle.
"""

import argparse
import dataclasses
import json
import tempfile
from pathlib import Path

import numpy as np
from xopen import xopen

import ri_stream
from ri_stream.snapshot.builder import phrase_chains, phrase_finding
from ri_stream.snapshot.builder.phrase_statistics import Statistics, npmi
from ri_stream.sums.accumulation import Accumulation
from ri_stream.sums.cells import Cells
from ri_stream.sums.contribution import Contribution
from ri_stream.sums.rows import phrase_blocks
from ri_stream.sums.settings import Settings
from ri_stream.text.merging import merge_vocabularies
from ri_stream.text.tokens import Tokenizer

# With each one's weight in the fit. Boilerplate gives This Week in Rust many alike candidates.
CORPORA = {
    "corpus/wiki-10m.txt.gz": 1.0,
    "dated/state-of-the-union.jsonl.gz": 1.0,
    "dated/this-week-in-rust.jsonl.gz": 0.3,
}
SETTINGS = Settings.of()


class Corpus:
    def __init__(self, path):
        with xopen(path, "rb") as file:
            self.texts = list(file)
        if ".jsonl" in path.suffixes:
            self.texts = [json.loads(line)["text"].encode() for line in self.texts]
        pieces = range(0, len(self.texts), 5_000)
        self.tokens = [Tokenizer().scan(self.texts[at : at + 5_000]) for at in pieces]
        parts = [block.decode(5) for block in self.accumulation(SETTINGS).blocks()]
        self.words = [word for rows in parts for word in rows.words]
        self.counts = np.concatenate([rows.counts for rows in parts])
        self.cells = Cells(
            np.cumsum(np.concatenate([[0], *(np.diff(rows.starts) for rows in parts)])),
            np.concatenate([rows.columns for rows in parts]),
            np.concatenate([rows.values for rows in parts], dtype=np.float32),
        )
        self.statistics = Statistics(SETTINGS, self.words, self.counts, self.cells)
        self.exact = self.count_exactly()

    def accumulation(self, settings):
        return Accumulation(settings, [Contribution.of(settings, 1, each) for each in self.tokens])

    def count_exactly(self):
        """Every sequence of two to four words that reaches the minimum count."""
        vocabulary, mappings = merge_vocabularies([each.vocabulary for each in self.tokens])
        rows = {word: at for at, word in enumerate(self.words)}
        known = np.array([rows.get(word, -1) for word in ["", *vocabulary.words()]])
        pieces = zip(mappings, self.tokens, strict=True)
        ids = np.concatenate([known[mapping[tokens.ids]] for mapping, tokens in pieces])
        exact = {}
        # Where the sequences start that are frequent so far, and a number for each different one.
        places = np.flatnonzero(ids >= 0)
        groups = ids[places]
        for length in 2, 3, 4:
            following = ids[places + length - 1]
            goes_on = following >= 0
            places = places[goes_on]
            keys = (groups * len(rows) + following)[goes_on]
            _, first, groups, counts = np.unique_all(keys)
            is_frequent = counts >= self.statistics.min_count
            for at, count in zip(places[first[is_frequent]], counts[is_frequent], strict=True):
                exact[tuple(ids[at : at + length].tolist())] = int(count)
            places = places[is_frequent[groups]]
            groups = groups[is_frequent[groups]]
        return exact

    def true_collocations(self):
        """The product's definition of a collocation, applied to exact counts."""
        for words, count in self.exact.items():
            ends = [words[0], words[-1]]
            score = npmi(np.array(count), *self.counts[ends], self.statistics.tokens)
            floor = phrase_finding.MIN_PAIR_SCORE if len(words) == 2 else phrase_chains.MIN_SCORE
            if score > floor and not self.statistics.is_function[ends].any():
                yield phrase_finding.Collocation(words, count, score)


def words_of(collocations, lengths):
    return {each.words for each in collocations if len(each.words) in lengths}


def report_finding(corpus):
    found = phrase_finding.find_collocations(SETTINGS, corpus.words, corpus.counts, corpus.cells)
    true = list(corpus.true_collocations())
    whole = phrase_finding.without_fragments(true)
    for name, lengths in ("pairs", {2}), ("longer", {3, 4}):
        got = words_of(found, lengths)
        wanted = words_of(whole, lengths)
        any_true = words_of(true, lengths)
        occurring = np.mean([words in corpus.exact for words in got])
        precision = len(got & any_true) / len(got) if name == "pairs" else occurring
        print(
            f"  {name}: {len(got):,} found, precision {precision:.3f},"
            f" recall {len(got & wanted) / len(wanted):.3f}"
            f" ({len(got & any_true) / len(any_true):.3f} if fragments are wanted too)"
        )


def report_vectors(corpus, scratch):
    index = ri_stream.Index(scratch / "index")
    index.add(text.decode() for text in corpus.texts)
    snapshot = index.snapshot()
    phrases = snapshot.phrases
    names = sorted(" ".join(phrases.words(at)) for at in range(len(phrases)))
    listed = dataclasses.replace(SETTINGS, phrases=names)
    cosines = np.zeros(len(phrases))  # stays 0 for a phrase that does not occur
    for block in phrase_blocks(corpus.accumulation(listed).blocks()):
        rows = block.decode()
        exact = snapshot.projection.place(rows.starts, rows.columns, rows.values)
        places = [phrases.find(phrase.split()) for phrase in rows.words]
        cosines[places] = (exact * phrases.vectors[places]).sum(axis=1)
    print(f"  mean cosine of estimated with exact vectors: {cosines.mean():.3f}")


def fit(corpora):
    """Logistic regression by Newton's method. One feature depends on the weights, so it repeats."""
    for _ in range(4):
        features = []
        labels = []
        weights = []
        for corpus, weight in zip(corpora, CORPORA.values(), strict=True):
            for chains in phrase_chains.candidates(corpus.statistics):
                features.append(chains.features[chains.is_associated])
                words = chains.phrases.words[chains.is_associated].tolist()
                labels += [tuple(each) in corpus.exact for each in words]
                weights += [weight] * len(words)
        x = np.concatenate(features)
        y = np.array(labels)
        weights = np.array(weights)
        fitted = np.zeros(x.shape[1])
        for _ in range(25):
            p = 1 / (1 + np.exp(-x @ fitted))
            gradient = x.T @ (weights * (y - p))
            hessian = x.T * (weights * p * (1 - p)) @ x
            fitted += np.linalg.solve(hessian, gradient)
        phrase_chains.WEIGHTS = fitted.round(1)
    print("WEIGHTS =", phrase_chains.WEIGHTS.tolist())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--text", type=Path, action="append", default=[])
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--no-vectors", action="store_true")
    arguments = parser.parse_args()
    paths = arguments.text or [arguments.data / name for name in CORPORA]
    corpora = [Corpus(path) for path in paths]
    if arguments.fit:
        fit(corpora)
    for path, corpus in zip(paths, corpora, strict=True):
        print(f"{path.name}: minimum count {corpus.statistics.min_count}")
        report_finding(corpus)
        if not arguments.no_vectors:
            with tempfile.TemporaryDirectory() as folder:
                report_vectors(corpus, Path(folder))


if __name__ == "__main__":
    main()
