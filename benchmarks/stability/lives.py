"""Long lives of an index, and what is left at the end of the vectors that were stored early."""

import itertools
import shutil
import time
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np

import ri_stream
from benchmarks.stability import corpora, measures
from ri_stream import Snapshot

FIRST_DAY = date(2020, 1, 1)
WORDS_A_DAY = 100_000
FREQUENT = slice(1000)
LESS_FREQUENT = slice(1000, 3000)


@dataclass(frozen=True)
class Life:
    """A snapshot is taken after each part, once the index has `first` parts."""

    parts: list[list[str]]
    stored: list[int]  # the numbers of the snapshots that are compared with the last, from 1
    first: int = 1
    has_retention: bool = False  # if so, each part is a day, and `first` days are kept

    @property
    def snapshots(self) -> int:
        return len(self.parts) - self.first + 1


def retention(data: Path) -> Life:
    """300 snapshots of a window of two million words, which is replaced fifteen times."""
    days = corpora.in_parts(corpora.wikipedia(data), WORDS_A_DAY)
    return Life(list(itertools.islice(days, 319)), [1, 150, 280], first=20, has_retention=True)


def growth(data: Path) -> Life:
    """From 400,000 words to forty million, in 20 steps."""
    return Life(_growing(corpora.wikipedia(data), factor=100, steps=20), [1, 11, 18])


def small(data: Path) -> Life:
    """From 100,000 words to ten million, in 7 steps."""
    return Life(_growing(corpora.first_ten_million(data), factor=100, steps=7), [1, 4])


def young(data: Path) -> Life:
    """From a thousand words to ten million, as under a new daemon. Snapshot 11 has a hundredth."""
    return Life(_growing(corpora.first_ten_million(data), factor=10_000, steps=20), [1, 11, 16])


def subject(data: Path) -> Life:
    """A window of two million words on news and on Rust, which Wikipedia replaces."""
    texts = corpora.dated(data, "reuters-spring-1987") + corpora.dated(data, "this-week-in-rust")
    before = list(corpora.in_parts(texts, WORDS_A_DAY))[-20:]
    after = list(corpora.in_parts(corpora.first_ten_million(data), WORDS_A_DAY))[:25]
    return Life(before + after, [1, 11, 21], first=20, has_retention=True)


def _growing(texts: list[str], factor: int, steps: int) -> list[list[str]]:
    ends = np.geomspace(len(texts) / factor, len(texts), steps + 1).round().astype(int)
    return [texts[start:end] for start, end in itertools.pairwise([0, *ends])]


def live(life: Life, folder: Path, deadline: float) -> bool:
    """Goes on where the last call stopped. Returns whether the life has reached its end."""
    if life.has_retention:
        # A retention of n days keeps the newest day too.
        index = ri_stream.Index(folder, period="day", retention=f"{life.first - 1}d")
    else:
        index = ri_stream.Index(folder)
    kept = _kept_snapshots(folder)
    done = max(kept, default=0)
    for number in range(done + 1, life.snapshots + 1):
        if time.monotonic() > deadline:
            print(f"  stopped after {number - 1} of {life.snapshots} snapshots")
            return False
        end = life.first + number - 1
        start = 0 if number == 1 else end - 1
        for day in range(start, end):
            times = FIRST_DAY + timedelta(days=day) if life.has_retention else None
            index.add(life.parts[day], times=times)
        kept[number] = index.snapshot().path
        if number > 1 and number - 1 not in life.stored:
            shutil.rmtree(kept[number - 1])
    return True


def report(life: Life, folder: Path, data: Path) -> None:
    kept = _kept_snapshots(folder)
    last = Snapshot(folder)
    print(f"  snapshot {life.snapshots} has {last.info.tokens:,} tokens and {len(last):,} words")
    for number in life.stored:
        stored = Snapshot(kept[number])
        space = "the same space" if stored.space == last.space else "ANOTHER SPACE"
        print(f"  snapshot {number}, of {stored.info.tokens:,} tokens, in {space}")
        print(f"    frequent: {_comparison(stored, last, FREQUENT)}")
        print(f"    thresholded: {_comparison(stored.view(True), last.view(True), FREQUENT)}")
        print(f"    less frequent: {_comparison(stored, last, LESS_FREQUENT)}")
    shutil.rmtree(folder / "new", ignore_errors=True)
    new = ri_stream.Index(folder).snapshot(folder / "new", new_space=True)
    print(f"  the last snapshot: {measures.quality(last, data)}")
    print(f"  a new space: {measures.quality(new, data)}", flush=True)


def _comparison(stored: Snapshot, last: Snapshot, ranks: slice) -> str:
    words = measures.shared_words(stored, last, ranks)
    if not words:
        return "no words"
    found = measures.found_again(stored, last, words)
    cosine = np.median(measures.cosines(stored, last, words))
    return f"{found:.1%} of {len(words):,} words find themselves, median cosine {cosine:.2f}"


def _kept_snapshots(folder: Path) -> dict[int, Path]:
    return {int(path.name.partition("-")[0]): path for path in folder.glob("snapshots/[0-9]*")}
