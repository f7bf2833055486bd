"""Phrases that are planted in a text are found, and chains of their pairs are not."""

import itertools
import json
import random
from collections import Counter

import numpy as np
import pytest
from click.testing import CliRunner

import ri_stream
from ri_stream.cli.commands import phrases as command
from ri_stream.query.phrases import phrase_counts, term_row, top_phrases
from ri_stream.snapshot.builder import phrase_statistics
from ri_stream.snapshot.builder.phrase_edges import function_words
from ri_stream.snapshot.builder.phrase_finding import Collocation
from ri_stream.snapshot.builder.phrase_rows import RowEstimator
from ri_stream.store.store import Store
from ri_stream.sums.cells import Cells
from ri_stream.sums.settings import Settings
from tests import reference
from tests.strategies import as_table

# Each is planted in a topic of its own, so many times.
PLANTED = {
    "black hole": 60,
    "bank of america": 50,
    "duke of york": 40,
    "new york city": 45,
    "lord of the rings": 35,
    "aung san suu kyi": 30,
    "北 京": 25,
}
FRAGMENTS = ["had been", "of the", "in the", "the", "the", "a", "and", "of"]


def planted_texts():
    chance, texts = random.Random(0), []

    def filler(topic, size):
        own = [f"{'abcdefg'[topic]}{number}x" for number in range(40)]
        return chance.choices(own + FRAGMENTS * 2, k=size)

    for topic, (phrase, count) in enumerate(PLANTED.items()):
        texts += [" ".join([*filler(topic, 6), phrase, *filler(topic, 6)]) for _ in range(count)]
        texts += [" ".join(filler(topic, 14)) for _ in range(150)]
    # The words of one phrase have other uses too.
    texts += [" ".join([*filler(5, 5), "black", *filler(5, 5)]) for _ in range(60)]
    texts += [" ".join([*filler(6, 5), "hole", *filler(6, 5)]) for _ in range(60)]
    chance.shuffle(texts)
    return texts


TEXTS = planted_texts()


