"""Which file's version of an id wins, and what the index keeps in order to know."""

import json
import os
import shutil
import time

import pytest

from ri_stream import Index
from ri_stream.sources.files.birth import birth_time
from ri_stream.sources.files.merging import merge_indexes
from ri_stream.store import keys
from ri_stream.store.store import Store
from tests.sources.files.reading import append, ingest_files, saved
from tests.store.helpers import command, status, texts_of


def lines(*records):
    return "".join(json.dumps({"id": id, "text": text}) + "\n" for id, text in records)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def write(folder):
    """Each file is a minute newer than the one before."""
    times = iter(range(int(time.time()) - 86_400, int(time.time()), 60))

    def write(name, *records):
        path = saved(folder / name, lines(*records))
        os.utime(path, (0, next(times)))
        return path

    return write


@pytest.fixture(params=["ingest", "daemon"])
def read(request, index, folder, follow):
    daemon = follow(folder, id_field="id") if request.param == "daemon" else None

    def read():
        if daemon:
            daemon.look()
        else:
            ingest_files(index, folder, id_field="id")
        return texts_of(index)

    return read


@pytest.mark.parametrize("removes_old_files", [False, True])
@pytest.mark.parametrize("again", [[], [("y", "other")]], ids=["same", "longer"])
@pytest.mark.parametrize(("first", "second"), [("old", "new"), (None, "new")])
def test_a_later_file_that_repeats_an_earlier_one_applies(
    write, read, first, second, again, removes_old_files
):
    for number, text in enumerate([first, second]):
        path = write(f"{number}.jsonl", ("x", text))
        read()
        if removes_old_files:
            path.unlink()  # its inode may be used again
    write("2.jsonl", ("x", first), *again)
    assert read().get("x") == first


def test_a_later_file_that_is_the_beginning_of_an_earlier_one_applies(write, read):
    write("1.jsonl", ("x", "old"), ("y", "other"))
    write("2.jsonl", ("x", "new"))
    write("3.jsonl", ("x", "old"))
    assert read() == {"x": "old", "y": "other"}


@pytest.mark.parametrize("again", [[("x", "old")], [("y", "other"), ("x", "old")]])
def test_a_new_file_at_the_path_of_a_deleted_one_is_no_edit(write, read, again):
    inbox = write("inbox.jsonl", ("x", "old"))
    read()
    write("fix.jsonl", ("x", "new"))
    inbox.unlink()
    assert read()["x"] == "new"
    write("inbox.jsonl", *again)
    assert read()["x"] == "old"


def test_a_file_that_is_away_for_a_while_undoes_nothing(tmp_path, write, read, index):
    path = write("a.jsonl", ("x", "old"))
    read()
    write("b.jsonl", ("x", "new"))
    away = path.rename(tmp_path / "away")
    read()
    append(away, lines(("y", "other")))
    away.rename(path)
    assert read() == {"x": "new", "y": "other"}


@pytest.mark.parametrize(
    "names",
    [
        ("export-31-12-2025", "export-01-01-2026"),
        ("day-9", "day-10"),
        ("day-10", "day-9"),
        ("z", "a"),
    ],
)
def test_times_beat_names_arguments_and_the_order_of_runs(tmp_path, write, folder, names):
    old = write(f"{names[0]}.jsonl", ("x", "old"), ("y", "old"))
    new = write(f"{names[1]}.jsonl", ("x", "new"), ("y", None))
    for number, runs in enumerate([[[folder]], [[new, old]], [[new], [old]]]):
        for paths in runs:
            ingest_files(tmp_path / str(number), *paths, id_field="id")
        assert texts_of(tmp_path / str(number)) == {"x": "new"}
    for path in old, new:
        ingest_files(tmp_path / path.stem, path, id_field="id")
    merge_indexes(tmp_path / "merged", [tmp_path / new.stem, tmp_path / old.stem])
    assert texts_of(tmp_path / "merged") == {"x": "new"}


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize(
    ("names", "winner"),
    [
        (("day-10", "day-9"), "day-10"),
        (("2026-02-01", "2026-01-31"), "2026-02-01"),
        (("31-12-2025", "01-01-2026"), "01-01-2026"),
    ],
)
def test_a_series_that_was_copied_at_once_follows_its_numbers(
    index, folder, names, winner, is_named
):
    paths = [saved(folder / f"{name}.jsonl", lines(("x", f"w{name}"))) for name in names]
    for number, path in enumerate(paths):
        os.utime(path, (0, 1_000_000 + number / 10))
    ingest_files(index, *(paths if is_named else [folder]), id_field="id")
    with Store(index) as store, store.read() as state:
        assert state.document("x").text.decode() == f"w{winner}"


