"""Multiplies by A.T @ A, for a sparse matrix A, without forming it.

Reading scattered rows is much faster than adding to them. So each block of A's rows is transposed
once, into a scratch file, and both products only read.
"""

from tempfile import TemporaryFile

import numpy as np

from ri_stream.native.arrays import F32, I32, I64
from ri_stream.native.kernel import kernel
from ri_stream.native.ops import get, prefetch, put
from ri_stream.parallel import work_ahead
from ri_stream.snapshot.linalg.dense import aligned_zeros, mapped
from ri_stream.snapshot.linalg.panels import Panels, blocks_of
from ri_stream.snapshot.linalg.products import LOOK_AHEAD, Quantized, count_columns
from ri_stream.snapshot.linalg.sparse import SparseMatrix
from ri_stream.sums.cells import Cells

# A transposed cell is a float32 whose low bits are replaced by its row in the block. That halves
# the time of the sort, and leaves the value about as exact as a `Quantized` one.
ROW_BITS = 0xFFFF
BLOCKS_AHEAD = 3


class GramMatrix:
    def __init__(self, matrix: SparseMatrix) -> None:
        self._matrix = matrix
        self._blocks = list(blocks_of(matrix))
        with (
            TemporaryFile(dir=matrix.scratch) as starts,
            TemporaryFile(dir=matrix.scratch) as cells,
        ):
            for block_starts, packed in work_ahead(self._transposed, self._blocks, BLOCKS_AHEAD):
                starts.write(block_starts.data)
                cells.write(packed.data)
            self._starts = mapped(starts, np.int64).reshape(-1, matrix.width + 1)
            self._cells = mapped(cells, np.int32)

    def add_product(self, dense: Quantized, out: F32) -> None:
        """out += A.T @ A @ dense. It holds only a block of A @ dense at a time."""
        panels = Panels.of(dense)
        for rows, starts in zip(self._blocks, self._starts, strict=True):
            block = self._matrix.part(rows)
            image = aligned_zeros(rows.stop - rows.start, dense.width)
            panels.add_product(block, image)
            rounded = Quantized.of_rows(image.__getitem__, *image.shape)

            first = self._matrix.cells.starts[rows.start]
            packed = self._cells[first : first + len(block.columns)]
            transposed = Cells(starts, packed & ROW_BITS, packed.view(np.float32))
            Panels.of(rounded).add_product(transposed, out)

    def _transposed(self, rows: slice) -> tuple[I64, I32]:
        block = self._matrix.part(rows)
        starts = np.zeros(self._matrix.width + 2, np.int64)
        packed = np.empty(len(block.columns), np.int32)
        _transpose_packed(block, block.values.view(np.int32), starts, packed)
        return starts[:-1], packed


@kernel
def _transpose_packed(sparse: Cells, value_bits: I32, starts: I64, packed: I32) -> None:
    """`starts` is as for `count_columns`."""
    count_columns(sparse, starts)
    last = len(sparse.columns) - 1
    for row in range(len(sparse.starts) - 1):
        for at in range(get(sparse.starts, row), get(sparse.starts, row + 1)):
            coming = get(sparse.columns, min(at + LOOK_AHEAD, last))
            prefetch(packed, get(starts, coming + 1))
            column = get(sparse.columns, at)
            to = get(starts, column + 1)
            put(starts, column + 1, to + 1)
            put(packed, to, (get(value_bits, at) & ~ROW_BITS) | row)
