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
        signed, has_caps = Settings(**files.info.settings).signed, files.info.format > 1
        weighting = Weighting(files.array("column_totals"), signed, has_caps)
        if files.has("subspace.npy"):
            subspace = Quantized(files.array("subspace"), files.array("subspace_scales"))
            return cls(weighting, subspace, files.array("axes"), files.array("mean"))
        # Format 1 has the product of the two, whose columns are orthogonal.
        basis = files.array("basis")
        lengths = np.maximum(np.sqrt(np.einsum("ij,ij->j", basis, basis)), np.float32(1e-30))
        blocks = (basis[span] / lengths for span in spans(*basis.shape))
        subspace = Quantized.of_blocks(blocks, *basis.shape)
        return cls(weighting, subspace, np.diag(lengths), files.array("mean"))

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
        return cls(files.info.dimensions, Reduction.of(files) if files.info.rank else None)

    def place(self, starts: I64, columns: I32, values: NDArray[Any]) -> F32:
        """A unit vector for each compressed row of sums. Zero for one without a telling context."""
        kinds = np.int64, np.int32, np.float32
        block = Cells._make(map(np.ascontiguousarray, (starts, columns, values), kinds))
        if (reduction := self.reduction) is None:
            return normalize(SparseMatrix(block, self.dimensions).dense(np.arange(len(starts) - 1)))
        image = multiply(reduction.weighting.apply(block), reduction.subspace, len(reduction.axes))
        vectors = normalize(image @ reduction.axes)
        return normalize((vectors - reduction.mean) * vectors.any(axis=1, keepdims=True))
