"""Spherical k-means: groups unit vectors by their cosines. The same points give the same groups."""

import numpy as np

from ri_stream.native.arrays import F32, I64
from ri_stream.progress import Progress
from ri_stream.snapshot.linalg.dense import normalize, spans

STARTS = 3
ITERATIONS = 20
CANDIDATES = 6  # that are drawn for each initial centre
# An earlier centre is replaced if that gains this share of what one group adds to the total cosine.
SWAP_GAIN = 0.1
MAX_SWAPS = 5
# All are replaced if that still gains this share of the total.
REFIT_GAIN = 0.03
SAME_POINT = 1e-5  # a distance that is only rounding


def fit_centres(points: F32, k: int, progress: Progress) -> F32:
    """The best of a few seeded starts. There are fewer than k if the points are not k different."""
    points = points[points.any(axis=1)]
    if not len(points):
        return points
    random = np.random.default_rng(0)
    tries = []
    for _ in range(STARTS):
        initial = _initial_centres(points, k, random)
        tries.append(_lloyd(points, initial, progress))
    return max(tries, key=lambda centres: _total_cosine(points, centres))


def refit_centres(points: F32, earlier: F32, k: int, progress: Progress) -> F32:
    """Centres that follow the earlier ones, unless the points have come to group otherwise.

    A fresh fit would end in another local optimum, with other groups, for nearly the same points.
    """
    fresh = fit_centres(points, k, progress)
    if len(fresh) != len(earlier):
        return fresh
    points = points[points.any(axis=1)]
    centres = _lloyd(points, earlier, progress)
    for _ in range(min(k - 1, MAX_SWAPS)):
        swapped = _lloyd(points, _with_one_swapped(points, centres, fresh), progress)
        if _total_cosine(points, swapped) <= _total_cosine(points, centres) * (1 + SWAP_GAIN / k):
            break
        centres = swapped
    is_outdated = _total_cosine(points, fresh) > _total_cosine(points, centres) * (1 + REFIT_GAIN)
    return fresh if is_outdated else centres


def assign(points: F32, centres: F32) -> I64:
    """Each point's nearest centre, or -1 for a point of zeros."""
    if not len(centres):
        return np.full(len(points), -1)
    nearest = (points @ centres.T).argmax(axis=1)
    return np.where(points.any(axis=1), nearest, -1)


def group_sums(points: F32, labels: I64, k: int) -> F32:
    """The sum of the points of each label from 0 to k - 1."""
    sums = np.zeros((k, points.shape[1]), np.float32)
    for span in spans(len(points), max(points.shape[1], k)):
        is_member = labels[span] == np.arange(k)[:, None]
        sums += is_member.astype(np.float32) @ points[span]
    return sums


def _total_cosine(points: F32, centres: F32) -> float:
    """Of each point with its nearest centre."""
    cosines = points @ centres.T
    return float(cosines.max(axis=1).sum())


def _with_one_swapped(points: F32, centres: F32, candidates: F32) -> F32:
    """The most useful of the candidates comes, and the least useful of the centres goes."""
    cosines = points @ centres.T
    offered = points @ candidates.T
    gains = np.maximum(offered - cosines.max(axis=1, keepdims=True), 0).sum(axis=0)
    chosen = int(gains.argmax())

    cosines = np.column_stack([cosines, offered[:, chosen]])
    two_best = np.partition(cosines, -2, axis=1)[:, -2:]
    margins = two_best[:, 1] - two_best[:, 0]
    losses = np.bincount(cosines.argmax(axis=1), margins, len(centres) + 1)
    swapped = centres.copy()
    swapped[losses[:-1].argmin()] = candidates[chosen]
    return swapped


def _initial_centres(points: F32, k: int, random: np.random.Generator) -> F32:
    """Greedy k-means++: each centre is the best of a few drawn far from the earlier ones."""
    chosen = [random.integers(len(points))]
    distances = 1 - points @ points[chosen[0]]
    while len(chosen) < k:
        far = np.where(distances > SAME_POINT, distances, 0.0)
        if not far.any():
            break
        drawn = random.choice(len(points), CANDIDATES, p=far / far.sum())
        outcomes = np.minimum(distances, 1 - points[drawn] @ points.T)
        pick = outcomes.sum(axis=1).argmin()
        chosen.append(drawn[pick])
        distances = outcomes[pick]
    return points[chosen]


def _lloyd(points: F32, centres: F32, progress: Progress) -> F32:
    for done in range(ITERATIONS):
        progress("Grouping", done, ITERATIONS)
        sums = group_sums(points, assign(points, centres), len(centres))
        has_points = sums.any(axis=1, keepdims=True)
        moved = np.where(has_points, normalize(sums), centres)
        if np.array_equal(moved, centres):
            break
        centres = moved
    return centres
