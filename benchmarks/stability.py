"""Whether vectors stay put. Run as `python -m benchmarks.stability DATA WORK TRIAL...`.

Vectors are compared as they are stored. WORK keeps the indexes, so the chain can be stopped and
resumed. Only the trial `cost` measures time.
"""

import argparse
import csv
import gzip
import itertools
import json
import lzma
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import ri_stream
from ri_stream import Snapshot, evaluation
from ri_stream.query.documents import Documents
from ri_stream.snapshot.builder.pipeline import take_snapshot
from ri_stream.snapshot.request import SnapshotRequest
from ri_stream.store.store import Store

FREQUENT = 10_000
CHAIN = 100
CLASSES = 40
DAYS = 90
ROUNDS = 7
SIMILARITY = ("wordsim353.tsv", "simlex999.tsv", "men3000.tsv")


def top_ten(vectors: np.ndarray, queries: np.ndarray) -> list[set[int]]:
    cosines = vectors[queries] @ vectors.T
    cosines[np.arange(len(queries)), queries] = -np.inf
    return [set(row) for row in np.argpartition(-cosines, 10)[:, :10].tolist()]


def rows_of(snapshot: Snapshot, words: list[str]) -> np.ndarray:
    return snapshot.unit_rows([snapshot.key_to_index[word] for word in words])


def overlap(first: Snapshot, second: Snapshot, words: list[str], queries: np.ndarray) -> float:
    """The share of the top 10 among `words` that two snapshots have in common."""
    lists = (top_ten(rows_of(each, words), queries) for each in (first, second))
    return statistics.mean(len(one & other) / 10 for one, other in zip(*lists, strict=True))


def movement(before: Snapshot, after: Snapshot) -> str:
    words = [word for word in before.index_to_key if word in after.key_to_index]
    cosines = (rows_of(before, words) * rows_of(after, words)).sum(axis=1)
    bits = [rows_of(each.view(True), words[:FREQUENT]) for each in (before, after)]
    kept = overlap(before, after, words, np.arange(0, min(FREQUENT, len(words)), 10))
    sent = len(after) - np.count_nonzero(cosines >= 0.98)
    return (
        f"median cosine {np.median(cosines[:FREQUENT]):.4f}, top 10 kept {kept:.3f},"
        f" thresholded {np.median((bits[0] * bits[1]).sum(axis=1)):.3f},"
        f" new or moved beyond .98: {sent / len(after):.1%}"
    )


def accuracy(train: np.ndarray, test: np.ndarray, labels: np.ndarray) -> float:
    """Of ridge regression that is fitted to the even rows of `train`, on the odd rows of `test`."""
    seen, targets = train[::2], np.eye(labels.max() + 1)[labels[::2]]
    weights = np.linalg.solve(seen.T @ seen + np.eye(seen.shape[1]), seen.T @ targets)
    return float(np.mean((test[1::2] @ weights).argmax(axis=1) == labels[1::2]))


