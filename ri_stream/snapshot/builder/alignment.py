"""Rotates new vectors onto earlier ones (orthogonal Procrustes), which changes no cosine."""

import itertools
from collections.abc import Sequence

import numpy as np

from ri_stream.native.arrays import F32, I64
from ri_stream.snapshot.linalg.dense import normalize


def positions(wanted: Sequence[str], among: Sequence[str]) -> I64:
    """Where each wanted string is among the others, or -1."""
    index_of = dict(zip(among, itertools.count()))
    return np.array([index_of.get(name, -1) for name in wanted], np.int64)


def fit_rotation(new: F32, old: F32, dimensions: int) -> F32:
    """The matrix with orthonormal rows that takes the rows of `new` nearest to those of `old`.

    It has `dimensions` columns, however few `new` has. So vectors keep their length while a young
    index has too little text for its rank.
    """
    if not len(new) or old.shape[1] > dimensions:
        return np.eye(new.shape[1], dimensions, dtype=np.float32)
    product = np.zeros((new.shape[1], dimensions))
    product[:, : old.shape[1]] = new.T @ old
    left, _, right = np.linalg.svd(product, full_matrices=False)
    rotation: F32 = (left @ right).astype(np.float32)
    return rotation


def median_cosine(new: F32, old: F32) -> float | None:
    """Of the rows that are not zero on either side. None if they cannot be compared."""
    if new.shape != old.shape or not (has_both := new.any(axis=1) & old.any(axis=1)).any():
        return None
    cosines = np.einsum("ij,ij->i", normalize(new[has_both]), normalize(old[has_both]))
    return round(float(np.median(cosines)), 4)
