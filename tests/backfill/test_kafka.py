"""Workers make of a topic the index that one process makes."""

import json
import random

import pytest

from ri_stream import Kafka
from tests.backfill.comparing import sentences

pytestmark = pytest.mark.slow


def values(count, seed=0):
    return [json.dumps({"text": text}) for text in sentences(count, seed)]


def test_ranges_meet_exactly_between_rejects_and_a_consumer_goes_on(twins, broker):
    topic = broker.create_topic(2)
    letters = broker.create_topic()
    records = values(200)
    # Bad records lie on both sides of the ranges' ends, over one whole range, and at the end.
    for at in [0, 38, 39, 40, *range(75, 130), 198, 199]:
        records[at] = "{bad"
    broker.send(topic, records, partition=0)
    broker.send(topic, values(100, 1), partition=1)
    source = Kafka(broker.address, topic, dead_letter_topic=letters)
    pair = twins()
    summary = pair.ingest(source, format="json")
    assert (summary.samples, summary.rejected) == (239, 61)
    assert len(pair.taken) == 7
    assert len(broker.read(letters)) >= 2 * 61

    broker.send(topic, values(60, 2), partition=0)
    assert pair.ingest(source).samples_added == 60
    assert pair.taken
    broker.send(topic, values(5, 3), partition=1)
    assert pair.go_on_without_workers(source).samples_added == 5


def test_the_same_versions_win_across_partitions(twins, broker):
    topic = broker.create_topic(3)
    chance = random.Random(0)
    with broker.producer() as producer:
        for text in sentences(400):
            value = chance.choice([text.encode(), text.encode(), b"the same text", None])
            time = 1_600_000_000_000 + chance.randrange(5) * 86_400_000
            key = b"%d" % chance.randrange(60)
            producer.send(topic, value, key, partition=chance.randrange(3), timestamp_ms=time)
    pair = twins(period="day")
    # How often a document was replaced on the way depends on the order of the partitions.
    pair.is_ordered = False
    summary = pair.ingest(Kafka(broker.address, topic), format="text", id_from_key=True)
    assert 20 < summary.samples < 60
    assert len(pair.taken) >= 9


def test_too_many_rejects_stop_it_as_they_stop_one_process(twins, broker):
    topic = broker.create_topic()
    broker.send(topic, [*values(100), *["{bad"] * 120, *values(50, 1)])
    pair = twins()
    source = Kafka(broker.address, topic)
    assert "100 records in a row" in pair.fail(source, format="json")
    assert pair.taken
    assert pair.ingest(source, skip_bad_records=True).samples == 150
