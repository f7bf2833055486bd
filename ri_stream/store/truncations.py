"""A change feed's "this table was truncated", which deletes all that the table gave before.

The index keeps each table's last truncation, so that it also deletes the earlier versions that
arrive after it: from another partition, from an older file, or in a merge.
"""

import enum
from collections.abc import Iterable
from typing import NamedTuple

from ri_stream.store import keys
from ri_stream.store.ids import StreamId
from ri_stream.store.transaction import Transaction
from ri_stream.store.versions import LOCAL, UNKNOWN, Version


class Verdict(enum.IntEnum):
    """What a truncation does to a version. Of several, the greatest holds."""

    KEEP = 0
    # Their timestamps are equal, or it is not known which table the version came from.
    UNDECIDED = 1
    DELETE = 2


class Truncation(NamedTuple):
    origin: str  # the log that holds it, or LOCAL
    table: str
    timestamp: int
    offset: int

    @classmethod
    def of(cls, version: Version) -> "Truncation":
        return cls(version.origin, version.table, version.timestamp, version.offset)

    @property
    def is_local(self) -> bool:
        return self.origin == LOCAL

    def judge(self, version: Version) -> Verdict:
        if version.tokens is None or version.is_local != self.is_local:
            return Verdict.KEEP
        if self.is_local and version.timestamp == UNKNOWN:
            return Verdict.UNDECIDED
        if not self._is_table_of(version):
            return Verdict.KEEP
        if not self.is_local and version.origin == self.origin:
            return Verdict.DELETE if version.offset < self.offset else Verdict.KEEP
        if version.timestamp == self.timestamp:
            return Verdict.UNDECIDED
        return Verdict.DELETE if version.timestamp < self.timestamp else Verdict.KEEP

    def judge_earlier_arrival(self, version: Version) -> Verdict:
        """Among local records that were written at the same time, the order of reading decides."""
        verdict = self.judge(version)
        if self.is_local and verdict is Verdict.UNDECIDED and version.timestamp != UNKNOWN:
            return Verdict.DELETE
        return verdict

    def judge_later_arrival(self, version: Version) -> Verdict:
        verdict = self.judge(version)
        if self.is_local and verdict is Verdict.UNDECIDED:
            return Verdict.KEEP
        return verdict

    def _is_table_of(self, version: Version) -> bool:
        if self.is_local:
            return bool(self.table) and version.table == self.table
        # A topic's records that name no table are of the one that the topic is for.
        if version.table not in ("", self.table):
            return False
        return version.stream.source == StreamId.of_kafka_origin(self.origin).source


def read(txn: Transaction) -> list[Truncation]:
    return [Truncation(*stored) for stored in txn.json_values(keys.TRUNCATION)]


def record(txn: Transaction, new: Iterable[Truncation]) -> None:
    """One record stands for all of a table's truncations in one log."""
    for truncation in new:
        key = keys.TRUNCATION + keys.hashed(f"{truncation.origin} {truncation.table}")
        old = Truncation(*txn.get_json(key, truncation))
        latest = truncation._replace(
            timestamp=max(old.timestamp, truncation.timestamp),
            offset=max(old.offset, truncation.offset),
        )
        txn.put_json(key, latest)
