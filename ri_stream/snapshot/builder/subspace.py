"""Finds the subspace of the words' SVD, with as few passes as the change in the text allows."""

import bisect
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ri_stream.parallel import ordered_map
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.predecessor import Subspace
from ri_stream.snapshot.builder.spool import Sums
from ri_stream.snapshot.linalg import svd
from ri_stream.snapshot.linalg.sparse import SparseMatrix
from ri_stream.snapshot.weighting import Weighting
from ri_stream.sums.cells import Cells

# One pass for each of these shares that the changed text has reached. Even a pass over the same
# text moves the vectors, and more passes than a cold start makes do not improve them. So changes
# wait until they add up, and a text that doubles in steps gets about as many as one that is new.
STALENESS_STEPS = (0.12, 0.25, 0.4, 0.6)
# The same for the share of all sums that is a new subject: what columns gained beyond chance
# since the last pass. Wikipedia has nearly the first of these whenever it has grown by an eighth.
NOVELTY_STEPS = (0.001, 0.0013, 0.0016, 0.003)
CHANCE_GROWTH, CHANCE_SUM = 1.5, 100
# With this many passes, a random start takes in a new subject better than a warm one.
COLD_PASSES = len(STALENESS_STEPS)
# Without a pass, contexts that the subspace has never seen count for nothing.
MAX_NEW_COLUMNS = 0.001
MAX_NEW_IN_SPAN = 0.02


@dataclass(frozen=True)
class FoundSubspace:
    weighting: Weighting
    subspace: Subspace
    weighted: Iterable[Cells]  # the matrix
    passes: int


def find_subspace(sums: Sums, rank: int, build: Build) -> FoundSubspace:
    weighting = Weighting(sums.capped_totals, build.settings.signed)
    earlier = build.predecessor.subspace if build.predecessor else None
    warm, passes, staleness = _plan(sums, weighting, rank, earlier, build.is_span)
    weighted = ordered_map(weighting.apply, sums.matrix.blocks())
    totals = sums.capped_totals
    if warm and earlier and not passes:
        # Totals that were once higher would tell of the text that has been erased since.
        kept = Subspace(warm.gathered(), totals, np.minimum(earlier.seen_totals, totals), staleness)
        return FoundSubspace(weighting, kept, weighted, 0)
    build.progress("Weighting", 0, None)
    matrix = SparseMatrix.spool(build.scratch, len(weighting.used_columns), weighted)
    start = svd.initial_subspace(weighting.used_columns, rank, build.settings.seed, warm)
    basis = svd.refine(matrix, start, passes, build.progress)
    del start  # its memory is needed
    found = Subspace(svd.singular_vectors(matrix, basis), totals, totals, 0.0)
    return FoundSubspace(weighting, found, matrix.blocks(), passes)


def _plan(
    sums: Sums, weighting: Weighting, rank: int, earlier: Subspace | None, is_span: bool
) -> tuple[svd.WarmStart | None, int, float]:
    """Where to start, how many passes to make, and the share of text changed since the last."""
    columns = weighting.used_columns
    if not earlier or not rank <= earlier.basis.width <= svd.subspace_width(rank, len(columns)):
        return None, COLD_PASSES, 0.0
    before, seen = earlier.column_totals, earlier.seen_totals
    after = sums.capped_totals if earlier.is_capped else sums.column_totals
    rows = np.where(before > 0, np.cumsum(before > 0) - 1, -1)[columns]
    # Unlike a count of tokens, this also sees text that was replaced.
    staleness = earlier.staleness + float(np.abs(after - before).sum() / after.sum())
    by_chance = CHANCE_GROWTH * after.sum() / seen.sum() * seen + CHANCE_SUM
    excess = np.maximum(after - by_chance, 0)
    passes = max(
        bisect.bisect(STALENESS_STEPS, staleness),
        bisect.bisect(NOVELTY_STEPS, excess.sum() / after.sum()),
        int(np.mean(seen[columns] == 0) > MAX_NEW_COLUMNS),
    )
    # The subspace of all the text gives a part of it better vectors than its own would.
    if is_span and np.maximum(after - before, 0).sum() < MAX_NEW_IN_SPAN * after.sum():
        passes = 0
    novelty = (excess[columns] / after[columns]).astype(np.float32)
    warm = svd.WarmStart(earlier.basis, rows, novelty) if passes < COLD_PASSES else None
    return warm, passes, staleness
