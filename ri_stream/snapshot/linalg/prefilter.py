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
from ri_stream.snapshot.linalg.dense import blocks_needed, top_k

BITS = 4  # of a cell
CELLS = 4  # in one 16-bit integer
LEVELS = 1 << BITS
MIDDLE = (LEVELS - 1) / 2
# In standard deviations. About this step rounds a normal distribution best.
STEP = 0.35
LANES = 4  # the integers of a row that are summed in 16 bits
GROUP = LANES * CELLS  # the dimensions in those
BLOCK = 64  # rows that lie side by side, so that a scan vectorises
CACHE_LINE = 32  # in 16-bit integers
# How far ahead memory is asked for: in the copy's integers, and in rows of the real vectors.
AHEAD = 2048
ROWS_AHEAD = 2
SAMPLE_ROWS = 4096  # from which the steps are estimated
LOWEST = -1e9  # below every bound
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
        # One imagined row of equal cells keeps every step above zero.
        squares = np.square(sample).sum(axis=0) + 1 / width
        steps = STEP * np.sqrt(squares / (len(sample) + 1))
        blocks = blocks_needed(height, BLOCK)
        padded = blocks_needed(width, GROUP) * GROUP
        cells = np.zeros((blocks, padded // CELLS, BLOCK), np.uint16)
        copy = cls(cells, steps, np.empty(height, np.float32))
        _round(vectors, np.zeros(padded, np.int32), copy)
        return copy

    def save(self, folder: Path, prefix: str = "coarse") -> None:
        for name, array in self._asdict().items():
            save_array(folder / f"{prefix}_{name}.npy", array)

    @classmethod
    def read(cls, files: SnapshotFiles, prefix: str = "coarse") -> Self | None:
        """None if the snapshot has no such copy, as one of format 1 has not."""
        if not files.has(f"{prefix}_cells.npy"):
            return None
        arrays = [files.array(f"{prefix}_{name}") for name in cls._fields]
        return cls(*arrays)

    def candidates(self, vectors: F32, query: F32, n: int, weights: F32) -> tuple[I64, F32]:
        """Rows in ascending order, with cosine times weight. The n highest are among them."""
        bounds, tops = self.bounds(query, weights)

        def keys(indexes: I64) -> F32:
            cosines = np.empty(len(indexes), np.float32)
            _dots(vectors, indexes, query, cosines)
            return cosines * weights[indexes]

        def reaching(floor: float) -> I64:
            blocks = np.flatnonzero(tops >= floor)
            places = np.flatnonzero(bounds[blocks] >= floor)
            return blocks[places // BLOCK] * BLOCK + places % BLOCK

        # The rows with the highest bounds give n real keys. No row with a lower bound beats those.
        likely_floor = LOWEST
        if 2 * n <= len(tops):
            likely_floor = tops[top_k(tops, 2 * n)[-1]]
        likely_keys = keys(reaching(likely_floor))
        nth_key = np.partition(likely_keys, -n)[-n]
        indexes = reaching(nth_key - FLOAT_ERROR)
        return indexes, keys(indexes)

    def estimates(self, query: F32, ones: F32) -> F32:
        """About each row's cosine with a unit vector. `ones` has a 1 for each row."""
        rounded = self._in_integers(query)
        unbiased = rounded._replace(offset=rounded.offset - rounded.slack, length=0.0)
        estimates, _ = self._scanned(unbiased, ones)
        return estimates.ravel()[: len(ones)]

    def bounds(self, query: F32, weights: F32) -> tuple[F32, F32]:
        """For each of the first rows, at least its weight times its cosine with a unit vector.

        They come in blocks, and with the highest of each.
        """
        return self._scanned(self._in_integers(query), weights)

    def _scanned(self, query: "_Query", weights: F32) -> tuple[F32, F32]:
        tops = np.empty(blocks_needed(len(weights), BLOCK), np.float32)
        bounds = np.empty((len(tops), BLOCK), np.float32)
        bounds[-1] = -np.inf  # the last block may not be full
        group_sums = np.empty(BLOCK, np.int16)
        sums = np.empty(BLOCK, np.int32)
        _scan(self, query, weights, group_sums, sums, bounds, tops)
        return bounds, tops

    def _in_integers(self, query: F32) -> "_Query":
        scaled = np.zeros(self.cells.shape[1] * CELLS)
        scaled[: len(query)] = query * self.steps
        # No sum of a group may leave 16 bits, even if each factor is rounded up.
        largest = np.abs(scaled).reshape(-1, GROUP).sum(axis=1).max()
        room = np.iinfo(np.int16).max // LEVELS - GROUP
        unit = largest / room if largest else 1.0
        factors = np.rint(scaled / unit).astype(np.int64).reshape(-1, CELLS)
        rounded = unit * factors.ravel()[: len(query)] / self.steps
        # The query's own rounding changes a cosine by its distance from the query at most.
        slack = np.linalg.norm(query - rounded) + FLOAT_ERROR
        offset = slack - unit * MIDDLE * factors.sum()
        # A shift leaves the later cells above a cell. Their own factors take them out again.
        factors[:, 1:] -= LEVELS * factors[:, :-1]
        return _Query(
            factors.astype(np.int16), unit, offset, float(np.linalg.norm(rounded)), float(slack)
        )


class _Query(NamedTuple):
    """A query in integers. A row's estimate is its levels times the factors, in units."""

    factors: I16
    unit: float
    offset: float
    length: float
    slack: float  # the part of the offset that covers the query's own rounding


@float_kernel
def _round(vectors: F32, levels: I32, out: Prefilter) -> None:
    """Fills the cells and the errors. `levels` is room for one padded row, and begins as zeros."""
    width = len(out.steps)
    integers = len(levels) // CELLS
    for row in range(len(out.errors)):
        vector = vectors[row * width :]
        squares = np.float32(0)
        for k in range(width):
            exact = vector[k] / out.steps[k] + np.float32(MIDDLE)
            level = min(max(np.rint(exact), np.float32(0)), np.float32(LEVELS - 1))
            error = (exact - level) * out.steps[k]
            levels[k] = np.int32(level)
            squares += error * error
        out.errors[row] = np.sqrt(squares)
        first = row // BLOCK * integers * BLOCK + row % BLOCK
        for integer in range(integers):
            packed = 0
            for cell in range(CELLS):
                packed |= get(levels, integer * CELLS + cell) << (BITS * cell)
            put(out.cells, first + integer * BLOCK, packed)


@float_kernel
def _dots(vectors: F32, indexes: I64, query: F32, out: F32) -> None:
    """out = vectors[indexes] @ query."""
    width = len(query)
    for at in range(len(indexes)):
        coming = get(indexes, min(at + ROWS_AHEAD, len(indexes) - 1)) * width
        for k in range(0, width, CACHE_LINE // 2):
            prefetch(vectors, coming + k)
        vector = vectors[get(indexes, at) * width :]
        total = np.float32(0)
        for k in range(width):
            total += vector[k] * query[k]
        out[at] = total


@float_kernel
def _scan(
    copy: Prefilter, query: _Query, weights: F32, part: I16, sums: I32, out: F32, tops: F32
) -> None:
    """Fills `out` with each row's bound, and `tops` with the highest of each block.

    `part` and `sums` are room for one block.
    """
    cells = copy.cells
    factors = query.factors
    groups = len(factors) // GROUP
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
                        total += factor * (packed >> (BITS * cell))
                put(part, row, total)
            for row in range(BLOCK):
                sums[row] += part[row]
        errors = copy.errors[first:]
        scales = weights[first:]
        bounds = out[first:]
        top = np.float32(LOWEST)
        for row in range(min(BLOCK, len(scales))):
            estimate = np.float32(query.unit) * np.float32(sums[row]) + np.float32(query.offset)
            bounds[row] = (estimate + np.float32(query.length) * errors[row]) * scales[row]
            top = max(top, bounds[row])
        tops[first // BLOCK] = top
