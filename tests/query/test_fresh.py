"""Search finds what the index holds now, whatever its snapshot has."""

import dataclasses
import random
import weakref

import numpy as np
import pytest

import ri_stream
from ri_stream.query.filters import Filter
from ri_stream.query.search import fresh
from ri_stream.query.search.answer import SearchRequest, find_documents
from ri_stream.snapshot.builder.texts import write
from ri_stream.store import change_log
from tests.planted import topical


def ids(result):
    return [hit.id for hit in result.hits]


@pytest.fixture
def index(tmp_path):
    index = ri_stream.Index(tmp_path / "index")
    index.put(topical(0, 4, 40))
    index.snapshot(rank=16, document_rank=16)
    return index


def test_a_document_is_found_by_its_new_word_and_then_only_by_its_new_text(index):
    view = index.view()
    assert "new" not in ids(view.search("t0w1", n=1000))
    index.put({"new": "zeppelins t0w1 t0w2", "0-0": "an airship"})
    (best, *_) = view.search("Zeppelin").hits
    assert (best.id, [best.snippet[a:b] for a, b in best.marks]) == ("new", ["zeppelins"])
    assert ids(view.search("airship")) == ["0-0"]
    assert {id[0] for id in ids(view.search(like="new", n=5))} == {"0"}
    index.put({"new": "a balloon"})
    assert ids(view.search("balloon")) == ["new"]
    assert ids(view.search("t0w1 zeppelin", n=1000)).count("new") == 1
    assert "new" not in ids(view.search("t0w1 zeppelin"))
    index.forget("new")
    assert ids(view.search("balloon")) == []


def test_documents_are_found_before_any_snapshot_and_beside_one_without_documents(tmp_path):
    index = ri_stream.Index(tmp_path / "index")
    with pytest.raises(ri_stream.RiStreamError, match="no snapshot"):
        index.view().search("otters")
    index.add(["the cat eats fish"] * 5)
    plain = index.snapshot(tmp_path / "plain")
    index.put({"a": "otters swim", "b": "badgers dig", "c": "the cat"})
    assert ids(index.view().search("otter")) == ["a"]
    assert ids(ri_stream.View(plain, index.path).search("cat fish"))[0] == "c"


def test_a_named_snapshot_answers_as_it_did(index):
    name = index.view().snapshot.name
    before = index.view(name).search("t0w1")
    index.put({"new": "t0w1 t0w1"})
    assert index.view(name).search("t0w1") == before
    assert ids(index.view().search("t0w1"))[0] == "new"


def test_new_documents_are_found_when_the_log_no_longer_reaches_the_snapshot(index, monkeypatch):
    monkeypatch.setattr(change_log, "MAX_KEPT_IDS", 1)
    monkeypatch.setattr(change_log, "MIN_KEPT_IDS", 1)
    for word in "zeppelin", "airship", "balloon":
        index.put({word: word})
    assert ids(index.view().search("zeppelin")) == ["zeppelin"]


def test_in_a_backfill_the_latest_are_found_and_no_older_document_is_lost(index, monkeypatch):
    monkeypatch.setattr(fresh, "MAX_DOCUMENTS_AT_ONCE", 4)
    monkeypatch.setattr(fresh, "IDS_A_READ", 2)
    view = index.view()
    for turn in range(6):
        index.put({id: f"{text} turn{turn}" for id, text in topical(0, 4, 40).items()})
        index.put({"last": f"zeppelin{turn}"})
        assert ids(view.search(f"zeppelin{turn}")) == ["last"]
        assert len(set(ids(view.search("t0w1", n=1000)))) == 161
    assert len(view._fresh._collection) <= 160 + 4 * fresh.MAX_DOCUMENTS_AT_ONCE


@pytest.mark.parametrize("seed", range(3))
def test_any_changes_filters_and_pages_give_what_a_plain_scan_gives(tmp_path, seed):
    draw = random.Random(seed)
    index = ri_stream.Index(tmp_path / "index", period="day")
    texts = list(topical(seed, 3, 40).values())
    held = {}

    def change(count):
        edits = {}
        for _ in range(count):
            fields = {
                "tag": draw.sample(["a", "b", "c"], draw.randrange(3)),
                "ü=": draw.choice("xy"),
            }
            time = f"2026-03-0{draw.randint(1, 4)}"
            edits[f"é{draw.randrange(90)}"] = {
                "text": draw.choice(texts),
                "fields": fields,
                "time": time,
            }
        index.put(edits)
        held.update(edits)
        gone = draw.sample(sorted(held), 2)
        index.forget(*gone)
        for id in gone:
            del held[id]

    change(60)
    index.snapshot(rank=8, document_rank=8)
    view = index.view()
    for _ in range(6):
        change(draw.randint(1, 20))
        wanted = draw.choice([["tag=a"], ["tag=a", "tag=b"], ["tag!=c"], {"ü=": "x", "tag": "b"}])
        options = {"filter": wanted, "since": "2026-03-02", "until": "2026-03-04"}
        expected = {
            id
            for id, each in held.items()
            if Filter.parse(wanted).accepts(each["fields"]) and each["time"][-1] in "23"
        }
        whole = view.search("t0w1 t1w2", n=1000, **options)
        assert sorted(ids(whole)) == sorted(expected) and whole.candidates == len(expected)
        pages = [view.search("t0w1 t1w2", n=7, offset=at, **options) for at in range(0, 91, 7)]
        assert [id for page in pages for id in ids(page)] == ids(whole)
        assert [page.more for page in pages] == [at < len(expected) for at in range(7, 98, 7)]


