"""The options that name a topic and say how to read it. kafka-python is imported only on use."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ri_stream.cli.options.core import PATH, Decorator, Duration, option, option_group, together
from ri_stream.errors import UsageError

if TYPE_CHECKING:
    from ri_stream.sources.kafka.config import ClientConfig
    from ri_stream.sources.kafka.topics import TopicRecord
    from ri_stream.sources.protocol import Source
    from ri_stream.store.store import Store


def topic_name(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    if name is not None and not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
        raise click.BadParameter("Give one name, in letters, digits, dots, dashes and underscores.")
    return name


def _shard(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    if not text:
        return text
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not match or int(match[1]) >= int(match[2]):
        raise click.BadParameter("Give I/N with I from 0 to N-1, as in 0/4.")
    return f"{int(match[1])}/{int(match[2])}"


@dataclass(frozen=True)
class KafkaOptions:
    brokers: str | None = None
    kafka_property: tuple[str, ...] = field(default=(), repr=False)
    kafka_config: Path | None = None
    broker_timeout: float = 30
    topic: tuple[str, ...] = ()
    group: str | None = None
    shard: str | None = None
    dead_letter_topic: str | None = None
    accept_loss: tuple[str, ...] = ()

    @property
    def topics(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.topic))

    @property
    def requested(self) -> bool:
        return bool(self.topic or self.brokers)

    def config(self) -> "ClientConfig":
        from ri_stream.sources.kafka.config import client_config

        return client_config(self.brokers, self.kafka_property, self.kafka_config, self.group)

    def check(self) -> None:
        """Raises the usage errors that can be found without an index or a broker."""
        if not self.topics:
            raise UsageError("The topic is missing.", "Give -t TOPIC.")
        if self.dead_letter_topic in self.topics:
            raise UsageError(
                "A topic cannot take its own dead letters.", "Name another topic for them."
            )
        self.config()

    def shard_of(self, index: "Store") -> str | None:
        """The shard that was given, or else the one that the index remembers."""
        with index.read() as state:
            return state.shard if self.shard is None else self.shard or None

    def open(
        self, given: dict[str, Any], index: "Store", *, follow: bool, skip_bad: bool, change: bool
    ) -> "Source":
        from ri_stream.sources.kafka.source import KafkaSource, Subscription

        subscription = Subscription(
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
        return KafkaSource(subscription, index)

    def first_records(self) -> Iterator["TopicRecord"]:
        """The topics' records from their start, read as they are asked for. It writes nothing."""
        from ri_stream.sources.kafka.topics import read_topic

        for topic in self.topics:
            yield from read_topic(self.config(), topic, self.broker_timeout)


def _topic_names(context: click.Context, flag: click.Parameter, names: tuple[str, ...]) -> object:
    return tuple(topic_name(context, flag, name) for name in names)


_connection_options: Decorator[Any] = together(
    option("-b", "--brokers", metavar="HOST:PORT", help="Kafka brokers, with commas between them."),
    option(
        "-X", "--kafka-property", multiple=True, metavar="KEY=VALUE",
        help="A client property, as in kcat. Repeatable.",
    ),
    option(
        "-F", "--kafka-config", type=PATH, metavar="FILE",
        help="A file of client properties, as in kcat. The place for passwords.",
    ),
    option(
        "--broker-timeout", type=Duration(), default="30s",
        help="How long to wait for Kafka. `run` waits for ever for its source.",
    ),
)  # fmt: skip

kafka_connection_options = option_group("kafka", KafkaOptions, _connection_options)
_source_options: Decorator[Any] = together(
    option(
        "-t", "--topic", multiple=True, callback=_topic_names, help="A Kafka topic. Repeatable."
    ),
    option(
        "-G", "--group",
        help="The consumer group that offsets are mirrored to, ri-stream unless given.",
    ),
    option(
        "--shard", metavar="I/N", callback=_shard,
        help="Read the partitions whose number is I modulo N.",
    ),
    option(
        "--dead-letter-topic", metavar="TOPIC", callback=topic_name,
        help="Copy rejected records to this topic.",
    ),
    option(
        "--accept-loss", multiple=True, metavar="EVENT",
        help="Continue past the one event that an error message gave this name. Repeatable.",
    ),
)  # fmt: skip
kafka_source_options = option_group("kafka", KafkaOptions, _connection_options, _source_options)

CONNECTION_PARAMETERS = ("brokers", "kafka_property", "kafka_config", "broker_timeout")
SOURCE_PARAMETERS = ("topic", "group", "shard", "dead_letter_topic", "accept_loss")
