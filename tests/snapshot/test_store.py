from datetime import UTC, datetime, timedelta

import pytest

from ri_stream.errors import SnapshotError
from ri_stream.snapshot.store import SnapshotStore
from tests.snapshot import toy

NOW = datetime(2030, 5, 20, 23, tzinfo=UTC)


def directory_with(index, hours_ago):
    directory = SnapshotStore(index)
    for hours in hours_ago:
        (directory.path / directory.next_name(NOW - timedelta(hours=hours))).mkdir(parents=True)
    return directory


def test_pruning_spares_the_newest_the_pinned_and_one_a_day_for_a_week(tmp_path):
    directory = directory_with(tmp_path, [300, 299, 200, 150, 149, 30, 29, 4, 3, 2, 1])
    names = directory.names()
    directory.pin(names[0])
    directory.pin(names[9])
    directory.prune(2, NOW)
    assert directory.names() == [names[at] for at in (0, 4, 6, 8, 9, 10)]
    directory.unpin(names[0])
    assert directory.prune(2, NOW) == [names[0]]
    assert not list(directory.path.glob(".pruned*"))


def test_on_a_quiet_source_only_the_newest_outlives_a_week(tmp_path):
    directory = directory_with(tmp_path, [203, 202, 201, 200])
    names = directory.names()
    assert directory.prune(10, NOW) == names[:-1]
    directory.pin(directory_with(tmp_path, [199]).newest().name)
    assert directory.prune(10, NOW) == names[-1:]


def test_withdrawn_snapshots_are_not_served_and_their_numbers_are_not_used_again(tmp_path):
    directory = directory_with(tmp_path, [3, 2, 1])
    names = directory.names()
    directory.pin(names[0])
    directory.withdraw()
    assert (directory.newest(), directory.served()) == (None, [])
    assert directory.prune(10, NOW) == names[1:]
    assert directory_with(tmp_path, [0]).newest().name.startswith("000004-")


def test_newest_is_the_last_taken_even_if_the_clock_was_set_back(tmp_path):
    directory = directory_with(tmp_path, [1, 500])
    assert directory.newest().name.startswith("000002-")
    directory.prune(0, NOW)
    assert directory.newest().name.startswith("000002-")


def test_snapshot_taken_by_hand_is_never_pruned(tmp_path):
    index = toy.add(tmp_path / "index", toy.samples(50))
    taken = [toy.take(index, by_hand=by_hand).name for by_hand in (True, False, False)]
    assert SnapshotStore(index).prune(1, datetime.now(UTC) + timedelta(days=30)) == [taken[1]]


def test_scores_are_kept_until_their_snapshot_goes(tmp_path):
    directory = directory_with(tmp_path, [2, 1])
    old = directory.names()[0]
    directory.save_scores(old, [{"name": "men", "score": 0.5}])
    assert directory.load_scores(old) == [{"name": "men", "score": 0.5}]
    directory.prune(1, NOW)
    assert directory.load_scores(old) == []


@pytest.mark.parametrize("name", ["..", ".notes", "", "000009-20300101T000000Z"])
def test_only_a_kept_snapshots_name_resolves(tmp_path, name):
    with pytest.raises(SnapshotError, match="no snapshot"):
        directory_with(tmp_path, [1]).resolve(name)


def test_scratch_is_cleared_unless_a_snapshot_is_being_made(tmp_path):
    directory = SnapshotStore(tmp_path)
    with directory.lock():
        directory.scratch.mkdir()
        directory.clear_scratch()
        assert directory.scratch.exists()
    directory.clear_scratch()
    assert not directory.scratch.exists()
