"""Every query gives the same answer through the command line, the library and HTTP."""

import dataclasses
import gc
import json
import shutil
import weakref

import pytest
from click.testing import CliRunner

from ri_stream import Index, View
from ri_stream.cli.main import group
from ri_stream.store.writer import Writer
from ri_stream.times import parse_time
from tests.http.serving import NEWCOMER, PHRASE, damage, serving, two_snapshots
from tests.snapshot.toy import GROUPS, WORD, samples
from tests.stories.messages import event, put

LIVE = "latecomer"
OTHER, THIRD = GROUPS[1][0], GROUPS[1][1]
DELETED = "<b>0</b>"


def rows(answer):
    """Neighbours as the command and the route list them."""
    guess = {"guess": True} if any(term.kind == "guess" for term in answer.terms) else {}
    return [{**vars(each), "terms": answer.terms, **guess} for each in answer.neighbours]


def word_vector(found):
    is_live = found.term.kind == "live"
    fields = {"vector": found.vector.tolist(), "live": is_live, "guess": False, "term": found.term}
    return {"word": found.term.query, **fields}


# For each route: its query or body, the command's arguments if any, and the library's call.
QUERIES = [
    ("similar", {"word": WORD}, ["similar", WORD], lambda v: rows(v.neighbours(WORD))),
    ("similar", {"word": LIVE}, ["similar", LIVE], lambda v: rows(v.neighbours(LIVE))),
    ("similar", {"word": PHRASE}, ["similar", PHRASE], lambda v: rows(v.neighbours(PHRASE))),
    (
        "similar",
        {"word": WORD + "s", "guess": True, "thresholded": True},
        ["similar", WORD + "s", "--guess", "--thresholded"],
        lambda v: rows(v.neighbours(WORD + "s", guess=True, thresholded=True)),
    ),
    (
        "analogy",
        {"plus": [WORD, OTHER], "minus": THIRD},
        ["similar", WORD, "--plus", OTHER, "--minus", THIRD],
        lambda v: rows(v.neighbours([WORD, OTHER], THIRD)),
    ),
    ("similarity", {"a": WORD, "b": LIVE}, None, lambda v: v.similarity(WORD, LIVE)),
    ("vector", {"word": LIVE}, None, lambda v: word_vector(v.vector(LIVE))),
    (
        "vectors",
        {"words": [WORD, LIVE]},
        None,
        lambda v: [*map(word_vector, v.vectors([WORD, LIVE]))],
    ),
    ("embed", {"texts": [f"{WORD} {LIVE}"]}, None, lambda v: v.embed([f"{WORD} {LIVE}"])),
    ("complete", {"prefix": WORD[0]}, None, lambda v: v.complete(WORD[0])),
    ("phrases", {}, ["phrases"], lambda v: v.phrases()),
    ("phrases", {"term": "lumina"}, None, lambda v: v.phrases(term="lumina")),
    ("corrections", {"text": f"{LIVE} {WORD}s"}, None, lambda v: v.corrections(f"{LIVE} {WORD}s")),
    ("fields", {}, None, lambda v: v.fields()),
    ("glossary", {}, ["glossary"], lambda v: v.glossary()),
    (
        "expand",
        {"seed": [WORD, LIVE, "unicorn"]},
        ["expand", WORD, LIVE, "unicorn"],
        lambda v: v.expand([WORD, LIVE, "unicorn"]),
    ),
    ("examples", {}, None, lambda v: v.examples()),
    (
        "search",
        {"q": WORD, "n": 200},
        ["search", WORD, "-n", "200"],
        lambda v: v.search(WORD, n=200).hits,
    ),
    (
        "search",
        {"like": "<b>10</b>", "since": "2020-01-03"},
        ["search", "--like", "<b>10</b>", "--since", "2020-01-03"],
        lambda v: v.search(like="<b>10</b>", since="2020-01-03").hits,
    ),
    ("document", {"id": "<b>10</b>"}, None, lambda v: v.document("<b>10</b>")),
    ("topics", {"k": 4}, ["topics", "-k", "4"], lambda v: v.topics(4)),
    ("topic", {"k": 4, "topic": 2}, ["topics", "-k", "4", "--open", "2"], lambda v: v.topic(2, 4)),
    (
        "stories",
        {"since": "2020-01-10"},
        ["stories", "--since", "2020-01-10"],
        lambda v: v.stories("2020-01-10").stories,
    ),
    ("trending", {"since": "1d"}, ["trending", "--since", "1d"], lambda v: v.trending("1d").words),
    ("history", {"word": NEWCOMER}, ["history", NEWCOMER], lambda v: v.history(NEWCOMER).periods),
    ("drift", {}, ["drift"], lambda v: v.drift().changes),
    (
        "drift",
        {"since": "2020-01-11"},
        ["drift", "--since", "2020-01-11"],
        lambda v: v.drift(since="2020-01-11").changes,
    ),
    ("periods", {}, None, lambda v: v.periods()),
]
# These describe the server or change the index, and are no queries.
OTHER_ROUTES = {"decide", "documents", "status", "snapshots"}
# These repeat `embed` in OpenAI's protocol, and are compared through its client.
OTHER_ROUTES |= {"embeddings", "models"}
# It needs a story's id, so tests/stories/test_stories.py compares it.
OTHER_ROUTES.add("story")


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """It has a word newer than its snapshots, a deleted document, and a damaged snapshot."""
    path = tmp_path_factory.mktemp("one-answer") / "index"
    with Writer(path, {"tokenizer": "whitespace", "period": "day"}) as writer:
        two_snapshots(writer)
    index = Index(path)
    damage(index.snapshot().path / "counts.npy")
    index.add(samples(20, groups=[[LIVE, *GROUPS[0]]]), times="2020-01-20")
    put(index, event(start=parse_time("2020-01-10")))
    assert index.forget(DELETED) == []
    index.decide(accept=[(WORD, OTHER)])
    return index


