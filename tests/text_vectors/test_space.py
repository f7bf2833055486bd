"""One space for documents and texts, which lasts from snapshot to snapshot."""

import pickle
import shutil

import numpy as np
import pytest

import ri_stream
from ri_stream.query.documents import Documents
from ri_stream.snapshot.builder.texts import sample, spool
from ri_stream.store.store import Store
from tests.planted import topic_of, topical

SMALL = {"rank": 16, "document_rank": 16}
UNSEEN = topical(9, 4, 25, length=8, common=0.3)


def more(seed, each):
    return {f"{id}-{seed}": text for id, text in topical(seed, 4, each, length=8).items()}


def cosines(one, other):
    texts = UNSEEN.values()
    return np.einsum("ij,ij->i", one.text_vectors(texts), other.text_vectors(texts))


def nearest_topic(snapshot, vector):
    """The topic whose unseen texts are nearest on average."""
    similarities = snapshot.text_vectors(UNSEEN.values()) @ np.asarray(vector)
    return similarities.reshape(4, -1).mean(axis=1).argmax()


def test_document_has_the_vector_of_its_text_and_of_its_stored_tokens(index, documents):
    index.put({"odd": "T0w1 <b>t0w2</b>, t0w2 & naïve 漢字"})
    snapshot = index.snapshot(**SMALL)
    stored = Documents(snapshot)
    with Store(index.path) as store, store.read() as state:
        found = [state.document(id) for id in stored.ids]
    by_tokens = stored.encoder.encode_stored([document.tokens for document in found])
    by_text = snapshot.text_vectors([document.text.decode() for document in found])
    assert by_tokens.tobytes() == by_text.tobytes() == stored.vectors.tobytes()


def test_texts_of_one_topic_are_near_and_so_are_its_words(shared_index):
    snapshot = ri_stream.Snapshot(shared_index.path)
    vectors = snapshot.text_vectors(UNSEEN.values())
    assert [nearest_topic(snapshot, vector) for vector in vectors] == list(map(topic_of, UNSEEN))
    assert topic_of(snapshot.similar_by_vector(snapshot.text_vector("t2w0 t2w5"))[0][0]) == 2


def test_table_is_the_same_in_blocks_of_any_size_and_in_any_order(tmp_path, documents, monkeypatch):
    monkeypatch.setattr(sample, "MAX_PASSAGES", 500)
    long_texts = {f"long{id}": text for id, text in topical(1, 4, 5, length=100).items()}
    snapshots = []
    for order in (1, -1):
        index = ri_stream.Index(tmp_path / str(order))
        index.put(list((documents | long_texts).items())[::order])
        snapshots.append(index.snapshot(**SMALL))
        monkeypatch.setattr(spool, "BLOCK_BYTES", 3000)
    assert cosines(*snapshots).min() > 0.9999


def test_small_change_moves_no_text_and_a_large_one_little(index):
    first = index.snapshot(**SMALL)
    index.put(more(1, 3))
    second = index.snapshot()
    assert second.info.texts.staleness > 0
    assert cosines(first, second).min() > 0.9999
    index.put(more(2, 300))
    third = index.snapshot()
    assert third.info.texts.staleness == 0
    assert 0.9 < np.median(cosines(first, third)) < 0.9999
    assert first.text_space == second.text_space == third.text_space != first.space


def test_small_changes_add_up_to_a_new_fit(index):
    index.snapshot(**SMALL)
    staleness = []
    for seed in range(1, 5):
        index.put(more(seed, 12))
        staleness.append(index.snapshot().info.texts.staleness)
    assert 0 < staleness[0] < staleness[1]
    assert 0 in staleness


def test_carried_table_places_new_words_and_drops_erased_words_and_pairs(index):
    index.put({f"secret{at}": f"t1w{at} t3w39 t0w39 zyxxy" for at in range(4)})
    before = index.snapshot(**SMALL)
    index.forget(*(f"secret{at}" for at in range(4)))
    index.put({"new": "t2w0 t2w1 t2w2 newcomer"})
    index.add([f"t3w{at} t3w{at + 1} idless t3w{at + 2}" for at in range(6)])
    after = index.snapshot()
    assert after.info.texts.staleness > 0
    assert nearest_topic(after, after.text_vector("newcomer")) == 2
    assert nearest_topic(after, after.text_vector("idless")) == 3
    assert not any(b"zyxxy" in path.read_bytes() for path in after.path.iterdir())

    def has_pair(snapshot):
        return snapshot.text_vector("t3w39 t0w39") @ snapshot.text_vector("t0w39 t3w39") < 0.999999

    assert (has_pair(before), has_pair(after)) == (True, False)


