"""A document's versions, and which of them the index counts. Nothing here reads or writes.

Of the versions of one id, the one that was written last wins. Each Kafka partition keeps its own
last version, since a later record may make any of them the winner. Files and direct writes share
one local version, which any version from Kafka overrides.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ri_stream.store.ids import StreamId
from ri_stream.store.model import Document, Fields
from ri_stream.store.periods import period_start
from ri_stream.sums.settings import Settings

# The origin and the partition of a version that is not from Kafka.
LOCAL = ""
NO_PARTITION = -1
# The timestamp of a local version from format 1 or 2, which did not store when it was written.
UNKNOWN = 0


class Version(NamedTuple):
    """The greatest wins. Origins differ, so a comparison never reaches the tokens."""

    timestamp: int  # when it was written
    partition: int
    origin: str
    offset: int
    tokens: bytes | None = None  # None is a tombstone
    time: int | None = None  # the record's own
    title: str | None = None
    link: str | None = None
    text: bytes | None = None
    fields: Fields | None = None
    table: str = ""

    @property
    def is_local(self) -> bool:
        return self.origin == LOCAL

    @property
    def stream(self) -> StreamId:
        return StreamId.of_kafka_origin(self.origin)

    def as_tombstone(self) -> "Version":
        return Version(self.timestamp, self.partition, self.origin, self.offset)

    def as_document(self, name: str) -> Document:
        assert self.tokens is not None
        return Document(name, self.tokens, self.time, self.title, self.link, self.text, self.fields)


Versions = list[Version]

# Makes a version from all its fields. Ingest does that for each record, and this is the quickest.
make_version: Callable[[Iterable[Any]], Version] = functools.partial(tuple.__new__, Version)
# The fields that a reader gets.
_DOCUMENT_FIELDS = slice(Version._fields.index("tokens"), Version._fields.index("table"))


def winner(versions: Versions) -> Version | None:
    """The version that the index counts, if any."""
    if not versions:
        return None
    greatest = versions[0] if len(versions) == 1 else max(versions)
    return None if greatest.tokens is None else greatest


def is_from_kafka(versions: Versions) -> bool:
    return bool(versions) and versions[0].origin != LOCAL


def contribute_alike(
    settings: Settings, one: Version | Document | None, other: Version | Document | None
) -> bool:
    """Whether two versions of a document add the same to the sums."""
    if one is None or other is None or one.tokens != other.tokens:
        return False
    if not settings.period:
        return True
    one_period = period_start(settings.period, one.time or 0)
    return one_period == period_start(settings.period, other.time or 0)


def read_alike(one: Version | None, other: Version | None) -> bool:
    """Whether a reader would get the same document from either, or none from both."""
    if one is None or other is None:
        return one is other
    return one[_DOCUMENT_FIELDS] == other[_DOCUMENT_FIELDS]


def without_text(versions: Versions) -> Versions:
    return [each._replace(text=None) if each.text else each for each in versions]


def unexpired(versions: Versions, cutoff: int | None) -> Versions:
    """An expired version from Kafka becomes a tombstone, since it still outranks older ones."""
    if cutoff is None:
        return versions
    kept = []
    for each in versions:
        has_expired = each.time is not None and each.time < cutoff
        kept.append(each.as_tombstone() if has_expired else each)
    return kept if is_from_kafka(kept) or winner(kept) else []


def with_kafka_version(versions: Versions, new: Version) -> Versions:
    """It takes the place of its partition's last version, and of a local one."""
    kept = [new]
    for old in versions:
        if old.is_local or old.origin == new.origin:
            continue
        # A recreated topic has other origins, but the same streams.
        if old.partition != new.partition or old.stream != new.stream:
            kept.append(old)
    return kept


def last_of_each_log(versions: Iterable[Version]) -> Versions:
    """Of several indexes' versions of one id from Kafka."""
    last = {}
    for version in sorted(versions, key=lambda each: each.offset):
        last[version.origin] = version
    return list(last.values())
