"""The counts that trending compares: from an index's periods, or else from its kept snapshots."""

import bisect
import itertools
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ri_stream.errors import InputError
from ri_stream.native.arrays import F64, I64
from ri_stream.query.phrases import phrase_counts
from ri_stream.query.spans import Span, Time, kept_snapshots, parse_bounds, word_counts
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.model import PeriodTotals
from ri_stream.store.periods import period_end, period_start
from ri_stream.store.state import State
from ri_stream.store.store import Store
from ri_stream.times import parse_time

MIN_STEPS, MAX_STEPS = 6, 24
# Each period of the steps is read, so there are no more of them than cover this many.
MAX_STEP_PERIODS = 500
MIN_COUNT = 3
# Without a start, the span holds this many tokens, or this share of a small index.
ENOUGH_TOKENS = 50_000
ENOUGH_SHARE = 0.1
# With fewer samples than this, counting a word once a sample would leave nothing to compare.
MIN_SAMPLES = 50
MAX_PARTS = 8  # of the span, to see how evenly a term is spread over it

Words: TypeAlias = tuple[str, ...]  # one word, or those of a phrase


class Frequencies(NamedTuple):
    """Words of the span, with their frequency there and before it."""

    words: list[str]
    recent: I64
    earlier: F64
    ratio: float  # the size of the span over that of the time before


class PeriodCounts:
    def __init__(self, state: State, since: Time, until: Time) -> None:
        start, end = parse_bounds(since, until, state.now)
        periods = state.span(None, end).periods()
        if start is None:
            start = _default_start(periods, state.now if end is None else end - 1, state.now)
        self.state = state.span(start, end)
        self._whole = state.span(None, end)
        self._total_tokens = state.totals.tokens
        times = [each.start for each in periods]
        starts = _step_starts(self.state, times)
        self._bounds = list(itertools.pairwise([None, *starts, self.state.until]))
        self._periods = periods[bisect.bisect_left(times, starts[-1]) :]
        # The first sum is that of the time before the first step.
        tokens = np.zeros(len(self._bounds), np.int64)
        np.add.at(tokens, np.searchsorted(starts, times, "right"), [it.tokens for it in periods])
        self.steps = [
            Span.between(*at, int(size)) for at, size in zip(self._bounds, tokens, strict=True)
        ][1:]
        self.span = self.steps[-1]
        self.baseline = Span.between(None, self.state.since, int(tokens[:-1].sum()))
        if not self.baseline.tokens:
            raise InputError(
                f"The index has no text before {self.baseline.until}, to compare the span with.",
                "Give a later --since, or wait for the next period.",
            )

    def frequencies(self) -> Frequencies:
        """A word counts once a sample, so that one table or list is no trend."""
        per_sample = sum(each.samples for each in self._periods) >= MIN_SAMPLES
        counts = word_counts(self.state, per_sample=per_sample)
        words = [word for word, count in counts.items() if count >= MIN_COUNT]
        recent = np.array([counts[word] for word in words], np.int64)
        earlier, size = self._whole.span(None, self.state.since).tally(words, per_sample)
        return Frequencies(words, recent, earlier.astype(float), sum(counts.values()) / size)

    def phrase_frequencies(
        self, snapshot: Snapshot | None, phrases: list[Words]
    ) -> tuple[I64, F64]:
        """The earlier counts are rough ones from the snapshot, as exact ones read every period."""
        recent = phrase_counts(self.state, phrases)
        if snapshot is None:
            return recent, np.zeros(len(phrases))
        known = _snapshot_counts(snapshot, phrases).astype(np.float64)
        # The snapshot's counts include those of as much of the span as it has seen.
        unseen_tokens = max(self._total_tokens - snapshot.info.tokens, 0)
        seen_tokens = max(self.span.tokens - unseen_tokens, 0)
        other_tokens = snapshot.info.tokens - seen_tokens
        if other_tokens <= 0:
            return recent, np.zeros(len(phrases))
        earlier = np.maximum(known - recent * (seen_tokens / self.span.tokens), 0)
        return recent, earlier * (self.baseline.tokens / other_tokens)

    def series(self, terms: Sequence[Words]) -> I64:
        """A row for each term: its count before the first step, and then in each step."""
        return np.stack([_counts(self._whole.span(*each), terms) for each in self._bounds], axis=1)

    def dispersions(self, terms: Sequence[Words]) -> F64:
        """The variance of each term's counts in parts of the span, over that of an even spread."""
        if len(self._periods) < 2:
            return np.ones(len(terms))
        sizes = np.array([each.tokens for each in self._periods])
        quantiles = sizes.sum() * np.arange(MAX_PARTS) // MAX_PARTS
        firsts = sorted({*np.searchsorted(sizes.cumsum()[:-1], quantiles, "right").tolist()})
        edges = [*(self._periods[at].start for at in firsts), self._periods[-1].end]
        parts = [_counts(self.state.span(*each), terms) for each in itertools.pairwise(edges)]
        shares = np.add.reduceat(sizes, firsts) / max(sizes.sum(), 1)
        expected = np.outer(shares, np.sum(parts, axis=0))
        chi_squares = (np.square(parts - expected) / np.maximum(expected, 1e-9)).sum(axis=0)
        # Few parts are weak evidence, so each that is missing counts as an even one.
        dispersions: F64 = 1 + np.maximum(chi_squares - (len(parts) - 1), 0) / (MAX_PARTS - 1)
        return dispersions


