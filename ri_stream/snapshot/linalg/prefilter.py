"""An exact search that reads an eighth of the bytes: a copy at four bits a cell rules rows out.

A row's cosine is at most its copy's, plus the distance between the two (Cauchy-Schwarz).
"""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ri_stream.native.arrays import F32, I16, I32, I64, U16
from ri_stream.native.kernel import float_kernel
from ri_stream.native.ops import get, prefetch, put
from ri_stream.snapshot.format.files import SnapshotFiles, save_array
from ri_stream.snapshot.linalg.dense import top_k

BITS, CELLS = 4, 4  # of a cell, and in one 16-bit integer
LEVELS = 1 << BITS
MIDDLE = (LEVELS - 1) / 2
# In standard deviations. About this step rounds a normal distribution best.
STEP = 0.35
LANES = 4  # the integers of a row that are summed in 16 bits
GROUP = LANES * CELLS
BLOCK = 64  # rows that lie side by side, so that a scan vectorises
# How far ahead memory is asked for, and a cache line. The first two are in 16-bit integers.
AHEAD, CACHE_LINE, ROWS_AHEAD = 2048, 32, 2
SAMPLE_ROWS = 4096
LOWEST = -1e9
FLOAT_ERROR = 1e-4  # covers the rounding of float32 in a cosine


