"""Spherical k-means: groups unit vectors by their cosines. The same points give the same groups."""

import numpy as np

from ri_stream.native.arrays import F32, I64
from ri_stream.progress import Progress
from ri_stream.snapshot.linalg.dense import normalize, spans

STARTS = 3
ITERATIONS = 20
CANDIDATES = 6  # that are drawn for each initial centre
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
