"""Snapshots come and go under a running server."""

import gc
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from ri_stream.http import views
from ri_stream.snapshot.store import SnapshotStore
from ri_stream.store.model import Batch, Edit
from ri_stream.store.writer import Writer
from tests.http.serving import (
    STATUS,
    client_of,
    damage,
    refusal,
    serving,
    take,
    words_in,
    write,
)
from tests.snapshot.toy import GROUPS, WORD, samples
from tests.store.helpers import day
from tests.support import wait_for

SIMILAR = f"/v1/similar?word={WORD}"


@pytest.fixture
def directory(writer):
    write(writer, samples())
    take(writer, rank=16)
    return SnapshotStore(writer.store.path)


def publish(directory, corrupt=None):
    """A copy of the newest snapshot under the next name, so that a test can afford many."""
    draft = shutil.copytree(directory.newest(), directory.path / ".draft")
    if corrupt:
        corrupt(draft)
    return draft.rename(
        directory.path / f"{int(directory.names()[-1][:6]) + 1:06}-20200101T000000Z"
    ).name


def answered_by(response):
    assert response.status_code == 200, response.text
    return response.headers["Ri-Stream-Snapshot"]


def mapped(directory):
    paths = (each.path for each in psutil.Process().memory_maps())
    return {path.split("/")[-2] for path in paths if path.startswith(str(directory.path))}


def test_no_request_fails_or_goes_back_while_snapshots_arrive_and_are_pruned(directory):
    done, seen = threading.Event(), [[] for _ in range(4)]

    def keep_asking(names):
        with client_of(api.base_url) as client:
            while not done.is_set():
                response = client.get(SIMILAR + "&thresholded=true" * (len(names) % 2))
                assert set(words_in(response)) <= set(GROUPS[0])
                names.append(answered_by(response))

    with serving(directory.index) as api, ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(keep_asking, names) for names in seen]
        try:
            for turn in range(24):
                newest = publish(directory)
                directory.prune(1)
                if turn % 3 == 2:
                    wait_for(
                        lambda last=newest: (
                            any(c.done() for c in clients) or all(last in names for names in seen)
                        )
                    )
        finally:
            done.set()
        for client in clients:
            client.result()
    assert all(names == sorted(names) and len(set(names)) >= 8 for names in seen)


def test_a_client_can_stay_on_a_snapshot_for_as_long_as_it_is_kept(writer, directory):
    (first,) = directory.names()
    with serving(directory.index) as api:
        before = api.get(SIMILAR).json()
        write(writer, samples(seed=1))
        second = take(writer, rank=16).name
        assert answered_by(api.get(SIMILAR)) == second and api.get(SIMILAR).json() != before
        stayed = api.get(f"{SIMILAR}&snapshot={first}")
        assert (answered_by(stayed), stayed.json()) == (first, before)
        shutil.rmtree(directory.path / first)
        assert "/v1/snapshots" in refusal(api.get(f"{SIMILAR}&snapshot={first}"), 404)


def test_a_snapshot_is_named_and_never_reached_by_a_path(directory):
    (name,) = directory.names()
    outside = shutil.copytree(directory.newest(), directory.index / "outside")
    with serving(directory.index) as api:
        for path in "../outside", outside, f"./{name}", f"{name}/", "..", "\0":
            assert "is kept" in refusal(
                api.get("/v1/similar", params={"word": WORD, "snapshot": str(path)}), 404
            )
            assert "is kept" in refusal(api.get("/v1/drift", params={"before": str(path)}), 404)


def test_a_request_under_way_outlives_the_pruning_of_its_snapshot(directory):
    snapshots = views.ViewCache(directory.index, None)
    held = snapshots.newest()
    publish(directory)
    shutil.rmtree(held.snapshot.path)
    assert snapshots.newest() is not held
    for snapshot in held.snapshot, held.word_vectors(thresholded=True):
        assert snapshot.most_similar([snapshot.guess(WORD + "s")])[0][0] in GROUPS[0]


