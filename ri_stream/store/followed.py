"""Which commit of each shard a merger's index has reached. It is stored with the sums."""

from collections.abc import Mapping

from ri_stream.store import keys
from ri_stream.store.ids import Shard
from ri_stream.store.outbox import CommitId
from ri_stream.store.transaction import Transaction


def read(txn: Transaction) -> dict[Shard, CommitId]:
    """Empty unless all that the index holds came from shards."""
    stored = txn.get_json(keys.FOLLOWED, {})
    return {Shard.parse(name): CommitId(*commit) for name, commit in stored.items()}


def write(txn: Transaction, reached: Mapping[Shard, CommitId]) -> None:
    txn.put_json(keys.FOLLOWED, {str(shard): commit for shard, commit in reached.items()})


def forget(txn: Transaction) -> None:
    txn.delete(keys.FOLLOWED)
