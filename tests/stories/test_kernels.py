"""The kernels of stories, against short and slow versions of them."""

import itertools
import math
from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ri_stream.query.stories import boilerplate, bursts, evidence, similarity, vectors
from ri_stream.query.stories.coverage import FollowedRanges
from ri_stream.query.stories.grouping import MIN_SCORE, NO_STORY, find_groups
from tests.stories.messages import chatter, event

MESSAGES = sorted(chatter(600) + event(count=20), key=lambda each: each["time"])
TEXTS = [each["text"] for each in MESSAGES]
TIMES = np.array([each["time"] for each in MESSAGES])


def vectors_of(texts):
    return vectors.term_vectors([text.encode() for text in texts], has_spelling=True)


def dense(matrix):
    rows = np.zeros((len(matrix.starts) - 1, len(matrix.is_common)))
    rows[np.repeat(np.arange(len(rows)), np.diff(matrix.starts)), matrix.terms] = matrix.weights
    return rows


@settings(max_examples=50)
@given(st.lists(st.lists(st.sampled_from(["a", "b", "çé", "d4", "7", "1.5"])), max_size=5))
def test_vectors_are_tf_idf_of_the_distinct_sets_of_words(texts):
    texts = [["a"], *texts]
    found = vectors_of(map(" ".join, texts))
    counts = [Counter(word for word in text if word not in ("7", "1.5")) for text in texts]
    sets = [frozenset(each) for each in counts]
    distinct = list(dict.fromkeys(sets))
    assert found.rows.tolist() == [distinct.index(each) for each in sets]

    words = ["", *found.vocabulary.words()]
    frequencies = Counter(word for each in distinct for word in each)
    for row, first in zip(dense(found.matrix), found.originals, strict=True):
        expected = np.zeros(len(words))
        for word, count in counts[first].items():
            idf = math.log((len(distinct) + 1) / (frequencies[word] + 1))
            expected[words.index(word)] = (1 + math.log(count)) * max(idf, vectors.MIN_IDF)
        padding = vectors.PADDING * math.log(len(distinct) + 1) ** 2
        if max(frequencies.values()) <= vectors.MIN_USUAL_COUNT:
            assert np.allclose(row, expected / math.sqrt(expected @ expected + padding), atol=1e-5)


def test_boilerplate_is_the_share_of_pairs_that_every_stretch_has():
    texts = [f"net {at} cts {TEXTS[at]}" if at % 3 else TEXTS[at] for at in range(400)]
    pairs = [
        list(itertools.pairwise("0" if word.isdigit() else word for word in text.split()))
        for text in texts
    ]
    stretches = [set(itertools.chain(*pairs[at : at + 50])) for at in range(0, 400, 50)]
    usual = set.intersection(*stretches)
    expected = [sum(p in usual for p in own) / (len(own) + boilerplate.SMOOTHING) for own in pairs]
    assert max(expected) > 0.1
    # A pair may share its place in the hash table with others.
    assert np.mean(np.isclose(vectors_of(texts).boilerplate, expected)) > 0.95


def scan(cosines, weights, seed):
    """The best score over all windows and cosines, and the burst's rows."""
    end = seed + 1
    best = []
    for level in similarity.MIN_COSINES:
        near = np.flatnonzero(cosines[:end] >= level)
        scored = [(0, [])]
        for window in range(bursts.WINDOWS):
            start = min(end - int(bursts.SHORTEST_WINDOW * 2**window * end), seed)
            recent = near[near >= start]
            earlier = len(near) - len(recent)
            share = (end - start) / end
            scored.append((bursts.burst_score(weights[recent].sum(), earlier, share), recent))
        best.append(max(scored, key=lambda each: each[0]))
    score = max(each[0] for each in best)
    return score, next(rows for own, rows in best if own >= bursts.WIDENING * score)


def test_a_score_is_the_scan_statistic_of_a_document_and_of_its_centroid():
    found = vectors_of(TEXTS)
    rows = dense(found.matrix)
    is_telling = found.matrix.is_common == 0
    prose = evidence.RowWeights.allocate(found).prose
    sets = [set(text.split()) for text in TEXTS]
    overlaps = [
        max((len(own & other) / max(len(own), len(other)) for other in sets[:at]), default=0)
        for at, own in enumerate(sets)
    ]
    weights = prose * np.interp(overlaps, (evidence.OWN_OVERLAP, evidence.COPY_OVERLAP), (1, 0))
    known = np.full(len(TEXTS), NO_STORY, np.int32)
    grouping = find_groups(found, TIMES, range(len(TEXTS)), known, TIMES[:0])
    seeds = np.flatnonzero(grouping.scores > MIN_SCORE)
    assert len(seeds) > 10

    errors = []
    for seed in seeds:
        cosines = rows @ (rows[seed] * is_telling)
        cosines[seed] = 0
        own_score, burst = scan(cosines, weights, seed)
        group = [seed, *(row for row in burst if weights[row])]
        centroid = rows[group].sum(axis=0)
        centroid[np.argsort(-centroid)[similarity.CENTROID_TERMS :]] = 0
        cosines = rows @ (centroid * is_telling) / np.linalg.norm(centroid)
        for row in group:
            own = rows[row] * (centroid > 0) * is_telling
            cosines[row] = own @ (centroid - own) / np.linalg.norm(centroid - own)
        group_score, burst = scan(cosines, weights, seed)
        expected = prose[group].mean() * (own_score + group_score) / 2
        errors.append(abs(grouping.scores[seed] / expected - 1))
        assert np.mean(grouping.stories[burst] == grouping.stories[seed]) > 0.9
    # Of terms with equal weights, the centroids may keep different ones.
    assert np.median(errors) < 1e-4 and max(errors) < 0.1


def test_two_known_stories_that_one_burst_holds_become_the_larger_one():
    members = [at for at, each in enumerate(MESSAGES) if each["id"].startswith("checkout")]
    known = np.full(len(TEXTS), NO_STORY, np.int32)
    known[members[:3]] = 0
    known[members[3:10]] = 1
    new = range(members[10], len(TEXTS))
    grouping = find_groups(vectors_of(TEXTS), TIMES, new, known, TIMES[[members[0], members[3]]])
    assert grouping.successors.tolist() == [1, 1]
    assert set(grouping.stories[members]) == {1}


RANGES = st.tuples(st.integers(0, 20), st.integers(1, 6)).map(lambda at: (at[0], sum(at)))


@given(st.lists(st.tuples(st.booleans(), RANGES), max_size=8), RANGES)
def test_followed_ranges_are_a_set_of_places(steps, asked):
    followed = FollowedRanges()
    expected = set()
    for is_added, (start, end) in steps:
        places = [((start, ""), (end, ""))]
        if is_added:
            followed = followed.plus(places)
            expected |= set(range(start, end))
        else:
            followed = followed.minus(places)
            expected -= set(range(start, end))
    gap = followed.first_gap((asked[0], ""), (asked[1], ""))
    missing = itertools.dropwhile(expected.__contains__, range(*asked))
    first_run = list(itertools.takewhile(lambda at: at not in expected, missing))
    assert first_run == (list(range(gap[0][0], gap[1][0])) if gap else [])
