"""Backups in a directory or a bucket, and their rotation.

A rotated backup is replaced in one step. The one before it stays until `prune`, for a merge that
began to read it just before. A shard's backup is a full one, and the increments since then.
"""

import contextlib
import dataclasses
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from ri_stream.delivery.bucket import BucketDirectories, BucketStorage
from ri_stream.delivery.handover.increments import Increments, newest_path, reachable
from ri_stream.delivery.handover.storage import LocalStorage, ObjectStorage
from ri_stream.delivery.location import Location, S3Address
from ri_stream.durable import atomic_file
from ri_stream.errors import DeliveryError, StoreError
from ri_stream.progress import Progress, silent
from ri_stream.snapshot.format.names import next_name
from ri_stream.store import outbox
from ri_stream.store.check import check
from ri_stream.store.environment import LOCK_FILE
from ri_stream.store.operations import backup
from ri_stream.store.outbox import CommitId
from ri_stream.store.replay import roll_forward
from ri_stream.store.store import Store

# In a shard's full backup.
DESCRIPTION_FILE = "backup.json"


class FullBackup(msgspec.Struct):
    """What a shard and a merger must know of a full backup, without fetching it."""

    name: str
    commit: CommitId
    size: int
    created: float
    settings: dict[str, Any]


class ForeignBackup(StoreError):
    """A daemon that has lost its disk starts empty, and must not replace what restores it."""

    def __init__(self, target: Location, index: Path) -> None:
        super().__init__(
            f"{target} is not a backup of the index in {index}, and would be replaced.",
            f"To go on from it, remove that index and run `ri-stream backup {target} {index}`."
            " Otherwise move the backups away, or choose another --backup-to.",
        )


def back_up(store: Store, out: Location, progress: Progress = silent) -> None:
    """Makes one backup, and never replaces another."""
    if isinstance(out, Path):
        return backup(store, out, progress)
    with tempfile.TemporaryDirectory(prefix="ri-stream-") as scratch:
        rotation = BucketRotation(out, Path(scratch))
        if rotation.current():
            raise DeliveryError(f"{out} holds a backup already.", "Name a new address.")
        rotation.add(store, progress)


@contextlib.contextmanager
def fetched(location: Location, near: Location) -> Iterator[Path]:
    """An index as a local directory, with the increments of a shard's backup applied to it.

    Where that needs a copy, it lies beside `near` for the block.
    """
    if isinstance(location, Path) and not _has_increments(location):
        yield location
        return
    root, name = _root_and_name(location)
    parent = near.absolute().parent if isinstance(near, Path) else None
    if parent:
        parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".download-", dir=parent) as scratch:
        # Under the address's last part, so that an error about the copy tells which one it is.
        copy = Path(scratch) / name
        if isinstance(location, Path):
            shutil.copytree(location.resolve(), copy, ignore=shutil.ignore_patterns(LOCK_FILE))
        else:
            _download(location, copy)
        if _has_increments(copy):
            _apply_increments(copy, Increments(open_storage(root), name))
        yield copy


def _has_increments(index: Path) -> bool:
    """A shard that was restored with `cp` has the description too, but is no longer a backup."""
    return (index / DESCRIPTION_FILE).exists() and commit_of(index) is not None


def _root_and_name(location: Location) -> tuple[Location, str]:
    if isinstance(location, Path):
        return location.absolute().parent, location.absolute().name
    root, slash, name = location.prefix.removesuffix("/").rpartition("/")
    return S3Address(location.bucket, root + slash), name or location.bucket


def _download(address: S3Address, copy: Path) -> None:
    bucket = BucketDirectories(address)
    names = bucket.names()
    if not names:
        raise DeliveryError(
            f"There is no backup at {address}.",
            "A daemon's backup is named `latest` or `shard-I-of-N`, under its --backup-to.",
        )
    bucket.download(names[-1], copy)


