from pathlib import Path

import pytest
from click.testing import CliRunner

from ri_stream import Index
from ri_stream.cli.main import group
from ri_stream.snapshot.builder.pipeline import EmptyIndex
from ri_stream.snapshot.options import SnapshotOptions
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.store import SnapshotStore
from ri_stream.store.writer import Writer
from tests.snapshot import toy
from tests.support import cli, cli_json


def taken(*arguments):
    done = CliRunner().invoke(group, ["snapshot", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return Snapshot(done.stdout.strip())


def test_snapshot_beside_a_writer_prints_its_path(tmp_path):
    index = toy.add(tmp_path / "index", [*toy.samples(100), "rare words"])
    with Writer(index):
        printed = cli("snapshot", index, "--rank", 8, "--min-count", 1).stdout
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


def test_options_are_remembered_until_they_are_reset(tmp_path):
    index = toy.add(tmp_path / "index", toy.samples(100))
    first = taken("--index", index, "--rank", 8, "--no-subwords")
    second = taken("--index", index)
    assert (second.vector_size, second.info.options, second.space) == (
        8,
        first.info.options,
        first.space,
    )
    third = taken("--index", index, "--reset-options", "--min-count", 2)
    assert third.info.options == SnapshotOptions(min_count=2)
    assert taken("--index", index, "--align-to", first.path).space == first.space != third.space
    assert taken("--index", index, "--new-space").space != first.space


def test_index_that_is_new_each_time_continues_what_was_published(tmp_path):
    publish = "--publish-to", tmp_path / "served", "--rank", 8
    first, second = (
        taken("--index", toy.add(tmp_path / str(size), toy.samples(size)), *publish)
        for size in (100, 110)
    )
    assert Snapshot(tmp_path / "served").info.tokens == second.info.tokens
    assert first.space == second.space
    taken("--index", tmp_path / "110", "--out", tmp_path / "aside", "--min-count", 9, *publish)
    assert Snapshot(tmp_path / "served").info.options.min_count == 5


def test_new_index_takes_the_ranks_of_the_served_space_unless_others_are_given(tmp_path):
    def merged(number, *options):
        index = Index(tmp_path / f"merged-{number}")
        index.put(dict(enumerate(toy.samples(100 + number))))
        return taken("--index", index.path, *options)

    served = tmp_path / "served"
    first = merged(0, "--publish-to", served, "--rank", 8, "--document-rank", 6)
    assert merged(1, "--publish-to", served).space == first.space
    assert merged(2, "--out", served / "snapshots/000009-20300101T000000Z").space == first.space
    assert merged(3, "--publish-to", served, "--document-rank", 5).space != first.space


def test_what_was_published_leaves_once_all_text_is_deleted(tmp_path):
    index = Index(tmp_path / "index")
    index.put({"only": "one two " * 5})
    taken("--index", index.path, "--publish-to", tmp_path / "served")
    index.forget("only")
    with pytest.raises(EmptyIndex):
        taken("--index", index.path, "--publish-to", tmp_path / "served")
    assert not SnapshotStore(tmp_path / "served").names()
