"""Upgrades an index to the present format, in place. It can be read, and killed, at every step."""

import logging

from ri_stream.store import change_log, documents, keys, metadata
from ri_stream.store.store import Store
from ri_stream.store.timeline import Timeline
from ri_stream.store.transaction import LARGE_VALUES, Transaction

log = logging.getLogger(__name__)

STEP_BYTES = 16 << 20
VALUE_OVERHEAD = 200
# The records whose payloads are the same in formats 1 and 2.
UNCHANGED = keys.LEDGER, keys.POSITION, keys.REJECT, keys.REVISION, keys.RUNS, keys.TOTALS


def migrate(store: Store) -> None:
    with store.environment.read() as txn:
        version = txn.format
        has_checksums = txn.unmigrated is None
    if version == keys.FORMAT_VERSION:
        return
    log.info("Upgrading the index %s to format %d.", store.path, keys.FORMAT_VERSION)
    if version == 1:
        from ri_stream.store.check import check  # It would slow down the start of every writer.

        # A new checksum would vouch for old damage.
        check(store)
        with store.environment.write() as txn:
            _begin_format_2(txn, store)
    while not has_checksums:
        with store.environment.write() as txn:
            has_checksums = _add_checksums(txn)
    with store.environment.write() as txn:
        _move_to_format_3(txn, store)


def _begin_format_2(txn: Transaction, store: Store) -> None:
    """Rewrites all but the large values."""
    options = metadata.all_options(txn)
    topics = metadata.topics(txn)
    held = metadata.held_counts(txn)
    values = [(key + rest, bytes(value)) for key in UNCHANGED for rest, value in txn.items(key)]

    metadata.put_header(txn, store.settings, store.uuid, version=2)
    txn.put_all(values)
    txn.put_json(keys.HELD, held)
    for source, remembered in options.items():
        metadata.put_options(txn, source, remembered)
    for source, topic in topics.items():
        metadata.put_topic(txn, source, topic)
    txn.put(keys.MIGRATION, min(LARGE_VALUES))


def _add_checksums(txn: Transaction) -> bool:
    """Gives the next few large values their checksums. Returns whether none is left."""
    assert txn.unmigrated
    values: list[tuple[bytes, bytes]] = []
    size = 0
    resume_at = None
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


def _move_to_format_3(txn: Transaction, store: Store) -> None:
    """Documents stay as they are: a version's new fields have defaults."""
    if store.settings.period:
        Timeline.read(txn).write(txn)
    if store.settings.period and metadata.topics(txn):
        # Format 2 listed a document from several partitions only under its earliest time.
        added: list[bytes] = []
        for name, versions in documents.every(txn):
            added += documents.time_keys(name, versions)[1:]
        txn.put_all((key, b"") for key in sorted(added))
    change_log.start(txn)
    metadata.put_totals(txn, metadata.totals(txn))
    metadata.put_header(txn, store.settings, store.uuid, version=3)
