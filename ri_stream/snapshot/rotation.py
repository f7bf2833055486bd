"""Turns vectors so that thresholding loses little."""

import numpy as np

from ri_stream.native.arrays import F32, I64


def find_rotation(vectors: F32, order: I64, density: float, seed: int) -> F32:
    width = vectors.shape[1]
    axes, _ = np.linalg.qr(np.random.default_rng(seed).standard_normal((width, width)))
    return axes.astype(np.float32)
