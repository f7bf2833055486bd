"""What the index remembers of a file: the same, a grown and a changed one."""

import gzip
import json
import logging

import pytest

from ri_stream.errors import InputError, SourceError, UsageError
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


@pytest.fixture
def index(tmp_path):
    return tmp_path / "index"


@pytest.fixture
def clean(tmp_path):
    return tmp_path / "clean"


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
    ("later", "how"),
    [
        ("one 2wo\nthree", "has changed"),
        ("one two\n", "has changed"),
        ("", "has changed"),
        ("one two\nthree four\n", "has grown in the middle of a sample"),
    ],
)
def test_a_changed_file_without_ids_is_refused_with_the_choices(tmp_path, index, later, how):
    path = saved(tmp_path / "a.txt", "one two\nthree")
    before = ingest_files(index, path)
    with pytest.raises(SourceError, match=f"{how}.*new index.*--add-changed-files"):
        ingest_files(index, saved(path, later))
    assert digest(index) == before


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


def test_a_skipped_record_with_an_id_deletes_its_document(tmp_path, index, clean):
    path = saved(tmp_path / "a.jsonl", documents(a="goes away", b="stays") + '{"id": "a"}\n')
    given = {"id_field": "id", "text_field": "body", "skip_bad": True}
    assert ingest_files(index, path, **given) == digest_of(clean, b="stays")


def test_a_wrong_field_loses_nothing_even_when_bad_records_are_skipped(tmp_path, index, clean):
    path = saved(tmp_path / "a.jsonl", documents(a="one two"))
    for _ in range(2):
        ingest_files(index, path, skip_bad=True)
    assert rejects(index) == [(1, "missing_field")]
    assert ingest_files(index, path, text_field="body") == digest_of(clean, "one two")


def test_a_poll_that_was_never_committed_is_read_again(tmp_path, index, clean):
    lines = [f"line {number} " + "filler " * 140 for number in range(3000)]
    path = saved(tmp_path / "a.txt", "\n".join(lines))
    with Writer(index) as writer, source_of(writer, path) as source:
        polls = filter(None, (source.poll(0) for _ in range(20)))
        writer.commit(first := next(polls))
        assert 0 < len(first[0].texts) < len(lines)
        assert next(polls)
    assert ingest_files(index, path) == digest_of(clean, *lines)


def test_text_read_ahead_of_a_stop_is_read_again(tmp_path, index, clean, monkeypatch):
    monkeypatch.setattr("ri_stream.sources.files.source.cores", lambda: 2)
    monkeypatch.setattr("ri_stream.sources.files.source.BATCH_BYTES", 1)
    paths = [saved(tmp_path / f"{name}.txt", f"{name} word\n") for name in "abcd"]
    with Writer(index) as writer, source_of(writer, *paths) as source:
        writer.commit(source.poll(10))
    assert digest(index) == digest_of(tmp_path / "first", "a word")
    assert ingest_files(index, *paths) == digest_of(clean, *(f"{name} word" for name in "abcd"))
