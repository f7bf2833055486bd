"""Corrects a table so that each passage moves toward the passages around it.

A short text names only a little of its subject. Its nearest texts supply the rest, and the
regression hands that on to its terms, so that texts which were never seen gain too.
"""

import numpy as np

from ri_stream.native.arrays import F32, I32
from ri_stream.native.kernel import kernel
from ri_stream.native.ops import get, put
from ri_stream.parallel import ordered_map
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.texts.ridge import ridge
from ri_stream.snapshot.builder.texts.sample import PassageSample, features
from ri_stream.snapshot.linalg.dense import normalize
from ri_stream.snapshot.linalg.sparse import Quantized, multiply
from ri_stream.sums.cells import Cells

NEIGHBOURS = 10
HOPS = 2
# Neighbours are found in the leading dimensions, which is faster and finds as good ones.
SEARCH_DIMENSIONS = 128
ROWS_AT_ONCE = 256
# In a small sample the nearest passages are about other things. This many make it move half as far.
HALF_EFFECT_PASSAGES = 2_000
MIN_PASSAGES = 200
# A document of this many tokens moves half of the way. A longer one says enough by itself.
HALF_WAY_TOKENS = 50
PENALTY = 3.0
STEPS = 5


def smoothing_corrections(sample: PassageSample, sums: F32, build: Build) -> Quantized:
    """A row to add for each column of the sample. `sums` has its strongest dimensions first."""
    if len(sample) < MIN_PASSAGES:
        return Quantized.of(np.zeros((sample.counts.width, sums.shape[1]), np.float32))
    build.progress("Comparing the documents", 0, None)
    vectors = normalize(sums)
    graph = _neighbour_graph(normalize(sums[:, :SEARCH_DIMENSIONS]))
    surroundings = vectors
    for _ in range(HOPS):
        surroundings = multiply(graph, Quantized.of(surroundings), sums.shape[1])

    matrix, feature_lengths = features(sample, len(sample))
    shares = HALF_WAY_TOKENS / (HALF_WAY_TOKENS + sample.document_lengths)
    shares *= len(sample) ** 2 / (len(sample) ** 2 + HALF_EFFECT_PASSAGES**2)
    # A passage's sum is its row of the regression times the length that this had.
    scales = shares * np.linalg.norm(sums, axis=1) / np.maximum(feature_lengths, 1e-9)
    targets = normalize(surroundings) - vectors
    targets *= scales[:, None]
    corrections = ridge(matrix, targets, PENALTY, STEPS, build.scratch)
    corrections *= sample.weights[:, None]
    return Quantized.of(corrections)


def _neighbour_graph(vectors: F32) -> Cells:
    """A row for each vector, with a 1 for each of its nearest others."""

    def nearest(start: int) -> I32:
        cosines = vectors[start : start + ROWS_AT_ONCE] @ vectors.T
        np.fill_diagonal(cosines[:, start:], -np.inf)
        columns = np.zeros((len(cosines), NEIGHBOURS), np.int32)
        _find_highest(cosines, len(vectors), np.empty(NEIGHBOURS, np.float32), columns)
        return columns

    columns = np.concatenate(list(ordered_map(nearest, range(0, len(vectors), ROWS_AT_ONCE))))
    starts = np.arange(len(vectors) + 1) * NEIGHBOURS
    return Cells(starts, columns.ravel(), np.ones(columns.size, np.float32))


@kernel
def _find_highest(scores: F32, width: int, best: F32, out: I32) -> None:
    """The columns of each row's highest scores, as many as `best` has room for."""
    count = len(best)
    for row in range(len(scores) // width):
        values = scores[row * width :]
        columns = out[row * count :]
        best[:] = -np.inf
        lowest = best[0]
        for column in range(width):
            if values[column] > lowest:
                place = count - 1
                while place and best[place - 1] < values[column]:
                    best[place] = best[place - 1]
                    put(columns, place, get(columns, place - 1))
                    place -= 1
                best[place] = values[column]
                put(columns, place, column)
                lowest = best[count - 1]
