"""Finds the files that may have new text, and has them read, once or again and again."""

import dataclasses
import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ri_stream.errors import InputError, SourceError, UsageError
from ri_stream.sources.files.catalog import FileCatalog
from ri_stream.sources.files.expiry import forget_expired_files
from ri_stream.sources.files.finding import FoundFile, Stamp, is_rotated
from ri_stream.sources.files.layouts import Ending
from ri_stream.sources.files.listing import Listing
from ri_stream.sources.files.open_file import OpenFile
from ri_stream.sources.files.reader import ALL_FILTERED
from ri_stream.sources.files.signatures import Truncated
from ri_stream.sources.files.tracker import FileOptions, FileTracker
from ri_stream.sources.files.tree import FileTree
from ri_stream.sources.protocol import SourceStatus
from ri_stream.store.model import Batch
from ri_stream.store.store import Store

log = logging.getLogger(__name__)

# A file that has not changed for this long is no longer being saved,
SETTLED_SECONDS = 1
# and after this long its writer has probably finished.
QUIET_SECONDS = 10
# The files that changed last stay open, so that their ends can be read wherever they are moved,
MAX_OPEN_FILES = 64
# for this long after the last write to them.
LINGER_SECONDS = 30
MAX_LOGGED_COPIES = 10


class Scanner:
    def __init__(
        self,
        paths: Sequence[Path],
        options: FileOptions,
        index: Store,
        check_stop: Callable[[], None],
    ) -> None:
        self.status, self.catalog = SourceStatus(), FileCatalog(index)
        self._tracker = FileTracker(self.catalog, options)
        self._listing = Listing(list(dict.fromkeys(paths)), options, self.catalog)
        self._follows, self._check_stop = options.follow, check_stop
        # The next four are by real path.
        self._open: dict[str, OpenFile] = {}
        self._retries: dict[str, tuple[float, FoundFile]] = {}  # due though they do not change
        self._deferred: dict[str, float] = {}  # since when
        self._set_aside: dict[str, str] = {}  # with the causes
        self._departed: dict[OpenFile, float] = {}  # with the time of their last growth
        self._progress = 0, 0  # bytes before the file that is being read, and in all
        folders = self._listing.folders.values()
        self._has_samples = any(self.catalog.options(folder.source) for folder in folders)
        self._has_scanned = self._has_warned = False

    def scan(self) -> Iterator[Batch]:
        """Reads all that is new."""
        yield from forget_expired_files(self.catalog)
        seen: list[FoundFile] = []
        yield from self._check_open_files(seen)
        now = time.monotonic()
        due = {real: found for real, (at, found) in self._retries.items() if at <= now}
        for found in self._listing.changed(seen):
            due.setdefault(found.real, found)
        done, total = 0, sum(found.stamp.size for found in due.values())
        copies, unchanged, has_filtered = 0, [], False
        for found in due.values():
            self._check_stop()
            self._progress, done = (done, total), done + found.stamp.size
            yield from self._read(found)
            if not ((file := self._open.get(found.real)) and file.checkpoint):
                continue
            self._has_samples |= bool(file.checkpoint.counted)
            has_filtered |= file.checkpoint.filtered
            if file.original and (copies := copies + 1) <= MAX_LOGGED_COPIES:
                message = "%s is skipped: its text was already read as %s. %s"
                log.info(message, file.name, file.original, "--count-copies counts it again.")
            if file.checkpoint.offset and not (
                file.original or file.has_grown or file.is_waiting or found.real in self._set_aside
            ):
                unchanged.append(file.name)
        present = self._listing.stamps
        self._set_aside = {real: why for real, why in self._set_aside.items() if real in present}
        self.status = SourceStatus(self._listing.problem, set_aside=tuple(self._set_aside))
        if self.catalog.unstaged:
            yield self.catalog.stage(Batch())
        self._log_summary(len(due), copies, unchanged, has_filtered)

    def close(self) -> None:
        self._listing.close()
        for file in [*self._open.values(), *self._departed]:
            file.close()

    def _read(self, found: FoundFile, has_left: bool = False) -> Iterator[Batch]:
        """A daemon sets a file aside that it cannot read, and goes on with the others."""
        self._retries.pop(found.real, None)
        self._listing.stamps[found.real] = found.stamp
        try:
            yield from self._read_open(self._opened(found), has_left)
        except FileNotFoundError:
            if not (self._follows or found.folder):
                raise
            self._listing.forget(found.real)  # it, or one beside it, is being rotated
        except (InputError, SourceError, UsageError, OSError) as error:
            if not self._follows or (isinstance(error, UsageError) and not found.folder):
                raise
            if isinstance(error, Truncated) and found.stamp.age() < QUIET_SECONDS:
                self._retry(found)
            elif not has_left:
                self._put_aside(found, error)

    def _opened(self, found: FoundFile) -> OpenFile:
        if file := self._open.pop(found.real, None):
            file.look()
        self._open[found.real] = file = file or OpenFile(found, self._on_chunk)
        if len(self._open) > (MAX_OPEN_FILES if self._follows else 1):
            self._open.pop(next(iter(self._open))).close()
        return file

    def _read_open(self, file: OpenFile, has_left: bool) -> Iterator[Batch]:
        real, folder, age, now = (
            file.found.real,
            file.found.folder,
            file.stamp.age(),
            time.monotonic(),
        )
        self._listing.stamps[real], since = file.stamp, self._deferred.pop(real, now)
        if self._follows and not has_left:
            # One that never stops changing is not deferred for ever.
            file.is_settled = age >= SETTLED_SECONDS or now - since >= QUIET_SECONDS
            if not (file.is_settled and is_rotated(file.name)):
                file.ending = Ending.QUIET if age >= QUIET_SECONDS else Ending.GROWING
        yield from self._tracker.read(file, folder.options if folder else None)
        if file.is_deferred:
            self._deferred[real] = since
        elif self._set_aside.pop(real, None):
            log.info("%s is no longer set aside.", file.name)
        if file.is_waiting and age >= QUIET_SECONDS:
            log.warning(
                "%s ends in the middle of a record, which waits for its end. If the file is"
                " complete, add a line break to it.",
                file.name,
            )
        elif self._follows and (file.is_deferred or file.is_waiting or file.is_racy):
            self._retry(file.found._replace(stamp=file.stamp))

    def _retry(self, found: FoundFile) -> None:
        """When the file will have settled, or else when it will be quiet."""
        age = found.stamp.age()
        wait = (SETTLED_SECONDS if age < SETTLED_SECONDS else QUIET_SECONDS) - age
        self._retries[found.real] = time.monotonic() + wait, found

    def _put_aside(self, found: FoundFile, error: Exception) -> None:
        cause = str(error)
        if isinstance(error, OSError):  # it may pass by itself
            cause = f"{error.strerror}."
            self._retries[found.real] = time.monotonic() + QUIET_SECONDS, found
        if self._set_aside.get(found.real) != cause:
            log.error("%s is set aside until it is corrected. %s", found.name, cause)
        self._set_aside[found.real] = cause

    def _check_open_files(self, seen: list[FoundFile]) -> Iterator[Batch]:
        """Lists those that have changed, and reads those that have left."""
        for real, file in list(self._open.items()):
            if not (stamp := Stamp.at(real)) or stamp.inode != file.stamp.inode:
                yield from self._read_departed(file)
            elif stamp != file.stamp:
                seen.append(file.found._replace(stamp=stamp))
        # A log's writer goes on in the old file until it is told to open the new one.
        for file, since in list(self._departed.items()):
            size = file.stamp.size
            file.look()
            if file.stamp.size > size and (known := file.checkpoint):
                self._departed[file] = time.monotonic()
                try:
                    yield from self._tracker.read(file, known.options, known)
                except (InputError, SourceError, OSError) as error:
                    log.error("%s", error)
            elif time.monotonic() - since > LINGER_SECONDS or len(self._departed) > MAX_OPEN_FILES:
                del self._departed[file]
                file.close()

    def _read_departed(self, file: OpenFile) -> Iterator[Batch]:
        """Reads a file to its end that was moved away, replaced or deleted."""
        real = file.found.real
        if real not in self._set_aside:
            yield from self._read(file.found, has_left=True)
        if (own := self.catalog.checkpoint(file.source)) and os.fstat(file.fileno()).st_nlink:
            FileTree(self.catalog).set_holder(own, "")
        for by_path in self._open, self._retries, self._deferred:
            by_path.pop(real, None)
        self._listing.forget(real)
        file.source, file.has_path, file.checkpoint = f"{file.source} (moved)", False, own
        self._departed[file] = time.monotonic()

    def _on_chunk(self, position: int) -> None:
        self._check_stop()
        done, total = self._progress
        self.status = dataclasses.replace(self.status, done=done + position, total=total)

    def _log_summary(self, files: int, copies: int, unchanged: list[str], filtered: bool) -> None:
        if copies > MAX_LOGGED_COPIES:
            log.info("%d files in all are skipped as copies.", copies)
        if not self._has_scanned:
            if len(unchanged) == 1:
                log.info("%s was already read, and has nothing new.", unchanged[0])
            elif unchanged:
                log.info("%d files were already read, and have nothing new.", len(unchanged))
            elif (paths := self._listing.paths) and not files:
                log.warning("There are no files to read in %s.", ", ".join(map(str, paths)))
        self._has_scanned = True
        if filtered and not (self._has_samples or self._has_warned):
            if not self._follows:
                raise InputError(ALL_FILTERED)
            log.warning(ALL_FILTERED)
            self._has_warned = True
