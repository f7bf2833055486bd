"""What periods cost. DATA is the folder that holds corpus/wiki-10m.txt.gz.

python -m benchmarks.periods DATA rates     ingest and snapshot with 90 periods, against none
python -m benchmarks.periods DATA steady    1,000 days of a steady stream, kept for 90
python -m benchmarks.periods DATA many      trending, history and a snapshot with 3,650 periods
"""

import argparse
import gzip
import itertools
import json
import random
import statistics
import tempfile
import time
from pathlib import Path

import psutil

import ri_stream
from ri_stream.shortcuts import history, trending
from ri_stream.store.model import Batch, Edit, Position
from ri_stream.store.periods import DAY
from ri_stream.store.policy import StorageOptions
from ri_stream.store.writer import Writer
from tests.support import cli

FIRST_DAY = 14_610 * DAY  # 1 January 2010


def write_dated(path, lines, days, shuffled=False):
    step = days * DAY / len(lines)
    records = [{"time": FIRST_DAY + int(n * step), "text": line} for n, line in enumerate(lines)]
    if shuffled:
        random.Random(0).shuffle(records)
    path.write_text("".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records))
    return path


def seconds(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def megabytes(index):
    return (index / "data.mdb").stat().st_size / 1e6


def rates(lines, folder, given):
    """Whole processes, taking turns. Each figure is the median of the repeats."""
    daily = "--period", "day", "--time-field", "time"
    ordered = write_dated(folder / "ordered.jsonl", lines, 90)
    shuffled = write_dated(folder / "shuffled.jsonl", lines, 90, shuffled=True)
    cases = {
        "no periods": [ordered],
        "90 periods, in order": [ordered, *daily],
        "90 periods, shuffled": [shuffled, *daily],
    }
    ingests = {name: [] for name in cases}
    for repeat, (name, source) in itertools.product(range(given.repeats), cases.items()):
        index = folder / f"{name} {repeat}"
        ingests[name].append(seconds(cli, "ingest", "--index", index, *source))
    print("| Index | Ingest, s | Rate | Snapshot, s | Time | MB |\n|---|---|---|---|---|---|")
    base = None
    digests = {}
    for name in cases:
        index = folder / f"{name} 0"
        ingest = statistics.median(ingests[name])
        snapshot = seconds(cli, "snapshot", "--index", index)
        digests[name] = ri_stream.Index(index).status(digest=True)["digest"]
        base = base or (ingest, snapshot)
        print(
            f"| {name} | {ingest:.2f} | {base[0] / ingest:.2f} | {snapshot:.1f} |"
            f" {snapshot / base[1]:.2f} | {megabytes(index):.0f} |"
        )
    assert digests["90 periods, in order"] == digests["90 periods, shuffled"]


def steady(lines, folder, given):
    """Each day has 200 documents from a partition, and 200 words that no other day has."""
    texts = itertools.cycle(lines)
    per_day = 200
    print("| Day | Documents | Words | Disk, MB | Memory, MiB |\n|---|---|---|---|---|")
    memory = 0
    with Writer(folder, {}, StorageOptions("90d")) as writer:
        for day in range(1, given.days + 1):
            offsets = range((day - 1) * per_day, day * per_day)
            now = FIRST_DAY + day * DAY
            edits = [Edit(str(n), f"only{n} {next(texts)}".encode(), n, now, now) for n in offsets]
            writer.commit([Batch(Position("kafka:t", 0, offsets.stop), offsets.start, edits=edits)])
            # Mapped pages of the index are the system's cache, and are left out.
            used = psutil.Process().memory_info()
            memory = max(memory, used.rss - used.shared)
            if day == 120 or day % 200 == 0:
                with writer.store.read() as state:
                    counts = f"{state.totals.documents:,} | {state.word_count():,}"
                disk = megabytes(folder)
                print(f"| {day} | {counts} | {disk:.0f} | {memory >> 20} |", flush=True)
                memory = 0


def many(lines, folder, given):
    index = folder / "index"
    source = write_dated(folder / "dated.jsonl", lines, 3650)
    ingest = seconds(cli, "ingest", "--index", index, source, "--period=day", "--time-field=time")
    snapshot = seconds(cli, "snapshot", "--index", index)
    print(f"Ingest {ingest:.1f} s, {megabytes(index):.0f} MB; snapshot {snapshot:.1f} s")
    queries = {
        "trending": (lambda: trending(index), []),
        "history": (lambda: history(index, "water"), ["water"]),
    }
    for name, (call, arguments) in queries.items():
        whole = statistics.median(
            seconds(cli, name, index, *arguments) for _ in range(given.repeats)
        )
        inside = statistics.median(seconds(call) for _ in range(given.repeats))
        print(f"{name}: {inside:.2f} s in a running process, {whole:.2f} s as a command")


TRIALS = {"rates": rates, "steady": steady, "many": many}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("trial", choices=TRIALS)
    parser.add_argument("--lines", type=int, help="use only the corpus's first lines")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--days", type=int, default=1000)
    given = parser.parse_args()
    with gzip.open(given.data / "corpus/wiki-10m.txt.gz", "rt", encoding="utf-8") as file:
        lines = [line.rstrip("\n") for line in itertools.islice(file, given.lines)]
    with tempfile.TemporaryDirectory() as folder:
        TRIALS[given.trial](lines, Path(folder), given)


if __name__ == "__main__":
    main()
