"""Topics as other programs fill them: change feeds, binary keys, registries and mixed events."""

import contextlib
import http.server
import json
import struct
import threading

import pytest

from ri_stream.errors import UsageError
from tests import registry
from tests.sources.kafka.reading import Reading, clean, digest, ingest, state_of, stopped

TEXTS = ["the otter dives", "the seal dives", "a baker kneads", "the heron waits"]
FRAME = b"\0\0\0\0\7"  # a Schema Registry's header, for the schema 7
CHANGES = {"format": "json", "text_field": "payload.after.body", "id_from_key": True}


def key(**columns):
    fields = [{"type": "int64", "optional": False, "default": 0, "field": name} for name in columns]
    schema = {"type": "struct", "fields": fields, "name": "server.public." + "table" * 20}
    return json.dumps({"schema": schema, "payload": columns})


def event(operation, id, body=None):
    before, after = ({"id": id}, None) if operation == "d" else (None, {"id": id, "body": body})
    payload = {"before": before, "after": after, "op": operation}
    return json.dumps({"schema": {"type": "struct"}, "payload": payload})


def read(broker, index, records, **options):
    """The digest of a topic with these records, none of which may be rejected."""
    topic = broker.create_topic()
    broker.send(topic, records)
    found = ingest(index, broker.address, topic, **options)
    with state_of(index) as state:
        assert not state.rejects()
    return found


@pytest.mark.parametrize(
    ("ids", "name"),
    [({}, '{"id":%d}'), ({"id_from_key": False, "id_field": "payload.after.id"}, "%d")],
)
def test_mass_delete_of_a_change_feed_deletes(broker, index, ids, name):
    records = [(key(id=id), event("c", id, TEXTS[id % 4])) for id in range(130)]
    records += [(key(id=id), value) for id in range(120) for value in (event("d", id), None)]
    records += [(key(id=129), event("u", 129, "a zebra arrives"))]
    left = {name % id: TEXTS[id % 4] for id in range(120, 129)} | {name % 129: "a zebra arrives"}
    assert read(broker, index, records, **CHANGES | ids) == clean([], left)


def test_update_of_another_column_keeps_a_long_text(broker, index):
    records = [(key(id=0), event("c", 0, TEXTS[0]))]
    records += [(key(id=0), event("u", 0, "__debezium_unavailable_value"))]
    assert read(broker, index, records, **CHANGES) == clean([], {'{"id":0}': TEXTS[0]})


def test_key_of_two_columns_is_named_by_its_payload(broker, index):
    records = [(key(order=id, line=1), event("c", id, text)) for id, text in enumerate(TEXTS)]
    assert len(records[0][0]) > 256
    named = {f'{{"order":{id},"line":1}}': text for id, text in enumerate(TEXTS)}
    assert read(broker, index, records, **CHANGES) == clean([], named)


def test_every_binary_key_names_its_own_document(broker, index):
    keys = [struct.pack(">q", id) for id in range(256)] + [FRAME + bytes([id]) for id in range(100)]
    texts = [TEXTS[id % 4] for id in range(len(keys))]
    named = {f"hex:{key.hex()}": text for key, text in zip(keys, texts, strict=True)}
    assert read(broker, index, zip(keys, texts, strict=True), id_from_key=True) == clean([], named)


def test_json_in_a_registrys_frame_and_bare_strings_are_read(broker, index):
    records = [
        FRAME + json.dumps({"text": TEXTS[0]}).encode(),
        json.dumps("at the café\nevery day"),
    ]
    assert read(broker, index, records, format="json") == clean([TEXTS[0], "at the café every day"])


def test_mixed_events_stop_with_advice_and_are_then_filtered(broker, index):
    posts = [{"type": "post", "record": {"text": text}} for text in TEXTS]
    likes = [{"type": "like", "record": {"subject": "at://example"}}] * 149
    topic, options = broker.create_topic(), {"format": "json", "text_field": "record.text"}
    broker.send(topic, map(json.dumps, [*likes, posts[0], *likes, *posts[1:]]))
    assert "--where" in stopped(index, broker.address, topic, **options)
    assert ingest(index, broker.address, topic, where="type=post", **options) == clean(TEXTS)
    with state_of(index) as state:
        assert not state.rejects()
        assert state.totals.filtered == 298


def test_a_record_of_several_samples_counts_whole_and_once_across_restarts(broker, index):
    def page(*texts):
        return json.dumps({"posts": [{"text": text} for text in texts]})

    topic = broker.create_topic()
    broker.send(topic, [page(*TEXTS[:2]), page(TEXTS[2], 5)])
    for _ in range(2):
        found = ingest(index, broker.address, topic, format="json", records="posts")
        assert found == clean(TEXTS[:2])
    broker.send(topic, [page(), page(*TEXTS[2:])])
    assert ingest(index, broker.address, topic, format=None) == clean(TEXTS)
    with state_of(index) as state:
        assert [(each.offset, each.reason) for each in state.rejects()] == [(1, "not_text")]


