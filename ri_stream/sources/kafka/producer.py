"""Sends records to a topic. When `flush` returns, all in-sync replicas have them."""

import itertools
import time
from collections.abc import Sequence
from typing import Any

from kafka.errors import MessageSizeTooLargeError, RecordListTooLargeError, TopicAlreadyExistsError
from kafka.partitioner import murmur2
from kafka.protocol.admin import CreateTopicsRequest
from kafka.protocol.producer import InitProducerIdRequest, ProduceRequest
from kafka.record.default_records import DefaultRecordBatchBuilder

from ri_stream.errors import SourceError
from ri_stream.sources.kafka.cluster import Cluster, Topic
from ri_stream.sources.kafka.config import CODECS
from ri_stream.sources.kafka.connection import Unavailable, check
from ri_stream.sources.kafka.records import Header

KAFKA_MAX_MESSAGE_BYTES = 1_048_588  # the broker's default
BATCH_BYTES = 256 << 10
UNSENT_BYTES = 4 << 20
ALL_REPLICAS = -1


class Producer:
    """Raises Unavailable when a fault has lasted for `patience` seconds."""

    def __init__(self, cluster: Cluster, name: str, patience: float) -> None:
        self.delivered = 0
        self._cluster, self._name, self._patience = cluster, name, patience
        self._topic: Topic | None = None
        self.partitions = cluster.patiently(self._leaders, patience).partitions
        key = "max.message.bytes"
        config = cluster.patiently(lambda: cluster.topic_config(name, [key]), patience) or {}
        self.max_bytes = int(config.get(key, KAFKA_MAX_MESSAGE_BYTES))
        self._identity = (-1, -1)
        self._turns = itertools.cycle(range(self.partitions))
        self._open: dict[int, Any] = {}  # a batch for each partition
        self._counts = [0] * self.partitions  # of the records in it
        self._sequences = [0] * self.partitions
        self._unsent = 0

    def become_idempotent(self) -> None:
        """From now on the broker knows a batch that is sent again, and keeps it once."""

        def identify() -> tuple[int, int]:
            answer = self._cluster.ask(InitProducerIdRequest(transactional_id=None), 2)
            check(answer.error_code, "register as a producer")
            return answer.producer_id, answer.producer_epoch

        self._identity = self._cluster.patiently(identify, self._patience)

    def send(
        self,
        key: bytes | None,
        value: bytes | None,
        headers: Sequence[Header] = (),
        partition: int | None = None,
    ) -> None:
        """A key goes where Kafka's Java client puts it. Records without one take turns."""
        if partition is None:
            keyless = key is None
            partition = (
                next(self._turns) if keyless else (murmur2(key) & 0x7FFFFFFF) % self.partitions
            )
        batch = self._open.get(partition) or self._new_batch(partition)
        added = batch.append(self._counts[partition], time.time_ns() // 10**6, key, value, headers)
        if not added:
            self.flush()
            self.send(key, value, headers, partition)
            return
        self._counts[partition] += 1
        self._unsent += added.size
        if self._unsent >= UNSENT_BYTES:
            self.flush()

    def flush(self) -> None:
        batches = {partition: bytes(batch.build()) for partition, batch in self._open.items()}
        self._open, self._unsent = {}, 0
        if batches:
            self._cluster.patiently(lambda: self._deliver(batches), self._patience)

    def _new_batch(self, partition: int) -> Any:
        batch = self._open[partition] = DefaultRecordBatchBuilder(
            magic=2,
            compression_type=CODECS.index(self._cluster.config.codec),
            is_transactional=False,
            producer_id=self._identity[0],
            producer_epoch=self._identity[1],
            base_sequence=self._sequences[partition] if self._identity[0] >= 0 else -1,
            batch_size=min(BATCH_BYTES, self.max_bytes),
        )
        return batch

    def _leaders(self) -> Topic:
        topic = self._topic or self._cluster.topic(self._name)
        if len(topic.leaders) < topic.partitions:
            raise Unavailable(f"a partition of {self._name} has no leader")
        self._topic = topic
        return topic

    def _deliver(self, batches: dict[int, bytes]) -> None:
        """Removes from `batches` those that were taken."""
        topic, self._topic = self._leaders(), None  # kept only if all goes well
        entry, requests = ProduceRequest.TopicProduceData, {}
        for address, partitions in topic.by_leader(batches).items():
            data = [entry.PartitionProduceData(index=p, records=batches[p]) for p in partitions]
            requests[address] = ProduceRequest(
                transactional_id=None,
                acks=ALL_REPLICAS,
                timeout_ms=int(self._cluster.config.timeout * 1000),
                topic_data=[entry(name=self._name, partition_data=data)],
            )
        answers = self._cluster.ask_each(requests, 9)
        parts = [part for answer in answers for part in answer.responses[0].partition_responses]
        for part in parts:
            if not part.error_code:
                del batches[part.index]
                count, self._counts[part.index] = self._counts[part.index], 0
                self._sequences[part.index] = (self._sequences[part.index] + count) % 2**31
                self.delivered += count
        for part in parts:
            if part.error_code in (MessageSizeTooLargeError.errno, RecordListTooLargeError.errno):
                raise too_large(self._name, len(batches[part.index]), self.max_bytes)
            if part.record_errors:
                raise SourceError(
                    f"The topic {self._name} refuses the records: {part.error_message}.",
                    "A compacted topic needs keys, which `produce --id-field` sets.",
                )
            check(part.error_code, f"write to {self._name}")
        self._topic = topic


def too_large(topic: str, size: int, limit: int) -> SourceError:
    return SourceError(
        f"A record of {size:,} bytes is too large for {topic}, which takes {limit:,}.",
        "Raise the topic's max.message.bytes, or add -X compression.codec=zstd.",
    )


def create_topic(cluster: Cluster, name: str, partitions: int) -> bool:
    """With the broker's defaults. False if it was there."""
    wanted = CreateTopicsRequest.CreatableTopic(
        name=name, num_partitions=partitions, replication_factor=-1
    )
    (result,) = cluster.ask(CreateTopicsRequest(topics=[wanted]), 5).topics
    if result.error_code == TopicAlreadyExistsError.errno:
        return False
    check(result.error_code, f"create the topic {name}")
    return True
