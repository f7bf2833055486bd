"""The producer's own batches, against those of kafka-python's plain producer."""

import dataclasses
import random

import pytest

from ri_stream.errors import SourceError
from ri_stream.sources.kafka import producer as producing
from ri_stream.sources.kafka.config import client_config
from ri_stream.sources.kafka.producer import TopicProducer
from ri_stream.sources.kafka.properties import CODECS


def random_records(seed, count):
    chance = random.Random(seed)
    for _ in range(count):
        key = chance.randbytes(chance.choice([0, 1, 2, 3, 63, 64]))
        value = chance.choice([None, b"", b"otter " * chance.choice([1, 11, 1400])])
        headers = chance.choice([[], [("é", b"")], [("a", b"1" * 200), ("a", b"2")]])
        yield key, value, headers


def contents(broker, topic):
    records = broker.read(topic)
    return sorted((r.partition, r.offset, r.key, r.value, r.headers) for r in records)


@pytest.mark.parametrize("codec", CODECS)
def test_topic_ends_as_the_plain_producer_leaves_it(broker, codec, monkeypatch):
    monkeypatch.setattr(producing, "GROUP_BYTES", 300_000)
    monkeypatch.setattr(producing, "BATCH_BYTES", 70_000)
    ours, theirs = broker.create_topic(3), broker.create_topic(3)
    config = client_config(broker.address, [f"compression.codec={codec}"])
    with TopicProducer(config, ours, 60) as producer, broker.producer() as plain:
        for key, value, headers in random_records(codec, 1000):
            producer.send(key, value, headers)
            plain.send(theirs, value, key, headers)
        plain.flush()
    assert producer.delivered == 1000
    assert contents(broker, ours) == contents(broker, theirs)


@pytest.fixture
def unknown_limit(monkeypatch):
    """As for a user who may not read the topic's configuration."""
    describe = producing.describe
    monkeypatch.setattr(
        producing, "describe", lambda *given: dataclasses.replace(describe(*given), config=None)
    )


def test_batch_that_the_broker_finds_too_large_is_split(broker, unknown_limit):
    topic = broker.create_topic(1, **{"max.message.bytes": 2000})
    values = [b"%100d" % number for number in range(300)]
    with TopicProducer(client_config(broker.address), topic, 60) as producer:
        for value in values:
            producer.send(None, value)
    assert producer.delivered == len(values)
    assert [record.value for record in broker.read(topic)] == values


def test_record_too_large_at_the_end_of_a_split_batch_is_reported(broker, unknown_limit):
    topic = broker.create_topic(1, **{"max.message.bytes": 2000})
    producer = TopicProducer(client_config(broker.address), topic, 60)
    with pytest.raises(SourceError, match="too large"), producer:
        for value in b"one", b"two", b"three", bytes(3000):
            producer.send(None, value)
    assert producer.delivered == len(broker.read(topic)) == 3
