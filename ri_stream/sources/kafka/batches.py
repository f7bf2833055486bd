"""The record batches in a fetched piece of a log, as a read_committed consumer may see them."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

from crc32c import crc32c

# Base offset, length, (leader's epoch), magic: the part that every version of the format has.
FRAME = struct.Struct(">qi4xb")
# CRC, attributes, last offset's delta, first and largest timestamp, producer, (its state), count.
HEADER = struct.Struct(">17xIhiqqq6xi")
LENGTH_FROM, CHECKED_FROM = 12, 21
CODEC, LOG_APPEND_TIME, TRANSACTIONAL, CONTROL = 0x07, 0x08, 0x10, 0x20


class RecordBatch(NamedTuple):
    base: int
    end: int  # the offset after it. Compaction may have removed any record before that
    records: int = 0  # how many are to be read: none of a marker or an aborted transaction
    body: bytes = b""
    codec: int = 0
    timestamp: int = 0
    one_timestamp: bool = False  # the broker's, which overrides those in the records
    damage: str = ""


def split_batches(data: bytes, aborted: Iterable[tuple[int, int]], end: int) -> list[RecordBatch]:
    """`aborted` has each aborted transaction's first offset and producer. The log ends at `end`."""
    upcoming, aborting = sorted(aborted, reverse=True), set()
    batches: list[RecordBatch] = []
    view, at = memoryview(data), 0
    while at + FRAME.size <= len(data):
        base, length, magic = FRAME.unpack_from(data, at)
        start, at = at, at + LENGTH_FROM + max(length, 0)
        if at > len(data):
            break  # A broker cuts its answer at a number of bytes.
        if magic != 2 or at - start < HEADER.size:
            batches.append(RecordBatch(base, base + 1, damage="its format is not Kafka 0.11's"))
            continue
        crc, flags, last, first_time, last_time, producer, count = HEADER.unpack_from(data, start)
        if crc32c(view[start + CHECKED_FROM : at]) != crc:
            # Its own word on where it ends may be part of the damage.
            limit = FRAME.unpack_from(data, at)[0] if at + FRAME.size <= len(data) else end
            after = max(base + 1, min(base + last + 1, limit))
            batches.append(RecordBatch(base, after, damage="its checksum is wrong"))
            continue
        while upcoming and upcoming[-1][0] <= base + last:
            aborting.add(upcoming.pop()[1])
        if flags & CONTROL:
            aborting.discard(producer)
        if flags & CONTROL or (flags & TRANSACTIONAL and producer in aborting):
            batches.append(RecordBatch(base, base + last + 1))
            continue
        stamped = bool(flags & LOG_APPEND_TIME)
        body, time = data[start + HEADER.size : at], last_time if stamped else first_time
        batches.append(
            RecordBatch(base, base + last + 1, count, body, flags & CODEC, time, stamped)
        )
    return batches
