"""Turns words and kept fields into the keys of the inverted index."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ri_stream.native.arrays import I64
from ri_stream.snapshot.format.keywords import MAX_WEIGHT, Postings, saturated_weights, word_hashes
from ri_stream.snapshot.texts.terms import TermIndex
from ri_stream.store.model import Fields
from ri_stream.sums.settings import Settings
from ri_stream.text.scan import Tokens
from ri_stream.text.segmentation import is_unspaced
from ri_stream.text.stemming import stems

_NO_TERMS = TermIndex([])


@dataclass(frozen=True)
class Analyzer:
    """A word's first key is its stem.

    A run of Thai or Japanese may be a whole clause, so its pairs of characters are keys too.
    """

    language: str | None = None
    is_verbatim: bool = False  # then a word is its own only key

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.language, is_verbatim=not settings.has_spelling)

    def stems(self, words: Sequence[str]) -> list[str]:
        return list(words) if self.is_verbatim else stems(words, self.language)

    def keys(self, words: Sequence[str]) -> list[list[str]]:
        """Those of each word."""
        keys = [[stem] for stem in self.stems(words)]
        for at, pairs in self._character_pairs(words).items():
            keys[at] += pairs
        return keys

    def postings(
        self, tokens: Tokens, mean_length: float, stem_hashes: I64 | None = None
    ) -> Postings:
        """For documents that are numbered from 0. `mean_length` is the collection's, in tokens.

        A caller that has the hashes of the stems of `tokens.words()` may pass them.
        """
        tokens = tokens.without_breaks()
        words = tokens.words()
        if stem_hashes is None:
            stem_hashes = word_hashes(self.stems(words))
        key_hashes, key_tokens = _as_keys(tokens, stem_hashes, self._character_pairs(words))
        distinct_hashes, numbers = np.unique(key_hashes, return_inverse=True)
        counts = _NO_TERMS.count(key_tokens, numbers.astype(np.int32))
        rows = np.repeat(np.arange(tokens.samples), np.diff(counts.starts))
        lengths = np.diff(np.flatnonzero(tokens.ids == 0), prepend=-1) - 1
        weights = saturated_weights(counts.values, (lengths / mean_length)[rows])
        return Postings(distinct_hashes.take(counts.columns), rows, weights)

    def _character_pairs(self, words: Sequence[str]) -> dict[int, list[str]]:
        """The further keys of the words that have any, by the words' places."""
        pairs = {}
        if not self.is_verbatim:
            for place, word in enumerate(words):
                if not word.isascii() and len(word) > 2 and is_unspaced(word):
                    pairs[place] = [word[at : at + 2] for at in range(len(word) - 1)]
        return pairs


def _as_keys(tokens: Tokens, stem_hashes: I64, pairs: dict[int, list[str]]) -> tuple[I64, Tokens]:
    """The hashes of every word's keys, and the texts with those in place of their words."""
    if not pairs:
        return stem_hashes, tokens
    further_keys = np.zeros(len(stem_hashes), np.int64)
    further_keys[list(pairs)] = list(map(len, pairs.values()))
    after_stems = np.repeat(np.arange(len(stem_hashes)) + 1, further_keys)
    hashes = np.insert(stem_hashes, after_stems, word_hashes(itertools.chain(*pairs.values())))
    # The id 0 still ends a text.
    ids = _expanded(tokens.ids.astype(np.int64), np.concatenate([[0], further_keys]) + 1)
    return hashes, dataclasses.replace(tokens, ids=ids.astype(np.int32))


def field_key(name: str, value: str) -> str:
    """No word begins with a space, so none is taken for a kept field."""
    return f" {len(name)} {name}={value}"


def field_postings(documents: Iterable[Fields | None]) -> Postings:
    """For documents that are numbered from 0."""
    keys = []
    rows = []
    for row, fields in enumerate(documents):
        for name, values in (fields or {}).items():
            for value in dict.fromkeys(values):
                keys.append(field_key(name, value))
                rows.append(row)
    # A field has few values, as a rule, so each is hashed once.
    number_of = dict(zip(dict.fromkeys(keys), itertools.count()))
    numbers = np.fromiter(map(number_of.__getitem__, keys), np.int64, len(keys))
    weights = np.full(len(keys), MAX_WEIGHT, np.uint8)
    return Postings(word_hashes(number_of)[numbers], np.array(rows, np.int64), weights)


def _expanded(groups: I64, sizes: I64) -> I64:
    """Groups of these sizes lie end to end. Replaces each group's number by its members' places."""
    firsts = np.cumsum(sizes) - sizes
    lengths = sizes[groups]
    starts = np.cumsum(lengths) - lengths
    places: I64 = np.repeat(firsts[groups] - starts, lengths) + np.arange(lengths.sum())
    return places
