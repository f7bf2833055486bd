"""An index's documents in scratch files, and their words counted a block at a time."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import I64
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.format.strings import write_strings
from ri_stream.store.state import State
from ri_stream.text.scan import Tokens
from ri_stream.text.tokens import STORED

BLOCK_BYTES = 1 << 21


class Counts(NamedTuple):
    """A block of documents: the word words[columns[i]] is counts[i] times in document rows[i]."""

    words: list[str]
    lengths: I64  # of each document, in tokens
    rows: I64
    columns: I64
    counts: I64


@dataclass(frozen=True)
class SpooledDocuments:
    path: Path  # a line of tokens for each document, in the byte order of their ids
    count: int

    def frequent_words(self, limit: int) -> tuple[list[str], int]:
        """The most frequent words, and the number of all tokens.

        It is exact up to twice `limit` different words. Beyond, the rarest so far are forgotten.
        """
        counts: Counter[str] = Counter()
        total = 0
        for tokens in self._tokens():
            found = np.bincount(tokens.ids)[1:].tolist()
            counts.update(dict(zip(tokens.words(), found, strict=True)))
            total += sum(found)
            if len(counts) > 2 * limit:
                counts = Counter({word: counts[word] for word in _most_frequent(counts, limit)})
        return _most_frequent(counts, limit), total

    def counts(self) -> Iterator[Counts]:
        for tokens in self._tokens():
            is_end = tokens.ids == 0
            cells = (np.cumsum(is_end) << 32 | tokens.ids - 1)[~is_end]
            cells, counts = np.unique(cells, return_counts=True)
            lengths = np.diff(np.flatnonzero(is_end), prepend=-1) - 1
            yield Counts(tokens.words(), lengths, cells >> 32, cells & 0xFFFFFFFF, counts)

    def _tokens(self) -> Iterator[Tokens]:
        with self.path.open("rb") as file:
            while lines := file.readlines(BLOCK_BYTES):
                yield STORED.scan(lines).without_breaks()


def spool_documents(state: State, build: Build) -> SpooledDocuments | None:
    """Writes the snapshot's ids and times. It only copies, to keep the read transaction short."""
    if not state.totals.documents:
        return None
    path, times_path = build.scratch / "tokens", build.folder / "document_times.bin"
    with path.open("wb") as lines, times_path.open("wb") as times:

        def ids() -> Iterator[str]:
            for document in state.all_documents():
                lines.write(document.tokens + b"\n")
                if document.time is not None:
                    times.write(document.time.to_bytes(8, "little", signed=True))
                yield document.id

        count = write_strings(build.folder, "document_ids", ids())
    return SpooledDocuments(path, count)


def _most_frequent(counts: Counter[str], limit: int) -> list[str]:
    return heapq.nsmallest(limit, counts, key=lambda word: (-counts[word], word))
