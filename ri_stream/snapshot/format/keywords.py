"""An inverted index of documents' words and kept fields, for BM25 and for filters.

It holds hashes, and no positions, so the text cannot be read from it.
"""

import contextlib
import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F32, F64, I64, U8
from ri_stream.native.ragged import gathered
from ri_stream.snapshot.format.files import SnapshotFiles

K1 = 1.2  # BM25's usual saturation of a word's count
B = 0.75  # and its usual correction for a document's length
MAX_WEIGHT = 255
# Each file's type. The first two have an entry for each key, the others for each posting.
FILES = {
    "keyword_hashes.bin": "<i8",
    "keyword_ends.bin": "<i8",
    "keyword_documents.bin": "<u4",
    "keyword_weights.bin": "u1",
}


def word_hashes(words: Iterable[str]) -> I64:
    digests = (hashlib.blake2b(word.encode(), digest_size=8).digest() for word in words)
    return np.frombuffer(b"".join(digests), "<i8")


def saturated_weights(counts: F32, relative_lengths: F64) -> U8:
    """BM25's weight for the count of a word in a document, from 1 to MAX_WEIGHT."""
    saturated = counts / (counts + K1 * (1 - B + B * relative_lengths))
    weights: U8 = np.ceil(MAX_WEIGHT * saturated).astype(np.uint8)
    return weights


class Keywords(NamedTuple):
    hashes: I64  # ascending
    ends: I64  # of each hash's postings
    rows: NDArray[np.uint32]
    weights: U8

    @classmethod
    def read(cls, files: SnapshotFiles) -> Self:
        """It is empty for a snapshot of format 1."""
        return cls(*(_read(files, name) for name in FILES))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """A key's postings stay in the order of the parts, whose hashes may be in any order."""
        hashes = np.concatenate([part.hashes for part in parts])
        sizes = np.concatenate([[0], *(np.diff(part.ends, prepend=0) for part in parts)])
        order = np.argsort(hashes, kind="stable")
        starts, places = gathered(np.cumsum(sizes), order)
        hashes = hashes[order]
        is_last = np.ones(len(hashes), bool)
        is_last[:-1] = hashes[1:] != hashes[:-1]
        rows = np.concatenate([part.rows for part in parts])
        weights = np.concatenate([part.weights for part in parts])
        return cls(hashes[is_last], starts[1:][is_last], rows.take(places), weights.take(places))

    def from_row(self, first_row: int) -> Self:
        """For an index in which these documents begin at `first_row`."""
        return self._replace(rows=self.rows + np.uint32(first_row))

    def between(self, lowest: int, highest: int) -> Self:
        """Only the keys with these hashes, or one in between."""
        first = np.searchsorted(self.hashes, lowest)
        end = np.searchsorted(self.hashes, highest, "right")
        start = self.ends[first - 1] if first else 0
        postings = slice(start, self.ends[end - 1] if end else 0)
        ends = self.ends[first:end] - start
        return type(self)(self.hashes[first:end], ends, self.rows[postings], self.weights[postings])

    def find(self, key: str) -> tuple[NDArray[np.uint32], U8]:
        """The rows of the documents that have a key, in ascending order, and its weight in each."""
        hashed = word_hashes([key])[0]
        at = int(np.searchsorted(self.hashes, hashed))
        span = slice(0)
        if at < len(self.hashes) and self.hashes[at] == hashed:
            start = self.ends[at - 1] if at else 0
            span = slice(start, self.ends[at])
        return self.rows[span], self.weights[span]


def write_keywords(folder: Path, parts: Iterable[Keywords]) -> None:
    """The parts come in the order of their hashes."""
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context((folder / name).open("wb")) for name in FILES]
        written = 0
        for part in parts:
            arrays = part._replace(ends=written + part.ends)
            for file, array, dtype in zip(files, arrays, FILES.values(), strict=True):
                file.write(np.asarray(array, dtype).data)
            written += len(part.rows)


def _read(files: SnapshotFiles, name: str) -> NDArray[Any]:
    content = files.content(name) if files.has(name) else b""
    return np.frombuffer(content, FILES[name])
