"""Groups vectors by k-means."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F32, I64
from ri_stream.progress import Progress
from ri_stream.snapshot.linalg.dense import normalize, spans
from ri_stream.snapshot.linalg.kmeans import assign, fit_centres, group_sums, refit_centres
from ri_stream.snapshot.reader import Snapshot

MAX_POINTS = 10_000  # the words or documents that the groups are fitted to
NO_GROUP = -1


@dataclass(frozen=True)
class Clustering:
    """The groups are labelled from 0, the largest first."""

    labels: NDArray[np.int16]  # for each point, or NO_GROUP
    cosines: F32  # of each point with its group's mean
    # For each group.
    sizes: I64
    sums: F32
    centre_numbers: list[int]  # which of the given centres it has. A centre may get no point

    def __len__(self) -> int:
        return len(self.sizes)

    def scores(self, label: int) -> F32:
        """How typical each point is of a group. It is minus infinity for those of the others."""
        return np.where(self.labels == label, self.cosines, np.float32(-np.inf))


def cluster(points: F32, rows: I64, centres: F32, progress: Progress) -> Clustering:
    """Assigns these rows of the points to their nearest centres."""
    nearest = np.full(len(points), NO_GROUP, np.int64)
    for span in spans(len(rows), max(points.shape[1], len(centres))):
        progress("Assigning", span.start, len(rows))
        nearest[rows[span]] = assign(points[rows[span]], centres)
    sizes = np.bincount(nearest[nearest != NO_GROUP], minlength=len(centres))
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    sums = group_sums(points, nearest, len(centres))[order]

    # The last entry is the one that NO_GROUP looks up.
    label_of_centre = np.full(len(centres) + 1, NO_GROUP, np.int16)
    label_of_centre[order] = np.arange(len(order))
    labels = label_of_centre[nearest]

    cosines = np.zeros(len(points), np.float32)
    if len(order):
        means = normalize(sums)
        for span in spans(*points.shape):
            cosines[span] = np.einsum("ij,ij->i", points[span], means[labels[span]])
    return Clustering(labels, cosines, sizes[order], sums, order.tolist())


def word_points(snapshot: Snapshot) -> F32:
    """The most frequent words' vectors, without what they all have in common."""
    points = snapshot.unit_rows(slice(MAX_POINTS))
    return normalize(points - points.mean(axis=0)) if len(points) > 1 else points


def centres_of(points: F32, earlier: F32 | None, k: int, progress: Progress) -> F32:
    """The fit starts from the `earlier` centres, if there are any."""
    if earlier is None:
        return fit_centres(points, k, progress)
    return refit_centres(points, earlier, k, progress)


def document_centres(
    vectors: F32, rows: I64, earlier: F32 | None, k: int, progress: Progress
) -> F32:
    """As `centres_of`, for a sample of these rows in their leading directions."""
    size = min(len(rows), MAX_POINTS)
    sample = vectors[np.sort(np.random.default_rng(0).choice(rows, size, replace=False))]
    # k topics lie in the k leading directions of exact LSI, and in the 2k of a sketch.
    _, directions = np.linalg.eigh(sample.T @ sample)
    leading = directions[:, ::-1][:, : 2 * k]
    if earlier is not None:
        earlier = normalize(earlier @ leading)
    centres: F32 = centres_of(normalize(sample @ leading), earlier, k, progress) @ leading.T
    return centres
