"""Detects data loss, by comparing the stored checkpoints with the topic."""

import dataclasses
import functools
import logging
from collections.abc import Mapping

from ri_stream.errors import SourceError
from ri_stream.sources.kafka.errors import require_acceptance
from ri_stream.sources.kafka.partition import Partition, PartitionCheckpoint, TopicContext
from ri_stream.sources.kafka.topics import TopicState
from ri_stream.store.model import Position

log = logging.getLogger(__name__)

CHECK_SECONDS = 5.0
# An idle index of documents stores that it is caught up this often, at most and at least.
HEARTBEAT_SECONDS = (1, 3600)


class DataLossDetector:
    """For one topic. It adds new partitions, and moves past the losses that were accepted."""

    def __init__(self, topic: TopicContext, shard: str | None, stored: list[Partition]) -> None:
        self.topic = topic
        self.partitions = {partition.number: partition for partition in stored}
        self._shard, self._shards = map(int, (shard or "0/1").split("/"))
        self._require = functools.partial(require_acceptance, topic.accepted_losses)
        self._is_first = True
        self._goals: dict[int, tuple[int, float]] = {}  # an end that was heard, and when
        self._heartbeats: dict[int, float] = {}

    def numbers(self, state: TopicState) -> range:
        """The shard's partitions."""
        return range(self._shard, state.partitions, self._shards)

    def epochs_to_check(self, state: TopicState) -> dict[int, int]:
        """The leader epochs of the last records read, where another leader has come since."""
        epochs = {number: each.checkpoint.epoch for number, each in self.partitions.items()}
        return {
            n: epochs[n] for n in state.offsets if 0 <= epochs.get(n, -1) < state.leaders[n].epoch
        }

    def check(self, state: TopicState, epoch_ends: Mapping[int, int]) -> None:
        if self._check_identity(state):
            epoch_ends = {}
        self._check_config(state)
        self._add_partitions(state)
        self._check_truncation(state, epoch_ends)
        self._check_retention(state)
        for number, (_, end) in state.offsets.items():
            self.note_progress(self.partitions[number], state)
            if self.partitions[number].checkpoint.read >= end or number not in self._goals:
                self._goals[number] = end, state.time
                self.note_progress(self.partitions[number], state)
        if state.compacted:
            self._check_tombstones(state)
        self._is_first = False

    def note_progress(self, partition: Partition, state: TopicState) -> None:
        """A partition that has reached an end was caught up as of the time of that end."""
        number, checkpoint = partition.number, partition.checkpoint
        if number in self._goals and checkpoint.read >= self._goals[number][0]:
            checkpoint.caught_up = time = self._goals.pop(number)[1]
            often, seldom = HEARTBEAT_SECONDS
            period = min(max(state.tombstone_seconds / 10, often), seldom)
            if self.topic.options.has_ids and time - self._heartbeats.get(number, 0) >= period:
                self._heartbeats[number], partition.changed = time, True

    def _offsets(self) -> object:
        checkpoints = [(number, p.checkpoint) for number, p in sorted(self.partitions.items())]
        return [(number, each.log_id, each.read) for number, each in checkpoints if each.read]

    def _check_identity(self, state: TopicState) -> bool:
        name, cluster_id, topic_id = state.name, state.cluster_id, state.topic_id
        for old in (partition.checkpoint for partition in self.partitions.values()):
            if old.cluster_id != cluster_id:
                kind, remedy = "other-cluster", "Correct the broker's address, or use a new index."
                cause = (
                    f"The address leads to the cluster {cluster_id}, but the index has read {name}"
                    f" from the cluster {old.cluster_id}. Offsets do not carry over."
                )
            elif old.topic_id and old.topic_id != topic_id:
                kind, remedy = "recreated", "Use a new index."
                cause = (
                    f"The topic {name} was deleted and created again: its id was {old.topic_id}"
                    f" and is {topic_id}. Whatever was unread in the old topic is lost."
                )
            else:
                continue
            self._require(
                (kind, (cluster_id, topic_id, self._offsets())),
                cause=cause,
                remedy=remedy,
                effect="keep what the index holds and add this topic from its earliest offsets,"
                " which counts again any text that is in both",
            )
            for number, partition in self.partitions.items():
                start = state.offsets.get(number, (0, 0))[0]
                partition.restart(PartitionCheckpoint(cluster_id, topic_id, start, state.time))
            self._goals.clear()
            return True
        return False

    def _check_config(self, state: TopicState) -> None:
        if state.config is None and self._is_first:
            self._require(
                ("unchecked", (state.cluster_id, state.topic_id)),
                cause=f"This user may not read the configuration of {state.name}. If the topic is"
                " compacted, replaced and deleted texts could stay in the index unnoticed.",
                remedy="Grant it DescribeConfigs on the topic.",
                effect="read the topic as one that is not compacted",
            )
        if state.compacted and not self.topic.options.has_ids:
            raise SourceError(
                f"The topic {state.name} is compacted, so a record replaces those with its key."
                " Without ids, the index would depend on when the broker last compacted it.",
                "Add --id-from-key.",
            )

    def _add_partitions(self, state: TopicState) -> None:
        """A first run begins where each log does. A partition that came later has begun at 0."""
        known = [partition.checkpoint for partition in self.partitions.values()]
        caught_up = min((each.caught_up for each in known), default=state.time)
        flags = (each.compacted for each in known if each.compacted is not None)
        compacted = next(flags, bool(state.compacted))
        for number in self.numbers(state):
            if number not in self.partitions:
                start = 0 if known else state.offsets[number][0]
                marks = vars(
                    PartitionCheckpoint(state.cluster_id, state.topic_id, start, caught_up)
                )
                position = Position(f"kafka:{state.name}", number, start, marks=marks)
                self.partitions[number] = Partition(self.topic, position, [])
                if known:
                    log.info("Reading the new %s.", self.partitions[number].name)
            partition = self.partitions[number]
            if partition.checkpoint.compacted is None:
                partition.checkpoint.compacted, partition.changed = compacted, True
        if not self.numbers(state) and self._is_first:
            log.warning(
                "This shard has none of the %d partitions of %s.", state.partitions, state.name
            )

    def _check_truncation(self, state: TopicState, epoch_ends: Mapping[int, int]) -> None:
        for number, (start, end) in state.offsets.items():
            partition = self.partitions[number]
            old, leader_epoch = partition.checkpoint, state.leaders[number].epoch
            kept = min(max(epoch_ends.get(number, end), start), end)
            if old.read > kept or 0 <= leader_epoch < old.epoch:
                kept = min(kept, old.read)
                how = "ends at" if kept == end else "has another leader's records from"
                cause = f"it {how} offset {kept}, but was read up to {old.read}."
                partition.require_truncation(cause, kept)
                count = old.truncations + 1
                partition.restart(
                    dataclasses.replace(old, read=kept, last=None, truncations=count, epoch=-1)
                )
                self._goals.pop(number, None)
            partition.checked_epoch = max(partition.checked_epoch, leader_epoch)

    def _check_retention(self, state: TopicState) -> None:
        starts = [(self.partitions[number], start) for number, (start, _) in state.offsets.items()]
        gaps = [(p.number, p.checkpoint.read, at) for p, at in starts if at > p.checkpoint.read]
        if gaps:
            listed = ", ".join(f"{first} to {end - 1} of partition {n}" for n, first, end in gaps)
            self._require(
                ("retention", ((state.cluster_id, state.topic_id), self._offsets())),
                cause=f"Retention has deleted unread records of {state.name}: offsets {listed}."
                f" Up to {sum(end - first for _, first, end in gaps):,} are lost.",
                remedy="If their text is kept elsewhere, build a new index from there.",
                effect="continue from the earliest offsets that remain",
            )
        for partition, start in starts:
            partition.skip_to(start)

    def _check_tombstones(self, state: TopicState) -> None:
        kept = state.tombstone_seconds
        # A running reader knows that it was caught up only as of an earlier check.
        limit = kept if self._is_first else max(kept, 3 * CHECK_SECONDS)
        ends = [(self.partitions[number], end) for number, (_, end) in state.offsets.items()]
        behind = [partition for partition, end in ends if partition.checkpoint.read < end]
        if late := [each for each in behind if state.time - each.checkpoint.caught_up > limit]:
            age = state.time - min(partition.checkpoint.caught_up for partition in late)
            self._require(
                ("tombstones", ((state.cluster_id, state.topic_id), self._offsets())),
                cause=f"The index was last caught up with {state.name} {age:,.1f} s ago, and the"
                f" topic keeps tombstones for {kept:,.1f} s (delete.retention.ms). Deletions may"
                " be lost, and their documents would stay in the index.",
                remedy="Build a new index from the topic, which is exact.",
                effect="continue without them",
            )
            for partition in late:
                partition.checkpoint.caught_up, partition.changed = state.time, True
