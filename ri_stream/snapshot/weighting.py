"""From a word's sums to the row that the SVD sees. A snapshot and a live word share this code."""

import numpy as np

from ri_stream.native.arrays import F32, F64, I32, I64
from ri_stream.native.kernel import float_kernel, inline
from ri_stream.native.ops import get, put
from ri_stream.sums.cells import Cells

# A context that is not this much more common with a word than by chance says little of it.
MIN_RATIO = 1.6
FALLBACK_RATIO = 1.01  # for a row with no such context, as a popular item in a small catalogue
PMI_EXPONENT = 1.4
MAX_CELL_SHARE = 0.1  # see `_cap`
MIN_CAP_CELLS = 16.0  # so that a short row is not flattened
NO_CAP = np.finfo(np.float32).max
FACTORS = 16  # a product of so many counts fits a float64, and saves as many logarithms


@inline
def _cap(values: F32, start: int, end: int) -> np.float32:
    """The most that one cell of a row of counts is taken for.

    A line that is repeated makes a few cells of its words huge, and adds no others. So the cap
    is a share of the row's total as that would be if every cell were their geometric mean.
    """
    logs = 0.0
    for first in range(start, end, FACTORS):
        product = 1.0
        for value in values[first : min(first + FACTORS, end)]:
            product *= value
        logs += np.log(abs(product))
    cells = end - start
    typical = np.exp(logs / max(cells, 1))
    return np.float32(typical * max(MAX_CELL_SHARE * cells, MIN_CAP_CELLS))


@float_kernel
def add_column_totals(block: Cells, totals: F64, above_caps: F64) -> None:
    """Of the cells' absolute values, and of what those have beyond their rows' caps."""
    for row in range(len(block.starts) - 1):
        start = get(block.starts, row)
        end = get(block.starts, row + 1)
        columns = block.columns[start:end]
        values = block.values[start:end]
        cap = _cap(block.values, start, end)
        for at in range(len(values)):
            column = np.uint32(columns[at])
            value = np.float64(abs(values[at]))
            totals[column] += value
            if value > cap:
                above_caps[column] += value - cap


class Weighting:
    """Positive PMI for counts; damped rows of length 1 for signed sums, which have no PMI.

    Columns that no word of the snapshot has are left out, and the rest are numbered anew.
    """

    def __init__(self, column_totals: F64, signed: bool, capped: bool = True) -> None:
        self.column_totals = column_totals
        self._signed = signed
        self._capped = capped
        is_used = column_totals > 0
        self.used_columns: I64 = np.flatnonzero(is_used)
        # Each column's new number, or -1.
        self.numbers = np.where(is_used, np.cumsum(is_used) - 1, -1).astype(np.int32)
        rarity = column_totals.sum() / np.maximum(column_totals, 1)
        self._rarity = np.where(is_used, rarity, 0).astype(np.float32)

    def apply(self, block: Cells) -> Cells:
        return self._damped(block) if self._signed else self._positive_pmi(block)

    def _damped(self, block: Cells) -> Cells:
        values = np.sign(block.values) * np.log1p(np.abs(block.values))
        rows = np.repeat(np.arange(len(block.starts) - 1), np.diff(block.starts))
        lengths = np.sqrt(np.bincount(rows, values * values))
        values /= lengths[rows]
        columns = self.numbers[block.columns]
        kept = np.flatnonzero(columns >= 0)
        return Cells(np.searchsorted(kept, block.starts), columns[kept], values[kept])

    def _positive_pmi(self, block: Cells) -> Cells:
        out = Cells.allocate(len(block.starts) - 1, len(block.columns))
        _high_ratios(block, self._capped, self._rarity, self.numbers, out)
        out = out.trimmed()
        values = out.values
        np.log(values, out=values)
        # The PMI to a power. NumPy vectorises exp and log, but not a power.
        np.log(values, out=values)
        values *= PMI_EXPONENT
        np.exp(values, out=values)
        return out


@float_kernel
def _high_ratios(block: Cells, capped: int, rarity: F32, numbers: I32, out: Cells) -> None:
    """Keeps the cells that are MIN_RATIO times their value by chance, as that ratio."""
    size = 0
    for row in range(len(block.starts) - 1):
        start = get(block.starts, row)
        end = get(block.starts, row + 1)
        columns = block.columns[start:end]
        values = block.values[start:end]
        cap = _cap(block.values, start, end) if capped else NO_CAP
        total = np.float64(0)
        for at in range(len(values)):
            total += min(values[at], cap)
        scale = np.float32(1 / max(total, 1))
        row_start = size
        for least in (MIN_RATIO, FALLBACK_RATIO):
            for at in range(len(values)):
                column = np.uint32(columns[at])
                ratio = min(values[at], cap) * rarity[column] * scale
                # Every cell is written, and the next overwrites a low one. A branch is slower.
                put(out.columns, size, numbers[column])
                out.values[np.uint64(size)] = ratio
                size += int(ratio > least)
            if size > row_start:
                break
        put(out.starts, row + 1, size)
