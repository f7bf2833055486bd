"""The counts that trending compares: from an index's periods, or else from its kept snapshots."""

import bisect
import itertools
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ri_stream.errors import InputError
from ri_stream.native.arrays import F64, I64
from ri_stream.query.phrases import phrase_counts
from ri_stream.query.spans import Span, kept_snapshots, time_label, word_counts
from ri_stream.query.trends.as_of import SpanBounds
from ri_stream.query.trends.routine import Formulas
from ri_stream.snapshot.contexts import CONTEXT_WORDS
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.model import PeriodTotals
from ri_stream.store.periods import period_end, period_start
from ri_stream.store.state import State
from ri_stream.store.store import Store
from ri_stream.times import parse_time

MIN_STEPS = 6
MAX_STEPS = 24
# Each period of the steps is read, so there are no more of them than cover this many.
MAX_STEP_PERIODS = 500
MIN_COUNT = 3
# Without a start, the span holds this many tokens, or this share of a small index.
ENOUGH_TOKENS = 50_000
ENOUGH_SHARE = 0.1
# With fewer samples than this, counting a word once a sample would leave nothing to compare.
MIN_SAMPLES = 50
# The formulas of routine text are learnt from about this many tokens before the span.
FORMULA_TOKENS = 500_000
MAX_PARTS = 8  # of the span, to see how evenly a term is spread over it

Words: TypeAlias = tuple[str, ...]  # one word, or those of a phrase


class Frequencies(NamedTuple):
    """Words of the span, with their frequency there and before it."""

    words: list[str]
    recent: I64
    earlier: F64
    ratio: float  # the size of the span over that of the time before


class PeriodCounts:
    def __init__(self, state: State, bounds: SpanBounds) -> None:
        self._whole = state.span(None, bounds.end)
        self._total_tokens = state.totals.tokens
        periods = self._whole.periods()
        start = bounds.start
        if start is None:
            last = state.now if bounds.end is None else bounds.end - 1
            start = _default_start(periods, last, state.now)
        self.state = state.span(start, bounds.end)

        times = [each.start for each in periods]
        starts = _step_starts(self.state, times)
        first = bisect.bisect_left(times, starts[-1])
        self._earlier_periods = periods[:first]
        self._periods = periods[first:]
        if not any(each.tokens for each in self._earlier_periods):
            raise InputError(
                f"The index has no text before {time_label(starts[-1])}, to compare the span with.",
                "Give a later start, or wait for the next period.",
            )

        # The first of these is the time before the first step.
        self._bounds = list(itertools.pairwise([None, *starts, self.state.until]))
        tokens = np.zeros(len(self._bounds), np.int64)
        steps_of_periods = np.searchsorted(starts, times, "right")
        np.add.at(tokens, steps_of_periods, [each.tokens for each in periods])
        self.steps = [
            Span.between(since, until, int(size))
            for (since, until), size in zip(self._bounds[1:], tokens[1:], strict=True)
        ]
        self.span = self.steps[-1]
        self.baseline = Span.between(None, self.state.since, int(tokens[:-1].sum()))

    def describe(self) -> str:
        return f"Compared {self.span} with {self.baseline}."

    def formulas(self, frequencies: Frequencies) -> Formulas | None:
        frequent = np.argsort(-frequencies.earlier, kind="stable")[:CONTEXT_WORDS]
        start = _start_of_latest(self._earlier_periods, FORMULA_TOKENS)
        earlier = self._whole.span(start, self.state.since)
        return Formulas.of_state(earlier, [frequencies.words[at] for at in frequent.tolist()])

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
        # The first period of each part.
        firsts = np.unique(np.searchsorted(sizes.cumsum()[:-1], quantiles, "right")).tolist()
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

    def __init__(self, store: Store, state: State, bounds: SpanBounds) -> None:
        self.state = state
        kept = kept_snapshots(store, bounds.as_of)
        ends_earlier = bounds.end is not None and bounds.end <= state.now
        if ends_earlier:
            kept = _taken_by(kept, bounds.end)
        # The span ends with a snapshot, or else with the index as it is now.
        self.last_snapshot: Snapshot | None = None
        if kept and (ends_earlier or bounds.as_of is not None):
            self.last_snapshot = kept.pop()
        if not kept:
            raise InputError(
                "The index has no periods, and no earlier snapshot to compare with.",
                "Take a snapshot and add text, or ingest into a new index with --period.",
            )

        if self.last_snapshot is None:
            end = Span(None, None, state.totals.tokens)
        else:
            end = Span.of_snapshot(self.last_snapshot)
        if bounds.start is None:
            enough = min(ENOUGH_TOKENS, ENOUGH_SHARE * end.tokens)
            earlier = [each for each in kept if end.tokens - each.info.tokens >= enough]
        else:
            earlier = _taken_by(kept, bounds.start)
        self.baseline_snapshot = earlier[-1] if earlier else kept[0]
        self._earlier = kept[: kept.index(self.baseline_snapshot) + 1][-MAX_STEPS:]

        sides = [Span.of_snapshot(each) for each in self._earlier]
        self.baseline = sides[-1]
        self.steps = [
            Span(one.until, other.until, max(other.tokens - one.tokens, 0))
            for one, other in itertools.pairwise([*sides, end])
        ]
        self.span = self.steps[-1]

    def describe(self) -> str:
        added = "that has been added since"
        if self.last_snapshot is not None:
            added = f"that was added from then until snapshot {self.last_snapshot.name}"
        return (
            f"The index has no periods, so {self.baseline} (taken {self.baseline.until})"
            f" was compared with the text {added}."
        )

    def formulas(self, frequencies: Frequencies) -> Formulas | None:
        return Formulas.of_snapshot(self.baseline_snapshot)

    def frequencies(self) -> Frequencies:
        baseline = self.baseline_snapshot
        if self.last_snapshot is not None:
            now = dict(zip(self.last_snapshot, self.last_snapshot.counts.tolist(), strict=True))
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
        ratio = size / self.baseline.tokens
        return Frequencies(words, recent[kept], earlier[kept].astype(np.float64), ratio)

    def phrase_frequencies(
        self, snapshot: Snapshot | None, phrases: list[Words]
    ) -> tuple[I64, F64]:
        """Only a phrase that the earlier snapshot has, or one with a new word, can be compared."""
        series = self.series(phrases)
        earlier = series[:, :-1].sum(axis=1)
        known = self.baseline_snapshot.key_to_index
        has_new_word = np.array([any(word not in known for word in each) for each in phrases])
        recent = np.where((earlier > 0) | has_new_word, series[:, -1], 0)
        return recent, earlier.astype(np.float64)

    def series(self, terms: Sequence[Words]) -> I64:
        totals = [_snapshot_counts(each, terms) for each in self._earlier]
        if self.last_snapshot is None:
            totals.append(_counts(self.state, terms))
        else:
            totals.append(_snapshot_counts(self.last_snapshot, terms))
        counts: I64 = np.maximum(np.diff(totals, axis=0, prepend=0), 0).T
        return counts

    def dispersions(self, terms: Sequence[Words]) -> F64:
        """The span has no parts."""
        return np.ones(len(terms))