def test_a_new_document_ranks_about_where_the_next_snapshot_puts_it(index):
    newer = {f"new-{id}": text for id, text in topical(1, 4, 4).items()}
    index.put(newer)
    queries = [" ".join(text.split()[:4]) for text in newer.values()]

    def ranks():
        view = index.view()
        found = (ids(view.search(query, n=200)) for query in queries)
        return np.array([each.index(id) for each, id in zip(found, newer, strict=True)])

    before = ranks()
    index.snapshot()
    assert np.median(abs(before - ranks())) <= 1


def test_the_coarse_copy_changes_no_first_page(index, monkeypatch):
    monkeypatch.setattr(write, "MIN_COARSE_DOCUMENTS", 1)
    snapshot = index.snapshot()
    coarse = fresh.collection_of(snapshot, snapshot.settings)
    (segment,) = coarse.segments
    exact = dataclasses.replace(coarse, segments=(dataclasses.replace(segment, coarse=None),))
    errors = coarse.estimate_cosines(segment.vectors[0]) - exact.estimate_cosines(
        segment.vectors[0]
    )
    assert 0 < abs(errors).mean() < 0.04
    for by in "blend", "cosine":
        request = SearchRequest("t0w1 t2w5", by=by)
        first, second = (
            find_documents(each, None, request, lambda _: []) for each in (coarse, exact)
        )
        assert first == second


def test_an_accepted_equivalent_is_found_and_ranks_below_the_term_itself(index):
    index.put(
        {
            "short": "the imf lends",
            "long": "the international monetary fund lends",
            "part": "the international fund lends",
        }
    )
    view = index.view()
    assert ids(view.search("imf")) == ["short"]
    index.decide(accept="imf = international monetary fund")
    assert ids(view.search("imf")) == ["short", "long"]
    index.forget("short")
    index.snapshot()
    result = index.view().search("imf")
    assert (ids(result)[0], result.unknown, len(result.hits[0].marks)) == ("long", [], 3)


def test_a_filter_on_a_field_that_is_not_kept_names_the_option(index):
    with pytest.raises(ri_stream.RiStreamError, match="--keep-field"):
        index.view().search("t0w1", filter="country=de")


@pytest.mark.parametrize("has_snapshot", [False, True])
@pytest.mark.parametrize(
    ("settings", "wanted", "other", "query"),
    [
        ({"language": "de"}, "die Häuser stehen", "das Haar wächst", "Haus"),
        ({"tokenizer": "whitespace"}, "水獭 喜欢 游泳", "獾 喜欢 挖洞", "水獭喜欢游泳"),
        ({}, "水獭喜欢游泳", "獾喜欢挖洞", "水獭游泳"),
        ({}, "カワウソは川で泳ぐ", "アナグマは穴を掘る", "カワウソが泳ぐ"),
        ({}, "นาก ชอบ ว่ายน้ำ", "แมว ชอบ นอน", "นากชอบว่ายน้ำ"),
        ({}, "นากชอบว่ายน้ำทุกวัน", "แมวชอบนอนทุกวัน", "ว่ายน้ำ"),
    ],
)
def test_a_query_is_stemmed_and_needs_no_spaces(
    tmp_path, settings, wanted, other, query, has_snapshot
):
    index = ri_stream.Index(tmp_path / "index", **settings)
    index.put({"other": other, "wanted": wanted})
    if has_snapshot:
        index.snapshot(min_count=1)
    assert ids(index.view().search(query))[0] == "wanted"


def test_the_function_reads_each_new_document_once_and_lets_its_snapshot_go(index, monkeypatch):
    snapshot = ri_stream.Snapshot(index.path)
    index.put({"new": "a zeppelin"})
    assert ri_stream.search(snapshot, "zeppelin")[0][0] == "new"
    monkeypatch.setattr(fresh, "_latest", None)
    assert ri_stream.search(snapshot, "zeppelin")[0][0] == "new"
    released = weakref.ref(snapshot)
    del snapshot
    assert released() is None


def test_hits_without_snippets_are_the_same_otherwise(index):
    index.put({"new": {"text": "a zeppelin", "title": "Airships"}})
    hits = index.view().search("zeppelin").hits
    assert hits[0].snippet == "a zeppelin"
    expected = [dataclasses.replace(hit, snippet=None, marks=[]) for hit in hits]
    assert index.view().search("zeppelin", snippets=False).hits == expected
