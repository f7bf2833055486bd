"""Under retention, a stream of files leaves no more in the index than its last days."""

import datetime
import shutil

from ri_stream.store import keys
from ri_stream.store.policy import StorageOptions
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer
from tests.sources.files.reading import append, digest, ingest_files, saved
from tests.store.helpers import command

PER_DAY = 12  # enough to move the index's "now"


def table(day):
    """All begin with the same header, so each branches off the first."""
    date = datetime.date(2020, 1, 1) + datetime.timedelta(day)
    return "at,id,text\n" + "\n".join(f"{date},{n},day{day} row{n}" for n in range(PER_DAY))


def retaining(index):
    Writer(index, {"period": "day"}, StorageOptions("3d")).close()
    return index


def stored_keys(index):
    with Store(index) as store, store.read() as state:
        files = [each for each in state.txn.json_values(keys.LEDGER) if each[0].startswith("file:")]
        return len(list(state.file_values(b""))), len(state.positions()), len(files)


def test_files_that_have_gone_and_expired_are_forgotten(tmp_path, index, clean, follow):
    (folder := tmp_path / "in").mkdir()
    retaining(index)
    daemon, sizes = follow(folder, time_field="at"), []
    for day in range(14):
        path = saved(folder / f"{day}.csv", table(day) + "\n" * (day % 2))
        daemon.look()
        shutil.move(path, saved(tmp_path / "archive" / path.name, ""))
        daemon.look()
        sizes.append(stored_keys(index))
    assert sizes[-2:] == sizes[6:8]
    follow(tmp_path / "archive", time_field="at").look()
    assert digest(index) == ingest_files(retaining(clean), tmp_path / "archive", time_field="at")
    command("check", index)


def test_an_expired_file_that_is_still_there_goes_on(tmp_path, index, clean):
    old = saved(tmp_path / "in" / "old.csv", table(0) + "\n")
    for day in range(1, 8):
        saved(old.parent / f"{day}.csv", table(day))
        ingest_files(retaining(index), old.parent, time_field="at")
    append(old, "2020-01-08,0,a late row\n")
    expected = ingest_files(retaining(clean), old.parent, time_field="at")
    assert ingest_files(index, old.parent) == expected
    with Store(index) as store, store.read() as state:
        assert state.totals.expired == 0


def test_an_expired_file_with_ids_that_comes_back_undoes_nothing(tmp_path, index):
    (tmp_path / "archive").mkdir()
    for day in range(8):
        path = saved(tmp_path / "in" / f"{day}.csv", table(day))
        before = ingest_files(retaining(index), path.parent, time_field="at", id_field="id")
        path.rename(tmp_path / "archive" / path.name)
    back = shutil.copy2(tmp_path / "archive" / "0.csv", tmp_path / "in" / "back.csv")
    assert ingest_files(index, back.parent) == before
