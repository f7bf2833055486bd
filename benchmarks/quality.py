"""Scores ri-stream beside gensim's models, on the same tokens, vocabulary and questions.

    python -m benchmarks.quality DATA [--work DIR] [--chart FILE] [--only [PEER...]]

Every method runs as whole processes, from text to vectors on disk, and may use two cores.
"""

import argparse
import difflib
import gzip
import itertools
import lzma
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks import peers
from ri_stream import evaluation
from ri_stream.snapshot.interchange.word2vec import read_word2vec
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.vectors import WordVectors
from ri_stream.text.tokens import Tokenizer

SIMILARITY = {"WS-353": "wordsim353.tsv", "SimLex": "simlex999.tsv", "MEN": "men3000.tsv"}
TESTS = {**SIMILARITY, "Analogies": "questions-words.txt", "WordNet": "synonyms-wordnet.tsv"}
COLUMNS = [
    *SIMILARITY,
    "Mean ρ",
    "Top 10",
    "Analogies",
    "Semantic",
    "Syntactic",
    "WordNet",
    "Seconds",
]
PEERS = {
    "cbow": "CBOW",
    "skipgram": "skip-gram",
    "fasttext": "FastText",
    peers.TUNED: "skip-gram, tuned",
}
OURS = "ri-stream"


class Counted(WordVectors):
    """A peer's vectors with our counts, so that its neighbours are ranked as ours are."""

    def __init__(self, words, matrix, ours):
        super().__init__(words, matrix, ours.tokenizer)
        self._counts = ours.counts

    @property
    def counts(self):
        return self._counts


