"""The two things that a reader asks of a cluster: how a topic stands, and its next records."""

import time
from dataclasses import dataclass

from kafka.errors import OffsetOutOfRangeError, RetriableError, for_code
from kafka.protocol.consumer import FetchRequest, IsolationLevel, ListOffsetsRequest, OffsetSpec

from ri_stream.sources.kafka.batches import RecordBatch, split_batches
from ri_stream.sources.kafka.cluster import Cluster, Topic
from ri_stream.sources.kafka.connection import Unavailable, check
from ri_stream.sources.protocol import BATCH_BYTES

# A reader that has caught up lets the broker gather records for this long, or up to this size.
GATHER_SECONDS, GATHER_BYTES = 0.25, 256 << 10


@dataclass(frozen=True)
class Survey:
    topic: Topic
    config: dict[str, str] | None
    partitions: list[int]  # the shard's
    # The first offset and the one after the last committed record, where a leader answered.
    spans: dict[int, tuple[int, int]]
    time: float

    @property
    def compacted(self) -> bool:
        return "compact" in (self.config or {}).get("cleanup.policy", "")

    @property
    def tombstone_seconds(self) -> float:
        return int((self.config or {}).get("delete.retention.ms", 86_400_000)) / 1000

    @property
    def problem(self) -> str:
        missing = [str(partition) for partition in self.partitions if partition not in self.spans]
        return (
            f"partition {', '.join(missing)} of {self.topic.name} has no leader" if missing else ""
        )


@dataclass(frozen=True)
class Fetched:
    partition: int
    batches: list[RecordBatch]
    end: int  # the offset after the last committed record, at `time` or later
    time: float


def survey(cluster: Cluster, name: str, shard: tuple[int, int]) -> Survey:
    now = time.time()
    topic = cluster.topic(name)
    config = cluster.topic_config(name, ["cleanup.policy", "delete.retention.ms"])
    partitions = list(range(shard[0], topic.partitions, shard[1]))
    led = [partition for partition in partitions if partition in topic.leaders]
    starts = _offsets(cluster, topic, led, OffsetSpec.EARLIEST)
    ends = _offsets(cluster, topic, led, OffsetSpec.LATEST)
    spans = {p: (starts[p], ends[p]) for p in led if p in starts and p in ends}
    return Survey(topic, config, partitions, spans, now)


def fetch(cluster: Cluster, topic: Topic, offsets: dict[int, int], gather: bool) -> list[Fetched]:
    """A batch larger than the sizes here comes whole, if its partition is the first with any."""
    if not offsets:
        time.sleep(GATHER_SECONDS * gather)
        return []
    now, groups = time.time(), topic.by_leader(offsets)
    requests = {}
    for address, partitions in groups.items():
        wanted = [
            FetchRequest.FetchTopic.FetchPartition(
                partition=partition,
                current_leader_epoch=topic.leaders[partition].epoch,
                fetch_offset=offsets[partition],
                partition_max_bytes=max(BATCH_BYTES // len(offsets), 1 << 20),
            )
            for partition in partitions
        ]
        requests[address] = FetchRequest(
            max_wait_ms=int(min(GATHER_SECONDS, cluster.config.timeout / 2) * 1000) * gather,
            min_bytes=GATHER_BYTES,
            max_bytes=max(BATCH_BYTES // len(groups), 1 << 20),
            isolation_level=IsolationLevel.READ_COMMITTED,
            topics=[
                FetchRequest.FetchTopic(topic=topic.name, topic_id=topic.id, partitions=wanted)
            ],
        )
    fetched = []
    # Version 13 asks by the topic's id, so that a topic made again cannot answer in its place.
    for answer in cluster.ask_each(requests, 13 if topic.id else 12):
        check(answer.error_code, f"read {topic.name}")
        for part in (part for response in answer.responses for part in response.partitions):
            place = f"partition {part.partition_index} of {topic.name}"
            if part.error_code == OffsetOutOfRangeError.errno:
                raise Unavailable(f"{place} lacks the offset to go on from")  # A survey says why.
            check(part.error_code, f"read {place}")
            aborted = [(t.first_offset, t.producer_id) for t in part.aborted_transactions or ()]
            batches = split_batches(part.records or b"", aborted, part.last_stable_offset)
            fetched.append(Fetched(part.partition_index, batches, part.last_stable_offset, now))
    return fetched


def _offsets(cluster: Cluster, topic: Topic, partitions: list[int], which: int) -> dict[int, int]:
    requests = {}
    for address, led in topic.by_leader(partitions).items():
        wanted = [
            ListOffsetsRequest.ListOffsetsTopic.ListOffsetsPartition(
                partition_index=p, current_leader_epoch=topic.leaders[p].epoch, timestamp=which
            )
            for p in led
        ]
        requests[address] = ListOffsetsRequest(
            isolation_level=IsolationLevel.READ_COMMITTED,
            topics=[ListOffsetsRequest.ListOffsetsTopic(name=topic.name, partitions=wanted)],
        )
    offsets = {}
    # From version 5, a new leader declines to answer until its end is no lower than the old one's.
    for answer in cluster.ask_each(requests, 7):
        for part in answer.topics[0].partitions:
            if not issubclass(for_code(part.error_code), RetriableError):
                check(part.error_code, f"list the offsets of {topic.name}")
                offsets[part.partition_index] = part.offset
    return offsets
