"""A sparse matrix of floats, as kernels take it."""

from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import F32, I32, I64


class Cells(NamedTuple):
    """Compressed rows: row r is at starts[r]:starts[r + 1]."""

    starts: I64
    columns: I32
    values: F32

    @classmethod
    def allocate(cls, rows: int, size: int) -> "Cells":
        return cls(
            np.zeros(rows + 1, np.int64), np.empty(size, np.int32), np.empty(size, np.float32)
        )

    def trimmed(self) -> "Cells":
        return Cells(self.starts, self.columns[: self.starts[-1]], self.values[: self.starts[-1]])
