import json
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import jsonschema
import pytest

import ri_stream
from ri_stream.http import write_queue
from ri_stream.store.model import Batch, Edit, Position
from ri_stream.store.periods import DAY
from ri_stream.store.timeline import clock
from ri_stream.writes import committing
from ri_stream.writes.model import SHARD_REFUSAL
from ri_stream.writes.posted import MAX_DOCUMENTS
from tests.http.serving import HOST, OWN_TOKEN, STATUS, connect, refusal, serving
from tests.support import wait_for
from tests.writes.in_process import api_of, post, stored, taking_writes, texts

GOOD = {"id": "good", "text": "a fine text"}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    path = tmp_path_factory.mktemp("writes") / "index"
    with taking_writes(path) as writer, api_of(path, kept_fields=("country", "by.name")) as api:
        yield SimpleNamespace(path=path, writer=writer, api=api, index=ri_stream.Index(path))


@pytest.fixture
def daemon(shared):
    """Its index has no documents."""
    shared.index.forget(*stored(shared.path))
    return shared


def test_writes_give_the_index_that_a_file_of_the_final_documents_gives(daemon, tmp_path):
    answer = post(daemon.api, {"id": "a", "text": "first"}, {"id": 7, "text": "Café ☕"}, GOOD)
    assert answer.json() == {"written": 3, "deleted": 0, "expired": 0, "unknown": []}
    post(daemon.api, {"id": "a", "text": "second"}, {"id": "a", "text": "the third"})
    answer = daemon.api.delete("/v1/document?id=good")
    assert answer.json() == {"written": 0, "deleted": 1, "expired": 0, "unknown": []}
    file = tmp_path / "final.jsonl"
    file.write_text('{"id": "a", "text": "the third"}\n{"id": 7, "text": "Café ☕"}\n')
    clean = ri_stream.Index(tmp_path / "clean")
    clean.ingest(file, id_field="id")
    assert daemon.index.status(digest=True)["digest"] == clean.status(digest=True)["digest"]
    assert daemon.api.get("/v1/document?id=a").json()["text"] == "the third"


def test_a_retry_succeeds_and_changes_nothing(daemon):
    documents = GOOD, {"id": "b", "text": "other", "title": "B", "country": "fr"}
    post(daemon.api, *documents, {"id": "gone", "text": "soon"})
    daemon.api.delete("/v1/document?id=gone")
    before = daemon.index.status()
    assert post(daemon.api, *documents).json()["written"] == 2
    again = daemon.api.delete("/v1/document?id=gone")
    assert again.json() == {"written": 0, "deleted": 0, "expired": 0, "unknown": ["gone"]}
    assert daemon.index.status() | {"bytes": 0} == before | {"bytes": 0}


def test_a_blank_text_deletes_as_in_a_file_and_the_answer_says_so(daemon):
    post(daemon.api, GOOD)
    answer = post(daemon.api, {"id": "good", "text": " \n"}, {"id": "never", "text": ""})
    assert answer.json() == {"written": 0, "deleted": 1, "expired": 0, "unknown": ["never"]}
    assert texts(daemon.path) == {}


