"""One step from a snapshot of ten million words, and how far it moves the vectors."""

import shutil
from pathlib import Path

import numpy as np

import ri_stream
from benchmarks.speed.corpora import LINES_IN_A_PERCENT
from benchmarks.stability import corpora, measures
from ri_stream import Snapshot

FREQUENT = 10_000
# --publish-topic sends a word again once its cosine with the vector that was sent is below this.
PUBLISHED_BELOW = 0.98
CHAIN_STEPS = 8  # of 1% each. One more would make the SVD take a pass


def movements(data: Path, work: Path) -> None:
    before = _base(data, work)
    for percent in (1, 10):
        index = _grown(data, work, percent)
        print(f"  {percent}% more: {_movement(before, index.snapshot())}")
    index = _grown(data, work, 1)
    shutil.rmtree(index.path / "snapshots")
    print(f"  1% more, after a restore: {_movement(before, index.snapshot())}")


def chain(data: Path, work: Path) -> None:
    """Each snapshot reuses vectors of the one before. The last is compared with a cold one."""
    _base(data, work)
    index = _grown(data, work, 0)
    lines = list(corpora.further_text(data, CHAIN_STEPS * LINES_IN_A_PERCENT))
    for start in range(0, len(lines), LINES_IN_A_PERCENT):
        before = Snapshot(index.path)
        index.add(lines[start : start + LINES_IN_A_PERCENT])
        last = index.snapshot()
        shutil.rmtree(before.path)
        words = measures.shared_words(before, last)
        copied = np.count_nonzero((before[words] == last[words]).all(axis=1))
        print(f"  {1 - copied / len(last):.1%} of the words made anew", flush=True)
    print(f"  the last: {measures.quality(last, data)}")
    shutil.rmtree(work / "cold", ignore_errors=True)
    print(f"  a cold one: {measures.quality(index.snapshot(work / 'cold', new_space=True), data)}")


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
