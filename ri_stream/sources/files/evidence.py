"""Finds out what `identity.classify` asks about a file, and only that."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from ri_stream.errors import InputError
from ri_stream.sources.files import edits
from ri_stream.sources.files.catalog import FileCheckpoint
from ri_stream.sources.files.dating import SECOND, in_order
from ri_stream.sources.files.finding import (
    COMPRESSED,
    FoundFile,
    Stamp,
    extension_of,
    files_beside,
    is_rotated,
    is_rotation_of,
    path_of,
    source_name,
)
from ri_stream.sources.files.formats.folders import TEMPORARY
from ri_stream.sources.files.identity import Overlap
from ri_stream.sources.files.open_file import OpenFile
from ri_stream.sources.files.reader import Progress
from ri_stream.sources.files.tree import Branch, shortened
from ri_stream.sources.files.visit import Start, Visit
from ri_stream.sources.options import ReadOptions

# Fewer records than this may be alike, or all unlike, by chance.
TELLING_RECORDS = 3

# Gives the same file with the options that another was read with.
Revisit = Callable[[Visit, Mapping[str, Any]], Visit]


class FileEvidence:
    """Has the properties of `identity.IdentityFacts`, and what was found on the way to them."""

    def __init__(
        self,
        visit: Visit,
        revisit: Revisit,
        *,
        own: FileCheckpoint | None = None,
        start: Start | None = None,
        known: FileCheckpoint | None = None,
        count_copies: bool = False,
        is_followed: bool = False,
    ) -> None:
        """The visit has been located in the tree.

        `own` was read at its path, and `start` is that if the file begins with it. `known` was
        read of it under another name.
        """
        self.visit = visit
        self.start = start
        self.was_path_counted = bool(own and own.counted)
        self.has_left_its_path = known is not None
        self.skips_copies = not count_copies
        self.continues_own = start is not None
        self._file = visit.file
        self._revisit = revisit
        self._own = own
        self._known = known
        self._is_followed = is_followed

    # How it begins.

    @property
    def continues_other(self) -> bool:
        return self.other is not None

    @property
    def continues_counted_other(self) -> bool:
        return bool(self._longest_other and self._longest_other.checkpoint.counted)

    @cached_property
    def other(self) -> Start | None:
        """The end of the other file that it continues. It then takes that file's options."""
        has_own_content = self.start is not None or not self.was_path_counted
        if not self.skips_copies and has_own_content and not self.has_left_its_path:
            return None
        found = self._longest_other
        if found is None:
            return None
        if found.checkpoint.counted and not self.start:
            self.visit = self._revisit(self.visit, found.checkpoint.options)
        return self.visit.locate(found)

    @cached_property
    def is_beginning_of_other(self) -> bool:
        """If it later departs from that file, it is new."""
        start = self.other or self.start
        visit = self.visit
        branch, records, _ = visit.match
        counted = start.closed.records + bool(start.open_record) if start else 0
        if branch is None or not branch.end.counted or records <= counted:
            return False
        if start and branch.end.source == self._file.source:
            return False  # an edit took these records out, and they have been put back
        if visit.options.has_ids and not self._may_stand_for(branch.end):
            return False
        beyond = len(visit.hashes.between(records, records + 2))
        if beyond == 1 and TELLING_RECORDS <= records < branch.length:
            return self._is_cut_from(branch)
        return beyond == 0

    @property
    def is_empty(self) -> bool:
        return not self.visit.hashes.between(0, 1)

    @cached_property
    def under_former_name(self) -> FileCheckpoint | None:
        branch = self.visit.match.branch
        if branch is None:
            return None
        old = branch.end
        if not old.counted or not old.stamp or old.source == self._file.source:
            return None
        if self._file.has_inode_of(old) or is_rotation_of(self._file.name, old.source):
            return old
        return None

    @property
    def overlap_with_former_name(self) -> Overlap | None:
        if self.under_former_name is None:
            return None
        return self._overlap(self.under_former_name, skip_prefix=True)

    @cached_property
    def _longest_other(self) -> Start | None:
        """The longest file whose whole content this one begins with, beyond its own start."""
        visit = self.visit
        for branch in sorted(visit.match.passed, key=lambda branch: -branch.end.offset):
            if not self._may_continue(branch):
                continue
            if found := visit.verify(branch.end):
                return found
        if self._known and not self._is_within_own(self._known):
            return visit.verify(self._known)
        if self.start:
            return None
        for found in reversed(list(visit.verify_format_1(visit.catalog.format_1))):
            if not visit.catalog.is_adopted(found.checkpoint):
                return found
        return None

    def _may_continue(self, branch: Branch) -> bool:
        end = branch.end
        if not end.source or self._is_within_own(end):
            return False
        if self.start and end.source == self._file.source:
            return False
        if not end.counted and not self.visit.has_options_of(end):
            return False  # it was tried with the wrong options
        if not self._may_stand_for(end):
            return False
        return not end.open_bytes or self._may_complete(branch)

    def _is_within_own(self, other: FileCheckpoint) -> bool:
        return self.start is not None and other.offset <= self.start.checkpoint.offset

    def _may_stand_for(self, other: FileCheckpoint) -> bool:
        """Whether the records that it shares with another file count as already read.

        With ids, the same records in a new file are new versions. So it must be that very file.
        """
        has_ids = other.counted == "ids" or (not other.counted and self.visit.options.has_ids)
        if not has_ids:
            return True
        if other.source == self._file.source:
            return False  # earlier content has come back to this path, which is an edit
        old_path = path_of(other.source)
        if self._file.has_inode_of(other) or _is_archive_of(self._file.found.real, old_path):
            return True
        # A move to another file system keeps only the time.
        if other.stamp is None or not self._file.has_time_of(other):
            return False
        now_there = Stamp.at(old_path)
        return now_there is None or now_there.inode != other.stamp.inode

    def _may_complete(self, branch: Branch) -> bool:
        """Whether it may go on from another file's open record, as that one's own writer would."""
        end = branch.end
        if not self.visit.catalog.has_open_token(end):
            return False
        if self.visit.match.records >= branch.length:
            return True
        is_telling = self._file.has_inode_of(end) or end.records >= TELLING_RECORDS
        return is_telling and Stamp.at(path_of(end.source)) != end.stamp

    def _is_cut_from(self, branch: Branch) -> bool:
        """Whether it ends in the middle of a record. Only the other file's bytes can show that."""
        visit = self.visit
        end = Progress()
        for chunk in visit.content.chunks():
            end = end.after(chunk)
        whole = FileCheckpoint(
            "", offset=end.offset, hash=end.digest(), options=visit.stored_options
        )
        sources = {branch.holder, branch.end.source} - {"", self._file.source}
        return any(holds(visit, path_of(source), whole) for source in sources)

    # How it compares with what was read at its path.

    @cached_property
    def beside(self) -> list[FoundFile]:
        """The files that the old content may have been rotated to, oldest first."""
        if is_rotated(self._file.name):
            return []
        # gzip may keep a file's time only to the second.
        since = self._old.stamp.modified - SECOND if self._old.stamp else 0
        return [found for found in _siblings(self._file.found) if found.stamp.modified >= since]

    @cached_property
    def holders(self) -> list[FoundFile]:
        """Those of them that begin with it."""
        return [found for found in self.beside if holds(self.visit, found.name, self._old)]

    @property
    def has_old_content_moved(self) -> bool:
        return self._new_place is not None

    @property
    def is_named_as_log(self) -> bool:
        return extension_of(self._file.name) == ".log" or is_rotated(self._file.name)

    @property
    def was_swapped_for_other_text(self) -> bool:
        old = self._old
        has_other_inode = old.stamp is not None and old.stamp.inode != self._file.stamp.inode
        if not self._is_followed and not has_other_inode:
            return False
        if not self._file.is_settled or old.counted != "plain" or old.lines < TELLING_RECORDS:
            return False
        return not edits.shares_phrases(old.phrases, self.visit.content.head)

    @property
    def overlap_with_old_content(self) -> Overlap | None:
        if self.visit.tree.branch_of(self._old) is None:
            return None
        # Each log of a series may begin with the same lines.
        is_series = (
            self._new_place == ""
            or is_rotation_of(self._new_place or "", self._file.source)
            or is_rotated(self._file.name)
        )
        return self._overlap(self._old, skip_prefix=is_series)

    @property
    def _old(self) -> FileCheckpoint:
        assert self._own
        return self._own

    @cached_property
    def _new_place(self) -> str | None:
        """The source that the old content has moved to. It is empty if that is out of sight."""
        if self.holders:
            return source_name("file", self.holders[0].real)
        branch = self.visit.tree.branch_of(self._old)
        if branch is None or branch.holder == self._old.source:
            return None
        # Files with ids share a branch without being the same file.
        if self._old.counted == "ids" and branch.end.source != self._old.source:
            return None
        return branch.holder

    def _overlap(self, old: FileCheckpoint, skip_prefix: bool) -> Overlap:
        new_hashes = shortened(self.visit.hashes.between(0))
        return edits.overlap(self.visit.tree.hashes(old), new_hashes, skip_prefix)


def holds(visit: Visit, name: str, known: FileCheckpoint) -> bool:
    """Whether another file begins with the known content."""
    try:
        with OpenFile(FoundFile.at(name), visit.file.on_chunk) as file:
            other = Visit(file, ReadOptions.from_dict(known.options), visit.catalog)
            return other.verify(known) is not None
    except (OSError, InputError):
        return False


def _is_archive_of(path: str, original: str) -> bool:
    """Whether its name is what rotation or compression makes of the original's."""
    if Path(path).parent != Path(original).parent:
        return False
    is_same_name = COMPRESSED.sub("", path) == COMPRESSED.sub("", original)
    return is_same_name or is_rotation_of(path, original)


def _siblings(file: FoundFile) -> list[FoundFile]:
    """The files in its folder that have its stem in their names, oldest first."""
    _, _, own_name = file.real.rpartition("/")
    stem, _, _ = own_name.partition(".")

    def is_wanted(name: str) -> bool:
        is_left_out = name.startswith(".") or name.lower().endswith(TEMPORARY)
        return stem in name and name != own_name and not is_left_out

    return in_order(files_beside(file, is_wanted))
