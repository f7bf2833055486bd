"""From sums to short vectors: weighting, the SVD, and centring."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from ri_stream.native.arrays import F32, I32
from ri_stream.native.kernel import float_kernel
from ri_stream.parallel import ordered_map
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.spool import Sums
from ri_stream.snapshot.builder.subspace import FoundSubspace
from ri_stream.snapshot.contexts import compared_words
from ri_stream.snapshot.format.files import save_array
from ri_stream.snapshot.format.projection import Reduction
from ri_stream.snapshot.linalg.dense import for_each, normalize, padded, scratch_zeros, spans
from ri_stream.snapshot.linalg.products import Quantized, add_product
from ri_stream.snapshot.linalg.svd import principal_axes
from ri_stream.sums.cells import Cells
from ri_stream.sums.settings import Settings
from ri_stream.sums.vectors import index_vectors

EXPONENT = 0.35  # a word's vector is its row of U * S**EXPONENT
OWN_COLUMN_WEIGHT = 0.4  # of a word's vector as a context, in its vector as a word
USAGE_RANK = 100  # the directions that drift compares
MAX_SPREAD = 20  # of the strongest direction over the weakest; in a large text it is about 10


def reduce_sums(sums: Sums, found: FoundSubspace, rank: int, build: Build) -> tuple[F32, Reduction]:
    """Unit vectors in the SVD's own coordinates, padded with zeros. A small index has fewer."""
    basis = found.subspace.basis
    save_array(build.folder / "subspace_totals.npy", found.subspace.seen_totals)
    build.progress("Projecting", 0, None)
    width = min(padded(rank), basis.width)
    vectors = scratch_zeros(build.scratch, len(sums.words), width)
    singular = _project(found.weighted, basis, vectors)[:rank]
    # The columns are those of U * S, except for a span, whose basis is that of all the text, and
    # where the rounding of the basis lets strong directions show in much weaker ones.
    axes = None
    is_spread = singular.max(initial=0) >= MAX_SPREAD * singular.min(initial=np.inf)
    if build.is_span or is_spread:
        singular, axes = _turn_to_principal_axes(vectors, len(singular))
    _write_usage(vectors[:, : len(singular)], sums, build.folder)

    padding = 0, width - len(singular)
    factors = np.pad(singular ** (EXPONENT - 1), padding)
    mean = _mean(lambda span: _unit(vectors[span], factors), vectors.shape, sums)
    for_each(lambda span: _centre(vectors[span], mean), spans(*vectors.shape))

    if not build.settings.signed and len(singular):
        leading = Quantized(basis.cells[:, :width], basis.scales)
        column_factors = np.pad(singular**EXPONENT, padding)

        def column_vectors(columns: I32) -> F32:
            rows = leading.rows(found.weighting.numbers[columns])
            if axes is not None:
                rows = rows @ axes
            return _unit(rows, column_factors)

        _add_own_columns(vectors, column_vectors, sums, build.settings)

    scaled_axes = np.diag(factors) if axes is None else axes * factors
    return vectors, Reduction(found.weighting, basis, scaled_axes, mean)


def _project(weighted: Iterable[Cells], basis: Quantized, out: F32) -> F32:
    """Adds the matrix times the basis's first columns to zeros. Returns their column lengths."""

    def with_their_rows() -> Iterator[tuple[Cells, F32]]:
        first = 0
        for block in weighted:
            end = first + len(block.starts) - 1
            yield block, out[first:end]
            first = end

    def project_block(task: tuple[Cells, F32]) -> F32:
        block, image = task
        add_product(block, basis, image, out.shape[1])
        squares: F32 = np.einsum("ij,ij->j", image, image)
        return squares

    total = np.zeros(out.shape[1])
    for squares in ordered_map(project_block, with_their_rows()):
        total += squares
    return np.sqrt(total).astype(np.float32)


def _turn_to_principal_axes(vectors: F32, rank: int) -> tuple[F32, F32]:
    """Makes the first columns orthogonal, in place. Returns their lengths, and the axes."""
    blocks = list(spans(*vectors.shape))
    singular, kept = principal_axes((vectors[span, :rank] for span in blocks), rank, rank)
    width = vectors.shape[1]
    axes = np.zeros((width, width), np.float32)
    axes[:rank, : len(singular)] = kept
    for span in blocks:
        vectors[span] @= axes
    return singular, axes


def _write_usage(image: F32, sums: Sums, folder: Path) -> None:
    """The start of each frequent word's row of U * S, which drift compares.

    The steps that make good vectors stress fine directions and spelling, which hide a change.
    """
    frequent = sums.order[: compared_words(sums.counts)]
    usage = normalize(image[frequent, :USAGE_RANK])
    save_array(folder / "usage.npy", np.rint(127 * usage).astype(np.int8))


def _add_own_columns(
    vectors: F32, vectors_of: Callable[[I32], F32], sums: Sums, settings: Settings
) -> None:
    """A word is also a context. Its column brings it nearer to the words that it stands beside."""
    all_columns, _ = index_vectors(settings, sums.words)
    columns = all_columns[:, 0]
    # Words share columns, so each gets about as much of its column as is its own.
    totals = sums.column_totals[columns]
    added_by_each_use = 2.0 * sum(settings.weights[settings.directed :])
    own_totals = np.minimum(added_by_each_use * sums.counts, totals)
    own_shares = (own_totals / np.maximum(totals, 1)).astype(np.float32)
    weights = OWN_COLUMN_WEIGHT * own_shares
    mean = _mean(lambda span: vectors_of(columns[span]), vectors.shape, sums)

    def add(span: slice) -> None:
        as_contexts = vectors_of(columns[span])
        _centre(as_contexts, mean)
        vectors[span] += weights[span, None] * as_contexts
        _unit(vectors[span], np.ones_like(mean))

    for_each(add, spans(*vectors.shape))


def _mean(rows: Callable[[slice], F32], shape: tuple[int, ...], sums: Sums) -> F32:
    """Of a matrix with a row for each word, which `rows` gives a block at a time."""
    # Frequent words have the surer vectors, so they weigh more in the mean.
    weights = np.sqrt(sums.counts, dtype=np.float32)
    totals = list(ordered_map(lambda span: weights[span] @ rows(span), spans(*shape)))
    total = np.sum(totals, axis=0, dtype=np.float64)
    # With the + 1, words that all point one way are not centred to nothing.
    mean: F32 = (total / (weights.sum() + 1)).astype(np.float32)
    return mean


def _unit(vectors: F32, factors: F32) -> F32:
    """Makes each row `row * factors` at length 1, in place, and returns them."""
    _rescale(vectors, factors, np.zeros_like(factors))
    return vectors


def _centre(vectors: F32, mean: F32) -> None:
    """Makes each row `row - mean` at length 1, in place."""
    _rescale(vectors, np.ones_like(mean), mean)


@float_kernel
def _rescale(vectors: F32, factors: F32, mean: F32) -> None:
    """Makes each row `row * factors - mean` at length 1. Rows of zeros stay zero."""
    width = len(mean)
    for row in range(len(vectors) // max(width, 1)):
        vector = vectors[row * width :]
        squares_before = np.float32(0)
        squares = np.float32(1e-30)
        for k in range(width):
            squares_before += vector[k] * vector[k]
            vector[k] = vector[k] * factors[k] - mean[k]
            squares += vector[k] * vector[k]
        scale = np.float32(0)
        if squares_before > 0:
            scale = np.float32(1) / np.sqrt(squares)
        for k in range(width):
            vector[k] *= scale
