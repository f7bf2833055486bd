"""Bad records, runs of them, and dead letters."""

import json

import pytest

from ri_stream.errors import UsageError
from tests.sources.kafka.reading import (
    Reading,
    clean,
    digest,
    ingest,
    offsets,
    sentences,
    state_of,
    stopped,
)

BAD = b"secret \xff payload"


def rejected(index):
    with state_of(index) as state:
        assert sum(state.rejected().values()) == len(state.rejects())
        return [reject.offset for reject in state.rejects()]


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"format": "text"}, "--json-as-text"),
        ({"format": "msgpack"}, "not one msgpack value"),
        ({"format": "json"}, "no field text"),
    ],
)
def test_wrong_options_stop_at_a_hundred_and_lose_nothing(broker, index, wrong, cause):
    topic, texts = broker.create_topic(), sentences(150)
    broker.send(topic, [json.dumps({"body": text}) for text in texts])
    message = stopped(index, broker.address, topic, **wrong)
    assert message.startswith("100 records in a row")
    assert cause in message
    assert "--skip-bad-records" in message
    assert stopped(index, broker.address, topic, **wrong) == message
    assert (offsets(index), rejected(index)) == ({0: 0}, list(range(100)))
    assert ingest(index, broker.address, topic, format="json", text_field="body") == clean(texts)
    assert rejected(index) == []
    with pytest.raises(UsageError, match="--change-source-options"):
        ingest(index, broker.address, topic, format="msgpack")


@pytest.mark.parametrize("policy", ["delete", "compact"])
def test_wrong_format_on_documents_loses_none_of_them(broker, index, policy):
    topic = broker.create_topic(cleanup_policy=policy)
    broker.send(topic, [("a", "old text")])
    ingest(index, broker.address, topic, id_from_key=True)
    broker.send(topic, [("a", "new text"), ("b", "short lived"), ("b", None)])
    kept = {"a": "old text"}
    assert ingest(index, broker.address, topic, format="json", change=True) == clean([], kept)
    assert ingest(index, broker.address, topic, format=None) == clean([], {"a": "new text"})


def test_reject_deletes_nothing_even_on_a_compacted_topic(broker, index):
    topic = broker.create_topic(cleanup_policy="compact")
    broker.send(topic, [("a", "good version"), ("a", BAD), ("b", "other text")])
    expected = clean([], {"a": "good version", "b": "other text"})
    assert ingest(index, broker.address, topic, id_from_key=True) == expected
    assert rejected(index) == [1]


def test_misspelt_filter_stops_ingest_and_loses_nothing(broker, index):
    topic, texts = broker.create_topic(), sentences(6)
    kinds = ["like", "post"] * 3
    broker.send(
        topic, [json.dumps({"kind": k, "text": t}) for k, t in zip(kinds, texts, strict=True)]
    )
    assert "--where" in stopped(index, broker.address, topic, format="json", where="kid=post")
    assert offsets(index) == {0: 0}
    assert ingest(index, broker.address, topic, format="json", where="kind=post") == clean(
        texts[1::2]
    )
    assert offsets(index) == {0: 6}


def test_position_waits_at_a_run_of_rejects_until_a_good_record_follows(broker, index):
    topic = broker.create_topic()
    broker.send(topic, ["good one", None, BAD, None, " ", BAD, None])
    for _ in range(2):
        ingest(index, broker.address, topic)
        assert (offsets(index), rejected(index)) == ({0: 2}, [2, 5])
    broker.send(topic, ["good two", None])
    assert ingest(index, broker.address, topic) == clean(["good one", "good two"])
    assert (offsets(index), rejected(index)) == ({0: 9}, [2, 5])
    with state_of(index) as state:
        assert state.totals.skipped_tombstones == 4
        assert "secret" not in repr((state.rejects(), state.positions()))


def test_tombstones_and_blanks_neither_extend_nor_break_a_run(broker, index):
    topic = broker.create_topic()
    broker.send(topic, [BAD, None, ""] * 99)
    ingest(index, broker.address, topic)
    broker.send(topic, [BAD, "good one"])
    assert stopped(index, broker.address, topic).startswith("100 records in a row")
    assert ingest(index, broker.address, topic, skip_bad=True) == clean(["good one"])
    assert (offsets(index), rejected(index)) == ({0: 299}, list(range(0, 298, 3)))


def test_one_bad_record_on_a_quiet_topic_leaves_no_lag_and_may_be_deleted(broker, index):
    topic = broker.create_topic()
    broker.send(topic, ["good one", BAD])
    with Reading(index, broker.address, topic, group=topic) as reading:
        reading.until(lambda: reading.look(lambda state: state.rejects()))
        assert reading.source.status.partition_lag == {(topic, 0): 0}
        assert not reading.source.status.problem
        reading.until(lambda: broker.group_offsets(topic, topic) == {0: 2})
    broker.delete_records(topic, 0, 2)
    broker.send(topic, ["good two"])
    assert ingest(index, broker.address, topic) == clean(["good one", "good two"])
    assert rejected(index) == [1]


def test_dead_letters_have_the_record_and_kafka_connects_headers(broker, index):
    topic, letters = broker.create_topic(2), broker.create_topic(max_message_bytes=10_000)
    with broker.producer() as producer:
        producer.send(topic, b"good one", partition=1)
        producer.send(topic, BAD, b"key", [("trace", b"7")], partition=1)
        producer.send(topic, BAD * 1000, b"large", partition=1).get(60)
    assert ingest(index, broker.address, topic, dead_letters=letters) == clean(["good one"])
    small, large = broker.read(letters)
    assert (small.key, small.value) == (b"key", BAD)
    assert {
        "trace": b"7",
        "__connect.errors.topic": topic.encode(),
        "__connect.errors.partition": b"1",
        "__connect.errors.offset": b"1",
        "__connect.errors.stage": b"VALUE_CONVERTER",
        "__connect.errors.exception.class.name": b"encoding",
    }.items() <= dict(small.headers).items()
    assert (large.key, large.value) == (b"large", b"")
    assert int(dict(large.headers)["ri-stream.omitted.bytes"]) > 16_000


def test_no_position_passes_a_reject_whose_dead_letter_was_refused(broker, index):
    topic = broker.create_topic()
    broker.send(topic, [BAD, "good one"])
    assert "does not exist" in stopped(index, broker.address, topic, dead_letters=f"{topic}-none")
    needs_keys = broker.create_topic(cleanup_policy="compact")
    assert "refuses" in stopped(index, broker.address, topic, dead_letters=needs_keys)
    assert digest(index) == clean()
    letters = broker.create_topic()
    assert ingest(index, broker.address, topic, dead_letters=letters) == clean(["good one"])
    assert [letter.value for letter in broker.read(letters)] == [BAD]
