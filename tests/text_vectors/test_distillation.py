"""Snapshots with a teacher."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import ri_stream
from ri_stream.cli.main import group
from ri_stream.query.documents import Documents
from ri_stream.snapshot.builder.texts import distillation
from ri_stream.snapshot.store import SnapshotStore
from ri_stream.teacher.model import Teacher
from tests.planted import GARAGE
from tests.text_vectors.test_space import SMALL, cosines, more, nearest_topic
from tests.text_vectors.tiny_model import save_model


@pytest.fixture
def teacher(tmp_path):
    return save_model(tmp_path / "model")


@pytest.fixture
def encoded(monkeypatch):
    """The lengths, in tokens, of all that any teacher encodes."""
    lengths = []
    encode_ids = Teacher.encode_ids

    def recording(self, token_ids, report=None):
        lengths.extend(map(len, token_ids))
        return encode_ids(self, token_ids, report)

    monkeypatch.setattr(Teacher, "encode_ids", recording)
    return lengths


def cached_passages(index):
    paths = SnapshotStore(index.path).teacher_cache.glob("*passages*")
    return sum(len(np.load(path)["keys"]) for path in paths)


def test_teacher_joins_words_that_the_documents_never_join(tmp_path, teacher):
    """Each word has documents of its own, so only the teacher knows its topic."""
    index = ri_stream.Index(tmp_path / "index")
    words = [f"t{topic}w{word}" for topic in range(4) for word in range(10)]
    index.put({word: f"{word} {word}" for word in words})

    def contrast(snapshot):
        """The mean cosine within a topic, less that across topics."""
        first, second = np.split(snapshot.text_vectors(words).reshape(4, 10, -1), 2, axis=1)
        means = first.mean(axis=1) @ second.mean(axis=1).T
        return np.diag(means).mean() - means[~np.eye(4, dtype=bool)].mean()

    assert abs(contrast(index.snapshot(min_count=1, subwords=False))) < 0.1
    assert contrast(index.snapshot(teacher=teacher)) > 0.5


@pytest.mark.parametrize("dimensions", [24, 400])
def test_word_that_the_index_never_saw_is_spelt_with_pieces(index, tmp_path, dimensions):
    snapshot = index.snapshot(**SMALL, teacher=save_model(tmp_path / "model", 0, dimensions))
    assert nearest_topic(snapshot, snapshot.text_vector("t2w45")) == 2
    assert nearest_topic(snapshot, snapshot.text_vector("t1w45s")) == 1
    assert index.view().embed(["t2w45 zzz"])[0].dropped == ["zzz"]


def test_documents_have_the_vectors_of_their_texts(index, teacher, documents):
    index.put({"rare": "t0w1 t0w45"})
    snapshot = index.snapshot(**SMALL, teacher=teacher, document_min_count=2)
    stored = Documents(snapshot)
    texts = [documents.get(id, "t0w1 t0w45") for id in stored.ids]
    assert snapshot.text_vectors(texts).tobytes() == stored.vectors.tobytes()


def test_teacher_changes_the_text_space_and_nothing_else(index, teacher, tmp_path):
    digest = index.status(digest=True)["digest"]
    own = index.snapshot(**SMALL)
    taught = index.snapshot(teacher=teacher)
    index.put(more(1, 100))
    remembered = index.snapshot()
    moved = index.snapshot(teacher=shutil.copytree(teacher, tmp_path / "moved"))
    save_model(tmp_path / "moved", seed=1)
    replaced = index.snapshot()
    without = index.snapshot(teacher="none")
    assert taught.text_space == remembered.text_space == moved.text_space
    assert np.median(cosines(taught, moved)) > 0.9
    assert len({each.text_space for each in (own, taught, replaced, without)}) == 4
    assert own.space == without.space
    assert taught.info.starts_new_text_space and not moved.info.starts_new_text_space
    assert np.abs(own.vectors - taught.vectors).max() < 0.01
    index.forget(*more(1, 100))
    assert index.status(digest=True)["digest"] == digest


def test_later_snapshots_encode_only_what_is_new(index, teacher, encoded):
    index.snapshot(**SMALL, teacher=teacher)
    encoded.clear()
    index.put(more(1, 2))
    index.snapshot()
    assert encoded == []
    index.put(more(2, 100))
    index.snapshot()
    assert len(encoded) == 408


def test_teachers_work_is_bounded_and_reported(index, teacher, encoded, monkeypatch):
    monkeypatch.setattr(distillation, "MAX_TEACHER_TOKENS", 2_000)
    monkeypatch.setattr(distillation, "MAX_PIECES", 100)
    index.put({"huge": "t0w1 t0w2 " * 50_000})
    reports = []
    index.snapshot(**SMALL, teacher=teacher, progress=lambda *report: reports.append(report))
    spent = sum(encoded) - 3 * 100
    assert 1_900 < spent <= 2_000
    assert max(encoded) <= 50
    assert ("Asking the teacher about the documents", spent, spent) in reports


def test_forgotten_document_leaves_the_cache_with_any_next_snapshot(index, teacher, documents):
    index.put({"long": "t0w1 " * 96})
    index.snapshot(**SMALL, teacher=teacher)
    assert cached_passages(index) == len(documents) + 3
    index.forget("long")
    index.snapshot()
    assert cached_passages(index) == len(documents)
    index.put({"0-0": "t0w1 replaced"})
    with pytest.raises(ri_stream.RiStreamError, match="neither a folder"):
        index.snapshot(teacher="/no/such/model")
    assert cached_passages(index) == len(documents) - 1
    index.forget(*documents)
    with pytest.raises(ri_stream.RiStreamError, match="empty"):
        index.snapshot()
    assert cached_passages(index) == 0


def test_damaged_cache_is_made_again(index, teacher):
    first = index.snapshot(**SMALL, teacher=teacher)
    for path in SnapshotStore(index.path).teacher_cache.iterdir():
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)
    assert np.median(cosines(first, index.snapshot(min_count=4))) > 0.99


@pytest.mark.parametrize("texts", [GARAGE, {"one": "t0w1"}, {"one": "t0w1", "none": "..."}])
def test_few_documents_are_enough(tmp_path, teacher, texts):
    index = ri_stream.Index(tmp_path / "index")
    index.put(texts)
    id, text = next(iter(texts.items()))
    hits = ri_stream.search(index.snapshot(min_count=1, teacher=teacher), text)
    assert hits[0] == (id, pytest.approx(1, abs=1e-5))


def test_index_without_documents_is_told_the_remedy_and_remembers_no_teacher(tmp_path, teacher):
    index = ri_stream.Index(tmp_path / "index")
    index.add(list(GARAGE.values()))
    with pytest.raises(ri_stream.RiStreamError, match=r"has none.*--id-from-text"):
        index.snapshot(teacher=teacher)
    assert index.snapshot().info.options.teacher is None


def test_command_remembers_a_folder_by_its_absolute_path(index, teacher, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = ["snapshot", "index", "--rank", "16", "--teacher", "model"]
    assert CliRunner().invoke(group, arguments, catch_exceptions=False).exit_code == 0
    monkeypatch.chdir(index.path)
    assert index.snapshot().info.options.teacher == teacher


def test_snapshot_needs_neither_the_teacher_nor_the_extra(index, teacher):
    expected = index.snapshot(**SMALL, teacher=teacher).text_vector("t0w1 t2w45")
    shutil.rmtree(teacher)
    program = (
        "import sys; sys.modules.update(onnxruntime=None, tokenizers=None, huggingface_hub=None);"
        "import ri_stream; print(ri_stream.View.open(sys.argv[1]).embed(['t0w1 t2w45'])[0].vector)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, index.path], text=True)
    assert printed.strip() == str(expected.tolist())


@pytest.mark.slow
def test_real_model_finds_documents_by_words_that_none_of_them_has(tmp_path):
    index = ri_stream.Index(tmp_path / "index")
    index.put(GARAGE)
    snapshot = index.snapshot(min_count=1, teacher="Xenova/all-MiniLM-L6-v2")
    stored = Documents(snapshot)
    queries = snapshot.text_vectors(["vehicle", "pastry", "symphony", "giraffe"])
    found = [stored.ids[at] for at in np.argmax(queries @ stored.vectors.T, axis=1)]
    assert found[0] in {"car", "both", "automobile"}
    assert found[1] in {"bread", "oven"}
    assert found[2] in {"violin", "cello"}
    assert found[3] == "zebra"
