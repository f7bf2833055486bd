"""Thresholded vectors: -1, 0 and +1, packed two bits a dimension, and compared by popcount."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F32, I64
from ri_stream.native.kernel import float_kernel
from ri_stream.native.ops import get, popcount
from ri_stream.snapshot.linalg.dense import blocks_needed

LANE = 64  # the dimensions in one integer
SPREAD = 1.25


def random_rotation(width: int, seed: int) -> F32:
    """Keeps every cosine, and spreads a vector evenly over a quarter more dimensions.

    The SVD puts most of a vector into its first dimensions, and two bits cannot hold that.
    """
    spread = blocks_needed(math.ceil(SPREAD * width), LANE) * LANE
    directions = np.random.default_rng(seed).standard_normal((spread, width))
    axes, _ = np.linalg.qr(directions)
    return np.ascontiguousarray(axes.T, np.float32)


def threshold(vectors: F32, density: float) -> F32:
    """The signs of each vector's largest cells, and 0 elsewhere. Cells of equal size fare alike."""
    return _signs(_largest(vectors, density), vectors < 0)


def pack(vectors: F32, density: float = 1) -> I64:
    """The same signs as two planes (not zero; negative) x lanes x words.

    Words come last, so a scan vectorises.
    """
    words, width = vectors.shape
    is_filled = _largest(vectors, density)
    is_negative = is_filled & (vectors < 0)
    planes = np.zeros((2, words, blocks_needed(width, LANE)), np.int64)
    used_bytes = planes.view(np.uint8)[:, :, : blocks_needed(width, 8)]
    used_bytes[0] = np.packbits(is_filled, axis=1, bitorder="little")
    used_bytes[1] = np.packbits(is_negative, axis=1, bitorder="little")
    return np.ascontiguousarray(planes.transpose(0, 2, 1))


def _largest(vectors: F32, density: float) -> NDArray[np.bool_]:
    # Positive floats are in the order of their bits, and integers are partitioned faster.
    sizes = np.abs(vectors, dtype=np.float32).view(np.int32)
    width = sizes.shape[-1]
    dropped = min(round(width * (1 - density)), width - 1)
    if not dropped:
        return sizes > 0
    least_kept = np.partition(sizes, dropped)[..., dropped, None]
    return sizes >= np.maximum(least_kept, 1)  # a zero is never kept


def _signs(filled: NDArray[np.bool_], negative: NDArray[np.bool_]) -> F32:
    ones = filled.view(np.int8)
    minus_ones = (filled & negative).view(np.int8)
    return (ones - 2 * minus_ones).astype(np.float32)


class Ternary:
    """A matrix as `pack` gives it."""

    def __init__(self, planes: I64, width: int) -> None:
        self.planes = planes
        self.width = width

    def rows(self, indexes: Sequence[int] | I64 | slice) -> F32:
        lanes = np.ascontiguousarray(self.planes[:, :, indexes].transpose(0, 2, 1))
        bits = np.unpackbits(lanes.view(np.uint8), axis=2, count=self.width, bitorder="little")
        is_filled, is_negative = bits.view(bool)
        return _signs(is_filled, is_negative)

    def cosines(self, vector: F32) -> F32:
        """Each word's cosine with a unit vector: one scan for each size that its cells have."""
        scores = np.zeros(self.planes.shape[2], np.float32)
        sizes = np.abs(vector)
        for size in set(sizes.tolist()) - {0}:
            cells_of_size = np.where(sizes == size, vector, np.float32(0))
            _add_dots(self.planes, pack(cells_of_size[None]), size, scores)
        scores *= self._inverse_lengths
        return scores

    @functools.cached_property
    def _inverse_lengths(self) -> F32:
        filled = np.bitwise_count(self.planes[0].view(np.uint64)).sum(axis=0, dtype=np.float32)
        inverse: F32 = 1 / np.sqrt(np.maximum(filled, 1))
        return inverse


@float_kernel
def _add_dots(planes: I64, query: I64, scale: float, scores: F32) -> None:
    """Adds each word's dot product with one packed vector, times `scale`."""
    words = len(scores)
    lanes = len(query) // 2
    for lane in range(lanes):
        filled = get(query, lane)
        negative = get(query, lanes + lane)
        if filled:
            for word in range(words):
                both = get(planes, lane * words + word) & filled
                opposed = (get(planes, (lanes + lane) * words + word) ^ negative) & both
                scores[word] += scale * (popcount(both) - 2 * popcount(opposed))
