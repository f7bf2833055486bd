"""Puts new documents into stories. It is a pure function of the documents and the known stories."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import F32, I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get
from ri_stream.query.stories.bursts import (
    BurstTable,
    RowTimes,
    find_burst,
    mark_rising_rows,
    set_windows,
)
from ri_stream.query.stories.evidence import RowWeights, weight_of
from ri_stream.query.stories.similarity import (
    CENTROID_ROWS,
    MIN_COSINES,
    NearRows,
    search_group,
    search_row,
)
from ri_stream.query.stories.vectors import TermMatrix, TermVectors
from ri_stream.store.periods import DAY

NO_STORY = -1
MIN_SCORE = 3.0
MIN_DOCUMENTS = 3
# A document's own neighbours must score this much before those of their centroid are tested.
MIN_SEED_SCORE = 1.0
# A burst continues a story if this share of it is in stories already.
JOINING_SHARE = 0.3
# Two stories are one if a burst of the one holds this share of the other.
MERGING_SHARE = 0.6
# In a busy stream a story is soon no longer new among the last documents. So for this long it also
# takes the documents near its centroid, at a cosine at which this share of them have been its own.
EXTENSION_TIME = 2 * DAY
EXTENSION_PRECISION = 0.8
MIN_EXTENDED_SIZE = 20


@dataclass(frozen=True)
class Grouping:
    stories: I32  # for each document, its story's number or NO_STORY
    scores: F32  # for each document, that of the burst which it was the latest of, or 0
    successors: I32  # for each known story, the one that it is now part of, or else itself


class _Stories(NamedTuple):
    of_rows: I32
    scores: F32  # by row
    # By story.
    sizes: I32
    successors: I32
    start_times: I64
    votes: I32
    used: I32  # how many numbers have been given to stories


class _Workspace(NamedTuple):
    near: NearRows
    evidence: RowWeights
    table: BurstTable


def find_groups(
    vectors: TermVectors, times: I64, new: range, known: I32, start_times: I64
) -> Grouping:
    """Tests the `new` documents. All are in the order of their `times`.

    `known` has each document's story or NO_STORY, and `start_times` says when each story began.
    """
    matrix = vectors.matrix
    row_count = len(vectors.originals)
    own_times = times[vectors.originals]
    first, end = np.searchsorted(vectors.originals, [new.start, new.stop]).tolist()
    stories = _known_stories(vectors, known, start_times)
    work = _Workspace(
        NearRows.allocate(matrix), RowWeights.allocate(vectors), BurstTable.allocate()
    )
    row_times = RowTimes.of(own_times)

    is_rising = np.zeros(row_count, np.uint8)
    mark_rising_rows(matrix, row_times, first, is_rising)
    _test_rows(matrix, row_times, own_times, is_rising[:end], stories, work)
    _extend_stories(matrix, own_times, first, end, stories, work.near)

    scores = np.zeros(len(times), np.float32)
    scores[vectors.originals] = stories.scores
    # A copy is in its original's story, unless it is in one already.
    found = np.where(known == NO_STORY, stories.of_rows[vectors.rows], stories.successors[known])
    return Grouping(found, scores, stories.successors[: len(start_times)])


def _known_stories(vectors: TermVectors, known: I32, start_times: I64) -> _Stories:
    row_count = len(vectors.originals)
    capacity = len(start_times) + row_count
    of_rows = known[vectors.originals]
    sizes = np.bincount(of_rows[of_rows != NO_STORY], minlength=capacity)
    return _Stories(
        of_rows=of_rows,
        scores=np.zeros(row_count, np.float32),
        sizes=sizes.astype(np.int32),
        successors=np.arange(capacity, dtype=np.int32),
        start_times=np.concatenate([start_times, np.zeros(row_count, np.int64)]),
        votes=np.zeros(capacity, np.int32),
        used=np.array([len(start_times)], np.int32),
    )


@kernel
def _test_rows(
    matrix: TermMatrix,
    row_times: RowTimes,
    times: I64,
    is_rising: U8,
    stories: _Stories,
    work: _Workspace,
) -> None:
    for row in range(len(is_rising)):
        if not is_rising[row] or weight_of(matrix, row, work.evidence) == 0:
            continue
        score = _test_row(matrix, row_times, row, work)
        if score >= MIN_SCORE and work.near.size[0] >= MIN_DOCUMENTS:
            stories.scores[row] = score
            _add_burst(work.near, row, times, stories)


@inline
def _test_row(matrix: TermMatrix, times: RowTimes, seed: int, work: _Workspace) -> float:
    """The score of the burst around one row. It leaves the burst's rows in `work.near`.

    The second test, around the centroid of what the first has found, gives a cleaner group. But
    that group was chosen for being recent, so its score is too high, and the two are averaged.
    """
    near = work.near
    end = get(times.tie_ends, seed)
    set_windows(times, seed, work.table)
    search_row(matrix, seed, end, near)
    own_score, cosine, start = find_burst(matrix, near, seed, end, work.evidence, work.table)
    if own_score < MIN_SEED_SCORE:
        return 0.0

    _keep_burst(near, cosine, start)
    members = _sample_burst(matrix, seed, work)
    prose = 0.0
    for row in near.group[:members]:
        prose += work.evidence.prose[row] / members
    search_group(matrix, members, end, near)
    group_score, cosine, start = find_burst(matrix, near, -1, end, work.evidence, work.table)
    if near.cosines[seed] < cosine:
        return 0.0
    _keep_burst(near, cosine, start)
    return prose * (own_score + group_score) / 2


@inline
def _keep_burst(near: NearRows, cosine: float, start: int) -> None:
    kept = 0
    for at in range(get(near.size, 0)):
        row = get(near.rows, at)
        if row >= start and near.cosines[row] >= cosine:
            near.rows[kept] = row
            kept += 1
        else:
            near.cosines[row] = 0
    near.size[0] = kept


@inline
def _sample_burst(matrix: TermMatrix, seed: int, work: _Workspace) -> int:
    """Chooses the rows for a centroid, and returns how many."""
    near = work.near
    near.group[0] = seed
    members = 1
    size = get(near.size, 0)
    wanted = min(size, CENTROID_ROWS)
    for at in range(wanted):
        row = get(near.rows, at * size // wanted)
        if row != seed and weight_of(matrix, row, work.evidence) > 0:
            near.group[members] = row
            members += 1
    return members


@inline
def _add_burst(near: NearRows, seed: int, times: I64, stories: _Stories) -> None:
    """Gives the burst's rows to the story that has most of it, or to a new one."""
    burst = near.rows[: near.size[0]]
    story = NO_STORY
    voters = 0
    for row in burst:
        voted = get(stories.of_rows, row)
        if voted != NO_STORY:
            voters += 1
            stories.votes[voted] += 1
            if story == NO_STORY or stories.votes[voted] > stories.votes[story]:
                story = voted
    if voters < JOINING_SHARE * len(burst):
        story = get(stories.of_rows, seed)
    if story == NO_STORY:
        story = get(stories.used, 0)
        stories.used[0] += 1
        stories.start_times[story] = times[seed]

    for row in burst:
        other = get(stories.of_rows, row)
        if other == NO_STORY:
            stories.of_rows[row] = story
            stories.sizes[story] += 1
            stories.start_times[story] = min(stories.start_times[story], times[row])
        elif other != story and stories.votes[other] >= MERGING_SHARE * stories.sizes[other]:
            story = _merge(story, other, stories)
    for each in range(get(stories.used, 0)):
        stories.votes[each] = 0


