"""Tells an index's time, and from that its cut-off. docs/retention.md states the rules.

Expiry cannot be undone, so neither wrong dates nor a wrong clock may be enough to cause it. The
time comes from the samples that the index holds. Only where they have arrived on time does it
also run on by itself.
"""

import bisect
import dataclasses
import itertools
from collections.abc import Callable, Mapping

from ri_stream.store import timeline as system
from ri_stream.store.model import Size
from ri_stream.store.periods import period_end, period_start
from ri_stream.store.timeline import LATEST_SAMPLES, MAX_AHEAD, LiveClock, Timeline, later

# Fewer samples than this never expire more than their own number across a silence,
HANDFUL = 50
# and nor do fewer than this share of what they would expire.
MIN_WITNESS_SHARE = 1 / 10
# A step of the clock is believed up to this share of the retention. Beyond it, the uptime decides.
MAX_STEP_SHARE = 1 / 10
# The live clock moves in steps of at least this many milliseconds, since each step is a write.
MIN_STEP = 60_000

# Gives the sizes of the periods from a time on, or of all for None, oldest first.
ReadSizes = Callable[[int | None], Mapping[int, Size]]


def advanced(
    timeline: Timeline,
    period: str | None,
    retention: int | None,
    read_sizes: ReadSizes,
    *,
    are_sizes_exact: bool = True,
) -> Timeline:
    """The timeline of an index with these periods, at this moment.

    The sizes are not exact in a merge, where two indexes may hold versions of one document.
    """
    if period is None:
        return timeline
    timeline = _with_text_time(timeline, period, read_sizes, are_sizes_exact)
    timeline = dataclasses.replace(timeline, live=_live_clock(timeline, retention))
    if retention is None:
        return timeline

    # All periods are read only if the cut-off may move, which it does once in a period.
    latest_time = later(timeline.text_time, timeline.live and timeline.live.time)
    if latest_time is None:
        return timeline
    latest_cutoff = period_start(period, min(latest_time, system.clock()) - retention)
    if timeline.cutoff is not None and latest_cutoff <= timeline.cutoff:
        return timeline
    return _with_cutoff(timeline, _Periods(read_sizes(None), period, retention))


def _with_text_time(
    timeline: Timeline, period: str, read_sizes: ReadSizes, are_sizes_exact: bool
) -> Timeline:
    """The text's time is that of the tenth-latest sample, of those that are not in the future."""
    now = system.clock()
    since = None
    if len(timeline.latest) == LATEST_SAMPLES:
        since = period_start(period, timeline.latest[-1].time)
    sizes = read_sizes(since)

    gone = {
        each.tag
        for each in timeline.latest
        if each.time > now + MAX_AHEAD or period_start(period, each.time) not in sizes
    }
    timeline = timeline.without(gone)
    if gone and since is not None:
        sizes = read_sizes(None)

    text_time = None
    if len(timeline.latest) == LATEST_SAMPLES:
        text_time = timeline.latest[-1].time
    if are_sizes_exact:
        # The sightings lack samples that were in the future when they came, and the successors
        # of those that were withdrawn. The periods' totals have all, but tell only the period.
        current = period_start(period, now)
        ended = {start: size for start, size in sizes.items() if start < current}
        text_time = later(text_time, _tenth_latest(ended))
    return dataclasses.replace(timeline, text_time=text_time)


def _tenth_latest(sizes: Mapping[int, Size]) -> int | None:
    """The start of the period that holds that sample."""
    count = 0
    for start in sorted(sizes, reverse=True):
        count += sizes[start].samples
        if count >= LATEST_SAMPLES:
            return start
    return None


def _live_clock(timeline: Timeline, retention: int | None) -> LiveClock | None:
    now = system.clock()
    live = timeline.live
    if live is None:
        on_time = [each.time for each in timeline.latest if each.was_on_time]
        if 2 * len(on_time) <= len(timeline.latest):
            return None
        return LiveClock(min(on_time), min(max(on_time), now), now, system.uptime())

    step = now - live.clock
    if retention is None or abs(step) < MIN_STEP:
        return live
    if step > MAX_STEP_SHARE * retention:
        # Either the clock has jumped, or nothing has run for that long.
        step = min(step, system.uptime() - live.uptime)
    return LiveClock(live.since, live.time + max(step, 0), now, system.uptime())


def _with_cutoff(timeline: Timeline, periods: "_Periods") -> Timeline:
    now = system.clock()
    believed = None
    if timeline.text_time is not None:
        believed = periods.believable(min(timeline.text_time, now))

    if live := timeline.live:
        # The live clock catches up with the text, after a time that it could not count.
        if believed is not None and believed > live.time:
            live = LiveClock(live.since, believed, now, system.uptime())
            timeline = dataclasses.replace(timeline, live=live)
        live_time = min(live.time, now)
        # A few samples of today must not shut out an archive that follows them.
        is_telling = timeline.text_time is not None or periods.cutoff_at(live_time) > live.since
        if is_telling and periods.believable(live.since) == live.since:
            believed = later(believed, live_time)

    if believed is None:
        return timeline
    cutoff = periods.cutoff_at(believed)
    # For the same reason, a handful sets no first cut-off while nothing is old enough to expire.
    if timeline.cutoff is None and periods.samples < HANDFUL and not periods.has_before(cutoff):
        return timeline
    return timeline.cut_at(cutoff)


class _Periods:
    """The periods that have samples, without those of the future."""

    def __init__(self, sizes: Mapping[int, Size], period: str, retention: int) -> None:
        horizon = system.clock() + MAX_AHEAD
        self._period = period
        self._retention = retention
        self._sizes = {start: size for start, size in sizes.items() if start <= horizon}
        self._starts = sorted(self._sizes)
        counts = (self._sizes[start].samples for start in self._starts)
        self._samples_before = list(itertools.accumulate(counts, initial=0))
        self.samples = self._samples_before[-1]

    def cutoff_at(self, time: int) -> int:
        return period_start(self._period, time - self._retention)

    def has_before(self, time: int) -> bool:
        return bool(self._starts) and self._starts[0] < time

    def believable(self, time: int) -> int | None:
        """The time itself, or that of the text before a silence which too few samples follow."""
        for place in range(len(self._starts) - 1, 0, -1):
            if self._starts[place] <= time and self._is_doubtful(place):
                earlier = {start: self._sizes[start] for start in self._starts[:place]}
                found = _tenth_latest(earlier)
                if found is None:
                    return None
                time = found
        return time

    def _is_doubtful(self, place: int) -> bool:
        """Whether this period follows a silence, and too few samples follow that.

        Samples that are at most half a retention ahead of the rest expire at most half of it.
        """
        silent_from = period_end(self._period, self._starts[place - 1])
        if self._starts[place] - silent_from <= self._retention / 2:
            return False
        first_kept = bisect.bisect_left(self._starts, self.cutoff_at(self._starts[place - 1]))
        at_risk = self._samples_before[place] - self._samples_before[first_kept]
        witnesses = self.samples - self._samples_before[place]
        return witnesses < min(at_risk, max(HANDFUL, MIN_WITNESS_SHARE * at_risk))
