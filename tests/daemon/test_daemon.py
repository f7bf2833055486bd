import json
import math
import re
import shutil
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest

from ri_stream.daemon.status import STALL_SECONDS, IngestStatus
from ri_stream.store.writer import Writer
from tests.daemon.running import (
    WORDS,
    Daemon,
    append,
    clean_digest,
    digest,
    from_kafka,
    is_gone,
    pairs_file,
    sentences,
)
from tests.support import cli

NO_SNAPSHOTS = "--snapshot-every", 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_signal_commits_stops_the_children_and_exits_0(tmp_path, number):
    lines = sentences(100)
    with Daemon(tmp_path / "index", append(tmp_path / "a.txt", lines)) as daemon:
        daemon.wait_for(lambda: daemon.child("take_snapshot")).suspend()
        children = daemon.children()
        daemon.process.send_signal(number)
        assert daemon.ended() == 0
    assert len(children) == 2 and all(map(is_gone, children))
    assert "error" not in daemon.log
    assert digest(tmp_path / "index") == clean_digest(tmp_path, lines)


def test_metrics_are_there_from_the_start_follow_the_index_and_are_documented(
    tmp_path, pytestconfig
):
    def series():
        return {(sample.name, str(sample.labels)) for sample in daemon.samples()}

    text = append(tmp_path / "a.jsonl", [])
    pairs = pairs_file(tmp_path)
    arguments = text, "--skip-bad-records", "--eval", pairs, "--log-format", "json"
    with Daemon(tmp_path / "index", *arguments) as daemon:
        at_first = series()
        assert daemon.metric("samples_total") == 0 and math.isnan(daemon.metric("evaluation_score"))
        append(text, ["{broken", *(json.dumps({"text": line}) for line in sentences(100))])
        daemon.await_snapshots(1)
        daemon.reach("vocabulary_words", len(WORDS))
        daemon.reach("evaluation_score", -1)

        assert series() == at_first
        expected = {"samples_total": 100, "tokens_total": 1000, "rejects_total": 1}
        expected |= {"snapshot_words": len(WORDS), "evaluation_coverage_ratio": 0.9, "source_up": 1}
        assert {name: daemon.metric(name) for name in expected} == expected
        assert daemon.metric("rejects_total", reason="json") == 1
        assert daemon.metric("store_size_bytes") == (tmp_path / "index/data.mdb").stat().st_size
        assert daemon.metric("commit_last_success_timestamp_seconds") > 0
        (saved,) = daemon.snapshots.load_scores(daemon.snapshots.newest().name)
        assert daemon.metric("evaluation_score", name="pairs", kind="similarity") == saved["score"]
        assert daemon.get("/healthz") == daemon.get("/readyz") == (200, "ok\n")
        exposed = daemon.get("/metrics")[1]
        subprocess.run(["promtool", "check", "metrics"], input=exposed, text=True, check=True)
        daemon.stop()

    messages = [json.loads(line)["message"] for line in daemon.log.splitlines()]
    assert any(f"scores {saved['score']:.3f} on pairs" in message for message in messages)
    assert f"ri-stream {version('ri-stream')}" in messages[0] and "a.jsonl" in messages[0]
    assert str(tmp_path / "index") in messages[0] and "preset=wide" in messages[1]
    assert "snapshot-every=600s" in messages[2] and "min-count=5" in messages[2]
    assert re.search(rf'^ri_stream_build_info{{.*version="{version("ri-stream")}"', exposed, re.M)
    manual = (pytestconfig.rootpath / "docs/operating.md").read_text()
    names = re.findall(r"^# TYPE ri_stream_(?!process_)(\w+)", exposed, re.MULTILINE)
    listed = re.search(r"The jobs are (.*?)\.", manual, re.DOTALL)[1]
    jobs = [*re.findall(r"`(\w+)`", listed), "commit", "fold"]
    manual += "".join(manual.replace("`JOB_", f"`{job}_") for job in jobs)
    assert len(names) > 20 and [name for name in names if f"`{name}`" not in manual] == []


def test_http_process_that_dies_is_replaced_on_the_same_port(tmp_path):
    with Daemon(tmp_path / "index", append(tmp_path / "a.txt", []), *NO_SNAPSHOTS) as daemon:
        descriptors = daemon.metric("process_open_fds")
        first = daemon.child("ri_stream.http")
        first.kill()
        daemon.wait_for(lambda: is_gone(first))
        assert daemon.metric("http_restarts_total") == 1
        daemon.wait_for(lambda: daemon.metric("process_open_fds") <= descriptors)
        daemon.stop()
    assert "The HTTP process was ended by signal 9" in daemon.log


def test_http_process_watches_its_parent_before_it_loads_anything_slow():
    """It holds the port, so until then a daemon that was killed cannot be started again."""
    code = "import sys, ri_stream.http.__main__; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "uvicorn", "fastapi", "pydantic"} & set(loaded)


