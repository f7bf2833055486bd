"""Which brokers and topics to use. kafka-python is imported only when they are used."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ri_stream.errors import UsageError
from ri_stream.sources.protocol import Source

if TYPE_CHECKING:
    from ri_stream.sources.kafka.config import ClientConfig
    from ri_stream.sources.kafka.source import Subscription
    from ri_stream.sources.kafka.topics import TopicRecord
    from ri_stream.store.store import Store


@dataclass(frozen=True)
class Kafka:
    """A Kafka cluster, and the topics to read from it. The names are the command line's.

    Args:
        brokers: HOST:PORT, with commas between several.
        topic: The topic to read, or several.
        kafka_property: Client properties, each as "KEY=VALUE", as in kcat.
        kafka_config: A file of client properties.
        broker_timeout: How many seconds to wait for the cluster.
        group: The consumer group that offsets are mirrored to.
        shard: "I/N" reads the partitions whose number is I modulo N.
        dead_letter_topic: Where rejected records are copied to.
        accept_loss: The events to go on past, by the names that error messages gave them.

    >>> ri_stream.Kafka("localhost:9092", "text").topics
    ('text',)
    """

    brokers: str | None = None
    topic: str | Sequence[str] = ()
    kafka_property: Sequence[str] = field(default=(), repr=False)
    kafka_config: str | os.PathLike[str] | None = None
    broker_timeout: float = 30
    group: str | None = None
    shard: str | None = None
    dead_letter_topic: str | None = None
    accept_loss: Sequence[str] = ()

    @property
    def topics(self) -> tuple[str, ...]:
        if isinstance(self.topic, str):
            return (self.topic,)
        return tuple(dict.fromkeys(self.topic))

    @property
    def requested(self) -> bool:
        return bool(self.topic or self.brokers)

    def config(self) -> "ClientConfig":
        from ri_stream.sources.kafka.config import client_config

        file = None if self.kafka_config is None else Path(self.kafka_config)
        return client_config(self.brokers, self.kafka_property, file, self.group)

    def check(self) -> None:
        """Raises the usage errors that can be found without an index or a broker."""
        if not self.topics:
            raise UsageError("The topic is missing.", "Give -t TOPIC.")
        if self.dead_letter_topic in self.topics:
            raise UsageError(
                "A topic cannot take its own dead letters.", "Name another topic for them."
            )
        self.config()

    def shard_of(self, store: "Store") -> str | None:
        """The shard that was given, or else the one that the index remembers."""
        if self.shard is not None:
            return self.shard or None
        with store.read() as state:
            return state.shard

    def open(
        self,
        given: Mapping[str, Any],
        store: "Store",
        *,
        follow: bool,
        skip_bad: bool,
        change: bool,
    ) -> Source:
        from ri_stream.sources.kafka.source import KafkaSource

        subscription = self.subscription(given, follow=follow, skip_bad=skip_bad, change=change)
        return KafkaSource(subscription, store)

    def subscription(
        self, given: Mapping[str, Any], *, follow: bool, skip_bad: bool, change: bool
    ) -> "Subscription":
        from ri_stream.sources.kafka.source import Subscription

        return Subscription(
            self.config(),
            self.topics,
            given,
            shard=self.shard,
            follow=follow,
            skip_bad=skip_bad,
            change_options=change,
            dead_letter_topic=self.dead_letter_topic,
            accepted_losses=self.accept_loss,
            timeout=self.broker_timeout,
        )

    def first_records(self) -> Iterator["TopicRecord"]:
        """The topics' records from their start, read as they are asked for. It writes nothing."""
        from ri_stream.sources.kafka.topics import read_topic

        for topic in self.topics:
            yield from read_topic(self.config(), topic, self.broker_timeout)
