"""A sparse matrix in scratch files, and its products with dense ones, a block of rows at a time.

Every sum is added up in one fixed order, so the number of threads changes no bit.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Self

import numpy as np

from ri_stream.native.arrays import F32, I32, I64
from ri_stream.parallel import cores, ordered_map
from ri_stream.snapshot.linalg import products
from ri_stream.snapshot.linalg.dense import aligned_zeros, file_zeros, for_each, mapped
from ri_stream.snapshot.linalg.products import Quantized
from ri_stream.sums.cells import Cells

__all__ = ["Quantized", "SparseMatrix", "multiply", "spool_quantized"]

# The limits of a block of `add_gram_times`, whose product should stay in the cache.
BLOCK_ROWS = 8192
BLOCK_CELLS = 1 << 23
PARTS_PER_CORE = 4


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
            cells = Cells(
                mapped(starts, np.int64), mapped(columns, np.int32), mapped(values, np.float32)
            )
            return cls(cells, width)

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
        columns = file_zeros(scratch, size, np.int32)
        values = file_zeros(scratch, size, np.float32)
        return SparseMatrix(_transposed(self.cells, self.width, columns, values), self.height)

    def dense(self, rows: I64) -> F32:
        """These rows, with their zeros."""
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
        for rows in self.spans(BLOCK_CELLS, BLOCK_ROWS):
            block = self.part(rows)
            image = aligned_zeros(len(block.starts) - 1, dense.width)
            # Reading scattered rows is twice as fast as adding to them, which pays for the sort.
            flipped = Cells.allocate(self.width + 1, len(block.columns))
            transposing = functools.partial(products.transpose, block, flipped)
            _run_all([transposing, *_product_tasks(block, dense, image)])
            flipped = flipped._replace(starts=flipped.starts[:-1])
            _run_all(_product_tasks(flipped, Quantized.of(image), out))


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


def _transposed(block: Cells, width: int, columns: I32, values: F32) -> Cells:
    out = Cells(np.zeros(width + 2, np.int64), columns, values)
    products.transpose(block, out)
    return out._replace(starts=out.starts[:-1])


def _product_tasks(block: Cells, dense: Quantized, out: F32) -> list[Callable[[], None]]:
    """Cuts out += block @ dense into rows with equal shares of the cells."""
    shares = np.linspace(0, block.starts[-1], PARTS_PER_CORE * cores() + 1)
    cuts = np.searchsorted(block.starts, shares)
    tasks: list[Callable[[], None]] = []
    for first, end in itertools.pairwise(cuts):
        part = block._replace(starts=block.starts[first : end + 1])
        rows = out[first:end]
        tasks.append(functools.partial(products.add_product, part, dense, rows, dense.width))
    return tasks


def _run_all(tasks: list[Callable[[], None]]) -> None:
    for_each(lambda task: task(), tasks)
