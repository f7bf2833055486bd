"""The frequent pairs of a text, read from its words' rows."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F64, I32, I64
from ri_stream.native.kernel import kernel
from ri_stream.native.ops import get
from ri_stream.snapshot.builder.phrase_edges import GENITIVES, function_words
from ri_stream.snapshot.linalg.sparse import SparseMatrix
from ri_stream.sums.cells import Cells
from ri_stream.sums.phrase_evidence import Evidence
from ri_stream.sums.settings import Settings
from ri_stream.sums.vectors import EITHER, LEFT, RIGHT

LARGE_CELLS_AT_ONCE = 1 << 15
MAX_DISTANCE = 3  # from a phrase's first word to its last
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
        # `take` is several times as fast as an index on lines of a few words.
        places = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return Counted(self.words.take(places, axis=0), self.counts.take(places))


def min_phrase_count(tokens: int) -> int:
    """10 in a small text, and 20 from 9 to 50 million tokens. Beyond that it bounds the work."""
    if tokens > 50_000_000:
        return round(20 * math.sqrt(tokens / 50_000_000))
    rising = round(20 * math.sqrt(tokens / 9_000_000))
    return max(10, min(20, rising))


def npmi(together: F64, first: I64, second: I64, tokens: int) -> F64:
    """Normalised PMI: 1 for two words that are never apart, and 0 for what chance gives."""
    share = np.clip(together / tokens, 1e-18, 0.5)
    pmi = np.log(share / (first / tokens) / (second / tokens))
    scores: F64 = pmi / -np.log(share)
    return np.minimum(scores, 1)


def join(keys: I32 | I64, ordered: I32 | I64) -> tuple[I64, I64]:
    """Every place in `keys` and place in `ordered` that hold the same small number."""
    times = np.bincount(ordered, minlength=keys.max(initial=0) + 1)
    first_in_ordered = np.cumsum(times) - times
    matches = times[keys]
    matches_before = np.cumsum(matches) - matches
    places = np.repeat(np.arange(len(keys)), matches)
    number_of_match = np.arange(len(places)) - matches_before[places]
    return places, first_in_ordered[keys][places] + number_of_match


class Statistics:
    """What the rows say of pairs of words. A word is its index in the vocabulary."""

    def __init__(self, settings: Settings, words: Sequence[str], counts: I64, cells: Cells) -> None:
        self.counts = counts
        self.tokens = int(counts.sum())
        self.min_count = min_phrase_count(self.tokens)
        self.evidence = Evidence(settings, words, cells)
        # Few cells are large enough to tell of a phrase. On their own, they stay in the cache.
        self._large = copy.copy(self.evidence)
        least = self.min_count * min(settings.weights[:MAX_DISTANCE])
        self._large.cells = _cells_from(SparseMatrix(cells, settings.dimensions), least)
        self.is_function = function_words(words, counts)
        self.is_genitive = _among(self.is_function, words, GENITIVES.__contains__)

        self._is_frequent = counts >= self.min_count
        limit = MAX_WORDS_PER_COLUMN * settings.dimensions
        if np.count_nonzero(self._is_frequent) > limit:
            self._is_frequent[np.argsort(-counts, kind="stable")[limit:]] = False
        self.is_number = _among(self._is_frequent, words, _is_number)

        # All adjacent words that reach the minimum count, in the order of their keys.
        pairs = self.pairs_at(1, self._is_frequent, min_score=-1)
        self.pairs = pairs[np.argsort(self.pair_keys(*pairs.words.T))]
        firsts, seconds = self.pairs.words.T
        self._pair_starts = np.searchsorted(firsts, np.arange(len(counts) + 1))
        self._seconds = seconds.astype(np.int32)

    def pair_keys(self, first: I64, second: I64) -> I64:
        """One number for each pair."""
        return first * len(self.counts) + second

    def pair_count(self, first: I64, second: I64) -> F64:
        """How often two words are adjacent, or 0 if that is below the minimum count."""
        counts = np.zeros(len(first))
        wanted = np.ascontiguousarray(first), np.ascontiguousarray(second)
        _count_pairs(self._pair_starts, self._seconds, self.pairs.counts, *wanted, counts)
        return counts

    def count_at(self, distance: int, first: I64, second: I64) -> F64:
        """At most how often each second word stands so far after the first.

        Below the minimum count, it may be 0 instead.
        """
        return self._large.count_at(distance, first, second)

    def times_adjacent(self, one: I64, other: I64) -> F64:
        """At most how often two words stand side by side, in either order, however seldom."""
        # Many chains have the same ends, and each look-up in the whole rows waits for memory.
        keys, places = np.unique(self.pair_keys(one, other), return_inverse=True)
        one, other = np.divmod(keys, len(self.counts))
        times = self.evidence.count_at(1, one, other) + self.evidence.count_at(1, other, one)
        return times[places]

    def score(self, phrases: Counted) -> F64:
        """The association of each phrase's first word with its last."""
        first = self.counts[phrases.words[:, 0]]
        last = self.counts[phrases.words[:, -1]]
        return npmi(phrases.counts, first, last, self.tokens)

    def pairs_at(self, distance: int, allowed: NDArray[np.bool_], min_score: float) -> Counted:
        """The pairs that may stand so far apart often enough, with a bound on how often."""
        is_directed = distance == 1
        right = RIGHT if is_directed else EITHER
        left = LEFT if is_directed else EITHER
        weight = self.evidence.weights[distance - 1]
        words = [np.empty((0, 2), np.int64)]
        counts = [np.empty(0)]
        for found in self._candidates(right, weight, allowed & self._is_frequent):
            found = found[self.score(found) > min_score]
            # Words share columns, so the second word's row must have the first one too.
            confirmed = self._large.cell(found.words[:, 1], left, found.words[:, 0]) / weight
            found = Counted(found.words, np.floor(np.minimum(found.counts, confirmed)))
            is_frequent = found.counts >= self.min_count
            found = found[is_frequent & (self.score(found) > min_score)]
            words.append(found.words)
            counts.append(found.counts)
        return Counted(np.concatenate(words), np.concatenate(counts))

    def _candidates(self, side: int, weight: int, allowed: NDArray[np.bool_]) -> Iterator[Counted]:
        """For each large cell, its row's word with each word that has that column."""
        cells = self._large.cells
        contexts = np.flatnonzero(allowed)
        by_column = np.argsort(self.evidence.columns[side, contexts], kind="stable")
        contexts = contexts[by_column]
        columns = self.evidence.columns[side, contexts]
        is_used = np.zeros(self.evidence.width, bool)
        is_used[columns] = True
        for start in range(0, len(cells.values), LARGE_CELLS_AT_ONCE):
            values = cells.values[start : start + LARGE_CELLS_AT_ONCE]
            large = start + np.flatnonzero(values >= weight * self.min_count)
            large = large[is_used[cells.columns[large]]]
            rows = np.searchsorted(cells.starts, large, "right") - 1
            is_allowed = allowed[rows]
            large = large[is_allowed]
            rows = rows[is_allowed]
            of_large, of_contexts = join(cells.columns[large], columns)
            words = np.stack([rows[of_large], contexts[of_contexts]], axis=1)
            sums = cells.values[large[of_large]].astype(np.float64)
            yield Counted(words, sums / weight)


