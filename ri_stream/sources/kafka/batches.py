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
from ri_stream.sources.kafka.properties import CODECS
from ri_stream.sources.protocol import BATCH_BYTES

# Base offset, length, leader epoch, magic: what every version of the format begins with.
PREFIX = struct.Struct(">qiib")
# CRC, attributes, last offset's delta, first and largest timestamp, producer, (its state), count.
HEADER = struct.Struct(">17xIhiqqq6xi")
MAGIC = 2  # the version of the format since Kafka 0.11
LENGTH_FROM = 12  # A batch's length counts the bytes from here on.
CHECKED_FROM = 21  # Its CRC covers the bytes from here on.
# The bits of the attributes.
CODEC = 0x07
LOG_APPEND_TIME = 0x08
TRANSACTIONAL = 0x10
CONTROL = 0x20
MAX_LEGACY_BYTES = 64 << 20  # kafka-python decompresses a batch of the old formats whole.
IDLE_POLL_MILLISECONDS = 20
WRONG_CHECKSUM = "its checksum is wrong"
MALFORMED = "its records are malformed"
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
    # A poll sleeps this long until the leaders are known. The other backoffs keep theirs.
    consumer.config["retry_backoff_ms"] = IDLE_POLL_MILLISECONDS
    fetcher = consumer._fetcher
    parse = fetcher._parse_fetched_data

    def parse_as_batches(completed: Any) -> Any:
        data = completed.partition_data
        try:
            part = parse(completed)
        except KafkaError:
            if not data.error_code:
                raise
        # An error is returned too, so that it names its partition and the others go on.
        if data.error_code:
            partition = completed.topic_partition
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
    with_records = [each for each in fetched if each.batches]
    if any(each.batches[-1].end < each.end for each in with_records):
        consumer._fetcher.send_fetches()  # to run while these records are decoded
    elif with_records and linger and consumer._fetcher.in_flight_fetches():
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
    transactions = _AbortedTransactions(aborted)
    batches = []
    view = memoryview(data)
    start = 0
    while start + PREFIX.size <= len(data):
        base, length, epoch, magic = PREFIX.unpack_from(data, start)
        stop = start + LENGTH_FROM + max(length, 0)
        if stop > len(data):
            break  # A broker cuts its answer at a number of bytes.
        if magic != MAGIC or stop - start < HEADER.size:
            batch = _from_legacy(view[start:stop], base, magic)
        else:
            batch = _from_current(view[start:stop], base, epoch, transactions)
            if batch.damage:
                # The header's last offset may be part of the damage.
                has_next = stop + PREFIX.size <= len(data)
                next_base = PREFIX.unpack_from(data, stop)[0] if has_next else end
                batch = batch._replace(end=max(base + 1, min(batch.end, next_base)))
        batches.append(batch)
        start = stop
    return batches


class _AbortedTransactions:
    """Follows which producers are inside an aborted transaction, as the batches pass."""

    def __init__(self, aborted: Iterable[tuple[int, int]]) -> None:
        self._upcoming = sorted(aborted, reverse=True)
        self.producers: set[int] = set()

    def begin_before(self, end: int) -> None:
        while self._upcoming and self._upcoming[-1][0] < end:
            _, producer = self._upcoming.pop()
            self.producers.add(producer)


def _from_current(
    data: memoryview, base: int, epoch: int, aborted: _AbortedTransactions
) -> RecordBatch:
    crc, flags, last_delta, first_time, last_time, producer, count = HEADER.unpack_from(data)
    end = base + last_delta + 1
    if crc32c(data[CHECKED_FROM:]) != crc:
        return RecordBatch(base, end, damage=WRONG_CHECKSUM)
    aborted.begin_before(end)
    if flags & CONTROL:
        aborted.producers.discard(producer)  # A marker ends its producer's transaction.
        return RecordBatch(base, end, epoch)
    is_aborted = flags & TRANSACTIONAL and producer in aborted.producers
    if is_aborted or count <= 0:
        return RecordBatch(base, end, epoch)
    has_append_time = bool(flags & LOG_APPEND_TIME)
    timestamp = last_time if has_append_time else first_time
    body = data[HEADER.size :]
    return RecordBatch(base, end, epoch, count, body, flags & CODEC, timestamp, has_append_time)


def decompressed(codec: int, body: Buffer) -> Any:
    """A binary file, so that memory does not depend on what the batch expands to."""
    name = CODECS[codec] if codec < len(CODECS) else ""
    source = io.BytesIO(body)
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
        message = LegacyRecordBatch(data, magic) if magic in (0, 1) else None
        if not message or not message.validate_crc():
            return RecordBatch(last, last + 1, damage=WRONG_CHECKSUM)
        if _expands_too_far(message, data, magic):
            return RecordBatch(last, last + 1, damage="it expands to over 64 MiB")
        records = list(message)
        base = records[0].offset
    except (*DECOMPRESSION_ERRORS, KafkaError, AssertionError, IndexError):
        return RecordBatch(last, last + 1, damage=MALFORMED)
    builder = DefaultRecordBatchBuilder(
        magic=MAGIC,
        compression_type=0,
        is_transactional=False,
        producer_id=-1,
        producer_epoch=-1,
        base_sequence=-1,
        batch_size=1 << 30,
    )
    for record in records:
        timestamp = -1 if record.timestamp is None else record.timestamp
        builder.append(record.offset - base, timestamp, record.key, record.value, [])
    (converted,) = split_batches(bytes(builder.build()), [], 0)
    return converted._replace(base=base, end=last + 1, epoch=-1)


def _expands_too_far(message: Any, data: memoryview, magic: int) -> bool:
    codec = message.compression_type
    # Format 0 wrote LZ4 frames with a wrong checksum, which only kafka-python can read.
    if not codec or (magic == 0 and CODECS[codec] == "lz4"):
        return False
    key_start = message.KEY_OFFSET_V1 if magic else message.KEY_OFFSET_V0
    # A wrapper has no key, so its value follows the two sizes, of four bytes each.
    value = bytes(data[key_start + 8 :])
    return len(decompressed(codec, value).read(MAX_LEGACY_BYTES + 1)) > MAX_LEGACY_BYTES
