"""Where alerts go, and for which segments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ri_stream.delivery.alerts.message import AlertDestination
from ri_stream.delivery.alerts.webhook import Webhook
from ri_stream.errors import UsageError
from ri_stream.sources.kafka.options import Kafka

DESTINATION_KINDS = ("topic", "webhook")


@dataclass(frozen=True)
class AlertOptions:
    destinations: tuple[AlertDestination, ...] = ()
    fields: tuple[str, ...] = ()  # each of their values is a segment

    @classmethod
    def of(
        cls,
        topic: str | None,
        webhook: str | None,
        fields: Sequence[str],
        kafka: Kafka,
        published: Sequence[str | None],
    ) -> Self:
        """`published` are the other topics that the daemon writes."""
        destinations: list[AlertDestination] = []
        if topic:
            if topic in (*kafka.topics, kafka.dead_letter_topic, *published):
                raise UsageError(
                    f"The topic {topic} has another use, so it cannot take the alerts.",
                    "Give --alert-topic a topic of its own.",
                )
            from ri_stream.delivery.alerts.topic import AlertTopic  # it loads the Kafka client

            destinations.append(AlertTopic(topic, kafka.config(), kafka.broker_timeout))
        if webhook is not None:
            destinations.append(Webhook.parse(webhook))
        distinct_fields = dict.fromkeys(name.strip() for name in fields)
        return cls(tuple(destinations), tuple(distinct_fields))

    def __post_init__(self) -> None:
        if self.fields and not self.destinations:
            raise UsageError(
                "--alert-by alone sends no alerts.", "Add --alert-topic or --alert-webhook."
            )

    def __bool__(self) -> bool:
        return bool(self.destinations)

    @property
    def kinds(self) -> list[str]:
        return [destination.kind for destination in self.destinations]
