import pickle
from unittest import mock

import numpy as np
import pytest
from gensim.models import KeyedVectors
from hypothesis import given
from hypothesis import strategies as st

from ri_stream.errors import InputError
from ri_stream.snapshot import nearest
from ri_stream.snapshot.linalg.dense import normalize, top_k
from ri_stream.snapshot.linalg.prefilter import Prefilter
from ri_stream.snapshot.spelling import Spellings
from ri_stream.snapshot.vectors import UnknownWord, WordVectors
from ri_stream.text.tokens import Tokenizer

WORDS = ["the", "then", "café", "receive", "recipe", "हिन्दी", "theory", "don't"]


@pytest.fixture
def small():
    return WordVectors(WORDS, np.random.default_rng(0).normal(size=(8, 5)), Tokenizer())


@given(st.integers(1, 6000), st.integers(0, 20), st.sampled_from([2, 50, 10**6]))
def test_top_n_is_exact_and_ties_go_to_the_more_frequent_word(size, n, levels):
    scores = np.random.default_rng(size).integers(levels, size=size).astype(np.float32)
    assert top_k(scores, n).tolist() == sorted(range(size), key=lambda at: -scores[at])[:n]


@given(st.integers(1, 500), st.integers(1, 70), st.sampled_from([0.01, 1]), st.sampled_from([1, 5]))
def test_prefilter_bounds_every_cosine(words, width, spread, power):
    draw = np.random.default_rng([words, width])
    vectors = draw.normal(size=width) + spread * draw.normal(size=(words, width))
    vectors = normalize(vectors**power * (draw.random(width) < 0.9))
    vectors[::7] = 0
    copy, weights = Prefilter.of(vectors), draw.random(words - words // 3, np.float32)
    # Equal cells make the largest sums.
    for query in normalize([draw.normal(size=width), np.ones(width), -np.ones(width), vectors[-1]]):
        bounds, tops = copy.bounds(query, weights)
        assert (tops == bounds.max(axis=1)).all()
        slack = bounds.ravel()[: len(weights)] - vectors[: len(weights)] @ query * weights
        assert (slack >= 0).all()
        assert (slack <= 2.1 * copy.errors[: len(weights)] + 0.05).all()


@given(st.integers(1, 3000), st.integers(0, 30), st.sampled_from([0, 10**9]), st.floats(0, 1))
def test_nearest_rows_are_those_of_a_full_scan(words, n, prefilter_after, discount):
    draw = np.random.default_rng([words, n])
    vectors = normalize(draw.normal(size=(words, 24)))
    vectors[::9] = vectors[-1]
    weights = (np.linspace(1, 0.01, words) ** discount * draw.choice([0.95, 1], words)).astype("f4")
    rows = nearest.NearestRows(vectors)
    with mock.patch.multiple(nearest, PREFILTER_AFTER_CELLS=prefilter_after, HEAD_ROWS=200):
        for query in vectors[draw.integers(words, size=3)]:
            cosines = np.einsum("ij,j->i", vectors, query)
            indexes, found = rows.find(query, n, weights)
            assert indexes.tolist() == top_k(cosines * weights, n).tolist()
            assert found == pytest.approx(cosines[indexes], abs=1e-6)


MATRIX = np.random.default_rng(0).normal(size=(500, 20)).astype(np.float32)
GENSIM_CALLS = {
    "one word": lambda kv: kv.most_similar("w1"),
    "analogy": lambda kv: kv.most_similar(positive=["w1", "w2"], negative=["w3"], topn=5),
    "bare words": lambda kv: kv.most_similar("w7", "w8"),
    "weights": lambda kv: kv.most_similar([("w1", 2), ("w2", 0.5), "w4"], [("w3", -0.3)]),
    "weight of a negative": lambda kv: kv.most_similar(["w1"], [("w3", 0.5)]),
    "vector and word": lambda kv: kv.most_similar([kv["w1"] - kv["w2"], "w3"]),
    "weighted vector": lambda kv: kv.most_similar([(kv["w1"], 0.1), "w3"]),
    "restricted": lambda kv: kv.most_similar("w400", restrict_vocab=50),
    "restricted to more": lambda kv: kv.most_similar("w400", restrict_vocab=5000),
    "all cosines": lambda kv: kv.most_similar("w1", topn=None),
    "restricted cosines": lambda kv: kv.most_similar("w1", topn=None, restrict_vocab=7),
    "by word": lambda kv: kv.similar_by_word("w4", 3, 100),
    "by vector": lambda kv: kv.similar_by_vector(MATRIX[4], topn=3, restrict_vocab=100),
    "vector": lambda kv: kv.get_vector("w1"),
    "unit vector": lambda kv: kv.get_vector("w1", norm=True),
    "rows": lambda kv: kv[["w2", "w1"]],
    "index": lambda kv: [kv.get_index("w9"), kv.get_index("none", -1)],
    "mean": lambda kv: kv.get_mean_vector(["w1", "w2", "none"]),
    "mean of none": lambda kv: kv.get_mean_vector(["none"]),
    "weighted mean": lambda kv: kv.get_mean_vector(["w1", MATRIX[2]], [2, -1], False),
    "unit mean": lambda kv: kv.get_mean_vector(["w1", "w2"], post_normalize=True),
    "similarity": lambda kv: [kv.similarity("w1", "w2"), kv.distance("w1", "w2")],
    "two lists": lambda kv: kv.n_similarity(["w1", "w2"], ["w3", "w4", "none"]),
    "odd one out": lambda kv: int(kv.doesnt_match(["w1", "w2", "w3", "w4", "none"])[1:]),
}


@pytest.fixture(scope="module")
def both():
    words = [f"w{at}" for at in range(500)]
    theirs = KeyedVectors(20)
    theirs.add_vectors(words, MATRIX)
    return WordVectors(words, MATRIX), theirs


@pytest.mark.parametrize("call", GENSIM_CALLS.values(), ids=GENSIM_CALLS)
def test_answers_are_gensims(both, call):
    found, expected = map(call, both)
    if isinstance(expected, list) and isinstance(expected[0], tuple):
        assert list(dict(found)) == list(dict(expected))
        found, expected = (list(dict(each).values()) for each in (found, expected))
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_errors_are_of_gensims_types(both):
    for vectors in both:
        with pytest.raises(KeyError):
            vectors.get_mean_vector(["none"], ignore_missing=False)
        with pytest.raises(ValueError, match=r"weight"):
            vectors.get_mean_vector(["w1"], [1, 2])


def test_unknown_word_is_pickled_without_the_vectors(both):
    pickled = pickle.dumps(UnknownWord("w499x", both[0]))
    assert len(pickled) < 500
    assert "Close spellings: w499" in str(pickle.loads(pickled))


@given(st.lists(st.text("abcé", min_size=1, max_size=8), min_size=1), st.text("abcé", max_size=8))
def test_words_that_share_an_n_gram_are_those_that_a_plain_search_finds(words, query):
    sharing, sizes = Spellings(words).sharing_grams(query, (4, 6), 10**6)
    marked = f"<{query}>"
    grams = [marked[at : at + n] for n in (4, 6) for at in range(len(marked) - n + 1)]
    plain = [{at for at, word in enumerate(words) if gram in f"<{word}>"} for gram in grams]
    found = [set(part) for part in np.split(sharing, np.cumsum(sizes))[:-1]]
    assert found == [each for each in plain if each]


def test_words_are_found_as_people_type_them(small):
    typed = ["The", " CAFE\u0301 ", "Don’t", "हिन्दी"]
    assert [small.index_of(word) for word in typed] == [0, 2, 7, 5]
    assert not any(word in small for word in ["the then", "", "\ud800", 5])


def test_unknown_word_is_a_key_error_with_close_spellings(small):
    with pytest.raises(
        KeyError, match=r"^There is no vector for 'Recieve'. Close spellings: receive"
    ):
        small["Recieve"]
    assert small.close_spellings("teh")[0] == "the"
    for hopeless in ("zzzz", "", "e" * 10**6):
        with pytest.raises(UnknownWord, match="more frequent"):
            small.most_similar(hopeless)


def test_completion_gives_the_most_frequent_first(small):
    assert small.complete("TH", 2) == ["the", "then"]


def test_more_neighbours_than_words_gives_all_the_others(small):
    assert {word for word, _ in small.most_similar("the", topn=10**9)} == set(WORDS[1:])


@pytest.mark.parametrize("query", [[], np.ones(4), np.full(5, np.nan)])
def test_query_without_a_usable_vector_is_refused(small, query):
    with pytest.raises(InputError):
        small.most_similar(query)
