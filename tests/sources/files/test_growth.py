"""What the index remembers of a file: the same, a grown and a changed one."""

import contextlib
import gzip
import json
import logging
import threading

import pytest

from ri_stream.errors import InputError, SourceError, UsageError
from ri_stream.index.ingest import ingest
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer
from tests.sources.files.reading import (
    append,
    digest,
    digest_of,
    ingest_files,
    rejects,
    saved,
    source_of,
)


def documents(**texts):
    return "".join(json.dumps({"id": id, "body": text}) + "\n" for id, text in texts.items())


def test_the_same_file_by_any_path_adds_nothing_and_says_so(tmp_path, index, clean, caplog):
    path = saved(tmp_path / "texts" / "a.txt", "one two")
    (tmp_path / "link.txt").symlink_to(path)
    first = ingest_files(index, path, path, path.parent)
    with caplog.at_level(logging.INFO, "ri_stream"):
        assert ingest_files(index, tmp_path / "link.txt") == first == digest_of(clean, "one two")
    assert "link.txt was already read, and has nothing new" in caplog.text


@pytest.mark.parametrize(
    ("name", "first", "added"),
    [
        ("a.txt", "one two\n", "three four\n"),
        ("a.txt", "one two", "\r\nthree four"),
        ("a.csv", "title\nid;Text\n1;one two\n", "2;three four\n"),
        ("a.txt.gz", gzip.compress(b"one two\n"), gzip.compress(b"three four\n")),
        ("a.txt", "\ufeffone two\n".encode("utf-16-le"), "three four\n".encode("utf-16-le")),
    ],
    ids=["lines", "no last newline", "csv", "gzip", "utf-16"],
)
def test_a_grown_file_adds_its_new_part(tmp_path, index, clean, name, first, added):
    path = saved(tmp_path / name, first)
    ingest_files(index, path)
    append(path, added)
    assert ingest_files(index, path) == digest_of(clean, "one two", "three four")


@pytest.mark.parametrize(
    "later", ["one 2wo\nthree", "one two\n", "other text\n", "three\none two\n"]
)
def test_a_changed_file_without_ids_is_refused_with_the_choices(tmp_path, index, later):
    path = saved(tmp_path / "a.txt", "one two\nthree")
    before = ingest_files(index, path)
    with pytest.raises(SourceError, match=r"has changed.*new index.*--add-changed-files"):
        ingest_files(index, saved(path, later))
    assert digest(index) == before


def test_a_file_whose_every_line_was_rewritten_is_refused(tmp_path, index):
    text = "".join(f"The otter number {n} dives for clams\n" for n in range(9))
    ingest_files(index, path := saved(tmp_path / "a.txt", text))
    saved(tmp_path / "new", text.lower()).replace(path)
    with pytest.raises(SourceError, match="has changed"):
        ingest_files(index, path)


@pytest.mark.parametrize(
    ("name", "whole", "given"),
    [
        ("a.txt", "one two\r\nthree café four\r\nfive\r\n", {}),
        ("a.txt", "one\ntwo\n\nthree\nfour\n\nfive\n", {"sample_per": "paragraph"}),
        ("a.txt", "one two\nthree\n", {"sample_per": "file"}),
        ("a.jsonl", '{"text": "one two"}\n{"text": "three"}\n', {}),
        ("a.csv", 'n,text\n1,one two\n2,"three\nfour"\n', {}),
        ("a.csv", "text,id\nold one,1\nsecond,12\nthird,345\n", {"id_field": "id"}),
    ],
    ids=["lines", "paragraphs", "file", "json", "csv", "csv with ids"],
)
def test_ingest_at_every_byte_of_a_growing_file_ends_at_the_clean_digest(
    tmp_path, index, clean, name, whole, given
):
    path = saved(tmp_path / name, "")
    with Writer(index) as writer:
        for byte in whole.encode():
            append(path, bytes([byte]))
            with contextlib.suppress(InputError), source_of(writer, path, **given) as source:
                ingest(source, writer, threading.Event())
    assert ingest_files(index, path, **given) == ingest_files(clean, path, **given)


def test_half_a_line_is_taken_out_of_its_own_period(tmp_path, index, clean):
    given = {"time_field": "at", "settings": {"period": "day"}}
    path = saved(tmp_path / "a.csv", "at,text\n2026-01-01,one two\n2026-01-02,half a li")
    ingest_files(index, path, **given)
    append(path, "ne\n2026-01-03,last\n")
    assert ingest_files(index, path, **given) == ingest_files(clean, path, **given)
    with Store(index) as store, store.read() as state:
        assert [period.tokens for period in state.periods()] == [2, 3, 1]


def test_copies_take_their_shared_half_line_out_only_once(tmp_path, index, clean):
    paths = [saved(tmp_path / name, "one two\nhalf a li") for name in ("a.txt", "b.txt")]
    ingest_files(index, *paths)
    append(paths[0], "ne\n")
    append(paths[1], "ttle\n")
    assert ingest_files(index, *paths) == digest_of(
        clean, "one two", "half a line", "half a little"
    )


