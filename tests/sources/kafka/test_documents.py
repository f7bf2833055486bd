"""Keys as ids: replacement, tombstones and compaction."""

import json
import random
import time

from kafka.admin import ConfigResource

from ri_stream.sources.kafka.partition import PartitionCheckpoint
from ri_stream.store.operations import merge
from tests.sources.kafka.reading import (
    Reading,
    clean,
    digest,
    ingest,
    loss_names,
    sentences,
    state_of,
    stopped,
)
from tests.support import wait_for


def test_compacted_topic_gives_the_same_index_before_and_after_compaction(broker, index):
    topic = broker.create_topic(segment_ms=100, min_cleanable_dirty_ratio=0, delete_retention_ms=0)
    chance, texts = random.Random(2), sentences(120)
    values = [chance.choice([text, text, text, None, " "]) for text in texts]
    records = [(f"id{chance.randrange(30)}", value) for value in values]
    broker.send(topic, records, compression_type="lz4")
    surviving = {id: text for id, text in dict(records).items() if text in texts}
    assert len(broker.read(topic)) == len(records)
    assert ingest(index, broker.address, topic, id_from_key=True) == clean([], surviving)
    with broker.admin() as admin:
        admin.alter_configs([ConfigResource("TOPIC", topic, {"cleanup.policy": "compact"})])

    def compacted():
        broker.send(topic, [("roll", "a new segment")])
        left = [record for record in broker.read(topic) if record.key != b"roll"]
        return len(left) == sum(value is not None for value in dict(records).values())

    wait_for(compacted)
    after = ingest(index.with_name("after"), broker.address, topic, id_from_key=True)
    assert after == clean([], {**surviving, "roll": "a new segment"})


def test_a_checkpoint_of_an_earlier_format_is_read():
    marks = {"cluster_id": "c", "topic_id": "t", "read": 7, "caught_up": 0.0, "compacted": True}
    assert PartitionCheckpoint.from_marks(marks) == PartitionCheckpoint("c", "t", 7, 0.0)


def test_last_record_removed_by_compaction_is_no_truncation(broker, index):
    topic = broker.create_topic(
        cleanup_policy="compact", segment_ms=100, min_cleanable_dirty_ratio=0
    )
    broker.send(topic, [("a", "kept text"), ("b", "old text")])
    ingest(index, broker.address, topic, id_from_key=True)

    def compacted():
        broker.send(topic, [("b", "new text")])
        return 1 not in [record.offset for record in broker.read(topic)]

    wait_for(compacted)
    assert ingest(index, broker.address, topic) == clean([], {"a": "kept text", "b": "new text"})


def test_latest_of_each_partitions_last_record_wins_in_any_order_and_in_a_merge(broker, tmp_path):
    topic, now = broker.create_topic(2), int(time.time() * 1000)
    records = [
        *((0, 5, "moved", "old text"), (1, 6, "moved", "new text")),
        *((0, 9, "deleted", None), (1, 8, "deleted", "deleted text")),
        *((0, 2, "revived", "revived text"), (1, 1, "revived", None)),
        # The later offset wins within a partition, whatever its timestamp.
        *(
            (0, 9, "clock", "early offset"),
            (0, 1, "clock", "late offset"),
            (1, 5, "clock", "other"),
        ),
    ]
    with broker.producer() as producer:
        for partition, later, id, text in records:
            value = text and text.encode()
            producer.send(topic, value, id.encode(), None, partition, now + later).get(60)
    expected = clean([], {"moved": "new text", "revived": "revived text", "clock": "other"})
    assert ingest(tmp_path / "one", broker.address, topic, id_from_key=True) == expected
    for number in 0, 1:
        ingest(tmp_path / str(number), broker.address, topic, id_from_key=True, shard=f"{number}/2")
    merge(tmp_path / "merged", [tmp_path / "1", tmp_path / "0"])
    assert digest(tmp_path / "merged") == expected
    broker.send(topic, [("moved", None)], partition=0)
    assert ingest(tmp_path / "merged", broker.address, topic) == ingest(
        tmp_path / "one", broker.address, topic
    )


def test_brokers_timestamps_decide_where_the_topic_says_so(broker, index):
    topic = broker.create_topic(2, message_timestamp_type="LogAppendTime")
    with broker.producer() as producer:
        producer.send(topic, b"sent first", b"id", partition=1, timestamp_ms=2000).get(60)
        time.sleep(0.01)
        producer.send(topic, b"sent last", b"id", partition=0, timestamp_ms=1000).get(60)
    assert ingest(index, broker.address, topic, id_from_key=True) == clean([], {"id": "sent last"})


def test_record_without_a_key_is_a_reject(broker, index):
    topic = broker.create_topic()
    broker.send(topic, ["no key", ("id", "good")])
    assert ingest(index, broker.address, topic, id_from_key=True) == clean([], {"id": "good"})
    with state_of(index) as state:
        assert state.rejected() == {"bad_id": 1}


