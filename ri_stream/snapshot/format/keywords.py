"""An inverted index of every word of a snapshot's documents, for BM25.

It holds hashes of words, and no positions, so the text cannot be read from it.
"""

import contextlib
import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F32, F64, I64, U8
from ri_stream.snapshot.format.files import SnapshotFiles
from ri_stream.snapshot.linalg.grouping import Groups

K1 = 1.2  # BM25's usual saturation of a word's count
B = 0.75  # and its usual correction for a document's length
WEIGHT_BITS = 8
MAX_WEIGHT = 2**WEIGHT_BITS - 1
# Each file's type. The first two have an entry for each word, the others for each posting.
FILES = {
    "keyword_hashes.bin": "<i8",
    "keyword_ends.bin": "<i8",
    "keyword_documents.bin": "<u4",
    "keyword_weights.bin": "u1",
}


def word_hashes(words: Iterable[str]) -> I64:
    digests = (hashlib.blake2b(word.encode(), digest_size=8).digest() for word in words)
    return np.frombuffer(b"".join(digests), "<i8")


def postings(documents: I64, counts: I64, relative_lengths: F64) -> I64:
    """Each document's number, with BM25's saturated count of the word in the lowest byte."""
    saturated = counts / (counts + K1 * (1 - B + B * relative_lengths))
    weights: I64 = np.ceil(MAX_WEIGHT * saturated).astype(np.int64)
    return (documents << WEIGHT_BITS) | weights


def write_keywords(folder: Path, parts: Iterable[Groups]) -> None:
    """`parts` has the `postings` of each of the `word_hashes`."""
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context((folder / name).open("wb")) for name in FILES]
        written = 0
        for hashes, starts, values in parts:
            ends = written + starts[1:]
            documents = values >> WEIGHT_BITS
            weights = values & MAX_WEIGHT
            arrays = hashes, ends, documents, weights
            for file, array, dtype in zip(files, arrays, FILES.values(), strict=True):
                file.write(array.astype(dtype).data)
            written += len(values)


class Keywords:
    """Empty for a snapshot of format 1."""

    def __init__(self, files: SnapshotFiles, documents: int) -> None:
        self._count = documents
        self._hashes = _read(files, "keyword_hashes.bin")
        self._ends = _read(files, "keyword_ends.bin")
        self._documents = _read(files, "keyword_documents.bin")
        self._weights = _read(files, "keyword_weights.bin")

    def __contains__(self, word: str) -> bool:
        documents, _ = self.find(word)
        return len(documents) > 0

    def find(self, word: str) -> tuple[NDArray[np.uint32], U8]:
        """The documents that have a word, in ascending order, and its weight in each."""
        hashed = word_hashes([word])[0]
        at = int(np.searchsorted(self._hashes, hashed))
        span = slice(0)
        if at < len(self._hashes) and self._hashes[at] == hashed:
            start = self._ends[at - 1] if at else 0
            span = slice(start, self._ends[at])
        return self._documents[span], self._weights[span]

    def scores(self, words: Iterable[str]) -> F32:
        """Each document's BM25 score, as a share of the most that these words could score."""
        scores = np.zeros(self._count, np.float32)
        most = 0.0
        for word in words:
            documents, weights = self.find(word)
            found = len(documents)
            if not found:
                continue
            idf = np.log1p((self._count - found + 0.5) / (found + 0.5), dtype=np.float32)
            np.add.at(scores, documents, weights * idf)
            most += MAX_WEIGHT * float(idf)
        if most:
            scores /= most
        return scores


def _read(files: SnapshotFiles, name: str) -> NDArray[Any]:
    content = files.content(name) if files.has(name) else b""
    return np.frombuffer(content, FILES[name])
