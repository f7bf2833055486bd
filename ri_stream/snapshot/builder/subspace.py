"""Finds the subspace of the words' SVD, with as few passes as the change in the text allows."""

import bisect
from dataclasses import dataclass

import numpy as np

from ri_stream.native.arrays import F64
from ri_stream.parallel import ordered_map
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.predecessor import Subspace
from ri_stream.snapshot.builder.spool import Sums
from ri_stream.snapshot.linalg import svd
from ri_stream.snapshot.linalg.sparse import Quantized, SparseMatrix
from ri_stream.snapshot.weighting import Weighting
from ri_stream.sums.vectors import hash_names

# One pass for each of these shares that the changed text has reached. Even a pass over the same
# text moves the vectors, and more passes than a cold start makes do not improve them. So changes
# wait until they add up, and a text that doubles in steps gets about as many as one that is new.
STALENESS_STEPS = (0.12, 0.25, 0.4, 0.6)
# The same for the share of all sums that is a new subject: what columns gained beyond chance
# since the last pass. Wikipedia has nearly the first of these whenever it has grown by an eighth.
NOVELTY_STEPS = (0.001, 0.0013, 0.0016, 0.003)
# By chance, a column may grow this many times as much as the whole, and by this sum beyond that.
CHANCE_GROWTH = 1.5
CHANCE_SUM = 100
# With this many passes, a random start takes in a new subject better than a warm one.
COLD_PASSES = len(STALENESS_STEPS)
# Without a pass, contexts that the subspace has never seen count for nothing.
MAX_NEW_COLUMNS = 0.001
MAX_NEW_IN_SPAN = 0.02


@dataclass(frozen=True)
class FoundSubspace:
    weighting: Weighting
    subspace: Subspace
    is_inherited: bool  # whether the basis is that of the snapshot before, without a pass
    weighted: SparseMatrix | None = None  # the matrix, if a pass has needed it


@dataclass(frozen=True)
class _WarmPlan:
    start: svd.WarmStart
    passes: int
    unrefined: Subspace | None  # the result, if no pass is needed


def find_subspace(sums: Sums, rank: int, build: Build) -> FoundSubspace:
    totals = sums.capped_totals
    weighting = Weighting(totals, build.settings.signed)
    plan = _warm_plan(sums, weighting, rank, build)
    if plan and plan.unrefined:
        return FoundSubspace(weighting, plan.unrefined, is_inherited=True)

    build.progress("Weighting", 0, None)
    weighted = ordered_map(weighting.apply, sums.matrix.blocks())
    matrix = SparseMatrix.spool(build.scratch, len(weighting.used_columns), weighted)
    basis = _basis(matrix, sums, weighting, rank, plan, build)
    subspace = Subspace(svd.singular_vectors(matrix, basis), totals, totals, staleness=0.0)
    return FoundSubspace(weighting, subspace, is_inherited=False, weighted=matrix)


def _basis(
    matrix: SparseMatrix,
    sums: Sums,
    weighting: Weighting,
    rank: int,
    plan: _WarmPlan | None,
    build: Build,
) -> Quantized:
    seed = build.settings.seed
    if plan:
        start = svd.initial_subspace(weighting.used_columns, rank, seed, plan.start)
        return svd.refine(matrix, start, plan.passes, build.progress)
    if svd.can_sketch(matrix, rank):
        return svd.sketched_basis(matrix, hash_names(sums.words), rank, seed, build.progress)
    start = svd.initial_subspace(weighting.used_columns, rank, seed)
    return svd.refine(matrix, start, COLD_PASSES, build.progress)


def _warm_plan(sums: Sums, weighting: Weighting, rank: int, build: Build) -> _WarmPlan | None:
    """How to go on from the subspace of the snapshot before. None if a cold start is better."""
    columns = weighting.used_columns
    earlier = build.predecessor.subspace if build.predecessor else None
    if earlier is None:
        return None
    if not rank <= earlier.basis.width <= svd.subspace_width(rank, len(columns)):
        return None

    before = earlier.column_totals
    after = sums.capped_totals if earlier.is_capped else sums.column_totals
    # Unlike a count of tokens, this also sees text that was replaced.
    staleness = earlier.staleness + float(np.abs(after - before).sum() / after.sum())
    novel = _beyond_chance(earlier.seen_totals, after)
    passes = max(
        bisect.bisect(STALENESS_STEPS, staleness),
        bisect.bisect(NOVELTY_STEPS, novel.sum() / after.sum()),
    )
    if np.mean(earlier.seen_totals[columns] == 0) > MAX_NEW_COLUMNS:
        passes = max(passes, 1)
    # The subspace of all the text gives a part of it better vectors than its own would.
    added = np.maximum(after - before, 0).sum()
    if build.is_span and added < MAX_NEW_IN_SPAN * after.sum():
        passes = 0
    if passes >= COLD_PASSES:
        return None

    # The earlier basis has a row for each column that was in use then.
    was_used = before > 0
    earlier_rows = np.where(was_used, np.cumsum(was_used) - 1, -1)
    novelty = (novel[columns] / after[columns]).astype(np.float32)
    start = svd.WarmStart(earlier.basis, earlier_rows[columns], novelty)
    unrefined = None
    if passes == 0:
        # Totals that were once higher would tell of the text that has been erased since.
        seen_totals = np.minimum(earlier.seen_totals, sums.capped_totals)
        has_same_columns = np.array_equal(was_used, after > 0)
        basis = earlier.basis if has_same_columns else start.basis.gathered(start.rows)
        unrefined = Subspace(basis, sums.capped_totals, seen_totals, staleness)
    return _WarmPlan(start, passes, unrefined)


def _beyond_chance(seen: F64, totals: F64) -> F64:
    """What each column has gained beyond what more text of the same kind would have brought."""
    by_chance = CHANCE_GROWTH * totals.sum() / seen.sum() * seen + CHANCE_SUM
    excess: F64 = np.maximum(totals - by_chance, 0)
    return excess
