"""Decides what of a file is new: nothing, what follows a known beginning, or all of it."""

import dataclasses
import logging
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ri_stream.errors import InputError, SourceError
from ri_stream.sources.files import recognition
from ri_stream.sources.files.catalog import FileCatalog, FileCheckpoint
from ri_stream.sources.files.content import CHUNK_BYTES
from ri_stream.sources.files.finding import (
    FoundFile,
    Stamp,
    extension_of,
    is_rotated,
    is_rotation_of,
    path_of,
    siblings,
    source_name,
)
from ri_stream.sources.files.open_file import OpenFile
from ri_stream.sources.files.reader import OnBad, Progress, require_times, with_format
from ri_stream.sources.files.visit import Start, Visit, stored_form
from ri_stream.sources.options import ReadOptions, resolve
from ri_stream.store.model import Batch

log = logging.getLogger(__name__)

MAX_RESUMABLE = 1024


class FileOptions(Struct, frozen=True):
    read: Mapping[str, Any]  # the read options that were given
    follow: bool = False
    skip_bad: bool = False
    change: bool = False  # the read options may differ from those that are remembered
    add_changed: bool = False
    count_copies: bool = False

    @property
    def on_bad(self) -> OnBad:
        """Nobody stands by to correct a line for a daemon, so one alone does not stop it."""
        return "skip" if self.skip_bad else "hold" if self.follow else "stop"


