"""Sends alerts to a Kafka topic, with the story's id as the key."""

import json
from dataclasses import dataclass, field

from ri_stream.delivery.alerts.message import Alert
from ri_stream.errors import DeliveryError, SourceError
from ri_stream.sources.kafka.config import ClientConfig
from ri_stream.sources.kafka.producer import TopicProducer

# The alerts are few, and one partition keeps them in order.
PARTITIONS = 1


@dataclass(frozen=True)
class AlertTopic:
    name: str
    config: ClientConfig = field(repr=False)
    timeout: float
    kind = "topic"

    def send(self, alert: Alert) -> None:
        """Each alert has a new connection, since hours may pass between two."""
        try:
            with TopicProducer(self.config, self.name, self.timeout, PARTITIONS) as producer:
                producer.send(alert["id"].encode(), json.dumps(alert).encode())
        except SourceError as error:
            raise DeliveryError(str(error)) from None
