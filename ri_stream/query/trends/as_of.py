"""The span that a query over time reads. As of a snapshot, it ends with that snapshot's text.

Only the index has the counts of periods, and it keeps no earlier state. So later periods can be
left out, but what has come or gone within the others cannot be undone.
"""

from dataclasses import dataclass

from ri_stream.errors import InputError
from ri_stream.query.spans import Time, parse_bounds, time_label
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.state import State
from ri_stream.times import parse_time


@dataclass(frozen=True)
class SpanBounds:
    start: int | None
    end: int | None
    as_of: Snapshot | None = None  # only if the index has changed since it
    warning: str | None = None

    def holds(self, time: int) -> bool:
        has_begun = self.start is None or self.start <= time
        return has_begun and (self.end is None or time < self.end)


def resolve_span(state: State, since: Time, until: Time, as_of: Snapshot | None) -> SpanBounds:
    if as_of is None or as_of.info.revision == state.revision:
        return SpanBounds(*parse_bounds(since, until, state.now))
    if state.settings.period is None:
        # Such an index is read from its snapshots, so the answer is exact.
        created = parse_time(as_of.info.created)
        return SpanBounds(*parse_bounds(since, until, created), as_of)

    limit = parse_time(as_of.info.text_until or as_of.info.created)
    start, end = parse_bounds(since, until, min(state.now, limit - 1))
    if start is not None and start >= limit:
        raise InputError(
            f"The span begins after the text of snapshot {as_of.name},"
            f" which ends at {time_label(limit)}.",
            "Choose an earlier span, or a later snapshot.",
        )
    warning = (
        f"The text from {time_label(limit)} on is left out, since it is later than snapshot"
        f" {as_of.name}. The counts before then are the index's present ones."
    )
    return SpanBounds(start, limit if end is None else min(end, limit), as_of, warning)
