"""Queries on a table of word vectors, with the names and the answers of gensim's KeyedVectors."""

import functools
import importlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from ri_stream.errors import InputError, UsageError
from ri_stream.native.arrays import F32, I64
from ri_stream.snapshot.linalg.dense import normalize, top_k
from ri_stream.snapshot.spelling import Spellings

if TYPE_CHECKING:
    from ri_stream.text.tokens import Tokenizer

Term: TypeAlias = str | NDArray[Any]  # a word, or a vector in its place
Terms: TypeAlias = Term | Iterable[Term | tuple[Term, float]] | None
Indexes: TypeAlias = Sequence[int] | I64 | slice
Scored: TypeAlias = list[tuple[str, float]]


class UnknownWord(InputError, KeyError):
    """A word without a vector. Close spellings cost time, so they are found only if shown."""

    def __init__(self, word: str, vectors: "WordVectors | None" = None, reason: str = "") -> None:
        super().__init__(f"There is no vector for {word[:80]!r}.", reason)
        self.word = word
        self.reason = reason
        self._vectors = vectors

    @functools.cached_property
    def close(self) -> list[str]:
        """Known words that are spelt nearly so."""
        if not self._vectors:
            return []
        return self._vectors.close_spellings(self.word)

    def __str__(self) -> str:
        message = str(self.args[0])
        if self.close:
            return f"{message} Close spellings: {', '.join(self.close)}."
        if self.reason:
            return message
        return f"{message} Try a more frequent word."

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker process sends its error back, and should not send the vectors with it.
        return type(self), (self.word, None, self.reason), {"close": self.close}


class BadQuery(InputError, ValueError):
    """A query that cannot be answered. Code that was written for gensim expects a ValueError."""


