"""Deletions that outlast their ids, so that an older version cannot bring a document back.

A local deletion leaves no tombstone, and under retention a tombstone from Kafka expires. What stays
is a hash of the id, and when it was deleted.
"""

import struct
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ri_stream.store import keys
from ri_stream.store.timeline import later
from ri_stream.store.transaction import Transaction
from ri_stream.store.versions import NO_PARTITION, Version

# The prefixes of their keys.
LOCAL = keys.DELETION + b"l"
FROM_KAFKA = keys.DELETION + b"k"

_VALUE = struct.Struct("<qi")


class Deletion(NamedTuple):
    """It compares as the first two fields of a version do."""

    timestamp: int
    partition: int

    @classmethod
    def of(cls, version: Version) -> "Deletion":
        return cls(version.timestamp, version.partition)

    def outranks(self, version: Version) -> bool:
        if not version.is_local and self.partition == version.partition:
            return False  # in one partition, the later offset wins
        return self > Deletion.of(version)


class DeletionBounds(NamedTuple):
    """Timestamps, or None where there has been no such deletion."""

    # Of the newest deletions. A version that is no older needs no look-up.
    local: int | None = None
    kafka: int | None = None
    # Of the newest tombstone that expired without leaving a deletion.
    forgotten: int | None = None

    @classmethod
    def read(cls, txn: Transaction) -> "DeletionBounds":
        return cls(*txn.get_json(keys.DELETIONS, ()))

    def write(self, txn: Transaction) -> None:
        txn.put_json(keys.DELETIONS, self)

    def newest(self, is_local: bool) -> int | None:
        return self.local if is_local else self.kafka

    def plus(self, other: "DeletionBounds") -> "DeletionBounds":
        return DeletionBounds(
            later(self.local, other.local),
            later(self.kafka, other.kafka),
            later(self.forgotten, other.forgotten),
        )


def key_of(name: str, is_local: bool) -> bytes:
    prefix = LOCAL if is_local else FROM_KAFKA
    return prefix + keys.hashed(name)


def find(txn: Transaction, name: str, is_local: bool) -> Deletion | None:
    value = txn.get(key_of(name, is_local))
    if value is None:
        return None
    return Deletion(*_VALUE.unpack(value))


def every(txn: Transaction) -> Iterator[tuple[bytes, Deletion]]:
    for rest, value in txn.items(keys.DELETION):
        yield keys.DELETION + rest, Deletion(*_VALUE.unpack(value))


def record(txn: Transaction, new: Mapping[bytes, Deletion]) -> None:
    """Under each key, the latest deletion stays."""
    if not new:
        return
    latest = dict(new)
    for key, value in txn.get_all(list(new)):
        latest[key] = max(latest[key], Deletion(*_VALUE.unpack(value)))
    txn.put_all((key, _VALUE.pack(*latest[key])) for key in sorted(latest))

    local = [each.timestamp for each in new.values() if each.partition == NO_PARTITION]
    kafka = [each.timestamp for each in new.values() if each.partition != NO_PARTITION]
    raise_bounds(txn, DeletionBounds(max(local, default=None), max(kafka, default=None)))


def note_expired_tombstones(txn: Transaction, tombstones: Iterable[tuple[str, Version]]) -> None:
    """Remembers up to when the index may have forgotten a version that outranks an older one."""
    forgotten = DeletionBounds.read(txn).forgotten
    # The newest that is forgotten settles it.
    for name, tombstone in sorted(tombstones, key=lambda each: -each[1].timestamp):
        if forgotten is not None and tombstone.timestamp <= forgotten:
            return
        deletion = find(txn, name, is_local=False)
        if deletion is None or deletion.timestamp < tombstone.timestamp:
            raise_bounds(txn, DeletionBounds(forgotten=tombstone.timestamp))
            return


def raise_bounds(txn: Transaction, bounds: DeletionBounds) -> None:
    DeletionBounds.read(txn).plus(bounds).write(txn)