def test_maps_and_descriptors_stay_level_however_many_snapshots_are_asked(directory):
    with serving(directory.index) as api:
        descriptors = []
        for _ in range(12):
            publish(directory)
            for name in directory.names():
                assert answered_by(api.get(f"{SIMILAR}&snapshot={name}")) == name
                api.get(f"/v1/similar?word=unknown&snapshot={name}")
            answered_by(api.get("/v1/topics?k=2"))
            assert len(mapped(directory)) <= views.MAX_OPEN
            descriptors.append(psutil.Process().num_fds())
        assert descriptors[-1] <= descriptors[3]
        directory.prune(1)
        answered_by(api.get(SIMILAR))
        assert mapped(directory) <= set(directory.names())


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda folder: damage(folder / "vectors.npy"),
        lambda folder: damage(folder / "coarse_cells.npy"),
        lambda folder: (folder / "words.txt").unlink(),
        lambda folder: (folder / "manifest.json").write_text("{"),
    ],
    ids=["vectors", "coarse", "missing", "manifest"],
)
def test_a_damaged_newest_snapshot_leaves_the_one_before_in_service(directory, corrupt, caplog):
    (valid,) = directory.names()
    damaged = publish(directory, corrupt)
    with serving(directory.index) as api:
        assert {answered_by(api.get(SIMILAR)) for _ in range(3)} == {valid}
        assert "damaged" in refusal(api.get(f"{SIMILAR}&snapshot={damaged}"), 503)
        assert [each["name"] for each in api.get("/v1/snapshots").json()] == [valid]
    assert caplog.text.count(f"{damaged} is not served") == 1


def test_a_snapshot_that_has_been_repaired_takes_over(directory, monkeypatch):
    monkeypatch.setattr(views, "RETRY_SECONDS", 0)
    (first,) = directory.names()
    second = publish(directory, lambda folder: (folder / "vectors.npy").unlink())
    with serving(directory.index) as api:
        assert answered_by(api.get(SIMILAR)) == first
        shutil.copy(directory.path / first / "vectors.npy", directory.path / second)
        assert answered_by(api.get(SIMILAR)) == second


def test_with_only_a_damaged_snapshot_queries_say_so_and_the_probes_go_on(directory):
    damage(directory.newest() / "vectors.npy")
    with serving(directory.index, daemon=STATUS) as api:
        assert "vectors.npy is damaged" in refusal(api.get(SIMILAR), 503)
        assert api.get("/healthz").status_code == 200


def test_others_go_on_while_one_request_checks_a_new_snapshot(directory, monkeypatch):
    (first,) = directory.names()
    checking, go_on, opened = threading.Event(), threading.Event(), views.verified

    def slowly(path):
        checking.set()
        go_on.wait(60)
        return opened(path)

    with serving(directory.index) as api, ThreadPoolExecutor(1) as pool:
        assert answered_by(api.get(SIMILAR)) == first
        monkeypatch.setattr(views, "verified", slowly)
        second = publish(directory)
        checker = pool.submit(api.get, SIMILAR)
        checking.wait(60)
        assert answered_by(api.get(SIMILAR)) == first
        go_on.set()
        assert answered_by(checker.result()) == second


@pytest.mark.parametrize(
    ("state", "says", "retry"),
    [
        ({"next_snapshot_in": 41.5}, "due within 42 s", "42"),
        ({"next_snapshot_in": 0, "snapshot_waits_for": "text"}, "waiting for text", "1"),
        ({"snapshot_running": True}, "being taken now", "1"),
        ({"next_snapshot_in": None}, "ri-stream snapshot", None),
    ],
)
def test_before_the_first_snapshot_a_query_says_when_one_is_due(writer, state, says, retry):
    with serving(writer.store.path, daemon=STATUS | state) as api:
        response = api.get(SIMILAR)
        assert says in refusal(response, 503) and response.headers.get("Retry-After") == retry
        assert says in api.get("/v1/status").json()["problem"]
        assert api.get("/v1/snapshots").json() == []


