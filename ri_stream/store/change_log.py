"""The ids of the documents that changed, commit by commit, for readers that keep a copy current.

A point names a place in the log. It is an entry's number and a random tag, so that a point of one
index is never taken for a point of another, or of a copy that has gone its own way. The log is
outside the digest, and no backup, merge or split copies it.
"""

import os
from collections.abc import Sequence
from typing import NamedTuple

import msgpack

from ri_stream.store import documents, keys, metadata
from ri_stream.store.transaction import Transaction

# The log holds as many ids as the index has documents, within these bounds. A reader that is
# further behind than that reads all the documents as quickly.
MIN_KEPT_IDS = 100_000
MAX_KEPT_IDS = 4_000_000
# An entry takes about as much room as this many ids do.
ENTRY_OVERHEAD = 4


class DocumentChanges(NamedTuple):
    ids: list[str]  # each once. One may have changed back, or may be named again later
    point: str  # to ask from next time


class _Bounds(NamedTuple):
    oldest: str  # the point before the first entry
    newest: str
    weight: int  # of all entries, in ids


class _Entry(NamedTuple):
    tag: str
    has_expiry: bool  # the cut-off moved
    ids: Sequence[str]

    @property
    def weight(self) -> int:
        return len(self.ids) + ENTRY_OVERHEAD


def point(txn: Transaction) -> str:
    return _bounds(txn).newest


def append(txn: Transaction, ids: Sequence[str], has_expiry: bool = False) -> None:
    if not ids and not has_expiry:
        return
    bounds = _bounds(txn)
    number = _number_of(bounds.newest) + 1
    entry = _Entry(os.urandom(8).hex(), has_expiry, ids)
    txn.put(keys.CHANGE + keys.number(number), msgpack.packb(entry))
    bounds = _Bounds(bounds.oldest, _point(number, entry), bounds.weight + entry.weight)
    txn.put_json(keys.CHANGE_LOG, _trim(txn, bounds))


def since(
    txn: Transaction, start: str, cutoff: int | None, enough: int | None
) -> DocumentChanges | None:
    """None if the log does not reach back to `start`."""
    bounds = _bounds(txn)
    if not _is_known(txn, bounds, start):
        return None
    ids: dict[str, None] = {}
    reached = start
    has_expiry = False
    for number in range(_number_of(start) + 1, _number_of(bounds.newest) + 1):
        entry = _entry(txn, number)
        ids.update(dict.fromkeys(entry.ids))
        has_expiry |= entry.has_expiry
        reached = _point(number, entry)
        if enough is not None and len(ids) >= enough:
            break
    if has_expiry:
        # Expired documents have left the index at once, but are logged only as they are deleted.
        expired = documents.by_time(txn, keys.DOCUMENT_TIME, None, cutoff)
        ids.update(dict.fromkeys(name for _, name in expired))
    return DocumentChanges(list(ids), reached)


def start(txn: Transaction) -> None:
    """Begins the log, so that its point no longer follows the revision."""
    txn.put_json(keys.CHANGE_LOG, _bounds(txn))


def _bounds(txn: Transaction) -> _Bounds:
    stored = txn.get_json(keys.CHANGE_LOG)
    if stored:
        return _Bounds(*stored)
    # Formats 1 and 2 have no log, so only the revision shows whether anything has changed.
    first = f"0-{txn.get_json(keys.REVISION)}"
    return _Bounds(first, first, 0)


def _is_known(txn: Transaction, bounds: _Bounds, wanted: str) -> bool:
    if wanted in (bounds.oldest, bounds.newest):
        return True
    try:
        number = _number_of(wanted)
    except ValueError:
        return False
    if not _number_of(bounds.oldest) < number < _number_of(bounds.newest):
        return False
    return wanted == _point(number, _entry(txn, number))


def _trim(txn: Transaction, bounds: _Bounds) -> _Bounds:
    """Deletes the oldest entries, but never the newest."""
    if bounds.weight <= MIN_KEPT_IDS:
        return bounds
    limit = min(max(metadata.totals(txn).documents, MIN_KEPT_IDS), MAX_KEPT_IDS)
    for number in range(_number_of(bounds.oldest) + 1, _number_of(bounds.newest)):
        if bounds.weight <= limit:
            break
        entry = _entry(txn, number)
        txn.delete(keys.CHANGE + keys.number(number))
        bounds = _Bounds(_point(number, entry), bounds.newest, bounds.weight - entry.weight)
    return bounds


def _entry(txn: Transaction, number: int) -> _Entry:
    value = txn.get(keys.CHANGE + keys.number(number))
    if value is None:
        raise txn.damaged("an entry of the change log is missing")
    return _Entry(*msgpack.unpackb(value))


def _point(number: int, entry: _Entry) -> str:
    return f"{number}-{entry.tag}"


def _number_of(point: str) -> int:
    number, _, _ = point.partition("-")
    return int(number)