@pytest.mark.parametrize(
    ("names", "appended", "expected"),
    [
        (("east", "west"), ("y", "last"), "second"),
        (("east", "west"), ("x", "last"), "last"),
        (("export-1", "export-2"), ("y", "last"), "second"),
        (("part-9f1c", "part-07ab"), ("y", "last"), "first"),
    ],
)
def test_a_file_that_grew_beside_another_is_older_but_for_its_last_record(
    index, folder, names, appended, expected
):
    first = saved(folder / f"{names[0]}.jsonl", lines(("x", "first")))
    if not birth_time(str(first)):
        pytest.skip("this file system does not say when a file was created")
    time.sleep(0.03)
    saved(folder / f"{names[1]}.jsonl", lines(("x", "second")))
    time.sleep(0.03)
    append(first, lines(appended))
    ingest_files(index, folder, id_field="id")
    assert texts_of(index)["x"] == expected


def test_a_moved_or_restored_folder_brings_back_no_forgotten_document(tmp_path, index, folder):
    path = saved(folder / "a.jsonl", lines(("x", "secret")))
    ingest_files(index, folder, id_field="id")
    Index(index).forget("x")
    append(path, lines(("y", "other")))
    ingest_files(index, folder)
    moved = shutil.copytree(folder, tmp_path / "another disk")
    shutil.rmtree(folder)
    ingest_files(index, moved)
    assert texts_of(index) == {"y": "other"}


def test_a_copy_takes_the_options_of_its_original(tmp_path, index, write):
    ingest_files(index, original := write("a.jsonl", ("x", "text")), id_field="id")
    ingest_files(index, shutil.copy(original, tmp_path / "copy.jsonl"))
    assert (status(index)["samples"], status(index)["documents"]) == (1, 1)


def test_files_whose_ids_start_again_report_what_they_replace(index, folder):
    for name in "first", "second":
        saved(folder / f"{name}.csv", f"row,text\n0,{name} a\n1,{name} b\n2,{name} c\n")
    ingest_files(index, folder, id_field="row")
    found = status(index)
    assert (found["samples_added"], found["documents_replaced"], found["documents"]) == (6, 3, 3)


def event(operation, id=None, text=None, table="posts"):
    row = id and {"id": id, "text": text}
    source = {"connector": "postgresql", "db": "blog", "table": table}
    return json.dumps({"before": None, "after": row, "source": source, "op": operation}) + "\n"


def test_a_truncation_reaches_earlier_files_and_an_edit_replays_it(index, folder):
    saved(folder / "1.jsonl", event("c", "a", "otters") + event("c", "u", "ann", "users"))
    reload = saved(folder / "2.jsonl", event("t") + event("c", "b", "b") + event("c", "c", "c"))
    ingest_files(index, folder, id_field="id")
    assert texts_of(index).keys() == {"u", "b", "c"}
    ingest_files(index, saved(reload, event("t") + event("c", "c", "c")).parent)
    assert texts_of(index).keys() == {"u", "c"}


@pytest.mark.parametrize("step", [0, 700, -700], ids=["same", "later", "earlier"])
def test_what_edits_leave_follows_what_changed(index, folder, step):
    records = [(f"d{number}", "text") for number in range(6_000)]
    sizes = []
    for edit in range(8):
        place = edit * step % len(records)
        records[place] = (f"d{place}", f"edit{edit}")
        path = saved(folder / "export.jsonl", lines(*records))
        for _ in range(2):  # the next run clears up
            ingest_files(index, path, id_field="id")
        with Store(index) as store, store.read() as state:
            sizes.append(sum(len(value) for _, value in state.txn.items(keys.FILE_STATE)))
    assert sizes[-1] - sizes[0] < 7 * 200
    assert texts_of(index) == dict(records)
    command("check", index)
    # It is still known under another name, record for record.
    append(path, lines(("last", "text")))
    ingest_files(index, path.rename(folder / "renamed.jsonl"))
    assert (status(index)["samples_added"], status(index)["outdated"]) == (6_008, 0)
