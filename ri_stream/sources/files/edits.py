"""Compares two contents of a file: how alike they are, and which documents differ."""

import operator
import re
from array import array
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest, xxh32_intdigest

from ri_stream.sources.files.identity import Overlap
from ri_stream.sources.files.tree import common_length
from ri_stream.store.model import EVERY_ID, Edit

PHRASE_COUNT = 12
SEARCHED_BYTES = 64 << 10
# The columns of an array of `version_hashes`.
ID = 0
CONTENT = 1
REMOVED = 0  # in the place of the content's hash

# A table for `bytes.translate`: letters in lower case, and spaces for punctuation.
_FOLDED = re.sub(rb"[^a-z0-9\x80-\xff]", b" ", bytes(range(256)).lower())
_ENCODE = msgspec.msgpack.encode
_CONTENT_OF = operator.attrgetter("id", "text", "time", "title", "link")
_FIELDS_OF = operator.attrgetter("fields")
_TRUNCATION = xxh3_64_intdigest(EVERY_ID.encode())


def overlap(old: NDArray[np.uint32], new: NDArray[np.uint32], skip_prefix: bool) -> Overlap:
    """Of two contents, by their records' hashes. A line that repeats shows nothing."""
    if skip_prefix:
        prefix = common_length(old, new)
        old = old[prefix:]
        new = new[prefix:]
    values, counts = np.unique(old, return_counts=True)
    unique = values[counts == 1]
    shared = int(np.isin(unique, new).sum())
    return Overlap(shared / max(len(unique), 1), shared / max(len(new), 1))


def sample_phrases(head: bytes) -> tuple[int, ...]:
    """Hashes of a few phrases. They outlast an edit of every line, such as a change of case."""
    words = _words(head)
    return _phrases(words, len(words) // PHRASE_COUNT + 1)


def shares_phrases(sampled: Sequence[int], head: bytes) -> bool:
    """Whether a file's beginning has a third of the sampled phrases."""
    found = set(_phrases(_words(head[:SEARCHED_BYTES]), 1))
    return 3 * sum(each in found for each in sampled) >= len(sampled)


def _words(text: bytes) -> list[bytes]:
    return text.translate(_FOLDED).split()


def _phrases(words: list[bytes], step: int) -> tuple[int, ...]:
    """The hashes of three words in a row, at every `step`th word."""
    phrases = zip(words[::step], words[1::step], words[2::step], strict=False)
    return tuple(xxh32_intdigest(b" ".join(phrase)) for phrase in phrases)


def version_hashes(edits: Sequence[Edit]) -> bytes:
    """For each, a hash of its id and a hash of all that it says."""
    contents = map(_CONTENT_OF, edits)
    if any(map(_FIELDS_OF, edits)):
        contents = map(_content_with_fields, edits)
    hashes = array("Q", bytes(16 * len(edits)))
    hashes[ID::2] = array("Q", [xxh3_64_intdigest(edit.id.encode()) for edit in edits])
    hashes[CONTENT::2] = array("Q", map(xxh3_64_intdigest, map(_ENCODE, contents)))
    return hashes.tobytes()


def _content_with_fields(edit: Edit) -> Any:
    """Without fields, the hash stays the one that format 2 has stored."""
    if not edit.fields:
        return _CONTENT_OF(edit)
    return *_CONTENT_OF(edit), sorted(edit.fields.items())


class Difference:
    """Between the documents of a file before and after an edit, given as `version_hashes`."""

    def __init__(self, before: bytes, after: bytes) -> None:
        old = _last_of_each_id(before)
        new = _last_of_each_id(after)
        is_changed = ~np.isin(new[:, CONTENT], old[:, CONTENT])
        self._changed = np.sort(new[is_changed, CONTENT])

        # A document that leaves a file stays in the index. If it returns, that is a change.
        has_left = ~np.isin(old[:, ID], new[:, ID]) & (old[:, CONTENT] != REMOVED)
        removed = old[has_left]
        removed[:, CONTENT] = REMOVED
        self.removed = removed.tobytes()

        # What a truncation leaves depends on the order of all the records.
        has_truncation = bool((new[:, ID] == np.uint64(_TRUNCATION)).any())
        self._is_whole = has_truncation and bool(is_changed.any() or has_left.any())

    def changed(self, edits: list[Edit]) -> list[Edit]:
        """Those of the new content's edits that must be applied."""
        if self._is_whole:
            return edits
        if not len(self._changed):
            return []
        hashes = np.frombuffer(version_hashes(edits), np.uint64)[CONTENT::2]
        nearest = self._changed.take(np.searchsorted(self._changed, hashes), mode="clip")
        return [edits[at] for at in np.flatnonzero(nearest == hashes)]


def _last_of_each_id(versions: bytes) -> NDArray[np.uint64]:
    newest_first = np.frombuffer(versions, np.uint64).reshape(-1, 2)[::-1]
    _, places = np.unique(newest_first[:, ID], return_index=True)
    return newest_first[places]
