"""From sums to short vectors: weighting, the SVD, and centring."""

from pathlib import Path

import numpy as np

from ri_stream.native.arrays import F32
from ri_stream.parallel import ordered_map
from ri_stream.progress import Progress
from ri_stream.snapshot.dense import spans, unit
from ri_stream.snapshot.folder import save_array
from ri_stream.snapshot.sparse import SparseMatrix, scratch_zeros
from ri_stream.snapshot.spool import Sums
from ri_stream.snapshot.svd import randomized_svd
from ri_stream.snapshot.weighting import Weighting
from ri_stream.space.settings import Settings

EXPONENT = 0.5  # a word's vector is its row of U * S**EXPONENT


def reduce_sums(
    sums: Sums, settings: Settings, rank: int, folder: Path, scratch: Path, progress: Progress
) -> F32:
    """Unit vectors, in a scratch file. The way from a row to its vector goes into `folder`."""
    progress("Weighting", 0, None)
    weighting = Weighting(sums.column_totals, settings.signed)
    weighted = ordered_map(lambda block: weighting.apply(*block), sums.matrix.blocks())
    matrix = SparseMatrix.spool(scratch / "weighted", weighting.width, weighted)
    basis, singular = randomized_svd(matrix, rank, seed=settings.seed, progress=progress)
    basis *= singular ** (EXPONENT - 1)
    if not len(singular):
        basis = np.zeros((matrix.width, 1), np.float32)

    progress("Projecting", 0, None)
    vectors = scratch_zeros(scratch / "reduced", matrix.height, basis.shape[1])
    total, done = np.zeros(basis.shape[1]), 0
    for block in matrix.times(basis):
        vectors[done : done + len(block)] = scaled = unit(block)
        total += scaled.sum(axis=0, dtype=np.float64)
        done += len(block)
    # One more than the words, so that a lone word is not centred away.
    mean = (total / (done + 1)).astype(np.float32)
    for span in spans(*vectors.shape):
        block = vectors[span]
        block[:] = unit(block - mean) * block.any(axis=1, keepdims=True)

    save_array(folder / "column_totals.npy", sums.column_totals)
    save_array(folder / "basis.npy", basis)
    save_array(folder / "mean.npy", mean)
    return vectors
