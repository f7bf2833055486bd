"""The kernels that read JSON in bulk, against Python's own decoders."""

import json
import random

import numpy as np
import pytest

from ri_stream.sources.records import MAX_DEPTH, BadRecord
from ri_stream.sources.records.json_fields import find_fields
from ri_stream.sources.records.json_strings import unescaped
from ri_stream.sources.records.spans import Spans
from ri_stream.sources.records.utf8 import are_text
from ri_stream.store.model import Batch
from tests.sources.records.decoding import decoder_for

CHARACTERS = 'ab {}[]:,"\\/\n\0\x1f\x7f\x80\u00a0é\u07ff\u0800\u3000\ud7ff\ud83d\ue000😀\U0010ffff'
DAMAGE = [
    *(bytes([byte]) for byte in b'{}[]:,"\\ \t\x0c\0-+.0eEu\x80\xbf\xc0\xc2\xe0\xed\xf4\xf5\xff'),
    *(b"", b"true", b"nul", b"\\u00", b"\xe0\x9f\xbf", b"\xf0\x8f\xbf\xbf", b"\xf4\x90\x80\x80"),
    *(b'"text":"again",', b'"t\\u0065xt":"again",', b'"op":"d","before":null,', b"9" * 5000),
]


def some_text(chance):
    return "".join(chance.choices([*CHARACTERS, "plain words"], k=chance.randrange(6)))


def some_value(chance, depth=3):
    kind = chance.randrange(6 if depth else 4)
    if kind < 4:
        numbers = [0, -7, 10**30, 0.5, -1.5e-30, 1e300]
        return chance.choice([some_text(chance), *numbers, True, False, None])
    members = [some_value(chance, depth - 1) for _ in range(chance.randrange(3))]
    return members if kind == 4 else dict(zip(["text", some_text(chance)], members, strict=False))


def some_record(chance):
    fields = {"text": chance.choice(["a", "é", ""]) + some_text(chance), "tex": some_value(chance)}
    fields |= {"id": chance.choice([1, "é", 2.0]), "at": chance.choice([10**9, "2020-01-02"])}
    record = dict(chance.sample(list(fields.items()), len(fields)))
    text = json.dumps(record, ensure_ascii=chance.random() < 0.5, indent=chance.choice([None, 1]))
    return text.encode(errors="replace")


def damaged(chance, value):
    at = chance.randrange(len(value) + 1)
    return value[:at] + chance.choice(DAMAGE) + value[at + chance.randrange(2) :]


def test_spans_give_their_bytes():
    values = [b"", b"a", bytes(range(256)) * 300, b""]
    assert Spans.joining(values).to_list() == values
    assert Spans.joining([]).to_list() == []
    assert Spans.of(b"abcdef", np.array([[4, 6], [0, 3]])).to_list() == [b"ef", b"abc"]


def followed_by(rest, value):
    """One record in a buffer that goes on, since the kernels read 64 bytes ahead where they can."""
    return Spans.of(value + rest, np.array([[0, len(value)]]))


def test_strings_and_texts_are_utf8_as_python_decodes_it():
    chance, edges = (
        random.Random(0),
        b"a\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xe0\xed\xef\xf0\xf4\xf5\0",
    )
    for _ in range(5000):
        odd = bytes([chance.choice(edges[7:]), *chance.choices(edges[:8], k=chance.randrange(4))])
        text = b"a" * chance.randrange(140) + odd + b"a" * chance.choice([0, 1, 70])
        rest = chance.choice([b"", b"\x80", b"a", b'"}', b"\0"]) * 70
        is_text = text.decode(errors="replace").encode() == text and 0 not in text
        assert are_text(followed_by(rest, text)) == is_text
        assert (find_fields(followed_by(rest, b'{"a": "%b"}' % text), []) is not None) == is_text


@pytest.mark.parametrize("unit", [10**8, 10**11, 10**14, 10**17])
def test_times_in_bulk_are_times_one_by_one(unit):
    decoder = decoder_for("json", time_field="at")
    good, bad = [unit, 17 * unit + 999, 100 * unit - 1], [unit - 1, 100 * unit, '"x"', "[]"]
    for times in good, [*good, 10**9, 10**12]:
        values = [b'{"text": "a", "at": %d}' % time for time in times]
        assert decoder.decode_all(values).times == [decoder.one(each).time for each in values]
    for time in bad:
        values = [f'{{"text": "a", "at": {each}}}'.encode() for each in (unit, time)]
        assert decoder.decode_all(values) is None


