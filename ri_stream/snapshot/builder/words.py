"""Writes a snapshot's word vectors, real-valued and thresholded, the most frequent word first."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from ri_stream.native.arrays import F32, I64
from ri_stream.parallel import ordered_map
from ri_stream.snapshot.builder import subwords
from ri_stream.snapshot.builder.alignment import (
    NamedVectors,
    TableReference,
    VectorTable,
    align,
    median_cosine,
)
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.reduction import reduce_sums
from ri_stream.snapshot.builder.reference import WORD_ANCHORS, write_anchors
from ri_stream.snapshot.builder.spool import Sums
from ri_stream.snapshot.builder.subspace import find_subspace
from ri_stream.snapshot.format import ternary
from ri_stream.snapshot.format.files import save_array, write_array
from ri_stream.snapshot.format.projection import Projection
from ri_stream.snapshot.linalg.dense import normalize, spans
from ri_stream.snapshot.linalg.prefilter import Prefilter
from ri_stream.store.state import State

REDUCED_DENSITY = 0.55


@dataclass(frozen=True)
class WordsInfo:
    projection: Projection
    thresholded_dimensions: int
    density: float
    shared: int  # the frequent words of the snapshot before that this one has too
    median_cosine: float | None  # of those words with their earlier vectors
    why_incomparable: str | None
    staleness: float


@dataclass(frozen=True)
class _Vectors:
    """The words' vectors in the coordinates of the space, and how they were made."""

    table: VectorTable
    projection: Projection
    why_incomparable: str | None = None
    staleness: float = 0.0


def rare_anchor_words(state: State, sums: Sums, build: Build) -> set[str]:
    """The words of the reference that are below the minimum count, and still in the index."""
    reference = _reference(build)
    names = reference.anchors.names or reference.latest.names
    missing = sorted(set(names).difference(sums.words))
    counts = state.counts_of(missing)
    return {word for word, count in zip(missing, counts, strict=True) if count > 0}


def write_word_vectors(sums: Sums, rare_words: set[str], build: Build) -> WordsInfo:
    _write_vocabulary(sums, build)
    rank = build.options.rank_for(build.settings)
    if rank:
        made = _reduced_vectors(sums, rare_words, rank, build)
    else:
        table = VectorTable(sums.words, sums.order, sums.matrix.dense)
        made = _Vectors(table, Projection(build.settings.dimensions, None))

    build.progress("Writing the vectors", 0, None)
    _write_unit_vectors(made.table, made.projection.dimensions, build)
    density = build.options.density or (REDUCED_DENSITY if rank else 1.0)
    thresholded_dimensions = _write_compact_copies(rank, density, build)
    earlier, shared_vectors = made.table.shared_with(_reference(build).latest)
    return WordsInfo(
        projection=made.projection,
        thresholded_dimensions=thresholded_dimensions,
        density=density,
        shared=len(earlier.names),
        median_cosine=median_cosine(shared_vectors, earlier.vectors),
        why_incomparable=made.why_incomparable,
        staleness=made.staleness,
    )


def _write_vocabulary(sums: Sums, build: Build) -> None:
    words = [sums.words[at] for at in sums.order.tolist()]
    lines = "\n".join(words) + "\n"
    (build.folder / "words.txt").write_bytes(lines.encode())
    save_array(build.folder / "counts.npy", sums.counts[sums.order])


def _reference(build: Build) -> TableReference:
    if build.predecessor is None:
        return TableReference.empty()
    reference = build.predecessor.reference.words
    if build.is_span:
        # A span is compared with the present snapshot, and no later one continues it.
        return TableReference(NamedVectors.empty(), reference.latest)
    return reference


def _reduced_vectors(sums: Sums, rare_words: set[str], rank: int, build: Build) -> _Vectors:
    """Takes the SVD, blends in spelling, and rotates the result into the space."""
    found = find_subspace(sums, rank, build)
    staleness = found.subspace.staleness
    padded, reduction = reduce_sums(sums, found, rank, build)
    del found  # frees the weighted matrix's scratch files
    settings = build.settings
    if build.options.subwords and settings.has_spelling and not settings.signed:
        build.progress("Blending subwords", 0, None)
        subwords.blend(sums.words, sums.counts, padded, build.scratch)

    unrotated = VectorTable(
        sums.words, sums.order, lambda indexes: padded[indexes, :rank], rare_words
    )
    alignment = align(unrotated, _reference(build), rank, build.is_catching_up)
    write_anchors(build.folder, WORD_ANCHORS, alignment.anchors)
    rotation = np.zeros((padded.shape[1], rank), np.float32)
    rotation[:rank] = alignment.rotation
    # With the rotation in the axes, live words and phrases land in the same space.
    axes = reduction.axes @ rotation
    mean = reduction.mean @ rotation
    reduction = dataclasses.replace(reduction, axes=axes, mean=mean)
    reduction.save(build.folder)

    table = unrotated
    if alignment.is_fitted or padded.shape[1] < rank:
        table = VectorTable(sums.words, sums.order, lambda indexes: padded[indexes] @ rotation)
    projection = Projection(rank, reduction)
    return _Vectors(table, projection, alignment.why_incomparable, staleness)


def _write_unit_vectors(table: VectorTable, dimensions: int, build: Build) -> None:
    def unit_rows(span: slice) -> F32:
        return normalize(table.rows(table.order[span]))

    shape = len(table.order), dimensions
    blocks = ordered_map(unit_rows, spans(*shape))
    write_array(build.folder / "vectors.npy", shape, np.float32, blocks)


def _write_compact_copies(rank: int | None, density: float, build: Build) -> int:
    """Writes the vectors at four and at two bits a cell. Returns the width of the latter."""
    stored = np.load(build.folder / "vectors.npy", mmap_mode="r")
    Prefilter.of(stored).save(build.folder)

    rotation = None
    if rank:
        rotation = _thresholding_rotation(rank, build)
        save_array(build.folder / "rotation.npy", rotation)

    def thresholded(span: slice) -> I64:
        block = np.asarray(stored[span])
        if rotation is not None:
            block = block @ rotation
        return ternary.pack(block, density)

    planes = list(ordered_map(thresholded, spans(*stored.shape)))
    save_array(build.folder / "thresholded.npy", np.concatenate(planes, axis=2))
    if rotation is None:
        return int(stored.shape[1])
    return int(rotation.shape[1])


def _thresholding_rotation(rank: int, build: Build) -> F32:
    """It is part of the space, since another version of NumPy may draw another from the seed."""
    if build.predecessor:
        space = build.predecessor.reference.space
        if space.rank == rank:
            return np.frombuffer(space.rotation, np.float32).reshape(rank, -1)
    return ternary.random_rotation(rank, build.settings.seed)
