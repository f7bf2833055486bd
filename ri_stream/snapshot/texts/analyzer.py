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
        if self.is_verbatim:
            return keys
        for own, word in zip(keys, words, strict=True):
            if not word.isascii() and len(word) > 2 and is_unspaced(word):
                own += [word[at : at + 2] for at in range(len(word) - 1)]
        return keys

    def postings(self, tokens: Tokens, mean_length: float) -> Postings:
        """For documents that are numbered from 0. `mean_length` is the collection's, in tokens."""
        keys, key_tokens = self._as_keys(tokens.without_breaks())
        counts = TermIndex([]).count(key_tokens, np.arange(len(keys), dtype=np.int32))
        rows = np.repeat(np.arange(tokens.samples), np.diff(counts.starts))
        ends = np.flatnonzero(tokens.without_breaks().ids == 0)
        lengths = np.diff(ends, prepend=-1) - 1
        weights = saturated_weights(counts.values, lengths[rows] / mean_length)
        return Postings(word_hashes(keys)[counts.columns], rows, weights)

    def _as_keys(self, tokens: Tokens) -> tuple[list[str], Tokens]:
        """The distinct keys, and the texts with each word replaced by the numbers of its keys."""
        keys_of_words = self.keys(tokens.words())
        every_key = list(itertools.chain.from_iterable(keys_of_words))
        # As among tokens, the number 0 ends a text.
        number_of = dict(zip(dict.fromkeys(every_key), itertools.count(1)))
        numbers = np.array([0, *map(number_of.__getitem__, every_key)], np.int32)
        places: I64 = tokens.ids.astype(np.int64)
        if len(every_key) > len(keys_of_words):
            places = _expanded(places, np.array([1, *map(len, keys_of_words)]))
        return list(number_of), dataclasses.replace(tokens, ids=numbers[places])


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