def test_a_changed_file_is_added_once_when_that_is_chosen(tmp_path, index, clean):
    path = saved(tmp_path / "a.txt", "old text\n")
    ingest_files(index, path)
    ingest_files(index, saved(path, "new text\n"), add_changed=True)
    assert ingest_files(index, path, add_changed=True) == digest_of(clean, "old text", "new text")


def test_a_changed_file_with_ids_is_read_again_with_its_options(tmp_path, index, clean):
    path = saved(tmp_path / "a.jsonl", documents(a="old text", b="stays here", c="goes away"))
    ingest_files(index, path, id_field="id", text_field="body")
    saved(path, documents(a="new text", b="stays here", c=""))
    assert ingest_files(index, path) == digest_of(clean, a="new text", b="stays here")


def test_ids_given_later_do_not_let_counted_samples_count_again(tmp_path, index):
    path = saved(tmp_path / "a.jsonl", documents(a="no id kept"))
    ingest_files(index, path, text_field="body")
    append(path, documents(b="a document"))
    ingest_files(index, path, id_field="id", change=True)
    with pytest.raises(SourceError, match="has changed"):
        ingest_files(index, saved(path, documents(a="no id kept", b="edited")))


def test_options_change_only_with_the_flag_and_then_stay(tmp_path, index, clean):
    path = saved(tmp_path / "a.txt", "one\ntwo\n\n")
    ingest_files(index, path)
    with pytest.raises(UsageError, match="--change-source-options"):
        ingest_files(index, path, sample_per="paragraph")
    ingest_files(index, path, sample_per="paragraph", change=True)
    append(path, "three\nfour\n")
    assert ingest_files(index, path) == digest_of(clean, "one", "two", "three four")


def test_a_bad_line_stops_the_run_and_the_mended_file_goes_on(tmp_path, index, clean):
    path = saved(tmp_path / "a.txt", b"one two\n\nbad \xff\nlast line\n")
    for _ in range(2):
        with pytest.raises(InputError, match=r"a.txt, line 3: .*--skip-bad-records"):
            ingest_files(index, path)
    saved(path, "one two\n\nbad no more\nlast line\n")
    assert ingest_files(index, path) == digest_of(clean, "one two", "bad no more", "last line")


def test_skipped_lines_are_recorded_once_by_their_number(tmp_path, index, clean):
    path = saved(tmp_path / "a.jsonl", '{"text": "one two"}\nbroken\n{"text": 5}')
    ingest_files(index, path, skip_bad=True)
    append(path, "\n\n{}\n")
    assert ingest_files(index, path, skip_bad=True) == digest_of(clean, "one two")
    assert rejects(index) == [(2, "json"), (3, "not_text"), (5, "missing_field")]


def test_a_rejected_record_leaves_its_document_as_it_is(tmp_path, index, clean):
    path = saved(tmp_path / "a.jsonl", documents(a="stays too", b="stays") + '{"id": "a"}\n')
    given = {"id_field": "id", "text_field": "body", "skip_bad": True}
    assert ingest_files(index, path, **given) == digest_of(clean, a="stays too", b="stays")


def test_a_filter_that_passes_nothing_fails_and_loses_nothing(tmp_path, index, clean):
    path = saved(tmp_path / "a.jsonl", '{"text": "one", "kind": "post"}\n{"kind": "like"}\n')
    for _ in range(2):
        with pytest.raises(InputError, match=r"--where left out every record.*preview"):
            ingest_files(index, path, where="knid=post")
    assert ingest_files(index, path, where="kind=post") == digest_of(clean, "one")
    append(path, '{"kind": "like"}\n')
    assert ingest_files(index, path) == digest(clean)


def test_a_wrong_field_loses_nothing_even_when_bad_records_are_skipped(tmp_path, index, clean):
    path = saved(tmp_path / "a.jsonl", documents(a="one two"))
    for _ in range(2):
        ingest_files(index, path, skip_bad=True)
    assert rejects(index) == [(1, "missing_field")]
    assert ingest_files(index, path, text_field="body") == digest_of(clean, "one two")


def test_text_read_ahead_of_a_stop_is_read_again(tmp_path, index, clean, monkeypatch):
    monkeypatch.setattr("ri_stream.sources.files.source.BATCH_BYTES", 1)
    lines = [f"line {number} " + "filler " * 140 for number in range(3000)]
    path = saved(tmp_path / "a.txt", "\n".join(lines))
    with Writer(index) as writer, source_of(writer, path) as source:
        writer.commit(first := source.poll(60))
        assert 0 < len(first[0].texts) < len(lines)
        assert source.poll(60)
    assert ingest_files(index, path) == digest_of(clean, *lines)
