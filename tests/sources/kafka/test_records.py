"""The walk over record batches, against kafka-python's own builder and reader."""

import struct
import tracemalloc

import pytest
import snappy
from crc32c import crc32c
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder

from ri_stream.sources.kafka import records
from ri_stream.sources.kafka.batches import RecordBatch, split_batches
from ri_stream.sources.kafka.compression import Damaged
from ri_stream.sources.kafka.config import CODECS
from tests.sources.kafka.bomb import bomb

blobs = st.none() | st.binary(max_size=20) | st.integers(0, 40_000).map(lambda size: b"ab" * size)
headers = st.lists(st.tuples(st.text(max_size=5), blobs), max_size=2)
some_records = st.lists(
    st.tuples(st.integers(1, 300), st.integers(0, 2**45), blobs, blobs, headers),
    min_size=1,
    max_size=8,
)


def built(codec, members, base=0):
    builder, offset = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, 1 << 30), -1
    for gap, *parts in members:
        builder.append(offset := offset + gap, *parts)
    return struct.pack(">q", base) + builder.build()[8:]


def ours(data):
    return [
        (record.offset, record.timestamp, record.key, record.value, record.parsed_headers())
        for batch in split_batches(data, [], 1 << 40)
        for record in records.records_of(batch)
    ]


def theirs(data):
    return [
        (record.offset, record.timestamp, record.key, record.value, record.headers)
        for batch in MemoryRecords(data)
        for record in batch
    ]


@given(st.lists(st.tuples(st.integers(0, 4), some_records), max_size=3), st.integers(0, 80))
def test_batches_give_the_records_that_kafka_python_reads(batches, cut):
    data = b"".join(built(*batch, base=10_000 * at) for at, batch in enumerate(batches))
    data = data[: max(len(data) - cut, 0)]
    assert ours(data) == theirs(data)


@given(st.integers(0, 4), some_records, st.data())
def test_any_changed_byte_under_the_checksum_is_found(codec, members, data):
    batch = bytearray(built(codec, members))
    batch[data.draw(st.integers(16, len(batch) - 1))] ^= data.draw(st.integers(1, 255))
    with pytest.raises(Damaged):
        ours(bytes(batch))


@settings(max_examples=400)
@given(
    st.integers(0, 4), st.lists(st.tuples(st.integers(21, 140), st.integers(0, 255)), max_size=4)
)
def test_garbage_with_a_right_checksum_is_damage_or_records_within_the_batch(codec, changes):
    batch = bytearray(built(codec, [(1, 5, b"key", b"value " * 30, [("h", b"v")])] * 3))
    for at, byte in changes:
        batch[min(at, len(batch) - 1)] = byte
    batch[17:21] = struct.pack(">I", crc32c(batch[21:]))
    (split,) = split_batches(bytes(batch), [], 1 << 40)
    try:
        found = list(records.records_of(split))
    except Damaged:
        return
    assert len(found) == max(split.records, 0)
    assert all(split.base <= record.offset < split.end for record in found)


def test_wrong_checksum_does_not_let_a_batch_claim_the_next_ones_offsets():
    first = bytearray(built(0, [(1, 0, None, b"a", [])] * 3))
    first[24] = 0x7F  # in the last offset's delta
    second = built(0, [(1, 0, None, b"b", [])], base=3)
    assert [(b.base, b.end) for b in split_batches(bytes(first) + second, [], 4)] == [
        (0, 3),
        (3, 4),
    ]


def test_gigabyte_record_is_passed_in_little_memory_and_keeps_its_key():
    (batch,) = split_batches(bomb(), [], 2)
    tracemalloc.start()
    found = list(records.records_of(batch))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [(record.key, record.value) for record in found] == [(b"id", b""), (None, b"after it")]
    assert found[0].size > records.MAX_HELD_BYTES
    assert peak < 4 << 20


def test_snappy_block_that_claims_gigabytes_is_refused_unread():
    body = b"\xff\xff\xff\xff\x0f" + snappy.compress(b"a")[1:]
    with pytest.raises(Damaged, match="snappy block of over"):
        list(records.records_of(RecordBatch(0, 1, 1, body, CODECS.index("snappy"))))
