"""The records in batches, found by a kernel. None that is far over the size limit is held."""

import io
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from kafka.record.util import decode_varint

from ri_stream.native.arrays import I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, shift_right
from ri_stream.sources.kafka.batches import (
    DECOMPRESSION_ERRORS,
    MALFORMED,
    Buffer,
    RecordBatch,
    decompressed,
)
from ri_stream.sources.records import MAX_RECORD_BYTES
from ri_stream.sources.records.spans import Spans

MAX_HELD_BYTES = MAX_RECORD_BYTES + (1 << 20)  # a value, with room for a key and headers
MIN_RECORD_BYTES = 7
HEAD_BYTES = 1024  # what is kept of a larger record, for its key
SKIP_BYTES = 128 << 10  # The rest of such a record is passed in pieces of this size.
CHUNK_BYTES = 1 << 20  # Small batches are parsed together, up to this size.
WHOLE_BYTES = 4 << 20  # A batch that expands to more is read one record at a time.

TIME_HEADER = "ri-stream.time"  # a record's own time, in ISO 8601
# Kafka's timestamps are milliseconds. Those that would lie in the first months of 1970 are
# seconds, and those beyond the year 9999 are in a finer unit.
SECONDS = range(10**8, 10**10)
MAX_TIMESTAMP = 253_370_764_800_000

# The columns of a table of records. A null key or value starts at -1. Headers follow the value.
COLUMNS = 8
OFFSET, TIMESTAMP, KEY, KEY_END, VALUE, VALUE_END, END, SIZE = range(COLUMNS)
# The columns of a table of batches.
BATCH_COLUMNS = 6
BYTES, COUNT, BASE_OFFSET, END_OFFSET, BASE_TIMESTAMP, HAS_APPEND_TIME = range(BATCH_COLUMNS)

Header = tuple[str, bytes | None]


class Record(NamedTuple):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    encoded_headers: bytes
    size: int  # If it is over MAX_HELD_BYTES, the value and headers are left out.

    @property
    def headers(self) -> list[Header]:
        """They are written as their number, and then each name and value after its size."""
        data = self.encoded_headers
        if len(data) <= 1:
            return []
        _, at = decode_varint(data, 0)
        parts: list[bytes | None] = []
        while at < len(data):
            size, at = decode_varint(data, at)
            if size < 0:
                parts.append(None)
            else:
                parts.append(data[at : at + size])
                at += size
        names = [(name or b"").decode(errors="replace") for name in parts[::2]]
        return list(zip(names, parts[1::2], strict=False))

    @property
    def time(self) -> int | str | None:
        """What the time header says, or else Kafka's timestamp. Text is still to be parsed."""
        if TIME_HEADER.encode() in self.encoded_headers:
            value = dict(self.headers).get(TIME_HEADER)
            if value:
                return value.decode(errors="replace")
        if self.timestamp in SECONDS or self.timestamp >= MAX_TIMESTAMP:
            return str(self.timestamp)  # Parsing tells its unit by its size.
        return self.timestamp if self.timestamp >= 0 else None


class Records(NamedTuple):
    """Consecutive records that one leader wrote, with no Python object for each."""

    data: bytes
    table: I64
    end: int  # With these, every offset before it has been read.
    epoch: int

    def rows(self, start: int = 0) -> Iterator[Record]:
        data = self.data
        for offset, time, key, key_end, value, value_end, end, size in self.table[start:].tolist():
            key_bytes = data[key:key_end] if key >= 0 else None
            value_bytes = data[value:value_end] if value >= 0 else None
            yield Record(offset, time, key_bytes, value_bytes, data[value_end:end], size)

    def from_offset(self, offset: int) -> "Records":
        first = self.table[:, OFFSET].searchsorted(offset)
        return self._replace(table=self.table[first:])

    def has_plain_times(self) -> bool:
        """Whether each record's time is its timestamp, as it stands."""
        times = self.table[:, TIMESTAMP]
        if times.min() < SECONDS.stop or times.max() >= MAX_TIMESTAMP:
            return False
        return TIME_HEADER.encode() not in self.data

    def has_null(self, column: int) -> bool:
        """Whether any of the keys, or of the values, is null."""
        return bool((self.table[:, column] < 0).any())

    def column(self, column: int) -> Spans:
        """The keys or the values, where none is null."""
        return Spans.of(self.data, self.table[:, column : column + 2])


class _Part(NamedTuple):
    """Whole records of one batch, decompressed."""

    batch: RecordBatch
    records: int
    data: Buffer
    is_last: bool = True

    def as_row(self) -> tuple[int, ...]:
        """For the table of batches."""
        batch = self.batch
        offsets = batch.base, batch.end
        return len(self.data), self.records, *offsets, batch.timestamp, batch.log_append_time


def unpack(batches: Iterable[RecordBatch]) -> Iterator[Records | RecordBatch]:
    """The records, in order. A batch that cannot be read to its end follows what was read of it."""
    parts: list[_Part] = []
    size = 0
    for batch in batches:
        for part in _parts(batch):
            if parts and (size >= CHUNK_BYTES or part.batch.epoch != parts[0].batch.epoch):
                yield from _parse(parts)
                parts = []
                size = 0
            parts.append(part)
            size += len(part.data)
    yield from _parse(parts)


