"""A sparse matrix in scratch files, and its products with dense ones, a block of rows at a time.

Every sum is added up in one fixed order, so the number of threads changes no bit.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Self

import numpy as np

from ri_stream.native.arrays import F32, I64
from ri_stream.parallel import ordered_map
from ri_stream.snapshot.linalg import products
from ri_stream.snapshot.linalg.dense import aligned_zeros, file_zeros, mapped
from ri_stream.snapshot.linalg.products import Quantized
from ri_stream.sums.cells import Cells

__all__ = ["Quantized", "SparseMatrix", "multiply", "spool_quantized"]


class SparseMatrix:
    def __init__(self, cells: Cells, width: int, scratch: Path | None = None) -> None:
        self.cells = cells
        self.height = len(cells.starts) - 1
        self.width = width
        self.scratch = scratch  # the folder of its files, if it has any

    @classmethod
    def spool(cls, scratch: Path, width: int, blocks: Iterable[Cells]) -> Self:
        """Writes blocks of rows to files that last as long as the matrix."""
        with (
            TemporaryFile(dir=scratch) as starts,
            TemporaryFile(dir=scratch) as columns,
            TemporaryFile(dir=scratch) as values,
        ):
            written = 0
            starts.write(np.int64(0).tobytes())
            for block in blocks:
                starts.write((block.starts[1:].astype(np.int64) + written).data)
                columns.write(np.ascontiguousarray(block.columns, np.int32).data)
                values.write(np.ascontiguousarray(block.values, np.float32).data)
                written += len(block.columns)
            cells = Cells(
                mapped(starts, np.int64), mapped(columns, np.int32), mapped(values, np.float32)
            )
            return cls(cells, width, scratch)

    def spans(self, cells: int, rows: int = 2048) -> Iterator[slice]:
        """Cuts the matrix into parts of about so many cells, and at most so many rows."""
        starts = self.cells.starts
        first = 0
        while first < self.height:
            fitting = int(np.searchsorted(starts, starts[first] + cells, "right")) - 1 - first
            end = first + min(max(fitting, 1), rows)
            yield slice(first, end)
            first = end

    def part(self, rows: slice) -> Cells:
        starts = self.cells.starts[rows.start : rows.stop + 1]
        span = slice(starts[0], starts[-1])
        return Cells(starts - starts[0], self.cells.columns[span], self.cells.values[span])

    def blocks(self, cells: int = 1 << 18) -> Iterator[Cells]:
        return map(self.part, self.spans(cells))

    def transposed(self, scratch: Path) -> "SparseMatrix":
        size = len(self.cells.columns)
        out = Cells(
            starts=np.zeros(self.width + 2, np.int64),
            columns=file_zeros(scratch, size, np.int32),
            values=file_zeros(scratch, size, np.float32),
        )
        products.transpose(self.cells, out)
        return SparseMatrix(out._replace(starts=out.starts[:-1]), self.height, scratch)

    def dense(self, rows: I64) -> F32:
        """These rows, with their zeros."""
        starts, columns, values = self.cells
        out = np.zeros((len(rows), self.width), np.float32)
        for row, start, end in zip(out, starts[rows], starts[rows + 1], strict=True):
            row[columns[start:end]] = values[start:end]
        return out

    def times(self, dense: Quantized) -> Iterator[F32]:
        """A @ dense, in consecutive blocks of rows. It makes no copy of `dense`, as `Panels` do."""
        return ordered_map(lambda block: multiply(block, dense, dense.width), self.blocks())


def multiply(block: Cells, dense: Quantized, width: int) -> F32:
    """block @ dense[:, :width]."""
    out = aligned_zeros(len(block.starts) - 1, width)
    products.add_product(block, dense, out, width)
    return out


def spool_quantized(scratch: Path, width: int, blocks: Iterable[F32]) -> Quantized:
    """For a matrix that grows with the vocabulary."""
    with TemporaryFile(dir=scratch) as cells, TemporaryFile(dir=scratch) as scales:
        for block in map(Quantized.of, blocks):
            cells.write(block.cells.data)
            scales.write(block.scales.data)
        row_scales = mapped(scales, np.float32)
        rows = mapped(cells, np.int8).reshape(len(row_scales), width)
        return Quantized(rows, row_scales)
