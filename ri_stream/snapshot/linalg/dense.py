"""Allocates dense matrices, and does small operations on them."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, Literal, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ri_stream.native.arrays import F32, F64, I64
from ri_stream.parallel import ordered_map

Item = TypeVar("Item")

BLOCK_CELLS = 1 << 18
TALL_BLOCK_ROWS = 2048
CACHE_LINE = 64
MAX_CELLS_IN_MEMORY = 24 << 20


def aligned_zeros(rows: int, width: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Starts on a cache line, so that no vector load straddles two."""
    cells = np.zeros(rows * width + CACHE_LINE, dtype)
    bytes_to_next_line = -cells.ctypes.data % CACHE_LINE
    skipped = bytes_to_next_line // cells.itemsize
    return cells[skipped : skipped + rows * width].reshape(rows, width)


def blocks_needed(size: int, block: int) -> int:
    """The quotient, rounded up."""
    return (size + block - 1) // block


def padded(width: int) -> int:
    """The next width at which a kernel's vector loop leaves no slow remainder."""
    return blocks_needed(width, CACHE_LINE) * CACHE_LINE


def scratch_zeros(scratch: Path, rows: int, width: int) -> F32:
    """A matrix that grows with the vocabulary, so a large one is kept in a temporary file."""
    if rows * width <= MAX_CELLS_IN_MEMORY:
        return aligned_zeros(rows, width)
    return file_zeros(scratch, rows * width, np.float32).reshape(rows, width)


def file_zeros(scratch: Path, size: int, dtype: DTypeLike) -> NDArray[Any]:
    """An array in a temporary file, which lasts as long as the array."""
    with tempfile.TemporaryFile(dir=scratch) as file:
        # A full disk is an error for a write, but a crash for a mapped sparse file.
        for span in spans(size, 1):
            file.write(np.zeros(span.stop - span.start, dtype).data)
        return mapped(file, dtype, "r+")


def mapped(file: IO[bytes], dtype: DTypeLike, mode: Literal["r", "r+"] = "r") -> NDArray[Any]:
    """What has been written to a file, as an array that outlives it."""
    file.flush()
    if file.tell() == 0:
        return np.empty(0, dtype)  # an empty file cannot be mapped
    return np.asarray(np.memmap(file, dtype, mode))


def normalize(vectors: NDArray[Any]) -> F32:
    """A vector, or each row of a matrix, at length 1. Zero stays zero."""
    vectors = np.asarray(vectors, np.float32)
    squares = np.einsum("...i,...i->...", vectors, vectors)
    lengths = np.sqrt(squares)[..., None]
    scaled: F32 = vectors / np.where(lengths > 0, lengths, np.float32(1))
    return scaled


def spans(rows: int, width: int) -> Iterator[slice]:
    """Cuts a matrix's rows into blocks that stay in the cache."""
    step = max(1, BLOCK_CELLS // max(1, width))
    for start in range(0, rows, step):
        yield slice(start, min(start + step, rows))


def tall_blocks(tall: F32) -> Iterator[F32]:
    """Blocks of rows that are large enough for a dense product to reach its full speed."""
    for start in range(0, len(tall), TALL_BLOCK_ROWS):
        yield tall[start : start + TALL_BLOCK_ROWS]


def column_lengths(blocks: Iterable[F32], width: int) -> F64:
    """Of a matrix that comes in blocks of rows."""
    total = np.zeros(width)
    for squares in ordered_map(lambda block: np.einsum("ij,ij->j", block, block), blocks):
        total += squares
    return np.sqrt(total)


def for_each(work: Callable[[Item], None], items: Iterable[Item]) -> None:
    """Does the work on all cores, and waits for it."""
    for _ in ordered_map(work, items):
        pass


def top_k(scores: F32, n: int) -> I64:
    """The indexes of the n highest scores, highest first. Of equal ones the earlier wins."""
    if n <= 0:
        return np.empty(0, np.int64)
    # The nth highest of a sample is a floor that few scores pass.
    sample = scores[::16] if len(scores) > 256 * n else scores
    floor = -np.inf
    if n < len(sample):
        floor = np.partition(sample, -n)[-n]
    indexes = np.flatnonzero(scores >= floor)
    order = np.argsort(-scores[indexes], kind="stable")
    return indexes[order[:n]]
