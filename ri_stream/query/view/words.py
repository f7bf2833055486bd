"""The view's queries about words and phrases."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ri_stream.errors import InputError, UsageError
from ri_stream.progress import Progress, silent
from ri_stream.query import neighbours as ranking
from ri_stream.query.corrections import corrected_texts
from ri_stream.query.neighbours import Completion, Neighbours, Ranking, Similarity
from ri_stream.query.phrases import Phrase, top_phrases
from ri_stream.query.terms import Resolved, resolve, resolve_all
from ri_stream.query.view.base import ViewBase
from ri_stream.store.store import Store

if TYPE_CHECKING:
    from ri_stream.query.examples import Examples
    from ri_stream.query.glossary.seeds import Expansion


class WordQueries(ViewBase):
    def neighbours(
        self,
        plus: str | Sequence[str],
        minus: str | Sequence[str] = (),
        *,
        n: int = 10,
        by: Ranking = "confidence",
        min_count: int = 0,
        phrases: bool | None = None,
        guess: bool = False,
        thresholded: bool = False,
    ) -> Neighbours:
        """The words and phrases nearest to a term, or to a sum of terms.

        Args:
            plus: A word or a phrase, or several to add. It may be newer than the snapshot.
            minus: Terms to subtract, as in an analogy.
            n: How many neighbours to give.
            by: "confidence" ranks rare words lower, and "cosine" does not.
            min_count: List only terms that were seen this often.
            phrases: Whether to list phrases. By default they are, except in an analogy of words.
            guess: Guess the vector of an unknown word from its spelling.
            thresholded: Use the vectors of -1, 0 and +1.

        Raises:
            KeyError: A term has no vector. The message suggests close spellings.

        >>> answer = view.neighbours("Cat!", n=1)
        >>> answer.terms[0].term, answer.neighbours[0].word
        ('cat', 'dog')
        """
        added = _as_list(plus)
        subtracted = _as_list(minus)
        vectors = self.word_vectors(thresholded)
        with self._store_for(added + subtracted, guess) as store:
            return ranking.neighbours(
                vectors,
                added,
                subtracted,
                store,
                n=n,
                by=by,
                min_count=min_count,
                guess=guess,
                phrases=phrases,
            )

    def similarity(
        self, a: str, b: str, *, guess: bool = False, thresholded: bool = False
    ) -> Similarity:
        """The cosine of two terms. The options and errors are those of `neighbours`.

        >>> view.similarity("cat", "dog").score > view.similarity("cat", "fuel").score
        True
        """
        vectors = self.word_vectors(thresholded)
        with self._store_for([a, b], guess) as store:
            return ranking.similarity(vectors, a, b, store, guess=guess)

    def vector(self, term: str, *, guess: bool = False, thresholded: bool = False) -> Resolved:
        """A term's vector, and how it was found. The options and errors are those of `neighbours`.

        >>> index.add(["the ferret eats fish"] * 5)
        >>> view.vector("ferret").term.kind
        'live'
        """
        vectors = self.word_vectors(thresholded)
        with self._store_for([term], guess) as store:
            return resolve(vectors, term, store, guess=guess)

    def vectors(
        self,
        terms: Sequence[str],
        *,
        guess: bool = False,
        thresholded: bool = False,
        progress: Progress = silent,
    ) -> list[Resolved | None]:
        """The `vector` of each term, with None for a term that has none.

        >>> [found is None for found in view.vectors(["cat", "unicorn"])]
        [False, True]
        """
        vectors = self.word_vectors(thresholded)
        with self._store_for(terms, guess) as store:
            return resolve_all(vectors, terms, store, guess=guess, progress=progress)

    def complete(self, prefix: str, n: int = 10) -> list[Completion]:
        """The `n` most frequent words and phrases that begin with a prefix.

        >>> sorted(each.word for each in view.complete("ca"))
        ['car', 'cat']
        """
        return ranking.complete(self.snapshot, prefix, n)

    def corrections(self, text: str, n: int = 3) -> list[str]:
        """Up to `n` versions of a text, with close spellings in place of its unknown words.

        >>> view.corrections("The truck needs fuell")
        ['the truck needs fuel']
        """
        if not self.has_snapshot:
            return []
        with self._state() as state:
            return corrected_texts(self.snapshot, state, text, n)

    def phrases(self, n: int = 100, term: str | None = None) -> list[Phrase]:
        """The `n` most frequent phrases. A phrase needs at least ten occurrences.

        Args:
            term: List only those that are, or that hold, this word or phrase.

        >>> all(each.count >= 10 for each in view.phrases())
        True
        """
        return top_phrases(self.snapshot, n, term)

    def expand(self, seeds: Sequence[str], n: int = 20, *, phrases: bool = True) -> Expansion:
        """More terms of the same kind as a few seeds. An unknown seed is named and skipped.

        Args:
            seeds: Up to 50 words or phrases. They may be newer than the snapshot.
            n: How many terms to give.
            phrases: Whether to list phrases too.

        Raises:
            RiStreamError: No seed has a vector.

        >>> answer = view.expand(["cat", "unicorn"], n=1)
        >>> answer.terms[0].word, answer.unknown
        ('dog', ['unicorn'])
        """
        from ri_stream.query.glossary.seeds import MAX_SEEDS, expand

        given = _as_list(seeds)
        if not 1 <= len(given) <= MAX_SEEDS:
            raise UsageError(f"There are {len(given):,} seeds.", f"Give from 1 to {MAX_SEEDS}.")
        vectors = self.word_vectors()
        with self._store_for(given, guess=False) as store:
            resolved = resolve_all(vectors, given, store)
        return expand(vectors, dict(zip(given, resolved, strict=True)), n, phrases)

    def examples(self) -> Examples:
        """Words and analogies that this snapshot answers well. The page suggests them.

        >>> all(word in vectors for word in view.examples().words)
        True
        """
        from ri_stream.query.examples import find_examples

        return self._cached("examples", lambda: find_examples(self.snapshot))

    def _store_for(
        self, terms: Sequence[str], guess: bool
    ) -> contextlib.AbstractContextManager[Store | None]:
        """The index has newer words and more phrases. Opening it takes longer than a lookup."""
        vectors = self.word_vectors()
        if all(term in vectors for term in terms):
            return contextlib.nullcontext()
        if guess and not self.has_snapshot:
            raise InputError("A guess needs a snapshot, not a word2vec file.", "Leave --guess out.")
        return self._store_if_readable()


def _as_list(terms: str | Sequence[str]) -> list[str]:
    return [terms] if isinstance(terms, str) else list(terms)
