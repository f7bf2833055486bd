"""`ri-stream produce`."""

import dataclasses
import shlex
from pathlib import Path
from typing import Any

import click

from ri_stream.cli.options.core import (
    command,
    dataclass_options,
    given,
    json_option,
    option,
    option_group,
)
from ri_stream.cli.options.kafka import kafka_connection_options, topic_name
from ri_stream.cli.output import print_json, progress_bar
from ri_stream.library.producing import READ_OPTIONS, produce
from ri_stream.sources.kafka.options import Kafka
from ri_stream.sources.options import ReadOptions


@command("produce")
@click.argument("files", nargs=-1, type=click.Path(path_type=Path, allow_dash=True))
@kafka_connection_options
@option("-t", "--topic", required=True, callback=topic_name, help="The Kafka topic.")
@option_group("read", given, dataclass_options(ReadOptions, *READ_OPTIONS))
@option(
    "--create-topic",
    type=click.IntRange(1, 10_000),
    metavar="N",
    help="First create the topic, with N partitions, unless it exists.",
)
@option("--tombstone", multiple=True, metavar="ID", help="Delete this document. Repeatable.")
@option("--skip-bad-records", is_flag=True, help="Leave out lines that cannot be read.")
@json_option
def main(
    files: tuple[Path, ...],
    kafka: Kafka,
    topic: str,
    read: dict[str, Any],
    create_topic: int | None,
    tombstone: tuple[str, ...],
    skip_bad_records: bool,
    as_json: bool,
) -> None:
    """Send files to a Kafka topic, a record for each sample.

    FILES are files, folders, or - for standard input. --format is that of the records, and of
    the files where their names do not say. --id-field sets the key, and --time-field a header.
    """
    with progress_bar() as progress:
        sent = produce(
            dataclasses.replace(kafka, topic=topic),
            *files,
            create_topic=create_topic,
            tombstone=tombstone,
            skip_bad_records=skip_bad_records,
            progress=progress,
            **read,
        )
    if as_json:
        print_json({"topic": topic, "records": sent.records, "format": sent.format})
        return
    message = f"Sent {sent.records:,} records to {topic}."
    if files:
        message += f" Read them with {shlex.join(sent.reading_options)}."
    click.echo(message)