class FileTracker:
    def __init__(self, catalog: FileCatalog, options: FileOptions) -> None:
        self._catalog, self._options = catalog, options
        self._resolved: dict[str, ReadOptions] = {}
        self._rotations_checked: set[str] = set()
        # Large plain files that are being followed, which need not be checked again as they grow.
        self._resumable: dict[str, Progress] = {}

    def read(
        self,
        file: OpenFile,
        inherited: Mapping[str, Any] | None,
        known: FileCheckpoint | None = None,
    ) -> Iterator[Batch]:
        """`inherited` are its options if it is new. `known` was read of it under another name."""
        file.checkpoint = own = self._catalog.checkpoint(file.source)
        remembered = own and (own.options if own.counted else self._catalog.options(file.source))
        options = self._resolve(file, remembered or inherited)
        counts_copies = self._options.count_copies and not known
        if own and own.is_copy and counts_copies:
            own = None
        if own and own.rotated_to and own.rotated_to not in self._rotations_checked:
            yield from self._read_late_lines(self._visit(file, options), own.rotated_to)
        is_unchanged = own and own.stamp == file.stamp and own.options == stored_form(options)
        if own and own.is_complete and is_unchanged:
            return
        visit = self._visit(file, options)
        if not (visit.content.is_plain or file.is_settled) and file.stamp.size > CHUNK_BYTES:
            file.is_deferred = True  # each look would start from its beginning
            return
        visit, start = self._verify_own(visit, own) if own and own.offset else (visit, None)
        start = visit.locate(start)
        if not (own and own.counted) or start:
            other = None if counts_copies else recognition.continued(visit, start, known)
            if start or other or not known:
                yield from self._read_on(visit, own, start, other)
        elif not (
            (other := recognition.continued(visit, None, known)) and other.checkpoint.counted
        ):
            yield from self._read_replaced(visit, own)
        elif other.checkpoint.source == file.source and own.counted == "ids":
            yield from self._read_edited(visit, own)  # an edit was undone
        else:
            yield from self._read_on(visit, own, None, other)

    def _read_on(
        self, visit: Visit, own: FileCheckpoint | None, start: Start | None, other: Start | None
    ) -> Iterator[Batch]:
        """Goes on from the end of another file that it begins with, or from its own start."""
        file, skips_copies = visit.file, not self._options.count_copies
        if other and other.checkpoint.counted and not start:
            options = self._resolve(file, other.checkpoint.options)
            visit = visit if options == visit.options else self._visit(file, options)
        other = other and visit.locate(other)
        branch = visit.match.branch
        if skips_copies and branch and recognition.is_partial_copy(visit, other or start):
            file.checkpoint = branch.end
            file.original = f"the beginning of {path_of(branch.end.source)}"
            if is_rotated(file.name) and not own:
                visit.tree.set_holder(branch.end, file.source)
            return
        if skips_copies and not (start or other) and (old := recognition.edited_and_renamed(visit)):
            yield from self._read_edited(visit, replace(old, source=file.source))
            return
        if other:
            visit.tree.set_holder(other.checkpoint, file.source if file.has_path else "")
        first = other or start or Start(FileCheckpoint(file.source), Progress())
        checkpoint = replace(
            first.checkpoint,
            source=file.source,
            log_id="" if not own else own.log_id if start else own.next_log_id(),
            rotated_to=own.rotated_to if own else "",
            is_copy=first.checkpoint.is_copy if start else bool(other),
        )
        yield from visit.count(Start(checkpoint, first.closed, first.open_record))
        if other and not (file.has_grown or file.is_waiting):
            file.original = path_of(other.checkpoint.source)
        if self._options.follow and visit.closed.offset > CHUNK_BYTES and visit.content.is_plain:
            self._resumable[file.source] = visit.closed
            if len(self._resumable) > MAX_RESUMABLE:
                del self._resumable[next(iter(self._resumable))]

    def _read_replaced(self, visit: Visit, own: FileCheckpoint) -> Iterator[Batch]:
        """The path no longer begins with what was read there: it was rotated, or edited."""
        file = visit.file
        # gzip keeps a file's time only to the second.
        since = own.stamp.modified - 10**9 if own.stamp else 0
        beside = [] if is_rotated(file.name) else siblings(file.found, since)
        holders = [found for found in beside if recognition.holds(visit, found.name, own)]
        for found in holders:
            yield from self._read_rotated(visit, found, own)
        if not visit.hashes.between(0, 1):
            return  # it was truncated, and what it comes to hold decides
        holder = source_name("file", holders[0].real) if holders else None
        if not recognition.is_successor(visit, own, holder, self._options.follow):
            yield from self._read_edited(visit, own)
            return
        # A log may have been rotated several times since it was last read.
        for found in beside:
            if is_rotation_of(found.name, file.found.real) and found not in holders:
                yield from self._read_rotated(visit, found)
        visit.locate(None)
        other = None if self._options.count_copies else recognition.continued(visit, None)
        yield from self._read_on(visit, replace(own, rotated_to=holder or ""), None, other)
        if not file.original:
            log.info("%s was replaced by a new file, which is read from its beginning.", file.name)

    def _read_edited(self, visit: Visit, own: FileCheckpoint) -> Iterator[Batch]:
        name = visit.file.name
        if not visit.file.is_settled:
            visit.file.is_deferred = True
        elif own.counted == "ids" and visit.options.id_field:
            log.info("%s was edited, so the records that changed are applied.", name)
            # If the old content comes back to this path, that is an edit and no copy.
            if (branch := visit.tree.branch_of(own)) and branch.end.hash == own.hash:
                visit.tree.put(replace(branch, end=own))
            yield from visit.apply_edit(own)
        elif self._options.add_changed:
            log.warning("%s has changed, so all of it is added as new text.", name)
            visit.locate(None)
            yield from visit.count(Start(FileCheckpoint(own.source, own.next_log_id()), Progress()))
        else:
            raise SourceError(
                f"{name} has changed since the index read it, and samples without ids cannot be"
                " taken out again.",
                "Put back what was read and add new text at its end; or ingest into a new index,"
                " with --id-field if the text will change again; or use --add-changed-files to"
                " count all of it on top of the old text.",
            )

    def _read_rotated(
        self, visit: Visit, found: FoundFile, known: FileCheckpoint | None = None
    ) -> Iterator[Batch]:
        """A rotated log that cannot be read must not keep a daemon from the current one."""
        try:
            with OpenFile(found, visit.file.on_chunk) as file:
                yield from self.read(file, known.options if known else visit.stored_options, known)
        except (InputError, SourceError, OSError) as error:
            if not self._options.follow or isinstance(error, FileNotFoundError):
                raise
            log.error("%s", error)

    def _read_late_lines(self, visit: Visit, rotated_to: str) -> Iterator[Batch]:
        """A log's writer may have gone on in the old file after that was last read."""
        self._rotations_checked.add(rotated_to)
        known, path = self._catalog.checkpoint(rotated_to), path_of(rotated_to)
        if known and known.stamp != Stamp.at(path) and recognition.holds(visit, path, known):
            yield from self._read_rotated(visit, FoundFile.at(path, visit.file.found.folder), known)

    def _verify_own(self, visit: Visit, own: FileCheckpoint) -> tuple[Visit, Start | None]:
        if not own.counted and own.options != visit.stored_options:
            return visit, None  # it was tried with the wrong options
        start = self._resume(visit, own) or visit.verify(own)
        if start or visit.content.encoding == own.encoding or self._options.change:
            return visit, start
        # A file keeps the encoding that it was read with, when another is named for other files.
        before = self._visit(visit.file, dataclasses.replace(visit.options, encoding=own.encoding))
        before.content.use_encoding(own.encoding)
        start = before.verify(own)
        return (before, start) if start else (visit, None)

    def _resume(self, visit: Visit, own: FileCheckpoint) -> Start | None:
        """If the file seems only to have grown. All of it is checked at the next start."""
        last, then, now = self._resumable.pop(own.source, None), own.stamp, visit.file.stamp
        if not (last and then and last.hash.hexdigest() == own.hash and visit.content.is_plain):
            return None
        has_grown = now == then or (now.inode == then.inode and now.size > then.size)
        rest = next(visit.content.chunks(own.offset - len(last.tail)), b"")
        return Start(own, last) if has_grown and rest.startswith(last.tail) else None

    def _resolve(self, file: OpenFile, remembered: Mapping[str, Any] | None) -> ReadOptions:
        """A folder's many files have few answers."""
        key = f"{extension_of(file.name)} {remembered}"
        if key not in self._resolved:
            options = resolve(file.name, self._options.read, remembered, self._options.change)
            options = with_format(file.name, options)
            require_times(file.name, options, self._catalog.index.settings)
            self._resolved[key] = options
        return self._resolved[key]

    def _visit(self, file: OpenFile, options: ReadOptions) -> Visit:
        return Visit(file, options, self._catalog, self._options.on_bad)
