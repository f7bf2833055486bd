"""The weighting of counts, its defence against a repeated line, and what the SVD keeps of it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_matrix

from ri_stream.snapshot.linalg.dense import normalize
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.weighting import Weighting, add_column_totals
from ri_stream.store.store import Store
from ri_stream.sums.cells import Cells
from tests.planted import topic_of, topical
from tests.snapshot import toy


@given(st.integers(1, 15), st.integers(1, 15))
def test_weighting_is_a_power_of_the_pmi_where_that_is_clearly_positive(height, width):
    draw = np.random.default_rng([height, width])
    sums = draw.integers(2**37, 2**40, (height, width)) * (draw.random((height, width)) < 0.3)
    totals, cells = sums.sum(axis=0, dtype=float), csr_matrix(sums.astype(np.float32))
    chance = np.outer(sums.sum(axis=1), totals)[:, totals > 0] / max(totals.sum(), 1)
    ratios = sums[:, totals > 0] / np.maximum(chance, 1)
    least = np.where((ratios > 1.6).any(axis=1, keepdims=True), 1.6, 1.01)
    expected = np.log(np.where(ratios > least, ratios, 1)) ** 1.4
    block = Cells(cells.indptr.astype(np.int64), cells.indices, cells.data)
    found = csr_matrix(Weighting(totals, False).apply(block)[::-1], expected.shape).toarray()
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_line_that_is_repeated_does_not_take_over_its_words(tmp_path):
    words = [f"t{topic}w20" for topic in range(8)]
    texts = [*topical(0, 8, 150, words=60).values(), *[" ".join(words)] * 10_000]
    index = toy.add(tmp_path / "index", texts)
    snapshot = Snapshot(toy.take(index, rank=30, subwords=False))
    for word in words:
        neighbours = toy.words_of(snapshot.most_similar(word, topn=5))
        assert set(map(topic_of, neighbours)) == {topic_of(word)}


@given(st.lists(st.lists(st.integers(1, 2**40), max_size=400), max_size=4))
def test_cap_is_a_share_of_a_row_of_typical_cells(rows):
    values = np.array([value for row in rows for value in row], np.float32)
    starts = np.cumsum([0, *map(len, rows)])
    totals, above = np.zeros((2, len(values)))
    add_column_totals(Cells(starts, np.arange(len(values), dtype=np.int32), values), totals, above)
    caps = [
        np.exp(np.mean(np.log(np.array(row, float)))) * max(len(row) / 10, 16)
        for row in rows
        if row
    ]
    expected = np.minimum(values, np.repeat(caps, [len(row) for row in rows if row]))
    np.testing.assert_array_equal(totals, values)
    np.testing.assert_allclose(totals - above, expected, rtol=1e-3)


def baskets(items, count):
    """Of a few shelves. Popularity is very uneven."""
    draw = np.random.default_rng(0)
    shelves = np.arange(items).reshape(-1, 4).T
    shares = 1 / np.arange(1, items // 4 + 1)
    drawn = (draw.choice(shelves[at % 4], 6, p=shares / shares.sum()) for at in range(count))
    return [" ".join(f"item{number}" for number in basket) for basket in drawn]


@pytest.mark.parametrize(
    ("preset", "texts", "mean_error"),
    [
        ("items", baskets(40, 20_000), 0.01),
        ("items", baskets(240, 20_000), 0.003),
        ("wide", toy.samples(6000), 0.001),
    ],
)
def test_small_index_has_the_cosines_of_the_exact_svd(tmp_path, preset, texts, mean_error):
    """Each of these has directions under a hundredth of the strongest, which must be kept."""
    index = toy.add(tmp_path / "index", texts, preset=preset)
    snapshot = Snapshot(toy.take(index))
    with Store(index) as opened, opened.read() as state:
        rows = state.rows_of(snapshot)
    block = Cells(rows.starts, rows.columns, rows.values.astype(np.float32))
    weighted = Weighting(snapshot.array("column_totals"), False).apply(block)
    left, singular, _ = np.linalg.svd(csr_matrix(weighted[::-1]).toarray(), full_matrices=False)
    assert np.sum(singular < singular[0] / 100) > 10
    assert np.linalg.matrix_rank(snapshot.array("axes")) >= np.sum(singular > singular[0] / 300)
    exact, weights = normalize(left * singular**0.35), np.sqrt(rows.counts)
    exact = normalize(exact - weights @ exact / (weights.sum() + 1))
    found = snapshot.projection.place(*block)
    assert np.abs(found @ found.T - exact @ exact.T).mean() < mean_error
