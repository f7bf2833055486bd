"""The decision about a file's identity, on evidence alone."""

from types import SimpleNamespace

import pytest

from ri_stream.sources.files.identity import Identity, Overlap, classify

# Each case gives only the evidence that may be asked for, since the rest would read files.
UNREAD = {"was_path_counted": False, "has_left_its_path": False, "skips_copies": True}
UNLIKE_ANY = {"continues_own": False, "continues_other": False, "is_beginning_of_other": False}
CHANGED = {
    "was_path_counted": True,
    "continues_own": False,
    "continues_counted_other": False,
    "is_empty": False,
}
IN_PLACE = CHANGED | {"has_old_content_moved": False, "is_named_as_log": False}
MOVED = CHANGED | {"has_old_content_moved": True}


@pytest.mark.parametrize(
    ("evidence", "expected"),
    [
        (UNREAD | UNLIKE_ANY | {"overlap_with_former_name": None}, Identity.NEW),
        (UNREAD | UNLIKE_ANY | {"overlap_with_former_name": Overlap(0.9, 0.5)}, Identity.NEW),
        (
            UNREAD | UNLIKE_ANY | {"overlap_with_former_name": Overlap(0.9, 0.7)},
            Identity.RENAMED_AND_EDITED,
        ),
        (UNREAD | UNLIKE_ANY | {"continues_other": True}, Identity.CONTINUED),
        (UNREAD | UNLIKE_ANY | {"is_beginning_of_other": True}, Identity.COPIED),
        (UNREAD | UNLIKE_ANY | {"skips_copies": False}, Identity.NEW),
        (UNREAD | UNLIKE_ANY | {"has_left_its_path": True}, Identity.LOST),
        (
            UNREAD | UNLIKE_ANY | {"was_path_counted": True, "continues_own": True},
            Identity.CONTINUED,
        ),
        (CHANGED | {"is_empty": True}, Identity.EMPTIED),
        (IN_PLACE | {"was_swapped_for_other_text": False}, Identity.EDITED),
        (
            IN_PLACE
            | {"was_swapped_for_other_text": True, "overlap_with_old_content": Overlap(0, 0)},
            Identity.ROTATED,
        ),
        (IN_PLACE | {"is_named_as_log": True, "overlap_with_old_content": None}, Identity.EDITED),
        (MOVED | {"overlap_with_old_content": None}, Identity.ROTATED),
        (MOVED | {"overlap_with_old_content": Overlap(0.4, 0.5)}, Identity.ROTATED),
        (MOVED | {"overlap_with_old_content": Overlap(0.5, 0.1)}, Identity.EDITED),
    ],
)
def test_it_decides_on_no_more_evidence_than_it_needs(evidence, expected):
    assert classify(SimpleNamespace(**evidence)) is expected
