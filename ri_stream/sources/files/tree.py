"""A radix tree over the hashes of records, by which a file is known whatever its name.

A branch holds the records that one file has beyond all earlier files, and is found by the record
at which it leaves its parent. So the time to recognise a file follows its own size, and not the
number of files.
"""

import os
from array import array
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from ri_stream.sources.files.catalog import ABANDONED, BRANCH, FileCatalog, FileCheckpoint

HASH_BYTES = 4
MAX_KEPT_HASHES = 1 << 21


class Branch(msgspec.Struct, frozen=True, array_like=True):
    id: bytes
    parent: bytes
    first: int  # the number of records before it
    length: int  # with those
    # Of the file that has been read furthest along it. It has no source once that file is edited.
    end: FileCheckpoint = FileCheckpoint("")
    holder: str = ""  # the source at which its content was last seen; empty if out of sight

    def bytes_to(self, length: int) -> int:
        """The size of its hashes up to this record."""
        return max(0, length - self.first) * HASH_BYTES


_BRANCHES = msgspec.msgpack.Decoder(Branch)


class Match(NamedTuple):
    """How much of a file's beginning is in the tree."""

    branch: Branch | None = None  # the one on which that part ends
    records: int = 0
    passed: tuple[Branch, ...] = ()  # those whose ends may be a beginning of the file

    def without_open_record(self, old: FileCheckpoint) -> "Match":
        """So that a record which has grown takes the place of its beginning, and does not fork."""
        branch, records, _ = self
        if not branch or branch.end.open_token != old.open_token:
            return self
        is_before_last = records == old.records and records == branch.length - 1
        if is_before_last and records > branch.first:
            return Match(replace(branch, length=records), records)
        return self


class Hashes:
    """The hashes of a file's records, read only as far as they are asked for."""

    def __init__(self, read: Callable[[], Iterator["array[int]"]]) -> None:
        self._read = read
        self._rewind()

    def between(self, start: int, stop: int | None = None) -> "array[int]":
        if start < self._first:
            self._rewind()
        while stop is None or self._first + len(self._kept) < stop:
            block = next(self._blocks, None)
            if block is None:
                break
            if len(self._kept) > MAX_KEPT_HASHES:
                dropped = min(start - self._first, len(self._kept))
                del self._kept[:dropped]
                self._first += dropped
            self._kept += block
        if stop is None:
            return self._kept[start - self._first :]
        return self._kept[start - self._first : stop - self._first]

    def _rewind(self) -> None:
        self._blocks = self._read()
        self._kept = array("Q")
        self._first = 0  # the number of the first record that is kept


def shortened(hashes: "array[int]") -> NDArray[np.uint32]:
    """As the tree stores them. Only forks have the whole hash."""
    return np.frombuffer(hashes, np.uint64).astype("<u4")


def common_length(one: NDArray[np.uint32], other: NDArray[np.uint32]) -> int:
    size = min(len(one), len(other))
    (differing,) = (one[:size] != other[:size]).nonzero()
    return int(differing[0]) if len(differing) else size


class FileTree:
    def __init__(self, catalog: FileCatalog) -> None:
        self._catalog = catalog

    def branches(self, fork: bytes = b"") -> list[Branch]:
        return list(map(_BRANCHES.decode, self._catalog.branches(fork)))

    def branch(self, id: bytes) -> Branch | None:
        stored = self._catalog.get(BRANCH + id) if id else None
        return _BRANCHES.decode(stored) if stored else None

    def branch_of(self, checkpoint: FileCheckpoint) -> Branch | None:
        return self.branch(bytes.fromhex(checkpoint.branch))

    def put(self, branch: Branch) -> None:
        self._catalog.put(BRANCH + branch.id, msgspec.msgpack.encode(branch))

    def set_holder(self, checkpoint: FileCheckpoint, holder: str) -> None:
        branch = self.branch_of(checkpoint)
        if branch and branch.holder != holder:
            self.put(replace(branch, holder=holder))

    def abandon(self, checkpoint: FileCheckpoint) -> None:
        """The file was edited, so its old content need not be known any longer."""
        branch = self.branch_of(checkpoint)
        if branch and branch.end.versions == checkpoint.versions:
            self.put(replace(branch, end=FileCheckpoint("")))
        self._catalog.put(ABANDONED, b"1")

    def shorten(self, branch: Branch, length: int) -> None:
        self._catalog.truncate(branch.id, branch.bytes_to(branch.length), branch.bytes_to(length))
        self.put(replace(branch, length=length))

    def delete(self, branch: Branch) -> None:
        self._catalog.truncate(branch.id, branch.bytes_to(branch.length), 0)
        self._catalog.take_open_token(branch.end)
        self._catalog.put(BRANCH + branch.id, None)

    def match(self, hashes: Hashes) -> Match:
        best = Match()
        passed = []
        # Where another branch may begin: a parent, and a number of records.
        forks = [(b"", 0)]
        while forks:
            parent, first = forks.pop()
            for record in hashes.between(first, first + 1):
                for branch in self.branches(_fork(parent, first, record)):
                    common = self._common_records(branch, hashes)
                    forks.append((branch.id, common))
                    if common > best.records:
                        best = Match(branch, common)
                    if branch.end.records <= common:
                        passed.append(branch)
        return Match(best.branch, best.records, tuple(passed))

    def extend(self, match: Match, first: int, hashes: "array[int]") -> Match:
        """Adds a file's records, which are numbered from `first`, as far as they are new.

        The caller stores the branch, once it knows its end.
        """
        branch, records, _ = match
        new = hashes[records - first :]
        if not new:
            return match
        if branch is None or records < branch.length:
            parent = branch.id if branch else b""
            id = _fork(parent, records, new[0]) + os.urandom(8)
            branch = Branch(id, parent, first=records, length=records)
        self._catalog.append(branch.id, branch.bytes_to(records), shortened(new).tobytes())
        length = records + len(new)
        return Match(replace(branch, length=length), length)

    def hashes(self, checkpoint: FileCheckpoint) -> NDArray[np.uint32]:
        """Of the records that a checkpoint has passed."""
        parts = []
        stop = checkpoint.all_records
        branch = self.branch_of(checkpoint)
        while branch:
            size = branch.bytes_to(min(stop, branch.length))
            parts.append(b"".join(self._catalog.pages(branch.id, size)))
            stop = min(stop, branch.first)
            branch = self.branch(branch.parent)
        return np.frombuffer(b"".join(reversed(parts)), "<u4")

    def _common_records(self, branch: Branch, hashes: Hashes) -> int:
        """How far the file follows the branch, counted from the file's beginning."""
        at = branch.first
        for page in self._catalog.pages(branch.id, branch.bytes_to(branch.length)):
            stored = np.frombuffer(page, "<u4")
            common = common_length(stored, shortened(hashes.between(at, at + len(stored))))
            at += common
            if common < len(stored):
                break
        return at


def _fork(parent: bytes, records: int, next_hash: int) -> bytes:
    return xxh3_128_digest(parent + records.to_bytes(8) + next_hash.to_bytes(8))
