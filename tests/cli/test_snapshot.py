from pathlib import Path

from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.writer import Writer
from tests.snapshot import toy
from tests.support import cli, cli_json


def test_snapshot_beside_a_writer_prints_its_path(tmp_path):
    index = toy.add(tmp_path / "index", [*toy.samples(100), "rare words"])
    with Writer(index):
        printed = cli("snapshot", "--index", index, "--rank", 8, "--min-count", 1).stdout
    snapshot = Snapshot(printed.strip())
    assert snapshot.path.parent == index / "snapshots"
    assert (snapshot.vector_size, "rare" in snapshot) == (8, True)


def test_snapshots_can_be_listed_pinned_and_unpinned(tmp_path):
    index = toy.add(tmp_path / "index", toy.samples(100))
    periodic, by_hand = toy.take(index, by_hand=False), toy.take(index)
    assert Path(cli_json("snapshot", "--index", index, "--pin", periodic.name)["path"]) == periodic
    cli("snapshot", "--index", index, "--unpin", by_hand)
    listed = cli_json("snapshot", "--index", index, "--list")
    assert {each["name"]: each["pinned"] for each in listed} == {
        periodic.name: True,
        by_hand.name: False,
    }
    assert "no snapshot" in cli("snapshot", "--index", index, "--pin", "x", status=1).stderr


def test_empty_index_gets_a_sentence(tmp_path):
    index = toy.add(tmp_path / "index", [])
    assert "is empty" in cli("snapshot", "--index", index, status=1).stderr
