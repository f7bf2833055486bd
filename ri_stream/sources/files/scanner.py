"""Finds the files that may have new text, and has them read, once or again and again."""

import dataclasses
import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence

from ri_stream.errors import InputError, SourceError, UsageError
from ri_stream.sources.files.catalog import FileCatalog
from ri_stream.sources.files.dating import FileDates
from ri_stream.sources.files.finding import FoundFile, Stamp, is_rotated, path_of, source_name
from ri_stream.sources.files.layouts import Ending
from ri_stream.sources.files.listing import Listing
from ri_stream.sources.files.open_file import OpenFile
from ri_stream.sources.files.pieces import PieceSupply
from ri_stream.sources.files.prefetching import Prefetcher
from ri_stream.sources.files.pruning import Pruner
from ri_stream.sources.files.reader import ALL_FILTERED
from ri_stream.sources.files.signatures import Truncated
from ri_stream.sources.files.tracker import FileOptions, FileTracker
from ri_stream.sources.files.tree import FileTree
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.protocol import SourceStatus
from ri_stream.sources.s3.paths import SourcePath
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


@dataclasses.dataclass
class _Summary:
    """What one scan came to, for the log."""

    files: int
    copies: int = 0
    unchanged: list[str] = dataclasses.field(default_factory=list)
    has_filtered: bool = False


