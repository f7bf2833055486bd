"""A throw-away index, for the benchmarks that measure quality and not time."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ri_stream.store.model import Batch, Edit
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer

BATCH = 5_000


@contextlib.contextmanager
def indexed(
    texts: Sequence[bytes] = (), documents: Sequence[Edit] = (), **settings: int | str
) -> Iterator[Store]:
    with tempfile.TemporaryDirectory() as work, Writer(Path(work) / "index", settings) as writer:
        for start in range(0, max(len(texts), len(documents)), BATCH):
            span = slice(start, start + BATCH)
            writer.commit([Batch(texts=list(texts[span]), edits=list(documents[span]))])
        yield writer.store
