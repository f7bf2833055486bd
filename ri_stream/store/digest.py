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
    of_header = hashlib.sha256(json.dumps(settings.as_dict(), sort_keys=True).encode())
    of_arrays = [hashlib.sha256() for _ in range(5)]
    for period, blocks in sums:
        words = 0
        for block in blocks:
            words += len(block)
            rows = block.decode()
            arrays = block.utf8, rows.counts, np.diff(rows.starts), rows.columns, rows.values
            for part, array in zip(of_arrays, arrays, strict=True):
                part.update(np.asarray(array).data)
        if period is not None and words:
            of_header.update(b"\n%d %d" % (period, words))

    of_documents = hashlib.sha256()
    for document in documents:
        if settings.period and document.time is not None:
            of_documents.update(b"%d " % period_start(settings.period, document.time))
        name = document.id.encode()
        of_documents.update(b"%d %b%b\n" % (len(name), name, document.tokens))

    parts = of_header, *of_arrays, of_documents
    return hashlib.sha256(b"".join(part.digest() for part in parts)).hexdigest()
