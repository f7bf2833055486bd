"""The options that publish snapshots, and paths that may be s3:// addresses."""

from dataclasses import dataclass
from typing import Any

import click

from ri_stream.cli.options.core import option, option_group
from ri_stream.cli.options.kafka import topic_name
from ri_stream.delivery.delivery import Delivery
from ri_stream.delivery.location import Location, parse_location
from ri_stream.sources.kafka.options import Kafka


class LocationType(click.ParamType[Location]):
    name = "location"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> Location:
        return parse_location(str(value))


LOCATION = LocationType()


@dataclass(frozen=True)
class PublishOptions:
    publish_topic: str | None
    publish_documents: str | None
    publish_to: Location | None
    keep_snapshots: int
    take_over: tuple[str, ...]

    def connect(self, kafka: Kafka) -> Delivery:
        delivery = Delivery(None, self.publish_to, self.keep_snapshots, self.take_over)
        return delivery.with_topics(self.publish_topic, self.publish_documents, kafka)


publish_options = option_group(
    "publish",
    PublishOptions,
    option(
        "--publish-topic",
        metavar="TOPIC",
        callback=topic_name,
        help="Keep this compacted topic equal to the newest snapshot's word vectors. It is created"
        " if missing.",
    ),
    option(
        "--publish-documents",
        metavar="TOPIC",
        callback=topic_name,
        help="Keep this compacted topic equal to the documents' vectors, by id. It is created if"
        " missing.",
    ),
    option(
        "--publish-to",
        type=LOCATION,
        metavar="URL",
        help="Copy each snapshot to s3://BUCKET/PREFIX or a directory, which `serve` can follow.",
    ),
    option(
        "--keep-snapshots",
        type=click.IntRange(1),
        default=Delivery.keep_snapshots,
        help="How many snapshots pruning keeps, besides pinned ones and one a day for a week.",
    ),
    option(
        "--take-over",
        multiple=True,
        metavar="NAME",
        help="Publish in place of the other index that an error message gave this name.",
    ),
)
