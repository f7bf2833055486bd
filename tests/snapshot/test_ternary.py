import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ri_stream.snapshot.format.ternary import Ternary, pack, random_rotation, threshold
from ri_stream.snapshot.linalg.dense import normalize


@given(st.integers(1, 70), st.integers(1, 200), st.booleans())
def test_popcount_cosines_equal_those_of_the_unpacked_vectors(words, width, is_real):
    draw = np.random.default_rng([words, width])
    signs = draw.integers(-1, 2, (words, width)).astype(np.float32)
    query = normalize(draw.normal(size=width) if is_real else signs[0])
    packed = Ternary(pack(signs), width)
    np.testing.assert_array_equal(packed.rows(slice(None)), signs)
    np.testing.assert_allclose(packed.cosines(query), normalize(signs) @ query, atol=1e-5)


@given(st.integers(1, 20), st.integers(1, 200), st.floats(0.01, 1))
def test_packing_at_a_density_keeps_the_signs_of_the_largest_cells(words, width, density):
    cells = np.random.default_rng([words, width]).integers(-9, 10, (words, width)).astype("f4")
    floors = np.sort(abs(cells))[:, min(round(width * (1 - density)), width - 1), None]
    expected = np.sign(cells) * (abs(cells) >= floors)
    np.testing.assert_array_equal(Ternary(pack(cells, density), width).rows(slice(None)), expected)
    np.testing.assert_array_equal(threshold(cells, density), expected)


def test_threshold_keeps_the_signs_of_the_largest_cells():
    cells = np.array([[0.1, -5, 3, -0.2], [2, 2, -2, 1], [0, 0, 0, -1]], np.float32)
    assert threshold(cells, 0.5).tolist() == [[0, -1, 1, 0], [1, 1, -1, 0], [0, 0, 0, -1]]
    assert threshold(cells, 1).tolist() == np.sign(cells).tolist()
    assert threshold(cells[0], 1e-9).tolist() == [0, -1, 0, 0]


def test_rotation_keeps_cosines_and_makes_thresholding_lose_less():
    draw = np.random.default_rng(0)
    vectors = normalize(draw.normal(size=(500, 40)) / np.arange(1, 41))
    turned = vectors @ random_rotation(40, 0)

    def loss(of):
        signs = normalize(threshold(of, 0.55))
        return np.abs(signs @ signs.T - vectors @ vectors.T).mean()

    np.testing.assert_allclose(turned @ turned.T, vectors @ vectors.T, atol=1e-4)
    assert loss(turned) < loss(vectors) / 2
