import numpy as np
import pytest

from ri_stream.errors import UsageError
from ri_stream.query.neighbours import complete
from ri_stream.query.terms import resolve, resolve_all
from ri_stream.query.view import View
from ri_stream.shortcuts import embed, neighbours
from ri_stream.snapshot import nearest as search
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.vectors import UnknownWord, WordVectors
from ri_stream.store.store import Store
from tests.planted import snapshot_of, topic_of, topical
from tests.query.phrased import phrased
from tests.snapshot import toy
from tests.snapshot.toy import GROUPS, WORD


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    texts = toy.samples() + toy.samples(4, 1, [[*GROUPS[3], "c", "c", "c"]])
    path = toy.add(tmp_path_factory.mktemp("toy") / "index", texts, tokenizer="words")
    return Snapshot(toy.take(path, rank=20))


class Counted(WordVectors):
    counts = np.array([5000, 900, 12, 10])


def listed(*arguments, **options):
    return [each.word for each in neighbours(*arguments, **options).neighbours]


def test_a_sure_neighbour_beats_a_slightly_nearer_rare_one_except_for_a_rare_word():
    angles = np.array([0, 0.8, 0.6, 0.2])
    vectors = Counted(["paris", "lyon", "rouen", "rare"], np.c_[np.cos(angles), np.sin(angles)])
    assert listed(vectors, "paris", by="cosine") == ["rare", "rouen", "lyon"]
    assert listed(vectors, "paris") == ["lyon", "rare", "rouen"]
    assert listed(vectors, "paris", min_count=12) == ["lyon", "rouen"]
    assert listed(vectors, "paris", min_count=10**6) == []
    first = neighbours(vectors, "paris").neighbours[0]
    assert (first.score, first.count) == (pytest.approx(np.cos(0.8)), 900)
    angles = np.array([1.0, 1.1, 0.3, 0])
    vectors = Counted(
        ["novel", "write", "hobbit", "tolkien"], np.c_[np.cos(angles), np.sin(angles)]
    )
    assert listed(vectors, "tolkien")[0] == "hobbit"
    with pytest.raises(UsageError, match="confidence or cosine"):
        neighbours(vectors, "novel", by="luck")


def test_shortcuts_change_no_ranked_answer(tmp_path, monkeypatch):
    texts = topical(0, 3, 300, words=300).values()
    snapshot = snapshot_of(tmp_path / "index", list(texts), rank=10)
    plain = [neighbours(snapshot, word, n=3) for word in snapshot]
    monkeypatch.setattr(search, "HEAD_ROWS", 100)
    monkeypatch.setattr(search, "PREFILTER_AFTER_CELLS", 0)
    assert [neighbours(snapshot, word, n=3) for word in snapshot] == plain


@pytest.mark.parametrize(
    ("query", "term", "dropped", "kind"),
    [
        ("C", "c", [], "exact"),
        ("C++", "c", ["++"], "exact"),
        (f"unheard {WORD}", WORD, ["unheard"], "exact"),
        (f"C-{WORD}", f"c {WORD}", [], "composed"),
        (f"#c {WORD} unheard", f"c {WORD}", ["#", "unheard"], "composed"),
    ],
)
def test_answer_names_the_term_that_was_used(snapshot, query, term, dropped, kind):
    (used,) = neighbours(snapshot, query).terms
    assert (used.query, used.term, used.dropped, used.kind) == (query, term, dropped, kind)


@pytest.mark.parametrize("query", ["", "++", "unheard", "unheard of"])
def test_query_without_a_known_word_has_no_answer(snapshot, query):
    with pytest.raises(UnknownWord):
        neighbours(snapshot, query)


