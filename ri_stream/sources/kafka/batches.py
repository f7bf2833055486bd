"""A KafkaConsumer that returns whole record batches, as `read_committed` may see them."""

import gzip
import io
import struct
import time
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import lz4.frame
import snappy
import zstandard
from crc32c import crc32c
from kafka import KafkaConsumer, TopicPartition
from kafka.codec import snappy_decode
from kafka.errors import KafkaError, for_code
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.legacy_records import LegacyRecordBatch

from ri_stream.sources.kafka.cluster import Cluster
from ri_stream.sources.kafka.config import CODECS
from ri_stream.sources.protocol import BATCH_BYTES

# Base offset, length, leader epoch, magic: what every version of the format begins with.
PREFIX = struct.Struct(">qiib")
# CRC, attributes, last offset's delta, first and largest timestamp, producer, (its state), count.
HEADER = struct.Struct(">17xIhiqqq6xi")
LENGTH_FROM, CHECKED_FROM = 12, 21
CODEC, LOG_APPEND_TIME, TRANSACTIONAL, CONTROL = 0x07, 0x08, 0x10, 0x20
MAX_LEGACY_BYTES = 64 << 20  # kafka-python decompresses a batch of the old formats whole.
DECOMPRESSION_ERRORS = (
    *(OSError, EOFError, RuntimeError, struct.error, zlib.error),
    *(snappy.UncompressError, zstandard.ZstdError),
)

Buffer = bytes | memoryview


class RecordBatch(NamedTuple):
    base: int
    end: int  # the offset after it. Compaction may have removed any record before that
    epoch: int = -1  # of the leader that wrote it
    records: int = 0  # how many are to be read: none of a marker or an aborted transaction
    body: Buffer = b""
    codec: int = 0
    timestamp: int = 0
    log_append_time: bool = False  # The broker's timestamp overrides those in the records.
    damage: str = ""  # why it cannot be read


class Fetched(NamedTuple):
    """A partition's part of a fetch response."""

    partition: TopicPartition
    batches: list[RecordBatch]
    end: int  # the offset after the last committed record
    error: KafkaError | None = None


def batch_consumer(cluster: Cluster) -> Any:
    """Its `poll` returns `Fetched` in place of records.

    KafkaConsumer would make several objects for each record, and decompress without a limit. This
    hook is private API, so pyproject.toml pins the minor version.
    """
    consumer = cluster.connect(
        KafkaConsumer,
        auto_offset_reset="none",
        isolation_level="read_committed",
        client_rack=cluster.config.properties["client.rack"],
        enable_incremental_fetch_sessions=False,
        fetch_max_wait_ms=min(1000, int(cluster.config.timeout * 500)),
        fetch_max_bytes=BATCH_BYTES,  # So all of the next commit arrives during this one.
        max_partition_fetch_bytes=BATCH_BYTES // 4,
        receive_message_max_bytes=1 << 30,
        metrics_enabled=False,
    )
    fetcher, parse = consumer._fetcher, consumer._fetcher._parse_fetched_data

    def parse_as_batches(completed: Any) -> Any:
        partition, data = completed.topic_partition, completed.partition_data
        try:
            part = parse(completed)
        except KafkaError:
            if not data.error_code:
                raise
        # An error is returned too, so that it names its partition and the others go on.
        if data.error_code:
            part = fetcher.PartitionRecords(completed.fetched_offset, partition, None)
        if part:
            part.record_iterator = _fetched(part, data)
        return part

    fetcher._parse_fetched_data = parse_as_batches
    return consumer


def poll_batches(consumer: Any, seconds: float, linger: float = 0) -> list[Fetched]:
    """`linger` is for a caller that pauses once it has read all that there is."""

    def poll(seconds: float) -> list[Fetched]:
        by_partition = consumer.poll(max(seconds, 0) * 1000, max_records=1 << 30)
        return [each for some in by_partition.values() for each in some]

    fetched = poll(seconds)
    is_behind = [each.batches[-1].end < each.end for each in fetched if each.batches]
    if any(is_behind):
        consumer._fetcher.send_fetches()  # to run while these records are decoded
    elif is_behind and linger and consumer._fetcher.in_flight_fetches():
        # These may have waited through the last pause, and other brokers may be about to answer.
        time.sleep(linger)
        fetched += poll(0)
    return fetched


