"""A file is known by its content, whatever happens to its name."""

import gzip
import hashlib
import json
import logging
import shutil

import pytest

from ri_stream import Index
from ri_stream.errors import SourceError
from ri_stream.store.model import Batch, Edit, Position
from ri_stream.store.operations.merge import merge
from ri_stream.store.store import Store
from ri_stream.store.transaction import Transaction
from ri_stream.store.writer import Writer
from tests.sources.files.reading import age, append, digest, digest_of, ingest_files, saved


def lines(start, stop):
    return [f"line n{number} of many" for number in range(start, stop)]


def text(start, stop):
    return "".join(f"{line}\n" for line in lines(start, stop))


def documents(**texts):
    return "".join(json.dumps({"id": id, "text": text}) + "\n" for id, text in texts.items())


def compress(path):
    saved(path.with_name(f"{path.name}.gz"), gzip.compress(path.read_bytes()))
    path.unlink()


def rename(path):
    path.rename(f"{path}.1")


def rename_and_compress(path):
    compress(path.rename(f"{path}-20260131"))


def copy_and_truncate(path):
    shutil.copy(path, f"{path}.1")
    path.write_bytes(b"")


def rename_to_an_unknown_kind(path):
    path.rename(f"{path}.old")


@pytest.mark.parametrize("is_up", [True, False], ids=["up", "down"])
@pytest.mark.parametrize("is_named", [True, False], ids=["named", "folder"])
@pytest.mark.parametrize(
    "rotate", [rename, compress, rename_and_compress, copy_and_truncate, rename_to_an_unknown_kind]
)
def test_a_rotated_log_counts_each_line_once(tmp_path, follow, clean, rotate, is_named, is_up):
    path = saved(tmp_path / "in" / "app.txt", text(0, 5))
    source = path if is_named else path.parent
    (daemon := follow(source)).look()
    append(path, text(5, 8))
    rotate(path)
    append(path, text(8, 10))
    daemon = daemon if is_up else follow(source)
    daemon.look()
    assert (daemon.digest(), daemon.set_aside) == (digest_of(clean, *lines(0, 10)), [])


def test_a_file_that_is_moved_away_is_read_as_long_as_it_grows(tmp_path, follow):
    daemon = follow((path := saved(tmp_path / "in" / "a.txt", "one\n")).parent)
    daemon.look()
    append(path, "two\nthr")
    moved = path.rename(tmp_path / "elsewhere")
    saved(path, "new\n")
    assert daemon.look() == ["two", "thr", "new"]
    append(moved, "ee\nfour")
    assert daemon.look() == ["three", "four"]
    assert daemon.digest() == digest_of(tmp_path / "clean", "one", "two", "three", "four", "new")


def test_an_edited_file_that_is_moved_away_and_grows_is_not_counted_again(tmp_path, follow):
    daemon = follow((path := saved(tmp_path / "in" / "a.txt", "one\ntwo\n")).parent)
    daemon.look()
    moved = saved(path, "1\ntwo\n").rename(tmp_path / "elsewhere")
    assert daemon.look() == []
    append(moved, "three\n")
    assert daemon.look() == []


def test_a_rotated_log_is_no_copy_to_count(tmp_path, index, clean):
    ingest_files(index, path := saved(tmp_path / "a.log", text(0, 4)), count_copies=True)
    append(path, text(4, 6))
    rename(path)
    saved(path, text(6, 8))
    assert ingest_files(index, path, count_copies=True) == digest_of(clean, *lines(0, 8))


def test_a_line_that_grows_over_several_runs_is_finished_under_another_name(tmp_path, index, clean):
    path = saved(tmp_path / "in" / "a.txt", text(0, 3))
    for part in ("ha", "lf a l"):
        append(path, part)
        ingest_files(index, path.parent)
    append(path, "ine\n")
    compress(path)
    assert ingest_files(index, path.parent) == digest_of(clean, *lines(0, 3), "half a line")


def test_lines_written_to_a_rotated_log_after_an_ingest_are_found(tmp_path, index, clean):
    ingest_files(index, path := saved(tmp_path / "a.log", text(0, 2)))
    rename(path)
    ingest_files(index, saved(path, text(2, 4)))
    append(tmp_path / "a.log.1", text(4, 6))
    assert ingest_files(index, path) == digest_of(clean, *lines(0, 6))


def test_a_log_that_is_truncated_under_its_writer_begins_with_a_hole(tmp_path, index, clean):
    ingest_files(index, path := saved(tmp_path / "a.log", text(0, 4)))
    saved(path, "\0" * len(text(0, 4)) + text(4, 6))
    assert ingest_files(index, path) == digest_of(clean, *lines(0, 6))


