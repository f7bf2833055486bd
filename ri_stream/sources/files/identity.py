"""Decides what a file is to the index. Nothing here reads or writes."""

import enum
from typing import NamedTuple, Protocol


class Identity(enum.Enum):
    NEW = enum.auto()  # all of it is read
    CONTINUED = enum.auto()  # it begins with all that was read of a file, and the rest is read
    COPIED = enum.auto()  # it is only the beginning of a file that was read
    ROTATED = enum.auto()  # another file has taken its path
    EMPTIED = enum.auto()  # it was truncated, and what it comes to hold will decide
    EDITED = enum.auto()
    RENAMED_AND_EDITED = enum.auto()
    LOST = enum.auto()  # it has left its path, and no longer holds what was read of it


class Overlap(NamedTuple):
    """The share of each of two contents' records that the other has too."""

    of_old: float
    of_new: float


class IdentityFacts(Protocol):
    """Several of these read files, so each is asked for only when the answer depends on it."""

    # What the index knows already.

    @property
    def was_path_counted(self) -> bool:
        """Samples were counted from a file at this path."""

    @property
    def has_left_its_path(self) -> bool:
        """It is being read only because it was read under another name."""

    @property
    def skips_copies(self) -> bool: ...

    # How it begins.

    @property
    def continues_own(self) -> bool:
        """It begins with all that was read at its path."""

    @property
    def continues_other(self) -> bool:
        """It begins with all that was read of another file, beyond what was read at its path."""

    @property
    def continues_counted_other(self) -> bool:
        """And samples were counted from that file."""

    @property
    def is_beginning_of_other(self) -> bool: ...

    @property
    def is_empty(self) -> bool: ...

    @property
    def overlap_with_former_name(self) -> Overlap | None:
        """With what was read of it under another name, if it had one."""

    # How it compares with what was read at its path, which it does not begin with.

    @property
    def has_old_content_moved(self) -> bool:
        """What was read at its path is now known under another name, or has been moved away."""

    @property
    def is_named_as_log(self) -> bool: ...

    @property
    def was_swapped_for_other_text(self) -> bool:
        """It has replaced a file without ids, and begins with other wording."""

    @property
    def overlap_with_old_content(self) -> Overlap | None:
        """None for content from format 1, which kept no records to compare with."""


def classify(evidence: IdentityFacts) -> Identity:
    if _has_lost_its_beginning(evidence):
        if evidence.is_empty:
            return Identity.EMPTIED
        return Identity.ROTATED if _is_successor(evidence) else Identity.EDITED

    is_continued = evidence.continues_other or evidence.continues_own
    if evidence.has_left_its_path and not is_continued:
        return Identity.LOST
    if evidence.skips_copies and evidence.is_beginning_of_other:
        return Identity.COPIED
    if is_continued:
        return Identity.CONTINUED
    if evidence.skips_copies and _is_renamed_edit(evidence):
        return Identity.RENAMED_AND_EDITED
    return Identity.NEW


def _has_lost_its_beginning(evidence: IdentityFacts) -> bool:
    if not evidence.was_path_counted or evidence.continues_own:
        return False
    return not evidence.continues_counted_other


def _is_successor(evidence: IdentityFacts) -> bool:
    """Whether it is another file, and not an edit of the one that was read at its path."""
    may_be_other = (
        evidence.has_old_content_moved
        or evidence.is_named_as_log
        or evidence.was_swapped_for_other_text
    )
    if not may_be_other:
        return False
    overlap = evidence.overlap_with_old_content
    if overlap is None:
        return evidence.has_old_content_moved
    return overlap.of_old < 1 / 2 and overlap.of_new <= 1 / 2


def _is_renamed_edit(evidence: IdentityFacts) -> bool:
    overlap = evidence.overlap_with_former_name
    return overlap is not None and min(overlap) >= 2 / 3
