"""A shard's incremental backups. Each holds the commits that lead from one state to a later one.

An increment is named by those two commits, and never changes. Two daemons that run as one shard
therefore cannot overwrite each other: their increments form two branches, and either is right.
"""

import contextlib
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import msgspec

from ri_stream.delivery.handover.storage import ObjectStorage
from ri_stream.errors import DeliveryError
from ri_stream.sources.s3.client import ObjectInfo
from ri_stream.store import outbox
from ri_stream.store.keys import FORMAT_VERSION
from ri_stream.store.outbox import CommitId, LoggedCommit, Unsent

FOLDER = ".increments"
NAME = re.compile(r"([0-9]{12})-([0-9a-f]{16})_([0-9]{12})-([0-9a-f]{16})")
# Small increments are replayed together, since each transaction waits for the disk.
BYTES_A_STEP = 2 << 20
INCREMENTS_A_STEP = 100

Encoded = TypeVar("Encoded")


class DamagedIncrement(DeliveryError):
    """Reading it again cannot help."""


class Increment(NamedTuple):
    start: CommitId  # the commit before its first
    end: CommitId  # its last. All of its commits have this tag
    stored: ObjectInfo

    def follows(self, commit: CommitId) -> bool:
        """Whether it holds the next commit. A full backup may have been made in its middle."""
        if commit == self.start:
            return True
        return commit.tag == self.end.tag and self.start.number < commit.number < self.end.number


class ReplayStep(NamedTuple):
    commits: list[LoggedCommit]
    end: CommitId


class _Content(msgspec.Struct, Generic[Encoded]):
    format: int
    end: CommitId
    commits: list[Encoded]


class Increments:
    """Those of the backup with this name."""

    def __init__(self, storage: ObjectStorage, backup: str) -> None:
        self._storage = storage
        self._folder = f"{FOLDER}/{backup}"

    def objects(self, after: CommitId | None = None) -> list[ObjectInfo]:
        """With `after`, none that ends before that commit."""
        return self._storage.objects(self._folder, after=f"{after.number:012}" if after else "")

    def write(self, unsent: Unsent) -> ObjectInfo:
        """It counts only once it has been read back."""
        import zstandard  # Every command loads this module, and few need to compress.

        commits = [msgspec.Raw(commit) for commit in unsent.commits]
        encoded = msgspec.msgpack.encode(_Content(FORMAT_VERSION, unsent.end, commits))
        content = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(encoded)
        name = f"{unsent.end}_{unsent.start}"
        self._storage.write(self._folder, name, content)
        if self._storage.read(self._folder, name) != content:
            self._storage.remove(self._folder, name)
            raise DeliveryError(
                f"The server did not store {self._folder}/{name} as it was sent. It was removed.",
                "Check the server, and any proxy before it.",
            )
        return ObjectInfo(f"{self._folder}/{name}", len(content), time.time_ns(), etag="")

    def remove(self, stored: ObjectInfo) -> None:
        self._storage.remove(self._folder, stored.name)

    def steps(self, start: CommitId, path: Iterable[Increment]) -> Iterator[ReplayStep]:
        """The commits after `start`, along a path from there, a transaction's worth at a time."""
        reached = start
        for group in _grouped(path):
            commits = []
            for increment in group:
                commits += self._read(increment)[reached.number - increment.start.number :]
                reached = increment.end
            yield ReplayStep(commits, reached)

    def _read(self, increment: Increment) -> list[LoggedCommit]:
        import zstandard

        name = increment.stored.name
        compressed = self._storage.read(self._folder, name)
        with contextlib.suppress(zstandard.ZstdError, msgspec.DecodeError):
            encoded = zstandard.decompress(compressed)
            content = msgspec.msgpack.decode(encoded, type=_Content[msgspec.Raw])
            if content.format > FORMAT_VERSION:
                raise DamagedIncrement(
                    f"{self._folder}/{name} was written by a later release.", "Upgrade ri-stream."
                )
            count = increment.end.number - increment.start.number
            if content.end == increment.end and len(content.commits) == count:
                return [outbox.decode(each) for each in content.commits]
        raise DamagedIncrement(
            f"The increment {self._folder}/{name} is damaged.",
            "Remove it. The backup then ends before it, until its shard has made a full one.",
        )


def reachable(start: CommitId, objects: Iterable[ObjectInfo]) -> dict[CommitId, Increment]:
    """The increments that can be replayed after a commit, by their ends. `objects` are in order."""
    found: dict[CommitId, Increment] = {}
    for stored in objects:
        name = NAME.fullmatch(stored.name)
        if name is None:
            continue
        end = CommitId(int(name[1]), name[2])
        increment = Increment(CommitId(int(name[3]), name[4]), end, stored)
        if increment.follows(start) or increment.start in found:
            found[end] = increment
    return found


def path_to(end: CommitId, found: dict[CommitId, Increment]) -> list[Increment]:
    """The increments that lead to one of the `reachable` commits, in order."""
    path = []
    while end in found:
        path.append(found[end])
        end = found[end].start
    path.reverse()
    return path


def newest_path(found: dict[CommitId, Increment]) -> list[Increment]:
    """To the end of the branch that was written last."""
    # Of the increments with one tag, the last has all that the others have.
    last_by_tag = {increment.end.tag: increment for increment in found.values()}
    continued = {increment.start for increment in found.values()}
    leaves = [increment for increment in last_by_tag.values() if increment.end not in continued]
    if not leaves:
        return []
    newest = max(leaves, key=lambda increment: (increment.stored.modified, increment.end))
    return path_to(newest.end, found)


def _grouped(path: Iterable[Increment]) -> Iterator[Sequence[Increment]]:
    group: list[Increment] = []
    size = 0
    for increment in path:
        group.append(increment)
        size += increment.stored.size
        if size >= BYTES_A_STEP or len(group) >= INCREMENTS_A_STEP:
            yield group
            group = []
            size = 0
    if group:
        yield group
