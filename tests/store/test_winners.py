"""Which version of an id counts, in any order of reading and in any layout of shards."""

import itertools
from unittest import mock

import pytest

from ri_stream.errors import StoreError
from ri_stream.sources.files.merging import merge_indexes
from ri_stream.store import documents
from ri_stream.store.direct import IneffectiveWrite, require_local_ids
from ri_stream.store.model import Batch, Edit
from ri_stream.store.operations import merge
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer
from tests.store.helpers import (
    backed_up,
    command,
    command_json,
    day,
    edits,
    filed,
    filed_truncation,
    keyed,
    keyed_truncation,
    records,
    samples,
    status,
    texts_of,
    write,
)


def in_every_layout(folder, groups, **options):
    """Each order of the groups of batches: in one commit, in several, and merged from parts."""
    paths = (folder / str(number) for number in itertools.count())
    parts = [write(next(paths), *group, **options) for group in groups]
    for order in itertools.permutations(range(len(groups))):
        batches = [batch for place in order for batch in groups[place]]
        yield write(next(paths), *batches, **options)
        with Writer(write(together := next(paths), **options)) as writer:
            writer.commit(batches)
        yield together
        merge(merged := next(paths), [parts[place] for place in order])
        yield merged


def test_the_file_that_was_written_last_wins(tmp_path):
    groups = [
        [filed(1, a="old", b="old", c="old")],
        [filed(2, a="new", b=None, c=None)],
        [filed(3, c="back")],
    ]
    for path in in_every_layout(tmp_path, groups):
        assert texts_of(path) == {"a": "new", "c": "back"}


def test_a_direct_write_beats_older_files_and_loses_to_newer_ones(tmp_path, caplog):
    write(tmp_path, edits(a="direct", b=None), filed(1, a="old", b="old", c="old"))
    assert texts_of(tmp_path) == {"a": "direct", "c": "old"}
    assert status(tmp_path)["outdated"] == 2
    assert "their documents: 2." in caplog.text
    with Store(tmp_path) as store, store.read() as state:
        written = documents.load(state.txn, "a")[0].timestamp
    assert texts_of(write(tmp_path, filed(written + 1, a="newer")))["a"] == "newer"
    assert texts_of(write(tmp_path, edits(a="direct again")))["a"] == "direct again"


def test_a_version_that_a_wrong_clock_dated_does_not_block_updates(tmp_path):
    write(tmp_path, filed(day(90_000), a="future", b=None), filed(day(0), a="now", b="now"))
    assert texts_of(tmp_path) == {"a": "now", "b": "now"}


@pytest.mark.parametrize("other", [filed(5, a="other"), filed(5, a=None), filed_truncation(5, "t")])
def test_a_tie_goes_to_the_one_read_last_and_a_merge_must_be_told_the_order(tmp_path, other):
    batches = filed(5, table="t", a="one"), other
    parts = [write(tmp_path / str(number), batch) for number, batch in enumerate(batches)]
    with pytest.raises(StoreError, match="nothing says which is newer"):
        merge(tmp_path / "out", parts)
    for order in 1, -1:
        merge(merged := tmp_path / f"merged{order}", parts[::order], in_order=True)
        assert texts_of(merged) == texts_of(write(tmp_path / f"one{order}", *batches[::order]))


def test_a_deletion_outlasts_a_backup_without_its_id(tmp_path):
    live = write(tmp_path / "live", filed(1, confidential="text"), edits(confidential=None))
    copy = backed_up(live, tmp_path / "copy")
    assert b"confidential" not in (copy / "data.mdb").read_bytes()
    assert texts_of(write(copy, filed(2, confidential="an old export"))) == {}


def test_a_write_to_an_id_of_kafka_can_be_refused_and_a_retry_is_not(tmp_path):
    write(tmp_path, keyed(0, 0, 1, "live", "text"), keyed(0, 1, 1, "gone", None), edits(a="text"))
    with Store(tmp_path) as store, store.read() as state:
        require_local_ids(state, edits(a="text", gone=None, unknown=None).edits)
        for name, text in ("live", "mine"), ("gone", "mine"), ("live", None):
            with pytest.raises(IneffectiveWrite, match="Kafka") as refusal:
                require_local_ids(state, edits(a="text", **{name: text}).edits)
            assert refusal.value.place == 1


def test_replacements_count_the_same_wherever_commits_fall(tmp_path):
    batches = [filed(1, a="one", b="two words"), filed(2, a="other", b=None), filed(3, a="one")]
    with Writer(tmp_path / "together") as writer:
        writer.commit(batches)
    for path in tmp_path / "together", write(tmp_path / "apart", *batches):
        found = status(path)
        counters = "samples_added", "tokens_added", "samples_removed", "documents_replaced"
        assert [found[name] for name in counters] == [4, 5, 3, 2]


def test_an_edit_for_a_document_that_is_present_creates_none(tmp_path):
    def update(batch):
        batch.edits = [edit._replace(only_if_present=True) for edit in batch.edits]
        return batch

    write(tmp_path, update(edits(absent="new")), edits(a="old"), update(edits(a="new")))
    write(tmp_path, keyed(0, 0, 1, "k", "old"), update(keyed(0, 1, 2, "k", "new")))
    write(tmp_path, update(keyed(1, 0, 3, "k", "of another partition")))
    assert texts_of(tmp_path) == {"a": "new", "k": "new"}


