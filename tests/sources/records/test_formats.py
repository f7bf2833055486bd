import contextlib
import json

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ri_stream.sources.records import MAX_CONTAINERS, MAX_DEPTH, MAX_RECORD_BYTES, BadRecord, Sample
from ri_stream.sources.records.sample import Samples
from tests.sources.records.decoding import decoder_for, refusal

PACK = {"json": lambda value: json.dumps(value).encode(), "msgpack": msgpack.packb}
structured = pytest.mark.parametrize("format", PACK)


def nested(levels, inner="leaf"):
    for level in range(levels):
        inner = [inner] if level % 2 else {"key": inner}
    return inner


@structured
def test_dots_reach_into_maps_unless_a_key_holds_them(format):
    decoder = decoder_for(format, text_field="post.body")
    assert decoder.one(PACK[format]({"post": {"body": "café"}})) == Sample("café".encode())
    assert decoder.one(PACK[format]({"post.body": "flat"})) == Sample(b"flat")
    assert refusal(decoder, PACK[format]({"post": "body"})).reason == "missing_field"


@structured
def test_a_number_and_its_digits_are_one_id(format):
    decoder = decoder_for(format, id_field="id")
    assert {decoder.one(PACK[format]({"id": id, "text": "a"})).id for id in (42, 42.0, "42")} == {
        "42"
    }


@structured
@pytest.mark.parametrize("id", [None, True, 1.5, 1e18, "", [1], "é" * 128 + "x"])
def test_what_cannot_name_a_document_is_no_id(format, id):
    value = PACK[format]({"id": id, "text": "a"})
    assert refusal(decoder_for(format, id_field="id"), value).reason == "bad_id"


@structured
@pytest.mark.parametrize(("fields", "reason"), [({}, "missing_field"), ({"text": 5}, "not_text")])
def test_a_record_without_text_is_a_reject(format, fields, reason):
    value = PACK[format]({"id": 7, **fields})
    assert refusal(decoder_for(format, id_field="id"), value).reason == reason


@structured
def test_32_levels_are_read_and_brackets_in_text_are_no_levels(format):
    value = PACK[format]({"text": "[{" * MAX_CONTAINERS, "more": nested(MAX_DEPTH - 1)})
    assert decoder_for(format).one(value).text == b"[{" * MAX_CONTAINERS