def snapshot_of(path, **settings):
    index = ri_stream.Index(path, **settings)
    index.add(TEXTS)
    return index.snapshot(rank=20, subwords=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("phrases")


@pytest.fixture(scope="module")
def found(folder):
    return snapshot_of(folder / "found")


@pytest.fixture(scope="module")
def listed(folder):
    return snapshot_of(folder / "listed", phrases=["Black Hole", "had been", "never seen", "hole"])


def test_planted_phrases_are_found_without_fragments_or_invented_chains(found):
    counts = {each.phrase: each.count for each in top_phrases(found)}
    assert counts == {phrase.replace("北 京", "北京"): n for phrase, n in PLANTED.items()}
    assert list(counts.values()) == sorted(counts.values(), reverse=True)


def test_the_result_does_not_depend_on_how_cells_are_batched(found, tmp_path, monkeypatch):
    monkeypatch.setattr(phrase_statistics, "LARGE_CELLS_AT_ONCE", 333)
    assert top_phrases(snapshot_of(tmp_path)) == top_phrases(found)


def test_a_phrase_is_near_the_words_of_its_own_topic(found):
    phrases = found.phrases
    assert not phrases.exact.any()
    for topic, phrase in zip("abcdefg", PLANTED, strict=True):
        scores = found.vectors @ phrases.vectors[phrases.find(phrase.split())]
        nearest = [found.index_to_key[at] for at in np.argsort(-scores)[:12]]
        assert {word[0] for word in nearest if word.endswith("x")} == {topic}
    assert [phrases.keys[at] for at in phrases.complete("b", 5)] == [
        "black hole",
        "bank of america",
    ]


def test_listed_phrases_are_exact_and_leave_words_as_they_are(found, listed):
    exact = {each.phrase: each.count for each in top_phrases(listed) if each.exact}
    assert exact == {"black hole": 60, "had been": sum(text.count("had been") for text in TEXTS)}
    assert listed.index_to_key == found.index_to_key
    assert listed.info.tokens == found.info.tokens
    np.testing.assert_array_equal(listed.vectors, found.vectors)
    estimate, truth = (
        phrases.vectors[phrases.find(["black", "hole"])]
        for phrases in (found.phrases, listed.phrases)
    )
    assert 0.8 < estimate @ truth < 1


def test_any_sequence_is_counted_and_estimated_from_the_rows(folder, listed):
    words = [text.split() for text in TEXTS]
    pairs = Counter(pair for text in words for pair in itertools.pairwise(text))
    asked = [*random.Random(1).sample(sorted(pairs), 200), ("york", "duke"), ("no", "such")]
    rows = reference.rows(listed.settings, TEXTS)
    with Store(folder / "listed") as index, index.read() as state:
        counts = phrase_counts(state, [*asked, ("bank", "of", "york"), ("had", "been")]).tolist()
        assert counts == [*map(pairs.__getitem__, asked), 0, pairs["had", "been"]]
        assert as_table([term_row(state, ["black", "hole"])]) == {
            " black hole": rows[" black hole"]
        }
        parts = [rows[word][1] for word in ("duke", "of", "york")]
        least = {column: min(part.get(column, 0) for part in parts) for column in parts[0]}
        assert as_table([term_row(state, ["duke", "of", "york"])]) == {
            "duke of york": (40, {column: value for column, value in least.items() if value})
        }
        for missing in "never seen", "york duke", "duke nosuch":
            assert term_row(state, missing.split()) is None


def test_an_estimate_has_the_direct_neighbours_that_both_ends_saw():
    texts = ["one black hole two"] * 9 + ["three black cat"] * 7 + ["black hole"] * 7
    settings = Settings(phrases=["black hole"])
    exact = reference.rows(settings, texts)
    words = [word for word in exact if word != " black hole"]
    rows = [exact[word][1] for word in words]
    cells = Cells(
        np.cumsum([0, *map(len, rows)]),
        np.array([column for row in rows for column in row], np.int32),
        np.array([value for row in rows for value in row.values()], np.float32),
    )
    counts = np.array([exact[word][0] for word in words])
    estimator = RowEstimator(settings, words, counts, np.argsort(-counts), cells)
    row = estimator.rows([Collocation((words.index("black"), words.index("hole")), 16, 1.0)])
    found = dict(zip(row.columns.tolist(), row.values.tolist(), strict=True))
    assert found == pytest.approx(exact[" black hole"][1], rel=0.2)


def test_exact_rows_follow_documents_that_are_replaced(tmp_path):
    index = ri_stream.Index(tmp_path, phrases=["black hole"])
    index.put({"a": "a black hole spins", "b": "the black hole grows", "c": "one black hole"})
    index.put({"a": "a black cat"})
    index.forget("c")
    left = {"a": "a black cat", "b": "the black hole grows"}
    assert index.status(digest=True)["digest"] == reference.digest(index.settings, documents=left)
    assert index.status()["words"] == 6
    index.check()


def test_the_commands_plain_output_is_a_file_of_phrases(found, tmp_path):
    def run(*arguments):
        result = CliRunner().invoke(command.main, [str(found.path), *arguments])
        assert result.exit_code == 0, result.output
        return result.stdout

    (first,) = json.loads(run("-n", "1", "--json"))
    assert (first["phrase"], first["count"]) == ("black hole", 60)
    assert 0.45 < first["score"] < 1
    (tmp_path / "phrases.txt").write_text(run(), "utf-8")
    index = ri_stream.Index(tmp_path / "index", phrases=tmp_path / "phrases.txt")
    assert index.settings.phrases == tuple(sorted(PLANTED))


@pytest.mark.parametrize(
    "settings", [{"preset": "items"}, {"preset": "window"}, {"directed": 0}, {"dimensions": 500}]
)
def test_rows_that_do_not_count_pairs_give_no_phrases(settings, tmp_path):
    snapshot = snapshot_of(tmp_path, **settings)
    assert top_phrases(snapshot) == []
    assert snapshot.phrases.vectors.shape == (0, 20)


def test_a_window_of_one_gives_pairs(tmp_path):
    assert "black hole" in [each.phrase for each in top_phrases(snapshot_of(tmp_path, window=1))]


def test_function_words_are_those_of_the_texts_own_language():
    def among(**counts):
        marks = function_words(list(counts), np.array(list(counts.values())))
        return {word for word, mark in zip(counts, marks, strict=True) if mark}

    assert among(the=300, of=200, war=10, die=5, civil=485) == {"the", "of"}
    assert among(der=300, die=200, war=10, the=5, krieg=485) == {"der", "die", "war"}
    assert among(the=300, der=200, civil=500) == {"the", "der"}
    assert among(ja=900, **{f"sana{number}": 5 for number in range(250)}) == {"ja"}
