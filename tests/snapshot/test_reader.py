import json
import pickle
import random
import re
import shutil

import numpy as np
import psutil
import pytest

from ri_stream.errors import InputError, SnapshotError
from ri_stream.snapshot import nearest
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.vectors import UnknownWord
from tests.snapshot import toy
from tests.snapshot.toy import GROUPS, WORD, words_of

KINDS = [("wide", None), ("samples", None), ("window", None), ("samples", 20), ("window", 20)]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    path = toy.add(tmp_path_factory.mktemp("toy") / "index", toy.samples())
    toy.take(path, rank=20)
    return path


@pytest.fixture
def copy(index, tmp_path):
    return shutil.copytree(Snapshot(index).path, tmp_path / "copy")


def use_everything(path, row):
    snapshots = [Snapshot(path), Snapshot(path, thresholded=True)]
    answers = [
        (each.most_similar(WORD), each.place(row).tolist(), each.text_vector(WORD).tolist())
        for each in snapshots
    ]
    snapshots[0].verify()
    return answers


@pytest.mark.parametrize(("preset", "rank"), KINDS)
def test_known_word_is_placed_where_the_snapshot_has_it(tmp_path, preset, rank):
    index = toy.add(tmp_path / "index", toy.samples(), preset=preset)
    toy.take(index, rank=rank, subwords=False)
    least = 0.8 if preset == "wide" else 0.999  # there a word also has some of its own column
    for snapshot in (Snapshot(index), Snapshot(index, thresholded=True)):
        assert snapshot.similarity(snapshot.place(toy.live_row(index, WORD)), WORD) > least


@pytest.mark.parametrize(("preset", "rank"), KINDS[:1] + KINDS[2:3] + KINDS[4:])
def test_word_that_arrives_later_is_placed_among_its_kind(tmp_path, preset, rank):
    index = toy.add(tmp_path / "index", toy.samples(), preset=preset)
    toy.take(index, rank=rank)
    toy.add(index, toy.samples(50, 1, [[*GROUPS[3], "newcomer"]]))
    for snapshot in (Snapshot(index), Snapshot(index, thresholded=True)):
        vector = snapshot.place(toy.live_row(index, "newcomer"))
        assert set(words_of(snapshot.similar_by_vector(vector, 5))) <= set(GROUPS[3])


def test_word_with_only_unseen_contexts_has_no_neighbours(index, tmp_path):
    other = toy.add(tmp_path / "other", ["stranger visitor"] * 5)
    snapshot = Snapshot(index)
    assert snapshot.similar_by_vector(snapshot.place(toy.live_row(other, "stranger"))) == []


@pytest.mark.parametrize("thresholded", [False, True])
def test_misspelt_word_is_guessed_only_on_request(index, thresholded):
    snapshot, slip = Snapshot(index, thresholded), WORD[:-1].upper() + "0"
    assert slip not in snapshot
    assert snapshot.similar_by_vector(snapshot.guess(slip), 1)[0][0] == WORD
    with pytest.raises(UnknownWord):
        snapshot.guess("0000")


def test_vector_of_a_text_lies_among_its_words(index):
    snapshot = Snapshot(index)
    vector = snapshot.text_vector(f"{GROUPS[2][0].title()}, unheard {GROUPS[2][1]}!")
    assert set(words_of(snapshot.similar_by_vector(vector))) <= set(GROUPS[2])
    with pytest.raises(InputError, match="No word"):
        snapshot.text_vector("unheard of")


def test_batch_of_texts_has_a_zero_row_for_each_text_without_a_known_word(index):
    snapshot, words = Snapshot(index), GROUPS[2][:3]
    matrix = snapshot.text_vectors([" ".join(words), "", "unheard", None, float("nan"), words])
    assert matrix.any(axis=1).tolist() == [True, False, False, False, False, True]
    np.testing.assert_array_equal(matrix[[0, 5]], [snapshot.text_vector(" ".join(words))] * 2)
    assert snapshot.text_vectors([]).shape == (0, snapshot.vector_size)


def test_thresholded_view_outlives_the_folder_and_shares_the_words(index, copy):
    snapshot = Snapshot(copy)
    shutil.rmtree(copy)
    view = snapshot.view(thresholded=True)
    assert view.most_similar(WORD) == Snapshot(index, thresholded=True).most_similar(WORD)
    assert snapshot.most_similar(WORD) == view.view(thresholded=False).most_similar(WORD)
    assert view.key_to_index is snapshot.key_to_index