Counts: TypeAlias = PeriodCounts | SnapshotCounts


def _taken_by(snapshots: list[Snapshot], time: int | None) -> list[Snapshot]:
    return [each for each in snapshots if time is None or parse_time(each.info.created) <= time]


def _snapshot_counts(snapshot: Snapshot, terms: Sequence[Words]) -> I64:
    return np.array([snapshot.count_of(term) for term in terms], np.int64)


def _counts(state: State, terms: Sequence[Words]) -> I64:
    counts = state.counts_of([term[0] for term in terms])
    phrases = [at for at, term in enumerate(terms) if len(term) > 1]
    if phrases:
        counts[phrases] = phrase_counts(state, [terms[at] for at in phrases])
    return counts


def _default_start(periods: list[PeriodTotals], last: int, now: int) -> int:
    """The latest that leaves enough text in the span up to `last`, and a period before it."""
    periods = [each for each in periods if each.start <= last]
    if not periods:
        return min(now - 1, last)
    enough = min(ENOUGH_TOKENS, ENOUGH_SHARE * sum(each.tokens for each in periods))
    return _start_of_latest(periods[1:] or periods, enough)


def _start_of_latest(periods: list[PeriodTotals], tokens: float) -> int:
    """Where the latest periods begin that hold so many tokens, or else where all of them do."""
    for period in reversed(periods):
        tokens -= period.tokens
        if tokens <= 0:
            return period.start
    return periods[0].start


def _step_starts(span: State, periods: list[int]) -> list[int]:
    """Steps as long as the span, which is the last of them, back to the index's first period."""
    period = span.settings.period
    since = span.since
    assert period is not None and since is not None
    end = period_end(period, max(span.now, since))
    length = min(span.until or end, end) - since
    # Months and years differ in length, so each step is rounded to the nearest period.
    middle = (since + period_end(period, since)) // 2
    starts = [since]
    while len(starts) < MAX_STEPS:
        earlier = bisect.bisect_left(periods, starts[0])
        if not earlier:
            break
        if len(starts) >= MIN_STEPS and len(periods) - earlier > MAX_STEP_PERIODS:
            break
        starts.insert(0, period_start(period, middle - len(starts) * length))
    return starts
