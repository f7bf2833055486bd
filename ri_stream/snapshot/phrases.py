"""A snapshot's phrases, with their counts and their vectors in the space of its words."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ri_stream.native.arrays import F32, I64
from ri_stream.snapshot.format.files import SnapshotFiles
from ri_stream.text.tokens import join_phrase

# A line for each phrase, most frequent first: its words, with spaces between them.
PHRASES_FILE = "phrases.txt"


class Phrases:
    """Empty for a snapshot that has none."""

    def __init__(self, files: SnapshotFiles) -> None:
        self._files = files
        self._lines = files.lines(PHRASES_FILE) if files.has(PHRASES_FILE) else []

    def __len__(self) -> int:
        return len(self._lines)

    @functools.cached_property
    def keys(self) -> list[str]:
        """The phrases as they are shown."""
        return [_as_shown(line) for line in self._lines]

    @functools.cached_property
    def counts(self) -> I64:
        return self._array("phrase_counts", np.int64)

    @functools.cached_property
    def scores(self) -> F32:
        """The normalised PMI of each phrase's first and last word, up to 1."""
        return self._array("phrase_scores", np.float32)

    @functools.cached_property
    def exact(self) -> NDArray[np.bool_]:
        """Whether the count and the vector come from a row of the phrase's own."""
        return self._array("phrase_exact", np.bool_)

    @functools.cached_property
    def vectors(self) -> F32:
        """Of length 1."""
        return self._array("phrase_vectors", np.float32).reshape(-1, self._files.info.dimensions)

    def find(self, words: Sequence[str]) -> int | None:
        return self._places.get(" ".join(words))

    def words(self, at: int) -> list[str]:
        return self._lines[at].split(" ")

    def complete(self, prefix: str, n: int) -> list[int]:
        """The most frequent phrases that start so, as they are shown."""
        found = (at for at, key in enumerate(self.keys) if key.startswith(prefix))
        return list(itertools.islice(found, n))

    @functools.cached_property
    def _places(self) -> dict[str, int]:
        return {line: at for at, line in enumerate(self._lines)}

    def _array(self, name: str, dtype: DTypeLike) -> NDArray[Any]:
        if not self._lines:
            return np.empty(0, dtype)
        return self._files.array(name)


def _as_shown(line: str) -> str:
    """Chinese and Japanese words are joined without spaces."""
    if line.isascii():
        return line
    return join_phrase(line.split(" "))
