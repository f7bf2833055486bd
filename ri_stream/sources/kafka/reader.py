"""Alternates between checking the topics for data loss and feeding their records to partitions."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from kafka import TopicPartition
from kafka.errors import KafkaError, OffsetOutOfRangeError

from ri_stream.sources.kafka import losses, topics
from ri_stream.sources.kafka.batches import Fetched, RecordBatch, batch_consumer, poll_batches
from ri_stream.sources.kafka.cluster import BackgroundJobs
from ri_stream.sources.kafka.config import ClientConfig
from ri_stream.sources.kafka.errors import Unavailable, request_error
from ri_stream.sources.kafka.losses import DataLossDetector
from ri_stream.sources.kafka.partition import Partition
from ri_stream.sources.kafka.records import Records, unpack
from ri_stream.sources.kafka.topics import TopicState
from ri_stream.sources.protocol import BATCH_BYTES

RECORD_OVERHEAD = 100  # what a record costs in memory beside its bytes
LINGER_SECONDS = 0.02  # for one more round trip to the broker, before a commit

Chunk = tuple[Partition, Records | RecordBatch]


class Check(NamedTuple):
    states: dict[str, TopicState]
    epoch_ends: dict[str, dict[int, int]]
    new_consumer: Any  # or None, if the one in use can go on


class KafkaReader:
    """A check comes first, after any failure, and every few seconds. Reading waits for it."""

    def __init__(
        self, config: ClientConfig, detectors: list[DataLossDetector], follow: bool
    ) -> None:
        self.jobs: BackgroundJobs[Check] = BackgroundJobs(config)
        self.assigned: dict[Any, Partition] = {}
        self.started = self.finished = self.caught_up = False
        self._detectors = {detector.topic.name: detector for detector in detectors}
        self._follow = follow
        self._consumer: Any = None
        self._states: dict[str, TopicState] = {}
        self._check_at = 0.0
        self._stops: dict[Any, int] = {}  # the first ends that were heard
        self._failing: set[Any] = set()
        self._leaderless = ""
        self._chunks: Iterator[Chunk] = iter(())
        self._chunk: Chunk | None = None  # kept until it is read, as a registry may be down

    @property
    def partitions(self) -> list[Partition]:
        return [each for topic in self._detectors.values() for each in topic.partitions.values()]

    def read(self, deadline: float) -> None:
        """Returns at the deadline, with `BATCH_BYTES` read, or with something to commit at once."""
        size, self.caught_up = 0, False
        while True:
            while self._chunk:
                partition, chunk = self._chunk
                partition.read(chunk)
                self._chunk = next(self._chunks, None)
                name = partition.topic.name
                self._detectors[name].note_progress(partition, self._states[name])
                if isinstance(chunk, Records):
                    size += len(chunk.data) + RECORD_OVERHEAD * len(chunk.table)
                if size >= BATCH_BYTES or time.monotonic() >= deadline:
                    return
            self.finished = self._has_reached_stops()
            self.caught_up = all(each.next >= each.end for each in self.assigned.values())
            check_is_due = time.monotonic() >= self._check_at
            has_changes = any(partition.changed for partition in self.partitions)
            # A check may move a position, so what was read is committed before it.
            commit_now = check_is_due or (self._follow and self.caught_up)
            if self.finished or (has_changes and commit_now):
                return
            if not check_is_due:
                self._fetch(min(deadline, self._check_at))
            elif check := self._run_check(deadline):
                self._apply(check)
            if time.monotonic() >= deadline and not self._chunk:
                return

    def _run_check(self, deadline: float) -> Check | None:
        if not self.jobs.running:
            epochs = self.jobs.cluster.view.epochs  # so that older metadata is ignored
            for each in self.partitions:
                ids = each.checkpoint.cluster_id, each.checkpoint.topic_id
                key = *ids, each.topic.name, each.number
                epochs[key] = max(epochs.get(key, -1), each.checked_epoch)
            self.jobs.start(self._check, 0 if self._consumer else self.jobs.backoff)
        check = self.jobs.result(deadline)
        if not check and not self.jobs.running:
            self._consumer = None  # The failure has closed all clients.
        return check

    def _check(self) -> Check:
        """Runs in the background."""
        cluster, states, ends = self.jobs.cluster, {}, {}
        for name, detector in self._detectors.items():
            state = topics.describe(cluster, name)
            states[name] = topics.with_offsets(cluster, state, detector.numbers(state))
            ends[name] = topics.epoch_ends(cluster, state, detector.epochs_to_check(states[name]))
        if self._consumer and _layout(states) == _layout(self._states):
            return Check(states, ends, None)
        cluster.view.topic_ids = {name: each.uuid for name, each in states.items() if each.uuid}
        with cluster.explaining("connect"):
            return Check(states, ends, batch_consumer(cluster))

    def _apply(self, check: Check) -> None:
        before = [(each.checkpoint.log_id, each.next) for each in self.partitions]
        self._states, self.assigned, self._leaderless = check.states, {}, ""
        for name, state in check.states.items():
            detector = self._detectors[name]
            if missing := [str(n) for n in detector.numbers(state) if n not in state.offsets]:
                self._leaderless = f"partition {', '.join(missing)} of {name} has no leader"
                if not detector.partitions:
                    continue  # Where a first run begins is decided for all partitions at once.
            detector.check(state, check.epoch_ends[name])
            for number, (_, end) in state.offsets.items():
                key = TopicPartition(name, number)
                self.assigned[key] = detector.partitions[number]
                self.assigned[key].end = end
                self._stops[key] = min(self._stops.get(key, end), end)
        self._check_at = time.monotonic() + (1 if self._leaderless else losses.CHECK_SECONDS)
        if self._leaderless:
            self.jobs.failed(Unavailable(self._leaderless))
        if check.new_consumer:
            self._assign(check.new_consumer)
        elif before != [(each.checkpoint.log_id, each.next) for each in self.partitions]:
            self._reconnect()
        else:
            self._consumer.resume(*self._failing)
        if not self.assigned:
            self._note_success()

    def _assign(self, consumer: Any) -> None:
        self._consumer, self._failing = consumer, set()
        self.jobs.cluster.view.fetch_error = None
        consumer.assign(list(self.assigned))
        for key, partition in self.assigned.items():
            state = self._states[key.topic]
            start = state.offsets[key.partition][0]
            consumer.seek(key, partition.rewind(start, bool(state.compacted)))

    def _reconnect(self) -> None:
        """A new consumer begins by comparing each partition's last record again."""
        self._consumer, self._check_at = None, 0

    def _fetch(self, deadline: float) -> None:
        view, linger = self.jobs.cluster.view, LINGER_SECONDS if self._follow else 0
        try:
            fetched = poll_batches(self._consumer, min(deadline - time.monotonic(), 1), linger)
        except KafkaError as error:
            fetched, view.fetch_error = [], request_error(error, "fetch records")
        if view.fetch_error:
            self.jobs.failed(view.fetch_error)
            self._reconnect()
        elif fetched:
            usable = [each for each in fetched if not each.error and self._accept(each)]
            self._postpone([each for each in fetched if each.error])
            self._note_success()
            self._chunks = (
                (self.assigned[each.partition], chunk)
                for each in usable
                for chunk in unpack(each.batches)
            )
            self._chunk = next(self._chunks, None)

    def _postpone(self, failed: list[Fetched]) -> None:
        """A check finds the cause, or these partitions are tried again after it."""
        if not failed or not self._consumer:
            return
        key, error = failed[0].partition, failed[0].error
        self.jobs.failed(request_error(error, f"read {self.assigned[key].name}"))
        self._failing.update(each.partition for each in failed)
        self._consumer.pause(*self._failing)
        self._check_at = min(self._check_at, time.monotonic() + self.jobs.backoff)
        if any(isinstance(each.error, OffsetOutOfRangeError) for each in failed):
            self._reconnect()

    def _accept(self, fetched: Fetched) -> bool:
        """Records of a newer leader wait for a check, since it may have truncated the log."""
        key, partition = fetched.partition, self.assigned[fetched.partition]
        if not self._consumer:
            return False
        newest = max((batch.epoch for batch in fetched.batches), default=-1)
        if newest > partition.checked_epoch >= 0:
            partition.checked_epoch = newest
            self._reconnect()
            return False
        self._failing.discard(key)
        partition.end = max(partition.end, fetched.end)
        if not self._follow and fetched.batches and fetched.batches[-1].end >= self._stops[key]:
            self._consumer.pause(key)
        return True

    def _note_success(self) -> None:
        self.started = True
        if not self._failing and not self._leaderless:
            self.jobs.recovered()

    def _has_reached_stops(self) -> bool:
        if self._follow or not self._consumer or self._leaderless:
            return False
        return all(
            partition.next >= self._stops[key] and not partition.unverified
            for key, partition in self.assigned.items()
        )


def _layout(states: dict[str, TopicState]) -> object:
    return [(state.id, state.leaders, list(state.offsets)) for state in states.values()]
