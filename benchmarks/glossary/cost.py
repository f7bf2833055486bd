"""The glossary's part in the time of a snapshot, on one core."""

import contextlib
import os
import statistics
import time
from collections.abc import Iterator
from unittest import mock

import ri_stream
from benchmarks.glossary.corpora import add
from ri_stream.snapshot.builder import contents

STEPS = ("count_mentions", "write_glossary")


@contextlib.contextmanager
def timed_steps() -> Iterator[list[float]]:
    seconds = []

    def timed(step):
        def run(*arguments):
            # A step may share the core with other threads of the snapshot.
            started = time.thread_time()
            result = step(*arguments)
            seconds.append(time.thread_time() - started)
            return result

        return run

    with mock.patch.multiple(contents, **{name: timed(getattr(contents, name)) for name in STEPS}):
        yield seconds


def snapshot_seconds(index: ri_stream.Index) -> tuple[float, float]:
    """Of the glossary, and of all the rest."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    with timed_steps() as seconds:
        started = time.perf_counter()
        index.snapshot()
        total = time.perf_counter() - started
    os.sched_setaffinity(0, cores)
    return sum(seconds), total - sum(seconds)


def measure(index: ri_stream.Index, texts: list[str], as_documents: bool, rounds: int) -> str:
    """A cold snapshot, and the medians of following ones, each after 1% more text."""
    step = len(texts) // 100
    first = len(texts) - rounds * step
    add(index, texts, range(first), as_documents)
    cold = snapshot_seconds(index)
    following = []
    for start in range(first, len(texts), step):
        add(index, texts, range(start, start + step), as_documents)
        following.append(snapshot_seconds(index))
    medians = [statistics.median(each) for each in zip(*following, strict=True)]
    return f"cold {_described(*cold)}; following {_described(*medians)}"


def _described(glossary: float, rest: float) -> str:
    return f"{glossary:.2f} s on {rest:.1f} s ({glossary / rest:.0%})"