def _apply_increments(copy: Path, increments: Increments) -> None:
    commit = commit_of(copy)
    assert commit is not None
    path = newest_path(reachable(commit, increments.objects(after=commit)))
    if path:
        roll_forward(copy, increments.steps(commit, path))


class LocalRotation:
    """A symbolic link, which leads to the newest backup in a hidden directory beside it."""

    def __init__(self, link: Path) -> None:
        self.link = link
        self._versions = link.with_name(f".{link.name}")

    def current(self) -> str | None:
        """The newest backup's name, which ends with its index's UUID."""
        return self.link.resolve().name if self.link.exists() else None

    def describe(self, name: str) -> FullBackup | None:
        return _description(lambda: (self._versions / name / DESCRIPTION_FILE).read_bytes())

    def is_valid(self) -> bool:
        try:
            with Store(self.link) as copy:
                check(copy)
        except StoreError:
            return False
        return True

    def add(self, store: Store) -> None:
        new = self._versions / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-{store.uuid}"
        self._versions.mkdir(parents=True, exist_ok=True)
        backup(store, new)
        _write_description(new, new.name)
        with atomic_file(self.link) as draft:
            draft.symlink_to(new.relative_to(self.link.parent))

    def prune(self) -> None:
        if not self._versions.is_dir():
            return
        for path in self._versions.iterdir():
            if path.name == self.current():
                continue
            if path.is_symlink():
                path.unlink()
            else:
                shutil.rmtree(path)


class BucketRotation:
    """Numbered backups under one prefix. Each is made in `scratch`, and uploaded from there."""

    def __init__(self, address: S3Address, scratch: Path) -> None:
        self.bucket = BucketDirectories(address)
        self._scratch = scratch

    def current(self) -> str | None:
        return next(reversed(self.bucket.names()), None)

    def describe(self, name: str) -> FullBackup | None:
        return _description(lambda: self.bucket.read(name, DESCRIPTION_FILE))

    def is_valid(self) -> bool:
        name = self.current()
        return name is not None and self.bucket.is_intact(name)

    def add(self, store: Store, progress: Progress = silent) -> None:
        name = f"{next_name(self.bucket.names(), datetime.now(UTC))}-{store.uuid}"
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir(0o700, parents=True)
        try:
            backup(store, self._scratch / "index", progress)
            _write_description(self._scratch / "index", name)
            progress("Uploading", 0, None)
            self.bucket.upload(self._scratch / "index", name)
        finally:
            shutil.rmtree(self._scratch, ignore_errors=True)

    def prune(self) -> None:
        for name in self.bucket.names()[:-1]:
            self.bucket.remove(name)
        self.bucket.remove_incomplete()


def open_rotation(target: Location, index: Path) -> LocalRotation | BucketRotation:
    if isinstance(target, Path):
        return LocalRotation(target)
    return BucketRotation(target, index / ".upload")


def open_storage(location: Location) -> ObjectStorage:
    if isinstance(location, Path):
        return LocalStorage(location)
    return BucketStorage(location)


def commit_of(backup: Path) -> CommitId | None:
    """The last commit that a shard's backup holds. None for any other index."""
    with Store(backup, growth=0) as store, store.read() as state:
        kept = outbox.state_of(state.txn)
    return kept.newest if kept and kept.is_copy else None


def _write_description(backup: Path, name: str) -> None:
    commit = commit_of(backup)
    if commit is None:
        return
    with Store(backup, growth=0) as store:
        settings = dataclasses.asdict(store.settings)
        description = FullBackup(name, commit, store.size_bytes(), time.time(), settings)
    with atomic_file(backup / DESCRIPTION_FILE) as partial:
        partial.write_bytes(msgspec.json.encode(description))


def _description(read: Callable[[], bytes]) -> FullBackup | None:
    """None if it is missing or damaged. A shard then makes a new full backup."""
    try:
        return msgspec.json.decode(read(), type=FullBackup)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
