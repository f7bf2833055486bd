"""A hash of an index's settings, rows and documents. docs/storage.md specifies it."""

import hashlib
import json
from collections.abc import Iterable

import numpy as np

from ri_stream.store.model import Document
from ri_stream.store.periods import period_start
from ri_stream.sums.rows import Block
from ri_stream.sums.settings import Settings


def digest(
    settings: Settings,
    sums: Iterable[tuple[int | None, Iterable[Block]]],
    documents: Iterable[Document],
) -> str:
    """Each kind of array has its own hash, so that the size of blocks does not matter."""
    parts = [hashlib.sha256() for _ in range(7)]
    parts[0].update(json.dumps(settings.as_dict(), sort_keys=True).encode())
    for period, blocks in sums:
        words = 0
        for block in blocks:
            rows, words = block.decode(), words + len(block)
            arrays = block.utf8, rows.counts, np.diff(rows.starts), rows.columns, rows.values
            for part, array in zip(parts[1:6], arrays, strict=True):
                part.update(np.asarray(array).data)
        if period is not None and words:
            parts[0].update(b"\n%d %d" % (period, words))
    for name, tokens, time, *_ in documents:
        if settings.period and time is not None:
            parts[6].update(b"%d " % period_start(settings.period, time))
        parts[6].update(b"%d %b%b\n" % (len(name.encode()), name.encode(), tokens))
    return hashlib.sha256(b"".join(part.digest() for part in parts)).hexdigest()