def _among(
    asked: NDArray[np.bool_], words: Sequence[str], test: Callable[[str], bool]
) -> NDArray[np.bool_]:
    """Whether each word is asked about, and passes a test."""
    passes = np.zeros(len(words), bool)
    passes[asked] = [test(word) for word in itertools.compress(words, asked.tolist())]
    return passes


def _is_number(word: str) -> bool:
    return word[0].isdigit() and word[-1].isdigit()


def _cells_from(matrix: SparseMatrix, least: int) -> Cells:
    """The same rows, with only the cells of at least this value."""
    sizes = [np.zeros(1, np.int64)]
    columns = [np.empty(0, np.int32)]
    values = [np.empty(0, np.float32)]
    for block in matrix.blocks():
        kept = np.flatnonzero(block.values >= least)
        sizes.append(np.diff(np.searchsorted(kept, block.starts)))
        columns.append(block.columns[kept])
        values.append(block.values[kept])
    starts = np.cumsum(np.concatenate(sizes))
    return Cells(starts, np.concatenate(columns), np.concatenate(values))


@kernel
def _count_pairs(starts: I64, seconds: I32, counts: F64, first: I64, second: I64, out: F64) -> None:
    """A binary search for each second word, among the pairs that begin with its first."""
    for at in range(len(out)):
        low = get(starts, get(first, at))
        size = get(starts, get(first, at) + 1) - low
        while size > 1:
            half = size >> 1
            if get(seconds, low + half) <= get(second, at):
                low += half
            size -= half
        if size and get(seconds, low) == get(second, at):
            out[at] = counts[low]
