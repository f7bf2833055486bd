"""A sparse matrix of floats, as kernels take it."""

from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import F32, I32, I64


class Cells(NamedTuple):
    """Compressed sparse rows (CSR): row r is at starts[r]:starts[r + 1]."""

    starts: I64
    columns: I32
    values: F32

    @classmethod
    def allocate(cls, rows: int, size: int) -> "Cells":
        """Empty rows, with room for `size` cells."""
        return cls(
            starts=np.zeros(rows + 1, np.int64),
            columns=np.empty(size, np.int32),
            values=np.empty(size, np.float32),
        )

    def trimmed(self) -> "Cells":
        """Without the room that was not used."""
        size = self.starts[-1]
        return Cells(self.starts, self.columns[:size], self.values[:size])
