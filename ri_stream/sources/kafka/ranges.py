"""A range of one partition's offsets, which another process reads.

A record with a text leaves a partition in a state that depends on nothing before it: no reject is
held, and no tombstone is expected. So two ranges meet just after the first such record at or after
the offset between them, which each of them can find alone.
"""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from typing import Self

from kafka import TopicPartition

from ri_stream.errors import RiStreamError, SourceError
from ri_stream.sources.kafka import topics
from ri_stream.sources.kafka.cluster import Cluster
from ri_stream.sources.kafka.dead_letters import DeadLetter
from ri_stream.sources.kafka.partition import Partition, TopicContext
from ri_stream.sources.kafka.records import OFFSET, Records, unpack
from ri_stream.sources.kafka.source import Subscription
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.protocol import add_notes
from ri_stream.sources.records import Decoder
from ri_stream.store.model import Batch, Position, Reject
from ri_stream.sums.settings import Settings


@dataclass
class RangeOutcome:
    # The position that it goes on from, if it is not the first. None if it has no record to read.
    before: Position | None = None
    batch: Batch = field(default_factory=Batch)  # without its samples and edits
    dead_letters: list[DeadLetter] = field(default_factory=list)
    has_samples: bool = False
    problem: str = ""  # why it must be read by the index's own process

    @property
    def identity(self) -> object:
        return self.before, self.batch.position

    def follows(self, position: Position) -> bool:
        """Whether it begins at the position, after the very same record."""
        if self.before is None or self.before.offset != position.offset:
            return False
        return bool(self.before.marks["last"] == position.marks["last"])


