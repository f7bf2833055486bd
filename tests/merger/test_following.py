"""What the merger does and says when a shard is in trouble, and what a hand-over costs."""

import random
import shutil
import time

import pytest

from ri_stream.delivery.backups import ForeignBackup
from ri_stream.delivery.handover import heartbeats, schedule, sender
from ri_stream.delivery.location import parse_location
from ri_stream.index.index import Index
from ri_stream.sources.s3.client import ObjectInfo
from ri_stream.store import outbox, replay
from ri_stream.store.ids import Shard
from ri_stream.store.policy import StorageOptions
from ri_stream.store.writer import Writer
from tests.store.helpers import DAY, command, samples, status, texts_of


def increments(cluster, name="shard-0-of-2"):
    return sorted((cluster.location / ".increments" / name).iterdir())


def sentences_of(merger):
    return " ".join(text for each in merger.follower.reports for text in each.problems.values())


def test_hand_over_holds_only_what_is_new_and_the_merger_merges_only_once(cluster):
    choose = random.Random(0)
    cluster.topics.add(0, *(f"w{choose.random()} x{choose.random()}" for _ in range(500)))
    first, _, merger = cluster.start()
    full = first.sender.target.resolve()
    with merger.writer.store.read() as state:
        point = state.change_point

    cluster.topics.put(0, "new", "a new document")
    cluster.settle()
    assert cluster.is_exact and merger.problems == {}
    assert first.sender.target.resolve() == full and merger.follower.resyncs == 1
    assert increments(cluster)[-1].stat().st_size < 1000 < increments(cluster)[0].stat().st_size
    with merger.writer.store.read() as state:
        assert list(state.changes_since(point).ids) == ["new"]
        assert state.document("new").text == b"a new document"

    before = increments(cluster)
    cluster.settle()
    assert increments(cluster) == before


def test_delete_in_one_shard_removes_the_document_of_another(cluster):
    _, _, merger = cluster.start()
    cluster.topics.put(1, "first-0", None)
    cluster.settle()
    assert sorted(texts_of(merger.writer.store.path)) == ["first-1", "first-2", "first-3"]
    cluster.topics.truncate(0)
    cluster.settle()
    assert texts_of(merger.writer.store.path) == {} and cluster.is_exact


def test_retention_of_the_shards_expires_the_text_of_a_quiet_one(cluster):
    cluster.settings = {"period": "day"}
    cluster.storage = StorageOptions("2d")
    _, _, merger = cluster.start()
    cluster.topics.today = 10
    cluster.topics.add(0, *["much later"] * 60)
    cluster.settle()
    found = status(merger.writer.store.path)
    assert (found["samples"], found["documents"]) == (60, 0)
    with merger.writer.store.read() as state:
        assert state.retention == 2 * DAY
    assert cluster.is_exact


def test_missing_shard_is_named_and_joins_when_it_comes(cluster):
    cluster.topics.add(0, "one shard")
    cluster.topics.add(1, "the other shard")
    cluster.start_shard("0/2")
    merger = cluster.start_merger()
    cluster.settle()
    assert merger.problems == {"1/2": {"missing"}}
    assert merger.writer.store.status()["samples"] == 1

    cluster.start_shard("1/2")
    cluster.settle()
    assert merger.problems == {} and cluster.is_exact


def test_late_shard_is_named_and_the_others_go_on(cluster, monkeypatch):
    first, second, merger = cluster.start()
    second.stop()
    cluster.topics.add(0, "more text")
    cluster.settle()
    assert merger.problems == {"1/2": {"late"}} and cluster.is_exact

    cluster.start_shard("1/2", second.path)
    cluster.settle()
    assert merger.problems == {} and merger.follower.resyncs == 1

    first.sender.hand_over("The broker does not answer.")
    merger.catch_up()
    assert merger.problems == {"0/2": {"late"}} and "broker" in sentences_of(merger)

    monkeypatch.setattr(heartbeats, "LATE_INTERVALS", -1)
    merger.catch_up()
    assert merger.problems == {"0/2": {"late"}, "1/2": {"late"}}


