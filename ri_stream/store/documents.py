"""Where documents are stored: their versions by id, and their ids by time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgpack
import msgspec

from ri_stream.store import keys, metadata
from ri_stream.store.model import Document
from ri_stream.store.transaction import Transaction
from ri_stream.store.versions import Version, Versions, make_version, winner

# LMDB keeps a transaction's pages in memory.
DOCUMENTS_A_TRANSACTION = 2_000
# So few stay in the cache from being packed to being stored.
DOCUMENTS_AT_ONCE = 64

_VERSION_FIELDS = len(Version._fields)

Rewrite = tuple[str, Versions, Versions]  # an id, with its versions as stored and as they will be


def load(txn: Transaction, name: str) -> Versions:
    """The id may be one that a user typed, which no key could hold."""
    key = keys.DOCUMENT + name.encode(errors="backslashreplace")
    if len(key) > keys.MAX_BYTES:
        return []
    value = txn.get(key)
    if value is None:
        return []
    return _unpack(value)


def load_all(txn: Transaction, names: Iterable[str]) -> dict[str, Versions]:
    """Of those that are stored.

    This is ingest's lookup, which does not search for a damaged key. Whatever reads all the
    documents meets that key, so no wrong sum is ever used.
    """
    found = txn.get_all([keys.DOCUMENT + name.encode() for name in names])
    return {key[1:].decode(): _unpack(value) for key, value in found}


def load_winners(txn: Transaction, names: Iterable[str]) -> list[Document]:
    """The documents of those ids that have one, also if they have expired."""
    found = []
    make = Document._make  # quicker than the constructor
    for key, value in txn.get_all([keys.DOCUMENT + name.encode() for name in names]):
        stored = msgpack.unpackb(value)
        # Nearly every document has one version in the present format, which needs no `Version`.
        if len(stored) == 1 and len(stored[0]) == _VERSION_FIELDS:
            _, _, _, _, tokens, time, title, link, text, fields, _ = stored[0]
            if tokens is not None:
                found.append(make((key[1:].decode(), tokens, time, title, link, text, fields)))
        elif counted := winner([Version(*version) for version in stored]):
            found.append(counted.as_document(key[1:].decode()))
    return found


def every(txn: Transaction, start: str = "") -> Iterator[tuple[str, Versions]]:
    """In the order of the ids' bytes."""
    for name, value in txn.items(keys.DOCUMENT, start.encode()):
        yield name.decode(), _unpack(value)


def by_time(
    txn: Transaction, prefix: bytes, since: int | None, until: int | None
) -> Iterator[tuple[int, str]]:
    """The times and ids that `time_keys` has put under a prefix, the earliest first."""
    for rest, _ in txn.items(prefix, keys.time(since), keys.time_limit(until)):
        yield _time_and_id(rest)


def from_place(txn: Transaction, time: int, name: str) -> Iterator[tuple[int, str]]:
    """The documents' times and ids from this one on."""
    for rest, _ in txn.items(keys.DOCUMENT_TIME, keys.time(time) + name.encode()):
        yield _time_and_id(rest)


def before_place(txn: Transaction, time: int, name: str) -> Iterator[tuple[int, str]]:
    """The documents' times and ids before this one, the latest first."""
    return map(
        _time_and_id, txn.keys_backwards(keys.DOCUMENT_TIME, keys.time(time) + name.encode())
    )


def rewrite(txn: Transaction, rewrites: Sequence[Rewrite], has_periods: bool) -> None:
    for name, old, _ in rewrites:
        if not old:
            continue
        # LMDB merges sparse pages after a delete, but not after a value has shrunk. Otherwise each
        # tombstone would keep the room of its text.
        txn.delete(keys.DOCUMENT + name.encode())
        if has_periods:
            for key in time_keys(name, old):
                txn.delete(key)
    put(txn, {name: new for name, _, new in rewrites if new}, has_periods)


def put(txn: Transaction, documents: Mapping[str, Versions], has_periods: bool) -> None:
    """For ids that have no time keys."""
    pack = msgspec.msgpack.Encoder().encode
    names = sorted(documents)  # which is the order of their UTF-8 too
    for first in range(0, len(names), DOCUMENTS_AT_ONCE):
        some = names[first : first + DOCUMENTS_AT_ONCE]
        txn.put_all([(keys.DOCUMENT + name.encode(), pack(documents[name])) for name in some])
    if has_periods:
        by_time = [key for name, new in documents.items() for key in time_keys(name, new)]
        txn.put_all([(key, b"") for key in sorted(by_time)])


def time_keys(name: str, versions: Versions) -> list[bytes]:
    """The keys that list a document by time, in an index with periods.

    The first says when retention must next look at it. If its winner has a later time than that,
    a second key lists it there too.
    """
    encoded = name.encode()
    times = [version.time for version in versions if version.time is not None]
    if not times:
        return [keys.TOMBSTONE + keys.time(max(versions).timestamp) + encoded]
    earliest = min(times)
    found = [keys.DOCUMENT_TIME + keys.time(earliest) + encoded]
    if len(times) > 1:
        counted = winner(versions)
        if counted and counted.time != earliest:
            found.append(keys.DOCUMENT_TIME + keys.time(counted.time) + encoded)
    return found


def without_stale(txn: Transaction, versions: Versions, kept: Version | None = None) -> Versions:
    """Drops versions from logs that were recreated or truncated: no tombstone can reach those.

    The winner stays, unless a new version is `kept` in its place.
    """
    if len(versions) < 2:
        return versions
    kept = kept or max(versions)
    return [each for each in versions if each is kept or _is_log_current(txn, each)]


def _is_log_current(txn: Transaction, version: Version) -> bool:
    position, _ = metadata.stream(txn, str(version.stream))
    return position is None or position.origin == version.origin


def _time_and_id(rest: bytes) -> tuple[int, str]:
    return keys.time_of(rest), rest[keys.NUMBER_BYTES :].decode()


def _unpack(value: memoryview) -> Versions:
    """A version from an earlier format lacks the last fields, which have defaults."""
    return [
        make_version(stored) if len(stored) == _VERSION_FIELDS else Version(*stored)
        for stored in msgpack.unpackb(value)
    ]