class Prefilter(NamedTuple):
    """For rows of length 1 at most."""

    cells: U16  # blocks x integers of a row x BLOCK
    steps: F32  # what a level is worth, in each dimension
    errors: F32  # each row's distance from its copy

    @classmethod
    def of(cls, vectors: F32) -> Self:
        height, width = vectors.shape
        sample = vectors[:: height // SAMPLE_ROWS + 1]
        steps = STEP * np.sqrt((np.square(sample).sum(axis=0) + 1 / width) / (len(sample) + 1))
        blocks, padded = -(-height // BLOCK), -(-width // GROUP) * GROUP
        cells = np.zeros((blocks, padded // CELLS, BLOCK), np.uint16)
        copy = cls(cells, steps, np.empty(height, np.float32))
        _round(vectors, np.zeros(padded, np.int32), copy)
        return copy

    def save(self, folder: Path) -> None:
        for name, array in self._asdict().items():
            save_array(folder / f"coarse_{name}.npy", array)

    @classmethod
    def read(cls, files: SnapshotFiles) -> Self | None:
        """None for a snapshot of format 1."""
        if not files.has("coarse_cells.npy"):
            return None
        return cls(*(files.array(f"coarse_{name}") for name in cls._fields))

    def candidates(self, vectors: F32, query: F32, n: int, weights: F32) -> tuple[I64, F32]:
        """Rows in ascending order, with cosine times weight. The n highest are among them."""

        def keys(indexes: I64) -> F32:
            cosines = np.empty(len(indexes), np.float32)
            _dots(vectors, indexes, query, cosines)
            return cosines * weights[indexes]

        def reaching(floor: float) -> I64:
            blocks = np.flatnonzero(tops >= floor)
            at = np.flatnonzero(bounds[blocks] >= floor)
            return blocks[at // BLOCK] * BLOCK + at % BLOCK

        bounds, tops = self.bounds(query, weights)
        likely = reaching(tops[top_k(tops, 2 * n)[-1]] if 2 * n <= len(tops) else LOWEST)
        indexes = reaching(np.partition(keys(likely), -n)[-n] - FLOAT_ERROR)
        return indexes, keys(indexes)

    def bounds(self, query: F32, weights: F32) -> tuple[F32, F32]:
        """For each of the first rows, at least its weight times its cosine with a unit vector.

        They come in blocks, and with the highest of each.
        """
        scaled = np.zeros(self.cells.shape[1] * CELLS)
        scaled[: len(query)] = query * self.steps
        # No sum of a group may leave 16 bits, even if each factor is rounded up.
        largest = np.abs(scaled).reshape(-1, GROUP).sum(axis=1).max()
        unit = largest / (np.iinfo(np.int16).max // LEVELS - GROUP) or 1.0
        factors = np.rint(scaled / unit).astype(np.int64).reshape(-1, CELLS)
        rounded = unit * factors.ravel()[: len(query)] / self.steps
        # The query's own rounding changes a cosine by its distance from the query at most.
        offset = np.linalg.norm(query - rounded) + FLOAT_ERROR - unit * MIDDLE * factors.sum()
        # A shift leaves the later cells above a cell. Their own factors take them out again.
        factors[:, 1:] -= LEVELS * factors[:, :-1]
        rounding = _Query(factors.astype(np.int16), unit, offset, float(np.linalg.norm(rounded)))
        tops = np.empty(-(-len(weights) // BLOCK), np.float32)
        bounds = np.empty((len(tops), BLOCK), np.float32)
        bounds[-1] = -np.inf
        _scan(
            self,
            rounding,
            weights,
            np.empty(BLOCK, np.int16),
            np.empty(BLOCK, np.int32),
            bounds,
            tops,
        )
        return bounds, tops


class _Query(NamedTuple):
    """A query in integers. A row's estimate is its levels times the factors, in units."""

    factors: I16
    unit: float
    offset: float
    length: float


@float_kernel
def _round(vectors: F32, levels: I32, out: Prefilter) -> None:
    """Fills the cells and the errors. `levels` is room for one padded row, and begins as zeros."""
    width, integers = len(out.steps), len(levels) // CELLS
    for row in range(len(out.errors)):
        vector, squares = vectors[row * width :], np.float32(0)
        for k in range(width):
            exact = vector[k] / out.steps[k] + np.float32(MIDDLE)
            level = min(max(np.rint(exact), np.float32(0)), np.float32(LEVELS - 1))
            error = (exact - level) * out.steps[k]
            levels[k], squares = np.int32(level), squares + error * error
        out.errors[row] = np.sqrt(squares)
        for integer in range(integers):
            packed = 0
            for cell in range(CELLS):
                packed |= get(levels, integer * CELLS + cell) << BITS * cell
            put(out.cells, (row // BLOCK * integers + integer) * BLOCK + row % BLOCK, packed)


@float_kernel
def _dots(vectors: F32, indexes: I64, query: F32, out: F32) -> None:
    width = len(query)
    for at in range(len(indexes)):
        coming = get(indexes, min(at + ROWS_AHEAD, len(indexes) - 1)) * width
        for k in range(0, width, CACHE_LINE // 2):
            prefetch(vectors, coming + k)
        vector, total = vectors[get(indexes, at) * width :], np.float32(0)
        for k in range(width):
            total += vector[k] * query[k]
        out[at] = total


@float_kernel
def _scan(
    copy: Prefilter, query: _Query, weights: F32, part: I16, sums: I32, out: F32, tops: F32
) -> None:
    cells, factors, groups = copy.cells, query.factors, len(query.factors) // GROUP
    for first in range(0, len(weights), BLOCK):
        for row in range(BLOCK):
            sums[row] = 0
        for group in range(groups):
            start = (first * groups + group * BLOCK) * LANES
            for line in range(0, LANES * BLOCK, CACHE_LINE):
                prefetch(cells, start + AHEAD + line)
            # A loop with only 16-bit numbers in it takes twice as many rows at a time.
            for row in range(BLOCK):
                total = 0
                for lane in range(LANES):
                    packed = get(cells, start + lane * BLOCK + row)
                    for cell in range(CELLS):
                        factor = get(factors, group * GROUP + lane * CELLS + cell)
                        total += factor * (packed >> BITS * cell)
                put(part, row, total)
            for row in range(BLOCK):
                sums[row] += part[row]
        errors, scales, bounds = copy.errors[first:], weights[first:], out[first:]
        top = np.float32(LOWEST)
        for row in range(min(BLOCK, len(scales))):
            estimate = np.float32(query.unit) * np.float32(sums[row]) + np.float32(query.offset)
            bounds[row] = (estimate + np.float32(query.length) * errors[row]) * scales[row]
            top = max(top, bounds[row])
        tops[first // BLOCK] = top
