import dataclasses
import json

import pytest

import ri_stream
from ri_stream.errors import UsageError
from ri_stream.sources.options import ReadOptions, resolve

BEFORE = ReadOptions(format="json", text_field="body", id_field="id")


def test_a_later_run_inherits_what_it_does_not_repeat():
    assert resolve("a", {"format": "json"}, BEFORE.as_dict(), change=False) == BEFORE


def test_a_difference_is_refused_with_both_values_and_the_flag():
    wanted = "with --text-field body, not --text-field title.*--change-source-options"
    with pytest.raises(UsageError, match=wanted):
        resolve("a", {"text_field": "title"}, BEFORE.as_dict(), change=False)


def test_the_flag_changes_only_what_is_given():
    changed = resolve("a", {"id_field": ""}, BEFORE.as_dict(), change=True)
    assert changed == ReadOptions(format="json", text_field="body")


def test_a_change_to_text_leaves_the_fields_behind():
    assert resolve("a", {"format": "text"}, BEFORE.as_dict(), change=True) == ReadOptions("text")


def test_the_remedies_for_a_bad_line_need_no_flag():
    remedies = {"encoding": "cp1252", "json_as_text": True}
    resolved = resolve("a", remedies, ReadOptions("text").as_dict(), change=False)
    assert resolved == ReadOptions("text", **remedies)


@pytest.mark.parametrize(
    "given",
    [
        *({"encoding": "klingon"}, {"encoding": "hex"}, {"time_format": "dd.MM.yyyy"}),
        *({"format": "text", "id_field": "id"}, {"format": "csv", "records": "rows"}),
        {"id_field": "id", "id_from_text": True},
    ],
)
def test_options_that_cannot_work_are_wrong_usage(given):
    with pytest.raises(UsageError):
        ReadOptions(**given)


FORMAT_1 = {
    **{"format": "json", "text_field": "body", "id_field": None, "id_from_key": True},
    **{"sample_per": "line", "encoding": None, "json_as_text": False},
}


def test_a_source_of_format_1_keeps_its_rule_for_ids():
    resolved = resolve("a", {"text_field": ("body",)}, FORMAT_1, change=False)
    assert resolved.key_ids == "raw"
    assert ReadOptions.from_dict(resolved.as_dict()) == resolved


def test_options_are_equal_in_whichever_shape_they_were_stored():
    assert ReadOptions.from_dict(FORMAT_1 | {"id_from_key": False, "id_field": "id"}) == BEFORE
    assert BEFORE.as_dict() == {"format": "json", "text_field": ["body"], "id_field": "id"}


def test_a_new_source_is_remembered_whole_but_for_its_registry():
    new = ReadOptions("avro", ("a", "b"), id_from_key=True, where=("c=1",), time_field="d")
    given = dataclasses.replace(new, schema_registry="http://me:secret@host")
    assert resolve("a", {}, json.loads(json.dumps(given.as_dict())), change=False) == new


def test_a_missing_file_is_an_expected_failure_in_the_library(tmp_path):
    missing = tmp_path / "missing.txt"
    nowhere = ri_stream.Kafka("127.0.0.1:1", "unused")
    calls = [
        lambda: ri_stream.Index(tmp_path / "index").ingest(missing),
        lambda: ri_stream.preview(missing),
        lambda: ri_stream.produce(nowhere, missing),
        lambda: ri_stream.preview(ri_stream.Kafka(topic="unused", kafka_config=missing)),
    ]
    for call in calls:
        with pytest.raises(ri_stream.RiStreamError, match=r"missing\.txt: No such file"):
            call()
