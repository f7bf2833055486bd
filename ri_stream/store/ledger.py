"""What an index has counted: ranges of each partition, of each file, and of each writer's commits.

Two indexes may be added if their ledgers are disjoint, and subtracted if one holds the other.
"""

import uuid
from collections.abc import Iterable

from ri_stream.store import keys
from ri_stream.store.environment import Transaction

Ranges = list[tuple[int, int]]  # half-open, sorted, and apart
Ledger = dict[str, Ranges]

COMMITS = "commits:"


class Author:
    """A writer's own log, under a fresh name.

    It covers text that has no position, and tells a restored backup's history from its original's.
    """

    def __init__(self) -> None:
        self._name, self._commits = COMMITS + uuid.uuid4().hex, 0

    def sign(self, txn: Transaction) -> None:
        self._commits += 1
        record(txn, self._name, [(self._commits - 1, self._commits)])
        txn.put_json(keys.REVISION, f"{self._name.removeprefix(COMMITS)}-{self._commits}")


def read(txn: Transaction) -> Ledger:
    return {origin: union(ranges) for origin, ranges in txn.json_values(keys.LEDGER)}


def record(txn: Transaction, origin: str, ranges: Ranges) -> None:
    key = keys.LEDGER + keys.hashed(origin)
    if joined := union([*map(tuple, txn.get_json(key, (origin, []))[1]), *ranges]):
        txn.put_json(key, (origin, joined))


def union(ranges: Iterable[tuple[int, int]]) -> Ranges:
    joined: Ranges = []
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
