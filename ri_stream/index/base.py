"""Opens or creates an index, and hands out its writer."""

import contextlib
import os
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self, TypeAlias

from ri_stream.store.ledger import Author
from ri_stream.store.policy import StorageOptions
from ri_stream.store.store import Store, is_index
from ri_stream.store.writer import Writer

PathLike: TypeAlias = str | os.PathLike[str]

# Threads take turns to write one index. The lock lives as long as an `Index` of that path.
_write_locks: "weakref.WeakValueDictionary[Path, threading.RLock]" = weakref.WeakValueDictionary()
_registering = threading.Lock()


class IndexBase:
    def __init__(
        self,
        path: PathLike,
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
        if is_index(self.path):
            with Store(self.path) as store, store.read() as state:
                store.require(settings)
                self.settings = store.settings
                if storage.applied_to(state.policy) == state.policy:
                    return
        with self._write_lock, Writer(self.path, settings, storage) as writer:
            self.settings = writer.store.settings
            writer.fold(only_if_due=True)

    @classmethod
    def open(cls, path: PathLike) -> Self:
        """Opens an index, and never creates one.

        Raises:
            RiStreamError: There is no index at the path.

        >>> ri_stream.Index.open(index.path).settings.preset
        'wide'
        """
        Store(Path(path).expanduser()).close()
        return cls(path)

    def __repr__(self) -> str:
        return f"Index({str(self.path)!r})"

    def __reduce__(self) -> tuple[type[Self], tuple[Path]]:
        return type(self), (self.path,)

    @contextlib.contextmanager
    def writer(self, *, daemon: bool = False) -> Iterator[Writer]:
        """The index's one writer. The daemon holds it for as long as it runs."""
        settings = vars(self.settings)
        with (
            self._write_lock,
            Writer(self.path, settings, author=self._author, daemon=daemon) as writer,
        ):
            yield writer
