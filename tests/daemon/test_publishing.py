import json
import time

import pytest

from ri_stream import Index, Snapshot
from ri_stream.errors import SnapshotError
from ri_stream.snapshot.store import SnapshotStore
from tests.broker import Broker
from tests.daemon.running import WORDS, Daemon, append, sentences
from tests.delivery.growing import differences, table
from tests.support import cli


@pytest.mark.slow
def test_deleting_every_document_empties_the_api_the_topic_and_the_copy(broker, tmp_path):
    def documents(lines):
        return [json.dumps({"id": at, "text": line}) for at, line in enumerate(lines)]

    index, out = tmp_path / "index", tmp_path / "out"
    topic = broker.create_topic(cleanup_policy="compact")
    text = append(tmp_path / "a.jsonl", documents(sentences(50)))
    publishing = "-b", broker.address, "--publish-topic", topic, "--publish-to", out
    with Daemon(index, text, "--id-field", "id", *publishing) as daemon:
        daemon.reach("published_records_total", len(WORDS), kind="vector")
        daemon.reach("publish_to_duration_seconds_count", 1)
        assert not differences(table(broker, topic), out)

        append(text, documents([None] * 50))
        daemon.reach("published_records_total", len(WORDS), kind="tombstone")
        daemon.reach("publish_to_duration_seconds_count", 2)
        assert not table(broker, topic) and not SnapshotStore(out).names()
        assert daemon.get(f"/v1/similar?word={WORDS[0]}")[0] == 503
        assert daemon.metric("snapshot_words") == 0 and not daemon.snapshots.names()

        append(text, documents(sentences(50, seed=1)))
        daemon.reach("published_records_total", 2 * len(WORDS), kind="vector")
        assert not differences(table(broker, topic), index)
        daemon.stop()
    assert "error" not in daemon.log and "group_id" not in daemon.log


def test_new_and_empty_index_leaves_what_was_published(tmp_path):
    text, out = append(tmp_path / "a.txt", sentences(50)), tmp_path / "out"
    cli("ingest", "--index", tmp_path / "lost", text)
    cli("snapshot", "--index", tmp_path / "lost", "--publish-to", out)
    arguments = append(tmp_path / "b.txt", ["too few"]), "--snapshot-every", "0.1s"
    with Daemon(tmp_path / "new", *arguments, "--publish-to", out) as daemon:
        daemon.wait_for(lambda: "no word has been seen" in daemon.log)
        for job in "snapshot", "publish_to":
            daemon.reach(f"{job}_current_timestamp_seconds", time.time())
    assert len(SnapshotStore(out).names()) == 1


def test_source_topic_cannot_take_the_vectors(broker, tmp_path):
    arguments = "-b", broker.address, "-t", "text", "--format", "text", "--publish-topic", "text"
    assert "of its own" in cli("run", "--index", tmp_path / "index", *arguments, status=2).stderr


@pytest.mark.slow
def test_missing_broker_holds_up_neither_ingest_nor_snapshots_and_is_caught_up_with(tmp_path):
    index, text = tmp_path / "index", append(tmp_path / "a.txt", sentences(50))
    broker = Broker()
    arguments = ["-b", broker.address, "--broker-timeout", "3s", "--publish-topic", "vectors"]
    arguments += ["--publish-to", tmp_path / "out", "--snapshot-every", "2s"]
    with Daemon(index, text, *arguments) as daemon:
        daemon.reach("publish_topic_failures_total", 1, cause="error")
        assert "--publish-topic" in daemon.json("/v1/status")["daemon"]["warnings"][0]
        append(text, sentences(50, seed=1))
        daemon.reach("publish_to_duration_seconds_count", 2)
        assert daemon.metric("samples_total") == 100 and daemon.get("/readyz")[0] == 200
        with broker:
            daemon.reach("publish_topic_current_timestamp_seconds", time.time())
            assert not differences(table(broker, "vectors"), index)
            assert not daemon.json("/v1/status")["daemon"]["warnings"]
            daemon.stop()


def test_a_new_index_continues_the_published_space_and_the_one_before_then_stops(tmp_path):
    text, out = append(tmp_path / "a.txt", sentences(50)), tmp_path / "out"
    first = Index(tmp_path / "first")
    first.ingest(text)
    published = first.snapshot(rank=16, publish_to=out)
    with Daemon(tmp_path / "second", text, "--publish-to", out) as daemon:
        daemon.reach("publish_to_duration_seconds_count", 1)
    continued = Snapshot(out)
    assert continued.info.index != published.info.index
    assert (continued.space, continued.info.rank) == (published.space, 16)
    with Daemon(first.path, text, "--publish-to", out) as daemon:
        assert daemon.ended() == 1 and "--take-over" in daemon.log
    assert Snapshot(out).name == continued.name


@pytest.mark.parametrize("is_withdrawn", [True, False])
def test_text_that_was_deleted_while_no_daemon_ran_is_unpublished_at_once(tmp_path, is_withdrawn):
    index, out = Index(tmp_path / "index"), tmp_path / "out"
    index.put(enumerate(sentences(50)))
    index.snapshot(publish_to=out)
    index.forget(*range(50))
    if is_withdrawn:
        with pytest.raises(SnapshotError):
            index.snapshot()
    with Daemon(index.path, append(tmp_path / "a.txt", []), "--publish-to", out) as daemon:
        daemon.wait_for(lambda: not SnapshotStore(out).names())