def test_logs_that_begin_with_a_long_banner_are_told_apart(tmp_path, index, clean):
    path = saved(tmp_path / "in" / "a.log", text(0, 9) + "first\n")
    ingest_files(index, path.parent)
    rename(path)
    ingest_files(index, saved(path, text(0, 9)).parent)
    append(path, "second\n")
    assert ingest_files(index, path.parent) == digest_of(clean, *lines(0, 9) * 2, "first", "second")


def test_a_moved_folder_is_read_on_with_its_options(tmp_path, index, clean):
    path = saved(tmp_path / "old" / "a.jsonl", '{"body": "one"}\n')
    ingest_files(index, path.parent, text_field="body")
    folder = path.parent.rename(tmp_path / "new")
    append(folder / "a.jsonl", '{"body": "two"}\n')
    assert ingest_files(index, folder) == digest_of(clean, "one", "two")


def test_a_copy_is_logged_and_a_flag_counts_it_once(tmp_path, index, clean, caplog):
    folder = saved(tmp_path / "in" / "a.txt", "one two").parent
    saved(folder / "a.txt.gz", gzip.compress(b"one two"))
    with caplog.at_level(logging.INFO, "ri_stream"):
        assert ingest_files(index, folder) == digest_of(clean, "one two")
    assert "a.txt.gz is skipped" in caplog.text
    twice = digest_of(clean, "one two")
    assert [ingest_files(index, folder, count_copies=True) for _ in range(2)] == [twice] * 2


