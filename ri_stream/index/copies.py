"""The methods of `Index` that make new indexes from others: backup, merge, split and subtract."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Self, TypeAlias

from ri_stream.delivery.backups import back_up, fetched
from ri_stream.delivery.location import Location, parse_location
from ri_stream.errors import UsageError
from ri_stream.index.base import IndexBase, PathLike
from ri_stream.progress import Progress, silent
from ri_stream.sources.files.merging import merge_indexes
from ri_stream.store import operations
from ri_stream.store.store import Store

# An index, its directory, or a backup at s3://BUCKET/PREFIX.
IndexAddress: TypeAlias = IndexBase | PathLike | Location

MAX_SHARDS = 64


class Copies(IndexBase):
    """Each verifies its inputs and leaves them alone. Its result appears whole or not at all."""

    def backup(self, out: PathLike | Location, progress: Progress = silent) -> None:
        """Copies one committed state, also beside a running daemon. The copy is an index.

        Args:
            out: A new directory, or "s3://BUCKET/PREFIX".

        >>> index.backup("copy")
        >>> ri_stream.Index.open("copy").status()["samples"]
        17
        """
        with Store(self.path) as store:
            back_up(store, parse_location(out), progress)

    @classmethod
    def restore(
        cls, backup: IndexAddress, out: PathLike | Location, progress: Progress = silent
    ) -> None:
        """Copies a backup, which may be in a bucket, to a new place.

        >>> ri_stream.Index.restore(index, "restored")
        >>> ri_stream.Index.open("restored").status()["samples"]
        17
        """
        target = parse_location(out)
        with fetched(_location_of(backup), near=target) as path:
            cls.open(path).backup(target, progress)

    @classmethod
    def merge(
        cls,
        indexes: Sequence[IndexAddress],
        out: PathLike,
        *,
        partial: bool = False,
        count_copies: bool = False,
        progress: Progress = silent,
    ) -> Self:
        """Adds indexes into a new one, which equals one that read all their text.

        Args:
            indexes: Indexes, their directories, or backups at "s3://BUCKET/PREFIX".
            out: A new directory.
            partial: Merge even if a shard or some offsets are missing.
            count_copies: Merge even if two indexes read copies of one file.

        Raises:
            RiStreamError: Text would be missing or counted twice, or the settings differ.

        >>> other = ri_stream.Index("other")
        >>> other.add("a bus needs fuel")
        >>> ri_stream.Index.merge([index, other], "whole").status()["samples"]
        18
        """
        if isinstance(indexes, str) or not indexes:
            raise UsageError("A merge takes a list of indexes.", "Give at least one, in a list.")
        target = Path(out).expanduser()
        with contextlib.ExitStack() as stack:
            paths = [
                stack.enter_context(fetched(_location_of(index), near=target)) for index in indexes
            ]
            merge_indexes(target, paths, progress, partial=partial, count_copies=count_copies)
        return cls.open(target)

    def split(self, shards: int, out: PathLike, progress: Progress = silent) -> list[Self]:
        """Makes shards that go on from this index, without reading its topic again.

        Args:
            shards: How many to make, up to 64.
            out: A new directory, for shard-0, shard-1 and so on.

        >>> [shard.path.name for shard in index.split(2, "shards")]
        ['shard-0', 'shard-1']
        """
        if not 1 <= shards <= MAX_SHARDS:
            raise UsageError(f"There cannot be {shards} shards.", f"Ask for 1 to {MAX_SHARDS}.")
        paths = operations.split(Path(out).expanduser(), shards, self.path, progress)
        return [self.open(path) for path in paths]

    def subtract(
        self, earlier: IndexBase | PathLike, out: PathLike, progress: Progress = silent
    ) -> Self:
        """Makes the index of what arrived since an earlier backup of this one.

        >>> index.backup("earlier")
        >>> index.add("a bus needs fuel")
        >>> index.subtract("earlier", "new").status()["samples"]
        1
        """
        target = Path(out).expanduser()
        path = earlier.path if isinstance(earlier, IndexBase) else Path(earlier).expanduser()
        operations.subtract(target, self.path, path, progress)
        return self.open(target)


def _location_of(index: IndexAddress) -> Location:
    return index.path if isinstance(index, IndexBase) else parse_location(index)