def _fetched(part: Any, data: Any) -> Iterator[Fetched]:
    if data.error_code:
        yield Fetched(part.topic_partition, [], -1, for_code(data.error_code)())
    else:
        aborted = [(each.first_offset, each.producer_id) for each in part.aborted_transactions]
        batches = split_batches(data.records, aborted, data.last_stable_offset)
        if batches:
            part.next_fetch_offset = max(part.next_fetch_offset, batches[-1].end)
            part.bytes_read = len(data.records)  # Other partitions come first in the next fetch.
        yield Fetched(part.topic_partition, batches, data.last_stable_offset)
    part.drain()


def split_batches(data: bytes, aborted: Iterable[tuple[int, int]], end: int) -> list[RecordBatch]:
    """`aborted` has each aborted transaction's first offset and producer. The log ends at `end`."""
    upcoming, aborting = sorted(aborted, reverse=True), set()
    batches: list[RecordBatch] = []
    view, at = memoryview(data), 0
    while at + PREFIX.size <= len(data):
        base, length, epoch, magic = PREFIX.unpack_from(data, at)
        start, at = at, at + LENGTH_FROM + max(length, 0)
        if at > len(data):
            break  # A broker cuts its answer at a number of bytes.
        if magic != 2 or at - start < HEADER.size:
            batches.append(_from_legacy(view[start:at], base, magic))
            continue
        crc, flags, last, first_time, last_time, producer, count = HEADER.unpack_from(data, start)
        if crc32c(view[start + CHECKED_FROM : at]) != crc:
            # The header's last offset may be part of the damage.
            limit = PREFIX.unpack_from(data, at)[0] if at + PREFIX.size <= len(data) else end
            after = max(base + 1, min(base + last + 1, limit))
            batches.append(RecordBatch(base, after, damage="its checksum is wrong"))
            continue
        while upcoming and upcoming[-1][0] <= base + last:
            aborting.add(upcoming.pop()[1])
        if flags & CONTROL:
            aborting.discard(producer)
        if flags & CONTROL or (flags & TRANSACTIONAL and producer in aborting) or count <= 0:
            batches.append(RecordBatch(base, base + last + 1, epoch))
            continue
        appended = bool(flags & LOG_APPEND_TIME)
        body, stamp = view[start + HEADER.size : at], last_time if appended else first_time
        batches.append(
            RecordBatch(base, base + last + 1, epoch, count, body, flags & CODEC, stamp, appended)
        )
    return batches


def decompressed(codec: int, body: Buffer) -> Any:
    """A binary file, so that memory does not depend on what the batch expands to."""
    name, source = CODECS[codec] if codec < len(CODECS) else "", io.BytesIO(body)
    if name == "none":
        return source
    if name == "gzip":
        return gzip.GzipFile(fileobj=source)
    if name == "lz4":
        return lz4.frame.LZ4FrameFile(source)
    if name == "zstd":
        return zstandard.ZstdDecompressor().stream_reader(source, read_across_frames=True)
    if name == "snappy":
        return io.BytesIO(snappy_decode(bytes(body)))  # Its format allows about 22 times the input.
    raise OSError(f"unknown codec {codec}")


def _from_legacy(data: memoryview, last: int, magic: int) -> RecordBatch:
    """Converts a message of Kafka 0.10 or older. A wrapper has its last message's offset."""
    try:
        old = LegacyRecordBatch(data, magic) if magic in (0, 1) else None
        if not old or not old.validate_crc():
            return RecordBatch(last, last + 1, damage="its checksum is wrong")
        if old.compression_type and (magic or CODECS[old.compression_type] != "lz4"):
            value = bytes(data[(old.KEY_OFFSET_V1 if magic else old.KEY_OFFSET_V0) + 8 :])
            if decompressed(old.compression_type, value).read(MAX_LEGACY_BYTES + 1)[
                MAX_LEGACY_BYTES:
            ]:
                return RecordBatch(last, last + 1, damage="it expands to over 64 MiB")
        records = list(old)
        base, builder = (
            records[0].offset,
            DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 30),
        )
    except (*DECOMPRESSION_ERRORS, KafkaError, AssertionError, IndexError):
        return RecordBatch(last, last + 1, damage="its records are malformed")
    for record in records:
        stamp = -1 if record.timestamp is None else record.timestamp
        builder.append(record.offset - base, stamp, record.key, record.value, [])
    (new,) = split_batches(bytes(builder.build()), [], 0)
    return new._replace(base=base, end=last + 1, epoch=-1)
