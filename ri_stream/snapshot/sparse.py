"""A sparse matrix in scratch files, and its products with dense ones, a block of rows at a time.

Every sum is added up in one fixed order, so the number of threads changes no bit.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ri_stream.native.arrays import F32, I32, I64
from ri_stream.parallel import cores, ordered_map
from ri_stream.snapshot import products
from ri_stream.snapshot.dense import spans

BLOCK_ROWS = 8192
BAND = 2048
CELLS_PER_VISIT = 4


class Block(NamedTuple):
    """Compressed rows: row r is at starts[r]:starts[r + 1], with its columns in ascending order."""

    starts: I64
    columns: I32
    values: F32


class SparseMatrix:
    def __init__(self, cells: Block, width: int) -> None:
        self.cells = cells
        self.height = len(cells.starts) - 1
        self.width = width
        # A band is wide enough for the average row to have work in it.
        self._band = max(BAND, CELLS_PER_VISIT * width * self.height // (len(cells.values) + 1))

    @classmethod
    def spool(cls, path: Path, width: int, blocks: Iterable[Iterable[Any]]) -> "SparseMatrix":
        """Writes (starts, columns, values) blocks to files named after `path`, and maps them."""
        paths = [path.with_name(f"{path.name}.{part}") for part in Block._fields]
        with paths[0].open("wb") as ends, paths[1].open("wb") as at, paths[2].open("wb") as of:
            written = 0
            ends.write(np.int64(0).tobytes())
            for starts, columns, values in blocks:
                ends.write((starts[1:].astype(np.int64) + written).data)
                at.write(np.ascontiguousarray(columns, np.int32).data)
                of.write(np.ascontiguousarray(values, np.float32).data)
                written += len(columns)
        return cls(Block(*map(_mapped, paths, (np.int64, np.int32, np.float32))), width)

    def blocks(self, cells: int = 1 << 18) -> Iterator[Block]:
        """The rows again, in blocks of about so many cells."""
        starts, columns, values = self.cells
        first = 0
        while first < self.height:
            last = max(first + 1, int(np.searchsorted(starts, starts[first] + cells, "right")) - 1)
            span = slice(starts[first], starts[last])
            yield Block(starts[first : last + 1] - starts[first], columns[span], values[span])
            first = last

    def dense(self, rows: I64) -> F32:
        starts, columns, values = self.cells
        out = np.zeros((len(rows), self.width), np.float32)
        for row, start, end in zip(out, starts[rows], starts[rows + 1], strict=True):
            row[columns[start:end]] = values[start:end]
        return out

    def times(self, dense: F32) -> Iterator[F32]:
        """A @ dense, in consecutive blocks of rows."""
        return ordered_map(lambda starts: self._times(starts, dense), self._row_spans())

    def add_gram_times(self, dense: F32, out: F32) -> None:
        """out += A.T @ A @ dense, without ever holding A @ dense."""
        for starts in self._row_spans():
            self._add_gram_times(starts, dense, out)

    def _add_gram_times(self, starts: I64, dense: F32, out: F32) -> None:
        threads, rank = cores(), dense.shape[1]
        image = aligned_zeros(len(starts) - 1, rank)
        rows = np.searchsorted(starts, np.linspace(starts[0], starts[-1], threads + 1))
        columns = [self.width * part // threads for part in range(threads + 1)]

        def gather(part: int) -> None:
            first, last = rows[part : part + 2]
            self._times(starts[first : last + 1], dense, image[first:last])

        def scatter(part: int) -> None:
            cursors, (first, last) = starts[:-1].copy(), columns[part : part + 2]
            products.scatter(
                starts, *self.cells[1:], cursors, image, out, rank, first, last, self._band
            )

        list(ordered_map(gather, range(threads)))
        list(ordered_map(scatter, range(threads)))

    def _row_spans(self) -> Iterator[I64]:
        for first in range(0, self.height, BLOCK_ROWS):
            yield self.cells.starts[first : first + BLOCK_ROWS + 1]

    def _times(self, starts: I64, dense: F32, out: F32 | None = None) -> F32:
        if out is None:
            out = aligned_zeros(len(starts) - 1, dense.shape[1])
        products.gather(
            starts,
            *self.cells[1:],
            starts[:-1].copy(),
            dense,
            out,
            dense.shape[1],
            self.width,
            self._band,
        )
        return out


def aligned_zeros(rows: int, width: int) -> F32:
    """Starts on a cache line, so that no vector load straddles two."""
    cells = np.zeros(rows * width + 16, np.float32)
    skipped = -cells.ctypes.data % 64 // 4
    return cells[skipped : skipped + rows * width].reshape(rows, width)


def _mapped(path: Path, dtype: DTypeLike) -> NDArray[Any]:
    return np.asarray(np.memmap(path, dtype, "r")) if path.stat().st_size else np.empty(0, dtype)


def scratch_zeros(path: Path, rows: int, width: int) -> F32:
    """A matrix that lives in a file, since it grows with the vocabulary."""
    with path.open("wb") as file:
        # Written out, for a full disk is an error here, but a crash in a mapped hole.
        for span in spans(rows, width):
            file.write(bytes(4 * width * (span.stop - span.start)))
    return np.asarray(np.memmap(path, np.float32, "r+", shape=(rows, width)))
