"""A consistent, compact copy of a live index."""

from pathlib import Path

from ri_stream.glossary.decisions import copy_decisions
from ri_stream.progress import Progress, silent
from ri_stream.store import documents, keys, outbox
from ri_stream.store.operations import space_files
from ri_stream.store.operations.draft import drafting, new_directory
from ri_stream.store.store import Store


def backup(store: Store, out: Path, progress: Progress = silent) -> None:
    """The sum is written into a new file, so nothing of a deleted document comes along."""
    store.environment.verify_pages()
    with (
        store.read() as state,
        new_directory(out) as directory,
        drafting(directory, [store], state.policy, state.timeline, store.uuid) as draft,
    ):
        for name, versions in documents.every(state.txn):
            draft.add_document(name, documents.without_stale(state.txn, versions), [versions])
        draft.add_sums([(1, state)], progress)
        draft.copy_sources(state)
        draft.copy_deletions(state)
        draft.copy(state, keys.REVISION, keys.LEDGER, keys.REJECT, keys.FOLLOWED)
        if outbox_state := outbox.state_of(state.txn):
            with draft.write() as txn:
                outbox.mark_copy(txn, outbox_state.newest)
        space_files.copy(store.path, [directory], state)
        copy_decisions([store.path], directory)
