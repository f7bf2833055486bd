"""Copies what a snapshot needs out of the index, so that the read transaction can end early."""

import contextlib
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ri_stream.native.arrays import F64, I64
from ri_stream.native.ragged import gathered
from ri_stream.progress import Progress
from ri_stream.snapshot.linalg.sparse import SparseMatrix
from ri_stream.snapshot.weighting import add_column_totals
from ri_stream.sums.cells import Cells
from ri_stream.sums.rows import Rows
from ri_stream.sums.settings import Settings

CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Sums:
    """The index's rows, in the byte order of their words."""

    words: list[str]
    counts: I64
    order: I64  # the most frequent word first
    matrix: SparseMatrix
    column_totals: F64  # of the cells' absolute values
    capped_totals: F64  # the same, as the weighting takes the cells

    def take(self, indexes: I64, scratch: Path) -> "Sums":
        """The rows at some ascending indexes, with the totals of all rows."""
        if len(indexes) == len(self.words):
            return self
        words = [self.words[at] for at in indexes.tolist()]
        counts = self.counts[indexes]
        matrix = take_rows(self.matrix, indexes, scratch)
        return replace(self, words=words, counts=counts, order=_by_count(counts), matrix=matrix)


def spool_sums(
    blocks: Iterator[Rows], settings: Settings, scratch: Path, progress: Progress
) -> Sums:
    words: list[str] = []
    counts = [np.empty(0, np.int64)]
    totals = np.zeros(settings.dimensions)
    above_caps = np.zeros(settings.dimensions)

    def cells(ahead: Iterator[Rows]) -> Iterator[Cells]:
        for rows in ahead:
            progress("Reading the index", len(words), None)
            words.extend(rows.words)
            counts.append(rows.counts)
            block = Cells(rows.starts, rows.columns, rows.values.astype(np.float32))
            add_column_totals(block, totals, above_caps)
            yield block

    # After an error too, the reading must stop before its transaction ends.
    with contextlib.closing(_read_ahead(blocks)) as ahead:
        matrix = SparseMatrix.spool(scratch, settings.dimensions, cells(ahead))
    capped = totals if settings.signed else totals - above_caps
    all_counts = np.concatenate(counts)
    return Sums(words, all_counts, _by_count(all_counts), matrix, totals, capped)


def take_rows(matrix: SparseMatrix, indexes: I64, scratch: Path) -> SparseMatrix:
    """The rows at some ascending indexes."""
    if len(indexes) == matrix.height:
        return matrix

    def taken(span: slice) -> Cells:
        first, end = np.searchsorted(indexes, [span.start, span.stop])
        starts, places = gathered(matrix.cells.starts, indexes[first:end])
        return Cells(starts, matrix.cells.columns[places], matrix.cells.values[places])

    blocks = map(taken, matrix.spans(CELLS_AT_ONCE))
    return SparseMatrix.spool(scratch, matrix.width, blocks)


def _read_ahead(blocks: Iterator[Rows]) -> Generator[Rows, None, None]:
    """Another core reads the next block while this one is used."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while (rows := coming.result()) is not None:
            coming = pool.submit(next, blocks, None)
            yield rows


def _by_count(counts: I64) -> I64:
    return np.argsort(-counts, kind="stable")
