"""Published snapshots: `snapshots/NAME` in a bucket or a directory, which `serve` can follow."""

import contextlib
import logging
import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

import msgspec

from ri_stream.delivery.bucket import BucketDirectories
from ri_stream.delivery.location import Location
from ri_stream.delivery.ownership import Owner
from ri_stream.durable import atomic_directory, remove_directories, sync
from ri_stream.errors import SnapshotError, UsageError
from ri_stream.snapshot.format.files import MANIFEST, SnapshotFiles
from ri_stream.snapshot.format.names import NAME, in_order, next_name, sequence_number
from ri_stream.snapshot.store import SnapshotStore, expired
from ri_stream.store.store import is_index

log = logging.getLogger(__name__)


class Directories(Protocol):
    """Numbered directories, each of which appears and leaves in one step."""

    def names(self) -> list[str]: ...
    def read(self, name: str, file: str) -> bytes: ...
    def is_intact(self, name: str) -> bool: ...
    def upload(self, directory: Path, name: str) -> None: ...
    def download(self, name: str, target: Path) -> None: ...
    def remove(self, name: str) -> None: ...
    def remove_incomplete(self) -> None: ...


def open_published(location: Location) -> Directories:
    if isinstance(location, Path):
        if is_index(location):
            raise UsageError(
                f"{location} is an index, whose own snapshots would be pruned.",
                "Give --publish-to a directory of its own.",
            )
        return LocalDirectories(location / "snapshots")
    return BucketDirectories(location / "snapshots")


def owner_of(published: Directories) -> Owner | None:
    """The index that made the newest snapshot whose manifest can be read."""
    for name in reversed(published.names()):
        with contextlib.suppress(FileNotFoundError, msgspec.DecodeError, UnicodeError):
            manifest = msgspec.json.decode(published.read(name, MANIFEST), type=_Origin)
            return Owner(manifest.index, manifest.space)
    return None


class _Origin(msgspec.Struct):
    index: str
    space: str


def publish_snapshot(snapshot: Path, published: Directories) -> str:
    """Makes it the newest, unless it is already, and returns its name there.

    That is its own name, unless the destination has counted further, as it has for a merged index.
    """
    files = SnapshotFiles(snapshot)
    names = published.names()
    if names and not published.is_intact(names[-1]):
        published.remove(names.pop())
    if names and published.read(names[-1], MANIFEST) == (snapshot / MANIFEST).read_bytes():
        return names[-1]
    files.verify()
    own_number = sequence_number(snapshot.name) if NAME.fullmatch(snapshot.name) else 1
    name = next_name(names, datetime.fromisoformat(files.info.created), own_number)
    published.upload(snapshot, name)
    log.info("Published snapshot %s", name)
    return name


def prune_published(published: Directories, keep: int, local: SnapshotStore) -> None:
    """By the rule for an index's own snapshots. Those that it has pinned stay too."""
    names = published.names()
    unpinned = [name for name in names if name == names[-1] or not local.is_pinned(name)]
    for name in expired(unpinned, keep, datetime.now(UTC)):
        published.remove(name)
    published.remove_incomplete()


class LocalDirectories:
    def __init__(self, path: Path) -> None:
        self.path = path

    def names(self) -> list[str]:
        if not self.path.is_dir():
            return []
        names = [path.name for path in self.path.iterdir() if NAME.fullmatch(path.name)]
        return sorted(names, key=in_order)

    def read(self, name: str, file: str) -> bytes:
        return (self.path / name / file).read_bytes()

    def is_intact(self, name: str) -> bool:
        try:
            SnapshotFiles(self.path / name).verify()
        except SnapshotError:
            return False
        return True

    def upload(self, directory: Path, name: str) -> None:
        _copy(directory, self.path / name)

    def download(self, name: str, target: Path) -> None:
        _copy(self.path / name, target)

    def remove(self, name: str) -> None:
        remove_directories(self.path, name)

    def remove_incomplete(self) -> None:
        """Removes what killed processes left. A later one could still be on its way."""
        remove_directories(self.path)
        newest = max(map(in_order, self.names()), default=(0, ""))
        for path in self.path.glob(".*.*"):
            name = path.stem[1:]
            if NAME.fullmatch(name) and in_order(name) < newest:
                shutil.rmtree(path)


def _copy(source: Path, target: Path) -> None:
    with atomic_directory(target) as copy:
        shutil.copytree(source, copy, dirs_exist_ok=True)
        for path in copy.iterdir():
            sync(path)
