"""Decisions count at once, and last."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ri_stream import Index, RiStreamError, View
from ri_stream.glossary.decisions import DECISIONS_FILE, read_decisions
from ri_stream.glossary.equivalents import Equivalent
from tests.daemon.running import Daemon, append, sentences
from tests.glossary.corpus import ACCEPTED, accepted, by_terms, command
from tests.http.serving import OWN_TOKEN, serving

DECIDED = {"film = movie": "accepted", "colour = color": "rejected", "k8s = kubernetes": "accepted"}


def decide(index):
    index.decide(accept=["Film = Movie", ("K8s", "Kubernetes")], reject="color = colour")


def statuses(path):
    return {key: decision.status for key, decision in read_decisions(path).items()}


def test_they_count_at_once_outlast_snapshots_and_leave_the_digest_alone(index):
    digest = index.status(digest=True)["digest"]
    view = index.view()
    assert view.equivalents(["colour"]) == [Equivalent(0, 1, ("color",))]
    with index.writer(daemon=True):
        decide(index)
    assert view.equivalents(["colour", "movie"]) == [Equivalent(1, 2, ("film",))]
    index.snapshot()
    for each in view, index.view():
        assert {k: e.status for k, e in by_terms(each, decided=True).items()} == DECIDED
    assert index.status(digest=True)["digest"] == digest

    index.decide(undo=list(DECIDED))
    assert accepted(index) == ACCEPTED


def test_equivalents_take_the_longest_term_and_keep_a_rules_direction(index):
    index.decide(accept=["gas = petrol", "fund => money"])
    find = index.view().equivalents
    query = "goverment government liquefied natural gas or gas money international monetary"
    assert find(query.split()) == [
        Equivalent(0, 1, ("government",)),
        Equivalent(2, 5, ("lng",)),
        Equivalent(6, 7, ("petrol",)),
    ]


def test_every_copy_has_them(index, tmp_path):
    index.backup(tmp_path / "earlier")
    decide(index)
    index.add("one more sample")
    index.backup(tmp_path / "backup")
    Index.restore(tmp_path / "backup", tmp_path / "restored")
    shards = index.split(2, tmp_path / "shards")
    Index.merge(shards, tmp_path / "merged")
    index.subtract(tmp_path / "earlier", tmp_path / "new")
    for name in "restored", "shards/shard-1", "merged", "new":
        assert read_decisions(tmp_path / name) == read_decisions(index.path) != {}


def test_a_snapshot_apart_from_its_index_has_those_of_its_time(index, tmp_path):
    decide(index)
    copy = shutil.copytree(index.snapshot().path, tmp_path / "copy")
    assert set(by_terms(View.open(copy), decided=True)) == set(DECIDED)


def test_in_a_merge_the_later_decision_holds_in_either_order(tmp_path, monkeypatch):
    one = Index(tmp_path / "one")
    other = Index(tmp_path / "other")

    def at(seconds, index, **decisions):
        with monkeypatch.context() as patch:
            patch.setattr(time, "time_ns", lambda: seconds * 10**9)
            index.decide(**decisions)

    at(1, one, reject=["a = b", "c = d"], accept=["e = f", "g = h"])
    at(1, other, reject="e = f", accept="c = d")
    at(2, other, accept="b = a")
    at(3, one, undo="c = d")
    at(4, one, reject="a = b")  # which changes nothing, and so keeps its time
    expected = {"ab": "accepted", "cd": "proposed", "ef": "rejected", "gh": "accepted"}
    for name, inputs in ("x", [one, other]), ("y", [other, one]):
        merged = statuses(Index.merge(inputs, tmp_path / name).path)
        assert {"".join(key): status for key, status in merged.items()} == expected


def test_concurrent_decisions_are_all_kept(tmp_path):
    index = Index(tmp_path / "index")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: index.decide(accept=f"a = b{number}"), range(40)))
    assert len(statuses(index.path)) == 40


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("a, b", "not a pair of terms"),
        ("a = b = c", "not a pair of terms"),
        ("a = ?", "holds no word"),
        ("E-Mail = e mail", "the same term"),
        ("a = " + "b " * 200, "over 256 characters"),
        ("y = x", "two different decisions"),
        (("a", 1), "not a pair of terms"),
    ],
)
def test_one_bad_pair_is_named_and_nothing_is_recorded(tmp_path, bad, message):
    index = Index(tmp_path / "index")
    with pytest.raises(RiStreamError, match=message):
        index.decide(accept="x = y", reject=[bad])
    assert statuses(index.path) == {}


def test_damage_is_noticed_and_never_overwritten(index):
    decide(index)
    file = index.path / DECISIONS_FILE
    file.write_bytes(file.read_bytes().replace(b"film", b"firm"))
    for use in index.check, index.view().glossary, lambda: index.decide(accept="a = b"):
        with pytest.raises(RiStreamError, match=r"decisions\.json is damaged"):
            use()


def test_by_command(index):
    command("glossary", index.path, "--accept", "teh => the", "--reject", "colour = color")
    entries = json.loads(command("glossary", index.path, "--decided", "--json"))
    found = [(each["terms"], each["kind"], each["status"], each["one_way"]) for each in entries]
    assert found == [
        (["teh", "the"], "synonym", "accepted", True),
        (["colour", "color"], "spelling", "rejected", False),
    ]
    listed = command("glossary", index.path, "--term", "Monetary Fund").splitlines()
    assert listed[0].startswith("imf = international monetary fund  accepted acronym")
    assert "(IMF)" in listed[1]


def test_by_route_with_the_token(index):
    body = {"decisions": [{"terms": ["Colour", "color"], "status": "rejected"}]}
    token = {"Authorization": f"Bearer {OWN_TOKEN}"}
    rejected = {"status": "rejected", "examples": False}
    with serving(index.path, has_public_text=False) as api:
        assert api.post("/v1/decide", json=body).status_code == 401
        assert api.get("/v1/glossary").status_code == 401
        assert api.get("/v1/glossary", params=rejected).json() == []
        assert api.post("/v1/decide", json=body, headers=token).json()["changed"] == 1
        assert api.get("/v1/glossary", params=rejected).json()[0]["terms"] == ["colour", "color"]
        body["decisions"][0]["terms"][0] = "?"
        assert api.post("/v1/decide", json=body, headers=token).status_code == 400
    with serving(index.view().snapshot.path) as api:
        assert api.post("/v1/decide", json=body, headers=token).status_code == 409
        assert not any(entry["examples"] for entry in api.get("/v1/glossary").json())


@pytest.mark.slow
@pytest.mark.parametrize("in_bucket", [False, True])
def test_a_daemon_backs_up_a_decision_while_no_text_arrives(tmp_path, request, in_bucket):
    backups = tmp_path / "backups"
    if in_bucket:
        backups = f"s3://{request.getfixturevalue('s3').create_bucket()}/backups"
    path = tmp_path / "index"
    arguments = [append(tmp_path / "a.txt", sentences(50)), "--snapshot-every", 0]
    with Daemon(path, *arguments, "--backup-every", "0.2s", "--backup-to", backups) as daemon:
        daemon.reach("samples_total", 50)
        daemon.reach("backup_current_timestamp_seconds", time.time())
        command("glossary", path, "--accept", "a = b")
        daemon.reach("backup_current_timestamp_seconds", time.time())
        daemon.stop()
    Index.restore(f"{backups}/latest", tmp_path / "restored")
    assert statuses(tmp_path / "restored") == {("a", "b"): "accepted"}
