"""Files and folders that grow under the daemon."""

import gzip
import threading

import pytest

from ri_stream.errors import UsageError
from ri_stream.sources.files import listing, scanner
from ri_stream.sources.files.open_file import FileView
from ri_stream.store.writer import Writer
from tests.sources.files.reading import age, append, rejects, saved, source_of
from tests.support import wait_for


def test_half_a_line_waits_for_its_end_however_long(tmp_path, follow, caplog):
    path = saved(tmp_path / "a.txt", "whole line\nhalf a caf\xe9".encode()[:-1])
    look = follow(path).look
    assert look() == ["whole line"]
    age(path)
    assert look() == []
    assert caplog.text.count("ends in the middle of a record") == 1
    append(path, b"\xa9\n")
    assert look() == ["half a café"]


def test_a_whole_json_object_needs_no_line_break(tmp_path, follow):
    look = follow(path := saved(tmp_path / "a.jsonl", '{"text": "one')).look
    assert look() == []
    append(path, '"}')
    assert look() == ["one"]
    append(path, '\n{"text": "two"}\n')
    assert look() == ["two"]


def test_a_row_waits_for_its_header_and_its_closing_quote(tmp_path, follow):
    look = follow(path := saved(tmp_path / "a.csv", "id,te")).look
    assert look() == []
    append(path, 'xt\n1,"one\n')
    assert look() == []
    append(path, 'two"\n')
    assert look() == ["one two"]


@pytest.mark.parametrize("sample_per", ["paragraph", "file"])
def test_a_sample_of_many_lines_waits_until_the_file_is_still(tmp_path, follow, sample_per):
    look = follow(path := saved(tmp_path / "a.txt", "one\n"), sample_per=sample_per).look
    assert look() == []
    append(path, "two\n")
    age(path)
    assert look() == ["one two"]


def test_a_compressed_file_is_read_once_it_is_complete(tmp_path, follow):
    whole = gzip.compress(b"one two\nlast line")
    daemon = follow(path := saved(tmp_path / "a.txt.gz", whole[:-4]))
    assert (daemon.look(), daemon.set_aside) == ([], [])
    age(path)
    assert (daemon.look(), daemon.set_aside) == ([], ["a.txt.gz"])
    append(path, whole[-4:])
    assert (daemon.look(), daemon.set_aside) == (["one two", "last line"], [])


def test_files_may_come_to_a_folder_and_leave_it(tmp_path, follow):
    first = saved(tmp_path / "texts" / "a.txt", "one\n")
    look = follow(first.parent).look
    assert look() == ["one"]
    first.unlink()
    saved(first.parent / "below" / "b.txt", "two\n")
    assert look() == ["two"]


def test_a_missing_file_is_a_problem_until_it_is_back(tmp_path, follow):
    daemon = follow(path := saved(tmp_path / "a.txt", "one\n"))
    assert daemon.look() == ["one"]
    path.unlink()
    assert (daemon.look(), daemon.scanner.status.problem) == ([], f"{path} is not there")
    saved(path, "one\ntwo\n")
    assert (daemon.look(), daemon.scanner.status.problem) == (["two"], "")


def test_a_file_may_be_saved_again(tmp_path, follow):
    daemon = follow(path := saved(tmp_path / "a.txt", "one\ntwo\n"))
    daemon.settled_seconds = 60
    assert daemon.look() == ["one", "two"]
    for written in ("", "one\n"):
        saved(path, written)
        assert (daemon.look(), daemon.set_aside) == ([], [])
    saved(path, "one\ntwo\nthree\n")
    assert daemon.look() == ["three"]


