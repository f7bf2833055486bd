"""The library and `forget`, alone and beside a daemon."""

import contextlib
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import ri_stream
from ri_stream.cli.main import group
from ri_stream.errors import StoreError
from ri_stream.index import writing
from ri_stream.store.model import Batch, Edit, Position
from ri_stream.store.timeline import clock
from ri_stream.store.writer import Writer
from ri_stream.writes import channel
from ri_stream.writes.client import encode_write
from ri_stream.writes.committing import commit_writes
from ri_stream.writes.model import SHARD_REFUSAL, Write
from ri_stream.writes.server import WriteServer
from ri_stream.writes.socket_file import SOCKET_FILE, receive_all, send_access, socket_address
from tests.daemon.running import digest
from tests.writes.in_process import stored, taking_writes, texts


@pytest.fixture(params=["alone", "beside a daemon"])
def beside(request):
    return contextlib.nullcontext if request.param == "alone" else taking_writes


def use(index):
    index.add(["one sample", ["two", "tokens"]], times="2020-01-01")
    labelled = {"text": "other", "title": "B", "fields": {"tags": ["x", "y"]}}
    index.put({"a": "first", "b": labelled, "c": "third", "d": "fourth"}, times="2020-01-02")
    assert index.forget("a", "unknown", "a") == ["unknown"]
    done = CliRunner().invoke(group, ["forget", str(index.path), "c"], catch_exceptions=False)
    assert "Forgot 1 of 1" in done.output


def test_the_library_does_the_same_beside_a_daemon_however_long_the_path(tmp_path):
    alone = ri_stream.Index(tmp_path / "alone", period="day")
    use(alone)
    path = tmp_path / ("long" * 40)
    with taking_writes(path, period="day"):
        use(ri_stream.Index(path))
    assert stored(path) == stored(alone.path) and stored(path).keys() == {"b", "d"}
    assert digest(path) == digest(alone.path)
    assert not (path / SOCKET_FILE).exists()


def test_an_id_from_kafka_is_refused_after_the_items_before_it(tmp_path, beside, monkeypatch):
    monkeypatch.setattr(writing, "BATCH_BYTES", 150)  # three items
    with Writer(tmp_path) as writer:
        writer.commit([Batch(Position("kafka:news", 0, 1), edits=[Edit("k", b"kafka", 0, 1)])])
    index = ri_stream.Index(tmp_path)
    with beside(tmp_path):
        with pytest.raises(StoreError, match=r"Item 4 is refused.*topic news"):
            index.put((name, "mine") for name in "abcdkef")
        with pytest.raises(StoreError, match=r"Nothing was forgotten.*tombstone"):
            index.forget("a", "k")
    assert texts(tmp_path) == dict.fromkeys("abcd", "mine") | {"k": "kafka"}


def test_the_expired_part_of_an_archive_is_left_out_with_a_warning(tmp_path, beside, caplog):
    index = ri_stream.Index(tmp_path, retention="30d")
    index.add(["today"] * 20, times=clock())
    with beside(tmp_path):
        index.put({"old": "text", "new": "text"}, times=["2001-01-01", clock()])
    assert texts(tmp_path) == {"new": "text"}
    assert "added nothing: 1" in caplog.text and index.status()["expired"] == 1


def test_a_call_goes_on_by_itself_when_the_daemon_stops(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "BATCH_BYTES", 1)
    with contextlib.ExitStack() as daemon:
        daemon.enter_context(taking_writes(tmp_path))

        def samples():
            yield "before"
            daemon.close()
            yield "after"

        ri_stream.Index(tmp_path).add(samples())
    assert ri_stream.Index(tmp_path).status()["samples"] == 2


def test_a_daemon_that_takes_no_writes_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(channel, "DAEMON_SECONDS", 0.1)
    index = ri_stream.Index(tmp_path)
    with Writer(tmp_path, daemon=True), pytest.raises(StoreError, match="takes no writes now"):
        index.add("text")
    with taking_writes(tmp_path, SHARD_REFUSAL), pytest.raises(StoreError, match="is a shard"):
        index.put({"a": "text"})
    assert index.status()["samples"] == 0


