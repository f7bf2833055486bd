"""How the text uses its terms, read from the index's rows.

The rows are exact counts, unlike the vectors, which are blended with spelling. So they can confirm
a likeness of form, and they give the same answer whichever snapshot came before.
"""

import functools
from collections.abc import Sequence

import numpy as np

from ri_stream.native.arrays import F32, F64, I64
from ri_stream.native.kernel import float_kernel
from ri_stream.native.ops import get
from ri_stream.snapshot.builder.phrase_edges import FUNCTION_WORDS, function_words
from ri_stream.snapshot.builder.spool import Sums
from ri_stream.sums.cells import Cells
from ri_stream.sums.phrase_evidence import Evidence, can_estimate, minimum_rows
from ri_stream.sums.settings import Settings

# Only so many words, the most frequent, are looked at. It bounds time and memory.
MAX_WORDS = 200_000
TERMS_AT_ONCE = 128
# The text is at least partly English if these are so much of it. No other language has them.
ENGLISH_WORDS = ("the", "and", "with", "how", "you", "that")
MIN_ENGLISH_SHARE = 0.01
ENGLISH_FUNCTION_WORDS = frozenset(FUNCTION_WORDS["en"].split())

WordNumbers = Sequence[int]  # a term, as the numbers of its words


class TermUsage:
    def __init__(self, sums: Sums, settings: Settings) -> None:
        self.words = sums.words
        self.counts = sums.counts
        self.tokens = int(sums.counts.sum())
        self._settings = settings
        self._cells = sums.matrix.cells
        self.frequent = np.sort(sums.order[:MAX_WORDS])
        frequent = self.frequent.tolist()
        self.numbers = dict(zip(map(sums.words.__getitem__, frequent), frequent, strict=True))
        is_function = function_words(sums.words, sums.counts)
        self.function_words = {sums.words[at] for at in np.flatnonzero(is_function).tolist()}
        self.has_english = sum(map(self.count, ENGLISH_WORDS)) >= MIN_ENGLISH_SHARE * self.tokens
        self.is_english = self.has_english and self.function_words <= ENGLISH_FUNCTION_WORDS
        totals = sums.column_totals
        self._rarity = (totals.sum() / np.maximum(totals, 1)).astype(np.float32)

    def count(self, word: str) -> int:
        """It is 0 for a word below the snapshot's minimum count."""
        number = self.numbers.get(word)
        return 0 if number is None else int(self.counts[number])

    def known_words(self, term: str) -> list[int]:
        return [self.numbers[word] for word in term.split(" ") if word in self.numbers]

    def term_counts(self, terms: Sequence[str]) -> list[int]:
        """Exact for a word. For a phrase it is an upper bound, which a pair nearly always meets."""
        counts = [self.count(term) for term in terms]
        by_length: dict[int, dict[int, list[int]]] = {}
        for at, term in enumerate(terms):
            words = self.known_words(term)
            if len(words) == term.count(" ") + 1 > 1:
                by_length.setdefault(len(words), {})[at] = words
        for phrases in by_length.values():
            found = self.phrase_counts(np.array(list(phrases.values())))
            for at, count in zip(phrases, found.tolist(), strict=True):
                counts[at] = count
        return counts

    def phrase_counts(self, phrases: I64) -> I64:
        """A line of `phrases` has the numbers of its words. Some settings give no counts."""
        if not can_estimate(self._settings) or not len(phrases):
            return np.zeros(len(phrases), np.int64)
        return self._evidence.count(phrases).astype(np.int64)

    def likeness(self, words: Sequence[int], terms: Sequence[WordNumbers]) -> F64:
        """How much more often than by chance each term has the contexts of its word.

        It is the mean, over the word's contexts, of log(1 + their lift with the term). Unlike a
        cosine, it does not fall with the word's count. Unrelated words have about 0.4, and words
        that are used alike have 0.7 or more.
        """
        found = np.zeros(len(words))
        if self._settings.signed:
            return found
        lifts = np.zeros(self._settings.dimensions, np.float32)
        for start in range(0, len(words), TERMS_AT_ONCE):
            span = slice(start, start + TERMS_AT_ONCE)
            rows = minimum_rows(self._cells, terms[span])
            numbers = np.array(words[span], np.int64)
            _mean_log_lifts(self._cells, numbers, rows, self._rarity, lifts, found[span])
        return found

    @functools.cached_property
    def _evidence(self) -> Evidence:
        return Evidence(self._settings, self.words, self._cells)


@float_kernel
def _mean_log_lifts(
    cells: Cells, words: I64, terms: Cells, rarity: F32, lifts: F32, out: F64
) -> None:
    """`lifts` is room for a dense row, and begins and ends as zeros."""
    for pair in range(len(words)):
        first = get(terms.starts, pair)
        end = get(terms.starts, pair + 1)
        term_total = 0.0
        for at in range(first, end):
            column = get(terms.columns, at)
            lifts[column] = terms.values[at] * rarity[column]
            term_total += terms.values[at]
        word = get(words, pair)
        word_total = 0.0
        logs = 0.0
        for at in range(get(cells.starts, word), get(cells.starts, word + 1)):
            word_total += cells.values[at]
            lift = lifts[get(cells.columns, at)]
            if lift > 0:
                logs += cells.values[at] * np.log(1 + lift / term_total)
        out[pair] = logs / max(word_total, 1.0)
        for at in range(first, end):
            lifts[get(terms.columns, at)] = 0
