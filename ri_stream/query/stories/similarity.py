"""Steps of kernels that find the rows near one row, or near the centroid of a group of rows."""

from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import F32, I32
from ri_stream.native.kernel import inline
from ri_stream.native.ops import get, put
from ri_stream.query.stories.vectors import TermMatrix

# Short messages about one thing have higher cosines than articles do, and a story inside a
# routine subject shows only at a high one. So every test is made at each of these.
MIN_COSINES = np.array([0.15, 0.2, 0.27, 0.36])
CENTROID_ROWS = 32
CENTROID_TERMS = 30
# A row that a search has reached never has the cosine 0, which marks the others.
TINY = 1e-9


class NearRows(NamedTuple):
    """The result of the last search, and room for making a centroid."""

    rows: I32
    cosines: F32  # by row
    size: I32  # how many of `rows` there are
    group: I32  # the rows of the centroid
    sums: F32  # by term
    summed_terms: I32
    top_terms: I32

    @classmethod
    def allocate(cls, matrix: TermMatrix) -> "NearRows":
        return cls(
            rows=np.empty(len(matrix.starts), np.int32),
            cosines=np.zeros(len(matrix.starts), np.float32),
            size=np.zeros(1, np.int32),
            group=np.empty(CENTROID_ROWS + 1, np.int32),
            sums=np.zeros(len(matrix.is_common), np.float32),
            summed_terms=np.empty(len(matrix.is_common), np.int32),
            top_terms=np.empty(CENTROID_TERMS + 1, np.int32),
        )


@inline
def search_row(matrix: TermMatrix, row: int, end: int, near: NearRows) -> None:
    """Finds the rows before `end` that are near this one."""
    _clear(near)
    for cell in range(get(matrix.starts, row), get(matrix.starts, row + 1)):
        _add_term(matrix, get(matrix.terms, cell), matrix.weights[cell], end, near)
    _drop_far_rows(near)


@inline
def search_group(matrix: TermMatrix, members: int, end: int, near: NearRows) -> None:
    """Finds the rows before `end` that are near the centroid of the first rows of `near.group`."""
    _clear(near)
    terms = _make_centroid(matrix, members, near)
    squares = 0.0
    for term in near.top_terms[:terms]:
        squares += near.sums[term] * near.sums[term]
    for term in near.top_terms[:terms]:
        _add_term(matrix, term, near.sums[term] / np.sqrt(squares), end, near)
    for row in near.group[:members]:
        if near.cosines[row] > 0:
            near.cosines[row] = _cosine_with_others(matrix, row, squares, near)
    for term in near.top_terms[:terms]:
        near.sums[term] = 0
    _drop_far_rows(near)


@inline
def _clear(near: NearRows) -> None:
    for row in near.rows[: near.size[0]]:
        near.cosines[row] = 0
    near.size[0] = 0


@inline
def _add_term(matrix: TermMatrix, term: int, weight: float, end: int, near: NearRows) -> None:
    if matrix.is_common[term]:
        return
    postings = slice(get(matrix.posting_starts, term), get(matrix.posting_starts, term + 1))
    rows = matrix.posting_rows[postings]
    weights = matrix.posting_weights[postings]
    size = get(near.size, 0)
    # Finding the end first spares the loop a test of each row.
    for at in range(np.searchsorted(rows, end)):
        row = np.uint32(rows[at])
        product = np.float32(weight) * weights[at]
        before = near.cosines[row]
        near.cosines[row] = before + product + np.float32(TINY)
        # The row is always written, and kept if it is new. A branch would often be mispredicted.
        put(near.rows, size, int(row))
        size += int(before == 0)
    near.size[0] = size


@inline
def _drop_far_rows(near: NearRows) -> None:
    kept = 0
    for at in range(get(near.size, 0)):
        row = get(near.rows, at)
        if near.cosines[np.uint32(row)] >= MIN_COSINES[0]:
            put(near.rows, kept, row)
            kept += 1
        else:
            near.cosines[np.uint32(row)] = 0
    near.size[0] = kept


@inline
def _make_centroid(matrix: TermMatrix, members: int, near: NearRows) -> int:
    """Leaves the group's heaviest terms in `top_terms` and `sums`, and returns how many."""
    summed = 0
    for row in near.group[:members]:
        for cell in range(get(matrix.starts, row), get(matrix.starts, row + 1)):
            term = get(matrix.terms, cell)
            if near.sums[term] == 0:
                put(near.summed_terms, summed, term)
                summed += 1
            near.sums[term] += matrix.weights[cell]

    # An insertion sort, from whose end the lightest term falls off.
    kept = 0
    for term in near.summed_terms[:summed]:
        at = kept
        while at > 0 and near.sums[near.top_terms[at - 1]] < near.sums[term]:
            near.top_terms[at] = near.top_terms[at - 1]
            at -= 1
        near.top_terms[at] = term
        if kept < CENTROID_TERMS:
            kept += 1
        else:
            near.sums[near.top_terms[CENTROID_TERMS]] = 0
    return kept


@inline
def _cosine_with_others(matrix: TermMatrix, row: int, squares: float, near: NearRows) -> float:
    """A member's cosine with the centroid of the rest, since it is always near its own."""
    product = 0.0
    own = 0.0
    for cell in range(get(matrix.starts, row), get(matrix.starts, row + 1)):
        term = get(matrix.terms, cell)
        if near.sums[term] > 0 and not matrix.is_common[term]:
            product += near.sums[term] * matrix.weights[cell]
            own += matrix.weights[cell] * matrix.weights[cell]
    length: float = np.sqrt(max(squares - 2 * product + own, TINY))
    return max((product - own) / length, TINY)
