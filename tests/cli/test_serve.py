import contextlib
import json
import resource
import shutil
import signal
import socket
import sys
from urllib.parse import unquote

import pytest

from ri_stream.snapshot.reader import Snapshot
from tests.daemon.running import Daemon, Running, append
from tests.delivery.s3 import S3Server
from tests.http.serving import HOST, TOKEN, client_of, connect, damage, is_closed, words_in
from tests.snapshot.toy import GROUPS, WORD, add, samples, take
from tests.support import cli

SIMILAR = f"/v1/similar?word={WORD}"


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    path = add(tmp_path_factory.mktemp("serve") / "index", samples())
    take(path, rank=16)
    return path


def test_serve_answers_on_its_own_logs_no_word_and_stops_cleanly(index):
    with Running(["serve", index]) as server, client_of(server.url) as api:
        assert set(words_in(api.get(SIMILAR))) <= set(GROUPS[0])
        assert api.get("/v1/similar?word=private").status_code == 404
        for path in "/", "/healthz", "/readyz", "/metrics":
            assert api.get(path).status_code == 200
        server.process.send_signal(signal.SIGINT)
        assert server.ended() == 0
    assert len(server.log.splitlines()) == 2  # its address, with and without the token


def test_more_idle_connections_than_descriptors_stop_neither_probes_nor_queries(index):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))"
    command = [sys.executable, "-c", f"{limit}; from ri_stream.cli.main import main; main()"]
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, min(most, 4096)), most))
    starts = b"", b"GET /healthz HT", b"POST /v1/vectors HTTP/1.1\r\nContent-Length: 9\r\n" + HOST
    with Running(["serve", index], command=command) as server, contextlib.ExitStack() as stack:
        api = stack.enter_context(client_of(server.url))
        for start in starts:
            idle = [stack.enter_context(connect(api, start)) for _ in range(1100)]
            assert server.get("/healthz") == (200, "ok\n") and words_in(api.get(SIMILAR))
            assert is_closed(idle[0])
            for connection in idle:
                connection.close()
        server.stop()
    assert len(server.log.splitlines()) == 2  # its address, with and without the token


def test_a_copied_snapshot_of_any_name_is_served_with_a_token_from_a_file(index, tmp_path):
    copy = shutil.copytree(next(index.glob("snapshots/0*")), tmp_path / "мой\nснимок")
    (tmp_path / "token").write_text(f"{TOKEN}\r\n", "utf-8-sig")
    arguments = "serve", copy, "--token-file", tmp_path / "token"
    with Running(arguments) as server, client_of(server.url) as api:
        assert api.get(SIMILAR).status_code == 401
        response = api.get(SIMILAR, headers={"Authorization": f"Bearer {TOKEN}"})
        server.stop()
    assert words_in(response) and unquote(response.headers["Ri-Stream-Snapshot"]) == copy.name


def test_the_daemon_answers_for_a_new_word_without_a_snapshot_and_keeps_its_token_quiet(tmp_path):
    text = append(tmp_path / "text.txt", samples())
    arguments = tmp_path / "index", text, "--rank", 16, "--allow-host", "proxy.test"
    with Daemon(*arguments, env={"RI_STREAM_TOKEN": TOKEN}) as daemon, client_of(daemon.url) as api:
        assert api.get(SIMILAR).status_code == 401
        api.headers.update({"Authorization": f"Bearer {TOKEN}", "Host": "proxy.test"})
        daemon.wait_for(lambda: api.get(SIMILAR).status_code != 503)
        append(text, [line.replace(WORD, "private") for line in samples(100, seed=1)])
        daemon.wait_for(lambda: api.get("/v1/similar?word=private").status_code != 404)
        response = api.get("/v1/similar?word=private")
        assert set(words_in(response)) <= set(GROUPS[0])
        assert response.headers["Ri-Stream-Live"] == "true"
        assert len(api.get("/v1/snapshots").json()) == 1
        status = api.get("/v1/status").json()
        seen = [api.get("/metrics").text, json.dumps(status), *daemon.child("http").cmdline()]
        daemon.stop()
    assert status["daemon"]["ready"]
    assert not any(TOKEN in each or "private" in each for each in [*seen, daemon.log])


@pytest.mark.slow
def test_serve_follows_a_bucket_from_empty_through_two_snapshots(tmp_path, monkeypatch):
    index = add(tmp_path / "index", samples())
    with S3Server() as s3:
        s3.set_environment(monkeypatch)
        address = f"s3://{s3.create_bucket()}/vectors"
        with Running(["serve", address]) as server, client_of(server.url) as api:
            assert api.get(SIMILAR).status_code == api.get("/readyz").status_code == 503
            spaces = set()
            for seed in 1, 2:
                add(index, samples(seed=seed))
                cli("snapshot", "--index", index, "--rank", 16, "--publish-to", address)
                name = Snapshot(index).name
                server.wait_for(lambda it=name: it in api.get(SIMILAR).headers.values())
                spaces.add(api.get(SIMILAR).headers["Ri-Stream-Space"])
            assert set(words_in(api.get(SIMILAR))) <= set(GROUPS[0]) and len(spaces) == 1
            assert "needs the index" in api.get("/v1/trending").text
            server.stop()


def test_what_cannot_be_served_is_named_before_anything_listens(index, tmp_path):
    assert "neither a snapshot nor an index" in cli("serve", tmp_path / "typo", status=1).stderr
    copy = shutil.copytree(next(index.glob("snapshots/0*")), tmp_path / "copy")
    damage(copy / "vectors.npy")
    assert "vectors.npy is damaged" in cli("serve", copy, status=1).stderr


def test_a_taken_port_a_bad_address_and_a_weak_token_are_named(index, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert "already in use" in cli("serve", index, "--listen", address, status=2).stderr
    assert "HOST:PORT" in cli("serve", index, "--listen", "9464", status=2).stderr
    for weak in "", "hunter2":
        (tmp_path / "token").write_text(weak)
        said = cli("serve", index, "--token-file", tmp_path / "token", status=2).stderr
        assert "16 or more" in said and "hunter2" not in said