def test_second_daemon_is_refused_and_the_first_goes_on(tmp_path):
    index, text = tmp_path / "index", append(tmp_path / "a.txt", sentences(5))
    with Daemon(index, text, *NO_SNAPSHOTS) as daemon:
        address = daemon.url.removeprefix("http://")
        refusal = cli("run", "--index", index, text, "--listen", address, status=1)
        assert "already writing" in refusal.stderr
        append(text, sentences(5))
        daemon.reach("samples_total", 10)
        daemon.stop()
    assert digest(index) == clean_digest(tmp_path, sentences(5) * 2)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--eval", "missing.tsv"], 1, "missing.tsv"),
        (["--eval", "pairs.tsv", "--eval", "pairs.tsv"], 2, "same name"),
        (["--backup-to", "somewhere"], 2, "--backup-every"),
        (["--backup-to", "gs://b/x", "--backup-every", "1h"], 2, "s3://BUCKET"),
        (["--publish-to", "out", "--snapshot-every", "0"], 2, "needs snapshots"),
    ],
)
def test_wrong_options_are_refused_before_an_index_is_made(tmp_path, arguments, status, cause):
    append(tmp_path / "pairs.tsv", ["a\tb\t1", "a\tc\t2"])
    done = cli("run", "--index", "index", "-", *arguments, status=status, cwd=tmp_path, input="")
    assert cause in done.stderr
    assert not (tmp_path / "index").exists()


def test_daemon_is_ready_once_ingest_runs_and_dead_when_it_has_long_been_stuck(tmp_path):
    with Writer(tmp_path / "index") as writer:
        status = IngestStatus(writer.store)
        assert status.why_not_ready and not status.why_not_alive
        status.record_iteration(has_batches=False)
        assert not status.why_not_ready
        status.iterated_at -= STALL_SECONDS + 1
        assert status.stalled_seconds > STALL_SECONDS
        assert "stuck for 30" in status.why_not_alive and status.why_not_ready


@pytest.mark.parametrize("source", ["a.txt", "-"], ids=["quiet", "ended"])
def test_daemon_whose_index_is_removed_stops_and_says_so(tmp_path, source):
    append(tmp_path / "a.txt", sentences(5))
    arguments = tmp_path / "index", source, "--format", "text", *NO_SNAPSHOTS
    with Daemon(*arguments, cwd=tmp_path, stdin=subprocess.DEVNULL) as daemon:
        daemon.reach("source_up", 1)
        shutil.rmtree(tmp_path / "index")
        assert daemon.ended() == 1
    assert "removed" in daemon.log.splitlines()[-1] and "is committed" not in daemon.log
    assert not (tmp_path / "index").exists()


def test_edited_file_is_set_aside_and_shown_while_the_others_are_read(tmp_path):
    (folder := tmp_path / "text").mkdir()
    edited = append(folder / "a.txt", sentences(5))
    with Daemon(tmp_path / "index", folder, *NO_SNAPSHOTS) as daemon:
        daemon.reach("samples_total", 5)
        edited.write_text("\n".join([*sentences(2), "an edited line", *sentences(5)[3:], ""]))
        daemon.reach("files_set_aside", 1)
        append(folder / "b.txt", sentences(3, seed=1))
        daemon.reach("samples_total", 8)
        (warning,) = daemon.json("/v1/status")["daemon"]["warnings"]
        assert "1 file is set aside" in warning and daemon.get("/readyz")[0] == 200
        daemon.stop()
    assert "a.txt" in daemon.log


@pytest.mark.slow
def test_log_and_command_lines_of_the_children_hold_no_secret(broker, tmp_path):
    secret, topic = "only-the-operator-knows-this", broker.create_topic()
    # The broker has no SASL, so logging in fails, and its errors are seen too.
    client = ["security.protocol=sasl_plaintext", "sasl.mechanism=PLAIN", "sasl.username=me"]
    properties = append(tmp_path / "client.properties", client)
    arguments = [append(tmp_path / "a.txt", sentences(50)), "-b", broker.address, "-F", properties]
    arguments += ["-X", f"sasl.password={secret}", "--publish-topic", topic, "--broker-timeout", 1]
    with Daemon(tmp_path / "index", *arguments, env={"RI_STREAM_TOKEN": secret}) as daemon:
        publisher = daemon.wait_for(lambda: daemon.child("jobs.publish"))
        assert secret not in " ".join(publisher.cmdline() + daemon.child("http").cmdline())
        daemon.reach("publish_topic_failures_total", 1)
        assert secret not in daemon.get("/metrics")[1] + daemon.get("/v1/status", secret)[1]
        daemon.stop()
    assert f"publish-topic={topic}" in daemon.log and secret not in daemon.log


def test_lag_is_labelled_by_topic_when_there_are_several(broker, tmp_path):
    topics = [broker.create_topic(), broker.create_topic()]
    for topic in topics:
        broker.send(topic, sentences(5))
    arguments = *from_kafka(broker, topics[0]), "-t", topics[1], *NO_SNAPSHOTS
    with Daemon(tmp_path / "index", *arguments) as daemon:
        daemon.reach("samples_total", 10)
        lags = [each.labels for each in daemon.samples() if each.name == "ri_stream_lag_records"]
    assert lags == [{"topic": topic, "partition": "0"} for topic in sorted(topics)]
