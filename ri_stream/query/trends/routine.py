"""Tells the words of routine text, such as the tables of earnings reports, by their contexts.

A frequent word of prose stands beside the other frequent words about as often as any word does. One
of a formula keeps to a few, as `cts` does to `shr` and `vs`. A word is routine if its contexts were
such words already in the earlier text. That needs no document, and no list for any language.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from ri_stream.native.arrays import F32, F64
from ri_stream.snapshot import contexts
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.state import State
from ri_stream.sums.settings import Settings

# A word's weight falls from 1 to 0 between these multiples of the typical word's divergence.
RATIOS = (1.4, 2.1)
# This is added to both sides of that ratio, since in plain prose both are near zero.
SMOOTHING = 0.1
# So much of a typical word's contexts is added to each word's, so that a few do not decide.
PRIOR_SUM = 20
# A term with a lower weight is called routine.
ROUTINE_BELOW = 0.5
TYPICAL_WORDS = 300
# "May" and "march" have other meanings.
ENGLISH_DATE_WORDS = frozenset(
    """january february april june july august september october november december
    jan feb apr jun jul aug sep sept oct nov dec
    monday tuesday wednesday thursday friday saturday sunday""".split()  # noqa: SIM905
)


def can_tell_routine(settings: Settings) -> bool:
    """It needs cells that count the words around a word."""
    return settings.has_spelling and bool(settings.window) and not settings.signed


def divergences(sums: F32) -> F64:
    """The Kullback-Leibler divergence of each row's contexts from those of all the rows."""
    cells = sums.astype(np.float64)
    overall = (cells.sum(axis=0) + 1) / (cells.sum() + cells.shape[1])
    shares = (cells + PRIOR_SUM * overall) / (cells.sum(axis=1, keepdims=True) + PRIOR_SUM)
    found: F64 = (shares * np.log(shares / overall)).sum(axis=1)
    return found


def prose_weights(sums: F32, typical_sums: F32, context_divergences: F64) -> F64:
    """For each row of `sums`, from 1 for a word of prose to 0 for one of routine text.

    The columns are the frequent words. `typical_sums` are the rows of a sample of all words.
    """
    seen = typical_sums[typical_sums.any(axis=1)]
    if not len(seen):
        return np.ones(len(sums))
    typical = np.median(seen @ context_divergences / seen.sum(axis=1))
    means = (sums @ context_divergences + PRIOR_SUM * typical) / (sums.sum(axis=1) + PRIOR_SUM)
    ratios = (means + SMOOTHING) / (typical + SMOOTHING)
    weights: F64 = np.interp(ratios, RATIOS, (1, 0))
    return weights


class Formulas:
    """The most frequent words of the earlier text, and how far each keeps to a few others."""

    def __init__(self, settings: Settings, words: Sequence[str], sums: F32) -> None:
        """`sums` has a row and a column for each of the words."""
        self._columns = contexts.ContextColumns(settings, words)
        self._divergences = divergences(sums)

    @classmethod
    def of_state(cls, state: State, words: Sequence[str]) -> Self:
        columns = contexts.ContextColumns(state.settings, words)
        return cls(state.settings, words, _context_sums(state, words, columns))

    @classmethod
    def of_snapshot(cls, snapshot: Snapshot) -> Self | None:
        """None if it has too little text, or is of a format without context sums."""
        if not snapshot.files.has(f"{contexts.FILE}.npy"):
            return None
        size = min(contexts.compared_words(snapshot.counts), contexts.CONTEXT_WORDS)
        if not size:
            return None
        table = snapshot.array(contexts.FILE)[:size, :size]
        sums = contexts.decode(table, snapshot.counts[:size], snapshot.settings)
        return cls(snapshot.settings, snapshot.index_to_key[:size], sums.sum(axis=2))

    def weights(self, state: State, words: Sequence[str], vocabulary: Sequence[str]) -> F64:
        """The `prose_weights` of some words in a state, among the others of its vocabulary."""
        ordinary = [word for word in vocabulary if not is_figure_or_date(word, state.settings)]
        sample = ordinary[:: len(ordinary) // TYPICAL_WORDS + 1]
        sums = _context_sums(state, words, self._columns)
        typical_sums = _context_sums(state, sample, self._columns)
        return prose_weights(sums, typical_sums, self._divergences)


def is_figure_or_date(word: str, settings: Settings) -> bool:
    """Each of these is new in its time, which tells nobody anything."""
    if not settings.has_spelling:
        return False
    if word in ENGLISH_DATE_WORDS and settings.language in (None, "en"):
        return True
    return any(map(str.isdigit, word)) and not any(map(str.isalpha, word))


def _context_sums(state: State, words: Sequence[str], columns: contexts.ContextColumns) -> F32:
    """A row for each of the words, which are distinct."""
    rows = state.rows_of(words)
    found = columns.sums(rows.starts, rows.columns, rows.values).sum(axis=2)
    places = {word: at for at, word in enumerate(words)}
    sums = np.zeros((len(words), found.shape[1]), np.float32)
    sums[[places[word] for word in rows.words]] = found
    return sums