def test_a_failed_commit_is_not_answered_as_a_success(tmp_path, monkeypatch):
    def fail(*_):
        raise StoreError("The disk is full.")

    with pytest.raises(StoreError, match="disk is full"), taking_writes(tmp_path) as writer:
        monkeypatch.setattr(writer, "commit", fail)
        with pytest.raises(StoreError, match="may or may not"):
            ri_stream.Index(tmp_path).put({"a": "text"})


def connect_and_send(index, message, shown="data.mdb", mode=os.O_RDWR):
    connection = socket.socket(socket.AF_UNIX)
    with socket_address(index) as address:
        connection.connect(address)
    descriptor = os.open(index / shown, mode)
    with contextlib.suppress(OSError):
        send_access(connection, descriptor)
        connection.sendall(message)
        connection.shutdown(socket.SHUT_WR)
    os.close(descriptor)
    return connection


def test_only_a_whole_write_from_one_who_may_write_the_index_counts(tmp_path):
    message = encode_write(Write([Edit("a", b"text")]))
    with taking_writes(tmp_path):
        modes = [(tmp_path / name).stat().st_mode & 0o777 for name in (SOCKET_FILE, "data.mdb")]
        assert modes[0] == modes[1]
        connect_and_send(tmp_path, message, mode=os.O_RDONLY).close()
        connect_and_send(tmp_path, message, shown="writer.lock").close()
        connect_and_send(tmp_path, message[:-1]).close()
        ri_stream.Index(tmp_path).put({"b": "text"})
        assert texts(tmp_path) == {"b": "text"}
        with connect_and_send(tmp_path, message) as connection:
            receive_all(connection, 1000)
        assert texts(tmp_path).keys() == {"a", "b"}


def test_writes_that_wait_at_a_stop_share_a_commit_and_are_answered(tmp_path):
    commits = []
    stop = threading.Event()
    stop.set()
    with Writer(tmp_path, daemon=True) as writer:
        server = WriteServer(writer, None, commits.append)
        with server.listening():
            messages = [encode_write(Write([Edit(name, b"text")])) for name in "abc"]
            waiting = [connect_and_send(tmp_path, message) for message in messages]
            server.run(stop)
    for connection in waiting:
        with connection:
            assert receive_all(connection, 1000)
    assert len(commits) == 1 and texts(tmp_path).keys() == set("abc")


def test_a_source_makes_short_commits_only_while_writes_come(tmp_path):
    batches = [Batch(), Batch()]
    stop = threading.Event()
    with Writer(tmp_path, daemon=True) as writer, ThreadPoolExecutor(1) as pool:
        server = WriteServer(writer, None, lambda _: None)
        with server.listening():
            running = pool.submit(server.run, stop)
            before = list(server.in_turns(batches))
            ri_stream.Index(tmp_path).add("text")
            stop.set()
            running.result()
    assert before == [batches]
    assert list(server.in_turns(batches)) == [batches[:1], batches[1:]]
    assert list(server.in_turns([])) == [[]]


IDS = st.sampled_from("abc")
TIMES = st.sampled_from([None, 10**12])
TEXTS = st.sampled_from([b"one", b"two"])
EDITS = st.builds(lambda id, text, time: Edit(id, text, time=time), IDS, TEXTS, TIMES)
WRITES = st.builds(lambda edit: Write([edit]), EDITS) | IDS.map(lambda id: Write([], [id]))


@settings(max_examples=25)
@given(st.lists(WRITES, min_size=2, max_size=8))
def test_writes_that_share_a_commit_do_what_each_would_alone(tmp_path_factory, writes):
    folder = tmp_path_factory.mktemp("shared")
    with Writer(folder / "together", {"period": "year"}) as writer:
        together = commit_writes(writer, writes[:1]) + commit_writes(writer, writes[1:])
    with Writer(folder / "apart", {"period": "year"}) as writer:
        apart = [commit_writes(writer, [write])[0] for write in writes]
    assert together == apart
    assert digest(folder / "together") == digest(folder / "apart")