@pytest.mark.parametrize("name", ["a.txt", "a.log"])
def test_an_edited_file_is_set_aside_and_the_others_go_on(tmp_path, follow, caplog, name):
    folder = saved(tmp_path / "in" / name, "one\ntwo\nthree\n").parent
    follow(folder).look()
    saved(folder / name, "one\n2\nthree\nfour\n")
    for other in ("b", "c"):
        daemon = follow(folder)
        saved(folder / f"{other}.txt", f"{other} text\n")
        assert (daemon.look(), daemon.set_aside) == ([f"{other} text"], [name])
    assert f"{name} is set aside" in caplog.text
    saved(folder / name, "one\ntwo\nthree\nfour\n")
    assert (daemon.look(), daemon.set_aside) == (["four"], [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *[("a.gz", b"no gzip"), ("a.csv", b"no,header\n" * 40), ("a.msgpack", b"\xc1")],
        *[("a.jsonl", b"no json\n" * 100), ("a.parquet", b"PAR1"), ("README", b"has no ids\n")],
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_no_bad_file_ends_the_daemon(tmp_path, follow, name, content):
    bad = saved(tmp_path / "in" / name, content)
    saved(bad.parent / "z.jsonl", '{"id": 1, "text": "good"}\n')
    daemon = follow(bad.parent, id_field="id")
    assert (daemon.look(), daemon.set_aside) == (["good"], [name])
    bad.unlink()
    assert (daemon.look(), daemon.set_aside) == ([], [])


def test_what_cannot_be_listed_does_not_hide_the_rest(tmp_path, follow, caplog):
    folder = saved(tmp_path / "in" / "a.txt", "one\n").parent
    (folder / "loop").symlink_to(folder / "loop")
    assert follow(folder).look() == ["one"]
    assert "loop cannot be read" in caplog.text


def test_a_wrong_option_for_a_named_file_ends_the_daemon(tmp_path, follow):
    follow(path := saved(tmp_path / "a.txt", "one\n")).look()
    with pytest.raises(UsageError, match="--change-source-options"):
        follow(path, sample_per="file").look()


def test_a_restart_does_not_apply_a_held_reject(tmp_path, follow):
    first = saved(tmp_path / "in" / "01.jsonl", '{"id": 1, "text": "one"}\n{"id": 2}\n')
    saved(first.parent / "02.jsonl", '{"id": 2, "text": "two"}\n')
    daemon = follow(first.parent, id_field="id")
    assert daemon.look() == ["one", "two"]
    before, daemon = daemon.digest(), follow(first.parent)
    assert (daemon.look(), daemon.digest()) == ([], before)


def test_documents_follow_their_file_when_it_changes(tmp_path, follow):
    look = follow(
        path := saved(tmp_path / "a.csv", "id,text\n1,a long old text\n"), id_field="id"
    ).look
    assert look() == ["a long old text"]
    saved(path, "id,text\n1,new\n")
    assert look() == ["new"]


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_a_large_file_is_not_read_again_as_it_grows(tmp_path, follow, monkeypatch, start):
    path = saved(tmp_path / "a.txt", start + ("word " * 2000 + "\n") * 1000)
    look = follow(path).look
    assert len(look()) == 1000
    sizes, readinto = [], FileView.readinto
    monkeypatch.setattr(
        FileView, "readinto", lambda *given: sizes.append(readinto(*given)) or sizes[-1]
    )
    for piece, expected in (("mo", []), ("re\n", ["more"])):
        append(path, piece)
        assert look() == expected
    assert sum(sizes) < path.stat().st_size / 4


def test_a_large_file_that_is_edited_as_it_grows_is_noticed(tmp_path, follow):
    lines = [f"{number} {'word ' * 2000}\n" for number in range(200)]
    daemon = follow(path := saved(tmp_path / "a.txt", "".join(lines)))
    daemon.look()
    saved(path, "".join(["a new first line\n", *lines]))
    assert (daemon.look(), daemon.set_aside) == ([], ["a.txt"])


@pytest.mark.parametrize("padding", [0, 2 << 20])
def test_one_bad_line_is_recorded_once_and_does_not_stop_the_daemon(tmp_path, follow, padding):
    look = follow(path := saved(tmp_path / "a.txt", b"one" + b" " * padding + b"\n\xff\n")).look
    assert (look(), rejects(tmp_path / "index")) == (["one"], [(2, "encoding")])
    append(path, "\n")
    assert (look(), rejects(tmp_path / "index")) == ([], [(2, "encoding")])
    append(path, b"two\n\xff\n")
    assert (look(), rejects(tmp_path / "index")) == (["two"], [(2, "encoding"), (5, "encoding")])


def test_100_bad_lines_in_a_row_set_a_file_aside_and_none_is_lost(tmp_path, follow, caplog):
    daemon = follow(path := saved(tmp_path / "a.jsonl", '{"body": "one"}\n' * 99))
    assert (daemon.look(), daemon.set_aside) == ([], [])
    append(path, '{"body": "one"}\n')
    assert (daemon.look(), daemon.set_aside) == ([], ["a.jsonl"])
    assert "line 1: 100 records in a row" in caplog.text
    assert follow(path, text_field="body").look() == ["one"] * 100
    assert rejects(tmp_path / "index") == []


def test_a_large_folder_is_watched_and_not_listed(tmp_path, follow, monkeypatch):
    monkeypatch.setattr(listing, "WATCHED_FROM_FILES", 1)
    daemon = follow((old := saved(tmp_path / "in" / "old.txt", "old\n")).parent)
    daemon.look()
    monkeypatch.setattr(listing, "LISTING_SHARE", 1e-12)
    monkeypatch.setattr(scanner, "MAX_OPEN_FILES", 1)
    assert not any(batch.texts for batch in daemon.scanner.scan())

    def texts():
        return [text for batch in daemon.scanner.scan() for text in batch.texts]

    saved(old.parent / ".hidden" / "a.txt", "unwanted\n")
    saved(old.parent / "below" / "new.txt", "new\n")
    assert wait_for(texts) == [b"new"]
    append(old, "more\n")
    assert wait_for(texts) == [b"more"]


def test_a_poll_returns_an_arrival_without_waiting_for_its_time(tmp_path, index):
    path = saved(tmp_path / "a.txt", "")
    with Writer(index) as writer, source_of(writer, path, follow=True) as source:
        threading.Timer(0.2, append, [path, "one\n"]).start()
        assert wait_for(lambda: [text for batch in source.poll(3600) for text in batch.texts]) == [
            b"one"
        ]
