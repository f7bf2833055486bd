"""Writes to a real daemon."""

import contextlib
import subprocess

import pytest
from click.testing import CliRunner

import ri_stream
from ri_stream.cli.main import group
from ri_stream.errors import UsageError
from ri_stream.store.model import Batch
from ri_stream.store.writer import Writer
from ri_stream.writes.kept_fields import choose_kept_fields
from tests.broker import free_ports
from tests.daemon.running import Daemon, sentences
from tests.writes.clients import Poster
from tests.writes.in_process import stored, texts
from tests.writes.trial import kill_trial


def test_a_daemon_without_a_source_learns_from_what_is_posted(tmp_path):
    index = tmp_path / "index"
    documents = [
        {"id": number, "text": text, "country": "fr"} for number, text in enumerate(sentences(200))
    ]
    with (
        Daemon(index, "--keep-field", "country", "--id-field", "id") as daemon,
        contextlib.closing(Poster(daemon.url, index)) as poster,
    ):
        daemon.wait_for(lambda: daemon.get("/readyz")[0] == 200)
        with daemon.snapshots.lock():
            assert poster.post(documents)[0] == 200
            # A load balancer would otherwise stop sending writes until the first snapshot.
            assert daemon.get("/readyz")[0] == 200
        assert ri_stream.Index(index).forget(0) == []
        assert daemon.metric("documents") == 199
        daemon.await_snapshots(1)
        assert daemon.json("/v1/similar?word=kaan")
        daemon.stop()
    assert stored(index)["7"].fields == {"country": ["fr"]}


@pytest.mark.slow
@pytest.mark.parametrize("source", ["a quiet pipe", "a closed pipe", "a broker that is down"])
def test_a_write_does_not_wait_for_the_source(tmp_path, source):
    arguments = ["-"]
    if "broker" in source:
        arguments = ["-b", f"127.0.0.1:{free_ports(1)[0]}", "-t", "news", "--format", "text"]
    with (
        Daemon(tmp_path, *arguments, stdin=subprocess.PIPE) as daemon,
        daemon.process.stdin,
        contextlib.closing(Poster(daemon.url, tmp_path)) as poster,
    ):
        if source == "a closed pipe":
            daemon.process.stdin.close()
            daemon.wait_for(lambda: "The source has ended" in daemon.log)
        assert poster.post([{"id": "a", "text": "posted"}])[0] == 200
        assert texts(tmp_path) == {"a": "posted"}
        daemon.stop()


@pytest.mark.slow
def test_no_answered_write_is_lost_when_the_daemon_is_killed(tmp_path):
    answered, repeated = kill_trial(tmp_path, kills=6)
    assert answered > 50 and repeated >= 6


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--text-field body", "--text-field is for a source"),
        ("--skip-bad-records", "--skip-bad-records is for a source"),
        ("--shard 0/2", "--shard is for a source"),
        ("-b 127.0.0.1:1", "The topic is missing"),
    ],
)
def test_an_option_that_needs_a_source_is_refused_without_one(tmp_path, arguments, cause):
    with pytest.raises(UsageError, match=cause):
        command = ["run", "--index", str(tmp_path / "index"), *arguments.split()]
        CliRunner().invoke(group, command, catch_exceptions=False)
    assert not (tmp_path / "index").exists()


def test_the_fields_to_keep_are_remembered_until_others_are_given(tmp_path):
    with Writer(tmp_path) as writer:
        assert choose_kept_fields(writer, None) == ()
        writer.commit([Batch(options={"kafka:news": {"keep_field": ["desk"]}})])
        assert choose_kept_fields(writer, ("country",)) == ("country",)
        assert set(choose_kept_fields(writer, None)) == {"country", "desk"}
        assert choose_kept_fields(writer, ()) == ()
        assert choose_kept_fields(writer, None) == ("desk",)
