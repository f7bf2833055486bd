"""Describing, creating and reading a topic. These calls block."""

import contextlib
import difflib
import time
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from kafka import TopicPartition, errors
from kafka.admin import ConfigResource
from kafka.protocol.consumer import OffsetForLeaderEpochRequest, OffsetSpec

from ri_stream.errors import SourceError
from ri_stream.sources.kafka.batches import RecordBatch, batch_consumer, poll_batches
from ri_stream.sources.kafka.cluster import Cluster
from ri_stream.sources.kafka.config import ClientConfig
from ri_stream.sources.kafka.errors import Unavailable
from ri_stream.sources.kafka.records import Header, Records, unpack
from ri_stream.sources.kafka.workarounds import id_text

CONFIG_KEYS = ["cleanup.policy", "delete.retention.ms", "max.message.bytes"]
# Deleted records really leave such a topic, also when little else is written to it.
COMPACTED = {"cleanup.policy": "compact", "max.compaction.lag.ms": str(7 * 86_400_000)}
LOOKUPS = 6  # Brokers hear of a new topic one after another.


class NoSuchTopic(SourceError):
    pass


class Leader(NamedTuple):
    node: int
    epoch: int


@dataclass(frozen=True)
class TopicState:
    name: str
    cluster_id: str
    uuid: uuid.UUID | None  # None before Kafka 2.8
    partitions: int
    leaders: Mapping[int, Leader]  # of the partitions that have one
    config: Mapping[str, str] | None  # None if this user may not read it: defaults are assumed
    time: float
    # The first offset and the one after the last committed record, if they were asked for.
    offsets: Mapping[int, tuple[int, int]]
    created: bool = False

    @property
    def topic_id(self) -> str:
        return id_text(self.uuid)

    @property
    def id(self) -> str:
        return f"{self.cluster_id}/{self.topic_id}"

    @property
    def compacted(self) -> bool | None:
        if not self.config:
            return None
        return "compact" in self.config.get("cleanup.policy", "")

    @property
    def tombstone_seconds(self) -> float:
        return int((self.config or {}).get("delete.retention.ms", 86_400_000)) / 1000

    @property
    def max_message_bytes(self) -> int:
        return int((self.config or {}).get("max.message.bytes", 1_048_588))


class TopicRecord(NamedTuple):
    topic: str
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None
    time: int | str | None
    headers: list[Header]


def describe(cluster: Cluster, name: str, lookups: int = LOOKUPS) -> TopicState:
    now = time.time()
    with cluster.explaining(f"describe the topic {name}"):
        topic = _look_up(cluster, name, lookups)
        config = _read_config(cluster, name, topic.get("authorized_operations") or ())
    leaders = {
        partition["partition_index"]: Leader(
            partition["leader_id"], partition.get("leader_epoch", -1)
        )
        for partition in topic["partitions"]
        if partition["leader_id"] >= 0
    }
    return TopicState(
        name=name,
        cluster_id=cluster.view.cluster_id,
        uuid=uuid.UUID(str(topic["topic_id"])) if topic.get("topic_id") else None,
        partitions=len(topic["partitions"]),
        leaders=leaders,
        config=config,
        time=now,
        offsets={},
    )


def _look_up(cluster: Cluster, name: str, lookups: int) -> Any:
    for lookup in range(lookups):
        time.sleep(lookup / 10)
        (topic,) = cluster.admin.describe_topics([name])
        if not topic["error_code"]:
            return topic
        if topic["error_code"] != errors.UnknownTopicOrPartitionError.errno:
            raise errors.for_code(topic["error_code"])()
    remedy = (
        "Correct its name or the broker's address, or create it, as `ri-stream produce"
        " --create-topic N` does."
    )
    similar = difflib.get_close_matches(name, cluster.admin.list_topics(), n=1, cutoff=0.75)
    if similar:
        remedy = f"Did you mean {similar[0]}? {remedy}"
    cause = f"The topic {name} does not exist in the cluster {cluster.view.cluster_id}."
    raise NoSuchTopic(cause, remedy)


def _read_config(cluster: Cluster, name: str, allowed: Any) -> dict[str, str] | None:
    try:
        resource = ConfigResource("TOPIC", name, CONFIG_KEYS)
        found = cluster.admin.describe_configs([resource], config_filter="all")["topic"][name]
    except errors.IncompatibleBrokerVersion:
        return None
    # The admin client returns nothing for any error, so the user's rights tell them apart.
    if not found and "DESCRIBE_CONFIGS" in allowed:
        raise Unavailable(f"cannot read the configuration of {name} now")
    return {key: entry["value"] for key, entry in found.items()} or None


def with_offsets(cluster: Cluster, topic: TopicState, partitions: range) -> TopicState:
    """Adds the offsets of those partitions that have a leader."""
    asked = [TopicPartition(topic.name, number) for number in partitions if number in topic.leaders]
    with cluster.explaining(f"list the offsets of {topic.name}"):
        starts = _list_offsets(cluster, asked, OffsetSpec.EARLIEST)
        ends = _list_offsets(cluster, asked, OffsetSpec.LATEST)
    offsets = {each.partition: (starts[each].offset, ends[each].offset) for each in asked}
    return replace(topic, offsets=offsets)


def _list_offsets(cluster: Cluster, partitions: list[Any], which: Any) -> Any:
    return cluster.admin.list_partition_offsets(dict.fromkeys(partitions, which), "read_committed")


