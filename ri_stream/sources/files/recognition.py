"""How a file relates to those that were read: as a continuation, a copy, an edit or a successor."""

import contextlib
import functools

from ri_stream.errors import InputError
from ri_stream.sources.files import edits
from ri_stream.sources.files.catalog import FileCheckpoint
from ri_stream.sources.files.finding import (
    FoundFile,
    Stamp,
    extension_of,
    is_rotated,
    is_rotation_of,
    path_of,
)
from ri_stream.sources.files.open_file import OpenFile
from ri_stream.sources.files.reader import Progress
from ri_stream.sources.files.tree import Branch, shortened
from ri_stream.sources.files.visit import Start, Visit
from ri_stream.sources.options import ReadOptions

# Fewer records than this may be alike, or all unlike, by chance.
TELLING_RECORDS = 3


def continued(visit: Visit, own: Start | None, known: FileCheckpoint | None = None) -> Start | None:
    """The longest file whose whole content this one begins with, beyond its own checkpoint."""
    for branch in sorted(visit.match.passed, key=lambda branch: -branch.end.offset):
        end = branch.end
        if own and (end.offset <= own.checkpoint.offset or end.source == visit.file.source):
            continue
        if not end.counted and end.options != visit.stored_options:
            continue  # it was tried with the wrong options
        if (not end.open_bytes or _may_complete(visit, branch)) and (start := visit.verify(end)):
            return start
    if known and not (own and known.offset <= own.checkpoint.offset):
        return visit.verify(known)
    found = [] if own else list(visit.verify_format_1(visit.catalog.format_1))
    return next((at for at in reversed(found) if not visit.catalog.is_adopted(at.checkpoint)), None)


def is_partial_copy(visit: Visit, start: Start | None) -> bool:
    """Whether all of it is the beginning of a longer file. It is new if it later departs."""
    branch, records, _ = visit.match
    counted = start.closed.records + bool(start.open_record) if start else 0
    if not (branch and branch.end.counted) or records <= counted:
        return False
    if start and branch.end.source == visit.file.source:
        return False  # an edit took these records out, and they have been put back
    beyond = len(visit.hashes.between(records, records + 2))
    if beyond == 1 and TELLING_RECORDS <= records < branch.length:
        # It may be cut in the middle of a record, which only the other file's bytes can show.
        end = functools.reduce(Progress.after, visit.content.chunks(), Progress())
        whole = FileCheckpoint(
            "", "", end.offset, end.hash.hexdigest(), options=visit.stored_options
        )
        sources = {branch.holder, branch.end.source} - {"", visit.file.source}
        return any(holds(visit, path_of(source), whole) for source in sources)
    return not beyond


def edited_and_renamed(visit: Visit) -> FileCheckpoint | None:
    """The checkpoint that the file had under its former name."""
    file, old = visit.file, visit.match.branch and visit.match.branch.end
    if not (old and old.counted and old.stamp and old.source != file.source):
        return None
    if old.stamp.inode != file.stamp.inode and not is_rotation_of(file.name, old.source):
        return None
    return old if min(_overlap(visit, old, skip_prefix=True)) >= 2 / 3 else None


def is_successor(visit: Visit, own: FileCheckpoint, holder: str | None, is_followed: bool) -> bool:
    """Whether another file has taken the path, as opposed to an edit of what was read there.

    `holder` is the source at which the old content was just found, if any.
    """
    file, branch = visit.file, visit.tree.branch_of(own)
    if holder is None and branch and branch.holder != own.source:
        holder = branch.holder  # empty if it lives on out of sight
    if holder is None and extension_of(file.name) != ".log" and not is_rotated(file.name):
        was_swapped = is_followed or (own.stamp and own.stamp.inode != file.stamp.inode)
        can_tell = file.is_settled and own.counted == "plain" and own.lines >= TELLING_RECORDS
        if not (was_swapped and can_tell) or edits.shares_phrases(own.phrases, visit.content.head):
            return False
    if not branch:
        return holder is not None  # format 1 kept no records to compare with
    # Each log of a series may begin with the same lines.
    is_series = holder == "" or is_rotation_of(holder or "", file.source) or is_rotated(file.name)
    of_old, of_new = _overlap(visit, own, skip_prefix=is_series)
    return of_old < 1 / 2 and of_new <= 1 / 2


def holds(visit: Visit, name: str, known: FileCheckpoint) -> bool:
    """Whether another file begins with the known content."""
    with (
        contextlib.suppress(OSError, InputError),
        OpenFile(FoundFile.at(name), visit.file.on_chunk) as file,
    ):
        return bool(Visit(file, ReadOptions.from_dict(known.options), visit.catalog).verify(known))
    return False


def _overlap(visit: Visit, old: FileCheckpoint, skip_prefix: bool) -> tuple[float, float]:
    return edits.overlap(visit.tree.hashes(old), shortened(visit.hashes.between(0)), skip_prefix)


def _may_complete(visit: Visit, branch: Branch) -> bool:
    """Whether a file may go on from another's open record, as that one's own writer would."""
    end = branch.end
    if not visit.catalog.has_open_token(end):
        return False
    if visit.match.records >= branch.length:
        return True
    is_renamed = end.stamp and end.stamp.inode == visit.file.stamp.inode
    is_telling = is_renamed or end.records >= TELLING_RECORDS
    return bool(is_telling) and Stamp.at(path_of(end.source)) != end.stamp
