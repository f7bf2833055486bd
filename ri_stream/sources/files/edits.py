"""Compares two contents of a file: how alike they are, and which documents differ."""

import operator
import re
from array import array
from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest, xxh32_intdigest

from ri_stream.sources.files.tree import common_length
from ri_stream.store.model import Edit

PHRASE_COUNT = 12
SAMPLED_BYTES, SEARCHED_BYTES = 1 << 10, 64 << 10

_FOLDED = re.sub(rb"[^a-z0-9\x80-\xff]", b" ", bytes(range(256)).lower())
_ENCODE = msgspec.msgpack.encode
_VERSION = operator.attrgetter("id", "text", "time", "title", "link")


def overlap(
    old: NDArray[np.uint32], new: NDArray[np.uint32], skip_prefix: bool
) -> tuple[float, float]:
    """The share of each one's records that the other has. A line that repeats shows nothing."""
    if skip_prefix:
        prefix = common_length(old, new)
        old, new = old[prefix:], new[prefix:]
    values, counts = np.unique(old, return_counts=True)
    unique = values[counts == 1]
    shared = int(np.isin(unique, new).sum())
    return shared / max(len(unique), 1), shared / max(len(new), 1)


def sample_phrases(head: bytes) -> tuple[int, ...]:
    """They outlast an edit of every line, such as a change of case."""
    words = _words(head)
    return _phrases(words, len(words) // PHRASE_COUNT + 1)


def shares_phrases(sampled: Sequence[int], head: bytes) -> bool:
    found = set(_phrases(_words(head[:SEARCHED_BYTES]), 1))
    return 3 * sum(each in found for each in sampled) >= len(sampled)


def _words(text: bytes) -> list[bytes]:
    return text.translate(_FOLDED).split()


def _phrases(words: list[bytes], step: int) -> tuple[int, ...]:
    phrases = zip(words[::step], words[1::step], words[2::step], strict=False)
    return tuple(map(xxh32_intdigest, map(b" ".join, phrases)))


def version_hashes(edits: Sequence[Edit]) -> bytes:
    """For each, a hash of its id and a hash of all that it says."""
    hashes = array("Q", bytes(16 * len(edits)))
    hashes[::2] = array("Q", [xxh3_64_intdigest(edit.id.encode()) for edit in edits])
    hashes[1::2] = array("Q", map(xxh3_64_intdigest, map(_ENCODE, map(_VERSION, edits))))
    return hashes.tobytes()


class Difference:
    """Between the documents of a file before and after an edit, given as `version_hashes`."""

    def __init__(self, before: bytes, after: bytes) -> None:
        old, new = _latest(before), _latest(after)
        self._changed = np.sort(new[~np.isin(new[:, 1], old[:, 1]), 1])
        # A document that leaves a file stays in the index. If it returns, that is a change.
        removed = old[~np.isin(old[:, 0], new[:, 0]) & (old[:, 1] != 0)]
        removed[:, 1] = 0
        self.removed = removed.tobytes()

    def changed(self, edits: list[Edit]) -> list[Edit]:
        if not len(self._changed):
            return []
        hashes = np.frombuffer(version_hashes(edits), np.uint64)[1::2]
        nearest = self._changed.take(np.searchsorted(self._changed, hashes), mode="clip")
        return [edits[at] for at in np.flatnonzero(nearest == hashes)]


def _latest(versions: bytes) -> NDArray[np.uint64]:
    pairs = np.frombuffer(versions, np.uint64).reshape(-1, 2)[::-1]
    return pairs[np.unique(pairs[:, 0], return_index=True)[1]]
