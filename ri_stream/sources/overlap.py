"""Finds a file that two indexes have both counted under different paths, before they are merged.

Documents need no such check: equal ids become one.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ri_stream.errors import InputError
from ri_stream.sources.files.catalog import FORK_BYTES, FileCatalog, FileCheckpoint
from ri_stream.sources.files.finding import path_of
from ri_stream.sources.files.tree import FileTree
from ri_stream.store import ledger
from ri_stream.store.store import Store


class CountedFile(NamedTuple):
    catalog: FileCatalog
    end: FileCheckpoint

    def __str__(self) -> str:
        return f"{path_of(self.end.source)} in {self.catalog.store.path}"


def require_distinct_files(stores: Sequence[Store]) -> None:
    catalogs = [FileCatalog(store) for store in stores]
    for one, other in itertools.chain(_continued_files(catalogs), _equal_files(catalogs)):
        # Hashes of format 1 cannot be compared with later ones.
        is_by_size = bool(one.end.sha256) != bool(other.end.sha256)
        likeness = "as far as their sizes show" if is_by_size else "or its beginning"
        raise InputError(
            f"{one} is the same text as {other}, {likeness}. A merge would count that text twice.",
            "Make one of the indexes again without that file, or add --count-copies.",
        )


def _equal_files(catalogs: Sequence[FileCatalog]) -> Iterator[tuple[CountedFile, CountedFile]]:
    """Format 1 stored one SHA-256 for each file. The ledger already catches equal paths."""
    if not any(catalog.format_1 for catalog in catalogs):
        return
    files = [file for catalog in catalogs for file in _counted_paths(catalog)]
    old: dict[str | int, list[CountedFile]] = defaultdict(list)  # by hash, and by size
    for file in files:
        if file.end.sha256:
            old[file.end.sha256].append(file)
            old[file.end.offset].append(file)
    for file in files:
        for other in old.get(file.end.sha256 or file.end.offset, []):
            if other.catalog is file.catalog or other.end.source == file.end.source:
                continue
            if file.end.open_bytes or file.end.lines == other.end.lines:
                yield other, file


def _counted_paths(catalog: FileCatalog) -> list[CountedFile]:
    """The files without ids of which the index has counted anything under their own paths."""
    with catalog.store.read() as state:
        coverages = ledger.read(state.txn)
    counted = {origin for origin, coverage in coverages.items() if coverage.counted}
    return [
        CountedFile(catalog, end)
        for end in catalog.checkpoints()
        if end.counted == "plain" and end.position().origin in counted
    ]


def _continued_files(catalogs: Sequence[FileCatalog]) -> Iterator[tuple[CountedFile, CountedFile]]:
    """Pairs of files of which the first is the beginning of the second."""
    for files in _by_first_record(catalogs):
        if len({file.catalog for file in files}) < 2:
            continue
        records = [(FileTree(file.catalog).hashes(file.end).tobytes(), file) for file in files]
        # Sorted by their records, a file comes right after those that it begins with.
        records.sort(key=lambda each: each[0])
        beginnings: list[tuple[bytes, CountedFile]] = []
        for hashes, file in records:
            beginnings = [each for each in beginnings if hashes.startswith(each[0])]
            for _, other in beginnings:
                # If one index knows both files, it has already counted their text only once.
                if not _knows(file, other) and not _knows(other, file):
                    yield other, file
            beginnings.append((hashes, file))


def _by_first_record(catalogs: Sequence[FileCatalog]) -> list[list[CountedFile]]:
    """The files without ids, in groups that begin with the same record."""
    groups: dict[bytes, list[CountedFile]] = defaultdict(list)
    for catalog in catalogs:
        branches = {branch.id: branch for branch in FileTree(catalog).branches()}
        for branch in branches.values():
            if branch.end.counted != "plain":
                continue
            root = branch
            while root.parent:
                root = branches[root.parent]
            groups[root.id[:FORK_BYTES]].append(CountedFile(catalog, branch.end))
    return list(groups.values())


def _knows(one: CountedFile, other: CountedFile) -> bool:
    return bool(FileTree(one.catalog).branch_of(other.end))
