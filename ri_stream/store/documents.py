"""A document's versions, and which of them the index counts.

Each Kafka partition keeps its last version of an id, since a later record may make any of them
the winner. Files, standard input and the library share one local version, which Kafka overrides.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import msgpack

from ri_stream.store import keys, metadata
from ri_stream.store.model import Document, Fields
from ri_stream.store.periods import period_start
from ri_stream.store.transaction import Transaction
from ri_stream.sums.settings import Settings

LOCAL = ""
# LMDB keeps a transaction's pages in memory.
DOCUMENTS_A_TRANSACTION = 2_000


class Version(NamedTuple):
    """The greatest wins. Origins differ, so a comparison never reaches the tokens."""

    timestamp: int
    partition: int
    origin: str
    offset: int
    tokens: bytes | None = None  # None is a tombstone
    time: int | None = None
    title: str | None = None
    link: str | None = None
    text: bytes | None = None
    fields: Fields | None = None
    table: str = ""

    @property
    def stream(self) -> str:
        return self.origin.partition("@")[0]

    def as_tombstone(self) -> "Version":
        return Version(self.timestamp, self.partition, self.origin, self.offset)

    def as_document(self, name: str) -> Document:
        assert self.tokens is not None
        return Document(name, self.tokens, self.time, self.title, self.link, self.text, self.fields)


Versions = list[Version]
Rewrite = tuple[str, Versions, Versions]  # an id, with its versions as stored and as they will be


def load(txn: Transaction, name: str) -> Versions:
    """The id may be one that a user typed, which no key could hold."""
    key = keys.DOCUMENT + name.encode(errors="backslashreplace")
    value = txn.get(key) if len(key) <= keys.MAX_BYTES else None
    return [] if value is None else _unpack(value)


def load_all(txn: Transaction, names: Iterable[str]) -> dict[str, Versions]:
    """Of those that are stored.

    This is ingest's lookup, which does not search for a damaged key. Whatever reads all the
    documents meets that key, so no wrong sum is ever used.
    """
    found = txn.get_all([keys.DOCUMENT + name.encode() for name in names])
    return {key[1:].decode(): _unpack(value) for key, value in found}


def every(txn: Transaction, start: str = "") -> Iterator[tuple[str, Versions]]:
    found = txn.items(keys.DOCUMENT, start.encode())
    return ((name.decode(), _unpack(value)) for name, value in found)


def store(txn: Transaction, rewrites: Sequence[Rewrite], has_periods: bool) -> None:
    pack: Callable[[Versions], bytes] = msgpack.Packer().pack
    values = [(keys.DOCUMENT + name.encode(), pack(new)) for name, _, new in rewrites if new]
    for name, old, new in rewrites:
        if old and not new:
            txn.delete(keys.DOCUMENT + name.encode())
        if has_periods and old:
            txn.delete(expiry_key(name, old))
        if has_periods and new:
            values.append((expiry_key(name, new), b""))
    values.sort(key=operator.itemgetter(0))
    txn.put_all(values)


def expiry_key(name: str, versions: Versions) -> bytes:
    """Sorts documents by when retention must next look at them."""
    if times := [version.time for version in versions if version.time is not None]:
        return keys.EXPIRY + keys.time(min(times)) + name.encode()
    return keys.TOMBSTONE + keys.time(max(versions).timestamp) + name.encode()


def winner(versions: Versions) -> Version | None:
    """The version that the index counts, if any."""
    found = max(versions) if versions else None
    return found if found and found.tokens is not None else None


def is_same(
    settings: Settings, one: Version | Document | None, other: Version | Document | None
) -> bool:
    """Whether two versions of a document contribute the same."""
    if one is None or other is None or one.tokens != other.tokens:
        return False
    period = settings.period
    return not period or period_start(period, one.time or 0) == period_start(
        period, other.time or 0
    )


def without_text(versions: Versions) -> Versions:
    return [each._replace(text=None) if each.text else each for each in versions]


def is_from_kafka(versions: Versions) -> bool:
    return bool(versions) and versions[0].origin != LOCAL


def unexpired(versions: Versions, cutoff: int | None) -> Versions:
    """An expired version from Kafka becomes a tombstone, since it still outranks older ones."""
    if cutoff is None:
        return versions
    kept = [
        each.as_tombstone() if each.time is not None and each.time < cutoff else each
        for each in versions
    ]
    return kept if is_from_kafka(kept) or winner(kept) else []


def updated(versions: Versions, new: Version) -> Versions:
    """The same list, if the new version is a local one that Kafka overrides."""
    if new.origin == LOCAL:
        return versions if is_from_kafka(versions) else [] if new.tokens is None else [new]
    return [new, *(old for old in versions if old.stream not in (new.stream, LOCAL))]


def without_stale(txn: Transaction, versions: Versions, kept: Version | None = None) -> Versions:
    """Drops versions from logs that were recreated or truncated: no tombstone can reach those.

    The winner stays, unless a new version is `kept` in its place.
    """
    if len(versions) < 2:
        return versions
    kept = kept or max(versions)
    return [each for each in versions if each is kept or _is_log_current(txn, each)]


def united(versions: Iterable[Version]) -> Versions:
    """Of several indexes' versions of one id, the last of each log."""
    last = {each.origin: each for each in sorted(versions, key=lambda each: each.offset)}
    return [each for each in last.values() if each.origin != LOCAL or len(last) == 1]


def _is_log_current(txn: Transaction, version: Version) -> bool:
    position, _ = metadata.stream(txn, version.stream)
    return position is None or position.origin == version.origin


def _unpack(value: memoryview) -> Versions:
    return [Version(*version) for version in msgpack.unpackb(value)]
