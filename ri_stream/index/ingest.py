"""The ingest loop, the same for every source."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from ri_stream.parallel import cores
from ri_stream.sources.protocol import Source
from ri_stream.store.commit import Commit
from ri_stream.store.model import Batch
from ri_stream.store.writer import Writer

# Fewer mean that the source has caught up, and then the next poll may be long.
MIN_BACKGROUND_RECORDS = 1_000


class Iteration(NamedTuple):
    batches: list[Batch]
    commit_seconds: float


def ingest(
    source: Source,
    writer: Writer,
    stop: threading.Event,
    *,
    commit_every: float = 1.0,
    on_iteration: Callable[[Iteration], None] = lambda iteration: None,
    split: Callable[[list[Batch]], Iterable[list[Batch]]] = lambda batches: [batches],
) -> None:
    """Returns when the source is exhausted or `stop` is set, with all that it polled committed.

    A poll ends as soon as the source has caught up, so `commit_every` is only the longest wait.
    `split` may share out a poll's batches among several commits.
    """
    with contextlib.closing(_Committer(source, writer, on_iteration)) as committer:
        while not stop.is_set() and not source.exhausted:
            # A crash here loses nothing: the stored positions have not moved.
            batches = source.poll(commit_every)
            for part in split(batches):
                committer.commit(part)


class _Committer:
    """Commits in order. A large commit is written in a thread, while the next is being read."""

    def __init__(
        self, source: Source, writer: Writer, on_iteration: Callable[[Iteration], None]
    ) -> None:
        self._source = source
        self._writer = writer
        self._on_iteration = on_iteration
        self._pool = ThreadPoolExecutor(1, "commit")
        self._writing: Future[Iteration] | None = None

    def commit(self, batches: list[Batch]) -> None:
        """Tokens, rejects and positions go into one durable transaction."""
        records = sum(len(batch.texts) + len(batch.edits) for batch in batches)
        if records < MIN_BACKGROUND_RECORDS:
            self._finish_writing()
            began = time.perf_counter()
            self._writer.commit(batches)
            self._report(Iteration(batches, time.perf_counter() - began))
            return
        began = time.perf_counter()
        commit = self._writer.prepare(batches)
        seconds = time.perf_counter() - began
        # If the last commit has failed, this raises, so no position passes its records.
        self._finish_writing()
        is_syncing = threading.Event()
        so_far = Iteration(batches, seconds)
        self._writing = self._pool.submit(self._write, commit, so_far, is_syncing)
        if cores() == 1:
            # Sharing the core, both threads would end together, and then both wait for the disk.
            is_syncing.wait()

    def close(self) -> None:
        with self._pool:
            self._finish_writing()

    def _write(self, commit: Commit, so_far: Iteration, is_syncing: threading.Event) -> Iteration:
        began = time.perf_counter()
        try:
            self._writer.apply(commit.renewed, is_syncing.set)
        finally:
            is_syncing.set()
        return Iteration(so_far.batches, so_far.commit_seconds + time.perf_counter() - began)

    def _finish_writing(self) -> None:
        writing = self._writing
        self._writing = None
        if writing:
            self._report(writing.result())

    def _report(self, iteration: Iteration) -> None:
        """A crash here leaves only mirrored offsets or a metric out of date."""
        if iteration.batches:
            self._source.committed(iteration.batches)
        self._on_iteration(iteration)
