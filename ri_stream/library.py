"""An index, for programs and notebooks."""

import contextlib
import dataclasses
import os
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from ri_stream.errors import InputError
from ri_stream.snapshot.builder.pipeline import take_snapshot
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.request import SnapshotRequest
from ri_stream.sources.objects import BatchBuilder, plain, with_times
from ri_stream.sources.protocol import BATCH_BYTES
from ri_stream.sources.records import BadRecord, checked_id
from ri_stream.status import index_status
from ri_stream.store import store as stored
from ri_stream.store.check import check
from ri_stream.store.ledger import Author
from ri_stream.store.policy import StorageOptions
from ri_stream.store.writer import Writer

Time = str | int | float | date | np.datetime64
# A text, its tokens, or a mapping with "text" and any of "time", "title" and "link".
Item = str | Sequence[str] | Mapping[str, Any]
Documents = Mapping[str, Item] | Mapping[int, Item] | Iterable[tuple[str | int, Item]]

# Threads take turns to write one index. The lock lives as long as an `Index` of that path.
_write_locks: "weakref.WeakValueDictionary[Path, threading.RLock]" = weakref.WeakValueDictionary()
_registering = threading.Lock()


class Index:
    """The index in a directory, which is created with `settings` if there is none.

    It holds nothing open between calls, so there is nothing to close. A call that writes is
    durable when it returns. The index remembers `retention` (such as "90d") and `keep_text`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        retention: str | None = None,
        shorten_retention: bool = False,
        keep_text: bool | None = None,
        **settings: Any,
    ) -> None:
        self.path = Path(path).expanduser().absolute()
        self._author = Author()
        with _registering:
            self._write_lock = _write_locks.setdefault(self.path.resolve(), threading.RLock())
        storage = StorageOptions(retention, shorten_retention, keep_text)
        if not stored.is_index(self.path) or self._would_change(storage):
            with self._write_lock, Writer(self.path, settings, storage) as writer:
                self.settings = writer.store.settings
                writer.fold(only_if_due=True)
        else:
            with stored.Store(self.path) as index:
                index.require(settings)
                self.settings = index.settings

    def __repr__(self) -> str:
        return f"Index({str(self.path)!r})"

    def __reduce__(self) -> tuple[type["Index"], tuple[Path]]:
        return Index, (self.path,)

    def add(
        self, texts: str | Iterable[Item], *, times: Time | Iterable[Time] | None = None
    ) -> None:
        """Counts samples. They have no ids, so they cannot be replaced or forgotten.

        An index with periods needs `times`: one for all the samples, or one for each.
        """
        if isinstance(texts, Mapping):
            raise InputError("add() takes texts without ids.", "Give documents to put().")
        items = [texts] if isinstance(texts, str) else texts
        self._write(items, times, have_ids=False)

    def put(self, documents: Documents, *, times: Time | Iterable[Time] | None = None) -> None:
        """Adds texts under their ids. An id that is already there has its text replaced."""
        items = documents.items() if isinstance(documents, Mapping) else documents
        self._write(items, times, have_ids=True)

    def forget(self, *ids: str | int) -> list[str]:
        """Deletes documents, and returns the ids that the index did not know."""
        try:
            names = [checked_id(plain(name)) for name in ids]
        except BadRecord as bad:
            raise InputError(
                f"Cannot forget that: {bad.detail}.", "Give each id as an argument of its own."
            ) from None
        with self._writer() as writer:
            return writer.forget(names)

    def snapshot(
        self,
        out: str | os.PathLike[str] | None = None,
        *,
        since: Time | None = None,
        until: Time | None = None,
        align_to: Snapshot | str | os.PathLike[str] | None = None,
        new_space: bool = False,
        **options: Any,
    ) -> Snapshot:
        """Makes word vectors now. `options` are those of `ri-stream snapshot`, as `min_count`."""
        other = align_to.path if isinstance(align_to, Snapshot) else _path(align_to)
        request = SnapshotRequest(
            options=options,
            out=_path(out),
            since=plain(since),
            until=plain(until),
            align_to=other,
            new_space=new_space,
        )
        with stored.Store(self.path) as store:
            path = take_snapshot(store, request)
        return Snapshot(path)

    def status(self, *, digest: bool = False) -> dict[str, Any]:
        """What `ri-stream status --json` prints."""
        return index_status(self.path, digest=digest)

    def check(self) -> dict[str, int]:
        """Reads the whole index, and raises an error that names any damage."""
        with stored.Store(self.path) as index:
            return dataclasses.asdict(check(index))

    def _would_change(self, storage: StorageOptions) -> bool:
        with stored.Store(self.path) as index, index.read() as state:
            return storage.applied_to(state.policy) != state.policy

    @contextlib.contextmanager
    def _writer(self) -> Iterator[Writer]:
        settings = vars(self.settings)
        with self._write_lock, Writer(self.path, settings, author=self._author) as writer:
            yield writer
            writer.fold(only_if_due=True)

    def _write(self, items: Iterable[Any], times: object, have_ids: bool) -> None:
        if times is not None and not self.settings.period:
            raise InputError(
                f"The index {self.path} has no periods, so it keeps no times.",
                'Leave them out, or make a new index with period="day".',
            )
        with self._writer() as writer:
            builder = BatchBuilder(self.settings, have_ids)
            try:
                for number, (item, time) in enumerate(with_times(items, times)):
                    builder.append(number, item, time)
                    if builder.size >= BATCH_BYTES:
                        writer.commit([builder.take()])
            finally:
                # So that an error can say exactly what is in the index.
                writer.commit([builder.take()])


def _path(given: str | os.PathLike[str] | None) -> Path | None:
    return None if given is None else Path(given).expanduser()
