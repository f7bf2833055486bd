import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_matrix

from ri_stream import parallel
from ri_stream.snapshot.linalg import panels, svd
from ri_stream.snapshot.linalg.gram import GramMatrix
from ri_stream.snapshot.linalg.sparse import Quantized, SparseMatrix
from ri_stream.sums.cells import Cells


def cells_of(dense):
    packed = csr_matrix(dense.astype(np.float32))
    return Cells(packed.indptr.astype(np.int64), packed.indices, packed.data)


def matrix_of(dense):
    return SparseMatrix(cells_of(dense), dense.shape[1])


def scattered(seed, height, width, share):
    draw = np.random.default_rng(seed)
    return draw.normal(size=(height, width)) * (draw.random((height, width)) < share)


def decompose(dense, rank, passes=4, warm=None):
    """V, S and the subspace."""
    matrix = matrix_of(dense)
    start = svd.initial_subspace(np.arange(matrix.width), rank, 0, warm)
    basis = svd.refine(matrix, start, passes)
    singular, axes = svd.principal_axes(matrix.times(basis), basis.width, rank)
    return basis.rows(slice(None)) @ axes, singular, basis


@given(st.integers(1, 60), st.integers(1, 90), st.integers(1, 70), st.floats(0, 1))
def test_products_equal_dense_ones_across_blocks(height, width, rank, share):
    dense = scattered(height, height, width, share)
    factor = scattered(rank, width, rank, 1).astype(np.float32)
    quantized = Quantized.of(factor)
    rounded = quantized.rows(slice(None))
    assert np.linalg.norm(rounded - factor) < 0.01 * np.linalg.norm(factor)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(panels, "BLOCK_ROWS", 16)
        patch.setattr(panels, "BLOCK_CELLS", 600)
        patch.setattr(panels, "PART_CELLS", 200)
        matrix, gram = matrix_of(dense), np.ones_like(factor)
        product = np.concatenate(list(matrix.times(quantized)))
        by_panels = np.concatenate(list(panels.Panels.of(quantized).products(matrix)))
        GramMatrix(matrix).add_product(quantized, gram)
    np.testing.assert_allclose(by_panels, dense @ rounded, atol=1e-2)
    np.testing.assert_allclose(product, dense @ rounded, atol=1e-3)
    exact = dense.T @ dense @ factor
    assert np.linalg.norm(gram - 1 - exact) <= 0.02 * np.linalg.norm(exact) + 1e-4


@pytest.mark.parametrize("scale", [1e-20, -1, 1e20])
def test_sums_over_a_very_long_row_do_not_overflow(scale):
    cells = np.full((1 << 18, 3), [127, -127, 0], np.int8)
    dense = Quantized(cells, np.ones(len(cells), np.float32))
    out = np.zeros((1, 2), np.float32)
    panels.Panels.of(dense, width=2).add_product(cells_of(np.full((1, len(cells)), scale)), out)
    exact = 127 * len(cells) * scale
    np.testing.assert_allclose(out, [[exact, -exact]], rtol=0.02)


def test_spooled_blocks_come_back_as_the_same_matrix(tmp_path):
    dense = scattered(0, 50, 30, 0.1)
    matrix = SparseMatrix.spool(tmp_path, 30, map(cells_of, np.array_split(dense, 7)))
    again = SparseMatrix.spool(tmp_path, 30, matrix.blocks(cells=4))
    np.testing.assert_array_equal(again.dense(np.arange(50)), dense.astype(np.float32))


def test_leading_directions_are_those_of_the_exact_svd():
    # Two singular values that are nearly equal have no definite vectors, so these are set apart.
    left, right = (np.linalg.qr(scattered(size, size, 12, 1))[0] for size in (400, 300))
    dense = left * np.geomspace(450, 150, 12) @ right.T + scattered(2, 400, 300, 0.1)
    basis, singular, _ = decompose(dense, 12)
    _, exact, directions = np.linalg.svd(dense)
    np.testing.assert_allclose(singular, exact[:12], rtol=2e-3)
    np.testing.assert_allclose(np.abs(directions[:12] @ basis), np.eye(12), atol=2e-2)


