"""The randomized SVD of a streamed sparse matrix A. Its memory is one matrix of width x rank.

1. `initial_subspace` draws random directions, or takes those of an earlier SVD.
2. `refine` turns them into an orthonormal basis Q of about the leading right singular vectors.
   For a large matrix without an earlier SVD, `sketched_basis` does both steps in fewer passes.
3. `principal_axes` of A @ Q gives the singular values, and the axes W such that V = Q @ W.
   `singular_vectors` gives that V.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ri_stream.native.arrays import F32, F64, I64
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, prefetch, shift_right
from ri_stream.parallel import ordered_map
from ri_stream.progress import Progress, silent
from ri_stream.snapshot.linalg.dense import (
    aligned_zeros,
    column_lengths,
    for_each,
    padded,
    spans,
    tall_blocks,
)
from ri_stream.snapshot.linalg.gram import GramMatrix
from ri_stream.snapshot.linalg.panels import Panels
from ri_stream.snapshot.linalg.products import LOOK_AHEAD
from ri_stream.snapshot.linalg.sparse import Quantized, SparseMatrix
from ri_stream.sums.cells import Cells

# A quarter more directions than the rank make the last of those converge sooner.
OVERSAMPLING = 1.25
# A direction this much shorter than the longest is the rounding error of float32.
ROUNDING_ERROR = 1e-6
# Up to this condition number, float32 can orthonormalize in one step.
MAX_CONDITION = 1e3
# The rounding errors of so many rows average out, and leave a basis orthogonal to a part in 400.
MIN_ROWS_TO_AVERAGE = 32_768
# Left in a warm start, so that it overlaps every direction that may have become strong.
WARM_START_NOISE = 0.05
# A converged basis is nearly orthogonal to a new subject, which would take many passes to enter.
NOVELTY_NOISE = 8.0
# A sketch adds each row to so many directions, which are one cache line.
SKETCH_GROUP = 16
# With fewer rows than this for each direction, a random start is cheap enough, and safer.
MIN_SKETCH_ROWS = 8
# A pass goes from Q to (A.T @ A - shift) @ Q. The shift puts the unwanted directions around zero,
# so they fade sooner. It is a share of the least eigenvalue that the pass before found.
SAFE_SHIFT = 0.5  # for any number of passes
# Like the roots of a Chebyshev polynomial, these spread over the unwanted eigenvalues.
SKETCH_SHIFTS = (0.0, 0.7, 0.75)
# SplitMix64's constants, as signed integers.
GOLDEN = 0x9E3779B97F4A7C15 - 2**64
MIXER = 0xBF58476D1CE4E5B9 - 2**64


class WarmStart(NamedTuple):
    """An earlier basis, and for each column of A its row there, or -1."""

    basis: Quantized
    rows: I64
    novelty: F32  # for each column of A, the share of it that the earlier basis has not seen


def subspace_width(rank: int, matrix_width: int) -> int:
    return min(padded(math.ceil(OVERSAMPLING * rank)), matrix_width)


def initial_subspace(keys: I64, rank: int, seed: int, warm: WarmStart | None = None) -> F32:
    """A row for each column of A. Its random part depends on that column's key alone.

    So a column that comes or goes does not change the others, nor the SVD's error with them.
    """
    subspace = aligned_zeros(len(keys), subspace_width(rank, len(keys)))
    limit = (3 / max(len(keys), 1)) ** 0.5  # gives each direction a length of about 1
    _fill_random(keys, seed, limit, subspace)
    if warm is None:
        return subspace
    known = np.flatnonzero(warm.rows >= 0)
    width = min(warm.basis.width, subspace.shape[1])
    for span in spans(len(known), width):
        rows = known[span]
        earlier = warm.basis.rows(warm.rows[rows])[:, :width]
        noise = WARM_START_NOISE + NOVELTY_NOISE * warm.novelty[rows, None]
        subspace[rows, :width] = earlier + noise * subspace[rows, :width]
    return subspace


def refine(
    matrix: SparseMatrix, subspace: F32, passes: int, progress: Progress = silent
) -> Quantized:
    """Makes so many passes over the matrix, and overwrites `subspace`.

    A matrix of lower rank gives fewer directions, and a matrix of zeros gives none.
    """
    # From a random start, it takes two passes to find the eigenvalue.
    shifts = [0.0 if done < 2 else SAFE_SHIFT for done in range(passes)]
    return _iterate(matrix, subspace, shifts, progress)


def can_sketch(matrix: SparseMatrix, rank: int) -> bool:
    filled_rows = np.count_nonzero(np.diff(matrix.cells.starts))
    width = subspace_width(rank, matrix.width)
    return bool(width < matrix.width and filled_rows >= MIN_SKETCH_ROWS * width)


def sketched_basis(
    matrix: SparseMatrix, row_keys: I64, rank: int, seed: int, progress: Progress = silent
) -> Quantized:
    """In three passes, what `refine` gives in four from a random start.

    It starts from random sums of the matrix's rows (a sparse sketch), which is as good as half a
    pass and costs nearly nothing. Where a row goes depends on its key alone.
    """
    start = aligned_zeros(matrix.width, subspace_width(rank, matrix.width))
    groups = start.shape[1] // SKETCH_GROUP

    def fill(group: int) -> None:
        # On their own, a group's columns stay in the cache.
        sums = aligned_zeros(matrix.width, SKETCH_GROUP)
        signs = np.empty(SKETCH_GROUP, np.float32)
        _add_sketch(matrix.cells, row_keys, seed, group, groups, signs, sums)
        lengths = np.sqrt(np.einsum("ij,ij->j", sums, sums))
        columns = slice(group * SKETCH_GROUP, (group + 1) * SKETCH_GROUP)
        start[:, columns] = sums / np.maximum(lengths, np.float32(1e-30))

    for_each(fill, range(groups))
    return _iterate(matrix, start, SKETCH_SHIFTS, progress)


def principal_axes(blocks: Iterable[F32], width: int, rank: int) -> tuple[F32, F32]:
    """Up to `rank` singular values of a tall matrix, largest first, and their right vectors."""
    singular, axes = _gram_svd(blocks, width, ROUNDING_ERROR**0.5, np.float32)
    return singular[:rank].astype(np.float32), axes[:, :rank].astype(np.float32)


def singular_vectors(matrix: SparseMatrix, basis: Quantized) -> Quantized:
    """The same subspace as right singular vectors, the strongest first.

    The last pass gives about these for free, but the next pass then moves far more words.
    """
    _, axes = principal_axes(Panels.of(basis).products(matrix), basis.width, basis.width)
    return Quantized.of_rows(lambda span: basis.rows(span) @ axes, matrix.width, axes.shape[1])


def _iterate(
    matrix: SparseMatrix, subspace: F32, shifts: Sequence[float], progress: Progress
) -> Quantized:
    """Makes a pass for each shift. It uses the memory of `subspace` for each pass's product."""
    basis = Quantized.of_rows(subspace.__getitem__, *subspace.shape)
    gram = GramMatrix(matrix)
    least_eigenvalue = 0.0
    is_sorted = False
    for done, share in enumerate(shifts):
        progress("Finding the main directions", done, len(shifts))
        shift = share * least_eigenvalue
        image = _narrowed(subspace, basis.width)
        basis.scale_into(-shift, image)
        gram.add_product(basis, image)
        if is_sorted:
            basis, weakest, is_sorted = _normalized(image)
        else:
            basis, weakest, is_sorted = _orthonormalize(image, len(shifts) - 1 - done)
        least_eigenvalue = weakest + shift
    return basis


