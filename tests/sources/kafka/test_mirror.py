"""Offsets are copied to a consumer group of ours, and never to another program's."""

import contextlib

import pytest
from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError

from tests.sources.kafka.reading import Reading, clean, ingest, offsets, sentences
from tests.support import wait_for


def commit(broker, group, topic, offset, metadata=""):
    """As a consumer that assigns its partitions itself."""
    with contextlib.closing(KafkaConsumer(bootstrap_servers=broker.address, group_id=group)) as one:
        one.commit({TopicPartition(topic, 0): OffsetAndMetadata(offset, metadata, -1)})


@pytest.fixture
def topic(broker):
    name = broker.create_topic(1)
    broker.send(name, sentences(10))
    return name


def test_offsets_are_mirrored_to_the_group_and_never_read_back(broker, index):
    topic, texts = broker.create_topic(2), sentences(20)
    broker.send(topic, texts[:10])
    with Reading(index, broker.address, topic, group=topic) as reading:
        reading.until(lambda: sum(broker.group_offsets(topic, topic).values()) == 10)
    broker.send(topic, texts[10:])
    ingest(index, broker.address, topic, group=topic)
    assert broker.group_offsets(topic, topic) == offsets(index)
    assert ingest(index.with_name("new"), broker.address, topic, group=topic) == clean(texts)


@pytest.mark.parametrize("metadata", ["", "billing"])
def test_offsets_of_a_stopped_program_stay(broker, index, topic, caplog, metadata):
    commit(broker, topic, topic, 3, metadata)
    assert ingest(index, broker.address, topic, group=topic) == clean(sentences(10))
    assert broker.group_offsets(topic, topic) == {0: 3}
    assert "other consumers use it" in caplog.text


def test_offsets_of_a_program_that_came_later_stay(broker, index, topic):
    with Reading(index, broker.address, topic, group=topic) as reading:
        reading.until(lambda: broker.group_offsets(topic, topic) == {0: 10})
        commit(broker, topic, topic, 3)
        broker.send(topic, ["one more"])
        reading.until_samples(11)
    assert broker.group_offsets(topic, topic) == {0: 3}


def test_group_that_a_consumer_has_joined_gets_no_offsets(broker, index, topic):
    other = broker.create_topic(1)
    member = KafkaConsumer(other, bootstrap_servers=broker.address, group_id=topic)

    def has_committed():
        """The commit fails if the group is being rebalanced again."""
        member.poll(1000)
        if not member.assignment():
            return False
        with contextlib.suppress(KafkaError):
            member.commit({TopicPartition(other, 0): OffsetAndMetadata(0, "", -1)})
            return True
        return False

    with contextlib.closing(member):
        wait_for(has_committed)
    ingest(index, broker.address, topic, group=topic)
    assert broker.group_offsets(topic, topic) == {}


def test_group_that_stands_where_the_index_does_is_continued(broker, index, topic):
    ingest(index, broker.address, topic)
    commit(broker, topic, topic, 10)
    broker.send(topic, ["one more"])
    ingest(index, broker.address, topic, group=topic)
    assert broker.group_offsets(topic, topic) == {0: 11}