class Scanner:
    def __init__(
        self,
        paths: Sequence[SourcePath],
        options: FileOptions,
        store: Store,
        check_stop: Callable[[], None],
        pieces: PieceSupply | None = None,
    ) -> None:
        self._pieces = pieces
        self.status = SourceStatus()
        self.catalog = FileCatalog(store)
        self._tracker = FileTracker(self.catalog, options, pieces)
        self._listing = Listing(list(dict.fromkeys(paths)), options, self.catalog)
        self._pruner = Pruner(self.catalog)
        self._prefetcher = Prefetcher()
        self._follows = options.follow
        self._check_stop = check_stop
        # The next four are by real path.
        self._open: dict[str, OpenFile] = {}
        self._retries: dict[str, tuple[float, FoundFile]] = {}  # due though they do not change
        self._deferred: dict[str, float] = {}  # since when
        self._set_aside: dict[str, str] = {}  # with the causes
        self._departed: dict[OpenFile, float] = {}  # with the time of their last growth
        self._bytes_before = 0  # of this scan's files, before the one that is being read
        self._bytes_in_all = 0
        folders = self._listing.folders.values()
        self._has_samples = any(self.catalog.options(folder.source) for folder in folders)
        self._has_scanned = False
        self._has_warned = False

    def scan(self) -> Iterator[Batch]:
        """Reads all that is new, in the order in which it was written."""
        yield from self._pruner.prune()
        seen: list[FoundFile] = []
        yield from self._check_open_files(seen)
        yield from self._check_departed_files()

        dates = FileDates(self._due(seen))
        summary = _Summary(len(dates.in_order))
        self._bytes_before = 0
        self._bytes_in_all = sum(found.stamp.size for found in dates.in_order)
        if self._pieces:
            self._pieces.expect(filter(None, map(self._tracker.predict, dates.in_order)))
        else:
            self._prefetcher.expect(dates.in_order, self._tracker.predict)
        for found in dates.in_order:
            self._check_stop()
            yield from self._read(found, dates)
            self._bytes_before += found.stamp.size
            if file := self._open.get(found.real):
                self._add_to_summary(file, summary)

        yield from self._note_gone_files()
        present = self._listing.stamps
        self._set_aside = {real: why for real, why in self._set_aside.items() if real in present}
        self.status = SourceStatus(self._listing.problem, set_aside=tuple(self._set_aside))
        if self.catalog.unstaged:
            yield self.catalog.stage(Batch())
        self._log_summary(summary)
        self._has_scanned = True

    def close(self) -> None:
        self._listing.close()
        self._prefetcher.close()
        for file in [*self._open.values(), *self._departed]:
            file.close()

    def _due(self, seen: list[FoundFile]) -> list[FoundFile]:
        now = time.monotonic()
        due = {real: found for real, (at, found) in self._retries.items() if at <= now}
        for found in self._listing.changed(seen):
            due.setdefault(found.real, found)
        return list(due.values())

    def _read(
        self, found: FoundFile, dates: FileDates | None = None, has_left: bool = False
    ) -> Iterator[Batch]:
        """A daemon sets a file aside that it cannot read, and goes on with the others."""
        self._retries.pop(found.real, None)
        self._listing.stamps[found.real] = found.stamp
        try:
            file = self._opened(found)
            if file.stamp == found.stamp:
                file.dates = dates
            yield from self._read_open(file, has_left)
        except FileNotFoundError:
            if not self._follows and not found.folder:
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
        """It goes to the end of the open files, whose first is the next to be closed."""
        file = self._open.pop(found.real, None)
        if file:
            file.look()
        else:
            file = self._prefetcher.open(found)
            file.on_chunk = self._on_chunk
        self._open[found.real] = file
        limit = MAX_OPEN_FILES if self._follows else 1
        if len(self._open) > limit:
            oldest = next(iter(self._open))
            self._open.pop(oldest).close()
        return file

    def _read_open(self, file: OpenFile, has_left: bool) -> Iterator[Batch]:
        real = file.found.real
        age = file.stamp.age()
        now = time.monotonic()
        since = self._deferred.pop(real, now)
        self._listing.stamps[real] = file.stamp
        if self._follows and not has_left:
            # One that never stops changing is not deferred for ever.
            file.is_settled = age >= SETTLED_SECONDS or now - since >= QUIET_SECONDS
            is_finished = file.is_settled and is_rotated(file.name)
            if not is_finished:
                file.ending = Ending.QUIET if age >= QUIET_SECONDS else Ending.GROWING

        folder = file.found.folder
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
        wanted_age = SETTLED_SECONDS if age < SETTLED_SECONDS else QUIET_SECONDS
        self._retries[found.real] = time.monotonic() + wanted_age - age, found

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
            stamp = Stamp.at(real)
            if stamp is None or stamp.inode != file.stamp.inode:
                yield from self._read_departed(file)
            elif stamp != file.stamp:
                seen.append(file.found._replace(stamp=stamp))

    def _check_departed_files(self) -> Iterator[Batch]:
        """A log's writer goes on in the old file until it is told to open the new one."""
        for file, since in list(self._departed.items()):
            size = file.stamp.size
            file.look()
            known = file.checkpoint
            if known and file.stamp.size > size:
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
        own = self.catalog.checkpoint(file.source)
        if own and not file.handle.is_deleted():
            FileTree(self.catalog).set_holder(own, "")
        for by_path in self._open, self._retries, self._deferred:
            by_path.pop(real, None)
        self._listing.forget(real)
        file.source = f"{file.source} (moved)"
        file.has_path = False
        file.checkpoint = own
        self._departed[file] = time.monotonic()

    def _note_gone_files(self) -> Iterator[Batch]:
        """A later file at the path of one with ids that has gone is new, and not an edit."""
        missed = {source_name("file", real) for real in self._listing.missed}
        self._listing.missed.clear()
        if not self._has_scanned:
            missed.update(self._missed_before_start())
        if self._listing.problem:
            return  # a volume may be missing only for a while
        for source in sorted(missed):
            own = self.catalog.checkpoint(source)
            if own is None or own.is_gone or not own.version_count:
                continue
            # An object that the listing of its prefix lacks is not there.
            if not os.path.lexists(path_of(source)):
                yield self.catalog.note_gone(own)

    def _missed_before_start(self) -> list[str]:
        """The files of folders with ids that an earlier run has read, and that are not listed."""
        prefixes = tuple(
            source_name("file", f"{path.resolve()}{os.sep}")
            for path, folder in self._listing.folders.items()
            if ReadOptions.from_dict(folder.options).has_ids
        )
        if not prefixes:
            return []
        return [
            own.source
            for own in self.catalog.checkpoints()
            if own.source.startswith(prefixes)
            and not own.is_gone
            and path_of(own.source) not in self._listing.stamps
        ]

    def _on_chunk(self, position: int) -> None:
        self._check_stop()
        done = self._bytes_before + position
        self.status = dataclasses.replace(self.status, done=done, total=self._bytes_in_all)

    def _add_to_summary(self, file: OpenFile, summary: _Summary) -> None:
        checkpoint = file.checkpoint
        if checkpoint is None:
            return
        self._has_samples |= bool(checkpoint.counted)
        summary.has_filtered |= checkpoint.filtered
        if file.original:
            summary.copies += 1
            if summary.copies <= MAX_LOGGED_COPIES:
                message = "%s is skipped: its text was already read as %s. %s"
                log.info(message, file.name, file.original, "--count-copies counts it again.")
            return
        is_unfinished = file.is_waiting or file.found.real in self._set_aside
        if checkpoint.offset and not file.has_grown and not is_unfinished:
            summary.unchanged.append(file.name)

    def _log_summary(self, summary: _Summary) -> None:
        if summary.copies > MAX_LOGGED_COPIES:
            log.info("%d files in all are skipped as copies.", summary.copies)
        if not self._has_scanned:
            unchanged = summary.unchanged
            paths = self._listing.paths
            if len(unchanged) == 1:
                log.info("%s was already read, and has nothing new.", unchanged[0])
            elif unchanged:
                log.info("%d files were already read, and have nothing new.", len(unchanged))
            elif paths and not summary.files:
                log.warning("There are no files to read in %s.", ", ".join(map(str, paths)))
        if summary.has_filtered and not self._has_samples and not self._has_warned:
            if not self._follows:
                raise InputError(ALL_FILTERED)
            log.warning(ALL_FILTERED)
            self._has_warned = True