def test_a_document_keeps_its_labels_time_and_fields(daemon):
    labels = {"title": "T" * 600, "link": "https://example.test/a", "time": "2020-01-02"}
    fields = {"country": ["fr", "de"], "by": {"name": "Ann"}, "fields": {"stars": 5}}
    nulls = dict.fromkeys(["title", "link", "time", "fields", "country"])
    post(daemon.api, GOOD | labels | fields, {"id": "bare", "text": "text", **nulls})
    found = stored(daemon.path)
    assert found["good"][2:5] == (1577923200000, "T" * 500, "https://example.test/a")
    assert found["good"].fields == {"stars": ["5"], "country": ["fr", "de"], "by.name": ["Ann"]}
    assert found["bare"][2:] == (None, None, None, b"text", None)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("a text", "not an object"),
        ({"text": "x"}, "no id"),
        ({"id": "a"}, "no text"),
        ({"id": "a", "country": "fr"}, "no text"),
        ({"id": "a", "text": None}, "no text"),
        ({"id": "a", "text": 5}, "not text"),
        ({"id": "a", "text": ["x"]}, "--preset items"),
        ({"id": "", "text": "x"}, "empty"),
        ({"id": "é" * 129, "text": "x"}, "256 bytes"),
        ({"id": None, "text": "x"}, "neither text"),
        ({"id": True, "text": "x"}, "neither text"),
        ({"id": "undefined", "text": "x"}, "missing value"),
        ({"id": "a", "text": "ﷺ" * 600_000}, "larger than"),
        (GOOD | {"tilte": "x"}, "unknown key 'tilte'"),
        (GOOD | {"title": ["x"]}, "title is not text"),
        (GOOD | {"link": "x" * 2001}, "link has more"),
        (GOOD | {"time": "soon"}, "Its time"),
        (GOOD | {"time": {}}, "Its time"),
        (GOOD | {"time": 1e30}, "Its time"),
        (GOOD | {"fields": []}, "not an object"),
        (GOOD | {"fields": {"": "x"}}, "A name"),
        (GOOD | {"country": {"code": "fr"}}, "plain value"),
        (GOOD | {"country": "fr", "fields": {"country": "de"}}, "another country"),
        (GOOD | {"country": "x" * 20_000}, "kept fields have more"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_document_names_its_place_and_nothing_is_written(daemon, bad, cause):
    answer = post(daemon.api, GOOD, bad, GOOD)
    assert refusal(answer, 400).startswith("documents[1] is refused")
    assert answer.json()["document"] == 1
    assert cause in answer.json()["error"]
    assert texts(daemon.path) == {}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not JSON"),
        (b'{"documents": [', "not JSON"),
        (b'{"documents": [{"id": "a", "text": "caf\xe9"}]}', "not UTF-8"),
        (b"[" * 100_000, "nested"),
        (json.dumps([GOOD]), "no list of documents"),
        (json.dumps(GOOD), "no list of documents"),
        (json.dumps({"documents": []}), "empty"),
        (json.dumps({"documents": [GOOD], "refresh": True}), "unknown key 'refresh'"),
    ],
    ids=range(8),
)
def test_a_bad_body_is_refused(daemon, body, cause):
    assert cause in refusal(daemon.api.post("/v1/documents", content=body), 400)
    assert texts(daemon.path) == {}


def test_ids_and_texts_stay_as_they_were_sent(daemon):
    ids = ["a/b?c=d&e#f", " spaced ", "line\nbreak", "nul\0", "é" * 128, "../../x", "100%"]
    post(daemon.api, *({"id": name, "text": f"<b>{name}</b> \0"} for name in ids))
    assert texts(daemon.path) == {name: f"<b>{name}</b> \0" for name in ids}
    for name in ids:
        assert daemon.api.delete("/v1/document", params={"id": name}).json()["deleted"] == 1
    for query, cause in [("", "id is missing"), ("id=a&id=b", "2 times"), ("ids=a", "unknown")]:
        assert cause in refusal(daemon.api.delete(f"/v1/document?{query}"), 400)
    assert "256 bytes" in refusal(daemon.api.delete(f"/v1/document?id={'é' * 129}"), 400)


def test_the_description_fits_requests_and_answers(daemon):
    spec = daemon.api.get("/openapi.json").json()
    operation = spec["paths"]["/v1/documents"]["post"]
    body = {"documents": [GOOD | {"time": 1e9, "fields": {"a": "b"}}]}
    answer = daemon.api.post("/v1/documents", json=body).json()
    for described, value in (
        (operation["requestBody"], body),
        (operation["responses"]["200"], answer),
    ):
        schema = described["content"]["application/json"]["schema"]
        jsonschema.validate(value, {**schema, "components": spec["components"]})
    assert 'writes_total{route="put_documents",status="2xx"}' in daemon.api.get("/metrics").text


# Who may write, and where.


@pytest.mark.parametrize("offered", ["", "Bearer wrong"])
def test_writes_need_the_token_even_where_the_text_is_public(daemon, offered):
    post(daemon.api, GOOD)
    headers = {"Authorization": offered}
    assert daemon.api.get("/v1/document?id=good", headers=headers).status_code == 200
    assert daemon.api.delete("/v1/document?id=good", headers=headers).status_code == 401
    body = {"documents": [{"id": "good", "text": "defaced"}]}
    assert daemon.api.post("/v1/documents", json=body, headers=headers).status_code == 401
    assert texts(daemon.path) == {"good": GOOD["text"]}


@pytest.mark.parametrize(
    ("options", "cause"),
    [({}, "ri-stream serve"), ({"daemon": STATUS, "queries": False, "own_token": None}, "shard")],
)
def test_a_server_that_takes_no_writes_says_why(daemon, options, cause):
    with serving(daemon.path, **options) as api:
        assert cause in refusal(post(api, GOOD), 409)
        assert cause in refusal(api.delete("/v1/document?id=a"), 409)


def test_a_shard_that_answers_queries_refuses_too_and_a_stopped_writer_is_a_503(tmp_path):
    ri_stream.Index(tmp_path)
    with api_of(tmp_path) as api:
        with taking_writes(tmp_path, SHARD_REFUSAL):
            assert "is a shard" in refusal(post(api, GOOD), 409)
        assert "nothing was changed" in refusal(post(api, GOOD), 503)
    assert texts(tmp_path) == {}


