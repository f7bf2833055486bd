"""A word's frequency and neighbours over time, and when its use changed."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ri_stream.errors import InputError
from ri_stream.native.arrays import F32, I64
from ri_stream.progress import Progress, silent
from ri_stream.query.neighbours import nearest_words
from ri_stream.query.phrases import has_own_row, term_history, term_row
from ri_stream.query.spans import Time, comparable_snapshot, kept_snapshots, why_span_is_empty
from ri_stream.query.terms import Term, dropped_characters
from ri_stream.query.trends.as_of import SpanBounds, resolve_span
from ri_stream.query.trends.change import change_points
from ri_stream.query.trends.neighbours import UsedWords, candidate_neighbours
from ri_stream.snapshot.linalg.dense import top_k
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.vectors import UnknownWord, WordVectors
from ri_stream.store.state import State
from ri_stream.store.store import Store
from ri_stream.sums.rows import Rows
from ri_stream.text.tokens import Tokenizer, join_phrase
from ri_stream.times import format_time, parse_time

# A change is sought between units: runs of periods with at least so many occurrences.
UNIT_COUNT = 15
MAX_UNITS = 64
# Neighbours need more occurrences, so they are found for longer runs, which are called pools.
POOL_COUNT = 60
MAX_POOLS = 24
COMPARED_COLUMNS = 256
# A change of use must also replace all but this share of the nearest neighbours.
NEIGHBOURHOOD = 20
MAX_SHARED = 0.5


@dataclass(frozen=True)
class Period:
    period: str  # its start, in ISO 8601
    count: int
    tokens: int  # of all words in it
    neighbours: list[str]  # pooled with the periods around it if it is thin
    changed: bool  # whether the word is used otherwise from this period on


@dataclass(frozen=True)
class History:
    term: Term
    periods: list[Period]
    warning: str | None  # if the span was cut off at a snapshot


class UnseenTerm(UnknownWord):
    """A term that has no history in a span. It may well have a vector."""

    def __init__(self, word: str, vectors: WordVectors | None, reason: str) -> None:
        super().__init__(word, vectors, reason)
        self.args = (reason,)


def word_history(
    store: Store,
    snapshot: Snapshot | None,
    word: str,
    *,
    since: Time = None,
    until: Time = None,
    n: int = 5,
    as_of: Snapshot | None = None,
    progress: Progress = silent,
) -> History:
    """Without a snapshot there are no neighbours. Without periods, the kept snapshots serve."""
    tokenizer = Tokenizer.of(store.settings)
    words = [word.strip()] if tokenizer.kind == "items" else tokenizer.words(word)
    if not words:
        raise UnknownWord(word, None, "It holds no word.")
    if snapshot is not None:
        snapshot = comparable_snapshot(store, snapshot)
    with store.read() as state:
        bounds = resolve_span(state, since, until, as_of)
        if state.settings.period:
            periods = _from_periods(state, bounds, snapshot, words, n, progress)
        else:
            periods = _from_snapshots(store, bounds, words, n, progress)
        count = sum(each.count for each in periods)
        if not count:
            raise _why_unseen(state, bounds, periods, snapshot, word, words)
    dropped = dropped_characters(tokenizer, word, words)
    is_exact = has_own_row(store.settings, words)
    term = Term(word, join_phrase(words), dropped, "exact" if is_exact else "estimated", count)
    return History(term, periods, bounds.warning)


def _why_unseen(
    state: State,
    bounds: SpanBounds,
    periods: list[Period],
    snapshot: Snapshot | None,
    word: str,
    words: list[str],
) -> UnseenTerm:
    if not periods and state.settings.period:
        return UnseenTerm(word, None, why_span_is_empty(state))
    if not periods:
        return UnseenTerm(word, None, "The index has no periods, and no snapshot in this span.")
    if term_row(state, words) is None:
        return UnseenTerm(word, snapshot, f"{word[:80]!r} was not seen in the index.")
    if bounds.start is not None or bounds.end is not None:
        return UnseenTerm(word, None, f"{word[:80]!r} was not seen in this span.")
    reason = f"{word[:80]!r} is in no snapshot so far, and the index has no periods."
    return UnseenTerm(word, None, reason)


def _from_periods(
    whole: State,
    bounds: SpanBounds,
    snapshot: Snapshot | None,
    words: list[str],
    n: int,
    progress: Progress,
) -> list[Period]:
    progress("Reading the periods", 0, None)
    state = whole.span(bounds.start, bounds.end)
    starts, rows = term_history(state, words)

    def candidates(first: int, end: int) -> list[str]:
        progress("Finding neighbours", first, len(starts))
        if snapshot is None:
            return []
        row = _pooled(rows, first, end)
        return candidate_neighbours(snapshot, snapshot.place(row), n, int(row.counts[0]), words)

    changes = _changes(rows, state, candidates) if starts else []
    pooled: list[list[str]] = []
    for first, end in _pools(rows.counts, changes):
        pooled += [candidates(first, end)] * (end - first)

    places = {start: at for at, start in enumerate(starts)}
    used = UsedWords(whole)
    periods = []
    for period in state.periods():
        start = format_time(period.start)
        at = places.get(period.start)
        if at is None:
            periods.append(Period(start, 0, period.tokens, [], False))
            continue
        neighbours = used.first(pooled[at], n, period.end)
        count = int(rows.counts[at])
        periods.append(Period(start, count, period.tokens, neighbours, at in changes))
    return periods


def _changes(rows: Rows, state: State, neighbours: Callable[[int, int], list[str]]) -> list[int]:
    """The rows with which a new use begins. `neighbours` gives those of a range of rows."""
    edges = _group(rows.counts, UNIT_COUNT, MAX_UNITS)
    counts, sums = _table(rows, edges)
    cuts = [edges[at] for at in change_points(counts, sums, state.settings)]
    bounds = [0, *cuts, len(rows.counts)]
    changes = []
    for first, cut, end in zip(bounds, bounds[1:], bounds[2:], strict=False):
        before = set(neighbours(first, cut)[:NEIGHBOURHOOD])
        after = set(neighbours(cut, end)[:NEIGHBOURHOOD])
        if len(before & after) <= MAX_SHARED * len(before):
            changes.append(cut)
    return changes


def _pools(counts: I64, changes: list[int]) -> Iterator[tuple[int, int]]:
    """The ranges of rows that share their neighbours. None reaches across a change."""
    if not len(counts):
        return
    size = max(POOL_COUNT, int(counts.sum()) // MAX_POOLS)
    for first, end in itertools.pairwise([0, *changes, len(counts)]):
        edges = _group(counts[first:end], size, MAX_POOLS)
        yield from itertools.pairwise(first + edge for edge in edges)


def _group(counts: I64, size: int, limit: int) -> list[int]:
    """The edges of at most `limit` runs of periods, each with `size` occurrences if possible."""
    left = int(counts.sum())
    size = max(size, left // limit)
    edges = [0]
    held = 0
    for at, count in enumerate(counts.tolist(), 1):
        held += count
        left -= count
        if held >= size and left >= size / 2:
            edges.append(at)
            held = 0
    return [*edges, len(counts)]


def _pooled(rows: Rows, first: int, end: int) -> Rows:
    cells = slice(rows.starts[first], rows.starts[end])
    sums = np.bincount(rows.columns[cells], rows.values[cells]).astype(np.int64)
    columns = np.flatnonzero(sums).astype(np.int32)
    count = rows.counts[first:end].sum(keepdims=True)
    return Rows(rows.words[:1], count, np.array([0, len(columns)]), columns, sums[columns])


def _table(rows: Rows, edges: list[int]) -> tuple[I64, F32]:
    """Each group's count, and its sums in the word's largest columns."""
    totals = np.bincount(rows.columns, np.abs(rows.values)).astype(np.float32)
    columns = top_k(totals, COMPARED_COLUMNS)
    table = []
    for first, end in itertools.pairwise(rows.starts[edges]):
        sums = np.bincount(rows.columns[first:end], rows.values[first:end], len(totals))
        table.append(sums[columns])
    return np.add.reduceat(rows.counts, edges[:-1]), np.array(table, np.float32)


def _from_snapshots(
    store: Store, bounds: SpanBounds, words: list[str], n: int, progress: Progress
) -> list[Period]:
    """An entry is named by its snapshot's time, and counts the text since the one before."""
    kept = kept_snapshots(store, bounds.as_of)
    if not kept:
        raise InputError(
            "The index has neither periods nor snapshots, so it has no history.",
            "Take snapshots, or ingest into a new index with --period.",
        )
    periods = []
    count_before = 0
    tokens_before = 0
    for done, snapshot in enumerate(kept):
        progress("Reading snapshots", done, len(kept))
        count = snapshot.count_of(words)
        time = parse_time(snapshot.info.created)
        if bounds.holds(time):
            neighbours = []
            if count:
                neighbours = nearest_words(snapshot, snapshot[" ".join(words)], n, count, words)
            gained = max(count - count_before, 0)
            tokens = max(snapshot.info.tokens - tokens_before, 0)
            periods.append(Period(format_time(time), gained, tokens, neighbours, False))
        count_before = count
        tokens_before = snapshot.info.tokens
    return periods