class Trials:
    def __init__(self, data: Path, work: Path, lines: int | None, steps: int) -> None:
        self.data, self.work, self.steps = data, work, steps
        with gzip.open(data / "corpus/wiki-10m.txt.gz", "rt") as file:
            self.first = list(itertools.islice(file, lines))
        with lzma.open(data / "corpus/wiki-30m-more.txt.xz", "rt") as file:
            self.more = list(itertools.islice(file, len(self.first)))

    def copy_of_base(self, name: str) -> tuple[ri_stream.Index, Snapshot]:
        """An index of the first text with its first snapshot, and that snapshot."""
        base = self.work / "base"
        if not (base / "space").exists():
            shutil.rmtree(base, ignore_errors=True)
            index = ri_stream.Index(base)
            index.add(self.first)
            index.snapshot()
        shutil.rmtree(self.work / name, ignore_errors=True)
        return ri_stream.Index(shutil.copytree(base, self.work / name)), Snapshot(base)

    def cold(self, index: ri_stream.Index) -> Snapshot:
        shutil.rmtree(self.work / "cold", ignore_errors=True)
        with Store(index.path) as opened:
            return Snapshot(
                take_snapshot(opened, SnapshotRequest(out=self.work / "cold", new_space=True))
            )

    def growth(self) -> None:
        for percent in (1, 10):
            index, before = self.copy_of_base("grown")
            index.add(self.more[: len(self.more) * percent // 100])
            print(f"+{percent}%: {movement(before, index.snapshot())}")

    def restore(self) -> None:
        index, before = self.copy_of_base("grown")
        index.add(self.more[: len(self.more) // 100])
        shutil.rmtree(index.path / "snapshots")
        print(f"+1%, from the reference alone: {movement(before, index.snapshot())}")

    def cost(self) -> None:
        """Whole processes, side by side: the median of a few rounds."""
        index, _ = self.copy_of_base("grown")
        index.add(self.more[: len(self.more) // 100])
        shutil.rmtree(self.work / "days", ignore_errors=True)
        records = (
            json.dumps({"text": text, "time": 1_700_006_400 + at * DAYS // len(self.first) * 86400})
            for at, text in enumerate(self.first)
        )
        (self.work / "days.jsonl").write_text("\n".join(records) + "\n")
        days = "--index", self.work / "days", "--period", "day", "--time-field", "time"
        self.run("ingest", *days, self.work / "days.jsonl")
        kinds = {
            "cold": (self.work / "base", "--new-space"),
            "following": (index.path,),
            f"cold, {DAYS} periods": (self.work / "days",),
        }
        seconds, sizes = {name: [] for name in kinds}, {}
        # The index of periods has a space once it has had a snapshot, so it is timed only once.
        for name in [*kinds, *["cold", "following"] * (ROUNDS - 1)]:
            shutil.rmtree(out := self.work / "out", ignore_errors=True)
            seconds[name].append(self.run("snapshot", "--out", out, "--index", *kinds[name]))
            sizes[name] = sum(file.stat().st_size for file in out.iterdir())
        for name, times in seconds.items():
            median = statistics.median(times)
            ratio = median / statistics.median(seconds["cold"])
            print(
                f"{name}: {median:.1f} s ({min(times):.1f} to {max(times):.1f}),"
                f" {ratio:.2f} of cold, {sizes[name] / 1e6:.0f} MB"
            )

    def run(self, *arguments: object) -> float:
        began, command = time.perf_counter(), [sys.executable, "-m", "ri_stream"]
        subprocess.run([*command, *map(str, arguments)], check=True, capture_output=True)
        return time.perf_counter() - began

    def chain(self) -> None:
        """Doubles the text in 100 snapshots, of which one call takes up to --steps."""
        if not (self.work / "chain").exists():
            self.copy_of_base("chain")
        index = ri_stream.Index(self.work / "chain")
        done = int(Snapshot(index.path).name[:6]) - 1
        for step in range(done + 1, min(done + self.steps, CHAIN) + 1):
            before, added = Snapshot(index.path), index.status()["samples"] - len(self.first)
            index.add(self.more[added : len(self.more) * step // CHAIN])
            info = index.snapshot().info
            print(f"{step}: cosine {info.movement.median_cosine}, staleness {info.staleness:.3f}")
            shutil.rmtree(before.path)

    def chain_end(self) -> None:
        first, last = Snapshot(self.work / "base"), Snapshot(self.work / "chain")
        print(f"{last.name} against the first: {movement(first, last)}")
        print(f"chain: {self.scores(last)}")
        print(f"cold: {self.scores(self.cold(ri_stream.Index(self.work / 'chain')))}")
        lines, labels = self.labelled(len(self.first))
        old, new = (each.text_vectors([self.first[at] for at in lines]) for each in (first, last))
        print(f"classifier of texts: {accuracy(old, old, labels):.3f}", end=", then ")
        print(f"{accuracy(old, new, labels):.3f}")

    def subject(self) -> None:
        """Adds another subject to the chain. A snapshot of that subject alone is the judge."""
        with gzip.open(self.data / "dated/this-week-in-rust.jsonl.gz") as file:
            texts = [json.loads(line)["text"] for line in file]
        for name in ("subject", "extended"):
            shutil.rmtree(self.work / name, ignore_errors=True)
        alone = ri_stream.Index(self.work / "subject")
        index = ri_stream.Index(shutil.copytree(self.work / "chain", self.work / "extended"))
        alone.add(texts)
        index.add(texts)
        judge, warm, cold = alone.snapshot(), index.snapshot(), self.cold(index)
        # The subject's own words are those that have most of their uses in it.
        counts = zip(judge.index_to_key, judge.counts, strict=True)
        words = [
            word for word, n in counts if n >= 20 and 2 * n > cold.counts[cold.get_index(word)]
        ]
        for name, snapshot in {"chain": warm, "cold": cold}.items():
            agreement = overlap(judge, snapshot, words, np.arange(len(words)))
            print(f"{name}: top 10 shared with the judge {agreement:.3f}; {self.scores(snapshot)}")

    def documents(self) -> None:
        """A classifier of document vectors, while the first text doubles in five steps."""
        size, texts = len(self.first), self.first + self.more
        shutil.rmtree(self.work / "documents", ignore_errors=True)
        index = ri_stream.Index(self.work / "documents")
        lines, labels = self.labelled(size)
        found = []
        for start, end in itertools.pairwise([0, *(size + size * at // 5 for at in range(6))]):
            index.put({at: texts[at] for at in range(start, end)})
            documents = Documents(index.snapshot())
            found.append(documents.vectors[[documents.ids.find(str(at)) for at in lines]])
            cosine = np.median((found[0] * found[-1]).sum(axis=1))
            score = accuracy(found[0], found[-1], labels)
            print(
                f"{end} documents: classifier {score:.3f}, median cosine {cosine:.3f};"
                f" trained again {accuracy(found[-1], found[-1], labels):.3f}"
            )

    def labelled(self, within: int) -> tuple[list[int], np.ndarray]:
        """The lines of the longest articles, and the number of each line's article."""
        with gzip.open(self.data / "corpus/articles.tsv.gz", "rt") as file:
            rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
            spans = [(int(row["first_line"]) - 1, int(row["lines"])) for row in rows]
        articles = [range(start, start + size) for start, size in spans if start + size <= within]
        longest = sorted(articles, key=len)[-CLASSES:]
        labels = np.repeat(np.arange(len(longest)), list(map(len, longest)))
        return list(itertools.chain(*longest)), labels

    def scores(self, snapshot: Snapshot) -> str:
        *rho, analogies = (
            evaluation.evaluate(snapshot, evaluation.load(self.data / "eval" / name)).score
            for name in (*SIMILARITY, "questions-words.txt")
        )
        return f"mean rho {statistics.mean(rho):.4f}, analogies {analogies:.4f}"


def main() -> None:
    names = ["growth", "restore", "cost", "chain", "chain_end", "subject", "documents"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("trials", nargs="+", choices=names)
    parser.add_argument("--lines", type=int, help="of the first text; by default all")
    parser.add_argument("--steps", type=int, default=CHAIN, help="of the chain, in this call")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    trials = Trials(given.data, given.work, given.lines, given.steps)
    for name in given.trials:
        getattr(trials, name)()


if __name__ == "__main__":
    main()
