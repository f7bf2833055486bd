import errno
import json

import numpy as np
import pytest
from gensim.models import KeyedVectors

from ri_stream.errors import UsageError
from ri_stream.index.index import Index
from ri_stream.query.documents import Documents
from ri_stream.snapshot.interchange.export import ExportTable, export, word_table
from ri_stream.snapshot.interchange.word2vec import read_word2vec
from ri_stream.snapshot.reader import Snapshot
from tests.planted import snapshot_of, topical
from tests.query.phrased import phrased
from tests.support import cli

SCRIPTS = ["हिन्दी", "漢", "слово", "كلمة", "don't", "𐐨𐐩", "🙂", "42", "à"]
FORMULAS = ["=1+1", "+a", "-a", "@a", '"a']


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    text = "\n".join(topical(0, 3, 60).values()).replace(" ", " \0")
    for number, word in enumerate(SCRIPTS + FORMULAS):
        text = text.replace(f"\0t0w{number} ", word + " ")
    texts, folder = text.replace("\0", "").split("\n"), tmp_path_factory.mktemp("export")
    return snapshot_of(folder / "index", texts, {"tokenizer": "whitespace"}, rank=40)


@pytest.mark.parametrize("to", ["word2vec", "word2vec-binary"])
def test_gensim_loads_ours_and_finds_the_same_neighbours_in_any_script(snapshot, tmp_path, to):
    export(word_table(snapshot, phrases=False), tmp_path / "out", to)
    theirs = KeyedVectors.load_word2vec_format(tmp_path / "out", binary=to != "word2vec")
    assert theirs.index_to_key == snapshot.index_to_key
    assert np.array_equal(theirs.vectors, snapshot.vectors)
    for word in SCRIPTS + FORMULAS:
        expected = dict(snapshot.most_similar(word))
        assert dict(theirs.most_similar(word)) == pytest.approx(expected, abs=1e-5)
    assert np.array_equal(read_word2vec(tmp_path / "out").vectors, snapshot.vectors)


def test_thresholded_vectors_are_written_as_they_are(snapshot, tmp_path):
    thresholded = Snapshot(snapshot.path, thresholded=True)
    export(word_table(thresholded, phrases=False), tmp_path / "out", "word2vec")
    theirs = KeyedVectors.load_word2vec_format(tmp_path / "out")
    assert np.array_equal(theirs.vectors, thresholded.vectors)
    assert set(theirs.vectors.ravel()) == {-1, 0, 1}


def test_decimals_are_short_and_give_every_float32_back(tmp_path):
    bits = np.random.default_rng(0).integers(0, 1 << 32, (200, 50), np.uint32)
    vectors = np.nan_to_num(bits.view(np.float32))
    vectors[0, :6] = [0, -1, 0.1, 10, 1e-5, 0.99999994]
    table = ExportTable("word", [*map(str, range(200))], 50, lambda: [vectors])
    export(table, tmp_path / "out", "word2vec")
    assert np.array_equal(read_word2vec(tmp_path / "out").vectors, vectors)
    assert "\n0 0 -1 0.100000001 10 " in (tmp_path / "out").read_text()


def test_npz_loads_without_pickle_under_the_given_name(snapshot, tmp_path):
    export(word_table(snapshot, phrases=False), tmp_path / "out", "npz")
    with np.load(tmp_path / "out", allow_pickle=False) as loaded:
        assert loaded["words"].tolist() == snapshot.index_to_key
        assert np.array_equal(loaded["vectors"], snapshot.vectors)


def test_projector_gets_a_label_for_each_row_and_none_is_a_formula(snapshot, tmp_path):
    export(word_table(snapshot, phrases=False), tmp_path / "out", "projector")
    rows = np.loadtxt(tmp_path / "out" / "vectors.tsv", np.float32, delimiter="\t")
    labels = (tmp_path / "out" / "metadata.tsv").read_text("utf-8").splitlines()
    assert np.array_equal(rows, snapshot.vectors)
    assert labels == [f"'{word}" if word in FORMULAS else word for word in snapshot]
    config = (tmp_path / "out" / "projector_config.pbtxt").read_text()
    assert '"vectors.tsv"' in config
    assert '"metadata.tsv"' in config


def test_failed_export_leaves_the_old_file_whole(snapshot, tmp_path):
    def disk_fills(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "out").write_text("old")
    with pytest.raises(OSError, match="No space"):
        export(word_table(snapshot, phrases=False), tmp_path / "out", "word2vec", disk_fills)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_export_over_a_private_file_keeps_it_private(snapshot, tmp_path):
    (tmp_path / "out").touch(0o600)
    export(word_table(snapshot, phrases=False), tmp_path / "out", "npz")
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o600


def test_missing_folder_or_format_is_named(snapshot, tmp_path):
    with pytest.raises(UsageError, match="nowhere does not exist"):
        export(word_table(snapshot, phrases=False), tmp_path / "nowhere" / "out", "npz")
    with pytest.raises(UsageError, match="no format glove"):
        export(word_table(snapshot, phrases=False), tmp_path / "out", "glove")


def test_phrases_follow_the_words_with_underscores_and_no_key_twice(tmp_path):
    texts = phrased() + ["t1w1 new_york t1w2"] * 5
    snapshot = snapshot_of(tmp_path / "index", texts, rank=20)
    assert {"new york", "hot dog"} <= set(snapshot.phrases.keys)
    cli("export", snapshot.path, tmp_path / "out", "--to", "word2vec-binary")
    theirs = KeyedVectors.load_word2vec_format(tmp_path / "out", binary=True)
    assert theirs.index_to_key[: len(snapshot)] == snapshot.index_to_key
    assert len(set(theirs.index_to_key)) == len(snapshot) + len(snapshot.phrases) - 1
    assert np.array_equal(theirs["hot_dog"], snapshot["hot dog"])
    assert np.array_equal(theirs["new_york"], snapshot["new_york"])


def test_documents_are_written_under_their_ids_without_the_deleted(tmp_path):
    texts = dict(zip(["a b", "a_b", '"q"', "gone"], topical(0, 2, 2).values(), strict=True))
    snapshot = snapshot_of(tmp_path / "index", texts, min_count=1, rank=3)
    Index(tmp_path / "index").forget("gone")
    documents = Documents(snapshot)
    expected = {id: documents.vectors[documents.ids.find(id)] for id in ['"q"', "a b", "a_b"]}
    cli("export", tmp_path / "index", tmp_path / "out", "--documents", "--to", "jsonl")
    lines = map(json.loads, (tmp_path / "out").read_text().splitlines())
    np.testing.assert_equal({line["id"]: np.float32(line["vector"]) for line in lines}, expected)
    done = cli("export", tmp_path / "index", tmp_path / "out", "--documents", "--to", "word2vec")
    assert read_word2vec(tmp_path / "out").index_to_key == ['"q"', "a_b_", "a_b"]
    assert "white space became _" in done.stderr