@pytest.mark.parametrize("preset", ["wide", "window", "samples"])
def test_new_word_is_live_unless_its_contexts_are_new_samples(tmp_path, preset):
    path = toy.add(tmp_path / "index", toy.samples(), preset=preset)
    snapshot = Snapshot(toy.take(path))
    toy.add(path, toy.samples(50, 1, [[*GROUPS[3], "newcomer"]]))
    with Store(path) as index:
        if preset == "samples":
            with pytest.raises(UnknownWord, match="Wait for the next"):
                neighbours(snapshot, "newcomer", index=index)
        else:
            assert resolve(snapshot, "Newcomer", index).term.kind == "live"
            assert set(listed(snapshot, "newcomer", index=index, n=5)) <= set(GROUPS[3])


def test_many_words_are_resolved_as_each_would_be_alone(snapshot):
    texts = [WORD, *(word + "x" for group in GROUPS for word in group), "0000", WORD]
    *found, hopeless, again = resolve_all(snapshot, texts, guess=True)
    assert hopeless is None and again.term.kind == "exact"
    for text, each in zip(texts, found, strict=False):
        alone = resolve(snapshot, text, guess=True)
        assert each.term == alone.term
        np.testing.assert_allclose(each.vector, alone.vector, atol=1e-6)
        assert snapshot.similar_by_vector(each.vector, 1)[0][0] == text[:8]
    assert resolve_all(snapshot, texts[1:3]) == [None, None]


def test_embedding_names_unknown_words_and_does_not_fail_on_an_empty_text(snapshot):
    some, empty = embed(snapshot, [f"Unheard {WORD} unheard", ""])
    assert (some.vector, some.dropped) == (snapshot.text_vector(WORD).tolist(), ["unheard"])
    assert (empty.vector, empty.dropped) == (None, [])


@pytest.fixture(scope="module")
def with_phrases(tmp_path_factory):
    path = tmp_path_factory.mktemp("phrases") / "index"
    return snapshot_of(path, phrased(), {"phrases": ["hot dog"]}, rank=10)


@pytest.mark.parametrize("thresholded", [False, True])
@pytest.mark.parametrize(
    ("query", "term", "kind", "topic"),
    [
        ("New-York", "new york", "estimated", 0),
        ("hot dog", "hot dog", "exact", 1),
        ("t2w1 t2w2 t2w3", "t2w1 t2w2 t2w3", "composed", 2),
    ],
)
def test_phrase_says_how_its_vector_was_made(with_phrases, thresholded, query, term, kind, topic):
    answer = View(with_phrases, None).neighbours(query, n=5, thresholded=thresholded)
    assert (answer.terms[0].term, answer.terms[0].kind) == (term, kind)
    assert {topic_of(each.word) for each in answer.neighbours} == {topic}
    assert with_phrases.view(thresholded).most_similar(query)


def test_phrases_are_neighbours_and_completions_but_not_words(with_phrases):
    everything = {"n": 1000, "by": "cosine"}
    found = neighbours(with_phrases, "t0w2", **everything).neighbours
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    assert "new york" in listed(with_phrases, "t0w2", n=35)
    assert "new york" not in listed(with_phrases, "t0w2", phrases=False, **everything)
    assert "new york" not in listed(with_phrases, ["t0w2", "t0w3"], "t0w4", **everything)
    assert "new york" not in [*dict(with_phrases.most_similar("t0w2", topn=1000)), *with_phrases]
    assert [each.word for each in complete(with_phrases, "Ne")] == ["new", "new york"]
    assert [each.word for each in complete(with_phrases, "New ")] == ["new york"]
    assert [each.word for each in complete(with_phrases, "new  Y")] == ["new york"]


def test_pair_that_the_snapshot_lacks_is_estimated_from_the_index(with_phrases):
    with Store(with_phrases.path.parents[1]) as index:
        seen, unseen = (resolve(with_phrases, text, index) for text in ("t2w0 t2w1", "t2w0 t3w0"))
    assert (seen.term.kind, unseen.term.kind) == ("estimated", "composed")
    assert seen.term.count == sum(f" {text} ".count(" t2w0 t2w1 ") for text in phrased())