@pytest.fixture(scope="module")
def api(index):
    with serving(index.path) as client:
        yield client


def as_json(value):
    return json.loads(json.dumps(value, default=dataclasses.asdict))


def by_command(path, name, *arguments):
    done = CliRunner().invoke(
        group, [name, str(path), *arguments, "--json"], catch_exceptions=False
    )
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def by_route(api, route, query):
    if "post" in api.get("/openapi.json").json()["paths"][f"/v1/{route}"]:
        return api.post(f"/v1/{route}", json=query).json()
    return api.get(f"/v1/{route}", params=query).json()


@pytest.mark.parametrize(
    ("route", "query", "command", "call"), QUERIES, ids=[q[0] for q in QUERIES]
)
def test_every_interface_gives_the_same_answer(index, api, route, query, command, call):
    expected = as_json(call(index.view()))
    assert expected and DELETED not in json.dumps(expected)
    assert by_route(api, route, query) == expected
    if command:
        assert by_command(index.path, *command) == expected


@pytest.mark.parametrize("call", [q[3] for q in QUERIES], ids=[q[0] for q in QUERIES])
def test_no_query_keeps_the_snapshot_mapped_until_the_garbage_collector_runs(index, call):
    gc.disable()
    try:
        view = index.view()
        files = weakref.ref(view.snapshot.files)
        call(view)
        del view
        assert files() is None
    finally:
        gc.enable()


def test_every_route_is_compared(api):
    paths = api.get("/openapi.json").json()["paths"]
    assert {path.removeprefix("/v1/") for path in paths} == {q[0] for q in QUERIES} | OTHER_ROUTES


def test_a_snapshot_has_its_index_only_while_it_lies_in_it(index, tmp_path):
    snapshot = index.view().snapshot.path
    expected = as_json(rows(index.view().neighbours(LIVE)))
    assert by_command(snapshot, "similar", LIVE) == expected
    with pytest.raises(KeyError):
        View.open(shutil.copytree(snapshot, tmp_path / "copy")).neighbours(LIVE)
