"""The test for a burst: too many of a document's neighbours are recent.

Time is counted in documents. If nothing has happened, a window with a hundredth of the documents
holds a hundredth of anyone's neighbours, however busy the hour is. The score is the log-likelihood
ratio of a binomial test, at the window and the cosine where it is greatest: a scan statistic.
"""

from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import F64, I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get
from ri_stream.query.stories.evidence import RowWeights, weight_of
from ri_stream.query.stories.similarity import MIN_COSINES, NearRows
from ri_stream.query.stories.vectors import TermMatrix
from ri_stream.store.periods import DAY

# A subject must be surely this many times as frequent as before.
MIN_RISE = 2.0
# The shortest window holds this share of the documents. Each of the others is twice the last.
SHORTEST_WINDOW = 1 / 256
WINDOWS = 7
MAX_WINDOW_TIME = 31 * DAY
# Documents with one time are all in a window or all out of it, which can make it too large.
MAX_WINDOW_SHARE = 0.6
MAX_TIE_SHARE = 0.5
# One author often sends two or three texts in a row. So for few documents a window counts as
# longer than it is, by this share over the square of their number.
CLUMPING = 0.15
# The neighbours are taken at the lowest cosine that gives this much of the best score.
WIDENING = 0.6
# Only a document with a term that scores this much on its own is tested.
MIN_TERM_SCORE = 2.0
# In a long burst of a term, one document in so many of the burst's is enough to test.
TESTS_A_BURST = 16


class RowTimes(NamedTuple):
    """For each row, other rows' numbers."""

    tie_starts: I32  # the first with its time
    tie_ends: I32  # the one after the last with its time
    oldest: I32  # the first that a window may hold

    @classmethod
    def of(cls, times: I64) -> "RowTimes":
        tie_starts = np.searchsorted(times, times)
        tie_ends = np.searchsorted(times, times, "right")
        # Where one time has most of the documents, they are tested against the earlier ones bit
        # by bit, since a window with all of them would be too large.
        is_long = tie_ends - tie_starts > MAX_TIE_SHARE * tie_ends
        tie_ends = np.where(is_long, np.arange(1, len(times) + 1), tie_ends)
        return cls(
            tie_starts=tie_starts.astype(np.int32),
            tie_ends=tie_ends.astype(np.int32),
            oldest=np.searchsorted(times, times - MAX_WINDOW_TIME).astype(np.int32),
        )


class BurstTable(NamedTuple):
    """Room for one test."""

    window_starts: I32
    counts: F64  # of the neighbours, by cosine and by the shortest window that holds them
    weights: F64  # the same, by their evidence
    scores: F64  # the best at each cosine
    best_starts: I32  # of the window that gave it

    @classmethod
    def allocate(cls) -> "BurstTable":
        cells = len(MIN_COSINES) * (WINDOWS + 1)
        return cls(
            window_starts=np.empty(WINDOWS, np.int32),
            counts=np.empty(cells),
            weights=np.empty(cells),
            scores=np.empty(len(MIN_COSINES)),
            best_starts=np.empty(len(MIN_COSINES), np.int32),
        )


@inline
def burst_score(recent: float, earlier: float, share: float) -> float:
    """`recent` documents are in a window with this share of all, and `earlier` ones before it."""
    if recent < 1 or share > MAX_WINDOW_SHARE:
        return 0.0
    share += CLUMPING / (recent * recent)
    expected = MIN_RISE * share / (MIN_RISE * share + 1 - share)
    total = recent + earlier
    if recent <= total * expected:
        return 0.0
    score: float = recent * np.log(recent / (total * expected))
    if earlier > 0:
        score += earlier * np.log(earlier / (total * (1 - expected)))
    return score


@kernel
def mark_rising_rows(matrix: TermMatrix, times: RowTimes, first: int, is_rising: U8) -> None:
    """Marks the rows from `first` on that have a term in a burst. It saves testing the others."""
    for term in range(len(matrix.is_common)):
        if matrix.is_common[term]:
            continue
        start = get(matrix.posting_starts, term)
        place = get(matrix.posting_starts, term + 1) - 1
        while place >= start + 2 and get(matrix.posting_rows, place) >= first:
            size = _term_burst_size(matrix, times, start, place)
            if size:
                is_rising[get(matrix.posting_rows, place)] = 1
            place -= max(size // TESTS_A_BURST, 1)


@inline
def _term_burst_size(matrix: TermMatrix, times: RowTimes, start: int, place: int) -> int:
    """The most postings before this one that make a burst, or 0."""
    end = get(times.tie_ends, get(matrix.posting_rows, place))
    size = 0
    recent = 2
    while recent <= place - start:
        window = end - get(times.tie_starts, get(matrix.posting_rows, place - recent))
        if window > MAX_WINDOW_SHARE * end:
            break
        if burst_score(recent, place - start - recent, window / end) >= MIN_TERM_SCORE:
            size = recent
        recent += recent // 2
    return size


@inline
def set_windows(times: RowTimes, row: int, table: BurstTable) -> None:
    end = get(times.tie_ends, row)
    share = SHORTEST_WINDOW
    for window in range(WINDOWS):
        start = min(end - int(share * end), row)
        table.window_starts[window] = times.tie_starts[max(start, get(times.oldest, row))]
        share *= 2


@inline
def find_burst(
    matrix: TermMatrix, near: NearRows, seed: int, end: int, evidence: RowWeights, table: BurstTable
) -> tuple[float, float, int]:
    """Tests the near rows, without the seed. Gives the score, the cosine and the window's start."""
    _tabulate(matrix, near, seed, evidence, table)
    best = 0.0
    for level in range(len(MIN_COSINES)):
        _score_windows(level, end, table)
        best = max(best, table.scores[level])
    chosen = 0
    while table.scores[chosen] < WIDENING * best:
        chosen += 1
    return best, MIN_COSINES[chosen], get(table.best_starts, chosen)


@inline
def _tabulate(
    matrix: TermMatrix, near: NearRows, seed: int, evidence: RowWeights, table: BurstTable
) -> None:
    for cell in range(len(table.counts)):
        table.counts[cell] = 0
        table.weights[cell] = 0
    for row in near.rows[: near.size[0]]:
        if row == seed:
            continue
        window = WINDOWS
        while window > 0 and row >= table.window_starts[window - 1]:
            window -= 1
        weight = weight_of(matrix, row, evidence) if window < WINDOWS else 0.0
        for level in range(len(MIN_COSINES)):
            if near.cosines[row] >= MIN_COSINES[level]:
                table.counts[level * (WINDOWS + 1) + window] += 1
                table.weights[level * (WINDOWS + 1) + window] += weight


@inline
def _score_windows(level: int, end: int, table: BurstTable) -> None:
    """Inside a window a document counts by its evidence, and before it in full."""
    first_cell = level * (WINDOWS + 1)
    earlier = 0.0
    for window in range(WINDOWS + 1):
        earlier += table.counts[first_cell + window]
    recent = 0.0
    table.scores[level] = 0
    table.best_starts[level] = end
    for window in range(WINDOWS):
        recent += table.weights[first_cell + window]
        earlier -= table.counts[first_cell + window]
        score = burst_score(recent, earlier, (end - table.window_starts[window]) / end)
        if score > table.scores[level]:
            table.scores[level] = score
            table.best_starts[level] = table.window_starts[window]
