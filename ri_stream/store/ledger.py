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
        return Coverage(
            union([*self.counted, *other.counted]),
            union([*self.lost, *other.lost]),
            union([*self.elsewhere, *other.elsewhere]),
        )

    @property
    def extent(self) -> Ranges:
        """One range, from the first offset that is known to the last."""
        known = union([*self.counted, *self.lost, *self.elsewhere])
        if not known:
            return []
        start, _ = known[0]
        _, end = known[-1]
        return [(start, end)]

    @property
    def accounted_for(self) -> Ranges:
        return union([*self.counted, *self.lost])

    @property
    def end(self) -> int | None:
        """The offset after the last that is known."""
        return max((end for _, end in self.extent), default=None)

    @property
    def gaps(self) -> Ranges:
        return without(self.extent, self.accounted_for)


class Author:
    """A writer's own log, under a fresh name.

    It covers text that has no position, and tells a restored backup's history from its original's.
    """

    def __init__(self) -> None:
        self._name = uuid.uuid4().hex
        self._commits = 0

    def record_commit(self, txn: Transaction) -> None:
        self._commits += 1
        record(txn, COMMITS + self._name, Coverage([(self._commits - 1, self._commits)]))
        txn.put_json(keys.REVISION, f"{self._name}-{self._commits}")


def read(txn: Transaction) -> dict[str, Coverage]:
    return {origin: _coverage(parts) for origin, *parts in txn.json_values(keys.LEDGER)}


def of_origin(txn: Transaction, origin: str) -> Coverage:
    _, *parts = txn.get_json(keys.LEDGER + keys.hashed(origin), [origin])
    return _coverage(parts)


def record(txn: Transaction, origin: str, coverage: Coverage) -> None:
    """Adds to what the index has of this origin."""
    if not any(coverage):
        return
    key = keys.LEDGER + keys.hashed(origin)
    if txn.get(key, trust_absence=True):  # the put checks the absence
        _, *parts = txn.get_json(key)
        coverage = _coverage(parts).plus(coverage)
    txn.put_json(key, (origin, *coverage))


def forget(txn: Transaction, position: Position) -> None:
    """Removes a file's range, with its position and its options."""
    metadata.put_stream(txn, position, held=[])  # takes its held rejects out of their counts
    txn.delete(keys.LEDGER + keys.hashed(position.origin))
    txn.delete(keys.POSITION + keys.hashed(position.stream))
    txn.delete(keys.OPTIONS + keys.hashed(position.source))


def _coverage(stored: list[list[list[int]]]) -> Coverage:
    parts = [[(start, end) for start, end in ranges] for ranges in stored]
    return Coverage(*parts)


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
        before = [(start, min(end, low)) for start, end in ranges]
        after = [(max(start, high), end) for start, end in ranges]
        ranges = union(before + after)
    return ranges


def shared(one: Ranges, other: Ranges) -> Ranges:
    # A batch without records has left an empty range, which `union` drops.
    return without(union(one), without(one, other))
