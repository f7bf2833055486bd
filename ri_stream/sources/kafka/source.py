"""Kafka topics behind the protocol of a source."""

import dataclasses
import logging
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ri_stream.errors import SourceError, UsageError
from ri_stream.sources.kafka.config import ClientConfig
from ri_stream.sources.kafka.dead_letters import DeadLetterQueue
from ri_stream.sources.kafka.errors import Unavailable
from ri_stream.sources.kafka.losses import DataLossDetector
from ri_stream.sources.kafka.mirror import OffsetMirror, Offsets
from ri_stream.sources.kafka.partition import Partition, TopicContext
from ri_stream.sources.kafka.reader import KafkaReader
from ri_stream.sources.options import TOPIC_FORMATS, resolve
from ri_stream.sources.protocol import SourceStatus
from ri_stream.sources.records import Decoder, RegistryUnavailable
from ri_stream.store.model import Batch, StoredTopic
from ri_stream.store.state import State
from ri_stream.store.store import Store

log = logging.getLogger(__name__)

CONNECTING = "not yet connected to Kafka"
# A steady stream is committed at intervals of this share of a poll's time, not after each record.
INTERVAL = 0.25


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


class KafkaSource:
    def __init__(self, subscription: Subscription, index: Store) -> None:
        self.status, self.exhausted = SourceStatus(CONNECTING), False
        self._subscription = subscription
        self._dead_letters = DeadLetterQueue(subscription.config, subscription.dead_letter_topic)
        self._mirror = OffsetMirror(subscription.config)
        self._unsaved_options: dict[str, dict[str, Any]] = {}  # until they have given a sample
        self._unsaved_topics: dict[str, StoredTopic] = {}
        with index.read() as state:
            detectors = [self._open_topic(name, state) for name in subscription.topics]
        self._reader = KafkaReader(subscription.config, detectors, subscription.follow)
        self._first = {(p.topic.name, p.number): p.checkpoint.read for p in self._reader.partitions}
        self._committed = dict(self._first)
        self._ready: list[Batch] = []  # until their dead letters are delivered
        self._error: SourceError | None = None
        self._registry_down: tuple[RegistryUnavailable, float] | None = None  # and since when
        self._read_at = 0.0
        self._warned: set[str] = set()

    def _open_topic(self, name: str, state: State) -> DataLossDetector:
        wanted, source = self._subscription, f"kafka:{name}"
        remembered, positions = state.options(source), state.positions().values()
        options = resolve(source, wanted.read_options, remembered, wanted.change_options)
        options = wanted.config.with_registry(options)
        if options.format not in TOPIC_FORMATS:
            raise UsageError(
                f"A topic's records cannot be {options.format}."
                if options.format
                else f"The index has not read {name} before, and a guess at its format could index"
                " garbage.",
                f"Give --format {', '.join(TOPIC_FORMATS[:-1])} or {TOPIC_FORMATS[-1]}.",
            )
        sources = {each.source for each in positions if each.partition is not None}
        is_one_of_several = wanted.topics[1:] or any(map(state.options, sources))
        if options.has_ids and is_one_of_several and not remembered:
            options = dataclasses.replace(options, id_prefix=f"{name}:")
        if options.as_dict() != remembered:
            self._unsaved_options[source] = options.as_dict()
        shard = self._shard_of(source, state)
        if StoredTopic(shard, options.has_ids) != state.topic(source):
            self._unsaved_topics[source] = StoredTopic(shard, options.has_ids)
        topic = TopicContext(
            name,
            options,
            Decoder(options, state.settings),
            needs_times=bool(state.settings.period),
            skip_bad=wanted.skip_bad,
            accepted_losses=wanted.accepted_losses,
            on_reject=self._dead_letters.add,
            has_samples=source not in self._unsaved_options,
        )
        own = [each for each in positions if each.source == source]
        return DataLossDetector(
            topic, shard, [Partition(topic, at, state.held(at.stream)) for at in own]
        )

    def _shard_of(self, source: str, state: State) -> str | None:
        wanted, stored = self._subscription, state.topic(source)
        before = stored.shard if stored else state.shard
        shard = before if wanted.shard is None else wanted.shard or None
        if shard != before and state.options(source) and not wanted.change_options:
            option = f"--shard {before}" if before else "no --shard"
            raise UsageError(
                f"The index has read {source} with {option}.",
                "Leave the option out to continue as before, or add --change-source-options.",
            )
        return shard

    def poll(self, seconds: float) -> list[Batch]:
        deadline = time.monotonic() + seconds
        if not self._ready and not self._error:
            self._read(deadline, seconds)
        batches: list[Batch] = []
        # No position passes a reject before its dead letter is safe.
        if self._dead_letters.delivered(max(deadline, time.monotonic() + 0.25)):
            batches, self._ready = self._ready, []
            if self._error and not batches:
                raise self._error
            self.exhausted = self._reader.finished and not self._error
        self._update_status(may_give_up=not batches and not self._subscription.follow)
        return batches

    def committed(self, batches: list[Batch]) -> None:
        for position in (batch.position for batch in batches if batch.position):
            assert position.partition is not None
            key = position.source.removeprefix("kafka:"), position.partition
            self._committed[key] = position.marks["read"]
        self._mirror.update(self._committed_offsets())

    def close(self) -> None:
        self._mirror.close(self._committed_offsets())
        self._reader.jobs.cluster.close()

    def _read(self, deadline: float, seconds: float) -> None:
        time.sleep(max(min(self._read_at, deadline) - time.monotonic(), 0))
        began = time.monotonic()
        try:
            self._reader.read(deadline)
            self._registry_down = None
            self._check_filter()
        except RegistryUnavailable as error:
            self._registry_down = error, self._registry_down[1] if self._registry_down else began
            self._read_at = time.monotonic() + 1
        except SourceError as error:
            self._error = error
        for partition in self._reader.partitions:
            if partition.changed:
                self._ready.append(batch := partition.take())
                source = f"kafka:{partition.topic.name}"
                if partition.topic.has_samples and source in self._unsaved_options:
                    batch.options = {source: self._unsaved_options.pop(source)}
        if self._ready and self._reader.caught_up:
            # Intervals that went unused are made up for, so that a short burst does not wait.
            self._read_at = max(self._read_at, time.monotonic() - seconds) + INTERVAL * seconds
        if self._unsaved_topics and (self._ready or self._reader.started or self._reader.finished):
            self._ready.insert(0, Batch(topics=self._unsaved_topics))
            self._unsaved_topics = {}

    def _check_filter(self) -> None:
        """A filter that nothing passes is more likely misspelt than meant."""
        reader = self._reader
        for topic in (each.topic for each in reader.partitions if each.has_only_filtered):
            cause = f"--where has filtered out every record of {topic.name} so far."
            remedy = "Check it with `ri-stream preview`: the records will be read again."
            if reader.finished:
                raise SourceError(cause, remedy)
            if reader.caught_up and topic.name not in self._warned:
                self._warned.add(topic.name)
                log.warning("%s %s", cause, remedy)

    def _committed_offsets(self) -> Offsets:
        return {
            key: self._committed[key] for key in self._reader.assigned if key in self._committed
        }

    def _update_status(self, may_give_up: bool) -> None:
        reader, timeout = self._reader, self._subscription.timeout
        jobs = self._dead_letters.jobs if self._dead_letters.waiting else reader.jobs
        problem = jobs.problem or ("" if reader.started else CONNECTING)
        if self._registry_down:
            error, since = self._registry_down
            problem = str(error)
            if may_give_up and time.monotonic() - since > timeout:
                raise error
        elif may_give_up and jobs.has_failed_for(timeout):
            raise Unavailable(jobs.last_problem)
        assigned = [(tuple(key), p.checkpoint.read, p.end) for key, p in reader.assigned.items()]
        lag = {key: max(end - read, 0) for key, read, end in assigned}
        done = sum(read - self._first.setdefault(key, read) for key, read, _ in assigned)
        total = done + sum(lag.values())
        self.status = SourceStatus(problem, done=done, total=total, partition_lag=lag)
        self._mirror.update(self._committed_offsets())
        for partition in reader.partitions if self.exhausted else ():
            if partition.held:
                log.warning(
                    "Rejects at the end of %s: %d, which the next run reads again. The last: %s.",
                    *(partition.name, len(partition.held), max(partition.held.values()).detail),
                )
