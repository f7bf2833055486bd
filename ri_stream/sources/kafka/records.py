"""The records in batches, found by a kernel. None that is far over the size limit is held."""

import io
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from kafka.record.util import decode_varint

from ri_stream.native.arrays import I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, shift_right
from ri_stream.sources.kafka.batches import DECOMPRESSION_ERRORS, Buffer, RecordBatch, decompressed
from ri_stream.sources.records import MAX_RECORD_BYTES
from ri_stream.sources.records.spans import Spans

MAX_HELD_BYTES = MAX_RECORD_BYTES + (1 << 20)  # a value, with room for a key and headers
MIN_RECORD_BYTES = 7
HEAD_BYTES = 1024  # what is kept of a larger record, for its key
CHUNK_BYTES = 1 << 20  # Small batches are parsed together, up to this size.
WHOLE_BYTES = 4 << 20  # A batch that expands to more is read one record at a time.
TIME_HEADER = "ri-stream.time"  # A record's own time, in ISO 8601.
MAX_TIMESTAMP = 253_370_764_800_000  # the year 9999
# The columns of a table of records. A null key or value starts at -1. Headers follow the value.
OFFSET, TIMESTAMP, KEY, KEY_END, VALUE, VALUE_END, END, SIZE = range(COLUMNS := 8)
BATCH_COLUMNS = 6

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
        data, parts = self.encoded_headers, []
        at = decode_varint(data, 0)[1] if len(data) > 1 else 1
        while at < len(data):
            size, at = decode_varint(data, at)
            parts.append(data[at : (at := at + size)] if size >= 0 else None)
        pairs = zip(parts[::2], parts[1::2], strict=False)
        return [((name or b"").decode(errors="replace"), value) for name, value in pairs]

    @property
    def time(self) -> int | str | None:
        """What the time header says, or else Kafka's timestamp."""
        is_likely = TIME_HEADER.encode() in self.encoded_headers
        if is_likely and (value := dict(self.headers).get(TIME_HEADER)):
            return value.decode(errors="replace")
        if self.timestamp >= MAX_TIMESTAMP:
            return str(self.timestamp)  # It is in another unit, which parsing tells by its size.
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

    def has_plain_times(self) -> bool:
        """Whether each record's time is its timestamp, as it stands."""
        times = self.table[:, TIMESTAMP]
        in_range = times.min() >= 0 and times.max() < MAX_TIMESTAMP
        return bool(in_range) and TIME_HEADER.encode() not in self.data

    def column(self, column: int) -> Spans:
        """The keys or the values, where none is null."""
        return Spans.of(self.data, self.table[:, column : column + 2])


class _Part(NamedTuple):
    """Whole records of one batch, decompressed."""

    batch: RecordBatch
    records: int
    data: Buffer
    is_last: bool = True


def unpack(batches: Iterable[RecordBatch]) -> Iterator[Records | RecordBatch]:
    """The records, in order. A batch that cannot be read to its end follows what was read of it."""
    parts: list[_Part] = []
    size = 0
    for batch in batches:
        for part in _parts(batch):
            if parts and (size >= CHUNK_BYTES or part.batch.epoch != parts[0].batch.epoch):
                yield from _parse(parts)
                parts, size = [], 0
            parts.append(part)
            size += len(part.data)
    yield from _parse(parts)


def _parts(batch: RecordBatch) -> Iterable[_Part]:
    body = batch.body
    try:
        if batch.codec:
            body = decompressed(batch.codec, body).read(WHOLE_BYTES + 1)
    except DECOMPRESSION_ERRORS:
        return [_damaged(batch, "it cannot be decompressed")]
    if len(body) > WHOLE_BYTES:
        return _each_record(batch)
    if batch.damage or batch.records * MIN_RECORD_BYTES > len(body):
        return [_damaged(batch, batch.damage or "its records are malformed")]
    return [_Part(batch, batch.records, body)]


