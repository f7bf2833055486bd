"""Under retention, forgets the files that have gone and whose samples have all expired.

If such a file comes back, it is read again, and its records add nothing. That does not hold for
documents, since an expired version still deletes a later one. So files with ids are kept.
"""

import os
from collections.abc import Iterator

from ri_stream.sources.files.catalog import (
    BRANCH,
    PAGE_BYTES,
    PRUNED,
    FileCatalog,
    FileCheckpoint,
    page_key,
)
from ri_stream.sources.files.finding import path_of
from ri_stream.sources.files.tree import HASH_BYTES, FileTree
from ri_stream.store.model import Batch


def forget_expired_files(catalog: FileCatalog) -> Iterator[Batch]:
    """Once for each cut-off. It reads all files' records, so none may await a commit."""
    if not (catalog.is_committed() and catalog.index.settings.period):
        return
    with catalog.index.read() as state:
        cutoff = state.cutoff
    if cutoff is None or catalog.get(PRUNED) == b"%d" % cutoff:
        return

    def has_expired(file: FileCheckpoint) -> bool:
        return not file.version_count and (file.latest is None or file.latest < cutoff)

    unneeded = {branch.id: branch for branch in FileTree(catalog).branches()}
    needed, batch = [id for id, branch in unneeded.items() if not has_expired(branch.end)], Batch()
    for file in catalog.checkpoints():
        if has_expired(file) and not os.path.lexists(path_of(file.source)):
            batch.forgotten.append(file.position())
        else:
            needed.append(bytes.fromhex(file.branch))
    while needed:
        if branch := unneeded.pop(needed.pop(), None):
            needed.append(branch.parent)
    for branch in unneeded.values():
        catalog.put(BRANCH + branch.id, None)
        catalog.take_open_token(branch.end)
        for start in range(0, (branch.length - branch.first) * HASH_BYTES, PAGE_BYTES):
            catalog.put(page_key(branch.id, start // PAGE_BYTES), None)
    catalog.put(PRUNED, b"%d" % cutoff)
    yield catalog.stage(batch)