def ri_stream(*arguments):
    command = [sys.executable, "-m", "ri_stream", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def build(text, index, *settings):
    """A new index's default snapshot, and the seconds that both took."""
    shutil.rmtree(index, ignore_errors=True)
    start = time.perf_counter()
    ri_stream("ingest", "--index", index, *settings, text)
    path = ri_stream("snapshot", "--index", index)
    return path, time.perf_counter() - start


def write_tokens(lines, path):
    path.write_bytes(b"\n".join(Tokenizer().scan(lines).joined()) + b"\n")


def score(vectors, tests):
    results = {name: evaluation.evaluate(vectors, test) for name, test in tests.items()}
    row = {name: result.score for name, result in results.items()}
    row |= {part.name.title(): part.score for part in results["Analogies"].parts}
    tops = [results[name].parts[0] for name in SIMILARITY]
    row["Top 10"] = np.average([top.score for top in tops], weights=[top.covered for top in tops])
    return {**row, "Mean ρ": np.mean([row[name] for name in SIMILARITY])}


def score_ours(text, work, seeds, tests):
    """The rows of the real and of the thresholded vectors, and the last seed's snapshot."""
    real, thresholded = [], []
    for seed in range(seeds):
        path, seconds = build(text, work / f"index-{text.stem}", "--seed", seed)
        real.append({**score(Snapshot(path), tests), "Seconds": seconds})
        thresholded.append({**score(Snapshot(path, True), tests), "Seconds": seconds})
    rows = {OURS: over(np.mean, real), f"{OURS}, thresholded": over(np.mean, thresholded)}
    if seeds > 1:
        rows[f"range over {seeds} seeds"] = over(np.ptp, real)
    return rows, Snapshot(path)


def over(statistic, rows):
    return {column: statistic([row[column] for row in rows]) for column in rows[0]}


def peer_vectors(method, tokens, work, ours):
    """With our tokeniser and in the order of our words, so that the same questions are covered."""
    path, seconds = peers.trained(method, tokens, work)
    theirs = read_word2vec(path)
    if set(theirs) != set(ours):
        raise SystemExit(f"{method} has another vocabulary than ri-stream.")
    return Counted(ours.index_to_key, theirs[ours.index_to_key], ours), seconds


def look_alikes(vectors, words, judge):
    """The shares of top-10 neighbours that are spelt alike, and that are only spelt alike."""
    pairs = [(word, other) for word in words for other, _ in vectors.most_similar(word)]
    pairs = [pair for pair in pairs if pair[1] in judge]
    alike = [pair for pair in pairs if difflib.SequenceMatcher(None, *pair).ratio() >= 0.6]
    merely = [pair for pair in alike if judge.similarity(*pair) < 0.2]
    return {"Spelt alike": len(alike) / len(pairs), "Only spelt alike": len(merely) / len(pairs)}


def print_table(title, rows, columns=COLUMNS):
    print(f"\n| {title} | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for name, row in rows.items():
        cells = [f"{row[column]:.{1 if column == 'Seconds' else 3}f}" for column in columns]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def draw(tables, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4), dpi=130, layout="constrained")
    titles = {"Mean ρ": "Similarity: mean ρ of WS-353, SimLex, MEN", "Analogies": "Analogies"}
    for axes, column in zip(figure.subplots(1, 2), titles, strict=True):
        for method in (OURS, *PEERS.values()):
            points = [(rows[method]["Seconds"], rows[method][column]) for rows in tables.values()]
            width = 2.5 if method == OURS else 1
            axes.plot(*zip(*points, strict=True), "o-", label=method, linewidth=width)
            for size, point in zip(tables, points, strict=True):
                axes.annotate(size, point, xytext=(4, -11), textcoords="offset points", size=8)
        axes.set(xscale="log", title=titles[column], xlabel="Seconds, text to vectors, two cores")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(which="minor", labelbottom=False)
        axes.margins(0.1)
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("build/quality"))
    parser.add_argument("--chart", type=Path, default=Path("build/quality.png"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--small", action="store_true", help="stop after the first million words")
    parser.add_argument(
        "--only", nargs="*", choices=PEERS, help="score only ri-stream and these peers, on 10M"
    )
    given = parser.parse_args()
    work, corpus = given.work, given.data / "corpus"
    work.mkdir(parents=True, exist_ok=True)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    tests = {name: evaluation.load(given.data / "eval" / file) for name, file in TESTS.items()}
    with gzip.open(corpus / "wiki-10m.txt.gz") as file:
        lines = file.readlines()
    (work / "warm.txt").write_bytes(b"".join(lines[:100]))
    build(work / "warm.txt", work / "index-warm")  # compiles the kernels

    def score_other(size, count):
        """The next words of Wikipedia, which had little part in choosing the method."""
        with lzma.open(corpus / "wiki-30m-more.txt.xz") as file:
            (work / "other.txt").write_bytes(b"".join(itertools.islice(file, count)))
        print_table(f"Another {size} words", score_ours(work / "other.txt", work, 1, tests)[0])

    def score_size(size, part, methods):
        """The table of scores, and each method's vectors."""
        text = work / f"text-{size.lower()}.txt"
        tokens = work / f"tokens-{size.lower()}.txt"
        text.write_bytes(b"".join(part))
        write_tokens(part, tokens)
        table, ours = score_ours(text, work, given.seeds, tests)
        models = {OURS: ours}
        for method in methods:
            name = PEERS[method]
            models[name], seconds = peer_vectors(method, tokens, work, ours)
            table[name] = {**score(models[name], tests), "Seconds": seconds}
        print_table(f"{size} words", table)
        return table, models

    if given.only is not None:
        score_size("10M", lines, given.only)
        score_other("10M", len(lines))
        return

    tables = {}
    sizes = {"1M": lines[: len(lines) // 10], **({} if given.small else {"10M": lines})}
    for size, part in sizes.items():
        tables[size], models = score_size(size, part, PEERS)
    text = work / f"text-{size.lower()}.txt"
    ours = models[OURS]
    draw(tables, given.chart)
    score_other(size, len(part))

    def unblended(name):
        return Snapshot(ri_stream("snapshot", "--index", work / f"index-{name}", "--no-subwords"))

    judge, models[f"{OURS} --no-subwords"] = unblended("other"), unblended(text.stem)
    shared = [word for word in ours if word in judge and word.isalpha()]
    words = shared[:: max(1, len(shared) // 500)]
    shares = {name: look_alikes(vectors, words, judge) for name, vectors in models.items()}
    print_table("Neighbours", shares, list(shares[OURS]))

    path, seconds = build(text, work / "index-window", "--preset", "window")
    row = {**score(Snapshot(path, thresholded=True), tests), "Seconds": seconds}
    print_table(f"{size} words", {"--preset window, thresholded": row})


if __name__ == "__main__":
    main()
