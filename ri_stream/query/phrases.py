"""Lists a snapshot's phrases, and reads any word or phrase from an index or from a span of it."""

import bisect
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ri_stream.native.arrays import I64
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.state import State
from ri_stream.sums.cells import Cells
from ri_stream.sums.phrase_evidence import (
    Evidence,
    can_estimate,
    context_columns,
    minimum_rows,
)
from ri_stream.sums.rows import PHRASE_PREFIX, Rows
from ri_stream.sums.settings import MAX_PHRASE_WORDS, Settings

WORDS_AT_ONCE = 512


@dataclass(frozen=True)
class Phrase:
    phrase: str
    count: int
    score: float  # the normalised PMI of its first and last word, up to 1
    exact: bool  # whether it has a row of its own; otherwise the count is an upper bound


def top_phrases(snapshot: Snapshot, n: int = 100, term: str | None = None) -> list[Phrase]:
    """The most frequent first. With a term, only those that hold it."""
    phrases = snapshot.phrases
    places = list(range(len(phrases)))
    if term is not None:
        wanted = f" {' '.join(snapshot.tokens(term))} "
        places = [at for at in places if wanted in f" {' '.join(phrases.words(at))} "]
    return [
        Phrase(
            phrases.keys[at],
            int(phrases.counts[at]),
            round(float(phrases.scores[at]), 4),
            bool(phrases.exact[at]),
        )
        for at in places[:n]
    ]


def has_own_row(settings: Settings, words: Sequence[str]) -> bool:
    """Whether this is one word, or a phrase that the settings list."""
    if len(words) == 1:
        return True
    phrase = " ".join(words)
    at = bisect.bisect_left(settings.phrases, phrase)
    return settings.phrases[at : at + 1] == (phrase,)


def phrase_counts(state: State, phrases: Sequence[Sequence[str]]) -> I64:
    """Exact for listed phrases. For others an upper bound, which is nearly always met by a pair."""
    counts = np.zeros(len(phrases), np.int64)
    if can_estimate(state.settings) and phrases:
        words = sorted({word for phrase in phrases for word in phrase})
        evidence = Evidence(state.settings, words, _cells_for_each_other(state, words))
        ids = {word: at for at, word in enumerate(words)}
        for length in {len(phrase) for phrase in phrases}:
            chosen = [at for at, phrase in enumerate(phrases) if len(phrase) == length]
            table = np.array([[ids[word] for word in phrases[at]] for at in chosen])
            counts[chosen] = evidence.count(table)
    listed = [at for at, phrase in enumerate(phrases) if has_own_row(state.settings, phrase)]
    rows = state.rows_of(_key(phrases[at]) for at in listed)
    exact = dict(zip(rows.words, rows.counts.tolist(), strict=True))
    counts[listed] = [exact.get(_key(phrases[at]), 0) for at in listed]
    return counts


def term_row(state: State, words: Sequence[str]) -> Rows | None:
    """The row of a word or of a listed phrase, or else an estimate. None if it does not occur."""
    return term_rows(state, [words])[0]


def term_rows(state: State, terms: Sequence[Sequence[str]]) -> list[Rows | None]:
    """The `term_row` of each. They are read together, which is quicker."""
    keys_of_terms = [_needed_keys(state.settings, words) for words in terms]
    row_of = single_rows(state.rows_of(itertools.chain.from_iterable(keys_of_terms)))
    found: list[Rows | None] = []
    for keys in keys_of_terms:
        if not keys or not all(key in row_of for key in keys):
            found.append(None)
        elif len(keys) == 1:
            found.append(row_of[keys[0]])
        else:
            # The whole state counts as one period.
            periods, estimate = _estimates(state, [([0], row_of[key]) for key in keys])
            found.append(estimate if periods else None)
    return found


def single_rows(rows: Rows) -> dict[str, Rows]:
    """Each of the rows alone, by its word."""
    found = {}
    for at, word in enumerate(rows.words):
        start, end = rows.starts[at : at + 2]
        found[word] = Rows(
            words=[word],
            counts=rows.counts[at : at + 1],
            starts=np.array([0, end - start]),
            columns=rows.columns[start:end],
            values=rows.values[start:end],
        )
    return found


def term_history(state: State, words: Sequence[str]) -> tuple[list[int], Rows]:
    """The periods in which a term occurs, oldest first, and its `term_row` in each."""
    if has_own_row(state.settings, words):
        return state.history(_key(words))
    if not _can_estimate(state.settings, words):
        return [], state.rows_of([])
    return _estimates(state, [state.history(word) for word in words])


def _key(words: Sequence[str]) -> str:
    """The name of a word's or a listed phrase's row."""
    prefix = PHRASE_PREFIX if len(words) > 1 else ""
    return prefix + " ".join(words)


def _needed_keys(settings: Settings, words: Sequence[str]) -> list[str]:
    """The names of the rows that a term's row is made from. There are none if it has no row."""
    if has_own_row(settings, words):
        return [_key(words)]
    return list(words) if _can_estimate(settings, words) else []


def _can_estimate(settings: Settings, words: Sequence[str]) -> bool:
    return can_estimate(settings) and len(words) <= MAX_PHRASE_WORDS


def _estimates(state: State, words: list[tuple[list[int], Rows]]) -> tuple[list[int], Rows]:
    """A phrase's periods and rows, from those of each of its words."""
    periods, parts = zip(*words, strict=True)
    shared = np.array(sorted(set.intersection(*map(set, periods))), np.int64)
    if not len(shared):
        return [], state.rows_of([])
    # All the words' rows form one table. `ids` has, for each shared period, each word's row in it.
    firsts = np.cumsum([0, *map(len, periods[:-1])])
    ids = firsts + np.transpose([np.searchsorted(each, shared) for each in periods])
    cells = Cells(
        np.cumsum(np.concatenate([[0], *(np.diff(rows.starts) for rows in parts)])),
        np.concatenate([rows.columns for rows in parts]),
        np.concatenate([rows.values for rows in parts]).astype(np.float32),
    )
    evidence = Evidence(state.settings, [word for rows in parts for word in rows.words], cells)
    counts = evidence.count(ids)
    seen = counts > 0
    phrase = " ".join(rows.words[0] for rows in parts)
    starts, columns, values = minimum_rows(cells, ids[seen].tolist())
    names = [phrase] * int(seen.sum())
    rows = Rows(names, counts[seen].astype(int), starts, columns, values.astype(int))
    return shared[seen].tolist(), rows


def _cells_for_each_other(state: State, words: list[str]) -> Cells:
    """A row for each of these sorted words, with only the columns that they have as contexts."""
    is_needed = np.zeros(state.settings.dimensions, bool)
    is_needed[context_columns(state.settings, words)] = True
    sizes = dict.fromkeys(words, 0)
    columns = []
    values = []
    for start in range(0, len(words), WORDS_AT_ONCE):
        rows = state.rows_of(words[start : start + WORDS_AT_ONCE])
        kept = np.flatnonzero(is_needed[rows.columns])
        sizes.update(zip(rows.words, np.diff(np.searchsorted(kept, rows.starts)), strict=True))
        columns.append(rows.columns[kept])
        values.append(rows.values[kept].astype(np.float32))
    return Cells(np.cumsum([0, *sizes.values()]), np.concatenate(columns), np.concatenate(values))