@given(st.integers(1, 40), st.integers(1, 200), st.integers(0, 9), st.sampled_from([1, 30, 100]))
def test_matrix_of_low_rank_gives_exactly_its_directions(height, width, rank, spread):
    rank = min(rank, height, width)
    left = np.linalg.qr(scattered(height, height, rank, 1))[0]
    right = np.linalg.qr(scattered(width, width, rank, 1))[0]
    sizes = np.geomspace(spread, 1, rank)
    basis, singular, _ = decompose(left * sizes @ right.T, 50)
    np.testing.assert_allclose(singular, sizes, rtol=1e-2)
    np.testing.assert_allclose(basis.T @ basis, np.eye(rank), atol=1e-2)


def test_random_start_of_a_column_does_not_depend_on_the_others():
    keys = np.arange(1000, 3000)
    whole, part = (svd.initial_subspace(each, 50, 7) for each in (keys, keys[1::2].copy()))
    np.testing.assert_allclose(whole[1::2] * 2**0.5, part, rtol=1e-5)
    assert np.abs(whole.T @ whole - np.eye(64)).max() < 0.12
    assert abs(np.sum(whole * svd.initial_subspace(keys, 50, 8))) < 1


def test_warm_start_finds_a_direction_that_was_not_there_before():
    before = np.zeros((300, 400))
    before[:200, :300] = scattered(0, 200, 300, 0.2)
    after = before.copy()
    after[200:, 300:] = 1
    warm = svd.WarmStart(decompose(before, 20)[2], np.arange(400), np.zeros(400))
    assert decompose(after, 20, 2, warm)[1][0] == pytest.approx(100, rel=1e-2)


def test_number_of_threads_changes_no_bit(monkeypatch):
    dense, results = scattered(0, 700, 5000, 0.02), []
    monkeypatch.setattr(panels, "PART_CELLS", 10_000)
    for threads in (1, 3):
        monkeypatch.setattr(parallel, "cores", lambda threads=threads: threads)
        results.append(decompose(dense, 20)[0].tobytes())
    assert results[0] == results[1]


def sketched(dense, rank):
    matrix = matrix_of(dense)
    assert svd.can_sketch(matrix, rank)
    basis = svd.sketched_basis(matrix, np.arange(len(dense)), rank, 0)
    singular, _ = svd.principal_axes(matrix.times(basis), basis.width, rank)
    return singular


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_three_passes_from_a_sketch_find_as_much_as_four_from_a_random_start(scale):
    dense = scale * scattered(0, 2000, 1500, 0.02) * np.geomspace(4, 1, 1500)
    _, from_random, _ = decompose(dense, 50)
    assert np.square(sketched(dense, 50)).sum() > 0.99 * np.square(from_random).sum()


@pytest.mark.parametrize("spread", [2, 300])
def test_a_pass_without_orthonormalizing_loses_nothing(spread, monkeypatch):
    dense = scattered(0, 2000, 1500, 0.02) * np.geomspace(4, 1, 1500)
    dense[:5] *= np.geomspace(spread, 1, 5)[:, None] ** 0.5
    with_every_step = sketched(dense, 50)
    monkeypatch.setattr(svd, "MIN_ROWS_TO_AVERAGE", 0)
    np.testing.assert_allclose(sketched(dense, 50), with_every_step, rtol=0.02)


def test_a_sketch_keeps_directions_that_single_rows_hold():
    dense = np.zeros((1200, 300))
    dense[:, 0] = 0.1
    dense[:50] = scattered(0, 50, 300, 0.2)
    exact = np.linalg.svd(dense, compute_uv=False)
    np.testing.assert_allclose(sketched(dense, 51), exact[:51], rtol=1e-2)


@pytest.mark.parametrize("width", [200, svd.MIN_ROWS_TO_AVERAGE])
def test_basis_is_orthonormal_although_its_directions_are_very_unequal(width):
    directions = np.linalg.qr(scattered(0, width, 64, 1))[0]
    mixed = directions * np.geomspace(900, 1, 64) @ np.linalg.qr(scattered(1, 64, 64, 1))[0]
    basis = svd._orthonormalize(mixed.astype(np.float32), passes_left=0).basis
    rows = basis.rows(slice(None))
    np.testing.assert_allclose(rows.T @ rows, np.eye(64), atol=3e-3)
