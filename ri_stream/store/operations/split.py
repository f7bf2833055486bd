"""Shards of one index, each ready to go on with its share of the partitions."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from ri_stream.errors import StoreError
from ri_stream.glossary.decisions import copy_decisions
from ri_stream.progress import Progress, silent
from ri_stream.store import deletions, documents, keys, ledger, metadata, truncations
from ri_stream.store.deletions import DeletionBounds
from ri_stream.store.ids import KAFKA, Shard, StreamId
from ri_stream.store.ledger import COMMITS, Coverage
from ri_stream.store.model import StoredTopic
from ri_stream.store.operations import space_files
from ri_stream.store.operations.draft import Draft, drafting, new_directory, reading
from ri_stream.store.state import State
from ri_stream.store.transaction import Transaction
from ri_stream.store.versions import Version, is_from_kafka


def split(out: Path, shards: int, path: Path, progress: Progress = silent) -> list[Path]:
    """Each shard gets its partitions' positions and documents. Shard 0 gets all the rest."""
    names = [f"shard-{number}" for number in range(shards)]
    with reading(path) as (store, state), contextlib.ExitStack() as stack:
        if state.shard:
            raise StoreError(
                f"{path} is a shard, and knows nothing of the other shards' partitions.",
                "Merge all the shards, then split the merged index.",
            )
        directory = stack.enter_context(new_directory(out))
        drafts = [
            stack.enter_context(drafting(directory / name, [store], state.policy, state.timeline))
            for name in names
        ]
        drafts[0].add_sums([(1, state)], progress)
        drafts[0].copy(state, keys.FILE_STATE, keys.REJECT)
        has_local_documents = _share_documents(drafts, state)
        has_local_text = has_local_documents or state.totals.samples > state.totals.documents
        for number, draft in enumerate(drafts):
            _share_deletions(draft, state, Shard(number, shards))
            with draft.write() as txn:
                _share_sources(txn, state, Shard(number, shards))
                _share_ledger(txn, state, Shard(number, shards), has_local_text)
        space_files.copy(path, [directory / name for name in names], state)
        for name in names:
            copy_decisions([path], directory / name)
    return [out / name for name in names]


def _share_documents(drafts: Sequence[Draft], state: State) -> bool:
    """Returns whether any document is local."""

    def owner_of(version: Version) -> int:
        return 0 if version.is_local else version.partition % len(drafts)

    has_local = False
    for name, stored in documents.every(state.txn):
        versions = documents.without_stale(state.txn, stored)
        if not is_from_kafka(versions):
            has_local = True
        for owner in {0, *map(owner_of, versions)}:
            own = [version for version in versions if owner_of(version) == owner]
            # Shard 0 began with all the rows, so it subtracts what goes elsewhere.
            in_rows = [versions] if owner == 0 else []
            drafts[owner].add_document(name, own, in_rows)
    return has_local


def _share_deletions(draft: Draft, state: State, shard: Shard) -> None:
    """Every shard may yet read what Kafka has deleted. Local deletions stay with shard 0."""
    # The whole index has already applied the tombstones that it then forgot.
    bounds = DeletionBounds.read(state.txn)._replace(forgotten=None)
    kept = truncations.read(state.txn)
    draft.copy(state, deletions.FROM_KAFKA)
    if shard.number == 0:
        draft.copy(state, deletions.LOCAL)
    else:
        bounds = bounds._replace(local=None)
        kept = [truncation for truncation in kept if not truncation.is_local]
    with draft.write() as txn:
        bounds.write(txn)
        truncations.record(txn, kept)


def _share_sources(txn: Transaction, state: State, shard: Shard) -> None:
    topics = metadata.topics(state.txn)
    for position, held in metadata.streams(state.txn):
        if Shard.of_partition(position.partition, shard.total) == shard:
            metadata.put_stream(txn, position, held)
        if position.partition is not None:
            topics.setdefault(position.source, StoredTopic())
    name = str(shard) if shard.total > 1 else None
    for source, topic in topics.items():
        metadata.put_topic(txn, source, StoredTopic(name, topic.has_ids, topic.merged_shards))
    for source, options in metadata.all_options(state.txn).items():
        if shard.number == 0 or source in topics:
            metadata.put_options(txn, source, options)


def _share_ledger(txn: Transaction, state: State, shard: Shard, has_local_text: bool) -> None:
    """A range belongs where its text is counted: with the documents, or else with the sums.

    The other shards note that it exists, so that a merge without it is refused.
    """
    with_ids = {source for source, topic in metadata.topics(state.txn).items() if topic.has_ids}
    for origin, coverage in ledger.read(state.txn).items():
        owner = Shard(0, shard.total)
        if origin.startswith(KAFKA):
            stream = StreamId.of_kafka_origin(origin)
            if stream.source in with_ids:
                owner = Shard.of_partition(stream.partition, shard.total)
        if owner == shard:
            ledger.record(txn, origin, coverage)
        elif origin.startswith(KAFKA) or (origin.startswith(COMMITS) and has_local_text):
            ledger.record(txn, origin, Coverage(lost=coverage.lost, elsewhere=coverage.counted))
