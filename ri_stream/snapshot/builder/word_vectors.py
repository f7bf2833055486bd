"""Makes the vectors of the words that need new ones: the SVD, spelling, and the rotation."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ri_stream.native.arrays import F32, I8, I64
from ri_stream.parallel import ordered_map
from ri_stream.snapshot.builder import subwords
from ri_stream.snapshot.builder.alignment import Alignment, TableReference, VectorTable, align
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.reduction import Fit, reduce_sums
from ri_stream.snapshot.builder.reference import WORD_ANCHORS, write_anchors
from ri_stream.snapshot.builder.reuse import WORD_COUNTS, Reuse, is_worth_reusing, word_reuse
from ri_stream.snapshot.builder.spool import Sums
from ri_stream.snapshot.builder.subspace import find_subspace
from ri_stream.snapshot.contexts import compared_words
from ri_stream.snapshot.format.files import SnapshotFiles, save_array, write_array
from ri_stream.snapshot.format.projection import Projection
from ri_stream.snapshot.linalg.dense import spans
from ri_stream.snapshot.linalg.products import Quantized


@dataclass(frozen=True)
class FreshVectors:
    reuse: Reuse  # in the order of the sums
    rows: Callable[[I64], F32]  # in the space, for some places in `reuse.fresh`; of any length
    projection: Projection
    why_incomparable: str | None = None
    staleness: float = 0.0


def raw_vectors(sums: Sums, build: Build) -> FreshVectors:
    """Without an SVD, the vectors are the sums."""
    projection = Projection(build.settings.dimensions, None)
    return FreshVectors(Reuse.nothing(sums.counts), sums.matrix.dense, projection)


def reduced_vectors(
    sums: Sums,
    rank: int,
    reference: TableReference,
    rare_words: set[str],
    reusable: SnapshotFiles | None,
    build: Build,
) -> FreshVectors:
    """Also writes what places other rows in the space, and what the next snapshot continues."""
    found = find_subspace(sums, rank, build)
    reuse = Reuse.nothing(sums.counts)
    if reusable and found.is_inherited:
        reuse = word_reuse(sums, reusable)
    earlier = reuse.earlier
    # What only reuse needs is left out of a snapshot that will not be reused.
    reuse_folder = build.folder if is_worth_reusing(sums, build) else build.scratch

    compared = sums.order[: compared_words(sums.counts)]
    fresh_sums = sums.take(reuse.fresh, build.scratch)
    earlier_fit = Fit.of(earlier) if earlier else None
    vectors, usage, fit = reduce_sums(
        fresh_sums, found, rank, reuse.fresh_among(compared), earlier_fit, build
    )
    found = dataclasses.replace(found, weighted=None)  # frees its scratch files
    save_array(build.folder / "usage.npy", reuse.merged(compared, usage, "usage"))

    settings = build.settings
    if build.options.subwords and settings.has_spelling and not settings.signed:
        build.progress("Blending subwords", 0, None)
        unblended = _write_unblended(vectors, reuse, reuse_folder)
        subwords.blend(sums.words, sums.counts, unblended, reuse.fresh, vectors, build.scratch)

    if earlier:
        alignment = Alignment(
            rotation=earlier.array("fit_rotation")[:rank],
            is_fitted=True,
            anchors=reference.anchors,
            why_incomparable=None,
        )
    else:
        table = VectorTable(sums.words, sums.order, lambda at: vectors[at, :rank], rare_words)
        alignment = align(table, reference, rank, build.is_catching_up)
    # The vectors are padded with zeros.
    rotation = np.zeros((vectors.shape[1], rank), np.float32)
    rotation[:rank] = alignment.rotation

    reduction = fit.reduction(found, rotation)
    reduction.save(build.folder)
    write_anchors(build.folder, WORD_ANCHORS, alignment.anchors)
    save_array(build.folder / "subspace_totals.npy", found.subspace.seen_totals)
    fit.save(reuse_folder)
    save_array(reuse_folder / "fit_rotation.npy", rotation)
    save_array(reuse_folder / f"{WORD_COUNTS}.npy", reuse.vector_counts[sums.order])

    # A first snapshot has nothing to be fitted to, and saves the product.
    is_identity = not alignment.is_fitted and len(rotation) >= rank

    def rows(places: I64) -> F32:
        return vectors[places, :rank] if is_identity else vectors[places] @ rotation

    projection = Projection(rank, reduction)
    staleness = found.subspace.staleness
    return FreshVectors(reuse, rows, projection, alignment.why_incomparable, staleness)


def _write_unblended(fresh: F32, reuse: Reuse, folder: Path) -> Quantized:
    """Every word's vector from contexts alone, in the order of the sums."""
    shape = len(reuse.is_fresh), fresh.shape[1]
    reuse = reuse.in_same_order()
    scales = np.empty(shape[0], np.float32)

    def block(span: slice) -> I8:
        rounded = Quantized.of(fresh[reuse.fresh_among(span)])
        scales[span] = reuse.merged(span, rounded.scales, "unblended_scales")
        return reuse.merged(span, rounded.cells, "unblended")

    write_array(folder / "unblended.npy", shape, np.int8, ordered_map(block, spans(*shape)))
    save_array(folder / "unblended_scales.npy", scales)
    return Quantized(np.asarray(np.load(folder / "unblended.npy", mmap_mode="r")), scales)
