"""Copies what a snapshot needs out of the index, so that the read transaction can end early."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ri_stream.native.arrays import F64, I64
from ri_stream.progress import Progress
from ri_stream.snapshot.linalg.sparse import SparseMatrix
from ri_stream.snapshot.weighting import add_column_totals
from ri_stream.sums.cells import Cells
from ri_stream.sums.rows import Rows
from ri_stream.sums.settings import Settings


@dataclass(frozen=True)
class Sums:
    """The index's rows, in the byte order of their words."""

    words: list[str]
    counts: I64
    order: I64  # the most frequent word first
    matrix: SparseMatrix
    column_totals: F64  # of the cells' absolute values
    capped_totals: F64  # the same, as the weighting takes the cells


def spool_sums(
    blocks: Iterator[Rows], settings: Settings, scratch: Path, progress: Progress
) -> Sums:
    words: list[str] = []
    counts = [np.empty(0, np.int64)]
    totals = np.zeros(settings.dimensions)
    above_caps = np.zeros(settings.dimensions)

    def cells() -> Iterator[Cells]:
        for rows in blocks:
            progress("Reading the index", len(words), None)
            words.extend(rows.words)
            counts.append(rows.counts)
            block = Cells(rows.starts, rows.columns, rows.values.astype(np.float32))
            add_column_totals(block, totals, above_caps)
            yield block

    matrix = SparseMatrix.spool(scratch, settings.dimensions, cells())
    capped = totals if settings.signed else totals - above_caps
    all_counts = np.concatenate(counts)
    order = np.argsort(-all_counts, kind="stable")
    return Sums(words, all_counts, order, matrix, totals, capped)
