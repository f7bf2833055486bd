"""The randomized SVD of a streamed sparse matrix A. Its memory is two matrices of width x rank.

1. `initial_subspace` draws random directions, or takes those of an earlier SVD.
2. `refine` turns them into an orthonormal basis Q of about the leading right singular vectors.
3. `principal_axes` of A @ Q gives the singular values, and the axes W such that V = Q @ W.
   `singular_vectors` gives that V.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ri_stream.native.arrays import F32, F64, I64
from ri_stream.native.kernel import kernel
from ri_stream.native.ops import get, shift_right
from ri_stream.parallel import ordered_map
from ri_stream.progress import Progress, silent
from ri_stream.snapshot.linalg.dense import aligned_zeros, padded, spans
from ri_stream.snapshot.linalg.sparse import Quantized, SparseMatrix

# A direction this much shorter than the longest is the rounding error of float32.
ROUNDING_ERROR = 1e-6
# Up to this condition number, float32 can orthonormalize in one step.
MAX_CONDITION = 1e3
# Left in a warm start, so that it overlaps every direction that may have become strong.
WARM_START_NOISE = 0.05
# A converged basis is nearly orthogonal to a new subject, which would take many passes to enter.
NOVELTY_NOISE = 8.0
BLOCK_ROWS = 2048  # enough for a dense product to outweigh reading its other factor
GOLDEN, MIXER = 0x9E3779B97F4A7C15 - 2**64, 0xBF58476D1CE4E5B9 - 2**64


class WarmStart(NamedTuple):
    """An earlier basis, and for each column of A its row there, or -1."""

    basis: Quantized
    rows: I64
    novelty: F32  # for each column of A, the share of it that the earlier basis has not seen

    def gathered(self) -> Quantized:
        """With a row for each column of A, of zeros if the column is new."""
        cells = aligned_zeros(len(self.rows), self.basis.width, np.int8)
        self.basis.cells.take(self.rows, 0, cells, "clip")
        return Quantized(cells, self.basis.scales[self.rows] * (self.rows >= 0))


def subspace_width(rank: int, matrix_width: int) -> int:
    """A quarter more directions than the rank make the last of those converge sooner."""
    return min(padded(-(-rank * 5 // 4)), matrix_width)


def initial_subspace(keys: I64, rank: int, seed: int, warm: WarmStart | None = None) -> F32:
    """A row for each column of A. Its random part depends on that column's key alone.

    So a column that comes or goes does not change the others, nor the SVD's error with them.
    """
    subspace = aligned_zeros(len(keys), subspace_width(rank, len(keys)))
    _fill_random(keys, seed, (3 / max(len(keys), 1)) ** 0.5, subspace)
    if warm is not None:
        known, width = np.flatnonzero(warm.rows >= 0), min(warm.basis.width, subspace.shape[1])
        for span in spans(len(known), width):
            rows = known[span]
            earlier = warm.basis.rows(warm.rows[rows])[:, :width]
            noise = WARM_START_NOISE + NOVELTY_NOISE * warm.novelty[rows, None]
            subspace[rows, :width] = earlier + noise * subspace[rows, :width]
    return subspace


@kernel
def _fill_random(keys: I64, seed: int, limit: float, out: F32) -> None:
    for row in range(len(keys)):
        width, start = len(out) // len(keys), (get(keys, row) + seed * MIXER) * GOLDEN
        for k in range(width):
            bits = ((start ^ shift_right(start, 32)) + (k + 1) * GOLDEN) * MIXER
            bits = (bits ^ shift_right(bits, 29)) * MIXER
            out[row * width + k] = np.int32(bits >> 32) * np.float32(limit / 2**31)


def refine(
    matrix: SparseMatrix, subspace: F32, passes: int, progress: Progress = silent
) -> Quantized:
    """Shifted subspace iteration, which overwrites `subspace`.

    A matrix of lower rank gives fewer directions, and a matrix of zeros gives none.
    """
    image, shift = aligned_zeros(*subspace.shape), 0.0
    for done in range(passes):
        progress("Finding the main directions", done, passes)
        image = np.multiply(subspace, -shift, out=_narrowed(image, subspace.shape[1]))
        matrix.add_gram_times(Quantized.of(subspace), image)
        subspace, weakest = _orthonormalize(image, subspace, is_last=done == passes - 1)
        # With A.T @ A - shift, the unwanted directions lie around zero and fade sooner.
        if done and weakest > shift:
            shift = (shift + weakest) / 2
    return Quantized.of(subspace)


def principal_axes(blocks: Iterable[F32], width: int, rank: int) -> tuple[F32, F32]:
    """Up to `rank` singular values of a tall matrix, largest first, and their right vectors."""
    singular, axes = _gram_svd(blocks, width, ROUNDING_ERROR**0.5, np.float32)
    return singular[:rank].astype(np.float32), axes[:, :rank].astype(np.float32)


def singular_vectors(matrix: SparseMatrix, basis: Quantized) -> Quantized:
    """The same subspace as right singular vectors, the strongest first.

    The last pass gives about these for free, but the next pass then moves far more words.
    """
    axes, height = principal_axes(matrix.times(basis), basis.width, basis.width)[1], matrix.width
    blocks = ordered_map(lambda span: basis.rows(span) @ axes, spans(height, basis.width))
    return Quantized.of_blocks(blocks, height, axes.shape[1])


def _orthonormalize(tall: F32, buffer: F32, is_last: bool) -> tuple[F32, float]:
    """An orthonormal basis of the columns, in `buffer`, and the least singular value it keeps."""
    width = tall.shape[1]
    lengths, axes = _gram_svd(_blocks(tall), width, 1 / MAX_CONDITION, np.float32)
    if len(lengths) == width > 0 and (lengths[0] < lengths[-1] * MAX_CONDITION / 4 or not is_last):
        # Rotated back, each column keeps its mix of strong and weak, and survives quantization.
        return _matmul_into(tall, axes / lengths @ axes.T, buffer), float(lengths[-1])
    lengths, axes = _gram_svd(_blocks(tall), width, ROUNDING_ERROR)
    # Directions so unequal need a second step to become orthogonal.
    basis = _matmul_into(tall, axes / lengths, buffer)
    again, axes = _gram_svd(_blocks(basis), len(lengths), ROUNDING_ERROR)
    orthonormal = _matmul_into(basis, axes / again @ axes.T, tall)
    basis = _narrowed(buffer, orthonormal.shape[1])
    basis[:] = orthonormal
    return basis, float(lengths[-1]) if len(lengths) else 0.0


def _blocks(tall: F32) -> Iterable[F32]:
    return (tall[at : at + BLOCK_ROWS] for at in range(0, len(tall), BLOCK_ROWS))


def _gram_svd(
    blocks: Iterable[F32], width: int, floor: float, precision: DTypeLike = np.float64
) -> tuple[F64, F64]:
    """A tall matrix's singular values above `floor` times the largest, and their right vectors.

    This is as fast as a Cholesky factor, and also drops the directions that are not there.
    """

    def gram_of(block: F32) -> F64:
        cells = np.asarray(block, precision)
        return np.asarray(cells.T @ cells, np.float64)

    squares, axes = np.linalg.eigh(sum(ordered_map(gram_of, blocks), np.zeros((width, width))))
    kept = np.flatnonzero(squares > squares.max(initial=0) * floor**2)[::-1]
    axes = axes[:, kept]
    # An eigenvector's sign is arbitrary, so fix it.
    signs = np.sign(axes.max(axis=0, initial=0) + axes.min(axis=0, initial=0) + 1e-300)
    return np.sqrt(squares[kept]), axes * signs


def _narrowed(buffer: F32, width: int) -> F32:
    """The same memory with fewer columns. Fresh memory costs as much as a product that fills it."""
    return buffer.reshape(-1)[: len(buffer) * width].reshape(len(buffer), width)


def _matmul_into(tall: F32, axes: F64, buffer: F32) -> F32:
    out, factor = _narrowed(buffer, axes.shape[1]), axes.astype(np.float32)
    pairs = zip(_blocks(tall), _blocks(out), strict=True)
    list(ordered_map(lambda pair: np.matmul(pair[0], factor, out=pair[1]), pairs))
    return out