class _NextBasis(NamedTuple):
    basis: Quantized
    weakest: float  # about the least singular value of the columns that it was made from
    # Whether its columns are sorted by strength. Such columns stay nearly orthogonal through one
    # pass, though not through two, which spares that pass its dense products.
    is_sorted: bool = False


def _normalized(tall: F32) -> _NextBasis:
    """The columns at length 1."""
    lengths = column_lengths(tall_blocks(tall), tall.shape[1])
    factors = (1 / lengths).astype(np.float32)
    basis = Quantized.of_rows(lambda span: tall[span] * factors, *tall.shape)
    return _NextBasis(basis, float(lengths.min()))


def _orthonormalize(tall: F32, passes_left: int) -> _NextBasis:
    """An orthonormal basis of the columns. It may overwrite `tall`."""
    width = tall.shape[1]
    lengths, axes = _gram_svd(tall_blocks(tall), width, 1 / MAX_CONDITION, np.float32)
    has_full_rank = width > 0 and len(lengths) == width
    is_large = len(tall) >= MIN_ROWS_TO_AVERAGE
    if has_full_rank and is_large and passes_left >= 2:
        factor = (axes / lengths).astype(np.float32)
        return _NextBasis(_times(tall, factor), float(lengths[-1]), is_sorted=True)
    # The last basis is the result, so it needs a margin.
    needs_margin = passes_left == 0 and not is_large
    if has_full_rank and (not needs_margin or lengths[0] < lengths[-1] * MAX_CONDITION / 4):
        return _NextBasis(_whitened(tall, lengths, axes), float(lengths[-1]))

    # Directions so unequal need float64, and a second step to become orthogonal.
    lengths, axes = _gram_svd(tall_blocks(tall), width, ROUNDING_ERROR)
    kept = len(lengths)
    factor = (axes / lengths).astype(np.float32)
    for block in tall_blocks(tall):
        block[:, :kept] = block @ factor
    tall = tall[:, :kept]
    again, axes = _gram_svd(tall_blocks(tall), kept, ROUNDING_ERROR)
    weakest = float(lengths[-1]) if kept else 0.0
    return _NextBasis(_whitened(tall, again, axes), weakest)


