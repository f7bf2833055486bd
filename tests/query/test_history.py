import random

import numpy as np
import pytest

from ri_stream.index.index import Index
from ri_stream.query.phrases import term_history, term_row
from ri_stream.shortcuts import history
from ri_stream.snapshot.vectors import UnknownWord
from ri_stream.store.store import Store
from tests.planted import topic_of, topical
from tests.query.dated import dated_index
from tests.support import cli, cli_json


def day(seed, **names):
    texts = topical(seed, 3, 25, words=40).values()
    return [" ".join(names.get(word, word) for word in text.split()) for text in texts]


# "mouse" moves from topic 0 to topic 1 on the ninth day. The last day lacks it.
DAYS = [day(seed, t0w2="mouse", t2w2="hot dog") for seed in range(8)]
DAYS += [day(seed, t1w2="mouse", t2w2="hot dog") for seed in range(8, 12)] + [day(12)]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return dated_index(tmp_path_factory.mktemp("history") / "index", DAYS, rank=10)


def topics(period):
    return {topic_of(word) for word in period.neighbours}


def test_each_period_has_its_own_count_and_the_change_is_marked(index):
    periods = history(index, "Mouse")
    assert [each.period for each in periods] == [f"2024-01-{n:02}T00:00:00Z" for n in range(1, 14)]
    assert [each.count for each in periods] == [" ".join(texts).count("mouse") for texts in DAYS]
    assert [each.tokens for each in periods] == [len(" ".join(texts).split()) for texts in DAYS]
    assert [*map(topics, periods)] == [{0}] * 8 + [{1}] * 4 + [set()]
    assert [at for at, each in enumerate(periods) if each.changed] == [8]


def test_word_whose_use_is_steady_has_no_change(index):
    for word in "t0w0", "t1w5", "t2w30", "c1":
        assert not any(each.changed for each in history(index, word))


def test_thin_periods_share_their_neighbours(index):
    periods = [each for each in history(index, "t2w30") if each.count]
    # The last day has a word that no earlier day may list.
    assert len({tuple(each.neighbours) for each in periods[:-1]}) <= 2
    assert all(topics(each) == {2} for each in periods if "hot" not in each.neighbours)


def test_phrase_has_a_history_and_a_span_narrows_it(index):
    periods = history(index, "hot dog", since="2024-01-11")
    assert [each.count for each in periods] == [" ".join(t).count("hot dog") for t in DAYS[10:]]
    assert topics(periods[0]) == {2}


@pytest.mark.parametrize("term", ["a", "a b", "b a", "a a", "a b c", "c d", "a nosuch"])
def test_history_of_a_term_is_its_row_in_each_period(tmp_path, term):
    draw, words = random.Random(0), term.split()
    days = [[" ".join(draw.choices("abcd", k=7))] for _ in range(20)]
    path = dated_index(tmp_path / "index", days, {"phrases": ["c d"]}, snapshot=False)
    with Store(path) as reader, reader.read() as state:
        starts, rows = term_history(state, words)
        each = {it.start: term_row(state.period(it.start), words) for it in state.periods()}
    found = [row for row in each.values() if row]
    assert starts == [start for start, row in each.items() if row]
    assert np.diff(rows.starts).tolist() == [len(row.columns) for row in found]
    for name in "counts", "columns", "values":
        assert list(getattr(rows, name)) == [it for row in found for it in getattr(row, name)]


def test_unseen_word_gets_close_spellings(index):
    with pytest.raises(UnknownWord, match=r"not seen in the index.*mouse"):
        history(index, "mousse")


def test_counts_and_changes_need_no_snapshot(tmp_path):
    found = cli_json("history", dated_index(tmp_path / "index", DAYS, snapshot=False), "mouse")
    assert [each["changed"] for each in found].index(True) == 8
    assert not any(each["neighbours"] for each in found)


def test_index_without_periods_has_an_entry_for_each_snapshot(tmp_path):
    index = Index(tmp_path / "index")
    for texts in DAYS[:2]:
        index.add(texts)
        index.snapshot(rank=10)
    periods = history(index, "mouse")
    assert [each.count for each in periods] == [" ".join(t).count("mouse") for t in DAYS[:2]]
    assert topics(periods[-1]) == {0}


def test_table_marks_the_change(index):
    lines = cli("history", index, "mouse").stdout.splitlines()
    assert [line[:10] for line in lines if "changed" in line] == ["2024-01-09"]
