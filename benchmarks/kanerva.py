"""Kanerva's experiment, on any corpus and synonym test. Run as `python -m benchmarks.kanerva DATA`.

Every random index is the product's own. Where no SVD is needed, only the test's words are kept.
"""

import argparse
import gzip
import statistics
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds

from benchmarks.indexing import indexed
from ri_stream import evaluation
from ri_stream.evaluation.word_tests import Synonyms
from ri_stream.snapshot.builder.pipeline import take_snapshot
from ri_stream.snapshot.format.ternary import threshold
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.request import SnapshotRequest
from ri_stream.snapshot.vectors import WordVectors
from ri_stream.store.store import Store
from ri_stream.text.tokens import Tokenizer

TOKENIZER = Tokenizer("words", truncate=8)
MIN_COUNT = 5
RANK = 300
PRESETS = ("samples", "window")
PAPER = (1800, 8)
SWEEP = ((450, 8), (7200, 8), (1800, 2), (1800, 32))  # dimensions, non-zeros
DENSITIES = (0.5, 0.25, 0.1, 0.03)
FLOORS = (2, 4)


class Experiment:
    def __init__(self, texts: list[bytes], test: Synonyms) -> None:
        self.texts = texts
        self.test = test
        self.asked = {token for row in test.questions for token in TOKENIZER.words(" ".join(row))}
        self.results: dict[tuple[str, str], list[float]] = defaultdict(list)
        self.covered: set[int] = set()

    def record(self, row: str, column: str, vectors: WordVectors) -> None:
        score = evaluation.evaluate(vectors, self.test)
        if score.score is None:
            raise SystemExit("The corpus covers none of the questions.")
        self.results[row, column].append(100 * score.score)
        self.covered.add(score.covered)

    def random_index(self, preset: str, shape: tuple[int, int], seed: int) -> None:
        settings = {"dimensions": shape[0], "nonzeros": shape[1], "truncate": TOKENIZER.truncate}
        with indexed(
            self.texts, preset=preset, tokenizer=TOKENIZER.kind, seed=seed, **settings
        ) as index:
            words, sums = self.asked_rows(index)
            for name, matrix in (("raw", sums), ("signs", threshold(sums, 1))):
                vectors = WordVectors(words, matrix, TOKENIZER)
                self.record("{:,} wide, {} non-zeros".format(*shape), f"{preset}, {name}", vectors)
            if shape != PAPER:
                return
            for name, matrix in thresholds(sums):
                self.record(name, preset, WordVectors(words, matrix, TOKENIZER))
            path = take_snapshot(
                index, SnapshotRequest(options={"min_count": MIN_COUNT, "rank": RANK})
            )
            self.record(f"SVD to {RANK}", preset, Snapshot(path))
            self.record(f"SVD to {RANK}, thresholded", preset, Snapshot(path, thresholded=True))

    def asked_rows(self, index: Store) -> tuple[list[str], np.ndarray]:
        found = {}
        with index.read() as state:
            for rows in state.rows(MIN_COUNT):
                for at, word in enumerate(rows.words):
                    if word in self.asked:
                        span = slice(*rows.starts[at : at + 2])
                        found[word] = np.zeros(index.settings.dimensions, np.float32)
                        found[word][rows.columns[span]] = rows.values[span]
        return list(found), np.array(list(found.values())).reshape(-1, index.settings.dimensions)

    def exact(self) -> None:
        """The words-by-samples matrix; weighted as LSA does, by log and entropy; and its SVD."""
        tokens = TOKENIZER.scan(self.texts)
        is_word = tokens.ids > 0
        cells = tokens.ids[is_word] - 1, np.cumsum(~is_word)[is_word]
        counts = sparse.csr_array((np.ones(len(tokens), np.float32), cells))
        kept = np.flatnonzero(counts.sum(axis=1) >= MIN_COUNT)
        counts = counts[kept]
        words = np.array(tokens.words())[kept]
        shares = sparse.csr_array(counts / counts.sum(axis=1)[:, None])
        shares.data *= np.log(shares.data)
        weights = 1 + shares.sum(axis=1) / np.log(len(self.texts))
        weighted = sparse.csr_array(counts.log1p() * weights[:, None], dtype=np.float32)
        left, singular, _ = svds(weighted, min(RANK, min(weighted.shape) - 1), rng=0)
        asked = np.flatnonzero(np.isin(words, list(self.asked)))
        for name, matrix in (
            ("counts", counts),
            ("log and entropy weights", weighted),
            (f"LSA: weights, then SVD to {RANK}", left * singular),
        ):
            rows = matrix[asked].toarray() if sparse.issparse(matrix) else matrix[asked]
            self.record(name, "exact matrix", WordVectors(words[asked].tolist(), rows, TOKENIZER))

    def report(self) -> None:
        """Rows with the same columns make one table."""
        cells: dict[str, dict[str, str]] = defaultdict(dict)
        for (row, column), scores in self.results.items():
            spread = f" ± {statistics.stdev(scores):.1f}" if len(scores) > 1 else ""
            cells[row][column] = f"{statistics.mean(scores):.1f}{spread}"
        for columns in dict.fromkeys(tuple(row) for row in cells.values()):
            print(f"\n| % right | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
            for name, row in cells.items():
                if tuple(row) == columns:
                    print(f"| {name} | {' | '.join(row.values())} |")
        print(f"\nQuestions covered: {sorted(self.covered)} of {len(self.test.questions)}")


def thresholds(sums: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    for density in DENSITIES:
        yield f"signs of each row's largest {density:.0%}", threshold(sums, density)
    for floor in FLOORS:
        yield f"signs of sums of at least {floor}", np.sign(sums) * (np.abs(sums) >= floor)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", default=Path())
    parser.add_argument("--corpus", type=Path, help="UTF-8, a sample a line; may be gzipped")
    parser.add_argument("--synonyms", type=Path, help="a synonym test, as `eval` reads it")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    corpus = arguments.corpus or arguments.data / "corpus" / "wiki-10m.txt.gz"
    test = evaluation.load(arguments.synonyms or arguments.data / "eval" / "synonyms-wordnet.tsv")
    if not isinstance(test, Synonyms):
        parser.error(f"{test.name} is a test of {test.kind}, not of synonyms")
    with (gzip.open if corpus.suffix == ".gz" else open)(corpus, "rt", encoding="utf-8") as file:
        experiment = Experiment([line.encode() for line in file if line.strip()], test)
    for shape in (PAPER, *SWEEP):
        for preset in PRESETS:
            for seed in range(arguments.seeds):
                experiment.random_index(preset, shape, seed)
    experiment.exact()
    experiment.report()


if __name__ == "__main__":
    main()
