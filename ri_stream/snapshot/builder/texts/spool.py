"""An index's documents in a scratch file, which is read a block at a time."""

import array
import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_intdigest

from ri_stream.native.arrays import I64
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.format.strings import write_strings
from ri_stream.store.state import State
from ri_stream.text.scan import Tokens
from ri_stream.text.tokens import STORED

BLOCK_BYTES = 1 << 21


@dataclass(frozen=True)
class SpooledDocuments:
    path: Path  # a line of tokens for each document, in the byte order of their ids
    hashes: I64  # of each document's tokens

    @property
    def count(self) -> int:
        return len(self.hashes)

    def lines(self) -> Iterator[list[bytes]]:
        with self.path.open("rb") as file:
            while lines := file.readlines(BLOCK_BYTES):
                yield lines

    def tokens(self) -> Iterator[Tokens]:
        return map(STORED.scan, self.lines())

    def frequent_words(self, limit: int) -> tuple[dict[str, int], int]:
        """The counts of the most frequent words, and the number of all tokens.

        It is exact up to twice `limit` different words. Beyond, the rarest so far are forgotten.
        """
        counts: Counter[str] = Counter()
        total = 0
        for tokens in self.tokens():
            found = np.bincount(tokens.ids)[1:].tolist()
            counts.update(dict(zip(tokens.words(), found, strict=True)))
            total += sum(found)
            if len(counts) > 2 * limit:
                counts = Counter(_most_frequent(counts, limit))
        return _most_frequent(counts, limit), total


def spool_documents(state: State, build: Build) -> SpooledDocuments:
    """Writes the snapshot's ids and times. It only copies, to keep the read transaction short."""
    path = build.scratch / "tokens"
    if not state.totals.documents:
        return SpooledDocuments(path, np.empty(0, np.int64))
    hashes = array.array("Q")
    with path.open("wb") as lines, (build.folder / "document_times.bin").open("wb") as times:

        def ids() -> Iterator[str]:
            for document in state.all_documents():
                lines.write(document.tokens + b"\n")
                hashes.append(xxh3_64_intdigest(document.tokens))
                if document.time is not None:
                    times.write(document.time.to_bytes(8, "little", signed=True))
                yield document.id

        write_strings(build.folder, "document_ids", ids())
    return SpooledDocuments(path, np.frombuffer(hashes, np.int64))


def _most_frequent(counts: Counter[str], limit: int) -> dict[str, int]:
    if len(counts) <= limit:
        return dict(counts)
    words = heapq.nsmallest(limit, counts, key=lambda word: (-counts[word], word))
    return {word: counts[word] for word in words}
