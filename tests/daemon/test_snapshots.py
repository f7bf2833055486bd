import contextlib
import json
import os
import shutil
import subprocess
import time

import pytest

from ri_stream import Index
from ri_stream.delivery.metrics import SnapshotCollector
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.store import SnapshotStore
from tests.daemon.running import WORDS, Daemon, append, is_gone, pairs_file, sentences
from tests.support import cli


def await_a_skipped_run(daemon):
    daemon.reach("snapshot_current_timestamp_seconds", time.time())


def waits_for(daemon):
    return daemon.json("/v1/status")["daemon"]["snapshot_waits_for"]


def test_snapshots_follow_changes_and_only_changes_and_are_pruned(tmp_path):
    text = append(tmp_path / "a.txt", ["too few"])
    arguments = text, "--snapshot-every", "0.1s", "--keep-snapshots", 1
    with Daemon(tmp_path / "index", *arguments) as daemon:
        daemon.wait_for(lambda: "no word has been seen 5 times" in daemon.log)
        daemon.wait_for(lambda: "no word has been seen 5 times" in str(waits_for(daemon)))
        append(text, sentences(50))
        daemon.await_snapshots(1)
        await_a_skipped_run(daemon)
        first = daemon.snapshots.names()
        await_a_skipped_run(daemon)
        assert daemon.snapshots.names() == first and waits_for(daemon) == "new text"

        daemon.snapshots.pin(first[-1])
        for samples in (52, 53):
            append(text, ["more"])
            daemon.wait_for(lambda n=samples: Snapshot(daemon.snapshots.index).info.samples == n)
        await_a_skipped_run(daemon)
        pinned, *others = daemon.snapshots.names()
        assert pinned == first[-1] and len(others) == 1
        assert daemon.metric("snapshot_failures_total") == 0


@pytest.mark.slow
def test_young_index_gets_early_snapshots_and_a_restart_keeps_the_schedule(tmp_path):
    text = append(tmp_path / "a.txt", [])
    arguments = tmp_path / "index", text, "--snapshot-every", "1h"
    with Daemon(*arguments) as daemon:
        assert daemon.json("/v1/status")["daemon"]["next_snapshot_in"] == 0
        assert waits_for(daemon) == "text"
        append(text, sentences(50))
        daemon.await_snapshots(1)
        append(text, sentences(51))
        daemon.await_snapshots(2)
        assert len(daemon.json(f"/v1/similar?word={WORDS[0]}&n=3")) == 3
        movement = Snapshot(tmp_path / "index").info.movement
        assert daemon.metric("snapshot_movement_cosine") == movement.median_cosine
        daemon.stop()

    pairs = pairs_file(tmp_path)
    taken = daemon.snapshots.names()
    with Daemon(*arguments, "--eval", pairs) as daemon:
        daemon.reach("evaluation_score", -1)  # the snapshot is scored, and not taken again
        score = daemon.metric("evaluation_score")
        daemon.stop()

    with Daemon(*arguments, "--eval", pairs) as daemon:
        assert daemon.metric("evaluation_score") == score
        assert daemon.metric("snapshot_last_success_timestamp_seconds") > 0
        assert 3000 < daemon.json("/v1/status")["daemon"]["next_snapshot_in"] < 3600
    assert daemon.snapshots.names() == taken


@pytest.mark.slow
def test_end_of_standard_input_brings_a_snapshot_and_the_daemon_goes_on_serving(tmp_path):
    with Daemon(tmp_path / "index", "-", "--format", "text", stdin=subprocess.PIPE) as daemon:
        with daemon.process.stdin as pipe:
            print(*sentences(50), sep="\n", file=pipe, flush=True)
            daemon.await_snapshots(1)
            pipe.write("the end")
        daemon.await_snapshots(2)
        assert Snapshot(tmp_path / "index").info.samples == 51
        assert daemon.get("/healthz")[0] == 200
        daemon.stop()


def test_snapshot_process_that_dies_is_counted_cleared_and_tried_again(tmp_path):
    text = append(tmp_path / "a.txt", sentences(2000))
    with Daemon(tmp_path / "index", text, "--snapshot-every", "3s") as daemon:
        child = daemon.wait_for(lambda: daemon.child("take_snapshot"))
        child.suspend()
        daemon.wait_for(lambda: child.nice() == min(os.nice(0) + 10, 19))
        (daemon.snapshots.scratch / "left").mkdir(parents=True)
        child.kill()
        daemon.reach("snapshot_failures_total", 1, cause="killed")
        assert not (daemon.snapshots.scratch / "left").exists()
        daemon.wait_for(lambda: "signal 9" in daemon.log)
        daemon.await_snapshots(1)
        daemon.stop()


@pytest.mark.slow
def test_snapshot_process_that_hangs_is_killed_while_ingest_goes_on(tmp_path):
    text = append(tmp_path / "a.txt", sentences(50))
    arguments = text, "--snapshot-every", "0.1s", "--snapshot-timeout", "2s"
    (tmp_path / "index/snapshots").mkdir(parents=True)
    # Whoever holds this lock keeps every snapshot waiting.
    with (
        SnapshotStore(tmp_path / "index").lock(),
        Daemon(tmp_path / "index", *arguments) as daemon,
    ):
        child = daemon.wait_for(lambda: daemon.child("take_snapshot"))
        daemon.reach("snapshot_running", 1)
        append(text, sentences(50))
        daemon.reach("samples_total", 100)
        assert len(daemon.children()) <= 2  # HTTP and one snapshot, though many have been due
        daemon.reach("snapshot_failures_total", 1, cause="timeout")
        assert is_gone(child)
        daemon.stop()
    assert "--snapshot-timeout" in daemon.log