def test_kept_fields_travel_outside_the_digest(tmp_path):
    fields = {"country": ["fr", "de"]}
    live = write(tmp_path / "live", Batch(edits=[Edit("a", b"text", fields=fields)]))
    assert status(live)["digest"] == status(write(tmp_path / "bare", edits(a="text")))["digest"]
    with Store(backed_up(live, tmp_path / "copy")) as store, store.read() as state:
        assert state.document("a").fields == fields
        assert state.documents_of(["a", "b"]) == {"a": state.document("a")}
        assert state.kept_field_names() == {"country"}


# Truncations.


def test_a_truncation_in_files_deletes_only_its_table_s_earlier_documents(tmp_path):
    groups = [
        [filed(1, table="posts", early="x"), filed(1, table="users", user="x"), edits(direct="x")],
        [filed(2, table="posts", before="x"), filed_truncation(2, "posts")],
        [filed(3, table="posts", later="x")],
    ]
    groups[1].append(filed(2, table="posts", after="x"))
    for path in in_every_layout(tmp_path, groups):
        assert texts_of(path).keys() == {"user", "direct", "after", "later"}


def test_a_truncation_in_a_topic_deletes_only_that_topic_s_earlier_documents(tmp_path):
    groups = [
        [keyed(0, 0, 5, "before", "x"), keyed_truncation(0, 1, 5), keyed(0, 2, 5, "after", "x")],
        [keyed(1, 0, 4, "early", "x"), keyed(1, 1, 6, "later", "x"), keyed(1, 2, 4, "user", "x")],
        [keyed(0, 0, 1, "other topic", "x", topic="o"), edits(direct="x")],
    ]
    groups[1][-1].edits = [groups[1][-1].edits[0]._replace(table="db.users")]
    for path in in_every_layout(tmp_path, groups):
        assert texts_of(path).keys() == {"after", "later", "user", "other topic", "direct"}
        assert status(path)["rejected"] == 0


def test_a_document_that_ties_with_a_truncation_is_kept_and_named(tmp_path, caplog):
    groups = [[keyed_truncation(0, 0, 5)], [keyed(1, 7, 5, "tied", "x")]]
    for number, path in enumerate(in_every_layout(tmp_path, groups)):
        assert texts_of(path) == {"tied": "x"}
        if number % 3 == 2:
            assert "same Kafka timestamp as a truncation" in caplog.text
        else:
            (reject,) = command_json("rejects", "--index", path)
            assert (reject["position"], reject["reason"]) == ("kafka:k:1:7", "truncate")


def test_a_truncation_that_a_crash_interrupts_is_finished(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "DOCUMENTS_A_TRANSACTION", 2)
    write(tmp_path, filed(1, table="t", **dict.fromkeys("abcde", "text")))
    again = filed_truncation(2, "t"), filed(2, table="t", a="new")
    with Writer(tmp_path) as writer:
        failing = mock.patch.object(writer._author, "record_commit", side_effect=[None, OSError])
        with failing, pytest.raises(OSError):
            writer.commit(again)
        assert len(texts_of(tmp_path)) == 3
        command("check", tmp_path)
        writer.commit(again)
    assert texts_of(tmp_path) == {"a": "new"}


# Retention and shards.


def today(partition):
    return records(partition, 0, *["news"] * 60, time=day(400))


@pytest.mark.parametrize("sent", [0, 360])
def test_a_deletion_in_another_partition_outlasts_its_tombstone(tmp_path, sent):
    groups = [
        [keyed(0, 0, day(sent), "announcement", "dated later", day(399)), today(0)],
        [keyed(1, 0, day(sent + 1), "announcement", None), today(1)],
    ]
    for path in in_every_layout(tmp_path, groups, retention="30d"):
        assert texts_of(path) == {}


def test_a_merge_refuses_a_document_that_an_expired_one_may_have_replaced(tmp_path):
    early = keyed(0, 0, day(0), "announcement", "dated later", day(399))
    corrected = keyed(1, 0, day(1), "announcement", "dated earlier", day(1))
    parts = [
        write(tmp_path / str(number), batch, today(number), retention="30d")
        for number, batch in enumerate([early, corrected])
    ]
    with pytest.raises(StoreError, match="'announcement' is dated long after it was sent"):
        merge(tmp_path / "out", parts)
    write(parts[0], keyed(0, 1, day(400), "announcement", None))
    merge(tmp_path / "out", parts)
    assert texts_of(tmp_path / "out") == {}


@pytest.mark.parametrize(
    ("options", "refusal"),
    [
        ({"where": ["a=1", "b=2"]}, None),
        ({"where": ["b=2", "a=1"], "text_field": ["text"], "title_field": "name"}, None),
        ({}, "--where"),
        ({"where": ["a=1", "b=2"], "time_field": "at"}, "--time-field"),
    ],
)
def test_a_merge_compares_parsed_options(tmp_path, options, refusal):
    parts = []
    for number, given in enumerate([{"where": ["a=1", "b=2"]}, options]):
        batch = records(number, 0, "text")
        batch.options = {"kafka:t": {"format": "json", **given}}
        parts.append(write(tmp_path / str(number), batch, samples("more")))
    if refusal:
        with pytest.raises(StoreError, match=f"in different ways: {refusal}"):
            merge_indexes(tmp_path / "out", parts)
    else:
        merge_indexes(tmp_path / "out", parts)
        assert status(tmp_path / "out")["samples"] == 4