def epoch_ends(cluster: Cluster, topic: TopicState, epochs: Mapping[int, int]) -> dict[int, int]:
    """Where each partition's given leader epoch ends in the present leader's log (KIP-320)."""
    by_leader: dict[int, dict[int, int]] = {}
    for number, epoch in epochs.items():
        by_leader.setdefault(topic.leaders[number].node, {})[number] = epoch
    ends: dict[int, int] = {}
    with cluster.explaining(f"check the leader epochs of {topic.name}"):
        for node, own_epochs in by_leader.items():
            # Some hosted brokers lack this request.
            with contextlib.suppress(errors.IncompatibleBrokerVersion):
                ends |= _ask_epoch_ends(cluster, node, topic, own_epochs)
    return ends


def _ask_epoch_ends(
    cluster: Cluster, node: int, topic: TopicState, epochs: Mapping[int, int]
) -> dict[int, int]:
    """No client has a method for this request."""
    topic_entry = OffsetForLeaderEpochRequest.OffsetForLeaderTopic
    partitions = [
        topic_entry.OffsetForLeaderPartition(
            partition=number, current_leader_epoch=topic.leaders[number].epoch, leader_epoch=epoch
        )
        for number, epoch in epochs.items()
    ]
    topics = [topic_entry(topic=topic.name, partitions=partitions)]
    request = OffsetForLeaderEpochRequest(replica_id=-1, topics=topics)
    manager = cluster.admin._manager
    response = manager.run(manager.send, request, node)
    ends = {}
    for answer in response.topics[0].partitions:
        if answer.error_code:
            raise errors.for_code(answer.error_code)()
        if answer.end_offset >= 0:
            ends[answer.partition] = answer.end_offset
    return ends


def find_or_create(
    cluster: Cluster, name: str, partitions: int | None, compacted: bool = False
) -> TopicState:
    """It looks first, since only a missing topic needs the right to create one."""
    with contextlib.suppress(NoSuchTopic):
        return describe(cluster, name, lookups=1)
    details = {"num_partitions": partitions or -1, "configs": COMPACTED if compacted else {}}
    with cluster.explaining(f"create the topic {name}"):
        try:
            cluster.admin.create_topics({name: details})
        except errors.TopicAlreadyExistsError:
            return describe(cluster, name)
    return replace(describe(cluster, name), created=True)


def ensure_topic(
    config: ClientConfig,
    name: str,
    timeout: float,
    *,
    partitions: int | None = None,
    compacted: bool = False,
) -> TopicState:
    """Creates the topic if it is missing. The result has every partition's offsets."""
    with contextlib.closing(Cluster(config)) as cluster:
        found = cluster.retry(lambda: find_or_create(cluster, name, partitions, compacted), timeout)
        topic = cluster.retry(lambda: _with_all_offsets(cluster, name), timeout)
        return replace(topic, created=found.created)


def read_topic(
    config: ClientConfig, name: str, timeout: float, starts: Mapping[int, int] | None = None
) -> Iterator[TopicRecord]:
    """Each partition's committed records in order, up to its present end.

    `starts` has the first offset to read, for those partitions that need not be read whole.
    """
    with contextlib.closing(Cluster(config)) as cluster:
        topic = cluster.retry(lambda: _with_all_offsets(cluster, name), timeout)
        unread = {}
        for number, (start, end) in topic.offsets.items():
            if starts:
                start = max(start, starts.get(number, 0))
            if start < end:
                unread[TopicPartition(name, number)] = range(start, end)
        with cluster.explaining(f"read {name}"):
            yield from _read_ranges(cluster, unread, max(timeout, config.timeout))


def _read_ranges(
    cluster: Cluster, unread: dict[Any, range], timeout: float
) -> Iterator[TopicRecord]:
    for partition, batches, offsets in fetch_ranges(cluster, unread, timeout):
        yield from _records(partition, batches, offsets)


def fetch_ranges(
    cluster: Cluster, unread: dict[Any, range], timeout: float
) -> Iterator[tuple[Any, list[RecordBatch], range]]:
    """Batches, with their partition and its unread offsets. It gives up after a `timeout`."""
    consumer = batch_consumer(cluster)
    consumer.assign(list(unread))
    for partition, offsets in unread.items():
        consumer.seek(partition, offsets.start)
    deadline = time.monotonic() + timeout
    while unread:
        if time.monotonic() > deadline:
            raise errors.KafkaTimeoutError("no records arrive")
        for partition, batches, _, error in poll_batches(consumer, 0.5):
            if error and not error.retriable:
                raise error
            if not batches or partition not in unread:
                continue
            yield partition, batches, unread[partition]
            deadline = time.monotonic() + timeout
            unread[partition] = range(batches[-1].end, unread[partition].stop)
            if not unread[partition]:
                del unread[partition]
                consumer.pause(partition)


def _records(partition: Any, batches: list[Any], offsets: range) -> Iterator[TopicRecord]:
    topic, number = partition
    for chunk in unpack(batches):
        if not isinstance(chunk, Records):
            raise SourceError(
                f"The batch at offset {chunk.base} of partition {number} of {topic} cannot be read:"
                f" {chunk.damage}."
            )
        for row in chunk.rows():
            if row.offset in offsets:
                yield TopicRecord(
                    topic, number, row.offset, row.key, row.value, row.time, row.headers
                )


def with_leaders(topic: TopicState) -> TopicState:
    if len(topic.leaders) < topic.partitions:
        raise Unavailable(f"a partition of {topic.name} has no leader")
    return topic


def _with_all_offsets(cluster: Cluster, name: str) -> TopicState:
    topic = with_leaders(describe(cluster, name))
    return with_offsets(cluster, topic, range(topic.partitions))