def test_fields_are_found_where_python_finds_them():
    chance, names = random.Random(1), ["text", "id", "absent"]
    values = [some_record(chance) for _ in range(500)]
    records = Spans.joining(values)
    found = find_fields(records, names)
    for name, rows in zip(names, found, strict=True):
        written = Spans.of(records.data, rows[:, :2]).to_list()
        expected = [json.loads(value).get(name) for value in values]
        assert [json.loads(each or "null") for each in written] == expected
        verbatim = [each.startswith(b'"') and b"\\" not in each for each in written]
        assert rows[:, 2].tolist() == verbatim


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_strings_are_unescaped_as_python_does_it(ensure_ascii):
    chance = random.Random(3)
    pieces = [*CHARACTERS.replace("\ud83d", ""), *"\b\f\r\t\uffff", "\\u0041", "plain " * 12]
    texts = ["".join(chance.choices(pieces, k=chance.randrange(9))) for _ in range(2000)]
    written = [json.dumps(text, ensure_ascii=ensure_ascii)[1:-1].encode() for text in texts]
    written = [each.replace(b"/", rb"\/").replace(b"00e9", b"00E9") for each in written]
    assert unescaped(Spans.joining(written)).to_list() == [text.encode() for text in texts]


@pytest.mark.parametrize("half", [rb"\ud83d", rb"\ude00", rb"\ud83d\n", rb"\ud83d\u0041"])
def test_half_a_surrogate_pair_is_left_to_the_decoder(half):
    assert unescaped(followed_by(rb"\ude00", half)) is None


LABELS = {"title_field": "tex", "link_field": "at"}


@pytest.mark.parametrize("options", [{}, {"id_field": "id", "time_field": "at", **LABELS}])
def test_damaged_json_that_is_read_in_bulk_is_read_the_same_alone(options):
    chance, decoder, accepted = random.Random(2), decoder_for("json", **options), 0
    for _ in range(6000):
        value = damaged(chance, some_record(chance))
        rest = chance.choice([b"", b'"}', b'a"}']) * 40
        if samples := decoder.decode_all(followed_by(rest, value)):
            in_bulk, alone = Batch(), Batch()
            samples.add_to(in_bulk)
            decoder.one(value).add_to(alone)
            assert in_bulk == alone
            accepted += 1
    assert accepted > 300


def some_event(chance, row):
    """Mostly an insert. Otherwise something that looks much like one."""
    odd = [
        *({"op": op} for op in ("u", "d", "t", "C")),
        *({"before": before} for before in ({"id": 5}, None, "{}")),
        *({"source": source} for source in ({"table": "likes"}, {"db": "a", "table": 1}, None)),
        *({key: row} for key in ("text", "post.text", "schema", "__op")),
        *({key: value} for key in ("after", "post") for value in (None, [row], json.dumps(row))),
    ]
    usual = {"op": "c", "after": row, "source": {"table": "posts"}}
    return chance.choice([usual, {"post": row}]), chance.choice([{}] * 20 + odd)


@pytest.mark.parametrize("prefix", ["", "post."])
def test_nested_fields_and_change_events_are_read_the_same_in_bulk(prefix):
    chance, accepted = random.Random(4), 0
    names = {"text_field": "text", "id_field": "id", "title_field": "tex"}
    decoder = decoder_for("json", **{option: prefix + name for option, name in names.items()})
    for _ in range(1000):
        row = {"text": "a" + some_text(chance), "id": 1, "tex": some_value(chance)}
        usual, change = some_event(chance, row)
        values = [json.dumps(each).encode() for each in (usual, usual | change)]
        if samples := decoder.decode_all(values):
            in_bulk, alone = Batch(), Batch()
            samples.add_to(in_bulk)
            for value in values:
                decoder.one(value).add_to(alone)
            assert in_bulk == alone
            accepted += 1
    assert accepted > 150


@pytest.mark.parametrize(
    "values", [[b'{"text":"a', b'b"}'], [b'{"text":', b'"a"}'], [b'{"text":"a"}{"text":"b"}', b" "]]
)
def test_a_record_ends_where_its_bytes_do(values):
    assert find_fields(Spans.joining(values), ["text"]) is None


def test_bulk_has_the_same_limit_on_nesting():
    decoder = decoder_for("json")
    deepest, deeper = (
        b'{"text":"a","b":%b%b}' % (b"[" * levels, b"]" * levels)
        for levels in (MAX_DEPTH - 1, MAX_DEPTH)
    )
    assert decoder.decode_all([deepest]).texts == [decoder.one(deepest).text]
    assert decoder.decode_all([deeper]) is None
    with pytest.raises(BadRecord):
        decoder.one(deeper)
