"""How much text each period has."""

from dataclasses import dataclass

from ri_stream.query.trends.as_of import resolve_span
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.state import State
from ri_stream.times import format_time


@dataclass(frozen=True)
class PeriodSize:
    start: str
    end: str
    samples: int
    tokens: int
    documents: int


def period_sizes(state: State, as_of: Snapshot | None) -> list[PeriodSize]:
    """Of those that have text, oldest first."""
    bounds = resolve_span(state, None, None, as_of)
    return [
        PeriodSize(
            start=format_time(period.start),
            end=format_time(period.end),
            samples=period.samples,
            tokens=period.tokens,
            documents=period.documents,
        )
        for period in state.span(None, bounds.end).periods()
    ]
