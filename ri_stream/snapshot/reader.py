"""Opens a snapshot for queries."""

import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from ri_stream.errors import InputError
from ri_stream.native.arrays import F32, I64
from ri_stream.snapshot.format import ternary
from ri_stream.snapshot.format.files import SnapshotFiles
from ri_stream.snapshot.guess import guess
from ri_stream.snapshot.linalg.dense import normalize
from ri_stream.snapshot.nearest import NearestRows
from ri_stream.snapshot.phrases import Phrases
from ri_stream.snapshot.store import open_snapshot
from ri_stream.snapshot.vectors import Indexes, UnknownWord, WordVectors
from ri_stream.sums.settings import Settings
from ri_stream.text.tokens import Tokenizer

if TYPE_CHECKING:
    from ri_stream.snapshot.format.projection import Projection
    from ri_stream.sums.rows import Rows

# A word with this share of all tokens counts half in a text's vector.
HALF_WEIGHT_SHARE = 1e-3


class Snapshot(WordVectors):
    """A snapshot's word vectors, memory-mapped: of length 1, or of -1, 0 and +1 if thresholded.

    `path` is a snapshot's directory, or an index's, meaning its newest snapshot.
    """

    tokenizer: Tokenizer

    def __init__(self, path: str | os.PathLike[str], thresholded: bool = False) -> None:
        files = open_snapshot(Path(path).expanduser())
        self.__setstate__((files, files.path.resolve().name, thresholded))

    def __getstate__(self) -> tuple[SnapshotFiles, str, bool]:
        """A pickle holds the files themselves, since the directory may be pruned."""
        return self.files, self.name, self.thresholded

    def __setstate__(self, state: tuple[SnapshotFiles, str, bool]) -> None:
        self.files, self.name, self.thresholded = state
        self.path, self.info, self.manifest = self.files.path, self.files.info, self.files.manifest
        self.settings = Settings(**self.info.settings)
        self.min_count, self.space = self.info.options.min_count, self.info.space
        self._arrays: dict[str, NDArray[Any]] = {}
        words = str(self.files.content("words.txt"), "utf-8").split("\n")[:-1]
        super().__init__(words, self._stored_matrix(), Tokenizer.of(self.settings))

    def __repr__(self) -> str:
        return f"<Snapshot {self.name}: {len(self):,} words, {self.vector_size} dimensions>"

    def view(self, thresholded: bool) -> Self:
        """The real-valued or the thresholded vectors, sharing this object's memory."""
        if thresholded == self.thresholded:
            return self
        other = object.__new__(type(self))
        vars(other).update(vars(self), key_to_index=self.key_to_index, thresholded=thresholded)
        other._matrix = other._stored_matrix()
        return other

    def _stored_matrix(self) -> NDArray[Any]:
        return self.array("thresholded" if self.thresholded else "vectors")

    def array(self, name: str) -> NDArray[Any]:
        """The file `name`.npy, read-only, once its checksum has been verified."""
        if name not in self._arrays:
            self._arrays[name] = self.files.array(name)
        return self._arrays[name]

    def verify(self) -> None:
        """Checks every file now, and not on its first use."""
        self.files.verify()

    @property
    def counts(self) -> I64:
        return self.array("counts")

    @property
    def vector_size(self) -> int:
        return self.info.thresholded_dimensions if self.thresholded else self.info.dimensions

    @functools.cached_property
    def _ternary(self) -> ternary.Ternary:
        return ternary.Ternary(self.array("thresholded"), self.info.thresholded_dimensions)

    def tokens(self, text: str) -> list[str]:
        # An item's id may hold spaces, and is never a phrase.
        return [text.strip()] if self.tokenizer.kind == "items" else super().tokens(text)

    def rows(self, indexes: Indexes) -> F32:
        return self._ternary.rows(indexes) if self.thresholded else super().rows(indexes)

    def cosines(self, vector: F32) -> F32:
        return self._ternary.cosines(vector) if self.thresholded else self._matrix @ vector

    def nearest(self, query: F32, n: int, weights: F32) -> tuple[I64, F32]:
        return (super().nearest if self.thresholded else self._word_rows.find)(query, n, weights)

    def nearest_phrases(self, query: F32, n: int, weights: F32) -> tuple[I64, F32]:
        rows = self._thresholded_phrase_rows if self.thresholded else self._phrase_rows
        return rows.find(query, n, weights)

    @functools.cached_property
    def _word_rows(self) -> NearestRows:
        return NearestRows(self.array("vectors"), self.files)

    @functools.cached_property
    def _phrase_rows(self) -> NearestRows:
        return NearestRows(self.phrases.vectors)

    @functools.cached_property
    def _thresholded_phrase_rows(self) -> NearestRows:
        return NearestRows(normalize(self._thresholded_phrases))

    @functools.cached_property
    def phrases(self) -> Phrases:
        return Phrases(self.files)

    @property
    def phrase_vectors(self) -> F32:
        """A row for each of `phrases.keys`, real or thresholded as the words' rows are."""
        return self._thresholded_phrases if self.thresholded else self.phrases.vectors

    @functools.cached_property
    def _thresholded_phrases(self) -> F32:
        return self._as_stored(self.phrases.vectors)

    def count_of(self, tokens: Sequence[str]) -> int:
        """How often a word or a phrase was seen, or 0 if it has no vector."""
        if len(tokens) == 1:
            at, counts = self.key_to_index.get(tokens[0]), self.counts
        else:
            at, counts = self.phrases.find(tokens), self.phrases.counts
        return 0 if at is None else int(counts[at])

    def _stored(self, key: str) -> F32 | None:
        tokens = self.tokens(key)
        if len(tokens) > 1 and (at := self.phrases.find(tokens)) is not None:
            return np.asarray(self.phrase_vectors[at]).copy()
        return super()._stored(key)

    @functools.cached_property
    def projection(self) -> "Projection":
        from ri_stream.snapshot.format.projection import Projection

        return Projection.of(self.files)

    def place(self, row: "Rows") -> F32:
        """The vector of a word that is not in the snapshot, from its row in the index."""
        return self._as_stored(self.projection.place(row.starts, row.columns, row.values)[0])

    def guess(self, word: str) -> F32:
        """A vector from spelling alone: from the words that share n-grams with this one."""
        vector: F32 = self.guess_all([word])[0]
        if not vector.any():
            raise UnknownWord(word, self)
        return vector

    def guess_all(self, words: Sequence[str]) -> F32:
        """A row for each word. It is zero where no known word is spelt alike."""
        tokens = [self.token(word) if self.settings.has_spelling else "" for word in words]
        return self._as_stored(guess(tokens, self.spellings, self.array("vectors")))

    def text_vector(self, text: str) -> F32:
        """The mean direction of a text's known words, in which frequent words count less."""
        vector = self.compose(self.tokenizer.words(text))
        if not vector.any():
            raise InputError("No word of the text has a vector.", "Try a longer text.")
        return vector

    def text_vectors(self, texts: Iterable[str | Sequence[str] | None]) -> F32:
        """A row for each text or list of tokens. It is zero for one without a known word."""
        if isinstance(texts, str):
            raise InputError("text_vectors() takes a list of texts.", "Use text_vector() for one.")
        means = [self.compose(self._tokens_of(text)) for text in texts]
        return np.array(means, np.float32).reshape(-1, self.vector_size)

    def _tokens_of(self, text: object) -> list[str]:
        if isinstance(text, str):
            return self.tokenizer.words(text)
        if isinstance(text, Iterable):
            return [token for item in text for token in self.tokens(str(item))]
        return []  # a missing value, as None or pandas' NaN

    def compose(self, tokens: Sequence[str]) -> F32:
        """Frequent words count less, and unknown ones are ignored. It is zero if none is known."""
        found = [at for at in map(self.key_to_index.get, tokens) if at is not None]
        known, times = np.unique(np.array(found, np.int64), return_counts=True)
        shares = self.counts[known] / self.info.tokens
        return normalize((times / (shares + HALF_WEIGHT_SHARE)) @ self.unit_rows(known))

    def _as_stored(self, vectors: F32) -> F32:
        """Real vectors at length 1, or thresholded, as the snapshot's own are."""
        if not self.thresholded:
            return normalize(vectors)
        if self.info.rank is not None:
            vectors = vectors @ self.array("rotation")
        return ternary.threshold(vectors, self.info.density)
