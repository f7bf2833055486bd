"""What a healthy broker can hold, read to the digest of the same text."""

import random
import resource
import shutil
import subprocess
import time

import pytest
from kafka.protocol.producer import ProduceRequest

from ri_stream.errors import UsageError
from ri_stream.sources.kafka import losses, records
from ri_stream.sources.kafka.config import client_config
from ri_stream.sources.kafka.topics import read_topic
from ri_stream.store.operations import backup, merge, split
from ri_stream.store.store import Store
from tests.sources.kafka.bomb import bomb
from tests.sources.kafka.reading import Reading, clean, ingest, offsets, sentences, state_of
from tests.support import cli, cli_json


def test_every_partition_is_read_from_its_earliest_offset_and_only_once(broker, index):
    topic, texts = broker.create_topic(3), sentences(90)
    broker.send(topic, ["gone before the first run"], partition=1)
    broker.delete_records(topic, 1, 1)
    broker.send(topic, texts[:60])
    assert ingest(index, broker.address, topic) == clean(texts[:60])
    assert ingest(index, broker.address, topic) == clean(texts[:60])
    broker.send(topic, texts[60:])
    assert ingest(index, broker.address, topic, format=None) == clean(texts)


def test_first_use_of_a_topic_needs_a_format(broker, index):
    with pytest.raises(UsageError, match="--format"):
        ingest(index, broker.address, "any", format=None)


def test_stop_after_any_record_of_a_compressed_batch_loses_and_repeats_nothing(
    broker, index, monkeypatch
):
    monkeypatch.setattr(records, "WHOLE_BYTES", 0)
    monkeypatch.setattr(records, "CHUNK_BYTES", 0)
    topic, texts = broker.create_topic(), sentences(5)
    broker.send(topic, texts, compression_type="gzip", linger_ms=200)
    seen = set()
    while len(texts) not in seen:
        with Reading(index, broker.address, topic, follow=False) as reading:
            before = reading.look(lambda state: state.totals.samples)
            while reading.look(lambda state: state.totals.samples) == before:
                reading.step(0)
        seen.add(offsets(index)[0])
    assert seen == set(range(1, 6))
    assert ingest(index, broker.address, topic) == clean(texts)


def test_interleaved_transactions_count_as_kafka_consumer_reads_them(broker, index):
    topic, chance, committed = broker.create_topic(2), random.Random(1), []
    texts = iter(sentences(1000))
    with (
        broker.producer(transactional_id=f"{topic}-a", retry_backoff_ms=10) as one,
        broker.producer(transactional_id=f"{topic}-b", retry_backoff_ms=10) as other,
        broker.producer() as plain,
    ):
        one.init_transactions()
        other.init_transactions()
        pending = {}
        for step in range(40):
            producer, text = chance.choice([one, other, plain]), next(texts)
            if producer is not plain and producer not in pending:
                producer.begin_transaction()
                pending[producer] = []
            producer.send(topic, text.encode(), partition=chance.randrange(2)).get(60)
            pending.get(producer, committed).append(text)
            for ending in [p for p in pending if chance.random() < 0.25 or step == 39]:
                if chance.random() < 0.5:
                    ending.commit_transaction()
                    committed += pending[ending]
                else:
                    ending.abort_transaction()
                del pending[ending]
            if step % 8 == 7:  # also from the middle of transactions that are still open
                ingest(index, broker.address, topic)
    assert 10 < len(committed) < 35
    with Reading(index, broker.address, topic) as reading:
        reading.until_samples(len(committed))
        reading.until(lambda: not any(reading.source.status.partition_lag.values()))
    assert sorted(record.value.decode() for record in broker.read(topic)) == sorted(committed)
    hooked = sorted(read_topic(client_config(broker.address), topic, 60))
    assert hooked == [
        (topic, r.partition, r.offset, r.key, r.value, r.timestamp, []) for r in broker.read(topic)
    ]
    assert ingest(index, broker.address, topic) == clean(committed)
    assert ingest(index.with_name("at once"), broker.address, topic) == clean(committed)
    assert sum(offsets(index).values()) > 40  # Markers take offsets too.


