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
from ri_stream.snapshot.texts.inputs import as_utf8
from ri_stream.snapshot.texts.weights import composing_weights
from ri_stream.snapshot.vectors import Indexes, UnknownWord, WordVectors
from ri_stream.sums.settings import Settings
from ri_stream.text.tokens import Tokenizer

if TYPE_CHECKING:
    from ri_stream.snapshot.format.projection import Projection
    from ri_stream.snapshot.texts.encoder import TextEncoder
    from ri_stream.snapshot.texts.table import TextTable
    from ri_stream.sums.rows import Rows

# How the names of the files begin that encoding a text needs.
FILES_FOR_TEXTS = ("words.txt", "counts.npy", "vectors.npy", "text_")


class Snapshot(WordVectors):
    """A snapshot's word vectors, memory-mapped: of length 1, or of -1, 0 and +1 if thresholded.

    It never changes, and goes on working if its directory is removed. `info` is its manifest, and
    `space` is the id of its words' space: vectors with the same id can be compared. `text_space`
    is the same for the vectors of texts and documents.

    Args:
        path: A snapshot's directory, or an index's, meaning its newest valid snapshot.
        thresholded: Open the vectors of -1, 0 and +1.

    Raises:
        RiStreamError: There is no snapshot, or it is damaged.

    >>> opened = ri_stream.Snapshot(vectors.path)
    >>> opened.space == vectors.space, opened.vector_size
    (True, 300)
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
        self.path = self.files.path
        self.info = self.files.info
        self.settings = Settings(**self.info.settings)
        self.min_count = self.info.options.min_count
        self.space = self.info.space
        self.text_space = self.info.texts.space if self.info.texts else self.space
        words = self.files.lines("words.txt")
        super().__init__(words, self._stored_matrix(), Tokenizer.of(self.settings))

    def __repr__(self) -> str:
        return f"<Snapshot {self.name}: {len(self):,} words, {self.vector_size} dimensions>"

    def view(self, thresholded: bool) -> Self:
        """The real-valued or the thresholded vectors, sharing this object's memory.

        Args:
            thresholded: Which of the two.

        >>> sorted(set(vectors.view(thresholded=True)["cat"].tolist()))
        [-1.0, 0.0, 1.0]
        """
        if thresholded == self.thresholded:
            return self
        # copy.copy() would go through __setstate__, which reads the words again.
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        other.key_to_index = self.key_to_index
        other.thresholded = thresholded
        other._matrix = other._stored_matrix()
        return other

    def _stored_matrix(self) -> NDArray[Any]:
        return self.array("thresholded" if self.thresholded else "vectors")

    def array(self, name: str) -> NDArray[Any]:
        """The file `name`.npy, read-only, once its checksum has been verified."""
        return self.files.array(name)

    def verify(self) -> None:
        """Checks every file now, and not on its first use.

        Raises:
            RiStreamError: A file is damaged.

        >>> vectors.verify()
        """
        self.files.verify()

    @property
    def counts(self) -> I64:
        """How often each word of `index_to_key` was seen."""
        return self.array("counts")

    @property
    def vector_size(self) -> int:
        """The number of dimensions. Thresholded vectors have a quarter more, after an SVD."""
        if self.thresholded:
            return self.info.thresholded_dimensions
        return self.info.dimensions

    @functools.cached_property
    def _ternary(self) -> ternary.Ternary:
        return ternary.Ternary(self.array("thresholded"), self.info.thresholded_dimensions)

    def tokens(self, text: str) -> list[str]:
        if self.tokenizer.kind == "items":
            return [text.strip()]  # an item's id may hold spaces, and is never a phrase
        return super().tokens(text)

    def rows(self, indexes: Indexes) -> F32:
        if self.thresholded:
            return self._ternary.rows(indexes)
        return super().rows(indexes)

    def cosines(self, vector: F32) -> F32:
        if self.thresholded:
            return self._ternary.cosines(vector)
        cosines: F32 = self._matrix @ vector
        return cosines

    def nearest(self, query: F32, n: int, weights: F32) -> tuple[I64, F32]:
        if self.thresholded:
            return super().nearest(query, n, weights)
        return self._word_rows.find(query, n, weights)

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
        """The phrases that have vectors. `phrases.keys` lists them, the most frequent first."""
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
            at = self.key_to_index.get(tokens[0])
            counts = self.counts
        else:
            at = self.phrases.find(tokens)
            counts = self.phrases.counts
        return 0 if at is None else int(counts[at])

    def _stored(self, key: str) -> F32 | None:
        tokens = self.tokens(key)
        at = self.phrases.find(tokens) if len(tokens) > 1 else None
        if at is None:
            return super()._stored(key)
        return np.array(self.phrase_vectors[at])

    @functools.cached_property
    def projection(self) -> "Projection":
        # Imported here, since most queries need none of its kernels.
        from ri_stream.snapshot.format.projection import Projection

        return Projection.of(self.files)

    def place(self, row: "Rows") -> F32:
        """The vector of a word that is not in the snapshot, from its row in the index."""
        placed = self.projection.place(row.starts, row.columns, row.values)
        return self._as_stored(placed[0])

    def guess(self, word: str) -> F32:
        """A vector from spelling alone: from the words that share n-grams with this one.

        Args:
            word: Any word, usually one that has no vector of its own.

        Raises:
            KeyError: No known word is spelt alike.

        >>> vectors.similar_by_vector(vectors.guess("fuels"))[0][0]
        'fuel'
        """
        vector: F32 = self.guess_all([word])[0]
        if not vector.any():
            raise UnknownWord(word, self)
        return vector

    def guess_all(self, words: Sequence[str]) -> F32:
        """A row for each word. It is zero where no known word is spelt alike."""
        tokens = [""] * len(words)
        if self.settings.has_spelling:
            tokens = [self.token(word) for word in words]
        guesses = guess(tokens, self.spellings, self.array("vectors"))
        return self._as_stored(guesses)

    def text_vector(self, text: str) -> F32:
        """A text's vector, of length 1, in the space of the documents.

        Args:
            text: Any text.

        Raises:
            RiStreamError: No word of the text has a vector.

        >>> vectors.text_vector("My cat eats.").shape
        (300,)
        """
        vector: F32 = self.text_vectors([text])[0]
        if not vector.any():
            raise InputError("No word of the text has a vector.", "Try a longer text.")
        return vector

    def text_vectors(self, texts: Iterable[str | Sequence[str] | None]) -> F32:
        """A row of length 1 for each text. It is zero for one without a known word.

        Args:
            texts: Strings, lists of tokens, or missing values.

        Raises:
            RiStreamError: `texts` is a single string.

        >>> vectors.text_vectors(["a cat eats", "unicorns"]).any(axis=1).tolist()
        [True, False]
        """
        if isinstance(texts, str):
            raise InputError("text_vectors() takes a list of texts.", "Use text_vector() for one.")
        return self.text_encoder.encode(as_utf8(texts, self.tokenizer))

    def for_texts(self) -> Self:
        """A copy that can only encode texts. Its pickle is small, and holds no document."""
        names = [name for name in self.info.files if name.startswith(FILES_FOR_TEXTS)]
        other = object.__new__(type(self))
        other.__setstate__((self.files.subset(names), self.name, False))
        return other

    @functools.cached_property
    def text_encoder(self) -> "TextEncoder":
        from ri_stream.snapshot.texts.encoders import text_encoder

        return text_encoder(self)

    @functools.cached_property
    def text_table(self) -> "TextTable":
        """Only a snapshot with documents has one, from format 3 on."""
        from ri_stream.snapshot.texts.table import TextTable

        return TextTable.of(self.files)

    def compose(self, tokens: Sequence[str]) -> F32:
        """Frequent words count less, and unknown ones are ignored. It is zero if none is known."""
        indexes = map(self.key_to_index.get, tokens)
        found = [at for at in indexes if at is not None]
        known, times = np.unique(np.array(found, np.int64), return_counts=True)
        weights = times * composing_weights(self.counts[known], self.info.tokens)
        return normalize(weights @ self.unit_rows(known))

    def _as_stored(self, vectors: F32) -> F32:
        """Real vectors at length 1, or thresholded, as the snapshot's own are."""
        if not self.thresholded:
            return normalize(vectors)
        if self.info.rank is not None:
            vectors = vectors @ self.array("rotation")
        return ternary.threshold(vectors, self.info.density)
