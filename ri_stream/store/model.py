"""What a source hands to the store, and what the store remembers of it."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ri_stream.store.ids import StreamId

EVERY_ID = ""  # the id of a truncation. No document can have it

# The fields that are kept with a document, each with its values. They are outside the digest.
Fields = dict[str, list[str]]


@dataclass(frozen=True)
class Position:
    """How far one partition or file has been read."""

    source: str  # "kafka:TOPIC" or "file:PATH"
    partition: int | None
    offset: int  # the next to read: a Kafka offset, or a count of a file's content
    # Tells apart logs that had the same name, as a topic's id does.
    log_id: str = ""
    # Whatever else the source needs to go on safely. JSON values; never a secret or a payload.
    marks: dict[str, Any] = field(default_factory=dict)

    @property
    def stream(self) -> str:
        return str(StreamId(self.source, self.partition))

    @property
    def origin(self) -> str:
        """The log that the offset counts in."""
        if not self.log_id:
            return self.stream
        return f"{self.stream}@{self.log_id}"


@dataclass(frozen=True)
class StoredTopic:
    """How an index reads a Kafka topic, as far as `merge` and `split` must know it."""

    shard: str | None = None  # "I/N": the partitions whose number is I modulo N
    has_ids: bool = False
    # Only in the result of a partial merge: the shards that it holds.
    merged_shards: tuple[str, ...] = field(default=(), compare=False)


class Edit(NamedTuple):
    """A document's new text, in UTF-8, or None to delete it."""

    id: str
    text: bytes | None
    offset: int = 0  # Kafka only
    # When this version was written, in ms since 1970. It decides which version of an id wins.
    # Outside Kafka, 0 leaves that to the batch.
    timestamp: int = 0
    time: int | None = None  # the record's own, in ms since 1970; it decides the period
    title: str | None = None
    link: str | None = None
    fields: Fields | None = None
    table: str = ""  # the database table that a change event names
    # The edit is dropped unless the document exists: for Kafka, in this same partition.
    only_if_present: bool = False

    @classmethod
    def truncation(cls, table: str, offset: int = 0, timestamp: int = 0) -> "Edit":
        """Deletes every document that earlier events of this table gave."""
        return cls(EVERY_ID, None, offset, timestamp, table=table)

    @property
    def is_truncation(self) -> bool:
        return self.id == EVERY_ID


class Document(NamedTuple):
    id: str
    tokens: bytes  # with spaces between them
    time: int | None = None
    title: str | None = None
    link: str | None = None
    text: bytes | None = None  # as it was ingested, if the index keeps text
    fields: Fields | None = None


class Reject(NamedTuple):
    stream: str
    offset: int  # a Kafka offset, or a file's line number
    reason: str  # one of a fixed few, so fit for a metric's label
    detail: str  # never the payload


class NamedTable(NamedTuple):
    """A table that a change event names, where --where does not pick the table."""

    name: str
    field: str  # the event's field that --where would test
    deletes_by_key: bool  # The event is a delete without the text's column. Else it has a text.


class UnchangedText(NamedTuple):
    """An update that leaves out its text. It is a reject if the index lacks the document."""

    reject: Reject
    time: int | None = None  # the record's own


@dataclass
class FeedNotes:
    """What only the index can judge of a batch's change events. See `feeds.py`."""

    tables: set[NamedTable] = field(default_factory=set)
    # By id, unless a later edit of the batch has that id.
    unchanged_texts: dict[str, UnchangedText] = field(default_factory=dict)


@dataclass
class Batch:
    """Consecutive records of one partition or file, decoded."""

    # Where to go on after this batch. None for text that has no position, as standard input.
    position: Position | None = None
    # The offset that this batch went on from: the index has now counted start..position.offset.
    start: int = 0
    texts: list[bytes] = field(default_factory=list)  # samples without ids: UTF-8, not blank
    times: list[int] = field(default_factory=list)  # of `texts`, if the index has periods
    # Samples without ids that were counted earlier, and must leave the sum again.
    retracted: list[bytes] = field(default_factory=list)
    retracted_times: list[int] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)  # in the order in which they were read
    # When a file's edits were written, in ms since 1970. Outside Kafka, None makes them direct
    # writes, as those of the library are: they are written now.
    written: int | None = None
    rejects: list[Reject] = field(default_factory=list)  # those that the position has passed
    # Rejects beyond the position, which a restart reads again. They replace the stream's last.
    held: list[Reject] = field(default_factory=list)
    skipped_tombstones: int = 0
    filtered: int = 0  # records that --where left out
    feed: FeedNotes = field(default_factory=FeedNotes)
    # Options to remember, by the name of their source. JSON values.
    options: dict[str, dict[str, Any]] = field(default_factory=dict)
    topics: dict[str, StoredTopic] = field(default_factory=dict)  # to remember, by source
    # Ranges within start..position.offset that were lost, with the user's consent.
    lost: list[tuple[int, int]] = field(default_factory=list)
    # The file source's own keys and values. None deletes a key.
    file_state: dict[bytes, bytes | None] = field(default_factory=dict)
    forgotten: list[Position] = field(default_factory=list)  # of files that have expired


class Size(NamedTuple):
    """How much an index, or one of its periods, holds."""

    samples: int = 0
    tokens: int = 0
    documents: int = 0

    def plus(self, other: "Size", sign: int = 1) -> "Size":
        return Size(
            self.samples + sign * other.samples,
            self.tokens + sign * other.tokens,
            self.documents + sign * other.documents,
        )


class PeriodTotals(NamedTuple):
    start: int
    end: int
    samples: int
    tokens: int
    documents: int

    @property
    def size(self) -> Size:
        return Size(self.samples, self.tokens, self.documents)


@dataclass
class Totals:
    """An index's counters. The first three are what it holds now; the others only grow."""

    samples: int = 0
    tokens: int = 0
    documents: int = 0
    samples_added: int = 0
    tokens_added: int = 0
    samples_removed: int = 0  # replaced or deleted
    documents_replaced: int = 0  # those of them that another text of the same id replaced
    samples_expired: int = 0  # with their periods, by retention
    tokens_dropped: int = 0  # longer than the limit
    skipped_tombstones: int = 0
    filtered: int = 0  # records that --where left out
    late: int = 0  # records that came after the end of their period, and were counted
    expired: int = 0  # records that were already older than the cut-off, and added nothing
    outdated: int = 0  # records that lost to a version of their id which the index already had
    rejected: dict[str, int] = field(default_factory=dict)  # by reason

    @property
    def size(self) -> Size:
        return Size(self.samples, self.tokens, self.documents)

    def holding(self, size: Size) -> "Totals":
        return replace(self, samples=size.samples, tokens=size.tokens, documents=size.documents)

    def plus(self, other: "Totals", sign: int = 1) -> "Totals":
        rejected = {}
        for reason in sorted(self.rejected.keys() | other.rejected.keys()):
            count = self.rejected.get(reason, 0) + sign * other.rejected.get(reason, 0)
            if count:
                rejected[reason] = count
        counters = {
            name: value + sign * getattr(other, name)
            for name, value in vars(self).items()
            if name != "rejected"
        }
        return Totals(**counters, rejected=rejected)


def add_unchanged_texts(updates: dict[str, UnchangedText], later: Batch) -> None:
    """Adds a later batch's. A text or a delete in that batch makes up for an earlier update."""
    if updates:
        for edit in later.edits:
            updates.pop(edit.id, None)
    updates.update(later.feed.unchanged_texts)
