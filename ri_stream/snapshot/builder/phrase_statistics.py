"""The frequent pairs of a text, read from its words' rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F64, I32, I64
from ri_stream.snapshot.builder.phrase_edges import GENITIVES, function_words
from ri_stream.sums.cells import Cells
from ri_stream.sums.phrase_evidence import Evidence
from ri_stream.sums.settings import Settings
from ri_stream.sums.vectors import EITHER, LEFT, RIGHT

CELLS_AT_ONCE = 1 << 20
# Only so many words, the most frequent, can be in a phrase. Each adds work to its column's cells.
MAX_WORDS_PER_COLUMN = 3


@dataclass(frozen=True)
class Counted:
    """Phrases of one length: a line of words and a count for each."""

    words: I64
    counts: F64

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, chosen: NDArray[np.bool_] | np.bool_ | I64) -> "Counted":
        return Counted(self.words[chosen], self.counts[chosen])


def min_phrase_count(tokens: int) -> int:
    """10 in a small text, and 20 from 9 to 50 million tokens. Beyond that it bounds the work."""
    if tokens > 50_000_000:
        return round(20 * math.sqrt(tokens / 50_000_000))
    return max(10, min(20, round(20 * math.sqrt(tokens / 9_000_000))))


def npmi(together: F64, first: I64, second: I64, tokens: int) -> F64:
    """Normalised PMI: 1 for two words that are never apart, and 0 for what chance gives."""
    share = np.clip(together / tokens, 1e-18, 0.5)
    scores: F64 = np.log(share / (first / tokens) / (second / tokens)) / -np.log(share)
    return np.minimum(scores, 1)


def join(keys: I32 | I64, ordered: I32 | I64) -> tuple[I64, I64]:
    """Every place in `keys` and place in `ordered` that hold the same small number."""
    times = np.bincount(ordered, minlength=keys.max(initial=0) + 1)
    sizes, ends = times[keys], np.cumsum(times)[keys]
    places = np.repeat(np.arange(len(keys)), sizes)
    return places, np.arange(len(places)) + (ends - np.cumsum(sizes))[places]


class Statistics:
    def __init__(self, settings: Settings, words: Sequence[str], counts: I64, cells: Cells) -> None:
        self.evidence, self.counts = Evidence(settings, words, cells), counts
        self.tokens = int(counts.sum())
        self.min_count = min_phrase_count(self.tokens)
        self.is_function = function_words(words, counts)
        self.is_genitive = self.is_function & [word in GENITIVES for word in words]
        self.is_number = np.array([word[0].isdigit() and word[-1].isdigit() for word in words])
        frequent = np.argsort(-counts, kind="stable")[: MAX_WORDS_PER_COLUMN * settings.dimensions]
        self._is_frequent = np.zeros(len(counts), bool)
        self._is_frequent[frequent] = counts[frequent] >= self.min_count
        # All adjacent words that reach the minimum count, sorted.
        pairs = self.pairs_at(1, self._is_frequent, -1)
        keys = pairs.words @ (len(counts), 1)
        self.pairs = pairs[np.argsort(keys)]
        self._keys = np.append(np.sort(keys), len(counts) ** 2)

    def pair_count(self, first: I64, second: I64) -> F64:
        """0 for a pair below the minimum count."""
        keys, places = np.unique(first * len(self.counts) + second, return_inverse=True)
        at = np.searchsorted(self._keys, keys)
        return np.where(self._keys[at] == keys, np.append(self.pairs.counts, 0)[at], 0)[places]

    def count_at(self, distance: int, first: I64, second: I64) -> F64:
        """Chains have most of their pairs in common, so each is looked up once."""
        keys, places = np.unique(first * len(self.counts) + second, return_inverse=True)
        return self.evidence.count_at(distance, *np.divmod(keys, len(self.counts)))[places]

    def score(self, phrases: Counted) -> F64:
        """The association of each phrase's first word with its last."""
        first, last = (self.counts[phrases.words[:, at]] for at in (0, -1))
        return npmi(phrases.counts, first, last, self.tokens)

    def pairs_at(self, distance: int, allowed: NDArray[np.bool_], min_score: float) -> Counted:
        """The pairs that may stand so far apart often enough, with a bound on how often."""
        right, left = (RIGHT, LEFT) if distance == 1 else (EITHER, EITHER)
        weight = self.evidence.weights[distance - 1]
        words, counts = [np.empty((0, 2), np.int64)], [np.empty(0)]
        for found in self._candidates(right, weight, allowed & self._is_frequent):
            found = found[self.score(found) > min_score]
            confirmed = self.evidence.cell(found.words[:, 1], left, found.words[:, 0]) / weight
            found = Counted(found.words, np.floor(np.minimum(found.counts, confirmed)))
            found = found[(found.counts >= self.min_count) & (self.score(found) > min_score)]
            words.append(found.words)
            counts.append(found.counts)
        return Counted(np.concatenate(words), np.concatenate(counts))

    def _candidates(self, side: int, weight: int, allowed: NDArray[np.bool_]) -> Iterator[Counted]:
        """For each large cell, its row's word with each word that has that column."""
        cells, contexts = self.evidence.cells, np.flatnonzero(allowed)
        contexts = contexts[np.argsort(self.evidence.columns[side, contexts], kind="stable")]
        columns = self.evidence.columns[side, contexts]
        is_used = np.zeros(self.evidence.width, bool)
        is_used[columns] = True
        for start in range(0, len(cells.values), CELLS_AT_ONCE):
            values = cells.values[start : start + CELLS_AT_ONCE]
            large = start + np.flatnonzero(values >= weight * self.min_count)
            large = large[is_used[cells.columns[large]]]
            rows = np.searchsorted(cells.starts, large, "right") - 1
            large, rows = large[allowed[rows]], rows[allowed[rows]]
            which, found = join(cells.columns[large], columns)
            words = np.stack([rows[which], contexts[found]], axis=1)
            yield Counted(words, cells.values[large[which]].astype(np.float64) / weight)
