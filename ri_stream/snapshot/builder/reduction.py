"""From weighted rows to short vectors: the projection, centring, and each word's own column."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ri_stream.native.arrays import F32, I8, I64
from ri_stream.native.kernel import float_kernel
from ri_stream.parallel import ordered_map
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.spool import Sums
from ri_stream.snapshot.builder.subspace import FoundSubspace
from ri_stream.snapshot.format.files import SnapshotFiles, save_array
from ri_stream.snapshot.format.projection import Reduction
from ri_stream.snapshot.linalg.dense import (
    column_lengths,
    for_each,
    normalize,
    padded,
    scratch_zeros,
    spans,
)
from ri_stream.snapshot.linalg.panels import Panels
from ri_stream.snapshot.linalg.products import Quantized, add_product
from ri_stream.snapshot.linalg.svd import principal_axes
from ri_stream.sums.settings import Settings
from ri_stream.sums.vectors import index_vectors

EXPONENT = 0.35  # a word's vector is its row of U * S**EXPONENT
OWN_COLUMN_WEIGHT = 0.4  # of a word's vector as a context, in its vector as a word
USAGE_RANK = 100  # the directions that drift compares
MAX_SPREAD = 20  # of the strongest direction over the weakest; in a large text it is about 10
CELLS_AT_ONCE = 1 << 18


class Fit(NamedTuple):
    """What all words decide together. With it, the vectors of a few words can be made alone."""

    singular: F32  # the singular values
    axes: F32  # from the basis to the singular vectors; empty if they are the same
    mean: F32  # of the words' unit vectors
    column_mean: F32  # of the unit vectors of their columns

    @classmethod
    def of(cls, files: SnapshotFiles) -> Self:
        return cls(*(files.array(f"fit_{name}") for name in cls._fields))

    def save(self, folder: Path) -> None:
        for name, array in self._asdict().items():
            save_array(folder / f"fit_{name}.npy", array)

    def turned(self, rows: F32) -> F32:
        """A copy of some rows, in the coordinates of the singular vectors."""
        return rows @ self.axes if self.axes.size else rows.copy()

    def factors(self, exponent: float) -> F32:
        """A power of the singular values, padded with zeros."""
        factors = np.zeros_like(self.mean)
        factors[: len(self.singular)] = self.singular**exponent
        return factors

    def reduction(self, found: FoundSubspace, rotation: F32) -> Reduction:
        """With the rotation in the axes, live words and phrases land in the same space."""
        factors = self.factors(EXPONENT - 1)
        axes = self.axes * factors if self.axes.size else np.diag(factors)
        return Reduction(
            found.weighting, found.subspace.basis, axes @ rotation, self.mean @ rotation
        )


class Reduced(NamedTuple):
    vectors: F32  # of length 1, in the SVD's own coordinates, and padded with zeros
    # The start of each frequent word's row of U * S, which drift compares. The steps that make
    # good vectors stress fine directions and spelling, which hide a change.
    usage: I8
    fit: Fit


def reduce_sums(
    sums: Sums, found: FoundSubspace, rank: int, compared: I64, fit: Fit | None, build: Build
) -> Reduced:
    """`compared` are the rows whose usage is wanted. Without a fit, `sums` must have all words."""
    build.progress("Projecting", 0, None)
    width = min(padded(rank), found.subspace.basis.width)
    vectors = scratch_zeros(build.scratch, len(sums.words), width)
    lengths = _project(sums, found, vectors)[:rank]
    columns = _OwnColumns(sums, found, width, build.settings)
    fit = fit or _fit(vectors, lengths, columns, sums, build)

    usage = np.empty((len(compared), min(USAGE_RANK, len(fit.singular))), np.int8)
    for span in spans(len(compared), width):
        leading = fit.turned(vectors[compared[span]])[:, : usage.shape[1]]
        usage[span] = np.rint(127 * normalize(leading))

    factors = fit.factors(EXPONENT - 1)

    def finish(span: slice) -> None:
        block = _unit(fit.turned(vectors[span]), factors)
        _centre(block, fit.mean)
        if columns.are_used:
            columns.add_to(block, span, fit)
        vectors[span] = block

    for_each(finish, spans(*vectors.shape))
    return Reduced(vectors, usage, fit)


def _project(sums: Sums, found: FoundSubspace, out: F32) -> F32:
    """Adds the weighted rows times the basis's first columns to zeros. Returns their lengths."""
    basis = found.subspace.basis
    width = out.shape[1]

    def weigh_and_project(span: slice) -> None:
        block = found.weighting.apply(sums.matrix.part(span))
        add_product(block, basis, out[span], width)

    if found.weighted is None:
        for_each(weigh_and_project, sums.matrix.spans(CELLS_AT_ONCE))
    else:
        Panels.of(basis, width).add_product(found.weighted.cells, out)
    blocks = (out[span] for span in spans(*out.shape))
    return column_lengths(blocks, width).astype(np.float32)