@inline
def _merge(one: int, other: int, stories: _Stories) -> int:
    """The larger story goes on, and is returned."""
    kept = one
    ended = other
    if stories.sizes[other] > stories.sizes[one]:
        kept = other
        ended = one
    for row in range(len(stories.of_rows)):
        if stories.of_rows[row] == ended:
            stories.of_rows[row] = kept
    for story in range(get(stories.used, 0)):
        if stories.successors[story] == ended:
            stories.successors[story] = kept
    stories.sizes[kept] += stories.sizes[ended]
    stories.sizes[ended] = 0
    stories.start_times[kept] = min(stories.start_times[kept], stories.start_times[ended])
    return kept


@kernel
def _extend_stories(
    matrix: TermMatrix, times: I64, first: int, end: int, stories: _Stories, near: NearRows
) -> None:
    """Gives young stories the rows from `first` to `end` that are near them and have no story."""
    if first == end:
        return
    for story in range(get(stories.used, 0)):
        began = get(stories.start_times, story)
        if stories.sizes[story] < MIN_EXTENDED_SIZE or times[first] > began + EXTENSION_TIME:
            continue
        members = _latest_members(story, stories, near)
        search_group(matrix, members, end, near)
        cosine = _precise_cosine(story, stories, near)
        for row in near.rows[: near.size[0]]:
            is_free = row >= first and stories.of_rows[row] == NO_STORY
            if (
                is_free
                and near.cosines[row] >= cosine
                and 0 <= times[row] - began <= EXTENSION_TIME
            ):
                stories.of_rows[row] = story
                stories.scores[row] = MIN_SCORE


@inline
def _latest_members(story: int, stories: _Stories, near: NearRows) -> int:
    """Chooses the rows for a centroid, the latest first, and returns how many."""
    members = 0
    row = len(stories.of_rows) - 1
    while members < min(CENTROID_ROWS, get(stories.sizes, story)):
        if get(stories.of_rows, row) == story:
            near.group[members] = row
            members += 1
        row -= 1
    return members


@inline
def _precise_cosine(story: int, stories: _Stories, near: NearRows) -> float:
    """The lowest at which nearly all rows up to the story's latest are in it. Or else infinity."""
    for cosine in MIN_COSINES:
        own = 0
        total = 0
        for row in near.rows[: near.size[0]]:
            if row <= near.group[0] and near.cosines[row] >= cosine:
                total += 1
                if stories.of_rows[row] == story:
                    own += 1
        if own >= max(EXTENSION_PRECISION * total, MIN_DOCUMENTS):
            return float(cosine)
    return np.inf
