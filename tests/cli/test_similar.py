import os

import pytest

from ri_stream.snapshot.reader import Snapshot
from tests.snapshot import toy
from tests.snapshot.toy import GROUPS, WORD
from tests.support import cli, cli_json


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    path = toy.add(tmp_path_factory.mktemp("toy") / "index", toy.samples())
    toy.take(path)
    return path


@pytest.mark.parametrize("flags", [[], ["--thresholded"]])
def test_json_is_the_librarys_answer(index, flags):
    plus, minus = GROUPS[1][0], GROUPS[0][1]
    found = cli_json(
        "similar",
        index,
        WORD.upper(),
        "--plus",
        plus,
        "--minus",
        minus,
        "-n3",
        "--by=cosine",
        *flags,
    )
    expected = Snapshot(index, bool(flags)).most_similar([WORD, plus], [minus], 3)
    assert [each["word"] for each in found] == [word for word, _ in expected]
    assert [each["score"] for each in found] == pytest.approx([score for _, score in expected])
    assert [term["term"] for term in found[0]["terms"]] == [WORD, plus, minus]


def test_answer_names_the_term_that_was_used_and_what_was_dropped(index):
    done = cli("similar", "--index", index, f"{WORD} unheard")
    assert f"looked up as '{WORD}', without 'unheard'" in done.stderr
    assert done.stdout.split()[0] in GROUPS[0]


def test_unknown_word_fails_with_close_spellings(index):
    done = cli("similar", index, WORD + "x", status=1)
    assert f"Close spellings: {WORD}" in done.stderr
    assert not done.stdout


def test_guess_is_marked_and_a_known_word_is_not_guessed(index):
    assert cli("similar", index, WORD + "x", "--guess", "-n1").stdout.split()[::2] == [
        WORD,
        "(guess)",
    ]
    assert cli_json("similar", index, WORD + "x", "--guess")[0]["guess"] is True
    assert "guess" not in cli_json("similar", index, WORD, "--guess")[0]


def test_word_is_required(index):
    assert "No word" in cli("similar", index, status=2).stderr


def test_word2vec_file_is_queried_like_a_snapshot(tmp_path):
    (tmp_path / "old.txt").write_text("3 2\ncat 1 0\ndog 2 1\ncar 0 1\n")
    assert [each["word"] for each in cli_json("similar", tmp_path / "old.txt", "cat")] == [
        "dog",
        "car",
    ]
    assert (
        "thresholded"
        in cli("similar", tmp_path / "old.txt", "cat", "--thresholded", status=2).stderr
    )


def test_query_imports_nothing_heavy(index):
    imports = cli("similar", index, WORD, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}).stderr
    names = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "numpy" in names
    assert not names & {"numba", "scipy", "llvmlite", "kafka", "rich.console"}
