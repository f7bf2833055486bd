"""Upgrades an index from format 1 to 2, in place. It can be read, and killed, at every step."""

import logging

from ri_stream.store import keys, metadata
from ri_stream.store.check import check
from ri_stream.store.store import Store
from ri_stream.store.transaction import LARGE_VALUES, Transaction

log = logging.getLogger(__name__)

STEP_BYTES = 16 << 20
VALUE_OVERHEAD = 200


def migrate(index: Store) -> None:
    with index.environment.read() as txn:
        is_format_1, is_done = txn.is_format_1, txn.unmigrated is None
    if is_done:
        return
    log.info("Upgrading the index %s to format %d.", index.path, keys.FORMAT_VERSION)
    if is_format_1:
        # A new checksum would vouch for old damage.
        check(index)
        with index.environment.write() as txn:
            _migrate_metadata(txn, index)
    while not is_done:
        with index.environment.write() as txn:
            is_done = _migrate_large_values(txn)


def _migrate_metadata(txn: Transaction, index: Store) -> None:
    options, topics, held = (
        metadata.all_options(txn),
        metadata.topics(txn),
        metadata.held_counts(txn),
    )
    unchanged = keys.LEDGER, keys.POSITION, keys.REJECT, keys.REVISION, keys.RUNS, keys.TOTALS
    values = [(key + rest, bytes(value)) for key in unchanged for rest, value in txn.items(key)]
    metadata.put_header(txn, index.settings, index.uuid)
    txn.put_all(values)
    txn.put_json(keys.HELD, held)
    for source, remembered in options.items():
        metadata.put_options(txn, source, remembered)
    for source, topic in topics.items():
        metadata.put_topic(txn, source, topic)
    txn.put(keys.MIGRATION, min(LARGE_VALUES))


def _migrate_large_values(txn: Transaction) -> bool:
    """Gives the next few values their checksums. Returns whether none is left."""
    assert txn.unmigrated
    values: list[tuple[bytes, bytes]] = []
    size, resume_at = 0, None
    for key, value in txn.items(b"", txn.unmigrated):
        if not key.startswith(LARGE_VALUES):
            continue
        if size >= STEP_BYTES:
            resume_at = key
            break
        values.append((key, bytes(value)))
        size += len(value) + VALUE_OVERHEAD
    txn.put_all(values)
    if resume_at:
        txn.put(keys.MIGRATION, resume_at)
    else:
        txn.delete(keys.MIGRATION)
    return resume_at is None
