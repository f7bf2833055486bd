import dataclasses
import shutil

import numpy as np
import pytest

from ri_stream.delivery.delivery import Delivery
from ri_stream.delivery.published import Published
from ri_stream.delivery.topic import VectorTopic
from ri_stream.errors import DeliveryError
from ri_stream.snapshot.builder.pipeline import take_snapshot
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.request import SnapshotRequest
from ri_stream.sources.kafka.config import client_config
from ri_stream.sources.kafka.producer import TopicProducer
from ri_stream.store.store import Store
from tests.daemon.running import WORDS, sentences
from tests.delivery.growing import differences, edit, table
from tests.support import cli

PASSING = ["passing words like café soon leave"] * 5


@dataclasses.dataclass
class Publisher:
    broker: object
    index: object
    topic: str

    def send(self, snapshot):
        topic = VectorTopic(self.topic, client_config(self.broker.address), 30)
        return Delivery(topic).publish(self.index, snapshot)

    def publish(self, snapshot):
        sent = self.send(snapshot)
        assert not differences(self.table(), snapshot)
        return sent

    def table(self):
        return table(self.broker, self.topic)


@pytest.fixture
def publisher(broker, tmp_path):
    return Publisher(broker, tmp_path / "index", broker.create_topic(2, cleanup_policy="compact"))


@pytest.mark.parametrize("has_copy", [True, False], ids=["local copy", "topic read again"])
def test_only_words_that_are_new_gone_or_moved_since_they_were_sent_are_sent(publisher, has_copy):
    first = edit(publisher.index, a=sentences(300), b=PASSING)
    assert publisher.publish(first) == Published(len(WORDS) + 6, 0)
    counts = []
    for step in range(5):
        before = publisher.table()
        path = edit(publisher.index, b=None, c=["novel kaan"] * 5, d=sentences(step * 10 + 1, 1))
        snapshot = Snapshot(path)
        cosines = np.array(
            [
                snapshot[word] @ before[word]["vector"] if word in before else 0
                for word in snapshot.index_to_key
            ]
        )
        if not has_copy:
            shutil.rmtree(publisher.index / "published")
        sent = publisher.publish(path)
        assert (cosines < 0.98).sum() <= sent.vectors <= (cosines < 0.981).sum()
        assert sent.tombstones == (0 if step else 6)
        counts.append(sent.vectors)
    assert min(counts) < len(WORDS) and sum(counts) > 1
    assert publisher.publish(path) == Published(0, 0)
    kept = b"".join(file.read_bytes() for file in publisher.index.glob("published/*/*"))
    assert b"novel" in kept and b"passing" not in kept


def test_new_space_sends_every_word_and_no_snapshot_deletes_every_word(publisher):
    publisher.publish(edit(publisher.index, a=sentences(100)))
    with Store(publisher.index) as index:
        second = take_snapshot(index, SnapshotRequest(new_space=True))
    assert publisher.publish(second) == Published(len(WORDS), 0)
    assert {row["snapshot"] for row in publisher.table().values()} == {second.name}
    assert publisher.send(None) == Published(0, len(WORDS))
    assert publisher.table() == {}


@pytest.mark.parametrize("records", [3, 20])
def test_crash_while_sending_leaves_nothing_out_whatever_comes_next(
    publisher, monkeypatch, records
):
    first = edit(publisher.index, a=sentences(100), b=PASSING)
    publisher.publish(first)
    send, calls = TopicProducer.send, iter(range(records))

    def send_a_few(producer, *record, **where):
        if next(calls, None) is None:
            producer.flush()
            raise KeyboardInterrupt
        send(producer, *record, **where)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TopicProducer, "send", send_a_few)
        publisher.send(edit(publisher.index, a=sentences(100, 1), b=None, c=["aaa aab"] * 5))
    assert differences(publisher.table(), first)
    publisher.publish(first)  # which the local copy says that the topic equals


def test_topic_that_was_recreated_written_to_or_widened_is_made_equal_again(publisher, broker):
    snapshot, topic = edit(publisher.index, a=sentences(100), b=PASSING), publisher.topic
    publisher.publish(snapshot)
    record = broker.read(topic)[0]
    broker.send(topic, [(record.key, None)], record.partition)
    assert publisher.publish(snapshot) == Published(1, 0)

    (copy,) = publisher.index.glob("published/*/copy.sqlite")
    copy.write_bytes(copy.read_bytes()[:-500] + bytes(500))
    assert publisher.publish(snapshot) == Published(0, 0)
    copy.write_bytes(b"not a database" * 100)
    assert publisher.publish(snapshot) == Published(0, 0)

    broker.add_partitions(topic, 5)
    publisher.publish(snapshot := edit(publisher.index, a=sentences(100, 1), b=None))
    places = {(record.key, record.partition) for record in broker.read(topic)}
    assert len(places) == len(dict(places))

    broker.delete_topic(topic)
    assert publisher.publish(snapshot) == Published(len(WORDS), 0)
    with broker.admin() as admin:
        assert "compact" in str(admin.describe_configs([config_of(topic)]))


def config_of(topic):
    from kafka.admin import ConfigResource

    return ConfigResource("TOPIC", topic, ["cleanup.policy"])


def test_topic_that_is_not_ours_gets_nothing(publisher, broker):
    snapshot = edit(publisher.index, a=sentences(50))
    broker.send(publisher.topic, [("customer-1", '{"name": "Ada"}')])
    with pytest.raises(DeliveryError, match="not a word vector"):
        publisher.send(snapshot)
    assert len(broker.read(publisher.topic)) == 1
    publisher.topic = broker.create_topic(cleanup_policy="compact,delete")
    with pytest.raises(DeliveryError, match="deletes old records"):
        publisher.send(snapshot)
    assert not broker.read(publisher.topic)


def test_snapshot_command_publishes_to_both_destinations(publisher, broker, tmp_path):
    edit(publisher.index, a=sentences(50))
    arguments = "-b", broker.address, "--publish-topic", publisher.topic, "--publish-to", "out"
    cli("snapshot", "--index", publisher.index, *arguments, cwd=tmp_path)
    assert not differences(publisher.table(), tmp_path / "out")
