"""Encodes batches of records, and hands them whole to kafka-python's producer.

Its own `send` makes several objects for each record, which takes most of its time. Here it still
does all the rest: compression, sequence numbers, requests and retries. This is private API, so
pyproject.toml pins the minor version, and a test compares the result with the plain producer's.
"""

import functools
import time
from collections.abc import Sequence
from typing import Any

from kafka import TopicPartition
from kafka.producer.future import FutureRecordMetadata
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.memory_records import MemoryRecordsBuilder
from kafka.record.util import encode_varint

from ri_stream.sources.kafka.batches import MAGIC
from ri_stream.sources.kafka.records import Header

BATCH_HEADER_BYTES: int = DefaultRecordBatchBuilder.HEADER_STRUCT.size
# The most that a record takes beside its content.
MAX_RECORD_OVERHEAD: int = DefaultRecordBatchBuilder.MAX_RECORD_OVERHEAD
# A record has no attributes, and has the timestamp of its batch.
_ATTRIBUTES_AND_TIME = bytes(2)


@functools.lru_cache(maxsize=1 << 16)
def _varint(number: int) -> bytes:
    encoded = bytearray()
    encode_varint(number, encoded.append)
    return bytes(encoded)


_NULL = _varint(-1)
_NO_HEADERS = _varint(0)


def encode_content(key: bytes | None, value: bytes | None, headers: Sequence[Header]) -> bytes:
    """The part of a record that does not depend on its place in a batch."""
    if not headers:
        return _with_size(key) + _with_size(value) + _NO_HEADERS
    parts = [_with_size(key), _with_size(value), _varint(len(headers))]
    for name, content in headers:
        parts.append(_with_size(name.encode()))
        parts.append(_with_size(content))
    return b"".join(parts)


def _with_size(data: bytes | None) -> bytes:
    if data is None:
        return _NULL
    return _varint(len(data)) + data


class OutgoingBatch:
    """Records for one partition. They are appended, then submitted, and then waited for."""

    def __init__(self) -> None:
        self._records = bytearray()
        self._futures: _RecordFutures | None = None
        self.count = 0
        self.size = BATCH_HEADER_BYTES

    def append(self, content: bytes) -> None:
        record = _ATTRIBUTES_AND_TIME + _varint(self.count) + content
        self._records += _varint(len(record))
        self._records += record
        self.count += 1
        self.size = BATCH_HEADER_BYTES + len(self._records)

    def submit(self, producer: Any, topic: str, partition: int) -> None:
        """Queues the batch behind the partition's others, as `RecordAccumulator.append` would."""
        accumulator = producer._accumulator
        destination = TopicPartition(topic, partition)
        batch = ProducerBatch(destination, self._built(accumulator.config["compression_attrs"]))
        self._futures = _RecordFutures(batch.produce_future, self.count)
        batch._record_futures = self._futures
        with accumulator._tp_lock(destination):
            accumulator._batches[destination].append(batch)
            accumulator._incomplete.add(batch)
        producer._sender.wakeup()

    def wait(self, seconds: float) -> None:
        """Returns when every record is delivered, or raises kafka-python's error."""
        assert self._futures is not None
        self._futures.made[0].get(seconds)
        # If the batch was split, each record has a future by the time that the first is done.
        for future in self._futures.made:
            future.get(seconds)

    @property
    def delivered(self) -> int:
        """How many records are known to be delivered."""
        assert self._futures is not None
        succeeded = sum(1 for future in self._futures.made if future.succeeded())
        was_split = len(self._futures.made) > 1
        if was_split:
            return succeeded
        return self.count if succeeded else 0

    def _built(self, codec: int) -> Any:
        # With a batch size of 0 it counts as full, so the producer sends it at once.
        records = MemoryRecordsBuilder(MAGIC, codec, batch_size=0)
        records.skip(self.count)
        builder = records._builder
        builder._buffer += self._records
        builder._num_records = self.count
        builder._last_offset = self.count - 1
        builder._first_timestamp = builder._max_timestamp = int(time.time() * 1000)
        self._records.clear()
        return records


class _RecordFutures:
    """Stands in for a batch's list of futures. The first record's future serves for all of them.

    The producer reads this list only to split a batch that the broker found too large. Only then
    does each record get a future.
    """

    def __init__(self, batch_future: Any, count: int) -> None:
        self._batch_future = batch_future
        self._count = count
        self.made = [self._new(0)]

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Any:
        while len(self.made) <= index:
            self.made.append(self._new(len(self.made)))
        return self.made[index]

    def _new(self, index: int) -> Any:
        # The other arguments are details of the record, which nothing here reads back.
        return FutureRecordMetadata(self._batch_future, index, None, None, -1, -1, -1)