def _whitened(tall: F32, lengths: F64, axes: F64) -> Quantized:
    # Rotated back, each column keeps its mix of strong and weak, and survives quantization.
    return _times(tall, (axes / lengths @ axes.T).astype(np.float32))


def _times(tall: F32, factor: F32) -> Quantized:
    return Quantized.of_rows(lambda span: tall[span] @ factor, *tall.shape)


def _gram_svd(
    blocks: Iterable[F32], width: int, floor: float, precision: DTypeLike = np.float64
) -> tuple[F64, F64]:
    """A tall matrix's singular values above `floor` times the largest, and their right vectors.

    This is as fast as a Cholesky factor, and also drops the directions that are not there.
    """

    def gram_of(block: F32) -> F64:
        cells = np.asarray(block, precision)
        return np.asarray(cells.T @ cells, np.float64)

    gram = np.zeros((width, width))
    for part in ordered_map(gram_of, blocks):
        gram += part
    squares, axes = np.linalg.eigh(gram)
    is_kept = squares > squares.max(initial=0) * floor**2
    largest_first = np.flatnonzero(is_kept)[::-1]
    axes = axes[:, largest_first]
    # An eigenvector's sign is arbitrary, so make its largest cell positive.
    is_negative = axes.max(axis=0, initial=0) + axes.min(axis=0, initial=0) < 0
    axes[:, is_negative] *= -1
    return np.sqrt(squares[largest_first]), axes


def _narrowed(buffer: F32, width: int) -> F32:
    """The same memory with fewer columns. Fresh memory costs as much as a product that fills it."""
    height = len(buffer)
    return buffer.reshape(-1)[: height * width].reshape(height, width)


@inline
def _random_bits(key: int, seed: int, number: int) -> int:
    """The `number`th of a key's random integers."""
    start = (key + seed * MIXER) * GOLDEN
    bits = ((start ^ shift_right(start, 32)) + (number + 1) * GOLDEN) * MIXER
    return (bits ^ shift_right(bits, 29)) * MIXER


@kernel
def _fill_random(keys: I64, seed: int, limit: float, out: F32) -> None:
    """A row for each key, of numbers from -limit to limit."""
    for row in range(len(keys)):
        width = len(out) // len(keys)
        key = get(keys, row)
        for k in range(width):
            bits = _random_bits(key, seed, k)
            out[row * width + k] = np.int32(bits >> 32) * np.float32(limit / 2**31)


@kernel
def _add_sketch(
    matrix: Cells, keys: I64, seed: int, group: int, groups: int, signs: F32, out: F32
) -> None:
    """Adds each row of the matrix that draws this group to every column of `out`, with a sign."""
    last = len(matrix.columns) - 1
    for row in range(len(keys)):
        bits = _random_bits(get(keys, row), seed, 0)
        if shift_right(bits, 48) % groups != group:
            continue
        for k in range(SKETCH_GROUP):
            signs[k] = 1 if shift_right(bits, 32 + k) & 1 else -1
        for at in range(get(matrix.starts, row), get(matrix.starts, row + 1)):
            coming = get(matrix.columns, min(at + LOOK_AHEAD, last))
            prefetch(out, coming * SKETCH_GROUP)
            target = out[np.uint64(get(matrix.columns, at) * SKETCH_GROUP) :]
            value = matrix.values[np.uint64(at)]
            for k in range(len(signs)):
                target[k] += value * signs[k]
