"""KafkaProducer with bounded memory, and with errors that name their cause."""

import itertools
from collections.abc import Sequence
from typing import Self

from kafka import KafkaProducer, errors
from kafka.partitioner import murmur2

from ri_stream.errors import SourceError
from ri_stream.sources.kafka.cluster import Cluster
from ri_stream.sources.kafka.config import ClientConfig
from ri_stream.sources.kafka.outgoing import MAX_RECORD_OVERHEAD, OutgoingBatch, encode_content
from ri_stream.sources.kafka.records import Header
from ri_stream.sources.kafka.topics import describe, find_or_create, with_leaders

REQUEST_BYTES = 1_000_000  # Event Hubs closes the connection above 1,046,528.
BATCH_BYTES = 256 << 10
# Records are sent in groups of this size. One group travels while the next is filled.
GROUP_BYTES = 4 << 20


class TopicProducer:
    """Sends records in order, and each once. `with` flushes at the end, and closes it.

    A record waits in memory until its batch is full, or until `flush`. `timeout` is how many
    seconds a failure may last. With `create`, a missing topic is made with so many partitions.
    """

    def __init__(
        self, config: ClientConfig, name: str, timeout: float, create: int | None = None
    ) -> None:
        self.delivered = 0  # how many records all in-sync replicas are known to have
        self._action = f"write to {name}"
        self._cluster = Cluster(config)
        # kafka-python needs a delivery to be given longer than one request.
        self._timeout = max(timeout, config.timeout + 1)
        try:
            self._cluster.retry(lambda: self._connect(name, create), timeout)
        except BaseException:
            self._cluster.close()
            raise
        self._batch_bytes = min(BATCH_BYTES, self.topic.max_message_bytes)
        self._turns = itertools.cycle(range(self.topic.partitions))
        self._open_batches = [OutgoingBatch() for _ in range(self.topic.partitions)]
        # The batches that were submitted, and have not been waited for.
        self._earlier_group: list[OutgoingBatch] = []
        self._group: list[OutgoingBatch] = []
        self._group_bytes = 0  # with the open batches

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if error_type is None:
                self.flush()
        finally:
            self._cluster.close()

    def send(
        self,
        key: bytes | None,
        value: bytes | None,
        headers: Sequence[Header] = (),
        partition: int | None = None,
    ) -> int:
        """Returns the record's partition.

        A key goes where Kafka's Java client puts it. Records without one take turns.
        """
        if partition is None:
            partition = next(self._turns) if key is None else self._partition_of(key)
        content = encode_content(key, value, headers)
        size = len(content) + MAX_RECORD_OVERHEAD
        if self._open_batches[partition].size + size > self._batch_bytes:
            self._submit(partition)
        self._open_batches[partition].append(content)

        self._group_bytes += size
        if self._group_bytes >= GROUP_BYTES:
            self._end_group()
        return partition

    def flush(self) -> None:
        """Returns when all in-sync replicas have every record."""
        self._end_group()
        batches = self._earlier_group
        self._earlier_group = []
        self._wait_for(batches)

    def _partition_of(self, key: bytes) -> int:
        hashed: int = murmur2(key) & 0x7FFFFFFF
        return hashed % self.topic.partitions

    def _submit(self, partition: int) -> None:
        batch = self._open_batches[partition]
        if batch.count:
            batch.submit(self._producer, self.topic.name, partition)
            self._group.append(batch)
            self._open_batches[partition] = OutgoingBatch()

    def _end_group(self) -> None:
        """Submits what is left of this group, and waits for the group before it."""
        for partition in range(self.topic.partitions):
            self._submit(partition)
        batches = self._earlier_group
        self._earlier_group = self._group
        self._group = []
        self._group_bytes = 0
        self._wait_for(batches)

    def _wait_for(self, batches: list[OutgoingBatch]) -> None:
        with self._cluster.explaining(self._action):
            try:
                for batch in batches:
                    batch.wait(self._timeout + 1)
            except (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError):
                raise SourceError(
                    f"A record is too large for {self.topic.name}, which takes"
                    f" {self.topic.max_message_bytes:,} bytes.",
                    "Raise the topic's max.message.bytes, or add -X compression.codec=zstd.",
                ) from None
            except (errors.InvalidRecordError, errors.CorruptRecordError):
                raise SourceError(
                    f"The topic {self.topic.name} refuses the records as invalid.",
                    "A compacted topic needs keys, which `produce --id-field` sets.",
                ) from None
            finally:
                self.delivered += sum(batch.delivered for batch in batches)

    def _connect(self, name: str, create: int | None) -> None:
        cluster = self._cluster
        found = find_or_create(cluster, name, create) if create else describe(cluster, name)
        self.topic = with_leaders(found)
        codec = cluster.config.properties["compression.codec"]
        with cluster.explaining(self._action):
            self._producer = cluster.connect(
                KafkaProducer,
                topics=[name],
                enable_idempotence=True,
                compression_type=None if codec == "none" else codec,
                batch_size=BATCH_BYTES,
                max_request_size=REQUEST_BYTES,
                max_block_ms=self._timeout * 1000,
                delivery_timeout_ms=self._timeout * 1000,
                metrics_enabled=False,
            )
            # This makes the producer fetch the topic's metadata, and keep it current.
            self._producer.partitions_for(name)
