"""The options that send an alert for each new story."""

from dataclasses import dataclass, field

from ri_stream.cli.options.core import Line, option, option_group
from ri_stream.cli.options.kafka import topic_name
from ri_stream.daemon.alerts.options import AlertOptions
from ri_stream.sources.kafka.options import Kafka


@dataclass(frozen=True)
class AlertFlags:
    alert_topic: str | None
    alert_webhook: str | None = field(repr=False)
    alert_by: tuple[str, ...]

    def connect(self, kafka: Kafka, *published: str | None) -> AlertOptions:
        """`published` are the other topics that the daemon writes."""
        return AlertOptions.of(
            self.alert_topic, self.alert_webhook, self.alert_by, kafka, published
        )


alert_options = option_group(
    "alerts",
    AlertFlags,
    option(
        "--alert-topic",
        metavar="TOPIC",
        callback=topic_name,
        help="Send a message for each new story to this topic. It is created if missing.",
    ),
    option(
        "--alert-webhook",
        metavar="URL",
        help="Post a message for each new story here. It suits Slack. Best given as a variable.",
    ),
    option(
        "--alert-by",
        type=Line(),
        multiple=True,
        metavar="FIELD",
        help="Also alert for the stories within each value of this kept field. May be repeated.",
    ),
)