def test_new_subject_is_fitted_at_once(index):
    index.snapshot(**SMALL)
    index.put({id: text for id, text in topical(1, 5, 30, length=8).items() if topic_of(id) == 4})
    snapshot = index.snapshot()
    assert snapshot.info.texts.staleness == 0
    assert {topic_of(id) for id, _ in ri_stream.search(snapshot, "t4w0", by="cosine")} == {4}


def test_space_outlives_its_snapshots(index):
    first = index.snapshot(**SMALL)
    shutil.rmtree(first.path)
    index.put(more(1, 30))
    second = index.snapshot()
    assert second.text_space == first.text_space
    assert np.median(cosines(first, second)) > 0.9


@pytest.mark.parametrize("change", [{"new_space": True}, {"document_rank": 12}])
def test_space_changes_on_request(index, change):
    assert index.snapshot(**SMALL).text_space != index.snapshot(**change).text_space


def test_index_without_documents_stores_no_table_and_keeps_its_space_for_a_few(tmp_path, documents):
    index = ri_stream.Index(tmp_path / "index")
    index.add(documents.values())
    first = index.snapshot(**SMALL)
    assert not list(first.path.glob("text_*"))
    assert nearest_topic(first, first.text_vector("t1w0 c1 t1w7")) == 1
    assert index.snapshot().text_space == first.text_space != first.space
    index.put({"only": "t0w0 t0w1 c2"})
    with_document = index.snapshot()
    assert with_document.text_space == first.text_space
    assert np.median(cosines(first, with_document)) > 0.95
    index.forget("only")
    assert index.snapshot().text_space != first.text_space


@pytest.mark.parametrize(("has_ids", "times"), [(True, 1), (True, 20), (False, 20)])
def test_word_that_is_newer_than_the_snapshot_counts(tmp_path, documents, has_ids, times):
    index = ri_stream.Index(tmp_path / "index")
    if has_ids:
        index.put(documents)
    else:
        index.add(documents.values())
    snapshot = index.snapshot(**SMALL)
    view = index.view()
    assert view.embed(["zorblax"])[0].vector is None
    index.put({at: f"t3w{at} t3w0 zorblax t3w1 t3w{at + 2}" for at in range(times)})
    alone, beside = view.embed(["Zorblax unheard", "zorblax c1"])
    assert (alone.dropped, beside.dropped) == (["unheard"], [])
    assert nearest_topic(snapshot, alone.vector) == 3
    assert beside.vector @ snapshot.text_vector("c1") < 0.999
    assert not snapshot.text_vectors(["zorblax"]).any()


def test_word_too_rare_for_the_snapshot_stays_unknown_to_its_view(tmp_path, documents):
    index = ri_stream.Index(tmp_path / "index")
    index.add([*documents.values(), "t0w1 hapax t0w2"])
    index.snapshot(**SMALL)
    index.add("t1w1 t1w2")
    assert index.view().embed(["hapax t0w1"])[0].dropped == ["hapax"]


def test_any_kind_of_text_is_taken(shared_index):
    snapshot = ri_stream.Snapshot(shared_index.path)
    alike = ["T0w1, t0w2", b"t0w1 \xff t0w2", "t0w1 \ud800 t0w2\0", ["t0w1", "T0W2"]]
    vectors = snapshot.text_vectors(iter([*alike, None, float("nan"), ""]))
    assert vectors[:4].tolist() == [snapshot.text_vector("t0w1 t0w2").tolist()] * 4
    assert not vectors[4:].any()
    with pytest.raises(ri_stream.RiStreamError, match="list"):
        shared_index.view().embed("one text")


def test_items_keep_their_spaces(tmp_path):
    index = ri_stream.Index(tmp_path / "index", preset="items")
    index.put({at: ["red wine", "cheese"] if at % 2 else ["nails", "glue"] for at in range(20)})
    snapshot = index.snapshot(**SMALL)
    wine, cheese, nails = snapshot.text_vectors([["red wine"], ["cheese"], ["nails"]])
    assert wine @ cheese > 0.9 > 0.1 > wine @ nails


def test_copy_for_texts_holds_no_document(shared_index):
    snapshot = ri_stream.Snapshot(shared_index.path)
    pickled = pickle.dumps(snapshot.for_texts())
    assert b"3-299" not in pickled
    assert cosines(pickle.loads(pickled), snapshot) == pytest.approx(1)
