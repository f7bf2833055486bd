import numpy as np
import pytest

from ri_stream.errors import InputError, SnapshotError
from ri_stream.index.index import Index
from ri_stream.shortcuts import trending
from tests.planted import topic_of, topical
from tests.query.dated import dated_index
from tests.support import cli, cli_json

SPAM = "claim your free prize now before this amazing offer ends"


def day(seed, **insertions):
    """Four topics. `t2=("word", 30)` puts a word into 30 samples of topic 2."""
    random, texts = np.random.default_rng(seed), topical(seed, 4, 60, words=120)
    for topic, (word, samples) in insertions.items():
        for number in range(samples):
            words = texts[f"{topic[1:]}-{number}"].split()
            words.insert(random.integers(len(words)), word)
            texts[f"{topic[1:]}-{number}"] = " ".join(words)
    return list(texts.values())


QUIET = [day(seed) for seed in range(5)]
EVENTFUL = day(9, t0=("novelty", 40), t1=("t1w100", 50), t2=("storm surge", 30))
RISEN = {"novelty", "t1w100", "storm surge"}


def occurrences(word, texts):
    return sum(text.split().count(word) for text in texts)


def words_of(trends):
    return {trend.word for trend in trends}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return dated_index(tmp_path_factory.mktemp("trending") / "index", [*QUIET, EVENTFUL], rank=20)


def test_new_and_rising_terms_are_listed_with_their_counts_and_neighbours(index):
    found = {trend.word: trend for trend in trending(index)}
    assert found.keys() == RISEN
    rising, new = found["t1w100"], found["novelty"]
    assert rising.series == [occurrences("t1w100", texts) for texts in [*QUIET, EVENTFUL]]
    assert (rising.count, rising.new) == (rising.series[-1], False)
    assert rising.expected == pytest.approx(np.mean(rising.series[:-1]), rel=0.03)
    assert (new.count, new.expected, new.new) == (40, 0, True)
    assert set(map(topic_of, new.neighbours)) == {0}
    assert found["storm surge"].series == [0] * 5 + [30]
    assert len(trending(index, n=1)) == 1


def test_lasting_rise_ranks_above_a_larger_one_of_one_day_but_not_above_an_event(tmp_path):
    span = [day(seed, t0=("lasting", 8)) for seed in range(5, 8)]
    span.append(day(8, t0=("lasting", 8), t1=("passing", 45)) + [f"event {n}" for n in range(2000)])
    path = dated_index(tmp_path / "index", [*QUIET * 4, *span], snapshot=False)
    assert [trend.word for trend in trending(path, "2024-01-21")] == ["event", "lasting", "passing"]


def test_nothing_is_listed_where_nothing_rose(index):
    assert trending(index, "2024-01-04", "2024-01-06") == []
    assert trending(index, "2030") == []


def test_answer_names_its_span_and_steps_of_the_same_length(index):
    found = Index(index).view().trending(since="1d")
    assert (found.span.since, found.baseline.until) == ("2024-01-05T00:00:00Z",) * 2
    assert [step.since[:10] for step in found.steps] == ["2024-01-01", "2024-01-03", "2024-01-05"]
    assert sum(step.tokens for step in found.steps) == Index(index).status()["tokens"]


def test_list_is_narrowed_to_words_near_a_given_one(index):
    assert words_of(trending(index, near="t0w1")) == {"novelty"}
    assert words_of(trending(index, near="t3w1")) == set()


@pytest.mark.parametrize("preset", ["wide", "window", "samples"])
def test_repeated_message_is_one_entry_and_a_table_is_none(tmp_path, preset):
    table = " ".join(["empty cell"] * 500)
    last = day(9, t0=("novelty", 40)) + [f"{SPAM} free"] * 1000 + [table]
    path = dated_index(
        tmp_path / "index",
        [*QUIET, last],
        {"preset": preset, "phrases": ["empty cell"] * (preset == "wide")},
        snapshot=False,
    )
    first, second = trending(path)
    assert (first.word, first.neighbours, first.repeated_with) == ("novelty", [], [])
    assert {second.word, *second.repeated_with} == set(SPAM.split())


def test_index_without_periods_is_compared_with_its_snapshots(tmp_path):
    index = Index(tmp_path / "index")
    index.add(QUIET[0] + QUIET[1] + QUIET[2])
    with pytest.raises(InputError, match="no periods, and no earlier snapshot"):
        trending(index)
    index.snapshot(rank=20)
    assert trending(index) == []
    index.add(EVENTFUL + [SPAM] * 1000)
    for _ in "before", "after":
        found = {trend.word: trend for trend in trending(index) if not trend.repeated_with}
        assert found.keys() == RISEN
        assert found["t1w100"].count == occurrences("t1w100", EVENTFUL)
        assert set(map(topic_of, found["novelty"].neighbours)) == {0}
        index.snapshot(rank=20)


def test_what_cannot_be_answered_says_why(index, tmp_path):
    with pytest.raises(InputError, match="no text before 2024-01-01"):
        trending(index, "2024-01-01")
    with pytest.raises(SnapshotError, match="--near needs"):
        trending(dated_index(tmp_path / "index", [["a"], ["b"]], snapshot=False), near="a")


def test_command_prints_a_list_or_a_table(index):
    found = cli_json("trending", index, "--since", "2024-01-06")
    assert {each["word"] for each in found} == RISEN
    assert found[0].keys() >= {"word", "score", "count", "expected"}
    assert " new " in cli("trending", "--index", index).stdout


@pytest.mark.parametrize("newer", [["hello"], QUIET[0][:60]], ids=["a word", "a fifth of a day"])
def test_a_phrase_of_steady_words_still_trends_when_the_index_is_ahead_of_its_snapshot(
    tmp_path, newer
):
    apart = [day(seed, t0=("general", 30), t1=("strike", 30)) for seed in range(5)]
    path = dated_index(tmp_path / "index", [*apart, day(9, t2=("general strike", 30))])
    assert "general strike" in words_of(trending(path, "2024-01-06"))
    Index(path).add(newer, times="2024-01-06")
    assert "general strike" in words_of(trending(path, "2024-01-06"))
