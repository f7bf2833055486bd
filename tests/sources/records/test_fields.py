import pytest

from ri_stream.errors import UsageError
from ri_stream.sources.records import Sample
from ri_stream.text.tokens import FIELD_BREAK, join_items
from tests.sources.records.decoding import as_json, decoder_for, refusal

POST = {
    "id": 1,
    "kind": "post",
    "langs": ["en", "de"],
    "n": 2.0,
    "ok": True,
    "text": "a",
    "x": None,
}


@pytest.mark.parametrize(
    ("where", "is_kept"),
    [
        (["kind=post"], True),
        (["kind=like"], False),
        (["kind=like", "kind==post"], True),
        (["kind=post", "n=3"], False),
        (["n=2", "ok=true", "x=null", "langs=de", "langs.0 = en"], True),
        (["kind!=like", "other!=1"], True),
        (["langs!=de"], False),
        (["text"], True),
        (["x"], False),
        (["other=null"], False),
    ],
)
def test_a_filtered_record_is_no_reject_and_deletes_its_earlier_version(where, is_kept):
    expected = Sample(b"a", "1") if is_kept else Sample(None, "1", filtered=True)
    assert decoder_for(id_field="id", where=where).one(as_json(POST)) == expected


def test_another_kind_of_event_needs_neither_text_nor_id():
    decoder = decoder_for(id_field="id", where="text")
    assert decoder.one(b'{"limit": {"track": 7}}') == Sample(None, filtered=True)


def test_several_fields_are_one_sample_and_a_wrong_name_is_a_reject():
    decoder = decoder_for(text_field=("title", "body", "note?"))
    whole = {"title": "a", "body": "b", "note": "c"}
    assert decoder.one(as_json(whole)).text == FIELD_BREAK.join([b"a", b"b", b"c"])
    assert decoder.one(as_json({"title": None, "body": "b"})).text == b"b"
    assert refusal(decoder, as_json({"title": "a", "bodyy": "b"})).reason == "missing_field"
    assert refusal(decoder_for(text_field=("a?", "b?")), b"{}").reason == "missing_field"


def test_dots_reach_into_json_in_a_string():
    value = as_json({"schema": {}, "payload": as_json({"doc": {"body": "café"}}).decode()})
    for name in ("payload.doc.body", "doc.body"):
        assert decoder_for(text_field=name).one(value).text == "café".encode()
    assert decoder_for().field_names(value) == ["payload.doc.body"]


def test_a_list_is_a_sample_of_items():
    decoder = decoder_for(settings={"preset": "items"})
    for value in (["SKU 1", 2], {"text": ["SKU 1", 2.0, None]}):
        assert decoder.one(as_json(value)).text == join_items(["SKU 1", "2"])
    assert refusal(decoder, as_json([{}])).reason == "not_text"
    assert "--preset items" in refusal(decoder_for(), as_json({"text": ["a"]})).detail


def test_a_time_comes_from_its_field_or_else_from_the_source():
    daily = {"period": "day"}
    by_field, by_source = decoder_for(settings=daily, time_field="at"), decoder_for(settings=daily)
    value = as_json({"text": "a", "at": "1970-01-02"})
    assert by_field.one(value, time=5).time == 86_400_000
    assert by_source.one(value, time=5).time == 5
    assert by_source.one(value, time="1970-01-01T00:00:01Z").time == 1000
    assert decoder_for().one(value, time=5).time is None
    assert "missing" in refusal(by_source, value).detail
    assert "ambiguous" in refusal(by_field, as_json({"text": "a", "at": "01/02/2024"})).detail


def test_a_document_counts_without_its_title(caplog):
    decoder = decoder_for(id_field="id", title_field="title", link_field="url")
    value = {"id": 1, "text": "a", "url": "https://example.org"}
    assert decoder.one(as_json(value | {"title": " T "})) == (
        Sample(b"a", "1", None, "T", "https://example.org")
    )
    assert decoder.one(as_json(value)).title is None
    assert "no field title" in caplog.text


def test_kept_fields_are_lists_of_text_as_a_filter_names_them():
    names = ("kind", "langs", "n", "ok", "x", "by.name")
    decoder = decoder_for(id_field="id", keep_field=names)
    post = POST | {"by": [{"name": "Ada"}, {"name": "Bo"}, {}]}
    assert decoder.one(as_json(post)).fields == {
        **{"kind": ["post"], "langs": ["en", "de"], "n": ["2"], "ok": ["true"]},
        "by.name": ["Ada", "Bo"],
    }
    assert refusal(decoder, as_json(post | {"kind": {"a": 1}})).reason == "not_text"
    assert refusal(decoder, as_json(post | {"kind": "a" * 20_000})).reason == "too_large"


@pytest.mark.parametrize("options", [{"keep_field": "kind"}, {"time_format": "%Y"}])
def test_an_option_that_would_do_nothing_is_refused(options):
    with pytest.raises(UsageError):
        decoder_for(**options)


def test_an_id_from_text_depends_on_the_text_and_its_time_and_is_the_same_in_bulk():
    decoder = decoder_for(id_from_text=True, time_field="at", time_format="%d.%m.%Y")
    rows = [("a", "1.2.2026"), ("a", "01.02.2026"), ("a", "2.1.2026"), ("b", "1.2.2026")]
    values = [as_json({"text": text, "at": at}) for text, at in rows]
    ids = [decoder.one(value).id for value in values]
    assert ids[0] == ids[1]
    assert len(set(ids)) == 3
    assert decoder.decode_all(values).ids == ids
    by_source = decoder_for("text", {"period": "day"}, id_from_text=True)
    assert by_source.decode_all([b"a"], [5]).ids == [by_source.one(b"a", time=5).id]


def test_mongodbs_wrappers_hold_ids_and_times():
    value = {
        "_id": {"$oid": "65f0"},
        "at": {"$date": {"$numberLong": "1772366400000"}},
        "text": "a",
    }
    sample = decoder_for(id_field="_id", time_field="at").one(as_json(value))
    assert sample == Sample(b"a", "65f0", 1772366400000)
