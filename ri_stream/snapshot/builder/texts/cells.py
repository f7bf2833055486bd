"""Small operations on blocks of a sparse matrix."""

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F32, I64
from ri_stream.sums.cells import Cells


def row_numbers(block: Cells) -> I64:
    """The row of each cell."""
    return np.repeat(np.arange(len(block.starts) - 1), np.diff(block.starts))


def row_lengths(block: Cells) -> F32:
    squares = np.bincount(row_numbers(block), block.values**2, len(block.starts) - 1)
    return np.sqrt(squares).astype(np.float32)


def unit_rows(block: Cells) -> Cells:
    return block._replace(values=block.values / row_lengths(block)[row_numbers(block)])


def weighted(block: Cells, column_weights: F32) -> Cells:
    return block._replace(values=block.values * column_weights[block.columns])


def renumbered(block: Cells, new_columns: I64) -> Cells:
    """Cells whose new column is -1 are left out."""
    columns = new_columns[block.columns]
    kept = np.flatnonzero(columns >= 0)
    starts = np.searchsorted(kept, block.starts)
    return Cells(starts, columns[kept].astype(np.int32), block.values[kept])


def select_rows(block: Cells, is_selected: NDArray[np.bool_]) -> Cells:
    sizes = np.diff(block.starts)
    is_kept = np.repeat(is_selected, sizes)
    starts = np.concatenate([[0], np.cumsum(sizes[is_selected])])
    return Cells(starts, block.columns[is_kept], block.values[is_kept])
