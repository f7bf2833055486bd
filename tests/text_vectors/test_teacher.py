"""Running a model as its own files say."""

import sys

import numpy as np
import pytest

from ri_stream.snapshot.linalg.dense import normalize
from ri_stream.teacher.extra import TeacherError
from ri_stream.teacher.model import Teacher, WordPiece
from tests.text_vectors.tiny_model import VOCABULARY, embeddings, save_model

TEXT = "t0w1 t1w2 c3"
MINILM = "Xenova/all-MiniLM-L6-v2"


def states(text):
    return embeddings()[[VOCABULARY.index(piece) for piece in f"[CLS] {text} [SEP]".split()]]


def assert_encodes(folder, expected, text=TEXT):
    # The other texts are shorter and longer, and must change nothing.
    vectors = Teacher(folder).encode(["a", text, "a " * 20])
    assert vectors[1] == pytest.approx(normalize(expected), abs=1e-6)


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ({"pooling_mode_mean_tokens": True}, lambda rows: rows.mean(0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_max_tokens": False}, lambda rows: rows[0]),
        ({"pooling_mode": "lasttoken"}, lambda rows: rows[-1]),
        ({"pooling_mode": "weightedmean"}, lambda rows: [1, 2, 3, 4, 5] @ rows),
        (
            {"pooling_mode": ["max", "mean_sqrt_len_tokens"]},
            lambda rows: [*rows.max(0), *rows.sum(0) / 5**0.5],
        ),
    ],
)
def test_pooling_is_the_models_own(tmp_path, pooling, pool):
    assert_encodes(save_model(tmp_path, pooling=pooling), pool(states(TEXT)))


def test_model_that_names_no_pooling_takes_the_mean(tmp_path):
    assert_encodes(save_model(tmp_path), states(TEXT).mean(0))


def test_model_that_pools_for_itself_is_left_to(tmp_path):
    modules = [{"path": "2_Dense", "type": "sentence_transformers.models.Dense"}]
    folder = save_model(tmp_path, output="sentence_embedding", modules=modules)
    assert_encodes(folder, states(TEXT).min(0))


@pytest.mark.parametrize(
    "limit", [{"sentence": {"max_seq_length": 4}}, {"tokenizer": {"model_max_length": 4}}]
)
def test_text_is_cut_at_the_models_limit(tmp_path, limit):
    assert_encodes(save_model(tmp_path, **limit), states("t0w1 t1w2").mean(0))


def test_text_is_lowered_if_the_model_asks(tmp_path):
    folder = save_model(tmp_path, sentence={"do_lower_case": True})
    assert_encodes(folder, states(TEXT).mean(0), TEXT.upper())


@pytest.mark.parametrize(
    "prompts",
    [
        {"prompts": {"query": "a ", "document": "query: "}},
        {"prompts": {"other": "query: ", "document": ""}, "default_prompt_name": "other"},
    ],
)
@pytest.mark.parametrize(("is_pooled", "skipped"), [(True, 0), (False, 3)])
def test_prompt_is_put_first_and_pooled_as_the_model_says(tmp_path, prompts, is_pooled, skipped):
    pooling = {"pooling_mode": "mean", "include_prompt": is_pooled}
    folder = save_model(tmp_path, prompts=prompts, pooling=pooling)
    assert_encodes(folder, states(f"query : {TEXT}")[skipped:].mean(0))


def test_word_pieces_are_those_that_can_be_in_a_word(tmp_path):
    teacher = Teacher(save_model(tmp_path))
    assert teacher.word_pieces()[:3] == [
        WordPiece("a", True, 3),
        WordPiece("query", True, 4),
        WordPiece("s", False, 6),
    ]
    assert teacher.alone([6]) == [[1, 6, 2]]


def test_fingerprint_follows_the_weights_and_the_pooling_and_not_the_name(tmp_path):
    first, copy, other_weights, other_pooling = [
        Teacher(save_model(tmp_path / str(at), **changes)).fingerprint
        for at, changes in enumerate([{}, {}, {"seed": 1}, {"pooling": {"pooling_mode": "cls"}}])
    ]
    assert first == copy
    assert len({first, other_weights, other_pooling}) == 3


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("onnx/model.onnx", None, "no ONNX file.*optimum-cli"),
        ("onnx/model.onnx", "version https://git-lfs", "Cannot use model.onnx.*Download"),
        ("tokenizer.json", None, "no tokenizer.json"),
        ("tokenizer.json", "{", "Cannot use tokenizer.json"),
        ("1_Pooling/config.json", "[", "Cannot read .*config.json"),
        ("1_Pooling/config.json", '{"pooling_mode": "median"}', "unknown pooling: median"),
        ("modules.json", '[{"path": "2", "type": "models.Dense"}]', "Dense module.*Export"),
    ],
)
def test_broken_model_names_the_cause_and_the_remedy(tmp_path, file, content, message):
    folder = save_model(tmp_path, pooling={"pooling_mode": "mean"})
    if content is None:
        (tmp_path / file).unlink()
    else:
        (tmp_path / file).write_text(content)
    with pytest.raises(TeacherError, match=f"{message}.*--teacher none"):
        Teacher(folder).encode([TEXT])


def test_classifier_is_no_teacher(tmp_path):
    with pytest.raises(TeacherError, match="gives logits"):
        Teacher(save_model(tmp_path, output="logits")).encode([TEXT])


def test_missing_folder_is_not_looked_for_on_the_hub(tmp_path):
    with pytest.raises(TeacherError, match="neither a folder nor the name"):
        Teacher(str(tmp_path / "missing"))


def test_missing_extra_is_named(tmp_path, monkeypatch):
    folder = save_model(tmp_path)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(TeacherError, match=r"pip install .*\[teacher\]"):
        Teacher(folder).encode([TEXT])


def go_offline(monkeypatch):
    constants = pytest.importorskip("huggingface_hub.constants")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return constants


def test_no_network_names_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(go_offline(monkeypatch), "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(TeacherError, match=r"Cannot download.*give its folder"):
        Teacher(MINILM)


@pytest.mark.slow
def test_real_model_comes_from_the_hub_once_with_the_limit_of_its_original(monkeypatch):
    downloaded = Teacher(MINILM)
    go_offline(monkeypatch)
    teacher = Teacher(MINILM)
    assert teacher.fingerprint == downloaded.fingerprint
    assert (teacher.config.pooling, teacher.config.max_tokens) == (("mean",), 256)
    vectors = teacher.encode(["I lost my card", "My card has gone missing", "It will rain"])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1)
    assert vectors[0] @ vectors[1] > 0.7 > 0.2 > vectors[0] @ vectors[2]
