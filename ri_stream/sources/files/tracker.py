"""Reads what is new in a file, as its identity demands."""

import dataclasses
import logging
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ri_stream.errors import InputError, SourceError, UsageError
from ri_stream.sources.files.catalog import FileCatalog, FileCheckpoint
from ri_stream.sources.files.content import CHUNK_BYTES
from ri_stream.sources.files.evidence import FileEvidence, holds
from ri_stream.sources.files.finding import (
    FoundFile,
    Stamp,
    extension_of,
    is_rotated,
    is_rotation_of,
    path_of,
    source_name,
)
from ri_stream.sources.files.identity import Identity, classify
from ri_stream.sources.files.open_file import OpenFile
from ri_stream.sources.files.pieces import PieceSupply
from ri_stream.sources.files.prefetching import Unread
from ri_stream.sources.files.reader import OnBad, Progress, require_times, with_format
from ri_stream.sources.files.visit import Start, Visit, was_read_with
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
        if self.skip_bad:
            return "skip"
        # Nobody stands by to correct a line for a daemon, so one alone does not stop it.
        return "hold" if self.follow else "stop"


class FileTracker:
    def __init__(
        self, catalog: FileCatalog, options: FileOptions, pieces: PieceSupply | None = None
    ) -> None:
        self._pieces = pieces
        self._catalog = catalog
        self._options = options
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
        own = self._catalog.checkpoint(file.source)
        file.checkpoint = own
        options = self._resolve(file.name, self._remembered_options(own) or inherited)
        if own and own.is_copy and self._options.count_copies and not known:
            own = None
        if own and own.rotated_to and own.rotated_to not in self._rotations_checked:
            yield from self._read_late_lines(self._visit(file, options), own.rotated_to)
        if own and _is_unchanged(file.stamp, options, own):
            return

        visit = self._visit(file, options)
        if not visit.content.is_plain and not file.is_settled and file.stamp.size > CHUNK_BYTES:
            file.is_deferred = True  # each look would start from its beginning
            return
        if own and own.is_gone and not (file.has_inode_of(own) or file.has_time_of(own)):
            # A new file has taken the name of one that was deleted.
            yield from self._act(self._examine(visit, known=known), own)
            return
        start = None
        if own and own.offset:
            visit, start = self._verify_own(visit, own)
        yield from self._act(self._examine(visit, own, start, known), own)

    def predict(self, found: FoundFile) -> Unread | None:
        """What `read` is likely to read of a file, or None for nothing."""
        own = self._catalog.checkpoint(source_name("file", found.real))
        inherited = found.folder.options if found.folder else None
        try:
            options = self._resolve(found.name, self._remembered_options(own) or inherited)
        except UsageError:
            return None  # `read` raises it, after the files before this one
        if own is None or own.is_gone or (own.is_copy and self._options.count_copies):
            return Unread(found, options)
        if _is_unchanged(found.stamp, options, own):
            return None
        if not own.counted and not was_read_with(own, options):
            return Unread(found, options)
        return Unread(found, options, own.offset, is_in_record=own.open_bytes > 0)

    def _examine(
        self,
        visit: Visit,
        own: FileCheckpoint | None = None,
        start: Start | None = None,
        known: FileCheckpoint | None = None,
    ) -> FileEvidence:
        start = visit.locate(start)
        if not visit.options.has_ids and not (own and own.counted):
            visit = self._with_options_of_documents(visit)
        return FileEvidence(
            visit,
            self._revisit,
            own=own,
            start=start,
            known=known,
            count_copies=self._options.count_copies,
            is_followed=self._options.follow,
        )

    def _act(self, evidence: FileEvidence, own: FileCheckpoint | None) -> Iterator[Batch]:
        """`own` is what the index has for the file's path."""
        identity = classify(evidence)
        visit = evidence.visit
        match identity:
            case Identity.NEW | Identity.CONTINUED:
                yield from self._read_on(visit, own, evidence.start, evidence.other)
            case Identity.COPIED:
                self._skip_beginning(visit, own)
            case Identity.RENAMED_AND_EDITED:
                assert evidence.under_former_name
                old = replace(evidence.under_former_name, source=visit.file.source)
                yield from self._read_edited(visit, old)
            case Identity.EMPTIED | Identity.EDITED | Identity.ROTATED:
                assert own
                # What was read at this path may have grown before it got its new name.
                for found in evidence.holders:
                    yield from self._read_rotated(visit, found, own)
                if identity is Identity.EDITED:
                    yield from self._read_edited(visit, own)
                elif identity is Identity.ROTATED:
                    yield from self._read_successor(evidence, own)
            case Identity.LOST:
                pass

    # What is done for each identity.

    def _read_on(
        self, visit: Visit, own: FileCheckpoint | None, start: Start | None, other: Start | None
    ) -> Iterator[Batch]:
        """From the end of another file that it begins with, from its own start, or from 0."""
        file = visit.file
        first = other or start or Start(FileCheckpoint(file.source), Progress())
        log_id = ""
        if own:
            log_id = own.log_id if start else own.next_log_id()
        checkpoint = replace(
            first.checkpoint,
            source=file.source,
            log_id=log_id,
            rotated_to=own.rotated_to if own else "",
            is_copy=first.checkpoint.is_copy if start else other is not None,
            is_gone=False,
        )
        if other:
            visit.tree.set_holder(other.checkpoint, file.source if file.has_path else "")
        is_first_read = own is None and other is None
        yield from visit.count(first._replace(checkpoint=checkpoint), is_first_read)

        if other and not file.has_grown and not file.is_waiting:
            file.original = path_of(other.checkpoint.source)
        if self._options.follow and visit.closed.offset > CHUNK_BYTES and visit.content.is_plain:
            self._resumable[file.source] = visit.closed
            if len(self._resumable) > MAX_RESUMABLE:
                oldest = next(iter(self._resumable))
                del self._resumable[oldest]

    def _skip_beginning(self, visit: Visit, own: FileCheckpoint | None) -> None:
        file = visit.file
        assert visit.match.branch
        longer = visit.match.branch.end
        file.checkpoint = longer
        file.original = f"the beginning of {path_of(longer.source)}"
        if is_rotated(file.name) and not own:
            visit.tree.set_holder(longer, file.source)

    def _read_successor(self, evidence: FileEvidence, own: FileCheckpoint) -> Iterator[Batch]:
        visit = evidence.visit
        file = visit.file
        # A log may have been rotated several times since it was last read.
        for found in evidence.beside:
            if is_rotation_of(found.name, file.found.real) and found not in evidence.holders:
                yield from self._read_rotated(visit, found)
        rotated_to = source_name("file", evidence.holders[0].real) if evidence.holders else ""
        yield from self._act(self._examine(visit), replace(own, rotated_to=rotated_to))
        if not file.original:
            log.info("%s was replaced by a new file, which is read from its beginning.", file.name)

    def _read_edited(self, visit: Visit, own: FileCheckpoint) -> Iterator[Batch]:
        name = visit.file.name
        if not visit.file.is_settled:
            visit.file.is_deferred = True
        elif own.counted == "ids" and visit.options.ids_name_rows:
            log.info("%s was edited, so the records that changed are applied.", name)
            yield from visit.apply_edit(own)
        elif self._options.add_changed:
            log.warning("%s has changed, so all of it is added as new text.", name)
            visit.locate(None)
            yield from visit.count(Start(FileCheckpoint(own.source, own.next_log_id()), Progress()))
        else:
            without = "ids of their own" if visit.options.has_ids else "ids"
            raise SourceError(
                f"{name} has changed since the index read it, and samples without {without} cannot"
                " be taken out again.",
                "Put back what was read and add new text at its end; or ingest into a new index,"
                " with --id-field if the text will change again; or use --add-changed-files to"
                " count all of it on top of the old text.",
            )

    def _read_rotated(
        self, visit: Visit, found: FoundFile, known: FileCheckpoint | None = None
    ) -> Iterator[Batch]:
        """A rotated log that cannot be read must not keep a daemon from the current one."""
        inherited = known.options if known else visit.stored_options
        try:
            with OpenFile(found, visit.file.on_chunk) as file:
                yield from self.read(file, inherited, known)
        except (InputError, SourceError, OSError) as error:
            if not self._options.follow or isinstance(error, FileNotFoundError):
                raise
            log.error("%s", error)

    def _read_late_lines(self, visit: Visit, rotated_to: str) -> Iterator[Batch]:
        """A log's writer may have gone on in the old file after that was last read."""
        self._rotations_checked.add(rotated_to)
        known = self._catalog.checkpoint(rotated_to)
        path = path_of(rotated_to)
        if known and known.stamp != Stamp.at(path) and holds(visit, path, known):
            yield from self._read_rotated(visit, FoundFile.at(path, visit.file.found.folder), known)

    # Whether a file begins with what was read at its path.

    def _verify_own(self, visit: Visit, own: FileCheckpoint) -> tuple[Visit, Start | None]:
        if not own.counted and not visit.has_options_of(own):
            return visit, None  # it was tried with the wrong options
        start = self._resume(visit, own) or visit.verify(own)
        if start or visit.content.encoding == own.encoding or self._options.change:
            return visit, start
        # A file keeps the encoding that it was read with, when another is named for other files.
        before = self._visit(visit.file, dataclasses.replace(visit.options, encoding=own.encoding))
        before.content.use_encoding(own.encoding)
        if start := before.verify(own):
            return before, start
        return visit, None

    def _resume(self, visit: Visit, own: FileCheckpoint) -> Start | None:
        """If the file seems only to have grown. All of it is checked at the next start."""
        last = self._resumable.pop(own.source, None)
        if last is None or last.digest() != own.hash:
            return None
        if own.stamp is None or not visit.content.is_plain:
            return None
        now = visit.file.stamp
        has_grown = now.inode == own.stamp.inode and now.size > own.stamp.size
        if now != own.stamp and not has_grown:
            return None
        from_tail = next(visit.content.chunks(own.offset - len(last.tail)), b"")
        return Start(own, last) if from_tail.startswith(last.tail) else None

    # Options.

    def _remembered_options(self, own: FileCheckpoint | None) -> Mapping[str, Any] | None:
        """Options that have given no sample may have been wrong, and are not kept."""
        if own is None:
            return None
        if own.counted:
            return own.options
        return self._catalog.options(own.source)

    def _with_options_of_documents(self, visit: Visit) -> Visit:
        """A file that begins with all of a file with ids has ids too."""
        for branch in visit.match.passed:
            if branch.end.counted == "ids" and visit.verify(branch.end):
                visit = self._revisit(visit, branch.end.options)
                visit.locate(None)
                break
        return visit

    def _resolve(self, name: str, remembered: Mapping[str, Any] | None) -> ReadOptions:
        """The answers are cached, since a folder's many files have few."""
        key = f"{extension_of(name)} {remembered}"
        if key not in self._resolved:
            options = resolve(name, self._options.read, remembered, self._options.change)
            options = with_format(name, options)
            require_times(name, options, self._catalog.store.settings)
            self._resolved[key] = options
        return self._resolved[key]

    def _visit(self, file: OpenFile, options: ReadOptions) -> Visit:
        return Visit(file, options, self._catalog, self._options.on_bad, self._pieces)

    def _revisit(self, visit: Visit, remembered: Mapping[str, Any]) -> Visit:
        options = self._resolve(visit.file.name, remembered)
        return visit if options == visit.options else self._visit(visit.file, options)


def _is_unchanged(stamp: Stamp, options: ReadOptions, own: FileCheckpoint) -> bool:
    if not own.is_complete or own.is_gone:
        return False
    return own.stamp == stamp and was_read_with(own, options)
