"""Text vectors as a transformer of scikit-learn, which must be installed to import this."""

import os
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from ri_stream.errors import InputError
from ri_stream.native.arrays import F32
from ri_stream.snapshot.reader import Snapshot


class TextVectorizer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns texts into the vectors of `Snapshot.text_vectors`. It learns nothing itself.

    `fit` chooses the snapshot, and the vectorizer then keeps it, also in a pickle. So a trained
    pipeline gives the same answers after the index has moved on, or on a machine without it.

    Args:
        path: A snapshot's directory, or an index's, meaning its newest snapshot.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = path

    def fit(self, X: object = None, y: object = None) -> Self:
        self._snapshot = Snapshot(self.path).for_texts()
        self.text_space_ = self._snapshot.text_space
        return self

    def transform(self, X: Any) -> F32:
        """A row for each text. It is zero for a missing text, or one without a known word."""
        # Iterating over a data frame would give the names of its columns.
        if getattr(X, "ndim", 1) == 2:
            if X.shape[1] != 1:
                raise InputError(f"The texts have {X.shape[1]} columns.", "Give one column.")
            X = np.asarray(X)[:, 0]
        return self._chosen_snapshot().text_vectors(X)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        dimensions = self._chosen_snapshot().text_encoder.dimensions
        return np.array([f"textvectorizer{column}" for column in range(dimensions)], object)

    def _chosen_snapshot(self) -> Snapshot:
        if not hasattr(self, "_snapshot"):
            self.fit()
        return self._snapshot

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags
