import json

import numpy as np
import pytest
from gensim.models import KeyedVectors
from scipy import stats

from ri_stream.evaluation import evaluate, load, word_tests
from ri_stream.evaluation.score import accuracy, correlation, mean
from ri_stream.evaluation.word_tests import Analogies, SimilarityTest, Synonyms
from ri_stream.shortcuts import neighbours
from ri_stream.snapshot.vectors import WordVectors
from ri_stream.text.tokens import Tokenizer
from tests.planted import snapshot_of, topical

PLANE = {"east": [1, 0], "orient": [9, 1], "dawn": [18, 2], "north": [0, 1], "west": [-1, 0]}
COMPASS = WordVectors(list(PLANE), np.array(list(PLANE.values())), Tokenizer("words", 6))


def test_synonyms_count_a_tie_as_wrong_and_an_unknown_word_as_uncovered():
    questions = ["east orient north west", "east west north", "east orient dawn", "east dawn south"]
    score = evaluate(COMPASS, Synonyms("s", [question.split() for question in questions]))
    assert (score.score, score.covered, score.total, score.overall) == (1 / 3, 3, 4, 1 / 4)


def test_words_go_through_the_tokeniser_and_a_phrase_is_uncovered():
    test = Synonyms("s", [["EAST", "Oriental", "Ｗest"], ["north east", "east", "west"]])
    score = evaluate(COMPASS, test)
    assert (score.score, score.covered) == (1, 1)


def test_word_that_could_be_guessed_is_not_covered(tmp_path):
    snapshot = snapshot_of(tmp_path / "index", list(topical(0, 2, 30).values()))
    assert snapshot.guess("t0w11x").any()
    test = Synonyms("s", [["t0w11x", "t0w1", "t1w1"], ["t0w11", "t0w1", "t1w1"]])
    assert evaluate(snapshot, test).covered == 1


@pytest.mark.parametrize(
    "test",
    [
        Synonyms("s", [["x", "y", "z"]]),
        Analogies("a", [["x", "y", "z", "east"]], ["family"]),
        SimilarityTest("none", [["x", "y"]], [1]),
        SimilarityTest("one", [["east", "west"]], [1]),
        SimilarityTest("level", [["east", "west"], ["east", "north"], ["east", "dawn"]], [1, 1, 1]),
    ],
)
def test_set_without_enough_covered_items_has_a_null_score(test):
    score = json.loads(json.dumps(evaluate(COMPASS, test).as_dict(), allow_nan=False))
    assert score["score"] is None
    assert score["interval"] is None


def test_similarity_and_analogies_agree_with_gensim(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    stems, forms = random.normal(size=(30, 1, 12)), random.normal(size=(1, 2, 12))
    matrix = (stems + forms + 0.5 * random.normal(size=(30, 2, 12))).reshape(60, 12)
    words = [f"w{stem}{form}" for stem in range(30) for form in "ab"]
    ours, theirs = WordVectors(words, matrix), KeyedVectors(12)
    theirs.add_vectors(words, matrix)
    monkeypatch.setattr(word_tests, "ANALOGY_WORDS", 50)
    monkeypatch.setattr(word_tests, "QUESTIONS_AT_ONCE", 64)

    path = tmp_path / "analogies.txt"
    lines = [f"w{i}a w{i}b w{j}a w{j}b" for i in range(32) for j in range(32) if i != j]
    path.write_text("\n".join([": family", *lines[:400], ": gram1", *lines[400:]]))
    score = evaluate(ours, load(path))
    _, (*sections, whole) = theirs.evaluate_word_analogies(path, restrict_vocab=50)
    assert [part.name for part in score.parts] == ["semantic", "syntactic"]
    for part, section in zip([score, *score.parts], [whole, *sections], strict=True):
        assert part.covered == len(section["correct"]) + len(section["incorrect"])
        assert part.score == len(section["correct"]) / part.covered
    assert 0.2 < score.score < 0.9

    pairs = random.choice([*words, "unknown"], (200, 2))
    path.write_text("".join(f"{a}\t{b}\t{random.integers(5)}\n" for a, b in pairs if a != b))
    _, spearman, _ = theirs.evaluate_word_pairs(path)
    assert evaluate(ours, load(path)).score == pytest.approx(spearman[0], abs=1e-4)


def test_analogy_is_not_answered_by_its_own_word_in_another_case():
    rows = [[1, 0, 0], [1, 1, 0], [0, 0, 1], [-0.3, 0.7, 1], [0, 0.5, 1]]
    vectors = WordVectors(["man", "woman", "king", "King", "queen"], np.array(rows))
    assert evaluate(vectors, Analogies("a", [["man", "woman", "king", "queen"]], [""])).score == 1


@pytest.mark.parametrize(("right", "wrong"), [(0, 9), (31, 49), (5, 0)])
def test_accuracy_has_wilsons_interval(right, wrong):
    expected = stats.binomtest(right, right + wrong).proportion_ci(method="wilson")
    score = accuracy("", "", [True] * right + [False] * wrong + [None])
    assert score.interval == pytest.approx(tuple(expected), abs=1e-6)


def test_interval_of_rho_holds_the_true_value_about_95_times_in_100():
    random, true = np.random.default_rng(0), 6 / np.pi * np.arcsin(0.6 / 2)
    draws = random.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], (1000, 80))
    intervals = [correlation("", "", *draw.T, 80).interval for draw in draws]
    assert 930 < sum(low < true < high for low, high in intervals) < 975


def test_interval_of_a_mean_is_about_two_standard_errors():
    values = np.random.default_rng(0).random(200)
    expected = stats.norm.interval(0.95, values.mean(), stats.sem(values))
    assert mean("", "", values.tolist(), 200).interval == pytest.approx(expected, abs=0.004)


def test_ranking_is_the_partners_place_in_the_list_that_a_query_gives(tmp_path):
    snapshot = snapshot_of(tmp_path / "index", list(topical(0, 2, 60).values()), rank=10)
    alike = [["t0w1", "t0w30"], ["t1w2", "t1w3"], ["t0w5", "t1w5"], ["t0w2", "unknown"]]
    test = SimilarityTest("s", alike + [["t0w1", "t1w1"]] * 9, [9] * 4 + [1] * 9)
    places = np.array(
        [
            1 + [each.word for each in found.neighbours].index(partner)
            for pair in alike[:3]
            for word, partner in (pair, pair[::-1])
            for found in [neighbours(snapshot, word, n=1000, phrases=False)]
        ]
    )
    top, reciprocal = evaluate(snapshot, test).parts
    assert 0 < top.score < 1
    assert (top.score, top.covered, top.total) == ((places <= 10).mean(), 6, 8)
    assert reciprocal.score == pytest.approx((1 / places).mean())
