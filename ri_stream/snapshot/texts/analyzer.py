"""Turns words and kept fields into the keys of the inverted index."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ri_stream.native.arrays import I64
from ri_stream.native.ragged import gathered
from ri_stream.snapshot.format.keywords import MAX_WEIGHT, Keywords, saturated_weights, word_hashes
from ri_stream.snapshot.linalg.products import transpose
from ri_stream.snapshot.texts.terms import TermIndex
from ri_stream.store.model import Fields
from ri_stream.sums.cells import Cells
from ri_stream.sums.settings import Settings
from ri_stream.text.scan import Tokens
from ri_stream.text.segmentation import is_unspaced
from ri_stream.text.stemming import stems
from ri_stream.text.vocabulary import Vocabulary

_NO_TERMS = TermIndex([])
# In UTF-8, no character of a script without spaces begins with a lower byte.
FIRST_UNSPACED_BYTE = 0xE0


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
        for at, pairs in self._character_pairs(enumerate(words)).items():
            keys[at] += pairs
        return keys

    def keywords(
        self, tokens: Tokens, mean_length: float, stem_hashes: I64 | None = None
    ) -> Keywords:
        """For documents that are numbered from 0. `mean_length` is the collection's, in tokens.

        A caller that has the hashes of the stems of `tokens.words()` may pass them.
        """
        tokens = tokens.without_breaks()
        if stem_hashes is None:
            stem_hashes = word_hashes(self.stems(tokens.words()))
        pairs = self._character_pairs(_may_be_unspaced(tokens.vocabulary))
        key_hashes, key_tokens = _as_keys(tokens, stem_hashes, pairs)
        hashes, numbers = np.unique(key_hashes, return_inverse=True)
        counts = _NO_TERMS.count(key_tokens, numbers.astype(np.int32))
        by_key = Cells.allocate(len(hashes) + 1, len(counts.columns))
        transpose(counts, by_key)
        rows = by_key.columns
        lengths = np.diff(np.flatnonzero(tokens.ids == 0), prepend=-1) - 1
        weights = saturated_weights(by_key.values, (lengths / mean_length).take(rows))
        return Keywords(hashes, by_key.starts[1:-1], rows.view(np.uint32), weights)

    def _character_pairs(self, words: Iterable[tuple[int, str]]) -> dict[int, list[str]]:
        """The further keys of the words that have any, by the words' places."""
        pairs = {}
        if not self.is_verbatim:
            for place, word in words:
                if not word.isascii() and len(word) > 2 and is_unspaced(word):
                    pairs[place] = [word[at : at + 2] for at in range(len(word) - 1)]
        return pairs


def _may_be_unspaced(vocabulary: Vocabulary) -> Iterable[tuple[int, str]]:
    """Such words, with their places."""
    is_high = vocabulary.utf8[: vocabulary.starts[-1]] >= FIRST_UNSPACED_BYTE
    places = np.flatnonzero(np.logical_or.reduceat(is_high, vocabulary.starts[:-1])) - 1
    return zip(places.tolist(), vocabulary.take(places).words(), strict=True)


def _as_keys(tokens: Tokens, stem_hashes: I64, pairs: dict[int, list[str]]) -> tuple[I64, Tokens]:
    """The hashes of every word's keys, and the texts with those in place of their words."""
    if not pairs:
        return stem_hashes, tokens
    further_keys = np.zeros(len(stem_hashes), np.int64)
    further_keys[list(pairs)] = list(map(len, pairs.values()))
    after_stems = np.repeat(np.arange(len(stem_hashes)) + 1, further_keys)
    hashes = np.insert(stem_hashes, after_stems, word_hashes(itertools.chain(*pairs.values())))
    # The id 0 still ends a text.
    key_starts = np.cumsum(np.concatenate([[0, 1], further_keys + 1]))
    _, ids = gathered(key_starts, tokens.ids.astype(np.int64))
    return hashes, dataclasses.replace(tokens, ids=ids.astype(np.int32))


def field_key(name: str, value: str) -> str:
    """No word begins with a space, so none is taken for a kept field."""
    return f" {len(name)} {name}={value}"


def field_keywords(documents: Iterable[Fields | None]) -> Keywords:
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
    ends = np.arange(len(keys)) + 1
    postings = Keywords(word_hashes(number_of)[numbers], ends, np.array(rows, np.uint32), weights)
    return Keywords.joined([postings])
