"""KafkaProducer with bounded memory, and with errors that name their cause."""

import itertools
from collections.abc import Sequence
from typing import Any, Self

from kafka import KafkaProducer, errors

from ri_stream.errors import SourceError
from ri_stream.sources.kafka.cluster import Cluster
from ri_stream.sources.kafka.config import ClientConfig
from ri_stream.sources.kafka.records import Header
from ri_stream.sources.kafka.topics import describe, find_or_create, with_leaders

REQUEST_BYTES = 1_000_000  # Event Hubs closes the connection above 1,046,528.
BATCH_BYTES = 256 << 10
GROUP_BYTES = 4 << 20
RECORD_OVERHEAD = 400  # what the client holds for a record beside its bytes


class TopicProducer:
    """Sends records in order, and each once. `with` flushes at the end, and closes it.

    With `create`, a missing topic is made with so many partitions.
    """

    def __init__(
        self, config: ClientConfig, name: str, timeout: float, create: int | None = None
    ) -> None:
        self.delivered, self._action = 0, f"write to {name}"
        self._cluster, self._timeout = Cluster(config), max(timeout, config.timeout + 1)
        try:
            self._cluster.retry(lambda: self._connect(name, create), timeout)
        except BaseException:
            self._cluster.close()
            raise
        # The futures of two groups of records. The first travels while the second is filled.
        self._earlier: list[Any] = []
        self._latest: list[Any] = []
        self._turns = itertools.cycle(range(self.topic.partitions))
        self._latest_bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if not error_type:
                self.flush()
        finally:
            self._cluster.close()

    def send(
        self,
        key: bytes | None,
        value: bytes | None,
        headers: Sequence[Header] = (),
        partition: int | None = None,
    ) -> None:
        """A key goes where Kafka's Java client puts it. Records without one take turns."""
        if key is None:
            partition = next(self._turns) if partition is None else partition
            value = value or b""  # The client refuses a record with neither key nor value.
        pairs = [(name, content or b"") for name, content in headers] if headers else None
        self._latest.append(self._producer.send(self.topic.name, value, key, pairs, partition))
        self._latest_bytes += len(value or b"") + RECORD_OVERHEAD
        if self._latest_bytes >= GROUP_BYTES:
            self._await_delivery(of_all=False)

    def flush(self) -> None:
        """Returns when all in-sync replicas have every record."""
        self._await_delivery(of_all=True)

    def _await_delivery(self, of_all: bool) -> None:
        sent, self._earlier = self._earlier, self._latest
        if of_all:
            sent, self._earlier = sent + self._latest, []
        self._latest, self._latest_bytes = [], 0
        with self._cluster.explaining(self._action):
            try:
                if of_all:
                    self._producer.flush(self._timeout + 1)
                for future in sent:
                    if future.exception or not future.is_done:
                        future.get(self._timeout)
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
                self.delivered += sum([future.is_done and not future.exception for future in sent])

    def _connect(self, name: str, create: int | None) -> None:
        cluster = self._cluster
        found = find_or_create(cluster, name, create) if create else describe(cluster, name)
        self.topic = with_leaders(found)
        codec = cluster.config.properties["compression.codec"]
        with cluster.explaining(self._action):
            self._producer = cluster.connect(
                KafkaProducer,
                enable_idempotence=True,
                compression_type=None if codec == "none" else codec,
                batch_size=min(BATCH_BYTES, found.max_message_bytes),
                linger_ms=50,
                max_request_size=REQUEST_BYTES,
                max_block_ms=self._timeout * 1000,
                delivery_timeout_ms=self._timeout * 1000,
                metrics_enabled=False,
            )
            self._producer.partitions_for(name)
        # A larger record goes in a request of its own, and the topic's limit decides.
        self._producer.config["max_request_size"] = 1 << 30
