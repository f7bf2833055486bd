"""Topics from one snapshot to the next, and within a segment."""

import shutil

import pytest

from ri_stream import Index, View
from ri_stream.errors import InputError, UsageError
from ri_stream.query.topics.history import FOLDER
from tests.http.serving import serving
from tests.planted import topic_of, topical
from tests.support import cli, cli_json

OPTIONS = {"rank": 10, "document_rank": 10, "subwords": False}


def put(index, seed, sizes):
    """So many documents on each subject. Those with an even number are German."""
    texts = topical(seed, len(sizes), max(sizes), common=0.3)
    documents = {}
    for subject, size in enumerate(sizes):
        for number in range(size):
            fields = {"country": "de" if number % 2 == 0 and subject < 2 else "fr"}
            text = texts[f"{subject}-{number}"]
            documents[f"{subject}-{seed}{number}"] = {"text": text, "fields": fields}
    index.put(documents)
    return index.snapshot(**OPTIONS)


def ids_by_subject(view, k=3, **options):
    return {topic_of(topic.documents[0]): topic.id for topic in view.topics(k, **options)}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    index = Index(tmp_path_factory.mktemp("topics") / "index")
    put(index, 1, [60, 50, 40])
    return index.path


@pytest.fixture
def index(original, tmp_path):
    return Index(shutil.copytree(original, tmp_path / "index"))


def rename_first_word(index):
    """The last subject's most telling word gives way, so no id can follow from it."""
    texts = topical(7, 3, 50, common=0.3)
    more = {f"2-x{n}": texts[f"2-{n}"].replace("t2w0", "t2w30 t2w30") for n in range(50)}
    index.put(more)
    return index.snapshot(**OPTIONS)


def test_ids_last_while_the_ranks_and_the_words_change(index):
    first = index.view()
    before = first.topics(3)
    ids = ids_by_subject(first)
    rename_first_word(index)
    after = index.view().topics(3)
    assert after[0].id == before[2].id
    assert after[0].words[0] != before[2].words[0]
    assert ids_by_subject(index.view()) == ids
    assert index.view(first.snapshot.name).topics(3) == before

    opened = cli_json("topics", index.path, "-k", 3, "--open", ids[2])
    assert [hit["id"] for hit in opened] == after[0].documents
    assert f"  id         {ids[2]}\n" in cli("topics", index.path, "-k", 3).stdout


def test_a_new_subject_gets_a_new_id_and_one_that_has_ended_is_refused(index):
    ids = ids_by_subject(index.view())
    index.forget(*(f"2-1{number}" for number in range(40)))
    put(index, 2, [5, 5, 0, 45])
    now = ids_by_subject(index.view())
    assert now == {0: ids[0], 1: ids[1], 3: now[3]}
    assert now[3] not in ids.values()
    with pytest.raises(InputError, match="may have ended"):
        index.view().topic(ids[2], 3)


def test_published_snapshots_keep_their_ids_in_one_process_and_nothing_is_written(index, tmp_path):
    published = tmp_path / "published"
    shutil.copytree(index.path / "snapshots", published / "snapshots")
    ids = ids_by_subject(View.open(published))
    newer = rename_first_word(index)
    shutil.copytree(newer.path, published / "snapshots" / newer.name)
    assert ids_by_subject(View.open(published)) == ids
    assert [each.name for each in published.iterdir()] == ["snapshots"]


def test_a_damaged_history_is_written_anew(index):
    before = index.view().topics(3)
    [file] = (index.path / FOLDER).iterdir()
    content = file.read_bytes()
    file.write_bytes(content[:100])
    assert index.view().topics(3) == before
    assert file.read_bytes() == content


def test_a_filter_groups_only_its_documents(index):
    view = index.view()
    german = view.topics(2, 100, filter="country=de")
    assert [topic.size for topic in german] == [30, 25]
    assert [{topic_of(id) for id in topic.documents} for topic in german] == [{0}, {1}]
    assert all(int(id[-1]) % 2 == 0 for topic in german for id in topic.documents)
    hits = view.topic(german[1].id, 2, 100, filter={"country": "de"})
    assert [hit.id for hit in hits] == german[1].documents
    listed = cli_json("topics", index.path, "-k", 2, "--filter", "country=de")
    assert [each["id"] for each in listed] == [topic.id for topic in german]
    with serving(index.path) as api:
        assert api.get("/v1/topics?k=2&filter=country=de").json() == listed
        opened = api.get(f"/v1/topic?k=2&filter=country=de&topic={german[1].id}").json()
        assert [hit["id"] for hit in opened] == listed[1]["documents"]

    assert view.topics(2, filter="country=es") == []
    with pytest.raises(UsageError, match="no kept field 'land'"):
        view.topics(2, filter="land=de")
