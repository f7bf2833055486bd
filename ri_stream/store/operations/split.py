"""Shards of one index, each ready to go on with its share of the partitions."""

import contextlib
from pathlib import Path

from ri_stream.errors import StoreError
from ri_stream.progress import Progress, silent
from ri_stream.store import documents, keys, ledger, metadata
from ri_stream.store.ledger import COMMITS, Coverage
from ri_stream.store.model import KAFKA, StoredTopic
from ri_stream.store.operations import space_files
from ri_stream.store.operations.draft import drafting, new_directory, reading
from ri_stream.store.state import State
from ri_stream.store.transaction import Transaction


def split(out: Path, shards: int, path: Path, progress: Progress = silent) -> list[Path]:
    """Each shard gets its partitions' positions and documents. Shard 0 gets all the rest."""
    names = [f"shard-{number}" for number in range(shards)]
    with reading(path) as (index, state), contextlib.ExitStack() as stack:
        if state.shard:
            raise StoreError(
                f"{path} is a shard, and knows nothing of the other shards' partitions.",
                "Merge all the shards, then split the merged index.",
            )
        directory, policy = stack.enter_context(new_directory(out)), state.policy
        drafts = [
            stack.enter_context(drafting(directory / name, [index], policy, state.timeline))
            for name in names
        ]
        drafts[0].add_sums([(1, state)], progress)
        drafts[0].copy(state, keys.FILE_STATE, keys.REJECT)
        has_local_text = state.totals.samples > state.totals.documents
        for name, stored in documents.every(state.txn):
            versions = documents.without_stale(state.txn, stored)
            has_local_text |= not documents.is_from_kafka(versions)
            owners = [max(version.partition, 0) % shards for version in versions]
            for owner in {0, *owners}:
                own = [each for at, each in enumerate(versions) if owners[at] == owner]
                drafts[owner].add_document(name, own, [] if owner else [versions])
        for number, draft in enumerate(drafts):
            with draft.write() as txn:
                _share_sources(txn, state, number, shards)
                _share_ledger(txn, state, number, shards, has_local_text)
        space_files.copy(path, [directory / name for name in names], state)
    return [out / name for name in names]


def _share_sources(txn: Transaction, state: State, number: int, shards: int) -> None:
    topics = metadata.topics(state.txn)
    for position, held in metadata.streams(state.txn):
        if (position.partition or 0) % shards == number:
            metadata.put_stream(txn, position, held)
        if position.partition is not None:
            topics.setdefault(position.source, StoredTopic())
    for source, topic in topics.items():
        shard = f"{number}/{shards}" if shards > 1 else None
        metadata.put_topic(txn, source, StoredTopic(shard, topic.has_ids, topic.merged_shards))
    for source, options in metadata.all_options(state.txn).items():
        if number == 0 or source in topics:
            metadata.put_options(txn, source, options)


def _share_ledger(
    txn: Transaction, state: State, number: int, shards: int, has_local_text: bool
) -> None:
    """A range belongs where its text is counted: with the documents, or else with the sums.

    The other shards note that it exists, so that a merge without it is refused.
    """
    topics = metadata.topics(state.txn)
    for origin, coverage in ledger.read(state.txn).items():
        source, _, partition = origin.partition("@")[0].rpartition(":")
        has_ids = source in topics and topics[source].has_ids
        if (int(partition) % shards if has_ids else 0) == number:
            ledger.record(txn, origin, coverage)
        elif origin.startswith(KAFKA) or (origin.startswith(COMMITS) and has_local_text):
            ledger.record(txn, origin, Coverage((), coverage.lost, coverage.counted))