def test_a_deleted_document_is_never_returned_from_any_snapshot(writer):
    ids = [f"id-{at}." for at in range(200)]
    writer.commit([Batch(edits=[*map(Edit, ids, map(str.encode, samples(200)))])])
    old = take(writer, rank=16).name
    take(writer, rank=16)
    urls = "search?n=200&q=" + WORD, "search?n=200&like=id-10.", "topic?k=1&topic=1&n=100"
    urls = [
        f"/v1/{url}{more}"
        for url in (*urls, "topics?k=1&n=100")
        for more in ("", f"&snapshot={old}")
    ]
    with serving(writer.store.path) as api:
        assert all("id-" in api.get(url).text for url in urls)
        writer.commit(
            [Batch(edits=[Edit(id, None) for id in ids if id not in ("id-10.", "id-20.")])]
        )
        for url in urls:
            assert (
                {"id-20."}
                <= set(re.findall(r"id-\d+\.", api.get(url).text))
                <= {"id-10.", "id-20."}
            )
        for url in "/v1/document?id=id-0.", f"/v1/search?like=id-0.&snapshot={old}":
            assert "no document" in refusal(api.get(url), 404)


def test_once_every_document_is_deleted_no_snapshot_is_served(writer):
    ids = [str(at) for at in range(600)]
    writer.commit([Batch(edits=[*map(Edit, ids, map(str.encode, samples(600)))])])
    name = take(writer, rank=16).name
    with serving(writer.store.path) as api:
        assert answered_by(api.get(SIMILAR)) == name
        writer.commit([Batch(edits=[Edit(id, None) for id in ids])])
        for url in SIMILAR, f"{SIMILAR}&snapshot={name}", "/v1/complete?prefix=a", "/v1/topics":
            assert "has been deleted" in refusal(api.get(url), 503)
        assert api.get("/readyz").status_code == 503


def test_a_snapshot_that_nobody_uses_is_freed_without_the_garbage_collector(directory, monkeypatch):
    (first,) = directory.names()
    gc.disable()
    try:
        with serving(directory.index) as api:
            for url in SIMILAR, "/v1/similar?word=unknown", "/v1/search?q=a", "/v1/examples":
                api.get(url)
            assert answered_by(api.get(f"{SIMILAR}&snapshot={first}")) == first
            second = publish(directory)
            assert answered_by(api.get(SIMILAR)) == second and first in mapped(directory)
            monkeypatch.setattr(views, "UNUSED_SECONDS", 0)
            wait_for(lambda: mapped(directory) == {second}, 30)
    finally:
        gc.enable()


def test_with_periods_trends_are_answered_before_any_snapshot(tmp_path):
    with Writer(tmp_path / "index", {"period": "day"}) as writer:
        write(writer, samples(), day(0))
        write(writer, [text.replace(WORD, "newcomer") for text in samples()], day(1))
    with serving(tmp_path / "index") as api:
        assert words_in(api.get("/v1/trending?since=2020-01-02")) == ["newcomer"]
        assert api.get("/v1/history?word=newcomer").json()[0]["count"] == 0
        assert "no snapshot" in refusal(api.get(SIMILAR), 503)


def test_a_shard_answers_no_queries_even_if_it_has_a_snapshot(directory):
    with serving(directory.index, daemon=STATUS | {"shard": "0/2"}, queries=False) as api:
        for url in (
            SIMILAR,
            f"{SIMILAR}&snapshot={directory.names()[0]}",
            "/v1/topics",
            "/v1/trending",
            "/v1/document?id=1",
            "/v1/complete?prefix=a",
        ):
            assert "shard" in refusal(api.get(url), 409)
        assert api.get("/v1/status").json()["daemon"]["shard"] == "0/2"
        assert api.get("/metrics").status_code == 200
