import numpy as np
import pytest

from ri_stream.errors import InputError, SnapshotError, UsageError
from ri_stream.shortcuts import drift
from ri_stream.snapshot import contexts
from tests.planted import GARAGE, snapshot_of, topic_of, topical
from tests.query.dated import dated_index
from tests.support import cli

OPTIONS = {"rank": 20, "subwords": False}
TAKEN = {"t1w8": "t0w8", "t3w12": "t2w12", "t5w10": "t4w10"}


def corpus(seed, renamed=()):
    """Eight topics, and 200 words that are seen five times, anywhere."""
    texts = [text.split() for text in topical(seed, 8, 150, words=30).values()]
    for number, at in enumerate(np.random.default_rng(seed).integers(len(texts), size=1000)):
        texts[at].append(f"c{100 + number % 200}")
    return [" ".join(dict(renamed).get(word, word) for word in text) for text in texts]


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    return snapshot_of(tmp_path_factory.mktemp("drift") / "index", corpus(0), **OPTIONS)


@pytest.mark.parametrize("preset", ["wide", "samples", "window"])
def test_words_that_gained_a_meaning_come_first_and_rare_words_do_not_show(tmp_path, preset):
    old = snapshot_of(tmp_path / "old", corpus(0), {"preset": preset}, subwords=False)
    new = snapshot_of(tmp_path / "new", corpus(1, TAKEN), {"preset": preset}, subwords=False)
    words = [change.word for change in drift(old, new, 50)]
    assert set(words[:3]) == set(TAKEN.values())
    assert not {f"c{number}" for number in range(100, 300)} & set(words)


def test_change_comes_with_its_neighbours_before_and_after(before, tmp_path):
    swapped = corpus(1, {"t0w3": "t1w3", "t1w3": "t0w3"})
    changes = drift(before, snapshot_of(tmp_path / "index", swapped, **OPTIONS), 2)
    assert {
        change.word: [set(map(topic_of, change.before)), set(map(topic_of, change.after))]
        for change in changes
    } == {"t0w3": [{0}, {1}], "t1w3": [{1}, {0}]}
    assert all((each.went, each.came) == (each.before, each.after) for each in changes)
    assert changes[0].score >= changes[1].score


@pytest.mark.parametrize("rank", [20, 12])
def test_same_text_in_another_basis_has_not_drifted(before, tmp_path, rank):
    turned = snapshot_of(tmp_path / "index", corpus(0), {"seed": 1}, rank=rank, subwords=False)
    assert np.abs(turned.vectors - before.vectors[:, :rank]).max() > 0.3
    assert drift(before, turned) == drift(before, before) == []


def test_text_that_only_grew_has_not_drifted(before, tmp_path):
    for number, more in enumerate([corpus(1)[:20], corpus(1)]):
        grown = snapshot_of(tmp_path / str(number), corpus(0) + more, **OPTIONS)
        assert drift(before, grown) == []


def test_context_sums_in_a_snapshot_are_the_indexs_within_their_noise(before):
    words = before.index_to_key[: contexts.CONTEXT_WORDS]
    stored = before.array("contexts")
    assert len(stored) == (before.counts >= 30).sum() < len(before)
    sums = contexts.decode(stored, before.counts[: len(stored)], before.settings)
    word, plain = before.index_to_key[5], np.zeros((len(words), 3))
    for tokens in map(str.split, corpus(0)):
        for at in (at for at, token in enumerate(tokens) if token == word):
            for other, token in enumerate(tokens):
                if token in words and 0 < abs(other - at) <= 5:
                    side = {-1: 1, 1: 2}.get(other - at, 0)
                    plain[words.index(token), side] += 6 - abs(other - at)
    assert plain.max() > 100
    assert np.quantile(np.abs(np.sqrt(sums[5]) - np.sqrt(plain)), 0.99) < 0.2


@pytest.fixture(scope="module")
def dated(tmp_path_factory):
    """Two days of the same use, a day on which three words gain a meaning, and a short day."""
    days = [corpus(0), corpus(2), corpus(1, TAKEN), corpus(3)[:5]]
    return dated_index(tmp_path_factory.mktemp("dated") / "index", days, **OPTIONS)


def test_span_is_compared_with_the_time_before_it(dated):
    assert drift(dated, since="2024-01-02", until="2024-01-03") == []
    changes = drift(dated, since="2024-01-03")
    assert {change.word for change in changes} == set(TAKEN.values())
    assert all(set(map(topic_of, change.before)) == {topic_of(change.word)} for change in changes)


def test_command_says_which_side_has_too_little_text(dated):
    done = cli("drift", dated, "--since", "2024-01-04", "--json")
    assert done.stdout == "[]\n"
    assert "too little text in the text since 2024-01-04 (" in done.stderr


def test_span_needs_a_start_and_a_snapshot(dated, tmp_path):
    with pytest.raises(UsageError, match="ends before it begins"):
        drift(dated, since="2024-01-03", until="2024-01-02")
    with pytest.raises(UsageError, match="since"):
        drift(dated)
    with pytest.raises(SnapshotError, match="ri-stream snapshot"):
        drift(dated_index(tmp_path / "index", [["a b"], ["b c"]], snapshot=False), since="1d")


def test_snapshots_that_cannot_be_compared_say_why(before, tmp_path):
    with pytest.raises(InputError, match="share 0 words"):
        drift(before, snapshot_of(tmp_path / "other", GARAGE))
    with pytest.raises(InputError, match="--truncate"):
        drift(before, snapshot_of(tmp_path / "cut", GARAGE, {"truncate": 3}))