@dataclass(frozen=True)
class OffsetRange:
    subscription: Subscription
    topic: str
    options: ReadOptions
    # The partition as the index has it, after the checks for data loss.
    position: Position
    held: list[Reject]
    has_samples: bool
    leader_epoch: int
    log_end: int
    # Its own part.
    start: int
    end: int

    @classmethod
    def of_unread(cls, subscription: Subscription, partition: Partition) -> Self:
        batch = partition.take()
        assert batch.position
        topic = partition.topic
        return cls(
            subscription,
            topic.name,
            topic.options,
            batch.position,
            batch.held,
            topic.has_samples,
            partition.checked_epoch,
            partition.end,
            start=partition.next,
            end=partition.end,
        )

    def cut(self, size: int) -> list[Self]:
        """The first takes all that an earlier run has read, and that must be read again."""
        if self.start >= self.end:
            return []
        cuts = range(self.position.marks["read"] + size, self.end, size)
        edges = zip([self.start, *cuts], [*cuts, self.end], strict=True)
        return [dataclasses.replace(self, start=start, end=end) for start, end in edges]

    def prefetched(self) -> Self:
        return self

    def read(self, settings: Settings, add: Callable[[Batch], None]) -> RangeOutcome:
        """Gives the samples and the edits to `add`."""
        outcome = RangeOutcome()
        batches = self._batches(settings, outcome)
        with contextlib.closing(batches):
            while batch := _next(batches, outcome):
                add(batch)
                outcome.has_samples |= _has_text(batch)
                outcome.batch.position = batch.position
                add_notes(outcome.batch, batch)
        return outcome

    def _batches(self, settings: Settings, outcome: RangeOutcome) -> Generator[Batch, None, None]:
        partition = self._partition(settings, outcome)
        cluster = Cluster(self.subscription.config)
        with contextlib.closing(cluster), cluster.explaining(f"read {partition.name}"):
            feed = _RecordFeed(self._chunks(cluster, partition))
            before = self.position
            if self.start != self.position.offset:
                skipped = None
                for skipped in feed.read_to_text(partition, self.start, self.end):  # noqa: B007
                    outcome.dead_letters.clear()
                if not skipped or not _has_text(skipped) or partition.next > self.end:
                    return
                assert skipped.position
                before = skipped.position
            outcome.before = before
            yield from feed.read_to_text(partition, self.end, self.log_end)

    def _partition(self, settings: Settings, outcome: RangeOutcome) -> Partition:
        def on_reject(letter: DeadLetter) -> None:
            if self.subscription.dead_letter_topic:
                outcome.dead_letters.append(letter)

        topic = TopicContext(
            self.topic,
            self.options,
            Decoder(self.options, settings, topic=self.topic),
            needs_times=bool(settings.period),
            skip_bad=self.subscription.skip_bad,
            accepted_losses=(),
            on_reject=on_reject,
            has_samples=self.has_samples,
        )
        if self.start == self.position.offset:
            return Partition(topic, self.position, self.held)
        unknown = {"read": self.start, "last": None, "epoch": -1, "deleted_key": None}
        marks = self.position.marks | unknown
        position = dataclasses.replace(self.position, offset=self.start, marks=marks)
        return Partition(topic, position, held=[])

    def _chunks(self, cluster: Cluster, partition: Partition) -> Iterator[Records]:
        """Raises at any sign that the log is no longer the one that was checked."""
        timeout = self.subscription.timeout
        state = cluster.retry(lambda: self._describe(cluster, partition.number), timeout)
        checkpoint = partition.checkpoint
        is_recreated = checkpoint.topic_id not in ("", state.topic_id)
        if is_recreated or checkpoint.cluster_id != state.cluster_id:
            raise SourceError("The worker finds another topic of that name.")
        cluster.view.topic_ids = {self.topic: state.uuid} if state.uuid else {}
        log_start, _ = state.offsets[partition.number]
        offsets = range(partition.rewind(log_start, bool(state.compacted)), self.log_end)
        unread = {TopicPartition(self.topic, partition.number): offsets}
        timeout = max(timeout, cluster.config.timeout)
        for _, batches, _ in topics.fetch_ranges(cluster, unread, timeout):
            if state.compacted and time.time() - checkpoint.caught_up > state.tombstone_seconds:
                raise SourceError("Compaction may have removed tombstones.")
            for chunk in unpack(batches):
                if not isinstance(chunk, Records):
                    raise SourceError(f"The batch at offset {chunk.base} is damaged.")
                if 0 <= self.leader_epoch < chunk.epoch:
                    raise SourceError("A new leader has written to it.")
                yield chunk

    def _describe(self, cluster: Cluster, number: int) -> topics.TopicState:
        state = topics.with_leaders(topics.describe(cluster, self.topic))
        return topics.with_offsets(cluster, state, range(number, number + 1))


class _RecordFeed:
    """Chunks of records, which can be left off after any record."""

    def __init__(self, chunks: Iterator[Records]) -> None:
        self._chunks = chunks
        self._rest: Records | None = None

    def read_to_text(self, partition: Partition, offset: int, limit: int) -> Iterator[Batch]:
        """Up to the first record from the offset on that has a text, or else up to the limit."""
        while partition.next < limit:
            chunk = self._next_chunk(offset)
            partition.read(chunk)
            batch = partition.take()
            if any(edit.is_truncation for edit in batch.edits):
                raise SourceError("A truncate event deletes stored documents.")
            yield batch
            if _has_text(batch) and chunk.table[0, OFFSET] >= offset:
                return

    def _next_chunk(self, offset: int) -> Records:
        """Records before the offset, or else one alone."""
        chunk = self._rest or next(self._chunks, None)
        if chunk is None:
            raise SourceError("Its last records did not arrive.")
        self._rest = None
        table = chunk.table
        count = int(table[:, OFFSET].searchsorted(offset))
        if count == len(table):
            return chunk
        count = max(count, 1)
        self._rest = chunk._replace(table=table[count:])
        return chunk._replace(table=table[:count], end=int(table[count - 1, OFFSET]) + 1)


def _next(batches: Iterator[Batch], outcome: RangeOutcome) -> Batch | None:
    try:
        return next(batches, None)
    except RiStreamError as error:
        outcome.problem = str(error)
        return None


def _has_text(batch: Batch) -> bool:
    return bool(batch.texts) or any(edit.text for edit in batch.edits)
