import base64
import json
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ri_stream.sources.records import MAX_ID_BYTES, BadRecord, PartitionDecoder, Sample
from ri_stream.times import format_time
from tests.sources.records.decoding import as_json, decoder_for, refusal

UNAVAILABLE = "__debezium_unavailable_value"


@pytest.fixture(params=["with the envelope", "bare"])
def wrap(request):
    if request.param == "bare":
        return lambda payload: as_json(payload).replace(b": ", b":").replace(b", ", b",")
    return lambda payload: as_json({"schema": {"type": "struct"}, "payload": payload})


def event(op, before=None, after=None):
    return {"before": before, "after": after, "source": {"table": "posts"}, "op": op, "ts_ms": 1}


def effects(decoder, value, key=None):
    return [(sample.id, sample.text) for sample in decoder.decode(value, key)]


@pytest.mark.parametrize("prefix", ["", "after.", "payload.after."])
def test_each_kind_of_change_does_to_its_document_what_it_did_to_its_row(wrap, prefix):
    decoder = decoder_for(text_field=f"{prefix}body", id_field=f"{prefix}id")
    key = wrap({"id": 7})
    for op in "cru":
        value = wrap(event(op, {"id": 7, "body": "old"}, {"id": 7, "body": "new"}))
        sample = decoder.one(value, key)
        assert (sample.text, sample.id, sample.table) == (b"new", "7", "posts")
    assert effects(decoder, wrap(event("d", {"id": 7, "body": "old"}))) == [("7", None)]
    assert effects(decoder, wrap(event("d")), key) == [("7", None)]
    assert effects(decoder, None, key) == [("7", None)]
    assert effects(decoder, wrap(event("m"))) == []
    assert decoder.one(wrap(event("t"))) == Sample(None, table="posts", truncates=True)


def test_a_truncate_event_needs_ids_but_no_key(wrap):
    assert decoder_for(id_from_key=True).one(wrap(event("t"))).truncates
    assert refusal(decoder_for(), wrap(event("t"))).reason == "truncate"


def test_a_flattened_row_is_deleted_by_its_marker(wrap):
    decoder = decoder_for(id_field="id")
    assert effects(decoder, wrap({"id": 7, "text": "a", "__deleted": "true"})) == [("7", None)]
    assert effects(decoder, wrap({"id": 7, "text": "a", "__deleted": "false"})) == [("7", b"a")]


def test_without_ids_a_tombstone_is_counted_and_a_delete_is_a_reject_unless_filtered(wrap):
    delete = wrap(event("d", {"text": "a"}))
    assert decoder_for().one(None) == Sample(None, skipped_tombstone=True)
    for decoder in (decoder_for(), decoder_for(id_from_text=True)):
        assert refusal(decoder, delete).reason == "unmatched_delete"
    assert decoder_for(where="op!=d").one(delete).filtered


@pytest.mark.parametrize(
    ("id_field", "before", "key", "deleted"),
    [
        ("id", {"id": 2, "number": 0, "body": ""}, None, "2"),
        ("id", {"id": 0, "number": 0, "body": ""}, None, "0"),
        ("id", {"id": 0, "uuid": "f3", "body": ""}, None, None),
        ("post_id", {"post_id": 2, "number": 0, "body": None}, None, "2"),
        ("post_id", {"post_id": 0, "body": None}, {"post_id": 0}, "0"),
        ("number", {"id": 2, "number": 0, "body": "the whole row"}, None, "0"),
        ("number", {"id": 2, "number": 0, "body": ""}, None, None),
        ("number", {"post_id": 2, "number": 0, "body": UNAVAILABLE}, None, None),
        ("slug", {"id": 2, "slug": None, "body": None}, {"id": 2}, None),
        ("slug", {"id": 2, "slug": "the default", "body": None}, None, None),
        ("slug", {"post_id": 2, "slug": "the default", "body": None}, {"post_id": 2}, None),
        ("author.id", None, {"id": 2}, None),
    ],
)
def test_a_delete_trusts_only_an_id_that_cannot_be_padding(wrap, id_field, before, key, deleted):
    decoder = decoder_for(text_field="body", id_field=id_field)
    record = wrap(event("d", before)), key and wrap(key)
    if deleted:
        assert effects(decoder, *record) == [(deleted, None)]
    else:
        assert "make the primary key the id" in refusal(decoder, *record).detail


@pytest.mark.parametrize(
    ("id_field", "id", "deleted"),
    [
        ("_id.$oid", {"$oid": "65f0"}, "65f0"),
        ("_id", {"$oid": "65f0"}, "65f0"),
        ("after._id", "a text", "a text"),
        ("_id", 7, "7"),
        ("id", 7, None),
    ],
)
def test_mongodb_has_a_deleted_documents_id_only_in_the_key(wrap, id_field, id, deleted):
    partition = PartitionDecoder(decoder_for(id_field=id_field))
    key = wrap({"id": json.dumps(id)})
    delete = wrap(event("d") | {"source": {"connector": "mongodb"}})
    if deleted:
        assert [sample.id for sample in partition.decode(delete, key, None)] == [deleted]
    else:
        with pytest.raises(BadRecord):
            partition.decode(delete, key, None)
    assert partition.decode(None, key, None) == []