@pytest.mark.parametrize("missing", [len(text(9000, 10_000)), 5], ids=["lines", "half a line"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_file_and_its_beginning_count_as_the_longer(
    tmp_path, index, clean, monkeypatch, missing, order
):
    monkeypatch.setattr("ri_stream.sources.files.tree.MAX_KEPT_HASHES", 100)
    monkeypatch.setattr("ri_stream.sources.files.content.CHUNK_BYTES", 8192)
    whole = text(0, 10_000)
    paths = [saved(tmp_path / "a.txt", whole), saved(tmp_path / "b.txt", whole[:-missing])][::order]
    ingest_files(index, paths[0])
    if order == -1 and missing == 5:
        paths[0].unlink()  # or it could be another text, whose last line is whole
    assert ingest_files(index, paths[1]) == digest_of(clean, *lines(0, 10_000))


@pytest.mark.parametrize("shared", [0, 1, 5000])
@pytest.mark.parametrize("ends", [("n1\n", "n2\n"), ("n1", "n10")])
def test_files_that_begin_alike_are_two(tmp_path, index, clean, shared, ends):
    for end in ends:
        ingest_files(index, saved(tmp_path / f"{end.strip()}.txt", text(0, shared) + end))
    assert digest(index) == digest_of(clean, *lines(0, shared) * 2, *ends)


def test_an_edited_file_is_not_counted_again_under_a_new_name(tmp_path, index):
    ingest_files(index, path := saved(tmp_path / "a.log", text(0, 9)))
    rename(saved(path, text(0, 9).replace("n3", "x")))
    with pytest.raises(SourceError, match=r"a.log.1 has changed"):
        ingest_files(index, tmp_path / "a.log.1")


@pytest.fixture
def days(tmp_path, index):
    """The second day updates a, and deletes b."""
    first = saved(tmp_path / "in" / "day1.jsonl", documents(a="old a", b="old b", c="old c", d="d"))
    age(first)
    saved(first.parent / "day2.jsonl", documents(a="new a", b=None))
    ingest_files(index, first.parent, id_field="id")
    return first


@pytest.mark.parametrize("event", [compress, rename, copy_and_truncate])
def test_an_old_file_under_a_new_name_undoes_nothing(index, days, event):
    before = digest(index)
    event(days)
    assert ingest_files(index, days.parent) == before


def test_an_edit_applies_what_changed_also_when_it_is_undone(tmp_path, index, days):
    before, original = digest(index), days.read_text()
    kept = shutil.copy2(days, tmp_path / "kept")
    saved(days, original.replace("old c", "new c"))
    edited = ingest_files(index, days.parent)
    assert edited == digest_of(tmp_path / "edited", a="new a", c="new c", d="d")
    assert ingest_files(index, shutil.copy2(kept, days.with_name("backup.jsonl")).parent) == edited
    assert ingest_files(index, kept.replace(days).parent) == before


def test_an_edit_does_not_bring_back_a_forgotten_document(tmp_path, index, days):
    Index(index).forget("c")
    saved(days, documents(e="e") + days.read_text().replace("\n", "\r\n"))
    assert ingest_files(index, days.parent) == digest_of(tmp_path / "x", a="new a", d="d", e="e")


def test_a_file_that_is_renamed_and_edited_undoes_nothing(tmp_path, index, days):
    moved = days.rename(days.with_name("first.jsonl"))
    saved(moved, moved.read_text().replace("old b", "edit"))
    expected = digest_of(tmp_path / "clean", a="new a", b="edit", c="old c", d="d")
    assert ingest_files(index, days.parent) == expected


def test_an_edit_that_a_crash_interrupts_can_be_undone(index, days, follow):
    before, original = digest(index), days.read_text()
    saved(days, original.replace("old c", "new c"))
    assert follow(days).look(commits=1) == ["new c"]
    (daemon := follow(saved(days, original).parent)).look()
    assert daemon.digest() == before


@pytest.mark.parametrize("names", [("batch-9", "batch-10"), ("batch-2", "batch-1"), ("z", "a")])
def test_the_last_file_to_arrive_wins_also_while_the_daemon_is_down(tmp_path, follow, clean, names):
    folder = saved(tmp_path / "in" / "first.jsonl", documents(a="first")).parent
    follow(folder, id_field="id").look()
    for number, name in enumerate(names):
        age(saved(folder / f"{name}.jsonl", documents(a=f"n{number}")), -1 - number)
    (daemon := follow(folder)).look()
    assert daemon.digest() == digest_of(clean, a="n1")


def test_a_merged_index_knows_the_files_of_each_part(tmp_path, index):
    paths = [saved(tmp_path / "in" / f"{name}.csv", f"n,text\n1,{name}\n") for name in ("a", "b")]
    for path in paths:
        ingest_files(tmp_path / path.stem, path)
        compress(path)
    merge(index, [tmp_path / "a", tmp_path / "b"])
    assert ingest_files(index, tmp_path / "in") == digest_of(tmp_path / "clean", "a", "b")


def test_the_reads_for_a_new_file_do_not_grow_with_the_files_that_were_read(
    tmp_path, index, monkeypatch
):
    def reads(count):
        for number in range(count):
            saved(tmp_path / str(count) / f"{number}.txt", f"{text(0, 3)}n{count} n{number}\n")
        ingest_files(index, tmp_path / str(count))
        new, calls, get = (
            saved(tmp_path / f"{count}.txt", f"{text(0, 3)}n{count}\n"),
            [],
            Transaction.get,
        )
        with monkeypatch.context() as patch:
            patch.setattr(
                Transaction, "get", lambda *given, **how: calls.append(0) or get(*given, **how)
            )
            patch.setattr("ri_stream.store.state.State.positions", None)
            ingest_files(index, new)
        return len(calls)

    assert reads(200) <= reads(5) + 10


def read_in_format_1(index, path, owed=0, options=None, **batch):
    """Stores the position that the first release kept for the whole of this file."""
    content, source = path.read_bytes(), f"file:{path}"
    marks = {"sha256": hashlib.sha256(content).hexdigest(), "lines": content.count(b"\n")}
    marks |= {"owed": owed, "counted": "plain" if "texts" in batch else "ids"}
    position = Position(source, None, len(content), "", marks)
    with Writer(index) as writer:
        writer.commit([Batch(position, options={source: options or {"format": "text"}}, **batch)])


@pytest.mark.parametrize("event", [lambda path: None, compress, rename, copy_and_truncate])
def test_a_position_of_format_1_goes_on_wherever_its_file_is(tmp_path, index, clean, event):
    path = saved(tmp_path / "in" / "a.txt", "one two\nhalf a li")
    read_in_format_1(index, path, owed=1, texts=[b"one two", b"half a li"])
    append(path, "ne\nthree\n")
    event(path)
    expected = digest_of(clean, "one two", "half a line", "three")
    assert ingest_files(index, path.parent) == expected
    assert ingest_files(index, path.parent.rename(tmp_path / "moved")) == expected


def test_documents_of_format_1_keep_their_ids_and_later_updates(tmp_path, index, clean):
    path = saved(tmp_path / "a.csv", "id,text\n1.0,old\n2.0,two\n")
    given = [Edit("1.0", b"updated elsewhere"), Edit("2.0", b"two")]
    read_in_format_1(index, path, options={"format": "csv", "id_field": "id"}, edits=given)
    ingest_files(index, path)
    ingest_files(index, saved(path, "id,text\n1.0,old\n2.0,edited\n"))
    with Store(index) as store, store.read() as state:
        assert dict(state.documents()) == {"1.0": b"updated elsewhere", "2.0": b"edited"}
