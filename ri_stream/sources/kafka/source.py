"""Kafka topics behind the protocol of a source."""

import dataclasses
import logging
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ri_stream.errors import SourceError, UsageError
from ri_stream.sources.kafka.cluster import BackgroundJobs
from ri_stream.sources.kafka.config import ClientConfig
from ri_stream.sources.kafka.dead_letters import DeadLetterQueue
from ri_stream.sources.kafka.errors import Unavailable
from ri_stream.sources.kafka.losses import DataLossDetector
from ri_stream.sources.kafka.mirror import OffsetMirror, Offsets
from ri_stream.sources.kafka.partition import Partition, TopicContext
from ri_stream.sources.kafka.reader import KafkaReader
from ri_stream.sources.options import TOPIC_FORMATS, ReadOptions, resolve
from ri_stream.sources.protocol import SourceStatus
from ri_stream.sources.records import Decoder, RegistryUnavailable
from ri_stream.store.ids import KAFKA, Shard, StreamId
from ri_stream.store.model import Batch, StoredTopic
from ri_stream.store.state import State
from ri_stream.store.store import Store

log = logging.getLogger(__name__)

CONNECTING = "not yet connected to Kafka"
# A steady stream is committed at intervals of this share of a poll's time, not after each record.
INTERVAL = 0.25
# A poll waits at least so long for its dead letters, even past its deadline.
DEAD_LETTER_SECONDS = 0.25
REGISTRY_RETRY_SECONDS = 1


@dataclass(frozen=True)
class Subscription:
    config: ClientConfig
    topics: tuple[str, ...]
    read_options: Mapping[str, Any]  # those that were given
    shard: str | None = None  # None if it was not given, and "" for all partitions
    follow: bool = False
    skip_bad: bool = False
    change_options: bool = False
    dead_letter_topic: str | None = None
    accepted_losses: Collection[str] = ()
    timeout: float = 30  # seconds that a failure may last, unless following
    checks_only: bool = False  # It ends after the checks for data loss, and reads no record.


class RegistryOutage(NamedTuple):
    error: RegistryUnavailable  # the latest
    since: float