def test_open_transaction_is_left_for_a_later_run(broker, index):
    topic = broker.create_topic()
    broker.send(topic, ["before it"])
    with broker.producer(transactional_id=topic) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(topic, b"within it").get(60)
        assert ingest(index, broker.address, topic) == clean(["before it"])
        producer.commit_transaction()
    with Reading(index, broker.address, topic) as reading:
        reading.until_samples(2)
    assert ingest(index, broker.address, topic) == clean(["before it", "within it"])


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_records_compressed_by_kcat_and_by_the_broker_are_read(broker, index, codec):
    if not shutil.which("kcat"):
        pytest.skip("kcat is not installed")
    texts = sentences(300)
    for topic, how in (
        (broker.create_topic(), codec),
        (
            broker.create_topic(compression_type=codec),
            "none",
        ),
    ):
        command = [
            "kcat",
            "-P",
            "-b",
            broker.address,
            "-t",
            topic,
            "-X",
            f"compression.codec={how}",
        ]
        subprocess.run(command, input="\n".join(texts).encode(), check=True)
        assert ingest(index.with_name(topic), broker.address, topic) == clean(texts)


def test_records_larger_than_a_fetch_are_read_from_every_partition(broker, index):
    topic, texts = broker.create_topic(2, max_message_bytes=20 << 20), sentences(40)
    limit = 16 << 20
    large = ["first" + " " * (5 << 20) + "last", "at the" + " " * (limit - 11) + "limit"]
    broker.send(topic, [*texts[:20], large[0]], partition=0)
    broker.send(topic, [large[1], large[1] + "!", *texts[20:]], partition=1)
    assert ingest(index, broker.address, topic) == clean([*texts, "first last", "at the limit"])
    with state_of(index) as state:
        assert [(r.offset, r.reason) for r in state.rejects()] == [(1, "too_large")]


def test_decompression_bomb_is_a_reject_under_a_memory_cap(broker, index):
    topic = broker.create_topic()
    broker.send(topic, ["before it"])
    ingest(index, broker.address, topic)
    data = ProduceRequest.TopicProduceData
    entry = data(name=topic, partition_data=[data.PartitionProduceData(index=0, records=bomb())])
    request = ProduceRequest(transactional_id=None, acks=-1, timeout_ms=60_000, topic_data=[entry])
    with broker.admin() as admin:
        request.API_VERSION = 9  # Later ones name a topic by its id.
        answer = admin._manager.run(lambda: admin._manager.send(request, 1, 90_000))
    assert not answer.responses[0].partition_responses[0].error_code
    cli(
        *("ingest", "--index", index, "-b", broker.address, "-t", topic, "--format", "text"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (600 << 20, 600 << 20)),
    )
    status = cli_json("status", "--index", index, "--digest")
    assert status["digest"] == clean(["before it", "after it"])
    assert status["rejected_by_reason"] == {"too_large": 1}


def test_added_partitions_are_found_by_the_shard_that_owns_them(broker, index, monkeypatch):
    monkeypatch.setattr(losses, "CHECK_SECONDS", 0.1)
    topic = broker.create_topic(1)
    broker.send(topic, ["not ours"])
    with Reading(index, broker.address, topic, shard="1/2") as reading:
        reading.until(lambda: not reading.source.status.problem)
        broker.add_partitions(topic, 4)
        for partition in range(4):
            broker.send(topic, [f"in part{partition}"], partition=partition)
        reading.until_samples(2)
        assert reading.source.status.partition_lag == {(topic, 1): 0, (topic, 3): 0}
    assert ingest(index, broker.address, topic) == clean(["in part1", "in part3"])


def test_merged_split_and_restored_indexes_go_on_to_one_readers_digest(broker, tmp_path):
    topic, texts, address = broker.create_topic(5), sentences(150), broker.address
    broker.send(topic, texts[:50])
    shards = [tmp_path / "0", tmp_path / "1"]
    for number, shard in enumerate(shards):
        ingest(shard, address, topic, shard=f"{number}/2")
    merged = tmp_path / "merged"
    merge(merged, shards)
    assert ingest(merged, address, topic, format=None) == clean(texts[:50])
    with Store(merged) as opened:
        backup(opened, tmp_path / "backup")
    broker.send(topic, texts[50:100])
    assert ingest(merged, address, topic, format=None) == clean(texts[:100])
    thirds = split(tmp_path / "split", 3, merged)
    broker.send(topic, texts[100:])
    for third in thirds:
        ingest(third, address, topic, format=None)
    merge(tmp_path / "again", thirds)
    assert ingest(tmp_path / "again", address, topic, format=None) == clean(texts)
    assert ingest(tmp_path / "backup", address, topic, format=None) == clean(texts)


@pytest.mark.parametrize("ids", [False, True])
def test_idle_topic_causes_no_commits(broker, index, ids):
    topic = broker.create_topic(2)
    broker.send(topic, [("id", "one record")])
    with Reading(index, broker.address, topic, id_from_key=ids) as reading:
        reading.until_samples(1)
        before, end = reading.commits, time.monotonic() + 1.5
        reading.until(lambda: time.monotonic() > end)
        assert reading.commits == before