def test_shard_restored_from_its_backup_is_named_and_needs_no_new_merge(cluster):
    first, _, merger = cluster.start()
    cluster.topics.add(0, "handed over")
    cluster.settle()
    cluster.topics.add(0, "lost with the disk")
    first.read()
    first.kill()
    cluster.start_shard("0/2", cluster.restored(first))
    cluster.settle()
    assert merger.problems == {"0/2": {"restored"}}
    assert cluster.is_exact and merger.follower.resyncs == 1


def test_merger_never_goes_back_to_an_older_copy_of_a_shard(cluster):
    first, _, merger = cluster.start()
    older = first.copy()
    cluster.topics.add(0, "counted once")
    cluster.settle()
    first.kill()

    cluster.start_shard("0/2", older).hand_over()
    merger.catch_up()
    assert merger.problems == {"0/2": {"restored", "out_of_sync"}}
    assert "waits until it has read them again" in sentences_of(merger) and cluster.is_exact

    cluster.topics.add(0, "and a new one")
    cluster.settle()
    assert merger.problems == {"0/2": {"restored"}} and cluster.is_exact


def test_shard_that_runs_twice_is_named_and_counted_once(cluster):
    first, _, merger = cluster.start()
    twin = cluster.start_shard("0/2", first.copy())
    for number in range(4):
        cluster.topics.add(0, f"read by both, {number}")
        cluster.settle()
        assert cluster.is_exact
    assert "duplicate" in merger.problems["0/2"] and first.hand_over().rivals

    first.stop()
    cluster.topics.add(0, "read by the twin")
    cluster.settle()
    assert "duplicate" not in merger.problems["0/2"] and cluster.is_exact
    assert not twin.hand_over().rivals


def test_shard_with_a_new_index_is_refused_and_named(cluster):
    _, _, merger = cluster.start()
    empty = cluster.start_shard("0/2")
    empty.read()
    with pytest.raises(ForeignBackup):
        empty.hand_over()
    empty.kill()
    cluster.settle()
    assert merger.problems == {"0/2": {"duplicate"}} and cluster.is_exact


@pytest.mark.parametrize("harm", ["damaged", "removed"])
def test_lost_increment_is_never_skipped_and_a_full_backup_repairs_it(cluster, harm, monkeypatch):
    first, _, merger = cluster.start()
    before = merger.digest
    for text in "in the lost increment", "after it":
        cluster.topics.add(0, text)
        first.read()
        first.hand_over()
    lost = increments(cluster)[-2]
    if harm == "damaged":
        content = bytearray(lost.read_bytes())
        content[-1] ^= 1
        lost.write_bytes(content)
    else:
        lost.unlink()
    merger.catch_up()
    assert merger.problems == {"0/2": {"out_of_sync"}} and merger.digest == before

    # The shard makes one by itself, once it sees that an increment is gone.
    lost.unlink(missing_ok=True)
    monkeypatch.setattr(sender, "LISTING_SECONDS", 0)
    cluster.settle()
    assert merger.problems == {} and cluster.is_exact


def test_increment_that_is_given_twice_is_refused_by_the_ledger(cluster):
    first, _, merger = cluster.start()
    cluster.topics.add(0, "once")
    first.read()
    with first.writer.store.read() as state:
        unsent = outbox.unsent(state.txn, until=100, enough_bytes=1 << 20)
    cluster.settle()
    commits = [outbox.decode(commit) for commit in unsent.commits]
    with pytest.raises(
        replay.NotContiguous, match="from offset 1, but the index has counted it up"
    ):
        replay.follow(merger.writer, Shard(0, 2), commits, unsent.end)
    assert cluster.is_exact


def test_change_to_a_stopped_shard_reaches_the_merger_by_a_full_backup(cluster):
    first, _, merger = cluster.start()
    first.stop()
    with Writer(first.path, storage=StorageOptions(keep_text=False)) as writer:
        writer.commit([samples("text from a file")])
    cluster.start_shard("0/2", first.path)
    cluster.settle()
    whole = Index.merge([shard.path for shard in cluster.shards], cluster.new_path())
    assert merger.digest == status(whole.path)["digest"] and merger.problems == {}
    with merger.writer.store.read() as state:
        assert state.document("first-0").text is None


def test_outbox_that_overflows_is_replaced_by_a_full_backup(cluster, monkeypatch):
    _, _, merger = cluster.start()
    monkeypatch.setattr(outbox, "MAX_OUTBOX_BYTES", 10)
    cluster.topics.add(0, "more than the outbox takes")
    cluster.settle()
    assert cluster.is_exact and merger.follower.resyncs == 2


