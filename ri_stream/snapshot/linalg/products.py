"""A dense matrix in bytes, its product with a few sparse rows, and a sparse transpose."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

import numpy as np

from ri_stream.native.arrays import F32, I8, I32, I64
from ri_stream.native.kernel import float_kernel, inline, kernel
from ri_stream.native.ops import get, prefetch, put
from ri_stream.snapshot.linalg.dense import CACHE_LINE, aligned_zeros, for_each, spans
from ri_stream.sums.cells import Cells

LOOK_AHEAD = 32  # how many cells ahead memory is asked for
ROWS_AHEAD = 16  # the same where each cell needs a whole row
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
        """From consecutive blocks of rows."""
        whole = cls._allocate(height, width)
        done = 0
        for block in blocks:
            _quantize(block, whole._part(slice(done, done + len(block))))
            done += len(block)
        return whole

    @classmethod
    def of_rows(cls, rows: Callable[[slice], F32], height: int, width: int) -> Self:
        """From a function that makes any block of the rows, which is called on all cores."""
        whole = cls._allocate(height, width)
        for_each(lambda span: _quantize(rows(span), whole._part(span)), spans(height, width))
        return whole

    @classmethod
    def _allocate(cls, height: int, width: int) -> Self:
        return cls(aligned_zeros(height, width, np.int8), np.empty(height, np.float32))

    def _part(self, span: slice) -> Self:
        return type(self)(self.cells[span], self.scales[span])

    @property
    def width(self) -> int:
        return int(self.cells.shape[1])

    def rows(self, indexes: I64 | I32 | slice) -> F32:
        rows: F32 = self.cells[indexes] * self.scales[indexes, None]
        return rows

    def gathered(self, indexes: I64) -> Self:
        """A copy of the rows at some indexes, with zeros for an index of -1."""
        cells = aligned_zeros(len(indexes), self.width, np.int8)
        if len(self.cells):
            self.cells.take(indexes, axis=0, out=cells, mode="clip")
            cells[indexes < 0] = 0
        return type(self)(cells, np.append(self.scales, np.float32(0))[indexes])

    def scale_into(self, factor: float, out: F32) -> None:
        """out = factor * self."""
        for_each(lambda span: _expand(self._part(span), factor, out[span]), spans(*out.shape))


@float_kernel
def _quantize(dense: F32, out: Quantized) -> None:
    for row in range(len(out.scales)):
        width = len(dense) // len(out.scales)
        source = dense[row * width :]
        target = out.cells[row * width :]
        largest = np.float32(1e-30)
        for k in range(width):
            largest = max(largest, abs(source[k]))
        out.scales[row] = largest / np.float32(127)
        factor = np.float32(127) / largest
        for k in range(width):
            target[k] = np.int32(np.rint(source[k] * factor))


@float_kernel
def _expand(dense: Quantized, factor: float, out: F32) -> None:
    for row in range(len(dense.scales)):
        width = len(out) // len(dense.scales)
        source = dense.cells[row * width :]
        target = out[row * width :]
        scale = np.float32(factor * dense.scales[row])
        for k in range(width):
            target[k] = scale * np.float32(source[k])


@float_kernel
def add_product(sparse: Cells, dense: Quantized, out: F32, width: int) -> None:
    """out += sparse @ dense[:, :width]. It adds four rows at once, which saves stores."""
    stride = len(dense.cells) // max(len(dense.scales), 1)
    for row in range(len(sparse.starts) - 1):
        end = get(sparse.starts, row + 1)
        total = out[row * width :]
        for at in range(get(sparse.starts, row), end, 4):
            row0, weight0 = _term(sparse, dense, stride, at, end)
            row1, weight1 = _term(sparse, dense, stride, at + 1, end)
            row2, weight2 = _term(sparse, dense, stride, at + 2, end)
            row3, weight3 = _term(sparse, dense, stride, at + 3, end)
            for k in range(width):
                pair = weight0 * np.float32(row0[k]) + weight1 * np.float32(row1[k])
                total[k] += pair + weight2 * np.float32(row2[k]) + weight3 * np.float32(row3[k])


@inline
def _term(sparse: Cells, dense: Quantized, stride: int, at: int, end: int) -> tuple[I8, np.float32]:
    """The dense row that a cell multiplies, and its weight, which is 0 past the end."""
    coming = min(at + ROWS_AHEAD, len(sparse.columns) - 1)
    prefetch_row(dense, get(sparse.columns, coming), stride)
    cell = min(at, end - 1)
    column = get(sparse.columns, cell)
    weight = sparse.values[cell] * dense.scales[column]
    if at >= end:
        weight = np.float32(0)
    return dense.cells[column * stride :], weight


@inline
def prefetch_row(dense: Quantized, row: int, stride: int) -> None:
    prefetch(dense.scales, row)
    for line in range(PREFETCHED_LINES):
        prefetch(dense.cells, row * stride + line * CACHE_LINE)


@inline
def count_columns(sparse: Cells, starts: I64) -> None:
    """Begins a counting sort by column. `starts` has zeros, two more than there are columns.

    Then starts[c + 1] is where column c's next cell goes. The sort leaves it at the start of c + 1.
    """
    for at in range(get(sparse.starts, 0), get(sparse.starts, len(sparse.starts) - 1)):
        place = get(sparse.columns, at) + 2
        put(starts, place, get(starts, place) + 1)
    for column in range(2, len(starts)):
        starts[column] += starts[column - 1]


@kernel
def transpose(sparse: Cells, out: Cells) -> None:
    """`out.starts` is as for `count_columns`."""
    count_columns(sparse, out.starts)
    starts = sparse.starts
    columns = sparse.columns
    for row in range(len(starts) - 1):
        for at in range(get(starts, row), get(starts, row + 1)):
            coming = get(columns, min(at + LOOK_AHEAD, len(columns) - 1))
            prefetch(out.columns, get(out.starts, coming + 1))
            prefetch(out.values, get(out.starts, coming + 1))
            column = get(columns, at)
            to = get(out.starts, column + 1)
            put(out.starts, column + 1, to + 1)
            put(out.columns, to, row)
            out.values[to] = sparse.values[at]
