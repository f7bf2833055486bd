"""A sparse matrix times a dense one, where the sparse one is large enough to pay for a copy.

`products.add_product` waits for memory, since it reads whole rows from all over the dense matrix.
Here that matrix is cut into panels of 64 columns. One panel fits the cache, and the sums over it
are integers, of which a processor multiplies more at once.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from ri_stream.native.arrays import F32, I8, I16, I32, I64, U8
from ri_stream.native.kernel import float_kernel, kernel
from ri_stream.native.ops import LINE_BYTES, LINES_AHEAD, get, prefetch, put, sum_lines
from ri_stream.parallel import ordered_map
from ri_stream.snapshot.linalg.dense import aligned_zeros, blocks_needed, for_each, tall_blocks
from ri_stream.snapshot.linalg.products import Quantized
from ri_stream.snapshot.linalg.sparse import SparseMatrix
from ri_stream.sums.cells import Cells

BIAS = 128  # added to each dense cell, since unsigned bytes are quicker to widen
MAX_WEIGHT = 32_000  # fits 16 bits
MAX_ROW_WEIGHT = 8_000_000  # of all a row's weights, so that its sums fit 32 bits
MIN_UNIT = 1e-36  # so that a row of zeros can be divided by it
# A block reads each panel from memory once, and then from the cache. Its parts are threads' tasks.
BLOCK_CELLS = 1 << 22
BLOCK_ROWS = 1 << 14
PART_CELLS = 1 << 19
FLOATS_IN_LINE = 16
ROWS_AHEAD = 4  # how far the product's own rows are prefetched


class Panels(NamedTuple):
    """The first `width` columns of a `Quantized` matrix, in another layout."""

    lines: U8  # panels x rows x LINE_BYTES
    scales: F32
    width: int

    @classmethod
    def of(cls, dense: Quantized, width: int | None = None) -> Self:
        width = dense.width if width is None else width
        height = len(dense.scales)
        lines = aligned_zeros(blocks_needed(width, LINE_BYTES) * height, LINE_BYTES, np.uint8)
        panels = cls(lines, dense.scales, width)
        _cut_into_panels(dense.cells, dense.width, panels)
        return panels

    def add_product(self, sparse: Cells, out: F32) -> None:
        """out += sparse @ self, on all cores. The weights of each row are rounded to 16 bits."""
        matrix = SparseMatrix(sparse, len(self.scales))
        for rows in matrix.spans(BLOCK_CELLS, matrix.height):
            self._add_block(SparseMatrix(matrix.part(rows), matrix.width), out[rows])

    def products(self, matrix: SparseMatrix) -> Iterator[F32]:
        """matrix @ self, in consecutive blocks of rows."""
        for rows in blocks_of(matrix):
            image = aligned_zeros(rows.stop - rows.start, self.width)
            self.add_product(matrix.part(rows), image)
            yield from tall_blocks(image)

    def _add_block(self, block: SparseMatrix, out: F32) -> None:
        parts = list(block.spans(PART_CELLS, block.height))
        terms = list(ordered_map(lambda rows: _Terms.of(block.part(rows), self.scales), parts))

        def add(task: tuple[int, int]) -> None:
            panel, part = task
            sums = np.empty(LINE_BYTES, np.int32)
            _add_terms(terms[part], self, panel, sums, out[parts[part]])

        # In this order, all threads read the same panel, and share it in the cache.
        panels = range(blocks_needed(self.width, LINE_BYTES))
        for_each(add, itertools.product(panels, range(len(parts))))


def blocks_of(matrix: SparseMatrix) -> Iterator[slice]:
    """Cuts a matrix into rows that are worth one `add_product`, and whose product is small."""
    return matrix.spans(BLOCK_CELLS, BLOCK_ROWS)


class _Terms(NamedTuple):
    """Sparse rows as `sum_lines` takes them, with the scales of the dense rows in the weights."""

    starts: I64
    offsets: I32
    weights: I16
    units: F32  # for each row, what a weight of 1 is worth
    biases: I32  # for each row, what BIAS adds to its sums

    @classmethod
    def of(cls, sparse: Cells, scales: F32) -> Self:
        rows = len(sparse.starts) - 1
        room = len(sparse.columns) + rows + LINES_AHEAD
        terms = cls(
            starts=np.zeros(rows + 1, np.int64),
            offsets=np.empty(room, np.int32),
            weights=np.empty(room, np.int16),
            units=np.empty(rows, np.float32),
            biases=np.empty(rows, np.int32),
        )
        longest = np.diff(sparse.starts).max()
        _round_terms(sparse, scales, np.empty(longest, np.float32), terms)
        return terms


@kernel
def _cut_into_panels(cells: I8, stride: int, out: Panels) -> None:
    height = len(out.scales)
    for row in range(height):
        for first in range(0, out.width, LINE_BYTES):
            source = cells[row * stride + first :]
            target = out.lines[first * height + row * LINE_BYTES :]
            for k in range(min(LINE_BYTES, out.width - first)):
                target[k] = source[k] + BIAS


@float_kernel
def _round_terms(sparse: Cells, scales: F32, exact: F32, out: _Terms) -> None:
    """`exact` is room for the longest row."""
    size = 0
    for row in range(len(out.units)):
        start = get(sparse.starts, row)
        count = get(sparse.starts, row + 1) - start
        columns = sparse.columns[start:]
        values = sparse.values[start:]
        for k in range(count):
            exact[k] = values[k] * scales[np.uint32(columns[k])]
        largest = np.float32(0)
        total = np.float32(0)
        for k in range(count):
            largest = max(largest, abs(exact[k]))
            total += abs(exact[k])
        unit = np.float32(max(float(largest) / MAX_WEIGHT, float(total) / MAX_ROW_WEIGHT, MIN_UNIT))

        factor = np.float32(1) / unit
        offsets = out.offsets[size:]
        weights = out.weights[size:]
        weight_sum = np.int32(0)
        for k in range(count):
            weight = np.int32(np.rint(exact[k] * factor))
            offsets[k] = columns[k] * LINE_BYTES
            weights[k] = weight
            weight_sum = np.int32(weight_sum + weight)
        # An odd row gets one more term, of no weight.
        put(offsets, count, 0)
        put(weights, count, 0)
        size += count + count % 2
        put(out.starts, row + 1, size)
        out.biases[row] = BIAS * weight_sum
        out.units[row] = unit


@float_kernel
def _add_terms(terms: _Terms, dense: Panels, panel: int, sums: I32, out: F32) -> None:
    """Adds to one panel's columns of `out`. `sums` is room for a line."""
    first = panel * LINE_BYTES
    lines = dense.lines[first * len(dense.scales) :]
    for row in range(len(terms.units)):
        start = get(terms.starts, row)
        end = get(terms.starts, row + 1)
        if start == end:
            continue
        for k in range(0, LINE_BYTES, FLOATS_IN_LINE):
            prefetch(out, (row + ROWS_AHEAD) * dense.width + first + k)
        sum_lines(lines, terms.offsets, terms.weights, start, end, sums)
        target = out[row * dense.width + first :]
        unit = terms.units[row]
        bias = terms.biases[row]
        for k in range(min(LINE_BYTES, dense.width - first)):
            target[k] += unit * np.float32(np.int32(sums[k] - bias))
