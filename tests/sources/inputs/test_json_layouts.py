"""JSON that is not a record a line: values that follow each other, and lists inside values."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ri_stream.errors import InputError
from ri_stream.sources.files.formats.json_values import json_lines
from ri_stream.sources.records import MAX_RECORD_BYTES, BadRecord
from ri_stream.text.tokens import FIELD_BREAK
from tests.sources.files.reading import (
    digest_of,
    ingest_files,
    rejects,
    samples_in,
    saved,
    texts_in,
)
from tests.sources.inputs.examples import BADGERS, HERONS, OTTERS, written
from tests.sources.records.decoding import as_json, decoder_for

TEXTS = [OTTERS, BADGERS, HERONS]
ROWS = [{"id": number, "text": text} for number, text in enumerate(TEXTS)]
COMPACT = [json.dumps(row) for row in ROWS]
CHAT = {"id": 77, "name": "River watch", "messages": ROWS}


@pytest.mark.parametrize(
    "content",
    [
        "".join(COMPACT),
        " ".join(COMPACT),
        ",".join(COMPACT),
        f"{COMPACT[0]}\n{COMPACT[1]}{COMPACT[2]}\n",
        "\n".join(each.replace(", ", ",\n ") for each in COMPACT),
        "\n".join(each.replace(", ", "\n, ") for each in COMPACT),
        f"window.YTD.tweets.part0 = {json.dumps(ROWS, indent=2)}",
        f"const rows = {json.dumps(ROWS)};\n",
    ],
    ids=["joined", "spaces", "commas", "cat", "wrapped", "comma first", "twitter", "script"],
)
def test_objects_may_follow_each_other_in_any_way(tmp_path, content):
    assert texts_in(saved(tmp_path / "a.json", content)) == TEXTS


@pytest.mark.parametrize("broken", ['{"id": 0,', '{"id": 0, "text": "cut'])
def test_a_broken_line_of_json_lines_costs_only_itself(tmp_path, broken):
    path = saved(tmp_path / "a.jsonl", "\n".join([broken, *COMPACT, broken, ""]))
    assert ingest_files(tmp_path / "index", path, skip_bad=True) == digest_of(
        tmp_path / "b", *TEXTS
    )
    assert rejects(tmp_path / "index") == [(1, "json"), (5, "json")]


@pytest.mark.parametrize(
    "given",
    [
        {"records": "messages", "id_field": "id"},
        {"records": "messages", "text_field": "messages.text", "id_field": "messages.id"},
        {"text_field": "messages.text", "id_field": "messages.id"},
    ],
)
def test_each_item_of_a_list_is_a_record(tmp_path, given):
    samples = samples_in(saved(tmp_path / "a.json", json.dumps(CHAT, indent=1)), **given)
    assert {sample.id: sample.text.decode() for sample in samples} == dict(
        zip("012", TEXTS, strict=True)
    )


def test_an_item_is_filtered_by_itself_and_has_its_parents_fields(tmp_path):
    path = written(tmp_path / "a.parquet", [CHAT])
    given = {"text_field": "messages.text", "id_field": "messages.id", "title_field": "name"}
    samples = samples_in(path, where="messages.id!=1", **given)
    assert [(sample.title, sample.text) for sample in samples if sample.text] == [
        ("River watch", text.encode()) for text in (OTTERS, HERONS)
    ]


def test_items_under_one_id_are_one_document_and_items_of_a_basket_one_sample():
    document = decoder_for(text_field="messages.text", id_field="id").one(as_json(CHAT))
    assert (document.id, document.text.split(FIELD_BREAK)) == ("77", list(map(str.encode, TEXTS)))
    baskets = decoder_for(settings={"preset": "items"}, text_field="messages.id")
    assert baskets.one(as_json(CHAT)).text == b"0 1 2"


def test_a_list_may_be_larger_than_a_record_and_a_bad_item_costs_only_itself(tmp_path):
    padding = {"text": None, "padding": "a" * (MAX_RECORD_BYTES // 2)}
    chat = {"chats": [{"messages": [padding, {"text": 5}, padding]}, CHAT]}
    path = saved(tmp_path / "a.json", json.dumps(chat))
    found = ingest_files(tmp_path / "index", path, records="chats.messages", skip_bad=True)
    assert found == digest_of(tmp_path / "clean", *TEXTS)
    assert rejects(tmp_path / "index") == [(2, "not_text")]


@pytest.mark.parametrize("content", [json.dumps(CHAT), "just prose", "[1]"])
def test_a_wrong_path_is_named(tmp_path, content):
    with pytest.raises(InputError, match="it has no list posts"):
        texts_in(saved(tmp_path / "a.json", content), records="posts")


def test_a_file_of_lists_that_grows_counts_each_item_once(tmp_path):
    pages = [{"messages": ROWS[:2]}, {"messages": ROWS[2:]}]
    ingest_files(tmp_path / "index", written(tmp_path / "a.jsonl", pages[:1]), records="messages")
    found = ingest_files(tmp_path / "index", written(tmp_path / "a.jsonl", pages))
    assert found == digest_of(tmp_path / "clean", *TEXTS)


noise = st.recursive(
    st.text('a"\\[]{},:; ', max_size=4) | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)
items = st.lists(st.fixed_dictionaries({"text": st.text('a"]},', min_size=1), "b": noise}))
holders = st.fixed_dictionaries({"x": noise, "b": items | st.none(), "z": noise})
values = st.fixed_dictionaries({"b": noise, "a": holders | st.lists(holders, min_size=1)})


@given(st.lists(values | st.just({"b": []}), max_size=3), st.lists(st.integers(0, 300)))
def test_items_split_from_a_stream_are_those_of_the_parsed_values(values, cuts):
    def decoded(lines):
        texts = []
        for line in lines:
            try:
                texts += [sample.text for sample in decoder.decode(line)]
            except BadRecord:
                texts.append(None)
        return texts

    decoder = decoder_for(records="a.b")
    data = "".join(json.dumps(value, indent=1) for value in values).encode()
    chunks = (data[low:high] for low, high in itertools.pairwise([0, *sorted(cuts), None]))
    lines = b"".join(json_lines("a", chunks, "a.b")).splitlines()
    assert decoded(lines) == decoded(map(as_json, values))
