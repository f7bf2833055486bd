"""Pairs a snapshot with its index. This is the only place that does."""

import contextlib
import functools
import logging
import os
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import Any, Self, TypeVar

from ri_stream.errors import InputError, SnapshotError, StoreError, UsageError
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.store import NoSnapshot, SnapshotStore, is_snapshot
from ri_stream.snapshot.vectors import WordVectors
from ri_stream.store.state import State
from ri_stream.store.store import Store, is_index

log = logging.getLogger(__name__)

Result = TypeVar("Result")

MAX_CACHED_RESULTS = 8


class NeedsIndex(InputError):
    """A query that a snapshot alone cannot answer."""


def require_text(store: Store) -> None:
    """The snapshots of an emptied index hold only deleted text, even before they are withdrawn."""
    with store.read() as state:
        totals = state.totals
    if totals.samples_added and not totals.samples:
        raise SnapshotError(
            "All of the text has been deleted, so no snapshot is served.", "Ingest more text."
        )


class ViewBase:
    def __init__(self, vectors: WordVectors | None, index: Path | Store | None) -> None:
        """A server passes its open store. With a path, each query opens the index and closes it."""
        self._vectors = vectors
        self._index = index
        self._is_named = False  # the user named its snapshot, and so expects the same answers again
        self._results: dict[Hashable, Any] = {}

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """Opens an index, a snapshot, a directory of published snapshots, or a word2vec file.

        An index stands for its newest valid snapshot.

        Raises:
            RiStreamError: The path is none of these, or is damaged.

        >>> ri_stream.View.open(index.path).snapshot.name == vectors.name
        True
        """
        path = Path(path).expanduser()
        if path.exists() and not path.is_dir():
            from ri_stream.snapshot.interchange.word2vec import read_word2vec

            return cls(read_word2vec(path), None)
        if is_snapshot(path):
            view = cls.of(Snapshot(path))
            view._is_named = True
            return view
        if not is_index(path):
            return cls(Snapshot(path), None)
        view = cls(_newest_snapshot(path), path)
        with view._store_if_readable() as store:
            if store is not None and view._vectors is not None:
                require_text(store)
        return view

    @classmethod
    def of(cls, vectors: WordVectors) -> Self:
        """The view of an open snapshot, with the index whose directory holds it, if any.

        >>> ri_stream.View.of(vectors).document("b").text
        'a truck needs fuel'
        """
        holder = SnapshotStore.holding(vectors.path) if isinstance(vectors, Snapshot) else None
        if holder is not None and is_index(holder.index):
            return cls(vectors, holder.index)
        return cls(vectors, None)

    def __repr__(self) -> str:
        return f"<View of {self._vectors!r}>"

    @property
    def snapshot(self) -> Snapshot:
        """The snapshot that answers. It raises an error if the index has none yet."""
        vectors = self.word_vectors()
        if not isinstance(vectors, Snapshot):
            raise InputError("This needs a snapshot, not a word2vec file.", "Name a snapshot.")
        return vectors

    @property
    def has_snapshot(self) -> bool:
        """Some queries, such as `trending`, work on an index that has no snapshot yet."""
        return isinstance(self._vectors, Snapshot)

    def word_vectors(self, thresholded: bool = False) -> WordVectors:
        """The words' vectors, with the methods of gensim's `KeyedVectors`.

        Args:
            thresholded: Give the vectors of -1, 0 and +1.

        >>> view.word_vectors().most_similar("cat", topn=1)[0][0]
        'dog'
        """
        if self._vectors is None:
            raise self._why_no_snapshot()
        return self._thresholded if thresholded else self._vectors

    @functools.cached_property
    def _thresholded(self) -> Snapshot:
        if not self.has_snapshot:
            raise UsageError(
                "A word2vec file has no thresholded vectors.", "Leave --thresholded out."
            )
        return self.snapshot.view(thresholded=True)

    @property
    def _snapshot_if_any(self) -> Snapshot | None:
        return self.snapshot if self.has_snapshot else None

    @property
    def _index_path(self) -> Path | None:
        return self._index.path if isinstance(self._index, Store) else self._index

    def _why_no_snapshot(self) -> NoSnapshot:
        if self._index_path is None:
            return NoSnapshot("There is no snapshot yet.")
        return SnapshotStore(self._index_path).why_none()

    @contextlib.contextmanager
    def _store(self) -> Iterator[Store]:
        """The index, for a query that cannot do without it."""
        if self._index is None:
            raise NeedsIndex(
                "This needs the index, and there are only snapshots here.",
                "Name the index's directory.",
            )
        if isinstance(self._index, Store):
            yield self._index
        else:
            with Store(self._index) as store:
                yield store

    @contextlib.contextmanager
    def _store_if_readable(self) -> Iterator[Store | None]:
        """The index, for a query to which it only adds, as it adds new words."""
        with contextlib.ExitStack() as stack:
            store = None
            if self._index is not None:
                try:
                    store = stack.enter_context(self._store())
                except StoreError as error:
                    log.warning("Only the snapshot answers, without its index. %s", error)
            yield store

    @contextlib.contextmanager
    def _state(self) -> Iterator[State | None]:
        """The index's present state, or None for a snapshot that lies apart from its index.

        An index that cannot be read is an error here, since only it knows what was deleted.
        """
        if self._index is None:
            yield None
            return
        with self._store() as store, store.read() as state:
            yield state

    def _cached(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Keeps the last few slow results. The dict is replaced, so threads need no lock."""
        results = self._results
        result: Result = results[key] if key in results else compute()
        others = [entry for entry in self._results.items() if entry[0] != key]
        self._results = dict([*others, (key, result)][-MAX_CACHED_RESULTS:])
        return result


def _newest_snapshot(index: Path) -> Snapshot | None:
    try:
        return Snapshot(index)
    except NoSnapshot:
        return None
