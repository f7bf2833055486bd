"""From rows of an index to vectors in a snapshot's space, for live words, phrases and spans."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F32, I32, I64
from ri_stream.snapshot.format.files import SnapshotFiles, save_array
from ri_stream.snapshot.linalg.dense import normalize, spans
from ri_stream.snapshot.linalg.sparse import Quantized, SparseMatrix, multiply
from ri_stream.snapshot.weighting import Weighting
from ri_stream.sums.cells import Cells
from ri_stream.sums.settings import Settings


@dataclass(frozen=True)
class Reduction:
    """A weighted row, times the subspace's first columns and the axes, at length 1, less `mean`."""

    weighting: Weighting
    subspace: Quantized
    axes: F32
    mean: F32

    @classmethod
    def of(cls, files: SnapshotFiles) -> Self:
        settings = Settings(**files.info.settings)
        is_capped = files.info.format > 1
        weighting = Weighting(files.array("column_totals"), settings.signed, is_capped)
        if files.has("subspace.npy"):
            subspace = Quantized(files.array("subspace"), files.array("subspace_scales"))
            axes = files.array("axes")
        else:
            subspace, axes = _factors(files.array("basis"))
        return cls(weighting, subspace, axes, files.array("mean"))

    def apply(self, block: Cells) -> F32:
        """A unit vector for each row of sums."""
        weighted = self.weighting.apply(block)
        image = multiply(weighted, self.subspace, len(self.axes))
        vectors = normalize(image @ self.axes)
        has_vector = vectors.any(axis=1)
        vectors[has_vector] -= self.mean
        return normalize(vectors)

    def save(self, folder: Path) -> None:
        save_array(folder / "column_totals.npy", self.weighting.column_totals)
        save_array(folder / "subspace.npy", self.subspace.cells)
        save_array(folder / "subspace_scales.npy", self.subspace.scales)
        save_array(folder / "axes.npy", self.axes)
        save_array(folder / "mean.npy", self.mean)


@dataclass(frozen=True)
class Projection:
    dimensions: int
    reduction: Reduction | None  # None without an SVD

    @classmethod
    def of(cls, files: SnapshotFiles) -> Self:
        reduction = Reduction.of(files) if files.info.rank else None
        return cls(files.info.dimensions, reduction)

    def place(self, starts: I64, columns: I32, values: NDArray[Any]) -> F32:
        """A unit vector for each compressed row of sums. Zero for one without a telling context."""
        block = Cells(
            np.ascontiguousarray(starts, np.int64),
            np.ascontiguousarray(columns, np.int32),
            np.ascontiguousarray(values, np.float32),
        )
        if self.reduction is not None:
            return self.reduction.apply(block)
        matrix = SparseMatrix(block, self.dimensions)
        return normalize(matrix.dense(np.arange(matrix.height)))


def _factors(basis: F32) -> tuple[Quantized, F32]:
    """Format 1 stored the product of the subspace and the axes. Its columns are orthogonal."""
    squares = np.einsum("ij,ij->j", basis, basis)
    lengths = np.maximum(np.sqrt(squares), np.float32(1e-30))
    blocks = (basis[span] / lengths for span in spans(*basis.shape))
    return Quantized.of_blocks(blocks, *basis.shape), np.diag(lengths)
