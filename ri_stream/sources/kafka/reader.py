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
from ri_stream.sources.kafka.workarounds import PartitionKey
from ri_stream.sources.protocol import BATCH_BYTES

RECORD_OVERHEAD = 100  # what a record costs in memory beside its bytes
LINGER_SECONDS = 0.02  # for one more round trip to the broker, before a commit
MAX_FETCH_SECONDS = 1
LEADERLESS_CHECK_SECONDS = 1  # how soon a partition without a leader is asked about again


class FetchedChunk(NamedTuple):
    partition: Partition
    records: Records | RecordBatch  # a batch, if it is damaged


class Check(NamedTuple):
    """What the brokers have said about the topics, by name."""

    states: dict[str, TopicState]
    epoch_ends: dict[str, dict[int, int]]
    new_consumer: Any  # or None, if the one in use can go on


class KafkaReader:
    """A check comes first, after any failure, and every few seconds. Reading waits for it."""

    def __init__(
        self,
        config: ClientConfig,
        detectors: list[DataLossDetector],
        follow: bool,
        checks_only: bool = False,
    ) -> None:
        self._checks_only = checks_only
        self.jobs: BackgroundJobs[Check] = BackgroundJobs(config)
        # The partitions that are being read, by kafka-python's `TopicPartition`.
        self.assigned: dict[Any, Partition] = {}
        self.started = False  # The brokers have answered.
        self.caught_up = False  # All that the last `read` heard of has been read.
        self.finished = False  # Unless it follows: all that was there at the start has been read.
        self._detectors = {detector.topic.name: detector for detector in detectors}
        self._follow = follow
        self._consumer: Any = None
        self._states: dict[str, TopicState] = {}
        self._next_check_at = 0.0
        self._stops: dict[Any, int] = {}  # the first end that was heard of each partition
        self._failing: set[Any] = set()  # partitions that are paused until the next check
        self._leaderless = ""  # a clause that names partitions without a leader
        self._chunks: Iterator[FetchedChunk] = iter(())
        self._chunk: FetchedChunk | None = None  # kept until it is read, as a registry may be down

    @property
    def partitions(self) -> list[Partition]:
        """All that the index knows, also those that are not assigned now."""
        partitions: list[Partition] = []
        for detector in self._detectors.values():
            partitions += detector.partitions.values()
        return partitions

    def read(self, deadline: float) -> None:
        """Returns at the deadline, with `BATCH_BYTES` read, or with something to commit at once."""
        self.caught_up = False
        size = 0
        while True:
            while self._chunk is not None:
                size += self._read_chunk(self._chunk)
                if size >= BATCH_BYTES or time.monotonic() >= deadline:
                    return

            self.finished = self._has_reached_stops()
            self.caught_up = all(each.next >= each.end for each in self.assigned.values())
            check_is_due = time.monotonic() >= self._next_check_at
            has_changes = any(partition.changed for partition in self.partitions)
            # A check may move a position, so what was read is committed before it.
            commit_now = check_is_due or (self._follow and self.caught_up)
            if self.finished or (has_changes and commit_now):
                return

            if check_is_due:
                self._run_check(deadline)
            else:
                self._fetch(min(deadline, self._next_check_at))
            if time.monotonic() >= deadline and self._chunk is None:
                return

    def _read_chunk(self, chunk: FetchedChunk) -> int:
        """Returns about how much memory its records take."""
        partition, records = chunk
        partition.read(records)
        self._chunk = next(self._chunks, None)
        topic = partition.topic.name
        self._detectors[topic].note_progress(partition, self._states[topic])
        if not isinstance(records, Records):
            return 0
        return len(records.data) + RECORD_OVERHEAD * len(records.table)

    def _has_reached_stops(self) -> bool:
        if self._follow or self._consumer is None or self._leaderless:
            return False
        return self._checks_only or all(
            partition.next >= self._stops[key] and not partition.unverified
            for key, partition in self.assigned.items()
        )

    # Checking

    def _run_check(self, deadline: float) -> None:
        """A check that has not ended by the deadline goes on, and a later call applies it."""
        if not self.jobs.running:
            self._note_known_epochs()
            delay = self.jobs.backoff if self._consumer is None else 0
            self.jobs.start(self._ask_brokers, delay)
        check = self.jobs.result(deadline)
        if check is not None:
            self._apply(check)
        elif not self.jobs.running:
            self._consumer = None  # The failure has closed all clients.

    def _note_known_epochs(self) -> None:
        """Metadata with older leader epochs than these will be ignored."""
        epochs = self.jobs.cluster.view.epochs
        for partition in self.partitions:
            checkpoint = partition.checkpoint
            key = PartitionKey(
                checkpoint.cluster_id, checkpoint.topic_id, partition.topic.name, partition.number
            )
            epochs[key] = max(epochs.get(key, -1), partition.checked_epoch)

    def _ask_brokers(self) -> Check:
        """Runs in the background."""
        cluster = self.jobs.cluster
        states = {}
        epoch_ends = {}
        for name, detector in self._detectors.items():
            state = topics.describe(cluster, name)
            states[name] = topics.with_offsets(cluster, state, detector.numbers(state))
            epochs = detector.epochs_to_check(states[name])
            epoch_ends[name] = topics.epoch_ends(cluster, state, epochs)
        if self._consumer is not None and _layout(states) == _layout(self._states):
            return Check(states, epoch_ends, new_consumer=None)

        cluster.view.topic_ids = {name: each.uuid for name, each in states.items() if each.uuid}
        with cluster.explaining("connect"):
            return Check(states, epoch_ends, batch_consumer(cluster))

    def _apply(self, check: Check) -> None:
        places_before = self._places()
        self._states = check.states
        self.assigned = {}
        self._leaderless = ""
        for name, state in check.states.items():
            self._apply_to_topic(state, check.epoch_ends[name])

        if self._leaderless:
            self._next_check_at = time.monotonic() + LEADERLESS_CHECK_SECONDS
            self.jobs.failed(Unavailable(self._leaderless))
        else:
            self._next_check_at = time.monotonic() + losses.CHECK_SECONDS

        if check.new_consumer is not None:
            self._use_consumer(check.new_consumer)
        elif self._places() != places_before:
            self._reconnect()
        else:
            self._consumer.resume(*self._failing)
        if not self.assigned:
            self._note_success()

    def _apply_to_topic(self, state: TopicState, epoch_ends: dict[int, int]) -> None:
        detector = self._detectors[state.name]
        missing = [str(number) for number in detector.numbers(state) if number not in state.offsets]
        if missing:
            self._leaderless = f"partition {', '.join(missing)} of {state.name} has no leader"
            if not detector.partitions:
                return  # Where a first run begins is decided for all partitions at once.

        detector.check(state, epoch_ends)
        for number, (_, end) in state.offsets.items():
            partition = detector.partitions[number]
            partition.end = end
            key = TopicPartition(state.name, number)
            self.assigned[key] = partition
            self._stops[key] = min(self._stops.get(key, end), end)

    def _places(self) -> list[tuple[str, int]]:
        """The log and the offset from which each partition goes on."""
        return [(partition.checkpoint.log_id, partition.next) for partition in self.partitions]

    def _use_consumer(self, consumer: Any) -> None:
        self._consumer = consumer
        self._failing = set()
        self.jobs.cluster.view.fetch_error = None
        consumer.assign(list(self.assigned))
        for key, partition in self.assigned.items():
            state = self._states[key.topic]
            start, _ = state.offsets[key.partition]
            consumer.seek(key, partition.rewind(start, bool(state.compacted)))

    def _reconnect(self) -> None:
        """A new consumer begins by comparing each partition's last record again."""
        self._consumer = None
        self._next_check_at = 0

    # Fetching

    def _fetch(self, deadline: float) -> None:
        view = self.jobs.cluster.view
        seconds = min(deadline - time.monotonic(), MAX_FETCH_SECONDS)
        linger = LINGER_SECONDS if self._follow else 0
        fetched = []
        try:
            fetched = poll_batches(self._consumer, seconds, linger)
        except KafkaError as error:
            view.fetch_error = request_error(error, "fetch records")

        # A connection that fails sets this too, without making the poll raise.
        if view.fetch_error is not None:
            self.jobs.failed(view.fetch_error)
            self._reconnect()
            return
        if not fetched:
            return
        usable = []
        for each in fetched:
            if not each.error and self._accept(each):
                usable.append(each)
        self._postpone([each for each in fetched if each.error])
        self._note_success()
        self._chunks = self._unpacked(usable)
        self._chunk = next(self._chunks, None)

    def _unpacked(self, fetched: list[Fetched]) -> Iterator[FetchedChunk]:
        """Each is decompressed only when it is read, which bounds the memory."""
        for each in fetched:
            for records in unpack(each.batches):
                yield FetchedChunk(self.assigned[each.partition], records)

    def _accept(self, fetched: Fetched) -> bool:
        """Records of a newer leader wait for a check, since it may have truncated the log."""
        if self._consumer is None:
            return False
        key = fetched.partition
        partition = self.assigned[key]
        newest_epoch = max((batch.epoch for batch in fetched.batches), default=-1)
        if 0 <= partition.checked_epoch < newest_epoch:
            partition.checked_epoch = newest_epoch
            self._reconnect()
            return False

        self._failing.discard(key)
        partition.end = max(partition.end, fetched.end)
        if not self._follow and fetched.batches and fetched.batches[-1].end >= self._stops[key]:
            self._consumer.pause(key)
        return True

    def _postpone(self, failed: list[Fetched]) -> None:
        """A check finds the cause, or these partitions are tried again after it."""
        if not failed or self._consumer is None:
            return
        first = failed[0]
        self.jobs.failed(request_error(first.error, f"read {self.assigned[first.partition].name}"))
        self._failing.update(each.partition for each in failed)
        self._consumer.pause(*self._failing)
        self._next_check_at = min(self._next_check_at, time.monotonic() + self.jobs.backoff)
        if any(isinstance(each.error, OffsetOutOfRangeError) for each in failed):
            self._reconnect()

    def _note_success(self) -> None:
        self.started = True
        if not self._failing and not self._leaderless:
            self.jobs.recovered()


def _layout(states: dict[str, TopicState]) -> object:
    """A consumer can go on for as long as this stays the same."""
    return [(state.id, state.leaders, list(state.offsets)) for state in states.values()]
