"""Holds what the index has read against a survey of the topic, and stops where they part."""

import base64
import dataclasses
import logging

from ri_stream.errors import SourceError
from ri_stream.sources.kafka.marks import Marks
from ri_stream.sources.kafka.partition import Partition, Rules
from ri_stream.sources.kafka.requests import Survey
from ri_stream.store.model import Position

log = logging.getLogger(__name__)

SURVEY_SECONDS = 5.0


class Review:
    def __init__(self, partitions: dict[int, Partition], rules: Rules) -> None:
        self._partitions, self._rules = partitions, rules
        self._first = True

    def check(self, survey: Survey) -> None:
        """Adds the new partitions, and moves past the losses that were accepted."""
        self._check_identity(survey)
        self._check_config(survey)
        self._add_partitions(survey)
        self._check_truncation(survey)
        self._check_retention(survey)
        if survey.compacted:
            self._check_tombstones(survey)
        self._first = False

    def _standing(self) -> object:
        marks = [(number, p.marks) for number, p in sorted(self._partitions.items())]
        return [(number, m.log_id, m.read) for number, m in marks if m.read]

    def _check_identity(self, survey: Survey) -> None:
        name, (cluster_id, topic_id) = survey.topic.name, _identity(survey)
        for old in (partition.marks for partition in self._partitions.values()):
            if old.cluster_id != cluster_id:
                kind, instead = "other-cluster", "Correct the broker's address, or use a new index."
                cause = (
                    f"The address leads to the cluster {cluster_id}, but the index has read {name}"
                    f" from the cluster {old.cluster_id}. Offsets do not carry over."
                )
            elif old.topic_id and old.topic_id != topic_id:
                kind, instead = "recreated", "Use a new index."
                cause = (
                    f"The topic {name} was deleted and created again: its id was {old.topic_id}"
                    f" and is {topic_id}. Whatever was unread in the old topic is lost."
                )
            else:
                continue
            self._rules.losses.require(
                kind,
                (cluster_id, topic_id, self._standing()),
                cause=cause,
                instead=instead,
                then="keep what the index holds and add this topic from its earliest offsets,"
                " which counts again any text that is in both",
            )
            for number, partition in self._partitions.items():
                start = survey.spans.get(number, (0, 0))[0]
                partition.restart(Marks(cluster_id, topic_id, start, survey.time))
            return

    def _check_config(self, survey: Survey) -> None:
        name = survey.topic.name
        if survey.config is None and self._first:
            self._rules.losses.require(
                "unchecked",
                _identity(survey),
                cause=f"This user may not read the configuration of {name}. If the topic is"
                " compacted, replaced and deleted texts could stay in the index unnoticed.",
                instead="Grant it DescribeConfigs on the topic.",
                then="read the topic as one that is not compacted",
            )
        if survey.compacted and not self._rules.ids:
            raise SourceError(
                f"The topic {name} is compacted, so a record replaces those with its key. Without"
                " ids, the index would depend on when the broker last compacted it.",
                "Add --id-from-key.",
            )

    def _add_partitions(self, survey: Survey) -> None:
        """A first run begins where each log does. A partition that came later has begun at 0."""
        known = [partition.marks.caught_up for partition in self._partitions.values()]
        for number in survey.partitions:
            if number not in self._partitions:
                start = 0 if known else survey.spans[number][0]
                marks = Marks(*_identity(survey), start, min(known, default=survey.time))
                position = Position(f"kafka:{survey.topic.name}", number, start, marks=vars(marks))
                added = self._partitions[number] = Partition(position, [], self._rules)
                added.changed = True
                if known:
                    log.info("Reading the new %s", added.name)
        if not survey.partitions and self._first:
            log.warning("This shard has none of the %d partitions yet", survey.topic.partitions)

    def _check_truncation(self, survey: Survey) -> None:
        for number, (_, end) in survey.spans.items():
            partition = self._partitions[number]
            if (marks := partition.marks).read > end:
                partition.require_truncation(
                    f"it ends at offset {end}, but was read up to {marks.read}.",
                    "go on from the log's end",
                )
                again = marks.truncations + 1
                partition.restart(
                    dataclasses.replace(marks, read=end, last=None, truncations=again)
                )

    def _check_retention(self, survey: Survey) -> None:
        starts = [(self._partitions[number], span[0]) for number, span in survey.spans.items()]
        gaps = [(p.number, p.marks.read, start) for p, start in starts if start > p.marks.read]
        if gaps:
            listed = ", ".join(f"{first} to {end - 1} of partition {n}" for n, first, end in gaps)
            self._rules.losses.require(
                "retention",
                (_identity(survey), self._standing()),
                cause=f"Retention has deleted unread records of {survey.topic.name}: offsets"
                f" {listed}. Up to {sum(end - first for _, first, end in gaps):,} are lost.",
                instead="If their text is kept elsewhere, build a new index from there.",
                then="go on from the earliest offsets that remain",
            )
        for partition, start in starts:
            partition.skip_to(start)

    def _check_tombstones(self, survey: Survey) -> None:
        kept = survey.tombstone_seconds
        # Between two fetches a running reader is always a moment behind.
        limit = kept if self._first else max(kept, SURVEY_SECONDS)
        ends = [(self._partitions[number], span[1]) for number, span in survey.spans.items()]
        late = [
            p for p, end in ends if p.marks.read < end and survey.time - p.marks.caught_up > limit
        ]
        if late:
            age = survey.time - min(partition.marks.caught_up for partition in late)
            self._rules.losses.require(
                "tombstones",
                (_identity(survey), self._standing()),
                cause=f"The index was last caught up with {survey.topic.name} {age:,.1f} s ago, and"
                f" the topic keeps tombstones for {kept:,.1f} s (delete.retention.ms). Deletions"
                " may be lost, and their documents would stay in the index.",
                instead="Build a new index from the topic, which is exact.",
                then="go on without them",
            )
            for partition in late:
                partition.marks.caught_up, partition.changed = survey.time, True


def _identity(survey: Survey) -> tuple[str, str]:
    """The cluster's id and the topic's, as Kafka's own tools write them."""
    topic_id = base64.urlsafe_b64encode(survey.topic.id.bytes) if survey.topic.id else b""
    return survey.topic.cluster_id, topic_id.decode().rstrip("=")
