"""One partition's records become samples, edits and rejects, with a position that loses none."""

import collections
import dataclasses
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from ri_stream.errors import SourceError
from ri_stream.sources.kafka import records as columns
from ri_stream.sources.kafka.batches import RecordBatch
from ri_stream.sources.kafka.dead_letters import DeadLetter
from ri_stream.sources.kafka.errors import require_acceptance
from ri_stream.sources.kafka.records import MAX_HELD_BYTES, Record, Records
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.protocol import MAX_REJECTS_IN_A_ROW
from ri_stream.sources.records import BadRecord, Decoder, Sample, too_large
from ri_stream.store.model import Batch, Edit, Position, Reject

REMEDIES = {
    "json_as_text": "Use --format json, or --json-as-text if they are meant as text",
    "bad_id": "Check that the records have ids, for --id-from-key or --id-field",
    "bad_time": "Correct --time-field",
    "missing_field": "Correct --text-field, or choose one kind of event with --where",
}


@dataclass
class PartitionCheckpoint:
    """What an index stores of a partition beside its position, to detect data loss."""

    cluster_id: str
    topic_id: str
    read: int  # Every offset before it has been read, held rejects included.
    caught_up: float  # when the log last had nothing that is now unread, in Unix time
    last: list[int] | None = None  # the last record's offset and fingerprint
    truncations: int = 0  # how often the position was moved back
    epoch: int = -1  # of the leader that wrote the offset before `read`
    compacted: bool | None = None  # whether the topic was, when it was first read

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
        self.topic, self.number, self._stream = topic, position.partition, position.stream
        self.name = f"partition {self.number} of {topic.name}"
        self.checkpoint = PartitionCheckpoint(**position.marks)
        self.next = position.offset
        self.held = {reject.offset: reject for reject in held}
        self.changed = False
        self.end = 0  # of the log, as last heard
        self.checked_epoch = self.checkpoint.epoch  # A newer leader may have truncated the log.
        self._batch = Batch(start=position.offset)
        self._first_filtered: int | None = None
        self._last_record: Record | None = None
        self._deleted_key: bytes | None = None
        self.unverified = self._may_be_gone = False

    @property
    def has_only_filtered(self) -> bool:
        return self._first_filtered is not None and not self.topic.has_samples

    def rewind(self, start: int, compacted: bool) -> int:
        """The offset to fetch from, so that the last record is compared if the log still has it."""
        self._note_last_record()
        last = self.checkpoint.last
        self.unverified, self._may_be_gone = last is not None and last[0] >= start, compacted
        return min(self.next, last[0]) if last and self.unverified else self.next

    def read(self, chunk: Records | RecordBatch) -> None:
        """If it raises, it can be called again with the same records."""
        if isinstance(chunk, RecordBatch):
            self._skip_damaged(chunk)
            return
        offsets = chunk.table[:, columns.OFFSET]
        if self.unverified and self.checkpoint.last:
            record = next(chunk.rows(int(offsets.searchsorted(self.checkpoint.last[0]))), None)
            if record or chunk.end >= self.checkpoint.read:
                self._verify(record)
        chunk = chunk._replace(table=chunk.table[offsets.searchsorted(self.next) :])
        if not self._read_all(chunk):
            for record in chunk.rows():
                self._read_one(record, chunk.epoch)
        self._advance(chunk.end, chunk.epoch)

    def take(self) -> Batch:
        """All that has been read since the last call."""
        self._note_last_record()
        waiting = [self._first_filtered or 0] if self.has_only_filtered else []
        batch, offset = self._batch, min([self.next, *self.held, *waiting])
        marks, source = dataclasses.asdict(self.checkpoint), f"kafka:{self.topic.name}"
        batch.position = Position(source, self.number, offset, self.checkpoint.log_id, marks)
        batch.held = [self.held[at] for at in sorted(self.held)]
        self._batch, self.changed = Batch(start=offset), False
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
        self.checkpoint, self.next, self._batch.start = checkpoint, checkpoint.read, checkpoint.read
        self._last_record = self._first_filtered = None
        self.unverified, self.changed, self.checked_epoch = False, True, -1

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
        topic, table = self.topic, chunk.table
        if not len(table) or self.held or self.next < self.checkpoint.read:
            return False
        uses_keys = topic.options.id_from_key
        uses_timestamps = topic.needs_times and not topic.options.time_field
        if np.any(table[:, [columns.VALUE] + [columns.KEY] * uses_keys] < 0):
            return False
        if uses_timestamps and not chunk.has_plain_times():
            return False
        if not (samples := topic.decoder.decode_all(chunk.column(columns.VALUE))):
            return False
        texts, ids, times = samples
        try:
            if uses_keys:
                ids = list(map(topic.decoder.id_from_key, chunk.column(columns.KEY).to_list()))
        except BadRecord:
            return False
        if uses_timestamps:
            times = table[:, columns.TIMESTAMP].tolist()
        if ids:
            ids = [topic.options.id_prefix + id for id in ids]
            places = table[:, [columns.OFFSET, columns.TIMESTAMP]].T.tolist()
            self._batch.edits += map(Edit, ids, texts, *places, *[times] * bool(times))
        else:
            self._batch.texts += texts
            self._batch.times += times
        topic.has_samples, self._last_record = True, next(chunk.rows(-1))
        self._advance(self._last_record.offset + 1, chunk.epoch)
        return True

    def _read_one(self, record: Record, epoch: int) -> None:
        topic, offset, reject = self.topic, record.offset, None
        try:
            sample = self._decode(record)
        except BadRecord as bad:
            # Compaction will remove the version before it, so a new index would not have that.
            sample = Sample(None, bad.id if self.checkpoint.compacted else None)
            note = "; the topic is compacted, so its document was deleted" if sample.id else ""
            reject = Reject(self._stream, offset, bad.reason, bad.detail + note)
        if sample.filtered and self._first_filtered is None:
            self._first_filtered = offset
        if offset >= self.checkpoint.read:
            self._last_record = record
        elif not self.held.pop(offset, None):
            sample = sample._replace(filtered=False, skipped_tombstone=False)  # counted before
        self._advance(offset + 1, epoch)
        if sample.id is not None and topic.options.id_prefix:
            sample = sample._replace(id=topic.options.id_prefix + sample.id)
        sample.add_to(self._batch, offset, record.timestamp)
        if reject:
            self._hold(record, reject)
        if sample.text:
            topic.has_samples = True
        if self.held and (sample.text or topic.skip_bad):
            self._release(before=offset + 1)

    def _decode(self, record: Record) -> Sample:
        decoder = self.topic.decoder
        if record.size > MAX_HELD_BYTES:
            bad = too_large()
            bad.id = decoder.id_from_key(record.key) if self.topic.options.id_from_key else None
            raise bad
        time = record.time if self.topic.needs_times else None
        sample = decoder.decode(record.value, record.key, time)
        if self.checkpoint.compacted:
            # A change feed follows its delete event with a tombstone, which then has nothing to do.
            if sample.skipped_tombstone and record.key != self._deleted_key:
                raise BadRecord("bad_id", "it is a tombstone, and its key does not hold the id")
            self._deleted_key = record.key if sample.id and not sample.text else None
        return sample

    def _hold(self, record: Record, reject: Reject) -> None:
        self.held[record.offset] = reject
        self.topic.on_reject(DeadLetter(self.topic.name, self.number, record, reject))
        rejects = [held for held in self.held.values() if held.offset <= record.offset]
        if len(rejects) < MAX_REJECTS_IN_A_ROW or self.topic.skip_bad:
            return
        reason = collections.Counter(held.reason for held in rejects).most_common(1)[0][0]
        example = min(held for held in rejects if held.reason == reason)
        raise SourceError(
            f"{len(rejects)} records in a row of {self.name} were rejected, from offset"
            f" {min(rejects).offset}. At offset {example.offset}, {example.detail}.",
            f"{REMEDIES.get(reason, 'Correct --format or --text-field')}: they will be read again."
            " `ri-stream preview` shows what the records hold. Or add --skip-bad-records to skip"
            " them.",
        )

    def _release(self, before: int) -> None:
        for offset in sorted(offset for offset in self.held if offset < before):
            self._batch.rejects.append(self.held.pop(offset))
            self.changed = True

    def _advance(self, offset: int, epoch: int) -> None:
        if offset > self.next:
            self.next, self.changed = offset, True
        if offset > self.checkpoint.read or (offset == self.checkpoint.read and epoch >= 0):
            self.checkpoint.read, self.checkpoint.epoch = offset, epoch

    def _note_last_record(self) -> None:
        if self._last_record:
            self.checkpoint.last = [self._last_record.offset, _fingerprint(self._last_record)]
            self._last_record = None

    def _verify(self, record: Record | None) -> None:
        """`record` is the first at or after the offset of the last one that was read."""
        assert self.checkpoint.last
        is_gone = not record or record.offset >= self.checkpoint.read
        found = record and [record.offset, _fingerprint(record)]
        if found != self.checkpoint.last and not (is_gone and self._may_be_gone):
            offset = self.checkpoint.last[0]
            cause = f"the record at offset {offset} is not the one that was read."
            self.require_truncation(cause, self.next)
            self.checkpoint.last, self.changed = None, True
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
            self.checkpoint.last = self._last_record = None
        self.unverified = False
        self._advance(batch.end, batch.epoch)


def _fingerprint(record: Record) -> int:
    """Tells a record from another at its offset. Compaction changes none of these parts."""
    return zlib.crc32(record.value or b"", zlib.crc32(b"%d %r " % (record.timestamp, record.key)))