def test_merger_follows_a_change_of_the_number_of_shards(cluster):
    first, second, merger = cluster.start()
    first.stop()
    second.stop()
    whole = Index.merge([first.path, second.path], cluster.new_path())
    parts = whole.split(3, cluster.new_path())
    for partition in range(3):
        cluster.topics.add(partition, "after the split")
    cluster.start_shard("0/3", parts[0].path)
    cluster.settle()
    assert merger.problems == {"0/2": {"late"}, "1/2": {"late"}, "0/3": {"ignored"}}

    cluster.start_shard("1/3", parts[1].path)
    cluster.start_shard("2/3", parts[2].path)
    cluster.settle()
    assert merger.problems == {} and cluster.is_exact


def test_shard_with_other_settings_is_named_and_left_out(cluster):
    cluster.topics.add(0, "one shard")
    cluster.start_shard("0/2")
    merger = cluster.start_merger()
    cluster.settle()
    cluster.settings = {"preset": "samples"}
    cluster.start_shard("1/2")
    cluster.settings = {}
    cluster.topics.add(0, "it goes on")
    cluster.settle()
    assert merger.problems == {"1/2": {"out_of_sync"}} and "settings" in sentences_of(merger)
    assert cluster.is_exact


def test_index_with_text_of_its_own_is_not_overwritten(cluster):
    with Writer(cluster.folder / "merger") as writer:
        writer.commit([samples("this exists nowhere else")])
    _, _, merger = cluster.start()
    assert merger.writer.store.status()["samples"] == 1
    assert "holds text that the shards' backups lack" in sentences_of(merger)


def test_commands_apply_the_increments_of_a_backup_but_not_of_a_shard_copied_from_it(cluster):
    first, second, _ = cluster.start()
    copied = shutil.copytree(first.sender.target, cluster.new_path())
    cluster.topics.add(0, "only in an increment")
    cluster.settle()
    command("merge", first.sender.target, second.sender.target, cluster.folder / "whole")
    assert status(cluster.folder / "whole")["digest"] == cluster.expected()["digest"]

    first.kill()
    cluster.start_shard("0/2", copied).read()
    command("backup", copied, cluster.folder / "copy")
    assert status(cluster.folder / "copy")["digest"] == status(copied)["digest"]


def test_full_backup_is_due_when_its_increments_cost_as_much_or_it_is_old():
    one = ObjectInfo("a", 1 << 20, time.time_ns(), "")
    assert not schedule.is_full_due(10 << 20, 0, [one] * 9)
    assert schedule.is_full_due(10 << 20, 0, [one] * 10)
    assert schedule.is_full_due(10 << 20, schedule.MAX_AGE_SECONDS, [one])
    assert not schedule.is_full_due(10 << 20, schedule.MAX_AGE_SECONDS, [])


def test_old_increments_leave_once_a_full_backup_holds_them(cluster, monkeypatch):
    first, _, _ = cluster.start()
    cluster.topics.add(0, "before the full backup")
    cluster.settle()
    first.back_up_in_full()
    cluster.topics.add(0, "after it")
    first.read()
    monkeypatch.setattr(schedule, "MAX_AGE_SECONDS", 0)
    monkeypatch.setattr(sender, "LISTING_SECONDS", 0)
    cluster.settle()
    assert len(increments(cluster)) == 1 and cluster.is_exact
    assert status(cluster.restored(first))["digest"] == status(first.path)["digest"]


@pytest.mark.slow
def test_bucket_carries_increments_restores_and_new_merges(cluster, s3):
    cluster.location = parse_location(f"s3://{s3.create_bucket()}/backups")
    first, _, merger = cluster.start()
    older = first.copy()
    cluster.topics.put(0, "first-1", "replaced from the other shard")
    cluster.settle()
    assert cluster.is_exact and merger.follower.resyncs == 1
    assert status(cluster.restored(first))["digest"] == status(first.path)["digest"]

    first.kill()
    cluster.start_shard("0/2", older)
    cluster.topics.add(0, "after the restore")
    deadline = time.monotonic() + 60
    # A bucket's times are whole seconds, so the two branches may look equally new at first.
    while not cluster.is_exact:
        assert time.monotonic() < deadline, sentences_of(merger)
        cluster.settle()