class WordVectors:
    """Words, the most frequent first, each with a row of a matrix. Every score is a cosine.

    It can be used like a read-only mapping from words to vectors.

    >>> "cat" in vectors, "unicorn" in vectors
    (True, False)
    >>> vectors["cat"].shape, vectors[["cat", "dog"]].shape
    ((300,), (2, 300))
    """

    def __init__(
        self, words: Sequence[str], matrix: NDArray[Any], tokenizer: "Tokenizer | None" = None
    ) -> None:
        self.index_to_key = list(words)
        self.tokenizer = tokenizer
        self._matrix = matrix

    # The table.

    @functools.cached_property
    def key_to_index(self) -> dict[str, int]:
        """Each word's row. The list `index_to_key` has each row's word."""
        return dict(zip(self.index_to_key, itertools.count()))

    @property
    def counts(self) -> I64 | None:
        """How often each word was seen, if that is known."""
        return None

    @property
    def vector_size(self) -> int:
        """The number of dimensions."""
        return int(self._matrix.shape[1])

    @property
    def vectors(self) -> F32:
        """The matrix, with a row for each word of `index_to_key`."""
        return self.rows(slice(None))

    def rows(self, indexes: Indexes) -> F32:
        return np.asarray(self._matrix[indexes], np.float32)

    def unit_rows(self, indexes: Indexes) -> F32:
        return normalize(self.rows(indexes))

    def cosines(self, vector: F32) -> F32:
        """Every word's cosine with a unit vector."""
        return self._unit_matrix @ vector

    @functools.cached_property
    def _unit_matrix(self) -> F32:
        return self.unit_rows(slice(None))

    def nearest(self, query: F32, n: int, weights: F32) -> tuple[I64, F32]:
        """The indexes and cosines of the n words with the highest cosine times weight.

        `weights` are those of the first words, in descending order. The rest are left out.
        """
        cosines = self.cosines(query)[: len(weights)]
        indexes = top_k(cosines * weights, n)
        return indexes, np.clip(cosines[indexes], -1, 1)

    # Looking words up.

    def __len__(self) -> int:
        return len(self.index_to_key)

    def __iter__(self) -> Iterator[str]:
        return iter(self.index_to_key)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and self._stored(word) is not None

    def __getitem__(self, words: str | Iterable[str]) -> F32:
        if isinstance(words, str):
            return self.get_vector(words)
        rows = [self.get_vector(word) for word in words]
        return np.array(rows, np.float32).reshape(-1, self.vector_size)

    def tokens(self, text: str) -> list[str]:
        """A query's words as they are stored."""
        if text in self.key_to_index:
            return [text]
        if self.tokenizer:
            return self.tokenizer.words(text)
        return text.split()

    def token(self, word: str) -> str:
        """A word as it is stored. What is not one word stays as it is."""
        tokens = self.tokens(word)
        return tokens[0] if len(tokens) == 1 else word

    def index_of(self, word: str) -> int | None:
        return self.key_to_index.get(self.token(word))

    def get_index(self, key: str, default: int | None = None) -> int:
        """The number of a word's row.

        Args:
            key: The word. It passes through the tokeniser, so its case does not matter.
            default: What to return for an unknown word.

        Raises:
            KeyError: The word is unknown, and there is no default.

        >>> vectors.index_to_key[vectors.get_index("Cat")]
        'cat'
        """
        index = self.index_of(key)
        if index is not None:
            return index
        if default is None:
            raise UnknownWord(key, self)
        return default

    def get_vector(self, key: str, norm: bool = False) -> F32:
        """A word's vector, as `vectors[key]` gives it.

        Args:
            key: A word, or one of a snapshot's phrases.
            norm: Scale it to length 1. A snapshot's real-valued vectors have that length already.

        Raises:
            KeyError: The word is unknown. The message suggests close spellings.

        >>> vectors.get_vector("cat").shape
        (300,)
        """
        vector = self._stored(key)
        if vector is None:
            raise UnknownWord(key, self)
        return normalize(vector) if norm else vector

    def _stored(self, key: str) -> F32 | None:
        index = self.index_of(key)
        if index is None:
            return None
        return self.rows([index]).ravel()

    # Combining and comparing words.

    def compose(self, tokens: Sequence[str]) -> F32:
        """A unit vector for a sequence of known words that has none of its own."""
        return self.get_mean_vector(tokens, post_normalize=True)

    def get_mean_vector(
        self,
        keys: Iterable[Term],
        weights: Sequence[float] | NDArray[Any] | None = None,
        pre_normalize: bool = True,
        post_normalize: bool = False,
        ignore_missing: bool = True,
    ) -> F32:
        """The weighted mean of words and vectors. It is zero if no word is known.

        Args:
            keys: Words, or vectors in their place.
            weights: One for each key. By default they are equal.
            pre_normalize: Scale each word's vector to length 1 first.
            post_normalize: Scale the mean to length 1.
            ignore_missing: Leave unknown words out.

        Raises:
            KeyError: A word is unknown, and `ignore_missing` is off.
            ValueError: There is no key, or the number of weights is wrong.

        >>> vectors.get_mean_vector(["cat", "dog"], weights=[2, 1]).shape
        (300,)
        """
        keys = [keys] if isinstance(keys, str) else list(keys)
        if weights is None:
            weights = np.ones(len(keys))
        if not keys or len(weights) != len(keys):
            raise BadQuery("A mean needs at least one word, and a weight for each.")
        total = np.zeros(self.vector_size, np.float32)
        total_weight = 0.0
        for key, weight in zip(keys, map(float, weights), strict=True):
            if not isinstance(key, str):
                vector = self._term(key)
            elif ignore_missing and key not in self:
                continue
            else:
                vector = self.get_vector(key, pre_normalize)
            total += weight * vector
            total_weight += abs(weight)
        if post_normalize:
            return normalize(total)
        return total / np.float32(total_weight or 1)

    def similarity(self, w1: Term, w2: Term) -> float:
        """The cosine of two terms, from -1 to 1.

        Args:
            w1: A word, several known words with spaces between them, or a vector.
            w2: Another.

        Raises:
            KeyError: A word is unknown.
            ValueError: A vector has the wrong length, or is not finite.

        >>> vectors.similarity("cat", "dog") > vectors.similarity("cat", "fuel")
        True
        """
        first = normalize(self._term(w1))
        second = normalize(self._term(w2))
        return float(np.clip(first @ second, -1, 1))

    def distance(self, w1: Term, w2: Term) -> float:
        """One less the `similarity`, whose arguments and errors it has.

        >>> round(vectors.distance("cat", "cat"), 3)
        0.0
        """
        return 1 - self.similarity(w1, w2)

    def n_similarity(self, ws1: Iterable[str], ws2: Iterable[str]) -> float:
        """The cosine of the means of two lists of words.

        Args:
            ws1: Words. Unknown ones are left out.
            ws2: Other words.

        Raises:
            ValueError: A list is empty.

        >>> vectors.n_similarity(["cat", "fish"], ["dog", "fish"]) > 0.5
        True
        """
        first = self.get_mean_vector(ws1, pre_normalize=False)
        second = self.get_mean_vector(ws2, pre_normalize=False)
        return self.similarity(first, second)

    def doesnt_match(self, words: Iterable[str]) -> str:
        """The word that is farthest from the mean of them all.

        Args:
            words: Unknown ones are left out.

        Raises:
            ValueError: No word is known.

        >>> vectors.doesnt_match(["cat", "dog", "fuel"])
        'fuel'
        """
        known = [word for word in words if word in self]
        mean = self.get_mean_vector(known)
        return min(known, key=lambda word: self.similarity(word, mean))

    # Nearest neighbours.

    @overload
    def most_similar(
        self,
        positive: Terms = None,
        negative: Terms = None,
        topn: int = 10,
        *,
        restrict_vocab: int | None = None,
    ) -> Scored: ...

    @overload
    def most_similar(
        self,
        positive: Terms = None,
        negative: Terms = None,
        *,
        topn: None,
        restrict_vocab: int | None = None,
    ) -> F32: ...

    def most_similar(
        self,
        positive: Terms = None,
        negative: Terms = None,
        topn: int | None = 10,
        *,
        restrict_vocab: int | None = None,
    ) -> Scored | F32:
        """The words nearest to the positive terms minus the negative ones, with their cosines.

        The words of the query are left out of the answer.

        Args:
            positive: A word, a vector, or a list of those or of pairs of one and its weight.
            negative: The same, to subtract.
            topn: How many words. With None, the answer is an array of every word's cosine.
            restrict_vocab: Look only among this many of the most frequent words.

        Raises:
            KeyError: A word is unknown.
            ValueError: There is no term, or a vector has the wrong length.

        >>> [word for word, cosine in vectors.most_similar("cat", topn=1)]
        ['dog']
        """
        terms = _weighted(positive, 1) + _weighted(negative, -1)
        if not terms:
            raise BadQuery("The query has no word.", "Give at least one.")
        parts = [weight * self._term(term) for term, weight in terms]
        query = normalize(np.sum(parts, axis=0))
        candidates = range(len(self))
        if restrict_vocab:
            candidates = candidates[:restrict_vocab]
        if topn is None:
            return self.cosines(query)[: len(candidates)]
        if topn <= 0 or not query.any():
            return []
        asked = {self.index_of(term) for term, _ in terms if isinstance(term, str)}
        weights = np.ones(len(candidates), np.float32)
        indexes, cosines = self.nearest(query, topn + len(asked), weights)
        found = zip(indexes.tolist(), cosines.tolist(), strict=True)
        others = [(self.index_to_key[at], cosine) for at, cosine in found if at not in asked]
        return others[:topn]

    def similar_by_word(
        self, word: str, topn: int = 10, restrict_vocab: int | None = None
    ) -> Scored:
        """`most_similar` for one word, with the same other arguments and errors.

        >>> vectors.similar_by_word("dog")[0][0]
        'cat'
        """
        return self.most_similar(word, topn=topn, restrict_vocab=restrict_vocab)

    def similar_by_vector(
        self, vector: NDArray[Any], topn: int = 10, restrict_vocab: int | None = None
    ) -> Scored:
        """`most_similar` for one vector, with the same other arguments and errors.

        >>> vectors.similar_by_vector(vectors["fuel"])[0][0]
        'fuel'
        """
        return self.most_similar([np.asarray(vector)], topn=topn, restrict_vocab=restrict_vocab)

    def _term(self, term: Term) -> F32:
        """A word or a phrase at length 1, or a vector at its own length."""
        if isinstance(term, str):
            tokens = self.tokens(term)
            is_sequence = len(tokens) > 1 and term not in self
            if is_sequence and all(token in self for token in tokens):
                return self.compose(tokens)
            return self.get_vector(term, norm=True)
        if np.shape(term) != (self.vector_size,) or not np.isfinite(term).all():
            raise BadQuery(
                f"A vector here is {self.vector_size} finite numbers.",
                "Use one from the same snapshot.",
            )
        return np.asarray(term, np.float32)

    # Spelling.

    @functools.cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.index_to_key)

    def close_spellings(self, word: str, n: int = 5) -> list[str]:
        """Known words that this one may be a typing error of.

        Args:
            word: Any word.
            n: How many at most.

        >>> vectors.close_spellings("fuell")
        ['fuel']
        """
        return self.spellings.close_to(self.token(word), n)

    def complete(self, prefix: str, n: int = 10) -> list[str]:
        """The most frequent words that begin so.

        Args:
            prefix: The start of a word.
            n: How many at most.

        >>> vectors.complete("fi")
        ['fish']
        """
        start = self.token(prefix)
        matches = (word for word in self if word.startswith(start))
        return list(itertools.islice(matches, n))

    def to_gensim(self) -> Any:
        """A copy of the words, vectors and counts as gensim's `KeyedVectors`.

        Raises:
            RiStreamError: gensim is not installed.
        """
        try:
            models = importlib.import_module("gensim.models")
        except ImportError:
            raise UsageError("gensim is not installed.", "Run: pip install gensim") from None
        copy = models.KeyedVectors(self.vector_size)
        copy.add_vectors(self.index_to_key, self.vectors)
        if self.counts is not None:
            copy.expandos["count"] = self.counts.copy()
        return copy


def _weighted(terms: Terms, default: float) -> list[tuple[Term, float]]:
    """As in gensim, a weight that is given replaces the sign: it is not negated."""
    if terms is None:
        return []
    if isinstance(terms, str) or (isinstance(terms, np.ndarray) and terms.ndim == 1):
        return [(terms, default)]
    listed: list[Any] = list(terms)
    weighted = []
    for term in listed:
        if _is_pair(term):
            weighted.append((term[0], term[1]))
        else:
            weighted.append((term, default))
    return weighted


def _is_pair(term: object) -> bool:
    """Two numbers are a short vector, and not a term with its weight."""
    return isinstance(term, tuple | list) and len(term) == 2 and not isinstance(term[0], Real)
