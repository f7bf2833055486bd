"""A sparse matrix in scratch files, and its products with dense ones, a block of rows at a time.

Every sum is added up in one fixed order, so the number of threads changes no bit.
"""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Self

import numpy as np

from ri_stream.native.arrays import F32, I64
from ri_stream.parallel import cores, ordered_map
from ri_stream.snapshot.linalg import products
from ri_stream.snapshot.linalg.dense import aligned_zeros, mapped
from ri_stream.snapshot.linalg.products import Block, Quantized

__all__ = ["Block", "Quantized", "SparseMatrix", "multiply"]

BLOCK_ROWS = 8192
BLOCK_CELLS = 1 << 23


class SparseMatrix:
    def __init__(self, cells: Block, width: int) -> None:
        self.cells = cells
        self.height = len(cells.starts) - 1
        self.width = width

    @classmethod
    def spool(cls, scratch: Path, width: int, blocks: Iterable[Block]) -> Self:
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
            return cls(Block(*arrays), width)

    def blocks(self, cells: int = 1 << 18) -> Iterator[Block]:
        """The rows again, in blocks of about so many cells."""
        starts, columns, values = self.cells
        first = 0
        while first < self.height:
            fitting = int(np.searchsorted(starts, starts[first] + cells, "right")) - 1 - first
            end = first + min(max(fitting, 1), BLOCK_ROWS)
            span = slice(starts[first], starts[end])
            yield Block(starts[first : end + 1] - starts[first], columns[span], values[span])
            first = end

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
        for block in self.blocks(BLOCK_CELLS):
            image = aligned_zeros(len(block.starts) - 1, dense.width)
            _add_product_in_parallel(block, dense, image)
            # Reading scattered rows is twice as fast as adding to them, which pays for the sort.
            _add_product_in_parallel(_transposed(block, self.width), Quantized.of(image), out)


def multiply(block: Block, dense: Quantized, width: int) -> F32:
    """block @ dense[:, :width]."""
    out = aligned_zeros(len(block.starts) - 1, width)
    products.add_product(block, dense, out, width)
    return out


def _transposed(block: Block, width: int) -> Block:
    starts, columns, values = block
    out = Block(np.zeros(width + 2, starts.dtype), np.empty_like(columns), np.empty_like(values))
    products.transpose(block, out)
    return out._replace(starts=out.starts[:-1])


def _add_product_in_parallel(block: Block, dense: Quantized, out: F32) -> None:
    """Gives each core rows with an equal share of the cells."""

    def add_rows(bounds: tuple[int, int]) -> None:
        first, end = bounds
        part = block._replace(starts=block.starts[first : end + 1])
        products.add_product(part, dense, out[first:end], dense.width)

    cuts = np.searchsorted(block.starts, np.linspace(0, block.starts[-1], cores() + 1))
    list(ordered_map(add_rows, itertools.pairwise(cuts)))
