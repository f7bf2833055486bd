"""A topic or a directory has one publisher at a time."""

import json
import re

import pytest

from ri_stream import Index, Kafka, Snapshot
from ri_stream.delivery.ownership import ForeignDestination
from ri_stream.errors import SnapshotError
from tests.daemon.running import WORDS, sentences
from tests.delivery.growing import table


class Directory:
    def __init__(self, path):
        self.options = {"publish_to": path}

    def spaces(self):
        return {Snapshot(self.options["publish_to"]).space}


class Topic:
    def __init__(self, broker):
        self.broker = broker
        self.name = broker.create_topic(2, cleanup_policy="compact")
        self.options = {"publish_topic": self.name, "kafka": Kafka(broker.address)}

    def spaces(self):
        return {row["space"] for row in table(self.broker, self.name).values()}


@pytest.fixture(params=["directory", "topic"])
def destination(request, tmp_path):
    if request.param == "topic":
        return Topic(request.getfixturevalue("broker"))
    return Directory(tmp_path / "out")


def index_of(path):
    index = Index(path)
    index.put(enumerate(sentences(50)))
    index.snapshot(rank=8)
    return index


def test_a_second_index_is_refused_until_it_takes_over_and_then_the_first_is(destination, tmp_path):
    first, second = index_of(tmp_path / "first"), index_of(tmp_path / "second")
    published = first.snapshot(**destination.options)
    with pytest.raises(ForeignDestination) as refusal:
        second.snapshot(**destination.options)
    assert destination.spaces() == {published.space}

    name = re.search(r"--take-over (\w+)", str(refusal.value))[1]
    taken = second.snapshot(take_over=name, **destination.options)
    with pytest.raises(ForeignDestination):
        first.snapshot(take_over=name, **destination.options)
    first.forget(*range(50))
    with pytest.raises(ForeignDestination):
        first.snapshot(**destination.options)
    assert destination.spaces() == {taken.space} != {published.space}


def test_an_index_that_continues_the_space_follows_and_they_do_not_take_turns(
    destination, tmp_path
):
    first = index_of(tmp_path / "first")
    published = first.snapshot(**destination.options)
    rebuilt = Index(tmp_path / "rebuilt")
    rebuilt.put(enumerate(sentences(50)))
    for _ in range(2):
        rebuilt.snapshot(align_to=published, **destination.options)
        with pytest.raises(ForeignDestination, match="since this one did"):
            first.snapshot(new_space=True, **destination.options)
    assert destination.spaces() == {published.space}


def test_the_owner_may_start_a_new_space_and_a_withdrawal_frees_the_place(destination, tmp_path):
    index = index_of(tmp_path / "index")
    index.snapshot(**destination.options)
    renewed = index.snapshot(new_space=True, **destination.options)
    assert destination.spaces() == {renewed.space}
    index.forget(*range(50))
    with pytest.raises(SnapshotError):
        index.snapshot(**destination.options)
    other = index_of(tmp_path / "other").snapshot(**destination.options)
    assert destination.spaces() == {other.space}


def test_records_that_name_no_index_belong_to_their_space(broker, tmp_path):
    topic, index = Topic(broker), index_of(tmp_path / "index")
    record = {
        "word": WORDS[0],
        "vector": [1.0],
        "space": Snapshot(index.path).space,
        "snapshot": "",
    }
    with broker.producer() as producer:
        producer.send(topic.name, json.dumps(record).encode(), WORDS[0].encode()).get(60)
    with pytest.raises(ForeignDestination):
        index_of(tmp_path / "other").snapshot(**topic.options)
    index.snapshot(**topic.options)
    assert len(table(broker, topic.name)) == len(WORDS)


def test_no_vector_of_zeros_is_published(broker, tmp_path):
    topic, index = Topic(broker), index_of(tmp_path / "index")
    index.add(["alone"] * 5)
    assert not index.snapshot(subwords=False, **topic.options)["alone"].any()
    assert table(broker, topic.name).keys() == set(WORDS)
