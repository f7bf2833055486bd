"""Opens or creates an index, and hands out its writer."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self, TypeAlias

from ri_stream.store.ledger import Author
from ri_stream.store.policy import StorageOptions
from ri_stream.store.store import Store, is_index
from ri_stream.store.writer import Writer, new_settings
from ri_stream.sums.settings import Settings
from ri_stream.writes.channel import write_lock

PathLike: TypeAlias = str | os.PathLike[str]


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
        self._write_lock = write_lock(self.path)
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
        with contextlib.ExitStack() as stack:
            if not daemon:
                stack.enter_context(self._write_lock)
            # Other threads hand their writes to a daemon, so it needs its turn only to start.
            with self._write_lock:
                writer = Writer(self.path, settings, author=self._author, daemon=daemon)
                stack.enter_context(writer)
            yield writer


def settings_for(path: Path | None, given: Mapping[str, Any], storage: StorageOptions) -> Settings:
    """The index's own, or those that a new one would get. Nothing is written."""
    if path is None or not is_index(path):
        return new_settings(given, storage)
    with Store(path) as store:
        store.require(given)
        return store.settings
