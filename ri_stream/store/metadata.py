"""The small records of an index: its header, totals, positions, source options and rejects."""

import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ri_stream.store import format1, keys
from ri_stream.store.model import Position, Reject, Size, StoredTopic, Totals
from ri_stream.store.transaction import Transaction
from ri_stream.sums.settings import Settings

# The counts by reason cover every reject; the list keeps the newest.
KEPT_REJECTS = 10_000
# The counters that formats 1 and 2 stored under other names.
RENAMED_COUNTERS = {"samples_dropped": "samples_expired", "dropped_tokens": "tokens_dropped"}


def start_index(txn: Transaction, settings: Settings, identity: str | None = None) -> None:
    """Writes the records that every index has."""
    put_header(txn, settings, identity or str(uuid.uuid4()), keys.FORMAT_VERSION)
    txn.put_json(keys.REVISION, uuid.uuid4().hex)
    txn.put_json(keys.RUNS, [])
    put_totals(txn, Totals())


def put_header(txn: Transaction, settings: Settings, identity: str, version: int) -> None:
    txn.put_format(version)
    txn.put_json(keys.HEADER, {"format": version, "uuid": identity, "settings": settings.as_dict()})


# Totals.


def totals(txn: Transaction) -> Totals:
    stored = txn.get_json(keys.TOTALS, {})
    counters: dict[str, Any] = {}
    for name, value in stored.items():
        counters[RENAMED_COUNTERS.get(name, name)] = value
    return Totals(**counters)


def put_totals(txn: Transaction, new: Totals) -> None:
    txn.put_json(keys.TOTALS, vars(new))


def period_sizes(
    txn: Transaction, since: int | None = None, until: int | None = None
) -> dict[int, Size]:
    """Of the periods that have samples, oldest first."""
    found = txn.json_items(keys.PERIOD, keys.time(since), keys.time_limit(until))
    return {keys.time_of(period): Size(*size) for period, size in found}


def size_of_periods(txn: Transaction, since: int | None = None, until: int | None = None) -> Size:
    total = Size()
    for size in period_sizes(txn, since, until).values():
        total = total.plus(size)
    return total


def add_to_periods(txn: Transaction, changes: Mapping[int, Size]) -> None:
    for period, change in changes.items():
        key = keys.PERIOD + keys.time(period)
        size = Size(*txn.get_json(key, ())).plus(change)
        if any(size):
            txn.put_json(key, size)
        else:
            txn.delete(key)


def field_names(txn: Transaction) -> set[str]:
    return set(txn.get_json(keys.FIELD_NAMES, []))


def add_field_names(txn: Transaction, names: set[str]) -> None:
    known = field_names(txn)
    if not names <= known:
        txn.put_json(keys.FIELD_NAMES, sorted(known | names))


# Streams.


def streams(txn: Transaction) -> Iterator[tuple[Position, list[Reject]]]:
    """Each stream's position, and the rejects held beyond it."""
    return map(_stream, txn.json_values(keys.POSITION))


def stream(txn: Transaction, name: str) -> tuple[Position | None, list[Reject]]:
    stored = txn.get_json(keys.POSITION + keys.hashed(name))
    if not stored:
        return None, []
    return _stream(stored)


def _stream(stored: Any) -> tuple[Position, list[Reject]]:
    held = [Reject(*reject) for reject in stored["held"]]
    return Position(**stored["position"]), held


def put_stream(txn: Transaction, position: Position, held: Sequence[Reject]) -> None:
    key = keys.POSITION + keys.hashed(position.stream)
    held_before: list[Reject] = []
    if txn.get(key, trust_absence=True):  # the put checks the absence
        _, held_before = _stream(txn.get_json(key))
    if held or held_before:
        txn.put_json(keys.HELD, held_counts(txn) + by_reason(held) - by_reason(held_before))
    txn.put_json(key, {"position": vars(position), "held": held})


def held_counts(txn: Transaction) -> Counter[str]:
    """Kept in one record, so that reading it costs the same for any number of files."""
    if txn.is_format_1:
        return count_held(txn)
    return Counter(txn.get_json(keys.HELD, {}))


def count_held(txn: Transaction) -> Counter[str]:
    return by_reason(reject for _, held in streams(txn) for reject in held)


def by_reason(found: Iterable[Reject]) -> Counter[str]:
    return Counter(reject.reason for reject in found)


# Sources.


def all_options(txn: Transaction) -> dict[str, dict[str, Any]]:
    return {source: _options(txn, stored) for source, stored in txn.json_values(keys.OPTIONS)}


def options(txn: Transaction, source: str) -> dict[str, Any] | None:
    found = txn.get_json(keys.OPTIONS + keys.hashed(source))
    if not found:
        return None
    _, stored = found
    return _options(txn, stored)


def _options(txn: Transaction, stored: dict[str, Any]) -> dict[str, Any]:
    return format1.options(stored) if txn.is_format_1 else stored


def put_options(txn: Transaction, source: str, new: dict[str, Any]) -> None:
    txn.put_json(keys.OPTIONS + keys.hashed(source), (source, new))


def topics(txn: Transaction) -> dict[str, StoredTopic]:
    if txn.is_format_1:
        return format1.topics(txn)
    return {
        source: StoredTopic(shard, has_ids, tuple(merged))
        for source, shard, has_ids, merged in txn.json_values(keys.TOPIC)
    }


def put_topic(txn: Transaction, source: str, topic: StoredTopic) -> None:
    stored = source, topic.shard, topic.has_ids, topic.merged_shards
    txn.put_json(keys.TOPIC + keys.hashed(source), stored)


# Rejects.


def rejects(txn: Transaction) -> list[Reject]:
    return [Reject(*reject) for reject in txn.json_values(keys.REJECT)]


def put_rejects(txn: Transaction, new: Iterable[Reject], total: int) -> None:
    """`total` is how many the index has had, with these."""
    kept = list(new)[-KEPT_REJECTS:]
    for number, reject in enumerate(kept, total - len(kept)):
        txn.put_json(keys.REJECT + keys.number(number), reject)
    first_kept = max(0, total - KEPT_REJECTS)
    txn.delete_range(keys.REJECT, before=keys.number(first_kept))