def test_neither_another_tables_delete_nor_its_tombstone_deletes(wrap):
    partition = PartitionDecoder(decoder_for(id_field="id", where="source.table=pages"))
    key = wrap({"id": 7})
    (sample,) = partition.decode(wrap(event("d", {"id": 7})), key, None)
    assert (sample.id, sample.filtered) == (None, True)
    assert partition.decode(None, key, None) == []
    assert partition.decode(None, key, None) == [Sample(None, "7")]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("body", UNAVAILABLE),
        ("body.inner.text", UNAVAILABLE),
        ("body", [UNAVAILABLE]),
        ("body", list(UNAVAILABLE.encode())),
        ("body", base64.b64encode(UNAVAILABLE.encode()).decode()),
        ("body.text", {UNAVAILABLE: UNAVAILABLE}),
        ("body.text", json.dumps({UNAVAILABLE: UNAVAILABLE})),
    ],
)
def test_a_long_value_of_any_type_that_was_left_out_changes_nothing(wrap, name, value):
    decoder = decoder_for(settings={"preset": "items"}, text_field=name, id_field="id")
    assert decoder.one(wrap(event("u", None, {"id": 7, "body": value}))).is_blank


@pytest.mark.parametrize(("op", "title"), [("u", "new title"), ("c", UNAVAILABLE)])
def test_a_text_that_cannot_be_known_is_a_reject(wrap, op, title):
    decoder = decoder_for(text_field=("title", "body"), id_from_key=True)
    value = wrap(event(op, None, {"title": title, "body": UNAVAILABLE}))
    assert refusal(decoder, value, b"k").reason == "unavailable_value"


@pytest.mark.parametrize(
    ("kind", "number", "time"),
    [
        ("io.debezium.time.Date", 20513, "2026-03-01T00:00:00Z"),
        ("org.apache.kafka.connect.data.Date", -1, "1969-12-31T00:00:00Z"),
        ("io.debezium.time.Timestamp", 10**9, "1970-01-12T13:46:40Z"),
        ("io.debezium.time.MicroTimestamp", 10**12, "1970-01-12T13:46:40Z"),
    ],
)
def test_connects_schema_gives_the_unit_of_a_time(kind, number, time):
    row = {"fields": [{"field": "at", "name": kind}]}
    flat = {"schema": row, "payload": {"text": "a", "at": number}}
    change = {
        "schema": {"fields": [{"field": "after", **row}]},
        "payload": event("c", None, flat["payload"]),
    }
    for name, value in ("at", flat), ("at", change), ("payload.after.at", change):
        assert format_time(decoder_for(time_field=name).one(as_json(value)).time) == time


@pytest.mark.parametrize(
    "others",
    [
        {"op": "d"},
        {"op": "d", "before": "noon"},
        {"type": "delete", "database": "blog", "table": "posts", "ts": 1},
        {"after": None, "children": []},
        {"metadata": {"operation": "delete"}},
        {"Op": "Dr Smith", "_change_type": "cosmetic", "__deleted": None},
    ],
)
def test_a_record_that_merely_shares_keys_with_an_event_is_no_event(others):
    assert decoder_for().one(as_json({"text": "a", **others})).text == b"a"
    if "before" not in others:
        nested = as_json({"post": {"text": "a"}, **others})
        assert decoder_for(text_field="post.text").one(nested).text == b"a"


def test_the_id_is_the_keys_payload(wrap):
    key = wrap({"order": 1000, "comment": 1})
    assert decoder_for(id_from_key=True).id_from_key(key) == '{"order":1000,"comment":1}'


def test_a_source_with_raw_ids_keeps_them():
    decoder = decoder_for(id_from_key=True, key_ids="raw")
    key = as_json({"schema": {}, "payload": 1})
    assert decoder.id_from_key(key) == key.decode()
    assert refusal(decoder, b"{}", b"\xff").reason == "bad_id"


KEYS = st.one_of(
    st.binary(max_size=3),
    st.integers(0, 300).map(lambda number: struct.pack(">q", number)),
    st.sampled_from([b"hex:", b"hex:ff", b"\xff", b"x" * 256, b"x" * 257, b"\xff" * 200]),
)


@given(st.sets(KEYS, max_size=30))
def test_any_key_names_a_document_and_no_two_the_same(keys):
    name = decoder_for(id_from_key=True).id_from_key
    keys |= {name(key).encode() for key in keys}
    ids = {name(key) for key in keys}
    assert len(ids) == len(keys)
    assert all(0 < len(each.encode()) <= MAX_ID_BYTES for each in ids)


@pytest.mark.parametrize(
    "rest",
    [b'{"text":"b"}}', b'{"text":"b"},"text":"c"}', b'null,"schema":1}', b'{"text":}}', b"}"],
)
def test_a_record_reads_the_same_whether_or_not_its_schema_was_seen_before(rest):
    def outcome(decoder, value):
        try:
            return decoder.decode(value)
        except BadRecord as bad:
            return bad.detail

    for head in b'{"schema":{"a":{}},"payload":', b'{"schema":{"a":{},"payload":1},"payload":':
        experienced = decoder_for()
        assert experienced.one(head + b'{"text":"a"}}').text == b"a"
        assert outcome(experienced, head + rest) == outcome(decoder_for(), head + rest)
