"""Rows of different lengths that lie end to end, as kernels take them."""

import numpy as np

from ri_stream.native.arrays import I32, I64


def gathered(starts: I32 | I64, rows: I64) -> tuple[I64, I64]:
    """For some compressed rows on their own: where each starts, and where their cells were."""
    sizes = starts[rows + 1] - starts[rows]
    new_starts = np.append(0, np.cumsum(sizes))
    moves = starts[rows] - new_starts[:-1]
    return new_starts, np.arange(new_starts[-1]) + np.repeat(moves, sizes)
