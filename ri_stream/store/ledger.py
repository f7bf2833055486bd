"""What an index has counted: ranges of each partition, of each file, and of each writer's commits.

Two indexes may be added if their ledgers are disjoint, and subtracted if one holds the other.
"""

import uuid
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ri_stream.store import keys, metadata
from ri_stream.store.model import Position
from ri_stream.store.transaction import Transaction

Ranges = Sequence[tuple[int, int]]  # half-open, sorted, and apart

COMMITS = "commits:"


class Coverage(NamedTuple):
    """An index's part of one log."""

    counted: Ranges = ()
    lost: Ranges = ()  # passed over, with the user's consent
    elsewhere: Ranges = ()  # counted by another shard of the same split

    def plus(self, other: "Coverage") -> "Coverage":
        return Coverage(*(union([*own, *more]) for own, more in zip(self, other, strict=True)))

    @property
    def extent(self) -> Ranges:
        known = union(span for ranges in self for span in ranges)
        return [(known[0][0], known[-1][1])] if known else []

    @property
    def gaps(self) -> Ranges:
        return without(self.extent, [*self.counted, *self.lost])


class Author:
    """A writer's own log, under a fresh name.

    It covers text that has no position, and tells a restored backup's history from its original's.
    """

    def __init__(self) -> None:
        self._name, self._commits = uuid.uuid4().hex, 0

    def record_commit(self, txn: Transaction) -> None:
        self._commits += 1
        record(txn, COMMITS + self._name, Coverage([(self._commits - 1, self._commits)]))
        txn.put_json(keys.REVISION, f"{self._name}-{self._commits}")


def read(txn: Transaction) -> dict[str, Coverage]:
    return {origin: _coverage(parts) for origin, *parts in txn.json_values(keys.LEDGER)}


def record(txn: Transaction, origin: str, coverage: Coverage) -> None:
    key = keys.LEDGER + keys.hashed(origin)
    if any(coverage):
        if txn.get(key, trust_absence=True):  # the put checks the absence
            coverage = _coverage(txn.get_json(key)[1:]).plus(coverage)
        txn.put_json(key, (origin, *coverage))


def forget(txn: Transaction, position: Position) -> None:
    """Removes a file's range, with its position and its options."""
    metadata.put_stream(txn, position, held=[])  # takes its held rejects out of their counts
    txn.delete(keys.LEDGER + keys.hashed(position.origin))
    txn.delete(keys.POSITION + keys.hashed(position.stream))
    txn.delete(keys.OPTIONS + keys.hashed(position.source))


def _coverage(stored: list[list[list[int]]]) -> Coverage:
    return Coverage(*([(start, end) for start, end in ranges] for ranges in stored))


def union(ranges: Iterable[tuple[int, int]]) -> Ranges:
    joined: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        elif start < end:
            joined.append((start, end))
    return joined


def without(ranges: Ranges, holes: Ranges) -> Ranges:
    for low, high in holes:
        ranges = union(
            part
            for start, end in ranges
            for part in ((start, min(end, low)), (max(start, high), end))
        )
    return ranges


def shared(one: Ranges, other: Ranges) -> Ranges:
    return without(one, without(one, other))
