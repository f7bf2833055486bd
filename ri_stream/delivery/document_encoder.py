"""Gives the index's documents their vectors in a snapshot's text space."""

import numpy as np

from ri_stream.native.arrays import F32
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.state import State

# With more changes than this since the snapshot, every document is taken to be newer than it.
MAX_NEWER_IDS = 200_000


class DocumentEncoder:
    """A document that is newer than the snapshot may have words that only the index knows.

    Looking those up takes many times longer than the rest, so it is done for no other document.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._point = snapshot.info.change_point
        self._newer_ids: set[bytes] | None = set()  # None stands for all

    def encode(self, state: State, tokens: dict[bytes, bytes]) -> F32:
        """A row for each id's tokens, which were read from `state`."""
        self._note_changes(state)
        encoder = self.snapshot.text_encoder
        if self._newer_ids is None:
            return encoder.encode_stored(list(tokens.values()), state)
        newer = [key for key in tokens if key in self._newer_ids]
        older = [key for key in tokens if key not in self._newer_ids]
        is_newer = np.array([key in self._newer_ids for key in tokens], bool)
        vectors = np.empty((len(tokens), encoder.dimensions), np.float32)
        vectors[is_newer] = encoder.encode_stored([tokens[key] for key in newer], state)
        vectors[~is_newer] = encoder.encode_stored([tokens[key] for key in older])
        return vectors

    def _note_changes(self, state: State) -> None:
        if self._newer_ids is None:
            return
        changes = state.changes_since(self._point, MAX_NEWER_IDS + 1)
        if changes is None or len(self._newer_ids) + len(changes.ids) > MAX_NEWER_IDS:
            self._newer_ids = None
            return
        self._newer_ids.update(name.encode() for name in changes.ids)
        self._point = changes.point
