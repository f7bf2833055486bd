"""Ridge regression from a sparse matrix to dense targets, by conjugate gradients."""

from pathlib import Path

import numpy as np

from ri_stream.native.arrays import F32
from ri_stream.parallel import ordered_map
from ri_stream.snapshot.linalg.sparse import Quantized, SparseMatrix, multiply

# The columns of the targets are independent. Solving a few at a time bounds the memory.
COLUMNS_AT_ONCE = 64
TINY = np.float32(1e-30)


def ridge(features: SparseMatrix, targets: F32, penalty: float, steps: int, scratch: Path) -> F32:
    """About the W that solves (X.T @ X + penalty * I) @ W = X.T @ targets."""
    transposed = features.transposed(scratch)
    squares = np.bincount(features.cells.columns, features.cells.values**2, features.width)
    # Dividing by the diagonal lets frequent and rare terms converge alike.
    inverse_diagonal = (1 / (squares + penalty)).astype(np.float32)[:, None]
    solution = np.zeros((features.width, targets.shape[1]), np.float32)

    def solve(start: int) -> None:
        columns = slice(start, start + COLUMNS_AT_ONCE)
        residual = _times(transposed, np.ascontiguousarray(targets[:, columns]))
        direction = residual * inverse_diagonal
        size = _dots(residual, direction)
        for _ in range(steps):
            image = _times(transposed, _times(features, direction))
            image += np.float32(penalty) * direction
            step = size / (_dots(direction, image) + TINY)
            solution[:, columns] += step * direction
            residual -= step * image
            preconditioned = residual * inverse_diagonal
            new_size = _dots(residual, preconditioned)
            direction *= new_size / (size + TINY)
            direction += preconditioned
            size = new_size

    list(ordered_map(solve, range(0, targets.shape[1], COLUMNS_AT_ONCE)))
    return solution


def _times(sparse: SparseMatrix, dense: F32) -> F32:
    return multiply(sparse.cells, Quantized.of(dense), dense.shape[1])


def _dots(first: F32, second: F32) -> F32:
    """Of each column with its counterpart."""
    dots: F32 = np.einsum("ij,ij->j", first, second)
    return dots