def test_a_tombstone_is_known_to_follow_its_delete_after_a_restart(broker, index):
    topic = broker.create_topic()
    options = {"format": "json", "text_field": "body", "id_field": "slug"}
    row = {"id": 1, "slug": "otters", "body": TEXTS[0]}
    events = [{"op": "c", "after": row}, {"op": "d", "before": row}]
    broker.send(topic, [(key(id=1), json.dumps(each)) for each in events])
    ingest(index, broker.address, topic, **options)
    broker.send(topic, [(key(id=1), None)])
    assert ingest(index, broker.address, topic, **options) == clean()
    with state_of(index) as state:
        assert not state.rejects()


def test_a_delete_that_cannot_be_matched_stops_unless_it_may_be_skipped(broker, index):
    topic = broker.create_topic()
    options = {"format": "json", "text_field": "body", "id_field": "slug"}
    created = json.dumps({"op": "c", "after": {"id": 1, "slug": "otters", "body": TEXTS[0]}})
    broker.send(topic, [(key(id=1), value) for value in (created, event("d", 1), None)])
    assert "--id-from-key" in stopped(index, broker.address, topic, **options)
    found = ingest(index, broker.address, topic, skip_bad=True, **options)
    assert found == clean([], {"otters": TEXTS[0]})
    with state_of(index) as state:
        assert state.rejected() == {"unmatched_delete": 1}


def test_cockroachdb_deletes_by_the_values_of_its_key(broker, tmp_path):
    records = [(f"[{id}]", json.dumps({"after": {"id": id, "text": TEXTS[id]}})) for id in (0, 1)]
    records += [(None, '{"resolved": "1772366400.0"}'), ("[1]", '{"after": null}')]
    for name, ids in {"0": {"id_field": "id"}, "[0]": {"id_from_key": True}}.items():
        found = read(broker, tmp_path / name, records, format="json", **ids)
        assert found == clean([], {name: TEXTS[0]})


def test_a_truncate_empties_every_partition_of_what_came_before_it(broker, index):
    topic, start = broker.create_topic(2, retention_ms=-1), 1_772_366_400_000
    events = [(0, 1, event("c", 1, TEXTS[1])), (1, 2, event("c", 2, TEXTS[2]))]
    events += [(0, None, event("t", 0)), (1, 3, event("c", 3, TEXTS[3]))]
    with broker.producer() as producer:
        for later, (partition, id, value) in enumerate(events):
            record = value.encode(), id and key(id=id).encode()
            producer.send(topic, *record, None, partition, start + later).get(60)
    assert ingest(index, broker.address, topic, **CHANGES) == clean([], {'{"id":3}': TEXTS[3]})


def test_timestamps_in_seconds_reach_their_days(broker, index):
    topic = broker.create_topic(retention_ms=-1)
    days = [1_772_323_200 + 86_400 * day for day in range(3)]
    with broker.producer() as producer:
        for day in days:
            producer.send(topic, b"a river report", timestamp_ms=day).get(60)
    ingest(index, broker.address, topic, settings={"period": "day"})
    with state_of(index) as state:
        assert [period.start for period in state.periods()] == [1000 * day for day in days]


def test_a_schema_that_cannot_be_read_stops_before_its_record(broker, index):
    topic = broker.create_topic(cleanup_policy="compact")
    with registry.Registry() as server:
        good = server.register(f"{topic}-value", {"schema": '"string"'})
        broken = server.register(f"{topic}-value", {"schema": '"Unknown"'})
        broker.send(topic, [("a", good + b"\x06one"), ("a", broken + b"\x06two")])
        options = {"format": "avro", "schema_registry": server.url, "id_from_key": True}
        assert "offset 1" in stopped(index, broker.address, topic, **options)
        assert digest(index) == clean([], {"a": "one"})
        server.schemas[1]["schema"] = '"string"'
        assert ingest(index, broker.address, topic, **options) == clean([], {"a": "two"})


def test_table_formats_are_refused(broker, index):
    with pytest.raises(UsageError, match="cannot be csv"):
        ingest(index, broker.address, "any", format="csv")


class Registry(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        schema = {"type": "record", "name": "Post", "fields": [{"name": "text", "type": "string"}]}
        self.send_response(503 if self.server.is_down else 200)
        self.end_headers()
        self.wfile.write(json.dumps({"schema": json.dumps(schema)}).encode())

    def log_message(self, *_):
        pass


def test_registry_that_is_down_is_waited_for_and_makes_no_reject(broker, index):
    pytest.importorskip("fastavro")
    topic = broker.create_topic()
    broker.send(topic, [FRAME + bytes([2 * len(text)]) + text.encode() for text in TEXTS])
    with (
        http.server.HTTPServer(("127.0.0.1", 0), Registry) as server,
        contextlib.ExitStack() as stack,
    ):
        server.is_down = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(server.shutdown)
        options = {"format": "avro", "schema_registry": f"http://127.0.0.1:{server.server_port}"}
        assert "Registry" in stopped(index, broker.address, topic, timeout=0, **options)
        with Reading(index, broker.address, topic, **options) as reading:
            reading.until(lambda: "Registry" in reading.source.status.problem)
            server.is_down = False
            reading.until_samples(4)
            assert not reading.source.status.problem
            assert not reading.look(lambda state: state.rejects())
    assert digest(index) == clean(TEXTS)
