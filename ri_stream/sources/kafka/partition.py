"""One partition's records become samples, edits and rejects, with a position that loses none."""

import collections
import dataclasses
import zlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ri_stream.errors import SourceError
from ri_stream.sources.kafka import records as columns
from ri_stream.sources.kafka.batches import RecordBatch
from ri_stream.sources.kafka.dead_letters import DeadLetter
from ri_stream.sources.kafka.errors import require_acceptance
from ri_stream.sources.kafka.records import MAX_HELD_BYTES, Record, Records
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.protocol import MAX_REJECTS_IN_A_ROW
from ri_stream.sources.records import (
    BadRecord,
    Decoder,
    PartitionDecoder,
    Sample,
    Samples,
    UnreadableSchema,
    too_large,
)
from ri_stream.store.ids import KAFKA
from ri_stream.store.model import Batch, Position, Reject

REMEDIES = {
    "json_as_text": "Use --format json for JSON, or --json-as-text if they are meant as text",
    "bad_id": "Check that the records have ids, for --id-from-key or --id-field",
    "bad_time": "Correct --time-field or --time-format",
    "missing_field": "Correct --text-field, or choose one kind of event with --where",
    "unmatched_delete": "Correct the options, in a new index if that changes the ids",
}


@dataclass
class PartitionCheckpoint:
    """What an index stores of a partition beside its position."""

    cluster_id: str
    topic_id: str
    read: int  # Every offset before it has been read, held rejects included.
    caught_up: float  # when the log last had nothing that is now unread, in Unix time
    last: list[int] | None = None  # the last record's offset and fingerprint
    truncations: int = 0  # how often the position was moved back
    epoch: int = -1  # of the leader that wrote the offset before `read`
    deleted_key: int | None = None  # a hash of the last record's key, if it was a delete event

    @classmethod
    def from_marks(cls, marks: Mapping[str, Any]) -> "PartitionCheckpoint":
        """Earlier formats stored marks that nothing needs now."""
        known = {field.name for field in dataclasses.fields(cls)}
        return cls(**{name: value for name, value in marks.items() if name in known})

    @property
    def log_id(self) -> str:
        """After a truncation the same offsets hold other records, so it is another log."""
        name = self.topic_id or self.cluster_id
        return f"{name}+{self.truncations}" if self.truncations else name


@dataclass
class TopicContext:
    """What the partitions of a topic share."""

    name: str
    options: ReadOptions
    decoder: Decoder
    needs_times: bool
    skip_bad: bool
    accepted_losses: Collection[str]
    on_reject: Callable[[DeadLetter], None]
    has_samples: bool  # A record has given text, so the options are likely to be right.


