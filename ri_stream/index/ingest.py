"""The ingest loop, the same for every source."""

import threading
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ri_stream.sources.protocol import Source
from ri_stream.store.model import Batch
from ri_stream.store.writer import Writer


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
    while not stop.is_set() and not source.exhausted:
        # 1. Read and decode. A crash here loses nothing: the stored positions have not moved.
        batches = source.poll(commit_every)
        # 2. Tokens, rejects and positions go into one durable transaction.
        began = time.perf_counter()
        for part in split(batches):
            writer.commit(part)
        seconds = time.perf_counter() - began
        # 3. Tell the others. A crash here leaves only mirrored offsets or a metric out of date.
        if batches:
            source.committed(batches)
        on_iteration(Iteration(batches, seconds))
