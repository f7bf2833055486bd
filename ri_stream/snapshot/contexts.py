"""How often each frequent word stands beside the most frequent words. Drift compares these sums.

Unlike vectors, they are plain counts, so their noise is known and does not depend on an SVD.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F32, I32, I64, U8
from ri_stream.native.kernel import kernel
from ri_stream.native.ops import get
from ri_stream.snapshot.format.files import write_array
from ri_stream.snapshot.linalg.dense import spans
from ri_stream.sums.cells import Cells
from ri_stream.sums.settings import Settings
from ri_stream.sums.vectors import EITHER, LEFT, RIGHT, index_vectors

FILE = "contexts"
CONTEXT_WORDS = 96
SIDES = (EITHER, LEFT, RIGHT)
# Drift compares only words that were seen so often, and only so many of them.
MIN_COUNT = 30
MAX_WORDS = 30_000
LEVELS = 255


def compared_words(counts: I64) -> int:
    """How many of the most frequent words drift can compare."""
    return min(int(np.count_nonzero(counts >= MIN_COUNT)), MAX_WORDS)


class ContextColumns:
    """Picks the cells of some context words out of an index's rows."""

    def __init__(self, settings: Settings, words: Sequence[str]) -> None:
        by_side = []
        for side in SIDES:
            columns, _ = index_vectors(settings, words, side)
            by_side.append(columns[:, 0])
        self._columns = np.stack(by_side, axis=1)
        self._width = settings.dimensions

    def sums(self, starts: I64, columns: I32, values: NDArray[Any], rows: I64 | None = None) -> F32:
        """An array of rows x context words x sides, of all rows unless some are named."""
        if rows is None:
            rows = np.arange(len(starts) - 1)
        cells = Cells(starts, columns, np.asarray(values, np.float32))
        sums = np.empty((len(rows), *self._columns.shape), np.float32)
        _pick(cells, rows, self._columns, np.zeros(self._width, np.float32), sums)
        return sums


@kernel
def _pick(cells: Cells, rows: I64, columns: I32, dense: F32, out: F32) -> None:
    """out = cells[rows][:, columns]. `dense` is room for one row."""
    for at in range(len(rows)):
        for column in columns:
            dense[column] = 0
        row = rows[at]
        for cell in range(get(cells.starts, row), get(cells.starts, row + 1)):
            dense[np.uint32(get(cells.columns, cell))] = cells.values[np.uint64(cell)]
        for k in range(len(columns)):
            out[at * len(columns) + k] = dense[columns[k]]


def write_contexts(
    words: Sequence[str], counts: I64, order: I64, cells: Cells, settings: Settings, folder: Path
) -> None:
    """`cells` are the words' raw rows, and `order` is by frequency. Signed sums are no counts."""
    if settings.signed:
        return
    context_words = [words[at] for at in order[:CONTEXT_WORDS]]
    columns = ContextColumns(settings, context_words)
    height = compared_words(counts)

    def blocks() -> Iterator[U8]:
        for span in spans(height, len(context_words) * len(SIDES)):
            rows = order[span]
            sums = columns.sums(cells.starts, cells.columns, cells.values, rows)
            yield _encode(sums, counts[rows], settings)

    shape = height, len(context_words), len(SIDES)
    write_array(folder / f"{FILE}.npy", shape, np.uint8, blocks())


def decode(table: U8, counts: I64, settings: Settings) -> F32:
    """The sums that a snapshot's table stands for."""
    roots = table / np.float32(LEVELS)
    sums: F32 = np.square(roots) * _ceiling(counts, settings)
    return sums


def _encode(sums: F32, counts: I64, settings: Settings) -> U8:
    """A count's noise grows as its square root, so the root loses nothing in one byte."""
    roots = np.sqrt(np.minimum(sums / _ceiling(counts, settings), 1))
    levels: U8 = np.rint(roots * LEVELS).astype(np.uint8)
    return levels


def _ceiling(counts: I64, settings: Settings) -> F32:
    """The sum of a context that is right beside every occurrence of a word."""
    return (counts * settings.weights[0]).astype(np.float32)[:, None, None]
