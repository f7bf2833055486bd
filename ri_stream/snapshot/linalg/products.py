"""The kernels behind the SVD: a sparse matrix times a dense one, and a transpose."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from ri_stream.native.arrays import F32, I8, I32, I64
from ri_stream.native.kernel import float_kernel, inline, kernel
from ri_stream.native.ops import get, prefetch, put
from ri_stream.snapshot.linalg.dense import CACHE_LINE, aligned_zeros
from ri_stream.sums.cells import Cells

LOOK_AHEAD = 32
PREFETCHED_LINES = 6  # a whole row at the default rank


class Quantized(NamedTuple):
    """A dense matrix at one byte a cell: row r is scales[r] * cells[r], to about a part in 200.

    A sparse product reads scattered rows, so its speed follows their size.
    """

    cells: I8
    scales: F32

    @classmethod
    def of(cls, dense: F32) -> Self:
        return cls.of_blocks([dense], *dense.shape)

    @classmethod
    def of_blocks(cls, blocks: Iterable[F32], height: int, width: int) -> Self:
        cells, scales, done = aligned_zeros(height, width, np.int8), np.empty(height, np.float32), 0
        for block in blocks:
            span = slice(done, done := done + len(block))
            _quantize(block, cls(cells[span], scales[span]))
        return cls(cells, scales)

    @property
    def width(self) -> int:
        return int(self.cells.shape[1])

    def rows(self, indexes: I64 | I32 | slice) -> F32:
        rows: F32 = self.cells[indexes] * self.scales[indexes, None]
        return rows


@float_kernel
def _quantize(dense: F32, out: Quantized) -> None:
    for row in range(len(out.scales)):
        width = len(dense) // len(out.scales)
        source, target, largest = dense[row * width :], out.cells[row * width :], np.float32(1e-30)
        for k in range(width):
            largest = max(largest, abs(source[k]))
        out.scales[row], factor = largest / np.float32(127), np.float32(127) / largest
        for k in range(width):
            target[k] = np.int32(np.rint(source[k] * factor))


@float_kernel
def add_product(sparse: Cells, dense: Quantized, out: F32, width: int) -> None:
    """out += sparse @ dense[:, :width]."""
    stride = len(dense.cells) // max(len(dense.scales), 1)
    for row in range(len(sparse.starts) - 1):
        end, total = get(sparse.starts, row + 1), out[row * width :]
        for at in range(get(sparse.starts, row), end, 4):
            a, p = _term(sparse, dense, stride, at, end)
            b, q = _term(sparse, dense, stride, at + 1, end)
            c, r = _term(sparse, dense, stride, at + 2, end)
            d, s = _term(sparse, dense, stride, at + 3, end)
            for k in range(width):
                pair = p * np.float32(a[k]) + q * np.float32(b[k])
                total[k] += pair + r * np.float32(c[k]) + s * np.float32(d[k])


@inline
def _term(sparse: Cells, dense: Quantized, stride: int, at: int, end: int) -> tuple[I8, np.float32]:
    """The dense row that a cell multiplies, and its weight, which is 0 past the end."""
    prefetch_row(dense, get(sparse.columns, min(at + LOOK_AHEAD, len(sparse.columns) - 1)), stride)
    column, value = get(sparse.columns, min(at, end - 1)), sparse.values[min(at, end - 1)]
    weight = np.float32(value * dense.scales[column] * np.float32(at < end))
    return dense.cells[column * stride :], weight


@inline
def prefetch_row(dense: Quantized, row: int, stride: int) -> None:
    prefetch(dense.scales, row)
    for line in range(PREFETCHED_LINES):
        prefetch(dense.cells, row * stride + line * CACHE_LINE)


@kernel
def transpose(sparse: Cells, out: Cells) -> None:
    """A counting sort by column. `out.starts` begins as zeros, two more than there are columns."""
    starts, columns = sparse.starts, sparse.columns
    for at in range(get(starts, 0), get(starts, len(starts) - 1)):
        out.starts[get(columns, at) + 2] += 1
    for column in range(2, len(out.starts)):
        out.starts[column] += out.starts[column - 1]
    for row in range(len(starts) - 1):
        for at in range(get(starts, row), get(starts, row + 1)):
            later = get(out.starts, get(columns, min(at + LOOK_AHEAD, len(columns) - 1)) + 1)
            prefetch(out.columns, later)
            prefetch(out.values, later)
            to = get(out.starts, get(columns, at) + 1)
            put(out.starts, get(columns, at) + 1, to + 1)
            put(out.columns, to, row)
            out.values[to] = sparse.values[at]
