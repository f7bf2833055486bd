"""Format 1 kept a topic's shard among its source's options. This reads them apart."""

from typing import Any

from ri_stream.store import keys
from ri_stream.store.ids import KAFKA
from ri_stream.store.model import StoredTopic
from ri_stream.store.transaction import Transaction


def options(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in stored.items() if name != "shard"}


def topics(txn: Transaction) -> dict[str, StoredTopic]:
    return {
        source: StoredTopic(stored.get("shard"), bool(stored.get("id_from_key")))
        for source, stored in txn.json_values(keys.OPTIONS)
        if source.startswith(KAFKA)
    }
