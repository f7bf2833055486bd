"""Detects data loss, by comparing the stored checkpoints with the topic."""

import dataclasses
import functools
import logging
from collections.abc import Mapping
from typing import NamedTuple

from ri_stream.errors import SourceError
from ri_stream.sources.kafka.errors import require_acceptance
from ri_stream.sources.kafka.partition import Partition, PartitionCheckpoint, TopicContext
from ri_stream.sources.kafka.topics import TopicState
from ri_stream.store.ids import Shard, StreamId
from ri_stream.store.model import Position

log = logging.getLogger(__name__)

CHECK_SECONDS = 5.0
# An idle index of documents stores that it is caught up, so that its next run knows that it has
# missed no tombstone. It does so ten times in a tombstone's life, within these limits.
MIN_HEARTBEAT_SECONDS = 1
MAX_HEARTBEAT_SECONDS = 3600


class KnownEnd(NamedTuple):
    """Where a partition ended at some time."""

    offset: int
    time: float


class DataLossDetector:
    """For one topic. It adds new partitions, and moves past the losses that were accepted."""

    def __init__(self, topic: TopicContext, shard: Shard, stored: list[Partition]) -> None:
        self.topic = topic
        self.partitions = {partition.number: partition for partition in stored}
        self._shard = shard
        self._require_acceptance = functools.partial(require_acceptance, topic.accepted_losses)
        self._is_first_check = True
        # By partition: the end that reading has yet to reach, and the time of the last heartbeat.
        self._known_ends: dict[int, KnownEnd] = {}
        self._heartbeats: dict[int, float] = {}

    def numbers(self, state: TopicState) -> range:
        """The shard's partitions."""
        return self._shard.partitions(state.partitions)

    def epochs_to_check(self, state: TopicState) -> dict[int, int]:
        """The leader epochs of the last records read, where another leader has come since."""
        epochs = {}
        for number in state.offsets:
            if number in self.partitions:
                epoch = self.partitions[number].checkpoint.epoch
                if 0 <= epoch < state.leaders[number].epoch:
                    epochs[number] = epoch
        return epochs

    def check(self, state: TopicState, epoch_ends: Mapping[int, int]) -> None:
        """Raises at a loss that was not accepted. `epoch_ends` says where those epochs ended."""
        is_another_log = self._check_identity(state)
        if is_another_log:
            epoch_ends = {}
        self._check_config(state)
        self._add_partitions(state)
        self._check_truncation(state, epoch_ends)
        self._check_retention(state)
        self._note_ends(state)
        if state.compacted:
            self._check_tombstones(state)
        self._is_first_check = False

    def note_progress(self, partition: Partition, state: TopicState) -> None:
        """A partition that has reached an end was caught up as of the time of that end."""
        number = partition.number
        end = self._known_ends.get(number)
        if end is None or partition.checkpoint.read < end.offset:
            return
        del self._known_ends[number]
        partition.checkpoint.caught_up = end.time

        interval = max(state.tombstone_seconds / 10, MIN_HEARTBEAT_SECONDS)
        interval = min(interval, MAX_HEARTBEAT_SECONDS)
        is_due = end.time - self._heartbeats.get(number, 0) >= interval
        if self.topic.options.has_ids and is_due:
            self._heartbeats[number] = end.time
            partition.changed = True

    def _note_ends(self, state: TopicState) -> None:
        """An end that is not yet reached is kept, since reading may never reach the newest."""
        for number, (_, end) in state.offsets.items():
            partition = self.partitions[number]
            self.note_progress(partition, state)
            if partition.checkpoint.read >= end or number not in self._known_ends:
                self._known_ends[number] = KnownEnd(end, state.time)
                self.note_progress(partition, state)

    def _places(self) -> list[tuple[int, str, int]]:
        """Where the index stands. The names of losses are hashes of it, so its form must stay."""
        places = []
        for number, partition in sorted(self.partitions.items()):
            checkpoint = partition.checkpoint
            if checkpoint.read:
                places.append((number, checkpoint.log_id, checkpoint.read))
        return places

    def _check_identity(self, state: TopicState) -> bool:
        """Returns whether the name now stands for another topic, which the user has accepted."""
        for partition in self.partitions.values():
            old = partition.checkpoint
            if old.cluster_id != state.cluster_id:
                kind = "other-cluster"
                cause = (
                    f"The address leads to the cluster {state.cluster_id}, but the index has read"
                    f" {state.name} from the cluster {old.cluster_id}. Offsets do not carry over."
                )
                remedy = "Correct the broker's address, or use a new index."
                break
            if old.topic_id and old.topic_id != state.topic_id:
                kind = "recreated"
                cause = (
                    f"The topic {state.name} was deleted and created again: its id was"
                    f" {old.topic_id} and is {state.topic_id}. Whatever was unread in the old topic"
                    " is lost."
                )
                remedy = "Use a new index."
                break
        else:
            return False

        self._require_acceptance(
            (kind, (state.cluster_id, state.topic_id, self._places())),
            cause=cause,
            remedy=remedy,
            effect="keep what the index holds and add this topic from its earliest offsets,"
            " which counts again any text that is in both",
        )
        for number, partition in self.partitions.items():
            start, _ = state.offsets.get(number, (0, 0))
            checkpoint = PartitionCheckpoint(state.cluster_id, state.topic_id, start, state.time)
            partition.restart(checkpoint)
        self._known_ends.clear()
        return True

    def _check_config(self, state: TopicState) -> None:
        if state.config is None and self._is_first_check:
            self._require_acceptance(
                ("unchecked", (state.cluster_id, state.topic_id)),
                cause=f"This user may not read the configuration of {state.name}. If the topic is"
                " compacted, replaced and deleted texts could stay in the index unnoticed.",
                remedy="Grant it DescribeConfigs on the topic.",
                effect="read the topic as one that is not compacted",
            )
        if state.compacted and not self.topic.options.ids_name_rows:
            raise SourceError(
                f"The topic {state.name} is compacted, so a record replaces those with its key."
                " Without ids, the index would depend on when the broker last compacted it.",
                "Add --id-from-key.",
            )

    def _add_partitions(self, state: TopicState) -> None:
        """A first run begins where each log does. A partition that came later has begun at 0."""
        is_first_run = not self.partitions
        times = [partition.checkpoint.caught_up for partition in self.partitions.values()]
        caught_up = min(times, default=state.time)
        for number in self.numbers(state):
            if number in self.partitions:
                continue
            start = state.offsets[number][0] if is_first_run else 0
            checkpoint = PartitionCheckpoint(state.cluster_id, state.topic_id, start, caught_up)
            source = StreamId.of_partition(state.name, number).source
            position = Position(source, number, start, marks=vars(checkpoint))
            partition = Partition(self.topic, position, held=[])
            partition.changed = True
            self.partitions[number] = partition
            if not is_first_run:
                log.info("Reading the new %s.", partition.name)

        if not self.numbers(state) and self._is_first_check:
            log.warning(
                "This shard has none of the %d partitions of %s.", state.partitions, state.name
            )

    def _check_truncation(self, state: TopicState, epoch_ends: Mapping[int, int]) -> None:
        for number, (start, end) in state.offsets.items():
            partition = self.partitions[number]
            old = partition.checkpoint
            leader_epoch = state.leaders[number].epoch
            # Up to this offset, the log has the records that it had when they were read.
            unchanged_end = min(max(epoch_ends.get(number, end), start), end)
            leader_is_older = 0 <= leader_epoch < old.epoch
            if old.read > unchanged_end or leader_is_older:
                self._move_back(partition, min(unchanged_end, old.read), end)
            partition.checked_epoch = max(partition.checked_epoch, leader_epoch)

    def _move_back(self, partition: Partition, offset: int, log_end: int) -> None:
        old = partition.checkpoint
        how = "ends at" if offset == log_end else "has another leader's records from"
        cause = f"it {how} offset {offset}, but was read up to {old.read}."
        partition.require_truncation(cause, offset)
        checkpoint = dataclasses.replace(
            old, read=offset, last=None, truncations=old.truncations + 1, epoch=-1
        )
        partition.restart(checkpoint)
        self._known_ends.pop(partition.number, None)

    def _check_retention(self, state: TopicState) -> None:
        gaps = []
        lost = 0
        for number, (start, _) in state.offsets.items():
            read = self.partitions[number].checkpoint.read
            if start > read:
                gaps.append(f"{read} to {start - 1} of partition {number}")
                lost += start - read
        if gaps:
            self._require_acceptance(
                ("retention", ((state.cluster_id, state.topic_id), self._places())),
                cause=f"Retention has deleted unread records of {state.name}: offsets"
                f" {', '.join(gaps)}. Up to {lost:,} are lost.",
                remedy="If their text is kept elsewhere, build a new index from there.",
                effect="continue from the earliest offsets that remain",
            )
        for number, (start, _) in state.offsets.items():
            self.partitions[number].skip_to(start)

    def _check_tombstones(self, state: TopicState) -> None:
        """A partition that is behind for longer than tombstones are kept may miss deletions."""
        limit = state.tombstone_seconds
        if not self._is_first_check:
            # A running reader knows that it was caught up only as of an earlier check.
            limit = max(limit, 3 * CHECK_SECONDS)
        late = []
        for number, (_, end) in state.offsets.items():
            checkpoint = self.partitions[number].checkpoint
            if checkpoint.read < end and state.time - checkpoint.caught_up > limit:
                late.append(self.partitions[number])
        if not late:
            return

        age = state.time - min(partition.checkpoint.caught_up for partition in late)
        self._require_acceptance(
            ("tombstones", ((state.cluster_id, state.topic_id), self._places())),
            cause=f"The index was last caught up with {state.name} {age:,.1f} s ago, and the topic"
            f" keeps tombstones for {state.tombstone_seconds:,.1f} s (delete.retention.ms)."
            " Deletions may be lost, and their documents would stay in the index.",
            remedy="Build a new index from the topic, which is exact.",
            effect="continue without them",
        )
        for partition in late:
            partition.checkpoint.caught_up = state.time
            partition.changed = True
