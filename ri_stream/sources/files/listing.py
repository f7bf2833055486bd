"""Which of a source's files have changed since they were last read.

Listing all of them takes a fixed small share of the time. Where that makes listings rare, the
system reports changes in between. What it misses, as on a network volume, the next listing finds.
"""

import logging
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ri_stream.errors import UsageError
from ri_stream.sources.files.catalog import FileCatalog
from ri_stream.sources.files.dating import by_name
from ri_stream.sources.files.finding import Folder, FoundFile, Stamp, source_name, walk
from ri_stream.sources.files.reader import require_times
from ri_stream.sources.files.tracker import FileOptions
from ri_stream.sources.options import resolve
from ri_stream.sources.s3.paths import S3Path, SourcePath

log = logging.getLogger(__name__)

LISTING_SHARE = 1 / 200
WATCHED_FROM_FILES = 50


class Listing:
    def __init__(
        self, paths: Sequence[SourcePath], options: FileOptions, catalog: FileCatalog
    ) -> None:
        self.paths = paths
        self._index = catalog.store.path.resolve()
        self._follows = options.follow
        self.folders = {
            path: self._folder(path, options, catalog) for path in paths if path.is_dir()
        }
        self.missed: set[str] = set()  # real paths whose files have left. The caller empties it
        self.stamps: dict[str, Stamp] = {}  # by real path, of each file when it was last read
        self.problem = ""  # why a path cannot be listed
        self._watched: dict[Path, Path] = {}  # the folders, by their real paths
        self._events: Generator[set[tuple[Any, str]], None, None] | None = None
        self._next_listing = 0.0
        self._unreadable: set[str] = set()

    def changed(self, seen: list[FoundFile]) -> list[FoundFile]:
        """By path, and in a folder by name. `seen` are files that the caller has looked at."""
        if time.monotonic() < self._next_listing:
            return self._changed([*self._reported(), *seen])
        began = time.thread_time()
        self.problem = ""
        listed = [self._list(path) for path in self.paths]
        present = {found.real for files in listed for found in files}
        for real in self.stamps.keys() - present:
            del self.stamps[real]
            self.missed.add(real)
        self._next_listing = time.monotonic() + (time.thread_time() - began) / LISTING_SHARE
        if self._follows and len(present) >= WATCHED_FROM_FILES and not self._watched:
            self._watch()
        return [found for files in listed for found in self._changed(files)]

    def forget(self, real: str) -> None:
        """The file has left, and another may have taken its place."""
        self.stamps.pop(real, None)
        self.missed.add(real)
        if not self._events:
            self._next_listing = 0

    def close(self) -> None:
        if self._events:
            self._events.close()

    def _list(self, path: SourcePath) -> list[FoundFile]:
        if isinstance(path, S3Path) and path in self.folders:
            return list(self._walk(path))
        try:
            found = FoundFile.at(str(path))  # raises for a missing folder too
            return list(self._walk(path)) if path in self.folders else [found]
        except OSError as error:
            if not self._follows:
                raise
            cause = "is not there" if isinstance(error, FileNotFoundError) else "cannot be read"
            self.problem = f"{error.filename} {cause}"
            return []

    def _changed(self, files: Iterable[FoundFile]) -> list[FoundFile]:
        changed = [found for found in files if self.stamps.get(found.real) != found.stamp]
        return by_name(
            found for found in changed if not found.folder or found.folder.includes(found.name)
        )

    def _walk(self, path: SourcePath, below: Path = Path()) -> Iterator[FoundFile]:
        on_error = self._warn_unreadable if self._follows else None
        return walk(path, self.folders[path], self._index, on_error, below)

    def _watch(self) -> None:
        if not self.folders:
            return
        import watchfiles

        logging.getLogger("watchfiles").setLevel(logging.WARNING)
        self._watched = {path.resolve(): path for path in self.folders if isinstance(path, Path)}
        self._events = watchfiles.watch(
            *self._watched,
            watch_filter=None,
            debounce=20,
            step=5,
            rust_timeout=1,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        list(self._reported())  # the watch begins with its first use
        self._next_listing = 0  # for what changed before that

    def _reported(self) -> Iterator[FoundFile]:
        if not self._events:
            return
        try:
            paths = {Path(path) for _, path in next(self._events)}
        except (OSError, RuntimeError) as error:
            log.warning("Changes cannot be watched (%s), so new files are found later.", error)
            self._events = None
            return
        for path in paths:
            for real, folder in self._watched.items():
                if path != real and path.is_relative_to(real):
                    yield from self._walk(folder, path.relative_to(real))

    def _warn_unreadable(self, error: OSError) -> None:
        if error.filename not in self._unreadable:
            self._unreadable.add(error.filename)
            log.error("%s cannot be read: %s.", error.filename, error.strerror)

    def _folder(self, path: SourcePath, given: FileOptions, catalog: FileCatalog) -> Folder:
        if isinstance(path, Path) and path.resolve().is_relative_to(self._index):
            raise UsageError(f"{path} belongs to the index.", "Keep the text in another folder.")
        source = source_name("folder", str(path.resolve()))
        remembered = catalog.options(source)
        if remembered:
            # Where each file's extension has decided so far, a format can be named later.
            remembered = {"format": given.read.get("format")} | remembered
        options = resolve(str(path), given.read, remembered, given.change)
        require_times(str(path), options, catalog.store.settings)
        inherited = options.as_dict()
        if options.format is None:
            del inherited["format"]
        return Folder(source, inherited, catalog.first_seen(source))
