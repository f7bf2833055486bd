"""Files and folders that grow under the daemon."""

import contextlib
import gzip
import os

import pytest

from ri_stream.errors import InputError, SourceError
from ri_stream.sources.files import source as source_module
from ri_stream.sources.files.reader import Reader
from ri_stream.store.writer import Writer
from tests.sources.files.reading import append, rejects, saved, source_of


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Follows a path. What it returns looks at all files once, and gives their new texts."""
    monkeypatch.setattr(source_module, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(source_module, "PAUSE_FACTOR", 0)
    with contextlib.ExitStack() as stack:
        writer = stack.enter_context(Writer(tmp_path / "index"))

        def start(path, **given):
            source = stack.enter_context(source_of(writer, path, follow=True, **given))

            def look():
                # A poll of no time takes one step, and a look at these files takes a few.
                batches = [batch for _ in range(40) for batch in source.poll(0)]
                writer.commit(batches)
                source.committed(batches)
                assert not source.exhausted
                texts = [text for batch in batches for text in batch.texts]
                texts += [edit.text for batch in batches for edit in batch.edits]
                return [" ".join(text.decode().split()) for text in texts]

            look.source = source
            return look

        yield start


def age(path):
    os.utime(path, (0, path.stat().st_mtime - 3600))


def test_half_a_line_waits_for_its_end_however_long(tmp_path, follow, caplog):
    path = saved(tmp_path / "a.txt", "whole line\nhalf a caf\xe9".encode()[:-1])
    look = follow(path)
    assert look() == ["whole line"]
    age(path)
    assert look() == []
    assert caplog.text.count("ends in the middle of a record") == 1
    append(path, b"\xa9\n")
    assert look() == ["half a café"]


def test_a_whole_json_object_needs_no_line_break(tmp_path, follow):
    look = follow(path := saved(tmp_path / "a.jsonl", '{"text": "one'))
    assert look() == []
    append(path, '"}')
    assert look() == ["one"]
    append(path, '\n{"text": "two"}\n')
    assert look() == ["two"]


def test_a_row_waits_for_its_header_and_its_closing_quote(tmp_path, follow):
    look = follow(path := saved(tmp_path / "a.csv", "id,te"))
    assert look() == []
    append(path, 'xt\n1,"one\n')
    assert look() == []
    append(path, 'two"\n')
    assert look() == ["one two"]


@pytest.mark.parametrize("sample_per", ["paragraph", "file"])
def test_a_sample_of_many_lines_waits_until_the_file_is_still(tmp_path, follow, sample_per):
    look = follow(path := saved(tmp_path / "a.txt", "one\n"), sample_per=sample_per)
    assert look() == []
    append(path, "two\n")
    age(path)
    assert look() == ["one two"]


def test_a_compressed_file_may_arrive_in_parts(tmp_path, follow):
    whole = gzip.compress(b"one two\nlast line")
    look = follow(path := saved(tmp_path / "a.txt.gz", whole[:-4]))
    assert look() == ["one two"]
    append(path, whole[-4:])
    assert look() == ["last line"]


def test_files_may_come_to_a_folder_and_leave_it(tmp_path, follow):
    first = saved(tmp_path / "texts" / "a.txt", "one\n")
    look = follow(first.parent)
    assert look() == ["one"]
    first.unlink()
    saved(first.parent / "below" / "b.txt", "two\n")
    assert look() == ["two"]


def test_a_missing_file_is_a_problem_until_it_is_back(tmp_path, follow):
    look = follow(path := saved(tmp_path / "a.txt", "one\n"))
    assert look() == ["one"]
    path.unlink()
    assert (look(), look.source.status.problem) == ([], f"{path} is not there")
    saved(path, "one\ntwo\n")
    assert (look(), look.source.status.problem) == (["two"], "")


def test_a_file_may_be_saved_again_but_not_with_other_text(tmp_path, follow):
    look = follow(path := saved(tmp_path / "a.txt", "one\n"))
    assert look() == ["one"]
    saved(path, "")
    assert look() == []
    saved(path, "one\ntwo\n")
    assert look() == ["two"]
    age(saved(path, "other text\n"))
    with pytest.raises(SourceError, match="has changed"):
        look()


def test_documents_follow_their_file_when_it_changes(tmp_path, follow):
    look = follow(path := saved(tmp_path / "a.csv", "id,text\n1,a long old text\n"), id_field="id")
    assert look() == ["a long old text"]
    saved(path, "id,text\n1,new\n")
    assert look() == ["new"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_large_file_is_not_read_again_as_it_grows(tmp_path, follow, monkeypatch, encoding):
    path = saved(tmp_path / "a.txt", ("\ufeff" + "some words\n" * 100_000).encode(encoding))
    look = follow(path)
    assert len(look()) == 100_000
    fed, feed = [], Reader.feed
    monkeypatch.setattr(Reader, "feed", lambda self, data: fed.append(data) or feed(self, data))
    for piece, expected in (("mo", []), ("re\n", ["more"])):
        append(path, piece.encode(encoding))
        assert look() == expected
    assert b"".join(fed) == b"more\n"


def test_a_large_file_that_is_replaced_by_a_larger_one_is_noticed(tmp_path, follow):
    look = follow(path := saved(tmp_path / "a.txt", "some words\n" * 100_000))
    look()
    age(saved(path, "else other\n" * 100_001))
    with pytest.raises(SourceError, match="has changed"):
        look()


@pytest.mark.parametrize("padding", [0, 2 << 20])
def test_one_bad_line_is_recorded_once_and_does_not_stop_the_daemon(tmp_path, follow, padding):
    look = follow(path := saved(tmp_path / "a.txt", b"one" + b" " * padding + b"\n\xff\n"))
    assert (look(), rejects(tmp_path / "index")) == (["one"], [(2, "encoding")])
    append(path, "\n")
    assert (look(), rejects(tmp_path / "index")) == ([], [(2, "encoding")])
    append(path, b"two\n\xff\n")
    assert (look(), rejects(tmp_path / "index")) == (["two"], [(2, "encoding"), (5, "encoding")])


def test_100_bad_lines_in_a_row_stop_the_daemon_and_none_is_lost(tmp_path, follow):
    look = follow(path := saved(tmp_path / "a.jsonl", '{"body": "one"}\n' * 99))
    assert look() == []
    append(path, '{"body": "one"}\n')
    with pytest.raises(InputError, match=r"line 1: 100 records in a row.*--skip-bad-records"):
        look()
    assert follow(path, text_field="body")() == ["one"] * 100
    assert rejects(tmp_path / "index") == []