def flip_a_bit(snapshot):
    with (snapshot / "vectors.npy").open("r+b") as file:
        file.seek(200)
        byte = file.read(1)[0]
        file.seek(200)
        file.write(bytes([byte ^ 1]))


def test_damaged_or_removed_snapshot_is_made_again_while_the_source_is_quiet(tmp_path):
    def remove_all(snapshot):
        shutil.rmtree(snapshot.parent)

    index = tmp_path / "index"
    with Daemon(
        index, append(tmp_path / "a.txt", sentences(50)), "--snapshot-every", "1h"
    ) as daemon:
        daemon.await_snapshots(1)
        space = Snapshot(index).info.space
        for count, damage in enumerate([flip_a_bit, shutil.rmtree, remove_all], 2):
            damage(daemon.snapshots.newest())
            daemon.await_snapshots(count)
            Snapshot(index).verify()
            assert Snapshot(index).info.space == space
            assert daemon.get(f"/v1/similar?word={WORDS[0]}")[0] == 200
        assert daemon.metric("snapshot_failures_total") == 0
        daemon.stop()


def test_old_snapshots_are_pruned_while_the_source_is_quiet(tmp_path):
    text = append(tmp_path / "a.txt", sentences(50))
    with Daemon(tmp_path / "index", text, "--snapshot-every", "0.2s") as daemon:
        daemon.await_snapshots(1)
        await_a_skipped_run(daemon)
        names = daemon.snapshots.names()
        shutil.copytree(daemon.snapshots.newest(), tmp_path / "old")
        (tmp_path / "old").rename(daemon.snapshots.path / "000000-20200101T000000Z")
        daemon.wait_for(lambda: daemon.snapshots.names() == names)


def test_snapshot_by_hand_has_the_daemons_options_and_a_new_space_is_shown(tmp_path):
    index, text = tmp_path / "index", append(tmp_path / "a.txt", sentences(50))
    with Daemon(index, text, "--rank", 12) as daemon:
        daemon.await_snapshots(1)
        assert daemon.metric("snapshot_new_space_timestamp_seconds") == 0
        by_hand = Snapshot(cli("snapshot", "--index", index, "--new-space").stdout.strip())
        assert by_hand.vector_size == 12
        assert daemon.metric("snapshot_new_space_timestamp_seconds") > 0
        daemon.stop()
    assert daemon.snapshots.newest() == by_hand.path


def test_expiry_is_followed_by_a_snapshot_without_the_old_words(tmp_path):
    def send(day, lines, kind="post"):
        records = (
            {"id": f"{day} {at}", "text": line, "at": day, "kind": kind}
            for at, line in enumerate(lines)
        )
        append(text, map(json.dumps, records))

    index, text = tmp_path / "index", append(tmp_path / "a.jsonl", [])
    arguments = "--time-field", "at", "--retention", "10d", "--where", "kind=post"
    with Daemon(index, text, *arguments, "--snapshot-every", "1h") as daemon:
        send("2020-01-09", sentences(50))
        send("2020-01-01", [f"bygone {line}" for line in sentences(10)])
        daemon.wait_for(lambda: daemon.snapshots.newest() and "bygone" in Snapshot(index))
        send("2020-01-15", sentences(10))
        daemon.wait_for(lambda: "bygone" not in Snapshot(index))
        late = daemon.metric("records_late_total")
        send("2020-01-10", sentences(3))
        send("2020-01-02", sentences(2))
        send("2020-01-16", sentences(1), kind="like")
        daemon.reach("records_filtered_total", 1)
        expected = {"records_late_total": late + 3, "records_expired_total": 2}
        expected |= {"samples_expired_total": 10, "rejects_total": 0}
        expected |= {"period_oldest_timestamp_seconds": 1578528000}
        expected |= {"period_newest_timestamp_seconds": 1579046400}
        assert {name: daemon.metric(name) for name in expected} == expected
        daemon.stop()


def test_a_restored_index_is_ready_only_once_it_can_answer(tmp_path):
    text = append(tmp_path / "a.txt", sentences(50))
    index = Index(tmp_path / "index")
    index.ingest(text)
    with contextlib.ExitStack() as stack:
        with SnapshotStore(index.path).lock():
            daemon = stack.enter_context(Daemon(index.path, text))
            daemon.reach("snapshot_running", 1)
            status, body = daemon.get("/readyz")
            assert status == 503 and "no snapshot" in body
        daemon.wait_for(lambda: daemon.get("/readyz")[0] == 200)
        assert daemon.get(f"/v1/similar?word={WORDS[0]}")[0] == 200


@pytest.mark.parametrize("has_ids", [False, True])
def test_a_new_text_space_is_shown_and_a_lasting_one_is_not(tmp_path, has_ids):
    index = Index(tmp_path / "index")

    def new_space_at():
        metrics = {each.name: each for each in SnapshotCollector(index.path).collect()}
        return metrics["ri_stream_snapshot_new_space_timestamp_seconds"].samples[0].value

    for count in 200, 220:
        if has_ids:
            index.put(enumerate(sentences(count)))
        else:
            index.add(sentences(count))
        before = index.snapshot()
    assert new_space_at() == 0
    if has_ids:
        after = index.snapshot(document_rank=8)
        assert after.text_space != before.text_space
        assert new_space_at() > 0
