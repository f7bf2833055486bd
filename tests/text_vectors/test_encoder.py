"""The encoder's kernels, against short and slow versions."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ri_stream.snapshot.builder.texts import smoothing
from ri_stream.snapshot.builder.texts.ridge import ridge
from ri_stream.snapshot.linalg.dense import normalize
from ri_stream.snapshot.linalg.sparse import Quantized, SparseMatrix
from ri_stream.snapshot.texts import encoder
from ri_stream.snapshot.texts.pieces import Speller
from ri_stream.snapshot.texts.terms import TermIndex, join_pairs
from ri_stream.sums.cells import Cells
from ri_stream.text.tokens import FIELD_BREAK, Tokenizer

WORDS = ["a", "b", "c", "é"]
PAIRS = [("a", "a"), ("a", "c"), ("b", "a"), ("é", "é")]
ROWS = Quantized.of(np.random.default_rng(0).standard_normal((8, 37), np.float32))
PLACED = np.arange(37, dtype=np.float32) / 10

fields = st.lists(st.sampled_from([*WORDS, "placed", "unknown"]), max_size=8)
texts = st.lists(st.lists(fields, min_size=1, max_size=3), max_size=6)


def other_rows(words, state):
    return np.array([PLACED if word == "placed" else 0 * PLACED for word in words])


def slow_vector(text):
    row_of = dict(zip([*WORDS, *PAIRS], ROWS.rows(slice(None)), strict=True)) | {"placed": PLACED}
    counts = Counter(term for field in text for term in [*field, *itertools.pairwise(field)])
    rows = [math.sqrt(count) * row_of[term] for term, count in counts.items() if term in row_of]
    return normalize(sum(rows, 0 * PLACED))


@given(texts)
def test_vector_is_the_sum_of_the_rows_of_words_and_pairs_in_any_batch(texts):
    numbers = np.array([[WORDS.index(word) for word in pair] for pair in PAIRS])
    terms = TermIndex(WORDS, join_pairs(*numbers.T))
    ours = encoder.TextEncoder(Tokenizer(), terms, ROWS, other_rows)
    encoded = [FIELD_BREAK.join(" ".join(field).encode() for field in text) for text in texts]
    vectors = ours.encode(encoded)
    assert vectors.shape == (len(texts), 37)
    for vector, text, alone in zip(vectors, texts, encoded, strict=True):
        assert vector == pytest.approx(slow_vector(text), abs=1e-5)
        assert vector.tobytes() == ours.encode([alone]).tobytes()


@given(st.lists(st.integers(0, 30)))
def test_batches_hold_every_text_once(sizes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoder, "BATCH_BYTES", 10)
        texts = [b"x" * size for size in sizes]
        batches = [texts[span] for span in encoder.batches(texts)]
    assert list(itertools.chain(*batches)) == texts
    assert all(sum(map(len, batch[1:])) < 10 for batch in batches)


@pytest.mark.parametrize(
    ("word", "pieces"),
    [
        ("unplayed", ["un", "##play", "##ed"]),
        ("play-play", ["play", "play"]),
        ("playxed", ["play", "##ed"]),
        ("漢", ["##漢"]),
        ("un" + "ed" * 8, []),
        ("un" + "ed" * 7, ["un"] + ["##ed"] * 7),
        ("xyzé", []),
    ],
)
def test_word_is_spelt_with_the_longest_pieces(word, pieces):
    speller = Speller(["u", "un", "play", "##play", "##e", "##ed", "##漢"])
    spellings = speller.spell(["un", word, "play"])
    start, end = spellings.starts[1:3]
    assert [speller.pieces[number] for number in spellings.columns] == ["un", *pieces, "play"]
    assert np.linalg.norm(spellings.values[start:end]) == pytest.approx(1 if pieces else 0)


def test_ridge_regression_is_close_to_the_exact_one(tmp_path):
    random = np.random.default_rng(0)
    dense = normalize(random.random((200, 50)) < 0.1)
    targets = random.standard_normal((200, 70), np.float32)
    rows, columns = np.nonzero(dense)
    cells = Cells(np.searchsorted(rows, np.arange(201)), columns.astype("i4"), dense[rows, columns])
    exact = np.linalg.solve(dense.T @ dense + 0.6 * np.eye(50), dense.T @ targets)
    found = ridge(SparseMatrix(cells, 50), targets, 0.6, 8, tmp_path)
    assert np.linalg.norm(found - exact) < 0.03 * np.linalg.norm(exact)


def test_neighbours_are_the_nearest_others():
    vectors = normalize(np.random.default_rng(0).standard_normal((300, 8)))
    cosines = vectors @ vectors.T - 9 * np.eye(300)
    found = smoothing._neighbour_graph(vectors).columns.reshape(300, -1)
    assert found.tolist() == np.argsort(-cosines, axis=1)[:, :10].tolist()
