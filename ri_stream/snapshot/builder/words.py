"""Writes a snapshot's word vectors, real-valued and thresholded, the most frequent word first."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ri_stream.native.arrays import F32, I64
from ri_stream.parallel import ordered_map
from ri_stream.snapshot.builder import subwords
from ri_stream.snapshot.builder.alignment import fit_rotation, median_cosine, positions
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.reduction import reduce_sums
from ri_stream.snapshot.builder.spool import Sums
from ri_stream.snapshot.builder.subspace import COLD_PASSES, find_subspace
from ri_stream.snapshot.format import ternary
from ri_stream.snapshot.format.files import save_array, write_array
from ri_stream.snapshot.format.projection import Projection
from ri_stream.snapshot.linalg.dense import normalize, spans
from ri_stream.snapshot.linalg.prefilter import Prefilter

REDUCED_DENSITY = 0.55


@dataclass(frozen=True)
class WordsInfo:
    projection: Projection
    thresholded_dimensions: int
    density: float
    shared: int  # the reference's words that this snapshot has too
    median_cosine: float | None  # of those words with their earlier vectors
    passes: int
    staleness: float


def write_word_vectors(sums: Sums, build: Build) -> WordsInfo:
    folder, settings, order = build.folder, build.settings, sums.order
    lines = "\n".join(map(sums.words.__getitem__, order.tolist())) + "\n"
    (folder / "words.txt").write_bytes(lines.encode())
    save_array(folder / "counts.npy", sums.counts[order])
    shared, earlier = _shared_words(sums.words, build)

    rank = build.options.rank_for(settings)
    width = rank or settings.dimensions
    rows: Callable[[I64], F32] = sums.matrix.dense
    reduction, passes, staleness = None, COLD_PASSES, 0.0
    if rank:
        found = find_subspace(sums, rank, build)
        passes, staleness = found.passes, found.subspace.staleness
        vectors, reduction = reduce_sums(sums, found, rank, build)
        del found  # frees the weighted matrix's scratch files
        if build.options.subwords and settings.has_spelling and not settings.signed:
            build.progress("Blending subwords", 0, None)
            subwords.blend(sums.words, sums.counts, vectors, build.scratch)
        rotation = np.zeros((vectors.shape[1], rank), np.float32)
        rotation[:rank] = fit_rotation(normalize(vectors[shared, :rank]), earlier, rank)
        # With the rotation in the axes, live words and phrases land in the same space.
        axes, mean = reduction.axes @ rotation, reduction.mean @ rotation
        reduction = dataclasses.replace(reduction, axes=axes, mean=mean)
        reduction.save(folder)

        def rows(indexes: I64) -> F32:
            is_unrotated = not len(shared) and vectors.shape[1] >= rank
            return vectors[indexes, :rank] if is_unrotated else vectors[indexes] @ rotation

    build.progress("Writing the vectors", 0, None)
    blocks = (order[span] for span in spans(len(order), width))
    real = ordered_map(lambda indexes: normalize(rows(indexes)), blocks)
    write_array(folder / "vectors.npy", (len(order), width), np.float32, real)
    density = build.options.density or (REDUCED_DENSITY if rank else 1.0)
    thresholded_width = _write_compact_copies(rank, density, build)
    cosine = median_cosine(rows(shared), earlier)
    projection = Projection(width, reduction)
    return WordsInfo(projection, thresholded_width, density, len(shared), cosine, passes, staleness)


def _shared_words(words: list[str], build: Build) -> tuple[I64, F32]:
    """Where the reference's words are among these, and the vectors that they had."""
    if not build.predecessor:
        return np.empty(0, np.int64), np.empty((0, 0), np.float32)
    anchors = build.predecessor.reference.words
    at = positions(anchors.names, words)
    return at[at >= 0], anchors.vectors[at >= 0]


def _write_compact_copies(rank: int | None, density: float, build: Build) -> int:
    """Writes the vectors at four and at two bits a cell. Returns the width of the latter."""
    folder, stored = build.folder, np.load(build.folder / "vectors.npy", mmap_mode="r")
    blocks = [np.asarray(stored[span]) for span in spans(*stored.shape)]
    Prefilter.of(stored).save(folder)

    rotation = None
    if rank:
        space = build.predecessor and build.predecessor.reference.space
        if space and space.rank == rank:
            rotation = np.frombuffer(space.rotation, np.float32).reshape(rank, -1)
        else:
            rotation = ternary.random_rotation(rank, build.settings.seed)
        save_array(folder / "rotation.npy", rotation)

    def thresholded(block: F32) -> I64:
        return ternary.pack(block if rotation is None else block @ rotation, density)

    planes = np.concatenate(list(ordered_map(thresholded, blocks)), axis=2)
    save_array(folder / "thresholded.npy", planes)
    return int((stored if rotation is None else rotation).shape[1])