def test_id_from_a_field_names_the_document(broker, index):
    topic = broker.create_topic(cleanup_policy="compact")
    rows = [(1, "old text"), (2, "deleted text"), (1, "new text"), (3, "kept text")]
    broker.send(
        topic, [(json.dumps({"id": id}), json.dumps({"id": id, "text": text})) for id, text in rows]
    )
    ingest(index, broker.address, topic, format="json", id_field="id")
    broker.send(topic, [('{"id": 2}', None), ("no id here", None)])
    expected = clean([], {"1": "new text", "3": "kept text"})
    assert ingest(index, broker.address, topic, format=None) == expected
    with state_of(index) as state:
        assert state.rejected() == {"unmatched_delete": 1}


def test_equal_keys_in_different_topics_are_different_documents(broker, tmp_path):
    topics, address = [broker.create_topic(2), broker.create_topic(2)], broker.address
    for number, topic in enumerate(topics):
        for partition, key in enumerate("ab"):
            broker.send(topic, [(key, f"text {key} topic{number}")], partition=partition)
    broker.send(topics[1], [("b", None)], partition=1)
    first, second = (
        {"a": "text a topic0", "b": "text b topic0"},
        {f"{topics[1]}:a": "text a topic1"},
    )
    left = {f"{topics[0]}:{key}": text for key, text in first.items()} | second
    assert ingest(tmp_path / "both", address, topics, id_from_key=True) == clean([], left)
    for number in 0, 1:
        ingest(tmp_path / str(number), address, topics, id_from_key=True, shard=f"{number}/2")
    merge(tmp_path / "merged", [tmp_path / "0", tmp_path / "1"])
    assert (
        digest(tmp_path / "merged")
        == ingest(tmp_path / "merged", address, topics)
        == clean([], left)
    )
    ingest(tmp_path / "later", address, topics[0], id_from_key=True)
    assert ingest(tmp_path / "later", address, topics, id_from_key=True) == clean(
        [], first | second
    )


def test_compacted_topic_without_ids_stops_before_anything_is_counted(broker, index):
    topic = broker.create_topic(cleanup_policy="compact,delete")
    broker.send(topic, [("id", "some text")])
    message = stopped(index, broker.address, topic)
    assert "compacted" in message
    assert "--id-from-key" in message
    assert ingest(index, broker.address, topic, id_from_key=True) == clean([], {"id": "some text"})


def test_absence_longer_than_tombstones_are_kept_stops_each_time(broker, index):
    topic = broker.create_topic(cleanup_policy="compact", delete_retention_ms=300)
    broker.send(topic, [("a", "first text"), ("b", "second text")])
    ingest(index, broker.address, topic, id_from_key=True)
    time.sleep(0.4)
    ingest(index, broker.address, topic)  # Nothing was written, so nothing can have been missed.
    broker.send(topic, [("a", None)])
    time.sleep(0.4)
    message = stopped(index, broker.address, topic)
    assert "delete.retention.ms" in message
    accept = loss_names(message)
    assert ingest(index, broker.address, topic, accept=accept) == clean([], {"b": "second text"})
    broker.send(topic, [("b", None)])
    time.sleep(0.4)
    assert loss_names(stopped(index, broker.address, topic, accept=accept)) not in ([], accept)


def test_idle_reader_keeps_the_time_of_being_caught_up_fresh(broker, index):
    topic = broker.create_topic(cleanup_policy="compact", delete_retention_ms=10_000)
    broker.send(topic, [("a", "some text")])
    with Reading(index, broker.address, topic, id_from_key=True) as reading:
        reading.until_samples(1)
        now, stream = time.time(), f"kafka:{topic}:0"
        reading.until(lambda: reading.look(lambda s: s.position(stream).marks["caught_up"]) > now)


def change(op, table, **images):
    return json.dumps({"op": op, "source": {"table": table}, **images})


def test_a_bare_key_of_another_table_in_another_partition_is_refused(broker, tmp_path):
    topic = broker.create_topic(2)
    broker.send(topic, [change("c", "posts", after={"id": 1, "text": "kept"})], partition=0)
    broker.send(topic, [change("d", "likes", before={"id": 1})], partition=1)
    reading = {"format": "json", "id_field": "id"}
    assert "--where source.table" in stopped(tmp_path / "all", broker.address, topic, **reading)
    picked = ingest(tmp_path / "one", broker.address, topic, where="source.table=posts", **reading)
    assert picked == clean([], {"1": "kept"})


def test_an_update_without_its_text_is_a_reject_only_if_the_document_is_missing(broker, index):
    topic = broker.create_topic()
    updates = [{"id": id, "text": "__debezium_unavailable_value"} for id in (1, 2)]
    events = [change("c", "posts", after={"id": 1, "text": "kept"})]
    broker.send(topic, events + [change("u", "posts", after=row) for row in updates])
    found = ingest(index, broker.address, topic, format="json", id_field="id")
    assert found == clean([], {"1": "kept"})
    with state_of(index) as state:
        assert [(each.offset, each.reason) for each in state.rejects()] == [
            (2, "unavailable_value")
        ]
