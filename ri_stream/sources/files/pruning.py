"""Deletes what the index no longer needs to remember of files.

An edit leaves the hashes of the old content behind. Under retention, a file without ids is
forgotten once it has gone and all its samples have expired: if it comes back, it is read again,
and its records add nothing. A file with ids is kept, since its expired versions could still delete
later ones.
"""

import os
import time
from collections import defaultdict
from collections.abc import Iterator

from ri_stream.sources.files.catalog import ABANDONED, PRUNED, FileCatalog, FileCheckpoint
from ri_stream.sources.files.finding import path_of
from ri_stream.sources.files.tree import Branch, FileTree
from ri_stream.sources.s3.client import is_url
from ri_stream.store.model import Batch

# Pruning reads the records of all files. After edits, it takes at most this share of the time.
PRUNING_SHARE = 1 / 200


class Pruner:
    def __init__(self, catalog: FileCatalog) -> None:
        self._catalog = catalog
        self._tree = FileTree(catalog)
        self._next_time = 0.0

    def prune(self) -> Iterator[Batch]:
        """Once for each cut-off, and after edits. It waits until every batch is committed."""
        catalog = self._catalog
        if not catalog.is_committed():
            return
        with catalog.store.read() as state:
            cutoff = state.cutoff
        has_new_cutoff = cutoff is not None and catalog.get(PRUNED) != b"%d" % cutoff
        has_edits = time.monotonic() >= self._next_time and catalog.get(ABANDONED)
        if not has_new_cutoff and not has_edits:
            return

        began = time.thread_time()
        batch = Batch()
        kept = []
        for file in catalog.checkpoints():
            if _has_expired(file, cutoff) and _has_gone(path_of(file.source)):
                batch.forgotten.append(file.position())
            else:
                kept.append(file)
        self._prune_tree(kept, cutoff)
        catalog.put(ABANDONED, None)
        if cutoff is not None:
            catalog.put(PRUNED, b"%d" % cutoff)
        self._next_time = time.monotonic() + (time.thread_time() - began) / PRUNING_SHARE
        yield catalog.stage(batch)

    def _prune_tree(self, files: list[FileCheckpoint], cutoff: int | None) -> None:
        branches = {branch.id: branch for branch in self._tree.branches()}
        needed = _needed_lengths(branches, files, cutoff)
        for branch in branches.values():
            if branch.id not in needed:
                self._tree.delete(branch)
            elif not branch.end.source and needed[branch.id] < branch.length:
                self._tree.shorten(branch, needed[branch.id])


def _has_gone(path: str) -> bool:
    """An object is never asked for, since this process may have no access to its bucket."""
    return not is_url(path) and not os.path.lexists(path)


def _has_expired(file: FileCheckpoint, cutoff: int | None) -> bool:
    if cutoff is None or file.version_count:
        return False
    return file.latest is None or file.latest < cutoff


def _needed_lengths(
    branches: dict[bytes, Branch], files: list[FileCheckpoint], cutoff: int | None
) -> dict[bytes, int]:
    """For each branch that a file or another branch leads through, up to which record it does."""
    pending = [(bytes.fromhex(file.branch), file.all_records) for file in files]
    for branch in branches.values():
        if branch.end.source and not _has_expired(branch.end, cutoff):
            pending.append((branch.id, branch.length))
    needed: dict[bytes, int] = defaultdict(int)
    while pending:
        id, length = pending.pop()
        if id not in branches:
            continue
        if id not in needed:
            pending.append((branches[id].parent, branches[id].first))
        # A branch is found by its first record, so it keeps that.
        needed[id] = max(needed[id], length, branches[id].first + 1)
    return needed
