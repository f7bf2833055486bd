"""What the queries over time share: spans, and the snapshots that they read."""

import contextlib
from dataclasses import dataclass
from datetime import date
from typing import TypeAlias

from ri_stream.errors import InputError, SnapshotError, UsageError
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.store import SnapshotStore
from ri_stream.store.state import State
from ri_stream.store.store import Store
from ri_stream.text.tokens import Tokenizer
from ri_stream.times import format_time, parse_bound, parse_time

MAX_SNAPSHOTS = 50


# ISO 8601, an age such as 7d, a date, or a number since 1970.
Time: TypeAlias = str | int | date | None


@dataclass(frozen=True)
class Span:
    since: str | None  # ISO 8601; None is an open end
    until: str | None
    tokens: int
    snapshot: str | None = None  # its name, if the text is that of a snapshot

    @classmethod
    def between(cls, since: int | None, until: int | None, tokens: int) -> "Span":
        start = None if since is None else format_time(since)
        end = None if until is None else format_time(until)
        return cls(start, end, tokens)

    @classmethod
    def of(cls, state: State) -> "Span":
        return cls.between(state.since, state.until, state.totals.tokens)

    @classmethod
    def of_snapshot(cls, snapshot: Snapshot) -> "Span":
        info = snapshot.info
        if info.span:
            return cls(info.span.since, info.span.until, info.tokens, snapshot.name)
        return cls(None, format_time(parse_time(info.created)), info.tokens, snapshot.name)

    def __str__(self) -> str:
        if self.snapshot:
            return f"snapshot {self.snapshot}"
        if self.since and self.until:
            return f"the text from {_short(self.since)} until {_short(self.until)}"
        if self.since:
            return f"the text since {_short(self.since)}"
        if self.until:
            return f"the text before {_short(self.until)}"
        return "all the text"


def time_label(time: int) -> str:
    return _short(format_time(time))


def _short(time: str) -> str:
    return time.removesuffix("T00:00:00Z")


def parse_bounds(since: Time, until: Time, now: int) -> tuple[int | None, int | None]:
    start = None if since is None else parse_bound(since, now)
    end = None if until is None else parse_bound(until, now)
    if start is None or end is None or start < end:
        return start, end
    if start == end:
        cause = f"The span is empty, since it begins and ends at {time_label(start)}."
        raise UsageError(cause, "Its end is left out, so give a later one.")
    cause = f"The span ends before it begins: from {time_label(start)} until {time_label(end)}."
    raise UsageError(cause, "Make its start the earlier time.")


def why_span_is_empty(state: State) -> str:
    """`state` is the whole index."""
    periods = state.periods()
    if not periods:
        return "The index holds no text."
    held = Span.between(periods[0].start, periods[-1].end, 0)
    return f"The span holds no text. The index has {str(held).removeprefix('the ')}."


def word_counts(state: State, min_count: int = 1, per_sample: bool = False) -> dict[str, int]:
    found: dict[str, int] = {}
    for words, counts in state.vocabulary(min_count, per_sample):
        found.update(zip(words, counts.tolist(), strict=True))
    return found


def comparable_snapshot(store: Store, snapshot: Snapshot | None, query: str = "this") -> Snapshot:
    """The real vectors to place the index's rows among. They must have its index vectors."""
    if snapshot is None:
        raise SnapshotError(
            f"The index holds no snapshot, and {query} needs its vectors.",
            f"Take one: ri-stream snapshot {store.path}",
        )
    differences = store.settings.differences(snapshot.settings)
    if differences:
        raise InputError(
            f"The snapshot {snapshot.name} is not of this index: {differences}.",
            f"Take a new one: ri-stream snapshot {store.path}",
        )
    return snapshot.view(thresholded=False)


def kept_snapshots(store: Store, as_of: Snapshot | None = None) -> list[Snapshot]:
    """Oldest first, without any that is damaged, has just been pruned, or is later than `as_of`."""
    directory = SnapshotStore(store.path)
    names = directory.served()
    if as_of is not None and as_of.name in names:
        names = names[: names.index(as_of.name) + 1]
    kept = []
    for name in names[-MAX_SNAPSHOTS:]:
        with contextlib.suppress(SnapshotError):
            kept.append(Snapshot(directory.path / name))
    return [each for each in kept if each.tokenizer == Tokenizer.of(store.settings)]
