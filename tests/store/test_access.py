"""Who may read and write an index, and under which limits."""

import os
import resource
import shutil
import stat
import threading

import pytest

from ri_stream.durable import locked
from ri_stream.errors import StoreError
from ri_stream.store.locks import writer_lock
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer
from tests.store.helpers import command, command_json, samples, status, write
from tests.support import cli, cli_json, wait_for


def test_a_second_writer_is_refused_even_without_the_lock_file_but_a_reader_is_not(tmp_path):
    with Writer(tmp_path) as writer:
        writer.commit([samples("a b c")])
        (tmp_path / "writer.lock").unlink()
        second = cli("ingest", "--index", tmp_path, "-", input="more text", status=1)
        assert "already writing" in second.stderr
        assert cli_json("status", "--index", tmp_path)["tokens"] == 3


@pytest.mark.parametrize("batches", [[], [samples("lost")]])
@pytest.mark.parametrize("removed", ["", "data.mdb", "lock.mdb"])
def test_a_writer_stops_when_its_index_is_removed(tmp_path, removed, batches):
    with Writer(index := tmp_path / "index") as writer:
        (index / removed).unlink() if removed else shutil.rmtree(index)
        if not removed:
            write(index, samples("another index in its place"))
        with pytest.raises(StoreError, match="removed or replaced"):
            writer.commit(batches)


def test_status_says_who_writes_and_names_the_newest_snapshot(tmp_path):
    def writers():
        found = command_json("status", tmp_path)
        return found["daemon"], found["writer"]

    with Writer(tmp_path, daemon=True):
        assert writers() == (True, True)
    with Writer(tmp_path) as writer:
        assert writers() == (False, True)
        writer.commit([samples(*["the cat eats", "the dog eats"] * 5)])
    assert writers() == (False, False)
    assert command_json("status", tmp_path)["snapshot"] is None
    command("snapshot", "--index", tmp_path)
    assert "4 words, up to date" in command("status", tmp_path)
    snapshot = command_json("status", write(tmp_path, samples("more")))["snapshot"]
    assert snapshot["name"].startswith("000001-") and not snapshot["up_to_date"]


def test_the_group_can_read_a_new_index_and_others_cannot(tmp_path):
    old = os.umask(0o022)
    try:
        path = write(tmp_path / "index")
    finally:
        os.umask(old)
    modes = [stat.S_IMODE((path / name).stat().st_mode) for name in ("", "data.mdb", "lock.mdb")]
    assert modes == [0o750, 0o640, 0o660]


def as_on_a_read_only_mount(path, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(os, "access", lambda *_: False)
        return Store(path)


def test_a_reader_that_cannot_lock_is_refused_only_beside_a_writer(tmp_path, monkeypatch):
    with as_on_a_read_only_mount(write(tmp_path, samples("a b")), monkeypatch) as store:
        assert store.status()["tokens"] == 2
        with locked(tmp_path), pytest.raises(StoreError, match=r"being written.*read-only mount"):
            store.status()


def test_a_writer_waits_for_a_reader_that_cannot_lock(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("ri_stream.store.locks.RETRY_SECONDS", 0.001)

    def lock():
        with writer_lock(tmp_path, "command"):
            has_locked.set()

    has_locked = threading.Event()
    with as_on_a_read_only_mount(write(tmp_path), monkeypatch) as store, store.read():
        (thread := threading.Thread(target=lock)).start()
        wait_for(lambda: "Waiting for a process that reads" in caplog.text)
        assert not has_locked.is_set()
    thread.join()
    assert has_locked.is_set()


def test_130_indexes_are_merged_and_written_in_64_gib_of_address_space(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (64 << 30, 64 << 30))

    parts = [write(tmp_path / str(number), samples(f"w{number}")) for number in range(130)]
    cli("merge", "--out", tmp_path / "out", *parts, preexec_fn=limit)
    cli("ingest", "--index", tmp_path / "out", "-", input="more", preexec_fn=limit)
    assert status(tmp_path / "out")["words"] == 131
