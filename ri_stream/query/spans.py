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
        start, end = (None if at is None else format_time(at) for at in (since, until))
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
        since, until = (str(at).removesuffix("T00:00:00Z") for at in (self.since, self.until))
        if self.since and self.until:
            return f"the text from {since} until {until}"
        if self.since or self.until:
            return f"the text since {since}" if self.since else f"the text before {until}"
        return "all the text"


def parse_bounds(since: Time, until: Time, now: int) -> tuple[int | None, int | None]:
    start, end = (None if at is None else parse_bound(at, now) for at in (since, until))
    if start is not None and end is not None and start >= end:
        raise UsageError("The span ends before it begins.", "Make --since earlier than --until.")
    return start, end


def word_counts(state: State, min_count: int = 1, per_sample: bool = False) -> dict[str, int]:
    blocks = state.vocabulary(min_count, per_sample)
    return {w: c for words, counts in blocks for w, c in zip(words, counts.tolist(), strict=True)}


def placing(index: Store, snapshot: Snapshot | None, user: str = "this") -> Snapshot:
    """The real vectors to place the index's rows among. They must have its index vectors."""
    if snapshot is None:
        raise SnapshotError(
            f"{index.path} holds no snapshot, and {user} needs its vectors.",
            f"Take one: ri-stream snapshot {index.path}",
        )
    if differences := index.settings.differences(snapshot.settings):
        raise InputError(
            f"The snapshot {snapshot.name} is not of this index: {differences}.",
            f"Take a new one: ri-stream snapshot {index.path}",
        )
    return snapshot.view(thresholded=False)


def kept_snapshots(index: Store) -> list[Snapshot]:
    """Oldest first, without any that is damaged or has just been pruned."""
    directory, kept = SnapshotStore(index.path), []
    for name in directory.served()[-MAX_SNAPSHOTS:]:
        with contextlib.suppress(SnapshotError):
            kept.append(Snapshot(directory.path / name))
    return [each for each in kept if each.tokenizer == Tokenizer.of(index.settings)]
