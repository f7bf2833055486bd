"""Trending and drift on prose with tables of earnings between it, whose season then changes."""

import random

import pytest

from ri_stream import Index, drift, trending
from tests.planted import topical

OPTIONS = {"rank": 20, "subwords": False}


def report(draw, quarter, label):
    def pair():
        return f"{draw.randrange(1, 99)} cts vs {draw.randrange(1, 99)} cts"

    return f"{quarter} qtr shr {pair()} net {pair()} {label} shr {pair()} revs {pair()}"


def day(seed, quarter, label, renamed=()):
    draw = random.Random(seed)
    names = dict(renamed)
    prose = [text.split() for text in topical(seed, 4, 200, words=60, common=0.6).values()]
    texts = [" ".join(names.get(word, word) for word in words) for words in prose]
    return texts + [report(draw, quarter, label) for _ in range(150)]


# "t1w4" takes the places of a word of another subject, and "t2w9" gets a place in the tables.
BEFORE = [day(seed, "fourth", "year") for seed in range(2)]
AFTER = day(2, "third", "t2w9 mths", {"t0w0": "t1w4", "t3w5": "novelty"})
ROUTINE = {"third", "qtr", "mths", "t2w9", "cts", "shr"}


@pytest.fixture(scope="module", params=["day", None])
def index(request, tmp_path_factory):
    index = Index(tmp_path_factory.mktemp("routine") / "index", period=request.param)
    for number, texts in enumerate([*BEFORE, AFTER], 1):
        index.add(texts, times=f"2024-01-0{number}" if request.param else None)
        if number > 1:
            index.snapshot(**OPTIONS)
    return index


def test_the_words_of_tables_come_last_however_much_they_rose(index):
    trends = trending(index)
    prose = [each for each in trends if not each.routine]
    routine = trends[len(prose) :]
    assert "novelty" in {each.word for each in prose}
    assert all(ROUTINE.isdisjoint(each.word.split()) for each in prose)
    assert all(each.routine for each in routine)
    assert max(each.count for each in routine) == 150


def test_drift_leaves_out_a_word_that_moved_into_the_tables(index):
    if index.settings.period:
        changes = drift(index, since="2024-01-03")
    else:
        changes = index.view().drift().changes
    words = {each.word for each in changes}
    assert "t1w4" in words
    assert words.isdisjoint(ROUTINE)


def test_a_figure_or_a_month_is_no_trend(tmp_path):
    index = Index(tmp_path / "index", period="day")
    index.add(BEFORE[0], times="2024-01-01")
    index.add(BEFORE[1], times="2024-01-02")
    texts = [f"{text} 8.14 c1 c2 february c3 c4 novelty" for text in BEFORE[0][:12]]
    index.add(texts, times="2024-01-02")
    assert [each.word for each in trending(index)] == ["novelty"]
