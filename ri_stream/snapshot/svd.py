"""The randomized SVD of a streamed sparse matrix. Its memory is two matrices of width x rank."""

from collections.abc import Iterable

import numpy as np

from ri_stream.native.arrays import F32, F64
from ri_stream.parallel import ordered_map
from ri_stream.progress import Progress, silent
from ri_stream.snapshot.dense import spans
from ri_stream.snapshot.sparse import SparseMatrix, aligned_zeros

# A direction this much shorter than the longest is the rounding error of float32.
NOISE = 1e-6
# Directions more unequal than this need a second round to become orthogonal.
SAFE_RATIO = 1e4


def randomized_svd(
    matrix: SparseMatrix, rank: int, *, passes: int = 4, seed: int = 0, progress: Progress = silent
) -> tuple[F32, F32]:
    """V (width x rank) and the singular values S, largest first, such that A @ V = U * S.

    A matrix of lower rank gives fewer of them, and a matrix of zeros gives none.
    """
    columns = min(-(-rank * 5 // 256) * 64, matrix.width)
    subspace = aligned_zeros(matrix.width, columns)
    np.random.default_rng(seed).random(dtype=np.float32, out=subspace)
    subspace -= 0.5
    shift = 0.0
    for done in range(passes):
        progress("Finding the main directions", done, passes + 1)
        image = aligned_zeros(*subspace.shape)
        np.multiply(subspace, -shift, out=image)
        matrix.add_gram_times(subspace, image)
        del subspace
        subspace, weakest = _orthonormal(image)
        # With A.T @ A - shift, the unwanted directions lie around zero and fade sooner.
        if done and weakest > shift:
            shift = (shift + weakest) / 2
        del image
    progress("Finding the main directions", passes, passes + 1)
    singular, axes = _axes(matrix.times(subspace), subspace.shape[1], NOISE**0.5)
    return _turned(subspace, axes[:, :rank]), singular[:rank].astype(np.float32)


def _orthonormal(tall: F32) -> tuple[F32, float]:
    """An orthonormal basis of the columns, and the smallest singular value that it keeps."""
    lengths, axes = _axes(_blocks(tall), tall.shape[1], NOISE)
    basis = _turned(tall, axes / lengths)
    if len(lengths) and lengths[0] > SAFE_RATIO * lengths[-1]:
        again, axes = _axes(_blocks(basis), basis.shape[1], NOISE)
        basis = _turned(basis, axes / again)
    return basis, float(lengths[-1]) if len(lengths) else 0.0


def _blocks(tall: F32) -> Iterable[F32]:
    return (tall[span] for span in spans(*tall.shape))


def _axes(blocks: Iterable[F32], width: int, floor: float) -> tuple[F64, F64]:
    """A tall matrix's singular values and right vectors, from its Gram matrix.

    This is as fast as a Cholesky factor, and also drops the directions that are not there.
    """
    gram = sum(ordered_map(_gram, blocks), np.zeros((width, width)))
    squares, axes = np.linalg.eigh(gram)
    kept = np.flatnonzero(squares > squares.max(initial=0) * floor**2)[::-1]
    axes = axes[:, kept]
    # An eigenvector's sign is arbitrary, so fix it.
    signs = np.sign(axes.max(axis=0, initial=0) + axes.min(axis=0, initial=0) + 1e-300)
    return np.sqrt(squares[kept]), axes * signs


def _gram(block: F32) -> F64:
    precise = block.astype(np.float64)
    return precise.T @ precise


def _turned(tall: F32, axes: F64) -> F32:
    out, factor = aligned_zeros(len(tall), axes.shape[1]), axes.astype(np.float32)
    list(ordered_map(lambda at: np.matmul(tall[at], factor, out=out[at]), spans(*tall.shape)))
    return out
