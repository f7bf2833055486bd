import pytest

from ri_stream.errors import UsageError
from ri_stream.query.view import View
from ri_stream.shortcuts import topics
from tests.planted import GARAGE, snapshot_of, topic_of, topical


@pytest.mark.parametrize("seed", range(3))
def test_planted_topics_come_back_with_their_words_and_documents(tmp_path, seed):
    snapshot = snapshot_of(tmp_path / "index", topical(seed, 7, 40, common=0.4), rank=8)
    groups = topics(snapshot, 7, n=15)
    assert [(group.size, len(group.words), len(group.documents)) for group in groups] == [
        (40, 15, 15)
    ] * 7
    found = [{topic_of(name) for name in group.words + group.documents} for group in groups]
    assert sorted(found, key=min) == [{topic} for topic in range(7)]
    assert topics(snapshot, 7, n=15) == groups


@pytest.mark.parametrize("preset", ["wide", "samples", "window"])
def test_words_are_grouped_where_there_are_no_documents(tmp_path, preset):
    texts = list(topical(0, 4, 100, words=20, common=0).values())
    groups = topics(
        snapshot_of(tmp_path / "index", texts, {"preset": preset}, subwords=False), 4, 99
    )
    assert {frozenset(map(topic_of, group.words)) for group in groups} == {
        frozenset([topic]) for topic in range(4)
    }
    assert [(group.size, group.documents) for group in groups] == [(20, [])] * 4


def test_small_collection_gives_its_subjects_and_no_more_groups_than_documents(tmp_path):
    snapshot = snapshot_of(tmp_path / "index", {**GARAGE, "no words": "..."})
    assert [set(group.documents) for group in topics(snapshot, 4)][::3] == [
        {"car", "both", "automobile"},
        {"zebra"},
    ]
    assert [group.size for group in topics(snapshot, 50)] == [1] * 8
    assert [group.size for group in topics(snapshot, 1)] == [8]
    with pytest.raises(UsageError, match="1 to 200"):
        topics(snapshot, 0)


def test_documents_without_terms_have_no_topics(tmp_path):
    assert topics(snapshot_of(tmp_path / "index", GARAGE, document_min_count=99)) == []


def test_topic_is_named_by_telling_words_and_phrases_and_not_by_its_function_words(tmp_path):
    texts = topical(0, 4, 100, words=200, common=0.2)
    for id in texts:
        words, is_first = texts[id].split(), topic_of(id) == 0
        words[2::6] = ["he" if is_first else "it", "his" if is_first else "its"] * 2 + ["the"]
        words[5] = ["his", "he", "the"][number_of(id) % 3]
        texts[id] = " ".join(words) + " black hole" * (is_first and number_of(id) % 3 == 0) * 3
    groups = topics(snapshot_of(tmp_path / "index", texts, rank=8), 4, 5)
    [first] = [group for group in groups if topic_of(group.documents[0]) == 0]
    assert "black hole" in first.name
    assert not {"he", "his", "black", "hole"} & set(first.words)


def number_of(id):
    return int(id.split("-")[1])


def test_documents_of_a_topic_can_be_paged_through(tmp_path):
    snapshot = snapshot_of(tmp_path / "index", topical(0, 2, 25), rank=8)
    view = View.of(snapshot)
    pages = [view.topic(2, k=2, offset=offset) for offset in (0, 10, 20, 30)]
    assert list(map(len, pages)) == [10, 10, 5, 0]
    assert pages[0] == view.topics(2)[1].hits
    assert len({hit.id for page in pages for hit in page}) == 25
    assert len({topic_of(hit.id) for page in pages for hit in page}) == 1
    with pytest.raises(UsageError, match="no topic 3"):
        view.topic(3, k=2)
