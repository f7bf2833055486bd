"""A sparse matrix in scratch files, and its products with dense ones, a block of rows at a time.

Every sum is added up in one fixed order, so the number of threads changes no bit.
"""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Self

import numpy as np

from ri_stream.native.arrays import F32, I32, I64
from ri_stream.parallel import cores, ordered_map
from ri_stream.snapshot.linalg import products
from ri_stream.snapshot.linalg.dense import aligned_zeros, file_zeros, mapped
from ri_stream.snapshot.linalg.products import Quantized
from ri_stream.sums.cells import Cells

__all__ = ["Quantized", "SparseMatrix", "multiply", "spool_quantized"]

BLOCK_ROWS = 8192
BLOCK_CELLS = 1 << 23


class SparseMatrix:
    def __init__(self, cells: Cells, width: int) -> None:
        self.cells = cells
        self.height = len(cells.starts) - 1
        self.width = width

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
            arrays = map(mapped, (starts, columns, values), (np.int64, np.int32, np.float32))
            return cls(Cells(*arrays), width)

    def spans(self, cells: int, rows: int = 2048) -> Iterator[slice]:
        """Cuts the matrix into parts of about so many cells, and at most so many rows."""
        starts, first = self.cells.starts, 0
        while first < self.height:
            fitting = int(np.searchsorted(starts, starts[first] + cells, "right")) - 1 - first
            yield slice(first, first := first + min(max(fitting, 1), rows))

    def part(self, rows: slice) -> Cells:
        starts = self.cells.starts[rows.start : rows.stop + 1]
        span = slice(starts[0], starts[-1])
        return Cells(starts - starts[0], self.cells.columns[span], self.cells.values[span])

    def blocks(self, cells: int = 1 << 18) -> Iterator[Cells]:
        return map(self.part, self.spans(cells))

    def transposed(self, scratch: Path) -> "SparseMatrix":
        size = len(self.cells.columns)
        arrays = (file_zeros(scratch, size, kind) for kind in (np.int32, np.float32))
        return SparseMatrix(_transposed(self.cells, self.width, *arrays), self.height)

    def dense(self, rows: I64) -> F32:
        starts, columns, values = self.cells
        out = np.zeros((len(rows), self.width), np.float32)
        for row, start, end in zip(out, starts[rows], starts[rows + 1], strict=True):
            row[columns[start:end]] = values[start:end]
        return out

    def times(self, dense: Quantized) -> Iterator[F32]:
        """A @ dense, in consecutive blocks of rows."""
        return ordered_map(lambda block: multiply(block, dense, dense.width), self.blocks())

    def add_gram_times(self, dense: Quantized, out: F32) -> None:
        """out += A.T @ A @ dense, without ever holding A @ dense."""
        for block in map(self.part, self.spans(BLOCK_CELLS, BLOCK_ROWS)):
            image = aligned_zeros(len(block.starts) - 1, dense.width)
            _add_product_in_parallel(block, dense, image)
            # Reading scattered rows is twice as fast as adding to them, which pays for the sort.
            room = np.empty_like(block.columns), np.empty_like(block.values)
            flipped = _transposed(block, self.width, *room)
            _add_product_in_parallel(flipped, Quantized.of(image), out)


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
        found = mapped(scales, np.float32)
        return Quantized(mapped(cells, np.int8).reshape(len(found), width), found)


def _transposed(block: Cells, width: int, columns: I32, values: F32) -> Cells:
    out = Cells(np.zeros(width + 2, np.int64), columns, values)
    products.transpose(block, out)
    return out._replace(starts=out.starts[:-1])


def _add_product_in_parallel(block: Cells, dense: Quantized, out: F32) -> None:
    """Gives each core rows with an equal share of the cells."""

    def add_rows(bounds: tuple[int, int]) -> None:
        first, end = bounds
        part = block._replace(starts=block.starts[first : end + 1])
        products.add_product(part, dense, out[first:end], dense.width)

    cuts = np.searchsorted(block.starts, np.linspace(0, block.starts[-1], cores() + 1))
    list(ordered_map(add_rows, itertools.pairwise(cuts)))
