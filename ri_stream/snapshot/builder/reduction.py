"""From sums to short vectors: weighting, the SVD, and centring."""

from collections.abc import Callable, Iterable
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
from ri_stream.snapshot.linalg.dense import normalize, padded, scratch_zeros, spans
from ri_stream.snapshot.linalg.sparse import Quantized, multiply
from ri_stream.snapshot.linalg.svd import principal_axes
from ri_stream.sums.cells import Cells
from ri_stream.sums.settings import Settings
from ri_stream.sums.vectors import index_vectors

EXPONENT = 0.35  # a word's vector is its row of U * S**EXPONENT
OWN_COLUMN_WEIGHT = 0.4
USAGE_RANK = 100
MAX_SPREAD = 20  # of the strongest direction over the weakest; in a large text it is about 10


def reduce_sums(sums: Sums, found: FoundSubspace, rank: int, build: Build) -> tuple[F32, Reduction]:
    """Unit vectors in the SVD's own coordinates, padded with zeros. A small index has fewer."""
    weighting, basis = found.weighting, found.subspace.basis
    save_array(build.folder / "subspace_totals.npy", found.subspace.seen_totals)
    build.progress("Projecting", 0, None)
    width = min(padded(rank), basis.width)
    vectors = scratch_zeros(build.scratch, len(sums.words), width)
    blocks = list(spans(*vectors.shape))
    singular = _project(found.weighted, basis, vectors)[:rank]
    # The columns are those of U * S, except for a span, whose basis is that of all the text, and
    # where the rounding of the basis lets strong directions show in much weaker ones.
    axes = None
    if build.is_span or singular.max(initial=0) >= MAX_SPREAD * singular.min(initial=np.inf):
        image = (vectors[span, :rank] for span in blocks)
        singular, kept = principal_axes(image, len(singular), rank)
        axes = np.pad(kept, [(0, width - size) for size in kept.shape])
        for span in blocks:
            vectors[span] @= axes
    _write_usage(vectors[:, : len(singular)], sums, build.folder)

    padding = 0, width - len(singular)
    factors = np.pad(singular ** (EXPONENT - 1), padding)
    mean = _mean(lambda span: _unit(vectors[span], factors), blocks, sums)
    _unit(vectors, mean=mean)
    if not build.settings.signed and len(singular):
        leading = Quantized(basis.cells[:, :width], basis.scales)
        column_factors = np.pad(singular**EXPONENT, padding)

        def column_vectors(columns: I32) -> F32:
            rows = leading.rows(weighting.numbers[columns])
            return _unit(rows if axes is None else rows @ axes, column_factors)

        _add_own_columns(vectors, column_vectors, sums, build.settings)
    scaled_axes = np.diag(factors) if axes is None else axes * factors
    return vectors, Reduction(weighting, basis, scaled_axes, mean)


def _project(weighted: Iterable[Cells], basis: Quantized, out: F32) -> F32:
    """Multiplies the matrix by the basis's first columns. Returns the product's column lengths."""
    width, squares, done = out.shape[1], np.zeros(out.shape[1]), 0
    for image in ordered_map(lambda block: multiply(block, basis, width), weighted):
        out[done : (done := done + len(image))] = image
        squares += np.einsum("ij,ij->j", image, image)
    return np.sqrt(squares).astype(np.float32)


def _write_usage(image: F32, sums: Sums, folder: Path) -> None:
    """The start of each frequent word's row of U * S, which drift compares.

    The steps that make good vectors stress fine directions and spelling, which hide a change.
    """
    usage = normalize(image[sums.order[: compared_words(sums.counts)], :USAGE_RANK])
    save_array(folder / "usage.npy", np.rint(127 * usage).astype(np.int8))


def _mean(rows: Callable[[slice], F32], blocks: list[slice], sums: Sums) -> F32:
    # Frequent words have the surer vectors, so they weigh more in the mean.
    weights = np.sqrt(sums.counts, dtype=np.float32)
    totals = list(ordered_map(lambda span: weights[span] @ rows(span), blocks))
    # With the + 1, words that all point one way are not centred to nothing.
    mean: F32 = (np.sum(totals, 0, np.float64) / (weights.sum() + 1)).astype(np.float32)
    return mean


def _unit(vectors: F32, factors: F32 | float = 1, mean: F32 | float = 0) -> F32:
    """Makes each row `row * factors - mean` at length 1, in place. Rows of zeros stay zero."""
    _rescale(vectors, *(np.full(vectors.shape[1], each, np.float32) for each in (factors, mean)))
    return vectors


@float_kernel
def _rescale(vectors: F32, factors: F32, mean: F32) -> None:
    width = len(mean)
    for row in range(len(vectors) // max(width, 1)):
        vector, before, after = vectors[row * width :], np.float32(0), np.float32(1e-30)
        for k in range(width):
            before += vector[k] * vector[k]
            vector[k] = vector[k] * factors[k] - mean[k]
            after += vector[k] * vector[k]
        scale = np.float32(before > 0) / np.sqrt(after)
        for k in range(width):
            vector[k] *= scale


def _add_own_columns(
    vectors: F32, vectors_of: Callable[[I32], F32], sums: Sums, settings: Settings
) -> None:
    """A word is also a context. Its column brings it nearer to the words that it stands beside."""
    columns = index_vectors(settings, sums.words)[0][:, 0]
    # Words share columns, so each gets about as much of its column as is its own.
    totals = sums.column_totals[columns]
    own = 2.0 * sum(settings.weights[settings.directed :]) * sums.counts
    shares = OWN_COLUMN_WEIGHT * (np.minimum(own, totals) / np.maximum(totals, 1)).astype("f4")
    blocks = list(spans(*vectors.shape))
    mean = _mean(lambda span: vectors_of(columns[span]), blocks, sums)

    def add(span: slice) -> None:
        vectors[span] += shares[span, None] * _unit(vectors_of(columns[span]), mean=mean)
        _unit(vectors[span])

    list(ordered_map(add, blocks))
