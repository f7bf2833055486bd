import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from prometheus_client.parser import text_string_to_metric_families

from ri_stream.http import connections, pools, server
from ri_stream.query.topics.model import TopicModel
from ri_stream.query.view import View
from ri_stream.snapshot.reader import Snapshot
from tests.http.serving import HOST, STATUS, connect, is_closed, refusal, serving
from tests.snapshot.toy import WORD
from tests.support import wait_for

SIMILAR = f"/v1/similar?word={WORD}"


def test_slow_queries_wait_in_a_short_queue_and_hold_up_nothing_else(corpus, monkeypatch):
    go_on, room = threading.Event(), pools.SIZES["slow"][1]
    monkeypatch.setattr(TopicModel, "topics", lambda *_: go_on.wait(60) and [])
    with serving(corpus.path, daemon=STATUS) as api, ThreadPoolExecutor(room + 1) as pool:
        slow = [pool.submit(api.get, "/v1/topics") for _ in range(room + 1)]
        (refused,) = wait_for(lambda: [each for each in slow if each.done()])
        assert "Too many" in refusal(refused.result(), 429)
        for path in "/healthz", "/metrics", "/v1/status", SIMILAR:
            assert api.get(path).status_code == 200
        assert sum(each.done() for each in slow) == 1
        go_on.set()
        assert sorted(each.result().status_code for each in slow) == [200] * room + [429]


def test_an_address_that_fills_its_queue_neither_shuts_out_another_nor_goes_first(
    corpus, monkeypatch
):
    go_on, served, room = threading.Event(), [], pools.SIZES["slow"][1]
    monkeypatch.setattr(
        TopicModel, "topics", lambda _, n, __: served.append(n) or (go_on.wait(60) and [])
    )
    with serving(corpus.path) as api, ThreadPoolExecutor(room + 1) as pool:
        flood = [pool.submit(api.get, "/v1/topics?n=1") for _ in range(room + 1)]
        wait_for(lambda: served and any(each.done() for each in flood))
        with connect(api, b"GET /v1/topics?n=2 HTTP/1.1\r\n" + HOST, "127.0.0.2") as other:
            assert api.get(SIMILAR).status_code == 200  # so the request before has been read
            go_on.set()
            assert other.recv(12) == b"HTTP/1.1 200"
    assert served.index(2) <= 2 and len(served) == room + 1


def test_at_the_limit_the_address_with_the_most_connections_loses_one(corpus, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 8)
    with serving(corpus.path) as api, contextlib.ExitStack() as stack:
        other = stack.enter_context(connect(api, source="127.0.0.2"))
        flood = [stack.enter_context(connect(api)) for _ in range(30)]
        assert all(map(is_closed, flood[:20]))
        other.sendall(b"GET /healthz HTTP/1.1\r\n" + HOST)
        assert other.recv(12) == b"HTTP/1.1 200"


def test_the_probes_answer_while_every_query_thread_is_busy(corpus, monkeypatch):
    go_on, threads, busy = threading.Event(), pools.SIZES["fast"][0], []
    monkeypatch.setattr(Snapshot, "complete", lambda *_: busy.append(1) or (go_on.wait(60) and []))
    with serving(corpus.path, daemon=STATUS) as api, ThreadPoolExecutor(2 * threads) as pool:
        stuck = [pool.submit(api.get, "/v1/complete?prefix=a") for _ in range(2 * threads)]
        wait_for(lambda: len(busy) == threads)
        assert api.get("/healthz").text == "# the writer's /healthz\n"
        assert api.get("/metrics").text.startswith("# the writer's /metrics\n")
        assert not any(each.done() for each in stuck)
        go_on.set()


def test_work_stops_and_leaves_its_queue_when_its_client_leaves(corpus, monkeypatch):
    started, ended, threads = [], [], pools.SIZES["batch"][0]

    def endless(view, texts, progress):
        started.append(texts)
        try:
            while texts:
                progress("Embedding", 0, 1)
                time.sleep(0.01)
        finally:
            ended.append(texts)
        return []

    monkeypatch.setattr(View, "embed", endless)
    request = b"POST /v1/embed HTTP/1.1\r\nContent-Length: 16\r\n" + HOST + b'{"texts": ["a"]}'
    with serving(corpus.path) as api:
        running = [connect(api, request) for _ in range(threads)]
        wait_for(lambda: len(started) == threads)
        for waiting in [connect(api, request) for _ in range(5)]:
            assert api.get(SIMILAR).status_code == 200
            waiting.close()
        wait_for(lambda: 'route="embed",status="4xx"} 5' in api.get("/metrics").text)
        for connection in running:
            connection.close()
        wait_for(lambda: len(ended) == threads)
        assert api.post("/v1/embed", json={"texts": []}).json() == []
    assert started == [["a"]] * threads + [[]]


def test_a_connection_that_sends_no_request_is_closed_and_one_in_use_is_not(corpus, monkeypatch):
    monkeypatch.setattr(server, "CLEANUP_SECONDS", 0)
    health = b"GET /healthz HTTP/1.1\r\n" + HOST
    with serving(corpus.path) as api, connect(api, health) as used:
        answers = used.makefile("rb")
        assert b"ok\n" in answers
        monkeypatch.setattr(connections, "FIRST_REQUEST_SECONDS", 0)
        with connect(api) as silent, connect(api, health[:9]) as unfinished:
            assert is_closed(silent) and is_closed(unfinished)
        used.sendall(health)
        assert b"ok\n" in answers


def test_queries_are_counted_by_route_and_outcome_and_never_by_word(corpus):
    with serving(corpus.path) as api:
        for url in SIMILAR, SIMILAR, "/v1/similar?word=unknown":
            api.get(url)
        text = api.get("/metrics").text
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
    counted = {
        tuple(s.labels.values()): s.value for s in samples if s.name == "ri_stream_queries_total"
    }
    assert {labels: n for labels, n in counted.items() if n} == {
        ("similar", "2xx"): 2,
        ("similar", "4xx"): 1,
    }
    assert counted["drift", "5xx"] == 0 and WORD not in text


def test_a_fault_in_a_query_is_a_500_and_the_server_goes_on(corpus, monkeypatch):
    monkeypatch.setattr(TopicModel, "topics", lambda *_: 1 / 0)
    with serving(corpus.path) as api:
        assert "log" in refusal(api.get("/v1/topics", headers={"Connection": "close"}), 500)
        assert api.get(SIMILAR).status_code == 200


def test_a_word_typed_raw_into_a_url_is_refused(api):
    with connect(api, "GET /v1/similar?word=café HTTP/1.1\r\n".encode() + HOST) as connection:
        answer = connection.makefile().read()
    assert answer.startswith("HTTP/1.1 400")
