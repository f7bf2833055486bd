"""A following snapshot copies the vectors of words and phrases whose counts have hardly grown."""

import shutil

import numpy as np
import pytest

import ri_stream
from ri_stream.snapshot.builder import reuse, subspace
from ri_stream.store.model import Batch
from ri_stream.store.writer import Writer
from tests.planted import topic_of, topical
from tests.snapshot import toy

OPTIONS = {"rank": 24}
PAIRS = ["t0w{} red herring t0w{}", "t1w{} blue moon t1w{}"]
TEXTS = [
    *topical(0, 12, 100, words=30).values(),
    *(pair.format(at % 7, at % 9) for pair in PAIRS for at in range(40)),
]
DAY = 86_400_000


@pytest.fixture(autouse=True)
def reuse_in_small_indexes(monkeypatch):
    monkeypatch.setattr(reuse, "MIN_CELLS", 0)
    # In so small an index, one new word would make the SVD take a pass.
    monkeypatch.setattr(subspace, "MAX_NEW_COLUMNS", 1)


@pytest.fixture
def index(tmp_path):
    index = ri_stream.Index(tmp_path / "index")
    index.add(TEXTS)
    return index


def copied(before, after):
    """The words and phrases whose vectors have the same bits in both."""
    keys = [key for key in (*after, *after.phrases.keys) if key in before]
    return {key for key in keys if np.array_equal(before[key], after[key])}


def without_reuse(index, folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reuse, "MAX_GROWTH", -1)
        return index.snapshot(folder)


@pytest.mark.parametrize("options", [{}, {"subwords": False}, {"rank": 300}])
def test_only_what_has_grown_is_made_anew_and_as_it_would_be_otherwise(index, tmp_path, options):
    before = index.snapshot(**OPTIONS | options)
    index.add(["t2w29 t2w3 t2w28 t2w4", "t0w3 red herring t0w4", "t3w1 t3w2 t0w0"] * 3)
    index.add(["t4w1 t4w2 t4w30 t4w3"] * 5)
    expected = without_reuse(index, tmp_path / "expected")
    after = index.snapshot()

    keys = [*after, *after.phrases.keys]
    grown = {
        key for key in keys if after.count_of(key.split()) > 1.03 * before.count_of(key.split())
    }
    assert {"t2w29", "t4w30", "red herring"} <= grown
    assert {"t0w0", "blue moon"}.isdisjoint(grown)
    assert copied(before, after) == set(keys) - grown
    assert copied(before.view(True), after.view(True)) >= set(after) - grown
    for key in keys:
        assert after[key] @ expected[key] > (0.995 if key in grown else 0.97)
    assert after.space == before.space

    # All that does not come from vectors is exact.
    for name in ("words.txt", "counts.npy", "phrases.txt", "phrase_counts.npy", "contexts.npy"):
        assert after.info.files[name] == expected.info.files[name]
    thresholded = after.view(True)
    assert np.mean(thresholded.vectors == thresholded._as_stored(after.vectors)) > 0.999
    usage = [each.array("usage").astype(float) / 127 for each in (after, expected)]
    assert (usage[0] * usage[1]).sum(axis=1).min() > 0.95
    assert topic_of(after.similar_by_vector(after["t4w30"], topn=2)[1][0]) == 4


def test_same_state_gives_the_same_files(index):
    assert index.snapshot(**OPTIONS).info.files == index.snapshot().info.files


def test_growth_adds_up_over_a_chain(index):
    snapshots = [index.snapshot(**OPTIONS)]
    count = snapshots[0].count_of(["t0w0"])
    for _ in range(3):
        index.add(["t0w0 t0w1"] * (count // 80))
        snapshots.append(index.snapshot())
    kept = ["t0w0" in copied(snapshots[0], later) for later in snapshots[1:]]
    assert kept == [True, True, False]
    assert "t5w0" in copied(snapshots[0], snapshots[-1])


def test_word_that_drift_compares_for_the_first_time_gets_its_usage(index, monkeypatch):
    monkeypatch.setattr(reuse, "MAX_GROWTH", 0.5)
    index.add(["t0w1 newcomer t0w2"] * 29)
    before = index.snapshot(**OPTIONS)
    index.add(["t0w1 newcomer t0w2"])
    assert "newcomer" not in copied(before, index.snapshot())


def test_replaced_text_leaves_every_vector_though_the_counts_are_equal(tmp_path):
    index = ri_stream.Index(tmp_path / "index")
    index.add(TEXTS)
    index.put({"a": "t0w1 mover t0w2 " * 6, "b": "t1w1 other t1w2 " * 6})
    before = index.snapshot(document_rank=4, **OPTIONS)
    index.put({"a": "t0w1 other t0w2 " * 6, "b": "t1w1 mover t1w2 " * 6})
    after = index.snapshot()
    assert after.info.files["subspace.npy"] == before.info.files["subspace.npy"]
    assert np.array_equal(before.counts, after.counts)
    assert after["mover"] @ before["mover"] < 0.95
    assert not copied(before, after)


def test_expired_text_leaves_every_vector_though_the_counts_are_equal(tmp_path):
    def add(day, texts):
        with Writer(tmp_path / "index", {"period": "day"}) as writer:
            samples = [text.encode() for text in texts]
            writer.commit([Batch(texts=samples, times=[day * DAY] * len(samples))])

    add(20_000, ["t0w1 mover t0w2", "t1w1 other t1w2"] * 6)
    add(20_005, TEXTS)
    before = ri_stream.Snapshot(toy.take(tmp_path / "index", **OPTIONS))
    add(20_005, ["t0w1 other t0w2", "t1w1 mover t1w2"] * 6)
    after = ri_stream.Index(tmp_path / "index", retention="2d", shorten_retention=True).snapshot()
    assert np.array_equal(before.counts, after.counts)
    assert after["mover"] @ before["mover"] < 0.95
    assert not copied(before, after)


def test_copy_with_another_history_reuses_nothing(index, tmp_path):
    copy = ri_stream.Index(shutil.copytree(index.path, tmp_path / "copy"))
    index.add(["t0w0 t5w0"])
    original = index.snapshot(**OPTIONS)
    copy.add(["t0w0 t6w0"])
    assert not copied(original, copy.snapshot(align_to=original))


def test_other_options_reuse_nothing(index):
    before = index.snapshot(**OPTIONS)
    assert not copied(before, index.snapshot(subwords=False)) & set(before)
