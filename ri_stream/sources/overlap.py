"""Finds a file that two indexes have both counted under different paths, before they are merged.

Documents need no such check: equal ids become one.
"""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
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
        return f"{path_of(self.end.source)} in {self.catalog.index.path}"


def require_distinct_files(paths: Sequence[Path]) -> None:
    with contextlib.ExitStack() as stack:
        catalogs = [FileCatalog(stack.enter_context(Store(path, growth=0))) for path in paths]
        for one, other in itertools.chain(_continued_files(catalogs), _equal_files(catalogs)):
            by_size = bool(one.end.sha256) != bool(other.end.sha256)
            raise InputError(
                f"{one} is the same text as {other},"
                f" {'as far as their sizes show' if by_size else 'or its beginning'}. A merge"
                " would count that text twice.",
                "Make one of the indexes again without that file, or add --count-copies.",
            )


def _equal_files(catalogs: Sequence[FileCatalog]) -> Iterator[tuple[CountedFile, CountedFile]]:
    """Format 1 has only a hash of the whole, of its own kind. One path is the ledger's matter."""
    files = []
    for catalog in catalogs if any(each.format_1 for each in catalogs) else ():
        with catalog.index.read() as state:
            counted = {at for at, coverage in ledger.read(state.txn).items() if coverage.counted}
        plain = (end for end in catalog.checkpoints() if end.counted == "plain")
        files += [CountedFile(catalog, end) for end in plain if end.position().origin in counted]
    old: dict[str | int, list[CountedFile]] = defaultdict(list)  # by hash, and by size
    for file in files:
        for key in (file.end.sha256, file.end.offset) if file.end.sha256 else ():
            old[key].append(file)
    for file in files:
        for other in old.get(file.end.sha256 or file.end.offset, ()):
            is_other = other.catalog is not file.catalog and other.end.source != file.end.source
            if is_other and (file.end.open_bytes or file.end.lines == other.end.lines):
                yield other, file


def _continued_files(catalogs: Sequence[FileCatalog]) -> Iterator[tuple[CountedFile, CountedFile]]:
    """Files with the same first record are sorted by their records, so a beginning comes first."""
    alike: dict[bytes, list[CountedFile]] = defaultdict(list)
    for catalog in catalogs:
        branches = {branch.id: branch for branch in FileTree(catalog).branches()}
        for branch in branches.values():
            if (root := branch).end.counted == "plain":
                while root.parent:
                    root = branches[root.parent]
                alike[root.id[:FORK_BYTES]].append(CountedFile(catalog, branch.end))
    for files in alike.values():
        if len({file.catalog for file in files}) < 2:
            continue
        records = [(FileTree(file.catalog).hashes(file.end).tobytes(), file) for file in files]
        beginnings: list[tuple[bytes, CountedFile]] = []
        for hashes, file in sorted(records, key=lambda each: each[0]):
            beginnings = [each for each in beginnings if hashes.startswith(each[0])]
            for _, other in beginnings:
                # If one index knows both files, it has already counted their text only once.
                if not (_knows(file, other) or _knows(other, file)):
                    yield other, file
            beginnings.append((hashes, file))


def _knows(one: CountedFile, other: CountedFile) -> bool:
    return bool(FileTree(one.catalog).branch_of(other.end))