@pytest.mark.parametrize("thresholded", [False, True])
def test_pickle_gives_the_same_answers_after_the_folder_is_pruned(index, copy, thresholded):
    snapshot, row = Snapshot(copy, thresholded), toy.live_row(index, WORD)
    expected = snapshot.most_similar(snapshot.place(row)), snapshot.space, snapshot.name
    pickled = pickle.dumps(snapshot)
    shutil.rmtree(copy)
    loaded = pickle.loads(pickled)
    assert (loaded.most_similar(loaded.place(row)), loaded.space, loaded.name) == expected


def test_copy_for_gensim_has_the_same_neighbours_and_counts(index):
    snapshot = Snapshot(index)
    theirs = snapshot.to_gensim()
    expected = dict(snapshot.most_similar(WORD))
    assert dict(theirs.most_similar(WORD)) == pytest.approx(expected, abs=1e-5)
    assert theirs.get_vecattr(WORD, "count") == snapshot.counts[snapshot.get_index(WORD)]


def test_thresholded_analogy_is_exact(index):
    snapshot = Snapshot(index, thresholded=True)
    a, b, c = GROUPS[0][0], GROUPS[1][0], GROUPS[2][0]
    rows = snapshot.unit_rows(slice(None))
    query = [1, 1, -1] @ rows[[snapshot.index_of(word) for word in (a, b, c)]]
    plain = dict(zip(snapshot, rows @ query / np.linalg.norm(query), strict=True))
    found = dict(snapshot.most_similar([a, b], [c], 200))
    assert found == pytest.approx(
        {word: plain[word] for word in plain.keys() - {a, b, c}}, abs=1e-5
    )


def test_prefilter_changes_no_answer(index, monkeypatch):
    snapshot = Snapshot(Snapshot(index).path)
    plain = [snapshot.most_similar(word, topn=4) for word in snapshot]
    monkeypatch.setattr(nearest, "PREFILTER_AFTER_CELLS", 0)
    assert "coarse_cells.npy" in snapshot.files._unchecked
    assert [snapshot.most_similar(word, topn=4) for word in snapshot] == plain
    assert "coarse_cells.npy" not in snapshot.files._unchecked


def test_open_snapshot_outlives_its_folder(index, copy):
    snapshot, row = Snapshot(copy), toy.live_row(index, WORD)
    shutil.rmtree(copy)
    snapshot.verify()
    assert snapshot.most_similar(snapshot.place(row), topn=1)[0][0] == WORD


def test_open_snapshots_hold_no_descriptors_and_are_unmapped_when_dropped(copy):
    process = psutil.Process()

    def in_copy(files):
        return [each.path for each in files if each.path.startswith(str(copy))]

    snapshots = [Snapshot(copy) for _ in range(30)]
    assert not snapshots[0].vectors.flags.writeable
    assert in_copy(process.memory_maps()) and not in_copy(process.open_files())
    del snapshots
    assert not in_copy(process.memory_maps())


def test_any_damage_is_named_or_changes_no_answer(index, copy):
    draw, row = random.Random(0), toy.live_row(index, WORD)
    clean = use_everything(copy, row)
    for path in sorted(copy.iterdir()):
        sound = path.read_bytes()
        for _ in range(60 if path.suffix == ".json" else 6):
            at = draw.randrange(draw.choice([min(128, len(sound)), len(sound)]))
            flipped = sound[:at] + bytes([sound[at] ^ 1 << draw.randrange(8)]) + sound[at + 1 :]
            path.write_bytes(draw.choice([flipped, flipped, sound[:at], sound + b"x"]))
            try:
                assert use_everything(copy, row) == clean
                assert path.suffix == ".json"  # only its white space can change unnoticed
            except SnapshotError as error:
                assert str(path) in str(error)
        path.unlink()
        with pytest.raises(SnapshotError, match=re.escape(str(path))):
            Snapshot(copy)
        path.write_bytes(sound)


def test_newer_format_is_refused(copy):
    (copy / "manifest.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(SnapshotError, match=r"format 99.*Upgrade"):
        Snapshot(copy)


def test_path_without_a_snapshot_says_what_to_do(tmp_path):
    with pytest.raises(SnapshotError, match="take one: ri-stream snapshot"):
        Snapshot(tmp_path)
    with pytest.raises(SnapshotError, match="not a directory"):
        Snapshot(tmp_path / "missing")


def test_files_are_plain_npy_and_text(copy):
    snapshot = Snapshot(copy)
    assert (copy / "words.txt").read_text().splitlines() == snapshot.index_to_key
    np.testing.assert_array_equal(np.load(copy / "vectors.npy", mmap_mode="r"), snapshot.vectors)
    assert np.load(copy / "counts.npy").tolist() == sorted(snapshot.counts, reverse=True)