def _damaged(batch: RecordBatch, reason: str) -> _Part:
    return _Part(batch._replace(damage=reason), 1, b"")  # The kernel stops at the missing record.


def _each_record(batch: RecordBatch) -> Iterator[_Part]:
    try:
        stream: Any = io.BufferedReader(decompressed(batch.codec, batch.body))
        for _ in range(batch.records):
            prefix = stream.read(MIN_RECORD_BYTES)
            size, at = decode_varint(prefix, 0)
            rest = max(size + at - len(prefix), 0)
            kept = stream.read(rest if size <= MAX_HELD_BYTES else HEAD_BYTES)
            rest -= len(kept)
            while rest and (skipped := len(stream.read(min(rest, 128 << 10)))):
                rest -= skipped
            if rest or size + at < len(prefix):
                raise EOFError
            yield _Part(batch, 1, prefix + kept, is_last=False)
        yield _Part(batch, 0, b"")
    except (*DECOMPRESSION_ERRORS, IndexError, ValueError):
        yield _damaged(batch, "its records are malformed")


def _parse(parts: list[_Part]) -> Iterator[Records | RecordBatch]:
    while parts:
        data = b"".join([part.data for part in parts])
        headers = np.array(
            [
                (len(body), n, b.base, b.end, b.timestamp, b.log_append_time)
                for b, n, body, _ in parts
            ]
        )
        totals = headers[:, 1].cumsum()
        table = np.empty((totals[-1], COLUMNS), np.int64)
        found = _find_records(np.frombuffer(data, np.uint8), headers, table)
        whole = int(totals.searchsorted(found, "right"))  # parts that were read to their end
        end = parts[whole - 1].batch.end if whole and parts[whole - 1].is_last else 0
        yield Records(data, table[:found], end, parts[0].batch.epoch)
        if whole < len(parts):
            batch = parts[whole].batch
            yield batch._replace(damage=batch.damage or "its records are malformed")
        parts = parts[whole + 1 :]


@inline
def _varint(data: U8, at: int, limit: int) -> tuple[int, int]:
    """A zigzag varint and its end, which is past `limit` if it is malformed."""
    value = shift = 0
    while at < limit and shift < 64:
        byte = get(data, at)
        value |= (byte & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return shift_right(value, 1) ^ -(value & 1), at
    return -1, limit + 1


@inline
def _bytes(data: U8, at: int, limit: int) -> tuple[int, int]:
    size, at = _varint(data, at, limit)
    return (-1, at) if size < 0 else (at, at + min(size, limit))


@kernel
def _find_records(data: U8, batches: I64, table: I64) -> int:
    """Fills a row for each record, up to the first that is malformed. Returns their number."""
    row = limit = 0
    for batch in range(0, len(batches), BATCH_COLUMNS):
        at, limit = limit, limit + batches[batch]
        count, base, batch_end = batches[batch + 1], batches[batch + 2], batches[batch + 3]
        for _ in range(count):
            size, at = _varint(data, at, limit)
            end = at + size if size <= MAX_HELD_BYTES else limit
            later, at = _varint(data, at + 1, limit)
            delta, at = _varint(data, at, limit)
            key, key_end = _bytes(data, at, limit)
            value, value_end = _bytes(data, key_end, limit)
            if size > MAX_HELD_BYTES and at < limit and count == 1:
                key, value, value_end = key if key_end <= limit else -1, limit, limit
            elif value_end >= end or end > limit or size > MAX_HELD_BYTES:
                return row // COLUMNS
            if not 0 <= delta < batch_end - base:
                return row // COLUMNS
            table[row + OFFSET] = base + delta
            table[row + TIMESTAMP] = batches[batch + 4] + (0 if batches[batch + 5] else later)
            table[row + KEY], table[row + KEY_END] = key, key_end
            table[row + VALUE], table[row + VALUE_END] = value, value_end
            table[row + END], table[row + SIZE] = end, size
            row, at = row + COLUMNS, end
    return row // COLUMNS
