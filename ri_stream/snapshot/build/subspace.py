"""Finds the subspace of the words' SVD, with as few passes as the change in the text allows."""

import bisect
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ri_stream.parallel import ordered_map
from ri_stream.snapshot.build.context import Build
from ri_stream.snapshot.build.spool import Sums
from ri_stream.snapshot.linalg import svd
from ri_stream.snapshot.linalg.sparse import Block, Quantized, SparseMatrix
from ri_stream.snapshot.weighting import Weighting

# One pass for each of these shares that the changed text has reached. Even a pass over the same
# text moves the vectors, so small changes wait until they add up.
STALENESS_STEPS = (0.02, 0.15, 0.3, 0.6)
# The same for the share of all sums that is a new subject: what columns gained beyond chance.
NOVELTY_STEPS = (0.0003, 0.001, 0.002, 0.003)
CHANCE_GROWTH, CHANCE_SUM = 1.5, 100
# With this many passes, a random start takes in a new subject better than a warm one.
COLD_PASSES = len(STALENESS_STEPS)
# Without a pass, contexts that the subspace has never seen count for nothing.
MAX_NEW_COLUMNS = 0.001


@dataclass(frozen=True)
class Found:
    basis: Quantized  # right singular vectors, the strongest first
    weighted: Iterable[Block]  # the matrix
    passes: int
    staleness: float


def find_subspace(sums: Sums, weighting: Weighting, rank: int, build: Build) -> Found:
    warm, passes, staleness = _plan(sums, weighting, rank, build)
    weighted = ordered_map(weighting.apply, sums.matrix.blocks())
    if warm and not passes:
        return Found(warm.gathered(), weighted, passes, staleness)
    build.progress("Weighting", 0, None)
    matrix = SparseMatrix.spool(build.scratch, len(weighting.used_columns), weighted)
    start = svd.initial_subspace(weighting.used_columns, rank, build.settings.seed, warm)
    basis = svd.refine(matrix, start, passes, build.progress)
    del start  # its memory is needed
    return Found(svd.singular_vectors(matrix, basis), matrix.blocks(), passes, 0.0)


def _plan(
    sums: Sums, weighting: Weighting, rank: int, build: Build
) -> tuple[svd.WarmStart | None, int, float]:
    """Where to start, how many passes to make, and the share of text changed since the last."""
    earlier = build.predecessor and build.predecessor.subspace
    columns = weighting.used_columns
    if not earlier or not rank <= earlier.basis.width <= svd.subspace_width(rank, len(columns)):
        return None, COLD_PASSES, 0.0
    before = earlier.column_totals
    after = sums.capped_totals if earlier.is_capped else sums.column_totals
    rows = np.where(before > 0, np.cumsum(before > 0) - 1, -1)[columns]
    # Unlike a count of tokens, this also sees text that was replaced.
    staleness = earlier.staleness + float(np.abs(after - before).sum() / after.sum())
    by_chance = CHANCE_GROWTH * after.sum() / before.sum() * before + CHANCE_SUM
    excess = np.maximum(after - by_chance, 0)
    passes = max(
        bisect.bisect(STALENESS_STEPS, staleness),
        bisect.bisect(NOVELTY_STEPS, excess.sum() / after.sum()),
        int(np.mean(rows < 0) > MAX_NEW_COLUMNS),
    )
    # The subspace of all the text gives a part of it better vectors than its own would.
    if build.is_span and np.maximum(after - before, 0).sum() < STALENESS_STEPS[0] * after.sum():
        passes = 0
    novelty = (excess[columns] / after[columns]).astype(np.float32)
    warm = svd.WarmStart(earlier.basis, rows, novelty) if passes < COLD_PASSES else None
    return warm, passes, staleness