def test_a_write_that_would_have_no_effect_is_refused(tmp_path):
    now = clock()
    with taking_writes(tmp_path, retention="30d") as writer, api_of(tmp_path) as api:
        edits = [Edit(f"k{at}", b"from kafka", at, now, now) for at in range(60)]
        writer.commit([Batch(Position("kafka:news", 0, 60), edits=edits)])
        before = texts(tmp_path)
        for bad, cause in [
            ({"id": "k1", "text": "mine"}, "Kafka topic news"),
            ({"id": "k1", "text": ""}, "tombstone"),
            ({"id": "old", "text": "late", "time": "2001-01-01"}, "has expired"),
        ]:
            answer = post(api, {"id": "blank", "text": ""}, GOOD, GOOD, bad, {"id": 9, "text": "x"})
            assert cause in refusal(answer, 409) and answer.json()["document"] == 3
        assert "tombstone" in refusal(api.delete("/v1/document?id=k1"), 409)
        assert texts(tmp_path) == before


def test_what_expires_in_its_own_commit_is_not_called_written(tmp_path):
    old = {"id": "old", "text": "text", "time": "2001-01-01"}
    today = [{"id": number, "text": "text"} for number in range(20)]
    with taking_writes(tmp_path / "a", retention="30d"), api_of(tmp_path / "a") as api:
        answer = post(api, old, *today).json()
        assert (answer["written"], answer["expired"]) == (20, 1)
    with taking_writes(tmp_path / "b", retention="30d"), api_of(tmp_path / "b") as api:
        post(api, *today)
        assert "has expired" in refusal(post(api, old), 409)


def test_a_document_without_a_time_is_dated_once_however_late_the_retry(tmp_path, monkeypatch):
    first = clock() - 5 * DAY
    ri_stream.Index(tmp_path, period="day", keep_text=False)
    with taking_writes(tmp_path), api_of(tmp_path) as api:
        monkeypatch.setattr(committing, "clock", lambda: first)
        post(api, GOOD, {"id": "edited", "text": "before"})
        before = ri_stream.Index(tmp_path).status(digest=True)
        monkeypatch.setattr(committing, "clock", lambda: first + 2 * DAY)
        post(api, GOOD, {"id": "edited", "text": "before"})
        after = ri_stream.Index(tmp_path).status(digest=True)
        assert (after["digest"], after["revision"]) == (before["digest"], before["revision"])
        post(api, GOOD, {"id": "edited", "text": "after"})
    times = {name: document.time for name, document in stored(tmp_path).items()}
    assert times == {"good": first, "edited": first + 2 * DAY}


# Limits.


def test_too_many_documents_or_bytes_are_a_413(daemon, monkeypatch):
    many = [{"id": number, "text": "word"} for number in range(MAX_DOCUMENTS + 1)]
    assert "10,000 documents" in refusal(post(daemon.api, *many), 413)
    head = f"POST /v1/documents HTTP/1.1\r\nAuthorization: Bearer {OWN_TOKEN}\r\n".encode()
    with connect(daemon.api, head + b"Content-Length: 999999999\r\n" + HOST) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"  # before any of the body was sent
    with monkeypatch.context() as patch:
        patch.setattr(write_queue, "MAX_UPLOAD_BYTES", 1000)
        without_length = iter([b" " * 600] * 3)
        assert "longer" in refusal(daemon.api.post("/v1/documents", content=without_length), 413)
    assert texts(daemon.path) == {}
    assert post(daemon.api, *many[1:]).json()["written"] == MAX_DOCUMENTS


@pytest.mark.parametrize(("limit", "value"), [("MAX_WRITES", 3), ("MAX_HELD_BYTES", 130)])
def test_a_full_queue_is_a_429_and_those_in_it_are_committed(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(write_queue, limit, value)
    go_on = threading.Event()
    with (
        taking_writes(tmp_path, on_commit=lambda _: go_on.wait(60)),
        api_of(tmp_path) as api,
        ThreadPoolExecutor(5) as pool,
    ):
        sent = {name: pool.submit(post, api, {"id": name, "text": "word"}) for name in "abcde"}
        wait_for(lambda: sum(each.done() for each in sent.values()) == 2)
        assert api.get("/v1/status").status_code == 200
        go_on.set()
        answers = {name: each.result() for name, each in sent.items()}
        assert sorted(each.status_code for each in answers.values()) == [200] * 3 + [429] * 2
        assert texts(tmp_path).keys() == {name for name in sent if answers[name].is_success}
        assert post(api, GOOD).status_code == 200
