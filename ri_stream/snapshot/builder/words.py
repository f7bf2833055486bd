"""Writes a snapshot's word vectors, real-valued and thresholded, the most frequent word first."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ri_stream.native.arrays import F32, I64
from ri_stream.parallel import ordered_map
from ri_stream.snapshot.builder.alignment import (
    NamedVectors,
    TableReference,
    VectorTable,
    median_cosine,
)
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.spool import Sums
from ri_stream.snapshot.builder.word_vectors import FreshVectors, raw_vectors, reduced_vectors
from ri_stream.snapshot.format import ternary
from ri_stream.snapshot.format.files import SnapshotFiles, save_array, write_array
from ri_stream.snapshot.format.projection import Projection
from ri_stream.snapshot.linalg.dense import normalize, spans
from ri_stream.snapshot.linalg.prefilter import Prefilter
from ri_stream.store.state import State

REDUCED_DENSITY = 0.55


@dataclass(frozen=True)
class WordsInfo:
    projection: Projection
    reused: SnapshotFiles | None  # the snapshot from which vectors were copied
    thresholded_dimensions: int
    density: float
    shared: int  # the frequent words of the snapshot before that this one has too
    median_cosine: float | None  # of those words with their earlier vectors
    why_incomparable: str | None
    staleness: float


def rare_anchor_words(state: State, sums: Sums, build: Build) -> set[str]:
    """The words of the reference that are below the minimum count, and still in the index."""
    reference = _reference(build)
    names = reference.anchors.names or reference.latest.names
    missing = sorted(set(names).difference(sums.words))
    counts = state.counts_of(missing)
    return {word for word, count in zip(missing, counts, strict=True) if count > 0}


def write_word_vectors(
    sums: Sums, rare_words: set[str], reusable: SnapshotFiles | None, build: Build
) -> WordsInfo:
    words = [sums.words[at] for at in sums.order.tolist()]
    lines = "\n".join(words) + "\n"
    (build.folder / "words.txt").write_bytes(lines.encode())
    save_array(build.folder / "counts.npy", sums.counts[sums.order])

    reference = _reference(build)
    rank = build.options.rank_for(build.settings)
    rotation = None
    if rank:
        fresh = reduced_vectors(sums, rank, reference, rare_words, reusable, build)
        rotation = _thresholding_rotation(rank, build)
        save_array(build.folder / "rotation.npy", rotation)
    else:
        fresh = raw_vectors(sums, build)

    build.progress("Writing the vectors", 0, None)
    density = build.options.density or (REDUCED_DENSITY if rank else 1.0)
    stored = _write_vectors(fresh, sums.order, rotation, density, build)
    Prefilter.of(stored).save(build.folder)

    table = VectorTable(words, np.arange(len(words)), lambda rows: stored[rows])
    earlier, shared_vectors = table.shared_with(reference.latest)
    return WordsInfo(
        projection=fresh.projection,
        reused=fresh.reuse.earlier,
        thresholded_dimensions=(stored if rotation is None else rotation).shape[1],
        density=density,
        shared=len(earlier.names),
        median_cosine=median_cosine(shared_vectors, earlier.vectors),
        why_incomparable=fresh.why_incomparable,
        staleness=fresh.staleness,
    )


def _reference(build: Build) -> TableReference:
    if build.predecessor is None:
        return TableReference.empty()
    reference = build.predecessor.reference.words
    if build.is_span:
        # A span is compared with the present snapshot, and no later one continues it.
        return TableReference(NamedVectors.empty(), reference.latest)
    return reference


def _write_vectors(
    fresh: FreshVectors, order: I64, rotation: F32 | None, density: float, build: Build
) -> F32:
    """Writes the unit vectors and their thresholded copies. Returns the former, mapped."""
    reuse = fresh.reuse

    def both_kinds(span: slice) -> tuple[F32, I64]:
        words = order[span]
        vectors = normalize(fresh.rows(reuse.fresh_among(words)))
        planes = ternary.pack(vectors if rotation is None else vectors @ rotation, density)
        return reuse.merged(words, vectors, "vectors"), reuse.merged(
            words, planes, "thresholded", 2
        )

    shape = len(order), fresh.projection.dimensions
    all_planes = []

    def unit_blocks() -> Iterator[F32]:
        for vectors, planes in ordered_map(both_kinds, spans(*shape)):
            all_planes.append(planes)
            yield vectors

    write_array(build.folder / "vectors.npy", shape, np.float32, unit_blocks())
    save_array(build.folder / "thresholded.npy", np.concatenate(all_planes, axis=2))
    return np.asarray(np.load(build.folder / "vectors.npy", mmap_mode="r"))


def _thresholding_rotation(rank: int, build: Build) -> F32:
    """It is part of the space, since another version of NumPy may draw another from the seed."""
    if build.predecessor:
        space = build.predecessor.reference.space
        if space.rank == rank:
            return np.frombuffer(space.rotation, np.float32).reshape(rank, -1)
    return ternary.random_rotation(rank, build.settings.seed)
