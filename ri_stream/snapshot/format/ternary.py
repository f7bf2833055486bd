"""Thresholded vectors: -1, 0 and +1, packed two bits a dimension, and compared by popcount."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F32, I64
from ri_stream.native.kernel import float_kernel
from ri_stream.native.ops import get, popcount

LANE = 64  # the dimensions in one integer


def random_rotation(width: int, seed: int) -> F32:
    """Keeps every cosine, and spreads a vector evenly over a quarter more dimensions.

    The SVD puts most of a vector into its first dimensions, and two bits cannot hold that.
    """
    spread = -(-width * 5 // (4 * LANE)) * LANE
    axes, _ = np.linalg.qr(np.random.default_rng(seed).standard_normal((spread, width)))
    return np.ascontiguousarray(axes.T, np.float32)


def threshold(vectors: F32, density: float) -> F32:
    """The signs of each vector's largest cells, and 0 elsewhere. Cells of equal size fare alike."""
    return _signs(_largest(vectors, density), vectors < 0)


def pack(vectors: F32, density: float = 1) -> I64:
    """The same signs as two planes (not zero; negative) x lanes x words.

    Words come last, so a scan vectorises.
    """
    (words, width), kept = vectors.shape, _largest(vectors, density)
    planes = np.zeros((2, words, -(-width // LANE) * LANE // 8), np.uint8)
    for plane, bits in zip(planes, (kept, kept & (vectors < 0)), strict=True):
        plane[:, : -(-width // 8)] = np.packbits(bits, axis=1, bitorder="little")
    return np.ascontiguousarray(planes.view(np.int64).transpose(0, 2, 1))


def _largest(vectors: F32, density: float) -> NDArray[np.bool_]:
    # Positive floats are in the order of their bits, and integers are partitioned faster.
    sizes = np.abs(vectors, dtype=np.float32).view(np.int32)
    dropped = min(round(sizes.shape[-1] * (1 - density)), sizes.shape[-1] - 1)
    floor = np.partition(sizes, dropped)[..., dropped, None] if dropped else 0
    kept: NDArray[np.bool_] = sizes >= np.maximum(floor, 1, dtype=np.int32)
    return kept


def _signs(filled: NDArray[np.bool_], negative: NDArray[np.bool_]) -> F32:
    signs: F32 = (filled * (1 - 2 * negative.view(np.int8))).astype(np.float32)
    return signs


class Ternary:
    def __init__(self, planes: I64, width: int) -> None:
        self.planes = planes
        self.width = width

    def rows(self, indexes: Sequence[int] | I64 | slice) -> F32:
        lanes = np.ascontiguousarray(self.planes[:, :, indexes].transpose(0, 2, 1))
        bits = np.unpackbits(lanes.view(np.uint8), axis=2, count=self.width, bitorder="little")
        return _signs(*bits.view(bool))

    def cosines(self, vector: F32) -> F32:
        """Each word's cosine with a unit vector: one scan for each size that its cells have."""
        scores = np.zeros(self.planes.shape[2], np.float32)
        sizes = np.abs(vector)
        for size in set(sizes.tolist()) - {0}:
            _add_dots(self.planes, pack((vector * (sizes == size))[None]), size, scores)
        scores *= self._inverse_lengths
        return scores

    @functools.cached_property
    def _inverse_lengths(self) -> F32:
        filled = np.bitwise_count(self.planes[0].view(np.uint64)).sum(axis=0, dtype=np.float32)
        inverse: F32 = 1 / np.sqrt(np.maximum(filled, 1))
        return inverse


@float_kernel
def _add_dots(planes: I64, query: I64, scale: float, scores: F32) -> None:
    words, lanes = len(scores), len(query) // 2
    for lane in range(lanes):
        filled, negative = get(query, lane), get(query, lanes + lane)
        if filled:
            for word in range(words):
                both = get(planes, lane * words + word) & filled
                opposed = (get(planes, (lanes + lane) * words + word) ^ negative) & both
                scores[word] += scale * (popcount(both) - 2 * popcount(opposed))
