"""Cuts what is unread of Kafka's partitions into tasks, and gives their results as a source."""

import dataclasses
import itertools
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Sequence

from ri_stream.backfill.cluster import DaskCluster
from ri_stream.backfill.tasks import Mapper, MapTask, TaskQueue
from ri_stream.sources.kafka.dead_letters import DeadLetter, DeadLetterQueue
from ri_stream.sources.kafka.errors import Unavailable
from ri_stream.sources.kafka.partition import Partition
from ri_stream.sources.kafka.ranges import OffsetRange, RangeOutcome
from ri_stream.sources.kafka.source import Subscription
from ri_stream.sources.protocol import SourceStatus
from ri_stream.store.model import Batch, Position

log = logging.getLogger(__name__)

# A task's offsets. The size of their records is not known, so each slot gets several tasks.
MIN_TASK_OFFSETS = 1_000
MAX_TASK_OFFSETS = 1_000_000
MIN_TASKS_A_SLOT = 2


class KafkaTasks:
    """A partition ends before a range that a worker could not read. An ordinary source goes on."""

    def __init__(
        self,
        cluster: DaskCluster,
        mapper: Mapper,
        subscription: Subscription,
        partitions: Sequence[Partition],
        check_stop: Callable[[], None],
    ) -> None:
        unread = [OffsetRange.of_unread(subscription, partition) for partition in partitions]
        ranges = _in_turns(unread, cluster.slots())
        tasks = [MapTask(cluster, mapper, [offsets]) for offsets in ranges]
        self.exhausted = not ranges
        self.status = SourceStatus(total=sum(each.end - each.start for each in ranges))
        self._queue = TaskQueue(cluster, tasks)
        self._waiting = deque(zip(itertools.count(), ranges, tasks))
        # By stream, of the partitions that have not ended.
        self._positions: dict[str, Position] = {
            each.position.stream: each.position for each in unread
        }
        self._timeout = subscription.timeout
        self._dead_letters = DeadLetterQueue(subscription.config, subscription.dead_letter_topic)
        self._check_stop = check_stop

    def poll(self, seconds: float) -> list[Batch]:
        """It waits for the next task, however long that takes."""
        place, offsets, task = self._waiting.popleft()
        self.exhausted = not self._waiting
        done = self.status.done + offsets.end - offsets.start
        self.status = dataclasses.replace(self.status, done=done)
        stream = offsets.position.stream
        if stream not in self._positions:
            return []
        self._queue.reach(place)
        outcome = task.wait()[0]
        position = self._positions[stream]
        if outcome.before is None and not outcome.problem:
            return []
        if outcome.problem or not outcome.follows(position):
            log.info(
                "Partition %d of %s is read without workers from offset %d on. %s",
                position.partition,
                offsets.topic,
                position.offset,
                outcome.problem or "Its log has changed.",
            )
            self._end(stream)
            return []
        return self._accept(offsets, task, outcome)

    def committed(self, batches: list[Batch]) -> None:
        pass

    def close(self) -> None:
        self._dead_letters.jobs.cluster.close()

    def _end(self, stream: str) -> None:
        del self._positions[stream]
        for _, offsets, task in self._waiting:
            if offsets.position.stream == stream:
                task.cancel()

    def _accept(
        self, offsets: OffsetRange, task: MapTask[RangeOutcome], outcome: RangeOutcome
    ) -> list[Batch]:
        read = outcome.batch
        if read.position is None:
            return []
        self._deliver(outcome.dead_letters)
        batch = task.take(0)
        batch.start = self._positions[read.position.stream].offset
        batch.position = read.position
        batch.rejects = read.rejects
        batch.held = read.held
        batch.filtered = read.filtered
        batch.feed = read.feed
        batch.skipped_tombstones = read.skipped_tombstones
        if outcome.has_samples:
            batch.options = {read.position.source: offsets.options.as_dict()}
        self._positions[read.position.stream] = read.position
        return [batch]

    def _deliver(self, letters: Sequence[DeadLetter]) -> None:
        """No position passes a reject before its dead letter is safe."""
        queue = self._dead_letters
        for letter in letters:
            queue.add(letter)
        while not queue.delivered(time.monotonic() + 1):
            self._check_stop()
            if queue.jobs.has_failed_for(self._timeout):
                raise Unavailable(queue.jobs.last_problem)


def _in_turns(unread: Sequence[OffsetRange], slots: int) -> list[OffsetRange]:
    """The partitions' first ranges, then their second, and so on, as their records' times run."""
    total = sum(each.end - each.start for each in unread)
    size = math.ceil(total / (MIN_TASKS_A_SLOT * slots))
    size = min(max(size, MIN_TASK_OFFSETS), MAX_TASK_OFFSETS)
    turns = itertools.zip_longest(*(each.cut(size) for each in unread))
    return [offsets for turn in turns for offsets in turn if offsets]