def _parts(batch: RecordBatch) -> Iterable[_Part]:
    body = batch.body
    if batch.codec:
        try:
            body = decompressed(batch.codec, body).read(WHOLE_BYTES + 1)
        except DECOMPRESSION_ERRORS:
            return [_damaged(batch, "it cannot be decompressed")]
    if len(body) > WHOLE_BYTES:
        return _each_record(batch)
    if batch.damage or batch.records * MIN_RECORD_BYTES > len(body):
        return [_damaged(batch, batch.damage or MALFORMED)]
    return [_Part(batch, batch.records, body)]


def _damaged(batch: RecordBatch, reason: str) -> _Part:
    """It claims a record and has no bytes, so the kernel stops at it."""
    return _Part(batch._replace(damage=reason), 1, b"")


def _each_record(batch: RecordBatch) -> Iterator[_Part]:
    try:
        stream = io.BufferedReader(decompressed(batch.codec, batch.body))
        for _ in range(batch.records):
            yield _Part(batch, 1, _read_record(stream), is_last=False)
        yield _Part(batch, 0, b"")
    except (*DECOMPRESSION_ERRORS, IndexError, ValueError):
        yield _damaged(batch, MALFORMED)


def _read_record(stream: Any) -> bytes:
    """All of the next record, or only its beginning if it is too large to hold."""
    prefix: bytes = stream.read(MIN_RECORD_BYTES)
    size, size_end = decode_varint(prefix, 0)
    unread = size_end + size - len(prefix)
    if unread < 0:
        raise ValueError("a record is shorter than any can be")
    kept: bytes = stream.read(unread if size <= MAX_HELD_BYTES else HEAD_BYTES)
    unread -= len(kept)
    while unread:
        skipped = stream.read(min(unread, SKIP_BYTES))
        if not skipped:
            raise EOFError
        unread -= len(skipped)
    return prefix + kept


def _parse(parts: list[_Part]) -> Iterator[Records | RecordBatch]:
    while parts:
        data = b"".join([part.data for part in parts])
        batches = np.array([part.as_row() for part in parts])
        records_up_to = batches[:, COUNT].cumsum()
        table = np.empty((records_up_to[-1], COLUMNS), np.int64)
        found = _find_records(np.frombuffer(data, np.uint8), batches, table)
        whole = int(records_up_to.searchsorted(found, "right"))  # parts that were read to their end
        end = 0
        if whole and parts[whole - 1].is_last:
            end = parts[whole - 1].batch.end
        yield Records(data, table[:found], end, parts[0].batch.epoch)
        if whole < len(parts):
            batch = parts[whole].batch
            yield batch._replace(damage=batch.damage or MALFORMED)
        parts = parts[whole + 1 :]


@inline
def _varint(data: U8, at: int, limit: int) -> tuple[int, int]:
    """A zigzag varint and its end, which is past `limit` if it is malformed."""
    value = 0
    shift = 0
    while at < limit and shift < 64:
        byte = get(data, at)
        value |= (byte & 0x7F) << shift
        at += 1
        shift += 7
        if byte < 0x80:
            return shift_right(value, 1) ^ -(value & 1), at
    return -1, limit + 1


@inline
def _sized_bytes(data: U8, at: int, limit: int) -> tuple[int, int]:
    """The start and end of a key or a value. A null one starts at -1."""
    size, at = _varint(data, at, limit)
    if size < 0:
        return -1, at
    return at, at + min(size, limit)


@kernel
def _find_records(data: U8, batches: I64, table: I64) -> int:
    """Fills a row for each record, up to the first that is malformed. Returns their number."""
    found = 0
    limit = 0  # the end of the present batch's bytes
    for batch in range(0, len(batches), BATCH_COLUMNS):
        at = limit
        limit += batches[batch + BYTES]
        count = batches[batch + COUNT]
        base = batches[batch + BASE_OFFSET]
        for _ in range(count):
            size, at = _varint(data, at, limit)
            is_oversize = size > MAX_HELD_BYTES
            end = limit if is_oversize else at + size
            at += 1  # the attributes, which are unused
            timestamp_delta, at = _varint(data, at, limit)
            offset_delta, at = _varint(data, at, limit)
            key, key_end = _sized_bytes(data, at, limit)
            value, value_end = _sized_bytes(data, key_end, limit)
            if is_oversize and at < limit and count == 1:
                # Only its beginning is here.
                if key_end > limit:
                    key = -1
                value = limit
                value_end = limit
            elif is_oversize or value_end >= end or end > limit:
                return found
            if not 0 <= offset_delta < batches[batch + END_OFFSET] - base:
                return found
            if batches[batch + HAS_APPEND_TIME]:
                timestamp_delta = 0
            row = found * COLUMNS
            table[row + OFFSET] = base + offset_delta
            table[row + TIMESTAMP] = batches[batch + BASE_TIMESTAMP] + timestamp_delta
            table[row + KEY] = key
            table[row + KEY_END] = key_end
            table[row + VALUE] = value
            table[row + VALUE_END] = value_end
            table[row + END] = end
            table[row + SIZE] = size
            found += 1
            at = end
    return found