@pytest.mark.parametrize(
    ("format", "value", "reason"),
    [
        ("text", b"caf\xe9", "encoding"),
        ("text", b"\xed\xa0\x80", "encoding"),
        ("text", "no mark".encode("utf-16-le"), "encoding"),
        ("json", b'{"text": "caf\xe9"}', "encoding"),
        ("json", b'{"text": "a"} {"text": "b"}', "json"),
        ("json", b'{"text": "a", "n": ' + b"9" * 5000 + b"}", "json"),
        ("json", b"[" * 100_000, "too_deep"),
        *(
            (format, pack({"text": "a", "b": nested(MAX_DEPTH)}), "too_deep")
            for format, pack in PACK.items()
        ),
        ("text", "\ufdfa".encode() * (MAX_RECORD_BYTES // 3), "too_large"),
        ("msgpack", b"a", "missing_field"),
        ("msgpack", b"plain text", "msgpack"),
        ("msgpack", b"\x81\x90\x01", "msgpack"),
        ("msgpack", b"\x81\xa4text\xa1\xff", "encoding"),
        ("msgpack", b"\xdd\xff\xff\xff\xff", "msgpack"),
        ("msgpack", b"\x91" * 100_000, "too_deep"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_broken_record_is_rejected_with_its_reason(format, value, reason):
    assert refusal(decoder_for(format), value).reason == reason


def test_a_record_may_be_16_mib_and_no_more():
    assert decoder_for("text").one(b"a" * MAX_RECORD_BYTES).text
    for format in ("text", *PACK):
        assert refusal(decoder_for(format), b"a" * (MAX_RECORD_BYTES + 1)).reason == "too_large"


@pytest.mark.parametrize("blank", ["", " \t\r\n", "\u00a0\u3000"])
def test_blank_text_is_no_sample_but_keeps_its_id(blank):
    assert decoder_for("text").one(blank.encode()) == Sample(None)
    assert decoder_for("json").decode(blank.encode()) == []
    for format, pack in PACK.items():
        assert decoder_for(format, id_field="id").one(pack({"id": 1, "text": blank})) == Sample(
            None, "1"
        )


@pytest.mark.parametrize(
    "value", [b'{"text": "a"}', b' { "a" : 1 },', b'"caf\\u00e9"', b'\xef\xbb\xbf{"a":1}\n']
)
def test_a_json_object_sent_as_text_is_questioned(value):
    assert refusal(decoder_for("text"), value).reason == "json_as_text"
    assert decoder_for("text", json_as_text=True).one(value) == Sample(value)


@pytest.mark.parametrize(
    ("value", "remedy"),
    [
        (b"Struct{id=1,body=otters}", "JsonConverter"),
        (b"{id=1, body=otters}", "JsonConverter"),
        (b"{'id': 1, 'text': 'otters'}", "json.dumps"),
    ],
)
def test_a_printed_record_sent_as_text_is_questioned(value, remedy):
    decoder = decoder_for("text")
    assert remedy in refusal(decoder, value).detail
    assert decoder.decode_all([b"prose", value]) is None
    assert decoder_for("text", as_text=True).one(value) == Sample(value)


@pytest.mark.parametrize(
    "value",
    [
        b"Struct{} is empty",
        b"Structs {x=1}",
        b"{x=1}",
        b"{{cite web}}",
        b"{}",
        b'{"a": 1} is a map',
        b"{a, b}",
        b'"Hello."',
        b'"C:\\dir"',
    ],
)
def test_prose_with_braces_is_text(value):
    assert decoder_for("text").one(value) == Sample(value)


@pytest.mark.parametrize("format", ["text", *PACK])
@given(data=st.data())
def test_damage_gives_a_sample_or_a_reject_that_quotes_nothing(format, data):
    whole = PACK.get(format, PACK["json"])({"secret": [1.5], "id": "secret", "text": "secret é"})
    start = data.draw(st.integers(0, len(whole)))
    value = whole[:start] + data.draw(st.binary(max_size=4)) + whole[start + 1 :]
    decoder = decoder_for(format, id_field=None if format == "text" else "id")
    with contextlib.suppress(BadRecord):
        assert decoder.one(value).text.decode()
        return
    assert "secr" not in refusal(decoder, value).detail


JSON_LINES = st.sampled_from(
    [
        *[b'{"id": 1, "text": "a"}', b'{"text": "\\u00e9", "id": "b", "more": [{}]}\r\n'] * 8,
        *(b'{"id": 1, "text": %b}' % text for text in (b'""', b'" "', b"5", b"null", b"[1]")),
        *(b"", b"[]", b'"text"', b'{"text": "a"}', b'{"id": 1, "text": "a"} 2', b'{"id": 1'),
        PACK["json"]({"id": 1, "text": "a", "more": nested(MAX_DEPTH)}),
        b'{"id": 1, "text": "a", "op": "d", "before": null}',
        b'{"id": 1, "text": "a", "__op": "d"}',
        *(b'{"id": %b, "text": "a"}' % id for id in (b'"NULL"', b'"1.2E+18"', b'"1.2"', b"1e18")),
    ]
)


@given(st.lists(JSON_LINES, min_size=1, max_size=3))
def test_json_in_bulk_is_json_one_by_one_or_left_to_that(values):
    decoder = decoder_for("json", id_field="id")
    try:
        samples = [(decoder.decode(value) or [Sample(None)])[0] for value in values]
    except BadRecord:
        samples = [Sample(None)]
    texts, ids = [each.text for each in samples], [each.id for each in samples]
    assert decoder.decode_all(values) == (Samples(texts, ids) if all(texts) else None)


@given(
    st.lists(st.text('a {}":\\n\0\u00a0\u3000\ufeff\u2003é', max_size=8), min_size=1, max_size=3)
)
def test_text_in_bulk_is_text_one_by_one_or_left_to_that(lines):
    decoder, values = decoder_for("text"), [line.encode() for line in lines]
    try:
        texts = [decoder.one(value).text for value in values]
    except BadRecord:
        texts = [None]
    assert decoder.decode_all(values) == (Samples(texts) if all(texts) else None)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (rb'{"text": "a\ud83db \uD83D\uDE00 \\ud83d \ude00"}', "a b 😀 \\ud83d  "),
        (b'\xef\xbb\xbf{"score": NaN, "low": -Infinity, "big": 1e999, "text": "NaN"}', "NaN"),
        (rb'"caf\u00e9"', "café"),
        (rb'"{\"text\": \"twice\"}"', "twice"),
        (b'{"text": null}', None),
        (b'{"text": NaN}', None),
    ],
)
def test_json_is_taken_as_programs_really_write_it(value, text):
    assert decoder_for().one(value) == Sample(text and text.encode())
