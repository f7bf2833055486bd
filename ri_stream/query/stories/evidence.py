"""How much a document counts toward a story: from 0 for a copy to 1 for new prose."""

from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import F32, F64, I32
from ri_stream.native.kernel import inline
from ri_stream.native.ops import get, put
from ri_stream.query.stories.vectors import TermMatrix, TermVectors

# A text that shares this much of its words with an earlier one counts fully, and this much not.
OWN_OVERLAP = 0.6
COPY_OVERLAP = 0.8
# The earlier texts that are compared with it are the last few with each of its rarest terms.
RAREST_TERMS = 6
LAST_ROWS = 3
# Routine reports are full of figures and boilerplate. A text's weight falls from 1 to the least
# while its share of either passes that of the median text by these amounts.
NUMBER_EXCESS = (0.0, 0.12)
BOILERPLATE_EXCESS = (0.06, 0.26)
ROUTINE_WEIGHT = 0.1
UNKNOWN = -1.0


class RowWeights(NamedTuple):
    prose: F32  # by row: 1 for prose, and less for a routine report
    weights: F32  # by row. Each is computed when it is first needed
    marks: I32  # by term: the last row that was marked and has it

    @classmethod
    def allocate(cls, vectors: TermVectors) -> "RowWeights":
        by_numbers = _falling_weights(vectors.number_shares, NUMBER_EXCESS)
        by_boilerplate = _falling_weights(vectors.boilerplate, BOILERPLATE_EXCESS)
        prose = np.minimum(by_numbers, by_boilerplate)
        return cls(
            prose=prose.astype(np.float32),
            weights=np.full(len(prose), UNKNOWN, np.float32),
            marks=np.full(len(vectors.matrix.is_common), -1, np.int32),
        )


def _falling_weights(shares: F32 | F64, excess: tuple[float, float]) -> F64:
    median = np.sort(shares)[len(shares) // 2]
    weights: F64 = np.interp(shares - median, excess, (1, ROUTINE_WEIGHT))
    return weights


@inline
def weight_of(matrix: TermMatrix, row: int, evidence: RowWeights) -> float:
    if evidence.weights[row] == UNKNOWN:
        overlap = _greatest_overlap(matrix, row, evidence.marks)
        originality = (COPY_OVERLAP - overlap) / (COPY_OVERLAP - OWN_OVERLAP)
        evidence.weights[row] = evidence.prose[row] * min(max(originality, 0.0), 1.0)
    return float(evidence.weights[row])


@inline
def _greatest_overlap(matrix: TermMatrix, row: int, marks: I32) -> float:
    for cell in range(get(matrix.starts, row), get(matrix.starts, row + 1)):
        put(marks, get(matrix.terms, cell), row)
    greatest = 0.0
    rank = -1
    for _ in range(RAREST_TERMS):
        cell, rank = _next_rarest(matrix, row, rank)
        if cell < 0:
            break
        place = get(matrix.places, cell)
        first = get(matrix.posting_starts, get(matrix.terms, cell))
        for other in matrix.posting_rows[max(first, place - LAST_ROWS) : place]:
            greatest = max(greatest, _overlap(matrix, row, other, marks))
    return greatest


@inline
def _next_rarest(matrix: TermMatrix, row: int, after: int) -> tuple[int, int]:
    """The cell that comes after a rank, and its own rank. It is -1 if there is none.

    Cells are ranked by how many earlier rows have their term. Those with none are left out.
    """
    best_cell = -1
    best_rank = -1
    for cell in range(get(matrix.starts, row), get(matrix.starts, row + 1)):
        earlier = get(matrix.places, cell) - get(matrix.posting_starts, get(matrix.terms, cell))
        rank = earlier * len(matrix.terms) + cell
        if earlier > 0 and rank > after and (best_cell < 0 or rank < best_rank):
            best_cell = cell
            best_rank = rank
    return best_cell, best_rank


@inline
def _overlap(matrix: TermMatrix, row: int, other: int, marks: I32) -> float:
    """The share of the longer text's terms that both have. Those of `row` are marked."""
    shared = 0
    for cell in range(get(matrix.starts, other), get(matrix.starts, other + 1)):
        if get(marks, get(matrix.terms, cell)) == row:
            shared += 1
    own_size = get(matrix.starts, row + 1) - get(matrix.starts, row)
    other_size = get(matrix.starts, other + 1) - get(matrix.starts, other)
    return shared / max(own_size, other_size)
