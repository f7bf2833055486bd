"""A word's frequency and neighbours over time, and when its use changed."""

import itertools
from dataclasses import dataclass

import numpy as np

from ri_stream.errors import InputError
from ri_stream.native.arrays import F32, I64
from ri_stream.progress import Progress, silent
from ri_stream.query.change import change_points
from ri_stream.query.neighbours import nearest_words
from ri_stream.query.phrases import has_own_row, term_history
from ri_stream.query.spans import (
    Time,
    kept_snapshots,
    parse_bounds,
    placing,
)
from ri_stream.query.terms import Term, dropped_characters
from ri_stream.snapshot.linalg.dense import top_k
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.vectors import UnknownWord
from ri_stream.store.state import State
from ri_stream.store.store import Store
from ri_stream.sums.rows import Rows
from ri_stream.text.tokens import Tokenizer, join_phrase
from ri_stream.times import format_time, parse_time

# Periods are pooled into groups of at least so many occurrences, and into so many at most.
UNIT_COUNT, MAX_UNITS = 15, 64  # to look for changes
POOL_COUNT, MAX_POOLS = 60, 24  # to find neighbours
COMPARED_COLUMNS = 256
# A change of use must also replace all but this share of the nearest neighbours.
NEIGHBOURHOOD, MAX_SHARED = 20, 0.5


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


def word_history(
    index: Store,
    snapshot: Snapshot | None,
    word: str,
    *,
    since: Time = None,
    until: Time = None,
    n: int = 5,
    progress: Progress = silent,
) -> History:
    """Without a snapshot there are no neighbours. Without periods, the kept snapshots serve."""
    tokenizer = Tokenizer.of(index.settings)
    words = [word.strip()] if tokenizer.kind == "items" else tokenizer.words(word)
    if not words:
        raise UnknownWord(word, None, "It holds no word.")
    if snapshot is not None:
        snapshot = placing(index, snapshot)
    with index.read() as state:
        bounds = parse_bounds(since, until, state.now)
        if state.settings.period:
            periods = _from_periods(state.span(*bounds), snapshot, words, n, progress)
        else:
            periods = _from_snapshots(index, bounds, words, n, progress)
    if not (count := sum(each.count for each in periods)):
        where = "this span" if since or until else "the index"
        raise UnknownWord(word, snapshot, f"It was not seen in {where}.")
    dropped = dropped_characters(tokenizer, word, words)
    is_exact = has_own_row(index.settings, words)
    term = Term(word, join_phrase(words), dropped, "exact" if is_exact else "estimated", count)
    return History(term, periods)


def _from_periods(
    state: State, snapshot: Snapshot | None, words: list[str], n: int, progress: Progress
) -> list[Period]:
    progress("Reading the periods", 0, None)
    starts, rows = term_history(state, words)

    def neighbours(first: int, end: int, n: int) -> list[str]:
        progress("Finding neighbours", first, len(starts))
        if snapshot is None:
            return []
        row = _pooled(rows, first, end)
        return nearest_words(snapshot, snapshot.place(row), n, int(row.counts[0]), words)

    def has_other_neighbours(first: int, cut: int, end: int) -> bool:
        before, after = neighbours(first, cut, NEIGHBOURHOOD), neighbours(cut, end, NEIGHBOURHOOD)
        return len({*before} & {*after}) <= MAX_SHARED * len(before)

    if not starts:
        return []
    edges = _group(rows.counts, UNIT_COUNT, MAX_UNITS)
    cuts = change_points(_table(rows, edges), state.settings)
    bounds = [0, *(edges[at] for at in cuts), len(starts)]
    changes = [
        cut
        for first, cut, end in zip(bounds, bounds[1:], bounds[2:], strict=False)
        if has_other_neighbours(first, cut, end)
    ]
    # No pool reaches across a change.
    size, found = max(POOL_COUNT, int(rows.counts.sum()) // MAX_POOLS), []
    for first, end in itertools.pairwise([0, *changes, len(starts)]):
        for one, other in itertools.pairwise(_group(rows.counts[first:end], size, MAX_POOLS)):
            found += [neighbours(first + one, first + other, n)] * (other - one)
    places, counts = {start: at for at, start in enumerate(starts)}, rows.counts.tolist()
    return [
        Period(format_time(each.start), 0, each.tokens, [], False)
        if (at := places.get(each.start)) is None
        else Period(format_time(each.start), counts[at], each.tokens, found[at], at in changes)
        for each in state.periods()
    ]


def _group(counts: I64, size: int, limit: int) -> list[int]:
    """The edges of at most `limit` runs of periods, each with `size` occurrences if possible."""
    left = int(counts.sum())
    size, edges, held = max(size, left // limit), [0], 0
    for at, count in enumerate(counts.tolist(), 1):
        held, left = held + count, left - count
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
    columns, table = top_k(totals, COMPARED_COLUMNS), []
    for first, end in itertools.pairwise(rows.starts[edges]):
        table.append(
            np.bincount(rows.columns[first:end], rows.values[first:end], len(totals))[columns]
        )
    return np.add.reduceat(rows.counts, edges[:-1]), np.array(table, np.float32)


def _from_snapshots(
    index: Store,
    bounds: tuple[int | None, int | None],
    words: list[str],
    n: int,
    progress: Progress,
) -> list[Period]:
    """An entry is named by its snapshot's time, and counts the text since the one before."""
    if not (kept := kept_snapshots(index)):
        raise InputError(
            f"{index.path} has neither periods nor snapshots, so it has no history.",
            "Take snapshots, or ingest into a new index with --period.",
        )
    periods, before, tokens = [], 0, 0
    for done, snapshot in enumerate(kept):
        progress("Reading snapshots", done, len(kept))
        count, time = snapshot.count_of(words), parse_time(snapshot.info.created)
        if (bounds[0] or time) <= time < (bounds[1] or time + 1):
            found = (
                nearest_words(snapshot, snapshot[" ".join(words)], n, count, words) if count else []
            )
            gained = max(count - before, 0), max(snapshot.info.tokens - tokens, 0)
            periods.append(Period(format_time(time), *gained, found, False))
        before, tokens = count, snapshot.info.tokens
    return periods