class Partition:
    """Has three offsets, in order: the stored position, `next` and `checkpoint.read`.

    The position waits at the first of consecutive rejects, so that a run with the right options
    reads them again. `next` is then behind `checkpoint.read` until that run has done so. In the
    same way it waits at the first filtered record, until the topic has given any text.
    """

    def __init__(self, topic: TopicContext, position: Position, held: list[Reject]) -> None:
        assert position.partition is not None
        self.topic = topic
        self.number = position.partition
        self.name = f"partition {self.number} of {topic.name}"
        self.checkpoint = PartitionCheckpoint.from_marks(position.marks)
        self.next = position.offset
        self.held = {reject.offset: reject for reject in held}
        self.changed = False  # since the last `take`
        self.end = 0  # of the log, as last heard
        self.checked_epoch = self.checkpoint.epoch  # A newer leader may have truncated the log.
        self.unverified = False  # The last record that was read is yet to be compared with the log.
        self._may_be_compacted_away = False  # That record may have left the log.
        self._stream = position.stream
        self._decoder = PartitionDecoder(topic.decoder, self.checkpoint.deleted_key)
        self._batch = Batch(start=position.offset)
        self._first_filtered: int | None = None
        self._last_record: Record | None = None

    @property
    def has_only_filtered(self) -> bool:
        return self._first_filtered is not None and not self.topic.has_samples

    def rewind(self, start: int, compacted: bool) -> int:
        """The offset to fetch from, so that the last record is compared if the log still has it."""
        self._note_last_record()
        self._may_be_compacted_away = compacted
        last = self.checkpoint.last
        if last is None or last[0] < start:
            self.unverified = False
            return self.next
        self.unverified = True
        return min(self.next, last[0])

    def read(self, chunk: Records | RecordBatch) -> None:
        """If it raises, it can be called again with the same records."""
        if isinstance(chunk, RecordBatch):
            self._skip_damaged(chunk)
            return
        if self.unverified:
            self._verify(chunk)
        chunk = chunk.from_offset(self.next)
        if not self._read_all(chunk):
            for record in chunk.rows():
                self._read_one(record, chunk.epoch)
        self._advance(chunk.end, chunk.epoch)

    def take(self) -> Batch:
        """All that has been read since the last call."""
        self._note_last_record()
        self.checkpoint.deleted_key = self._decoder.deleted_key
        offset = min([self.next, *self.held])
        if self._first_filtered is not None and not self.topic.has_samples:
            offset = min(offset, self._first_filtered)
        batch = self._batch
        batch.position = Position(
            source=KAFKA + self.topic.name,
            partition=self.number,
            offset=offset,
            log_id=self.checkpoint.log_id,
            marks=dataclasses.asdict(self.checkpoint),
        )
        batch.held = [self.held[at] for at in sorted(self.held)]
        self._batch = Batch(start=offset)
        self.changed = False
        return batch

    def skip_to(self, offset: int) -> None:
        """The log now starts at `offset`, so nothing before it is waited for."""
        self._release(before=offset)
        if self._first_filtered is not None:
            self._first_filtered = max(self._first_filtered, offset)
        if offset > self.checkpoint.read:
            self._batch.lost.append((self.checkpoint.read, offset))
        if offset > self.next:
            self._advance(offset, epoch=-1)

    def restart(self, checkpoint: PartitionCheckpoint) -> None:
        """Continues in another log, at `checkpoint.read`. All of the old one has been taken."""
        self._release(before=self.checkpoint.read)
        self.checkpoint = checkpoint
        self.next = checkpoint.read
        self._batch.start = checkpoint.read
        self._decoder.deleted_key = None
        self._last_record = None
        self._first_filtered = None
        self.unverified = False
        self.changed = True
        self.checked_epoch = -1

    def require_truncation(self, cause: str, offset: int) -> None:
        require_acceptance(
            self.topic.accepted_losses,
            ("truncated", (self.checkpoint.log_id, self.number, self.checkpoint.read)),
            cause=f"The log of {self.name} was truncated: {cause} The index may hold text that the"
            " log has lost, and would miss records written in its place.",
            remedy="For an exact index, restore a backup from before that or build a new one.",
            effect=f"continue from offset {offset}",
        )

    def _read_all(self, chunk: Records) -> bool:
        """The fast path, for new records that each have a text."""
        is_reading_again = self.held or self.next < self.checkpoint.read
        if is_reading_again or not len(chunk.table):
            return False
        samples = _decode_all(self.topic, chunk)
        if samples is None:
            return False
        if samples.ids:
            offsets = chunk.table[:, columns.OFFSET].tolist()
            timestamps = chunk.table[:, columns.TIMESTAMP].tolist()
            samples.add_to(self._batch, offsets, timestamps)
        else:
            samples.add_to(self._batch)
        self.topic.has_samples = True
        self._decoder.deleted_key = None
        self._last_record = next(chunk.rows(-1))
        self._advance(self._last_record.offset + 1, chunk.epoch)
        return True

    def _read_one(self, record: Record, epoch: int) -> None:
        """A reject changes no document, so the version before it stays."""
        offset = record.offset
        samples: list[Sample] = []
        reject = None
        try:
            samples = self._decode(record)
        except BadRecord as bad:
            reject = Reject(self._stream, offset, bad.reason, bad.detail)
        was_counted = False
        if offset >= self.checkpoint.read:
            self._last_record = record
        elif self.held.pop(offset, None) is None:
            was_counted = True
        self._advance(offset + 1, epoch)
        is_good = False
        for sample in samples:
            self._add(sample, record, was_counted)
            # The position must pass these at once, since reading one twice would do harm.
            if sample.text or sample.truncates:
                is_good = True
        if reject:
            self._hold(record, reject)
        if self.held and (is_good or self.topic.skip_bad):
            self._release(before=offset + 1)

    def _add(self, sample: Sample, record: Record, was_counted: bool) -> None:
        if sample.text:
            self.topic.has_samples = True
        elif sample.filtered and self._first_filtered is None:
            self._first_filtered = record.offset
        if was_counted:
            sample.filtered = False
            sample.skipped_tombstone = False
        prefix = self.topic.options.id_prefix
        if prefix and sample.id is not None:
            sample.id = prefix + sample.id
        sample.add_to(self._batch, record.offset, record.timestamp)
        if sample.unchanged_id is not None and not was_counted:
            sample.unchanged_id = prefix + sample.unchanged_id
            sample.expect_document(self._batch, self._stream, record.offset)

    def _decode(self, record: Record) -> list[Sample]:
        if record.size > MAX_HELD_BYTES:
            raise too_large()
        time = record.time if self.topic.needs_times else None
        try:
            return self._decoder.decode(record.value, record.key, time)
        except BadRecord as bad:
            remedy = None if self.topic.skip_bad else self._remedy_if_it_stops(bad, record)
            if remedy is None:
                raise
            cause = f"Stopped before offset {record.offset} of {self.name}: {bad.detail}."
            raise SourceError(cause, remedy) from None

    def _remedy_if_it_stops(self, bad: BadRecord, record: Record) -> str | None:
        """Some faults are not the record's own, so every record of its kind would have them."""
        if isinstance(bad, UnreadableSchema):
            return (
                "Reading goes on from there once the schema can be used. Or add"
                " --skip-bad-records to skip every record of that schema."
            )
        is_delete_event = bad.reason == "unmatched_delete" and record.value is not None
        if is_delete_event and self.topic.options.ids_name_rows:
            return (
                f"{REMEDIES[bad.reason]}. Or add --skip-bad-records to go on, which leaves the"
                " deleted rows' documents in the index."
            )
        return None

    def _hold(self, record: Record, reject: Reject) -> None:
        self.held[record.offset] = reject
        self.topic.on_reject(DeadLetter(self.topic.name, self.number, record, reject))
        # Later ones are from an earlier run, and are still to be read again.
        in_a_row = [held for held in self.held.values() if held.offset <= record.offset]
        if len(in_a_row) >= MAX_REJECTS_IN_A_ROW and not self.topic.skip_bad:
            raise _too_many_rejects(self.name, in_a_row)

    def _release(self, before: int) -> None:
        """Lets the position pass the held rejects before an offset."""
        for offset in sorted(offset for offset in self.held if offset < before):
            self._batch.rejects.append(self.held.pop(offset))
            self.changed = True

    def _advance(self, offset: int, epoch: int) -> None:
        if offset > self.next:
            self.next = offset
            self.changed = True
        if offset > self.checkpoint.read or (offset == self.checkpoint.read and epoch >= 0):
            self.checkpoint.read = offset
            self.checkpoint.epoch = epoch

    def _note_last_record(self) -> None:
        if self._last_record:
            self.checkpoint.last = _fingerprint(self._last_record)
            self._last_record = None

    def _verify(self, chunk: Records) -> None:
        """Compares the last record that was read with the log's, once the chunks reach it."""
        last = self.checkpoint.last
        if last is None:
            return
        record = next(chunk.from_offset(last[0]).rows(), None)
        if record is None and chunk.end < self.checkpoint.read:
            return
        is_same = record is not None and _fingerprint(record) == last
        is_gone = record is None or record.offset >= self.checkpoint.read
        if not is_same and not (is_gone and self._may_be_compacted_away):
            cause = f"the record at offset {last[0]} is not the one that was read."
            self.require_truncation(cause, self.next)
            self.checkpoint.last = None
            self.changed = True
        self.unverified = False

    def _skip_damaged(self, batch: RecordBatch) -> None:
        start = max(batch.base, self.checkpoint.read)
        if batch.end > start:
            require_acceptance(
                self.topic.accepted_losses,
                ("unreadable", (self.checkpoint.log_id, self.number, start)),
                cause=f"A batch in {self.name} cannot be read: {batch.damage}. The records at"
                f" offsets {start} to {batch.end - 1} would be lost.",
                remedy="Repair it from another replica.",
                effect="skip that batch",
            )
            self._batch.lost.append((start, batch.end))
            self.checkpoint.last = None
            self._last_record = None
        self.unverified = False
        self._advance(batch.end, batch.epoch)


