import shutil
import threading
import time
from types import SimpleNamespace

import pytest

from ri_stream.daemon.daemon import in_background
from ri_stream.daemon.jobs.handover import HandOverJob
from ri_stream.daemon.metrics import Metrics
from ri_stream.daemon.options import DaemonOptions
from ri_stream.daemon.status import IngestStatus
from ri_stream.delivery.handover.heartbeats import HeartbeatWatcher
from ri_stream.delivery.handover.storage import LocalStorage
from ri_stream.sources.protocol import SourceStatus
from ri_stream.store.ids import Shard
from ri_stream.store.writer import Writer
from tests.daemon.running import Daemon, append, clean_digest, digest, from_kafka, sentences
from tests.support import cli, wait_for


@pytest.mark.slow
def test_damaged_or_removed_backup_is_made_again_and_old_ones_leave_on_a_quiet_source(tmp_path):
    def flip_bits(link):
        content = (link / "data.mdb").read_bytes()
        assert b"kaan" in content
        (link / "data.mdb").write_bytes(content.replace(b"kaan", b"jaan"))

    def remove_its_target(link):
        shutil.rmtree(link.resolve())

    def remove_all(link):
        shutil.rmtree(link.parent)

    def settle():
        for _ in range(2):
            daemon.reach("backup_current_timestamp_seconds", time.time())

    index, link = tmp_path / "index", tmp_path / "index/backups/latest"
    arguments = append(tmp_path / "a.txt", sentences(50)), "--snapshot-every", 0
    with Daemon(index, *arguments, "--backup-every", "0.2s") as daemon:
        daemon.reach("samples_total", 50)
        settle()
        for damage in flip_bits, remove_its_target, remove_all:
            count = daemon.metric("backup_duration_seconds_count")
            damage(link)
            daemon.reach("backup_duration_seconds_count", count + 1)
            settle()
            assert list(link.resolve().parent.iterdir()) == [link.resolve()]
            assert digest(link) == digest(index)
        assert daemon.metric("backup_failures_total") == 0
        daemon.stop()


@pytest.fixture(params=["directory", "bucket"])
def backups(request, tmp_path):
    if request.param == "bucket":
        return f"s3://{request.getfixturevalue('s3').create_bucket()}/backups"
    return tmp_path / "backups"


@pytest.mark.slow
def test_daemon_that_lost_its_index_is_refused_and_once_restored_catches_up(
    broker, backups, tmp_path
):
    index, topic, lines = tmp_path / "index", broker.create_topic(2), sentences(200)
    arguments = [*from_kafka(broker, topic), "--snapshot-every", 0]
    arguments += ["--backup-every", "0.2s", "--backup-to", backups]
    broker.send(topic, lines[:100])
    with Daemon(index, *arguments) as daemon:
        daemon.reach("samples_total", 100)
        daemon.reach("backup_current_timestamp_seconds", time.time())
        daemon.stop()
    broker.send(topic, lines[100:])
    shutil.rmtree(index)
    with Daemon(index, *arguments) as daemon:
        assert daemon.ended() == 1 and "would be replaced" in daemon.log

    shutil.rmtree(index)
    cli("backup", "--index", f"{backups}/latest", index)
    assert digest(index) == clean_digest(tmp_path / "half", lines[:100])
    with Daemon(index, *arguments) as daemon:
        daemon.reach("samples_total", 200)
        daemon.stop()
    assert digest(index) == clean_digest(tmp_path, lines)


def test_a_shard_reports_its_source_as_soon_as_that_changes_but_not_while_it_starts(
    tmp_path, monkeypatch
):
    def problems():
        watcher.refresh()
        return [each.heartbeat.problem for each in watcher.daemons(shard)]

    monkeypatch.setattr("ri_stream.daemon.jobs.handover.CONNECT_SECONDS", 3600)
    shard = Shard(0, 1)
    watcher = HeartbeatWatcher(LocalStorage(tmp_path / "backups"))
    options = DaemonOptions(backup_every=3600, backup_to=tmp_path / "backups")
    with Writer(tmp_path / "index") as writer:
        status = IngestStatus(writer.store)
        status.source = SimpleNamespace(status=SourceStatus("connecting"))
        job = HandOverJob(writer, shard, options, status, Metrics(status))
        with in_background([job.run], threading.Event()):
            time.sleep(0.2)
            assert problems() == []
            for problem in "", "the broker is away", "":
                status.source.status = SourceStatus(problem)
                wait_for(lambda problem=problem: problems() == [problem])