class KafkaSource:
    def __init__(self, subscription: Subscription, store: Store) -> None:
        self.status = SourceStatus(CONNECTING)
        self.exhausted = False
        self._subscription = subscription
        self._dead_letters = DeadLetterQueue(subscription.config, subscription.dead_letter_topic)
        # By source. Options are stored only once they have given a sample, as they may be wrong.
        self._unsaved_options: dict[str, dict[str, Any]] = {}
        self._unsaved_topics: dict[str, StoredTopic] = {}
        with store.read() as state:
            detectors = [self._open_topic(name, state) for name in subscription.topics]
        self._reader = KafkaReader(
            subscription.config, detectors, subscription.follow, subscription.checks_only
        )

        stored = {_stream_of(each): each.checkpoint.read for each in self._reader.partitions}
        self._first_offsets = dict(stored)  # where this run began, for its progress
        self._committed_offsets = dict(stored)
        self._mirror = OffsetMirror(subscription.config, stored)
        self._ready: list[Batch] = []  # until their dead letters are delivered
        self._error: SourceError | None = None  # raised once what came before it is committed
        self._registry_outage: RegistryOutage | None = None
        self._next_read_at = 0.0
        self._warned_of_filter: set[str] = set()  # topics

    @property
    def assigned(self) -> list[Partition]:
        return list(self._reader.assigned.values())

    def poll(self, seconds: float) -> list[Batch]:
        deadline = time.monotonic() + seconds
        if not self._ready and self._error is None:
            self._read(deadline)
            self._collect_batches(seconds)

        batches: list[Batch] = []
        # No position passes a reject before its dead letter is safe.
        if self._dead_letters.delivered(max(deadline, time.monotonic() + DEAD_LETTER_SECONDS)):
            batches = self._ready
            self._ready = []
            if self._error is not None and not batches:
                raise self._error
            self.exhausted = self._reader.finished and self._error is None

        if not batches and not self._subscription.follow:
            self._give_up_if_failing()
        self.status = self._current_status()
        self._mirror.update(self._offsets_to_mirror())
        if self.exhausted and not self._subscription.checks_only:
            self._warn_of_held_rejects()
        return batches

    def committed(self, batches: list[Batch]) -> None:
        for batch in batches:
            position = batch.position
            if position is not None:
                stream = StreamId(position.source, position.partition)
                self._committed_offsets[stream] = position.marks["read"]
        self._mirror.update(self._offsets_to_mirror())

    def close(self) -> None:
        self._mirror.close(self._offsets_to_mirror())
        self._reader.jobs.cluster.close()

    def _open_topic(self, name: str, state: State) -> DataLossDetector:
        source = KAFKA + name
        options = self._read_options(name, state)
        remembered = state.options(source)
        if not remembered or ReadOptions.from_dict(remembered).as_dict() != options.as_dict():
            self._unsaved_options[source] = options.as_dict()

        shard = self._shard_of(source, state)
        stored_topic = StoredTopic(shard, options.has_ids)
        if stored_topic != state.topic(source):
            self._unsaved_topics[source] = stored_topic

        topic = TopicContext(
            name,
            options,
            Decoder(options, state.settings, topic=name),
            needs_times=bool(state.settings.period),
            skip_bad=self._subscription.skip_bad,
            accepted_losses=self._subscription.accepted_losses,
            on_reject=self._dead_letters.add,
            has_samples=source not in self._unsaved_options,
        )
        partitions = [
            Partition(topic, position, state.held(position.stream))
            for position in state.positions().values()
            if position.source == source
        ]
        return DataLossDetector(topic, Shard.parse(shard) if shard else Shard(0, 1), partitions)

    def _read_options(self, name: str, state: State) -> ReadOptions:
        subscription = self._subscription
        source = KAFKA + name
        remembered = state.options(source)
        given = subscription.read_options
        options = resolve(source, given, remembered, subscription.change_options)
        options = subscription.config.with_registry(options)
        _require_topic_format(name, options.format)

        # Equal keys in different topics are different documents.
        is_one_of_several = len(subscription.topics) > 1 or _has_read_a_topic(state)
        if options.has_ids and is_one_of_several and not remembered:
            return dataclasses.replace(options, id_prefix=f"{name}:")
        return options

    def _shard_of(self, source: str, state: State) -> str | None:
        stored = state.topic(source)
        before = state.shard if stored is None else stored.shard
        if self._subscription.shard is None:
            return before
        shard = self._subscription.shard or None
        if shard != before and state.options(source) and not self._subscription.change_options:
            option = f"--shard {before}" if before else "no --shard"
            raise UsageError(
                f"The index has read {source} with {option}.",
                "Leave the option out to continue as before, or add --change-source-options.",
            )
        return shard

    def _read(self, deadline: float) -> None:
        pause = min(self._next_read_at, deadline) - time.monotonic()
        time.sleep(max(pause, 0))
        began = time.monotonic()
        try:
            self._reader.read(deadline)
            self._registry_outage = None
            self._check_filter()
        except RegistryUnavailable as error:
            since = began if self._registry_outage is None else self._registry_outage.since
            self._registry_outage = RegistryOutage(error, since)
            self._next_read_at = time.monotonic() + REGISTRY_RETRY_SECONDS
        except SourceError as error:
            self._error = error

    def _collect_batches(self, poll_seconds: float) -> None:
        reader = self._reader
        for partition in reader.partitions:
            if not partition.changed:
                continue
            batch = partition.take()
            source = _stream_of(partition).source
            if partition.topic.has_samples and source in self._unsaved_options:
                batch.options = {source: self._unsaved_options.pop(source)}
            self._ready.append(batch)

        if self._ready and reader.caught_up:
            # Intervals that went unused are made up for, so that a short burst does not wait.
            last_read_at = max(self._next_read_at, time.monotonic() - poll_seconds)
            self._next_read_at = last_read_at + INTERVAL * poll_seconds

        has_reached_topics = bool(self._ready) or reader.started or reader.finished
        if self._unsaved_topics and has_reached_topics:
            self._ready.insert(0, Batch(topics=self._unsaved_topics))
            self._unsaved_topics = {}

    def _check_filter(self) -> None:
        """A filter that nothing passes is more likely misspelt than meant."""
        for partition in self._reader.partitions:
            if not partition.has_only_filtered:
                continue
            topic = partition.topic.name
            cause = f"--where has filtered out every record of {topic} so far."
            remedy = "Check it with `ri-stream preview`: the records will be read again."
            if self._reader.finished:
                raise SourceError(cause, remedy)
            if self._reader.caught_up and topic not in self._warned_of_filter:
                self._warned_of_filter.add(topic)
                log.warning("%s %s", cause, remedy)

    def _offsets_to_mirror(self) -> Offsets:
        """Those of the partitions that this run reads. Other shards mirror the rest."""
        streams = map(_stream_of, self._reader.assigned.values())
        committed = self._committed_offsets
        return {stream: committed[stream] for stream in streams if stream in committed}

    @property
    def _awaited_jobs(self) -> BackgroundJobs[Any]:
        return self._dead_letters.jobs if self._dead_letters.waiting else self._reader.jobs

    def _give_up_if_failing(self) -> None:
        timeout = self._subscription.timeout
        outage = self._registry_outage
        if outage is not None:
            if time.monotonic() - outage.since > timeout:
                raise outage.error
        elif self._awaited_jobs.has_failed_for(timeout):
            raise Unavailable(self._awaited_jobs.last_problem)

    def _current_status(self) -> SourceStatus:
        if self._registry_outage is not None:
            problem = str(self._registry_outage.error)
        else:
            problem = self._awaited_jobs.problem
        if not problem and not self._reader.started:
            problem = CONNECTING

        done = 0
        lag = {}
        for partition in self._reader.assigned.values():
            read = partition.checkpoint.read
            done += read - self._first_offsets.setdefault(_stream_of(partition), read)
            lag[partition.topic.name, partition.number] = max(partition.end - read, 0)
        return SourceStatus(problem, done=done, total=done + sum(lag.values()), partition_lag=lag)

    def _warn_of_held_rejects(self) -> None:
        for partition in self._reader.partitions:
            if partition.held:
                log.warning(
                    "Rejects at the end of %s: %d, which the next run reads again. The last: %s.",
                    partition.name,
                    len(partition.held),
                    partition.held[max(partition.held)].detail,
                )


def _stream_of(partition: Partition) -> StreamId:
    return StreamId.of_partition(partition.topic.name, partition.number)


def _has_read_a_topic(state: State) -> bool:
    positions = state.positions().values()
    sources = {position.source for position in positions if position.partition is not None}
    return any(state.options(source) for source in sources)


def _require_topic_format(topic: str, format: str | None) -> None:
    if format in TOPIC_FORMATS:
        return
    if format:
        cause = f"A topic's records cannot be {format}."
    else:
        cause = (
            f"The index has not read {topic} before, and a guess at its format could index garbage."
        )
    *others, last = TOPIC_FORMATS
    raise UsageError(cause, f"Give --format {', '.join(others)} or {last}.")
