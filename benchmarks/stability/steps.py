"""One step from a snapshot of ten million words: how far it moves vectors, and what it costs."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import ri_stream
from benchmarks.stability import corpora, measures
from ri_stream import Snapshot

FREQUENT = 10_000
LINES_IN_A_PERCENT = 657
ROUNDS = 7
# --publish-topic sends a word again once its cosine with the vector that was sent is below this.
PUBLISHED_BELOW = 0.98


def movements(data: Path, work: Path) -> None:
    before = _base(data, work)
    for percent in (1, 10):
        index = _grown(data, work, percent)
        print(f"  {percent}% more: {_movement(before, index.snapshot())}")
    index = _grown(data, work, 1)
    shutil.rmtree(index.path / "snapshots")
    print(f"  1% more, after a restore: {_movement(before, index.snapshot())}")


def cost(data: Path, work: Path) -> None:
    """Times whole processes, in turns."""
    _base(data, work)
    grown = _grown(data, work, 1).path
    cores = sorted(os.sched_getaffinity(0))
    kinds = {
        "cold, on one core": (cores[:1], work / "base", "--new-space"),
        "cold, on two cores": (cores[:2], work / "base", "--new-space"),
        "after 1% more, on one core": (cores[:1], grown),
    }
    seconds: dict[str, list[float]] = {name: [] for name in kinds}
    for _ in range(ROUNDS):
        for name, arguments in kinds.items():
            seconds[name].append(_timed_snapshot(work / "out", *arguments))
    for name, times in seconds.items():
        print(f"  {name}: {statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f})")


def _timed_snapshot(out: Path, cores: list[int], *arguments: object) -> float:
    shutil.rmtree(out, ignore_errors=True)
    command = [sys.executable, "-m", "ri_stream", "snapshot", "--out", out, *arguments]
    began = time.perf_counter()
    subprocess.run(
        [str(word) for word in command],
        check=True,
        capture_output=True,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    return time.perf_counter() - began


def _base(data: Path, work: Path) -> Snapshot:
    """The first snapshot of the first text. WORK keeps it for later calls."""
    base = work / "base"
    if not (base / "space").exists():
        shutil.rmtree(base, ignore_errors=True)
        index = ri_stream.Index(base)
        index.add(corpora.first_ten_million(data))
        index.snapshot()
    return Snapshot(base)


def _grown(data: Path, work: Path, percent: int) -> ri_stream.Index:
    shutil.rmtree(work / "grown", ignore_errors=True)
    index = ri_stream.Index(shutil.copytree(work / "base", work / "grown"))
    index.add(corpora.further_text(data, percent * LINES_IN_A_PERCENT))
    return index


def _movement(before: Snapshot, after: Snapshot) -> str:
    words = measures.shared_words(before, after)
    cosines = measures.cosines(before, after, words)
    thresholded = measures.cosines(before.view(True), after.view(True), words[:FREQUENT])
    kept = measures.neighbours_kept(before, after, words, range(0, FREQUENT, 10))
    published = len(after) - np.count_nonzero(cosines >= PUBLISHED_BELOW)
    return (
        f"median cosine {np.median(cosines[:FREQUENT]):.4f}, top 10 kept {kept:.3f},"
        f" thresholded {np.median(thresholded):.3f}, published {published / len(after):.1%}"
    )
