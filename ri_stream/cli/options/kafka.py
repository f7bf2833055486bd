"""The options that name a topic and say how to read it."""

import re
from typing import Any

import click

from ri_stream.cli.options.core import PATH, Decorator, Duration, option, option_group, together
from ri_stream.sources.kafka.options import Kafka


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

kafka_connection_options = option_group("kafka", Kafka, _connection_options)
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
kafka_source_options = option_group("kafka", Kafka, _connection_options, _source_options)

CONNECTION_PARAMETERS = ("brokers", "kafka_property", "kafka_config", "broker_timeout")
SOURCE_PARAMETERS = ("topic", "group", "shard", "dead_letter_topic", "accept_loss")