class _OwnColumns:
    """A word is also a context. Its column brings it nearer to the words that it stands beside."""

    def __init__(self, sums: Sums, found: FoundSubspace, width: int, settings: Settings) -> None:
        basis = found.subspace.basis
        self.are_used = not settings.signed and width > 0
        self._leading = Quantized(basis.cells[:, :width], basis.scales)
        all_columns, _ = index_vectors(settings, sums.words)
        columns = all_columns[:, 0]
        self._basis_rows = found.weighting.numbers[columns]
        # Words share columns, so each gets about as much of its column as is its own.
        totals = sums.column_totals[columns]
        added_by_each_use = 2.0 * sum(settings.weights[settings.directed :])
        own_totals = np.minimum(added_by_each_use * sums.counts, totals)
        own_shares = (own_totals / np.maximum(totals, 1)).astype(np.float32)
        self._weights = OWN_COLUMN_WEIGHT * own_shares

    def vectors(self, words: slice, fit: Fit) -> F32:
        rows = self._leading.rows(self._basis_rows[words])
        return _unit(fit.turned(rows), fit.factors(EXPONENT))

    def add_to(self, vectors: F32, words: slice, fit: Fit) -> None:
        as_contexts = self.vectors(words, fit)
        _centre(as_contexts, fit.column_mean)
        as_contexts *= self._weights[words, None]
        vectors += as_contexts
        _unit(vectors, np.ones_like(fit.mean))


def _fit(image: F32, lengths: F32, columns: _OwnColumns, sums: Sums, build: Build) -> Fit:
    """`image` has the projected rows of all words, and `lengths` are its first columns'."""
    zeros = np.zeros(image.shape[1], np.float32)
    fit = Fit(lengths, axes=np.empty(0, np.float32), mean=zeros, column_mean=zeros)
    # The columns are those of U * S, except for a span, whose basis is that of all the text, and
    # where the rounding of the basis lets strong directions show in much weaker ones.
    is_spread = lengths.max(initial=0) >= MAX_SPREAD * lengths.min(initial=np.inf)
    if build.is_span or is_spread:
        singular, axes = _principal_axes(image, len(lengths))
        fit = fit._replace(singular=singular, axes=axes)

    factors = fit.factors(EXPONENT - 1)
    mean = _mean(lambda span: _unit(fit.turned(image[span]), factors), image.shape, sums)
    column_mean = zeros
    if columns.are_used:
        column_mean = _mean(lambda span: columns.vectors(span, fit), image.shape, sums)
    return fit._replace(mean=mean, column_mean=column_mean)


def _principal_axes(image: F32, rank: int) -> tuple[F32, F32]:
    """The singular values of the first columns, and their axes in a square matrix."""
    blocks = (image[span, :rank] for span in spans(*image.shape))
    singular, kept = principal_axes(blocks, rank, rank)
    width = image.shape[1]
    axes = np.zeros((width, width), np.float32)
    axes[:rank, : len(singular)] = kept
    return singular, axes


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
