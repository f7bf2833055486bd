"""Backups in a directory or a bucket, and their rotation.

A rotated backup is replaced in one step. The one before it stays until `prune`, for a merge that
began to read it just before.
"""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from ri_stream.delivery.location import Location, S3Address
from ri_stream.durable import atomic_file
from ri_stream.errors import DeliveryError, StoreError
from ri_stream.progress import Progress, silent
from ri_stream.snapshot.format.names import next_name
from ri_stream.store.check import check
from ri_stream.store.operations import backup
from ri_stream.store.store import Store

if TYPE_CHECKING:
    from ri_stream.delivery.bucket import BucketDirectories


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
    """An index as a local directory. One in a bucket is downloaded beside `near` for the block."""
    if isinstance(location, Path):
        yield location
        return
    bucket = _open(location)
    names = bucket.names()
    if not names:
        raise DeliveryError(
            f"There is no backup at {location}.",
            "A daemon's backup is named `latest` or `shard-I-of-N`, under its --backup-to.",
        )
    parent = near.absolute().parent if isinstance(near, Path) else None
    if parent:
        parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".download-", dir=parent) as scratch:
        # Under the address's last part, so that an error about the copy tells which one it is.
        copy = Path(scratch) / (Path(location.prefix).name or location.bucket)
        bucket.download(names[-1], copy)
        yield copy


class LocalRotation:
    """A symbolic link, which leads to the newest backup in a hidden directory beside it."""

    def __init__(self, link: Path) -> None:
        self.link = link
        self._versions = link.with_name(f".{link.name}")

    def current(self) -> str | None:
        """The newest backup's name, which ends with its index's UUID."""
        return self.link.resolve().name if self.link.exists() else None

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
        self.bucket = _open(address)
        self._scratch = scratch

    def current(self) -> str | None:
        return next(reversed(self.bucket.names()), None)

    def is_valid(self) -> bool:
        name = self.current()
        return name is not None and self.bucket.is_intact(name)

    def add(self, store: Store, progress: Progress = silent) -> None:
        name = f"{next_name(self.bucket.names(), datetime.now(UTC))}-{store.uuid}"
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir(0o700, parents=True)
        try:
            backup(store, self._scratch / "index", progress)
            progress("Uploading", 0, None)
            self.bucket.upload(self._scratch / "index", name)
        finally:
            shutil.rmtree(self._scratch, ignore_errors=True)

    def prune(self) -> None:
        for name in self.bucket.names()[:-1]:
            self.bucket.remove(name)
        self.bucket.remove_incomplete()


def _open(address: S3Address) -> "BucketDirectories":
    from ri_stream.delivery.bucket import BucketDirectories  # boto3 is optional, and slow to load

    return BucketDirectories(address)
