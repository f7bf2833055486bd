"""The library's functions for the commands that are no method of `Index` or `View`."""

import contextlib
import inspect
import logging
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import ri_stream
from ri_stream.cli.main import COMMANDS
from tests.stories.messages import Receiver
from tests.support import wait_for

TEXTS = ["the cat eats fish", "the dog eats fish", "a car needs fuel"] * 5
# The calls whose names are not those of their commands.
RENAMED = {"eval": "evaluate", "similar": "neighbours"}


@contextlib.contextmanager
def in_thread(function, *arguments, **options):
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(function, *arguments, listen="127.0.0.1:0", stop=stop, **options)
        try:
            yield
        finally:
            stop.set()
        running.result()


def client(caplog):
    url = wait_for(lambda: re.search(r"Listening on (\S+)", caplog.text))[1]
    return httpx.Client(base_url=url, timeout=120, trust_env=False, verify=False)


@pytest.mark.parametrize("command", sorted(set(COMMANDS) - {"demo"}))
def test_each_command_has_a_call_with_an_example(command):
    name = RENAMED.get(command, command)
    owners = (ri_stream.Index, ri_stream.View, ri_stream)
    calls = [getattr(owner, name) for owner in owners if hasattr(owner, name)]
    assert any(">>> " in inspect.getdoc(call) for call in calls)


def test_a_daemon_in_a_thread_reads_its_source_and_takes_the_programs_writes(tmp_path, caplog):
    caplog.set_level(logging.INFO, "ri_stream")
    (tmp_path / "posts.csv").write_text("id,body\n1,the cat eats fish\n")
    index = ri_stream.Index(tmp_path / "index")
    options = {"id_field": "id", "text_field": "body", "snapshot_every": 0}
    with in_thread(ri_stream.run, index, tmp_path / "posts.csv", **options):
        # The first of these come while the daemon starts.
        for number in range(20):
            index.put({f"mine-{number}": "a truck needs fuel"})
        with client(caplog) as api:
            wait_for(lambda: index.status()["documents"] == 21)
            assert api.get("/healthz").status_code == 200
        with pytest.raises(ri_stream.RiStreamError, match="already writing"):
            index.ingest(tmp_path / "posts.csv")
    assert index.forget("1") == []


def test_a_merger_waits_for_its_shards_and_takes_no_source(tmp_path, caplog):
    caplog.set_level(logging.INFO, "ri_stream")
    shards = tmp_path / "shards"
    shards.mkdir()
    with in_thread(ri_stream.run, tmp_path / "whole", merge_from=shards), client(caplog) as api:
        assert api.get("/readyz").status_code == 503
    (tmp_path / "posts.txt").write_text("the cat eats fish\n")
    with pytest.raises(ri_stream.RiStreamError, match="only its shards"):
        ri_stream.run(tmp_path / "whole", tmp_path / "posts.txt", merge_from=shards)


def test_a_new_index_gets_the_periods_that_alerts_need(tmp_path):
    stop = threading.Event()
    stop.set()
    with Receiver() as webhook:
        ri_stream.run(tmp_path, alert_webhook=webhook.url, listen="127.0.0.1:0", stop=stop)
    assert ri_stream.Index.open(tmp_path).settings.period == "day"


def test_serve_answers_with_its_token_until_it_is_stopped(tmp_path, caplog):
    caplog.set_level(logging.INFO, "ri_stream")
    index = ri_stream.Index(tmp_path / "index")
    index.add(TEXTS)
    index.snapshot()
    token = "0123456789abcdef"
    with in_thread(ri_stream.serve, index.path, token=token), client(caplog) as api:
        assert api.get("/v1/similar?word=cat").status_code == 401
        answer = api.get("/v1/similar?word=cat", headers={"Authorization": f"Bearer {token}"})
        assert answer.json()[0]["word"] == "dog"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"snapshot_every": "often"}, "not a duration"),
        ({"backup_every": -1}, "not a duration"),
        ({"min_count": 0}, "min_count cannot be 0"),
        ({"id_field": "id"}, "no option id_field"),
        ({"alert_by": "country"}, "sends no alerts"),
        ({"listen": "9464"}, "Cannot listen"),
    ],
)
def test_run_refuses_a_wrong_option_at_once(tmp_path, options, cause):
    with pytest.raises(ri_stream.RiStreamError, match=cause):
        ri_stream.run(ri_stream.Index(tmp_path / "index"), **options)


@pytest.mark.parametrize(
    ("topics", "options", "cause"),
    [((), {}, "one topic"), (("a", "b"), {}, "one topic"), ("a", {"idfield": 1}, "no option")],
)
def test_produce_refuses_a_wrong_option_before_it_connects(topics, options, cause):
    with pytest.raises(ri_stream.RiStreamError, match=cause):
        ri_stream.produce(ri_stream.Kafka("127.0.0.1:1", topics), "posts.txt", **options)


def test_preview_reads_as_the_index_remembers(tmp_path):
    (tmp_path / "posts.csv").write_text("id,body\n7,A bus\n")
    index = ri_stream.Index(tmp_path / "index")
    index.ingest(tmp_path / "posts.csv", id_field="id", text_field="body")
    (record,) = ri_stream.preview(tmp_path / "posts.csv", index=index.path).records
    assert (record["id"], record["tokens"]) == ("7", ["a", "bus"])