def _decode_all(topic: TopicContext, chunk: Records) -> Samples | None:
    """None if any record must be decoded by itself."""
    options = topic.options
    if chunk.has_null(columns.VALUE) or (options.id_from_key and chunk.has_null(columns.KEY)):
        return None
    times = None
    if topic.needs_times and not options.time_field:
        if not chunk.has_plain_times():
            return None
        times = chunk.table[:, columns.TIMESTAMP].tolist()
    samples = topic.decoder.decode_all(chunk.column(columns.VALUE), times)
    if samples is None:
        return None
    if options.id_from_key:
        try:
            samples.ids = list(map(topic.decoder.id_from_key, chunk.column(columns.KEY).to_list()))
        except BadRecord:
            return None
    if options.id_prefix:
        samples.ids = [options.id_prefix + id for id in samples.ids]
    return samples


def _too_many_rejects(partition: str, rejects: list[Reject]) -> SourceError:
    reasons = collections.Counter(reject.reason for reject in rejects)
    ((reason, _),) = reasons.most_common(1)
    example = min(reject for reject in rejects if reject.reason == reason)
    remedy = REMEDIES.get(reason, "Correct --format or --text-field")
    return SourceError(
        f"{len(rejects)} records in a row of {partition} were rejected, from offset"
        f" {min(rejects).offset}. At offset {example.offset}, {example.detail}.",
        f"{remedy}: they will be read again. `ri-stream preview` shows what the records hold. Or"
        " add --skip-bad-records to skip them.",
    )


def _fingerprint(record: Record) -> list[int]:
    """Its offset, and what tells it from another record there. Compaction changes neither."""
    checksum = zlib.crc32(b"%d %r " % (record.timestamp, record.key))
    return [record.offset, zlib.crc32(record.value or b"", checksum)]