class SnapshotCounts:
    """The span is what the index has gained since one of its snapshots."""

    def __init__(self, index: Store, state: State, since: Time, until: Time) -> None:
        self.state = state
        start, end = parse_bounds(since, until, state.now)
        kept = kept_snapshots(index)
        times = [parse_time(each.info.created) for each in kept]
        # The span ends with the index as it is now, or else with a snapshot.
        self._last: Snapshot | None = None
        if end is not None and end <= state.now and (size := bisect.bisect(times, end)):
            *kept, self._last = kept[:size]
        elif end is not None and end <= state.now:
            kept = []
        tokens = self._last.info.tokens if self._last else state.totals.tokens
        if not kept:
            raise InputError(
                f"{index.path} has no periods, and no earlier snapshot to compare with.",
                "Take a snapshot and add text, or ingest into a new index with --period.",
            )
        if start is None:
            enough = min(ENOUGH_TOKENS, ENOUGH_SHARE * tokens)
            earlier = [each for each in kept if tokens - each.info.tokens >= enough]
        else:
            earlier = kept[: bisect.bisect(times, start)]
        self._earlier = kept[: kept.index(earlier[-1]) + 1 if earlier else 1][-MAX_STEPS:]
        sides = [*map(Span.of_snapshot, self._earlier)]
        self.baseline = sides[-1]
        sides.append(Span.of_snapshot(self._last) if self._last else Span(None, None, tokens))
        self.steps = [
            Span(one.until, other.until, max(other.tokens - one.tokens, 0))
            for one, other in itertools.pairwise(sides)
        ]
        self.span = self.steps[-1]

    def frequencies(self) -> Frequencies:
        baseline = self._earlier[-1]
        if self._last:
            now = dict(zip(self._last, self._last.counts.tolist(), strict=True))
        else:
            now = word_counts(self.state)
        # A word that the snapshot lacks may have been just under its minimum count.
        known = _snapshot_counts(baseline, [(word,) for word in now])
        earlier = np.where(known > 0, known, baseline.min_count - 1)
        recent = np.fromiter(now.values(), np.int64) - earlier
        # Where documents are replaced, more text has come than the total has grown by.
        size = max(self.span.tokens, int(recent[recent > 0].sum()))
        kept = recent >= MIN_COUNT
        words = list(itertools.compress(now, kept))
        return Frequencies(words, recent[kept], earlier[kept] * 1.0, size / self.baseline.tokens)

    def phrase_frequencies(
        self, snapshot: Snapshot | None, phrases: list[Words]
    ) -> tuple[I64, F64]:
        """Only a phrase that the earlier snapshot has, or one with a new word, can be compared."""
        *_, earlier, recent = np.cumsum(self.series(phrases), axis=1).T
        baseline = self._earlier[-1].key_to_index
        has_new_word = np.array([any(word not in baseline for word in each) for each in phrases])
        return (recent - earlier) * ((earlier > 0) | has_new_word), earlier * 1.0

    def series(self, terms: Sequence[Words]) -> I64:
        totals = [_snapshot_counts(each, terms) for each in self._earlier]
        totals += [
            _snapshot_counts(self._last, terms) if self._last else _counts(self.state, terms)
        ]
        counts: I64 = np.maximum(np.diff(totals, axis=0, prepend=0), 0).T
        return counts

    def dispersions(self, terms: Sequence[Words]) -> F64:
        """The span has no parts."""
        return np.ones(len(terms))


Counts: TypeAlias = PeriodCounts | SnapshotCounts


def _snapshot_counts(snapshot: Snapshot, terms: Sequence[Words]) -> I64:
    return np.array([snapshot.count_of(term) for term in terms], np.int64)


def _counts(state: State, terms: Sequence[Words]) -> I64:
    counts = state.counts_of([term[0] for term in terms])
    if phrases := [at for at, term in enumerate(terms) if len(term) > 1]:
        counts[phrases] = phrase_counts(state, [terms[at] for at in phrases])
    return counts


def _default_start(periods: list[PeriodTotals], last: int, now: int) -> int:
    """The latest that leaves enough text in the span up to `last`, and a period before it."""
    periods = [each for each in periods if each.start <= last]
    missing = min(ENOUGH_TOKENS, ENOUGH_SHARE * sum(each.tokens for each in periods))
    start = periods[-1].start if periods else min(now - 1, last)
    for each in reversed(periods[1:]):
        start, missing = each.start, missing - each.tokens
        if missing <= 0:
            break
    return start


def _step_starts(span: State, periods: list[int]) -> list[int]:
    """Steps as long as the span, which is the last of them, back to the index's first period."""
    period, since = span.settings.period, span.since
    assert period is not None and since is not None
    end = period_end(period, max(span.now, since))
    length = min(span.until or end, end) - since
    # Months and years differ in length, so each step is rounded to the nearest period.
    middle = (since + period_end(period, since)) // 2
    starts = [since]
    while len(starts) < MAX_STEPS and (earlier := bisect.bisect_left(periods, starts[0])):
        if len(starts) >= MIN_STEPS and len(periods) - earlier > MAX_STEP_PERIODS:
            break
        starts.insert(0, period_start(period, middle - len(starts) * length))
    return starts
