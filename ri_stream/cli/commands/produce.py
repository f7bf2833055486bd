"""`ri-stream produce`."""

import logging
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from ri_stream.cli.options.core import command, json_option, option
from ri_stream.cli.options.kafka import kafka_connection_options, topic_name
from ri_stream.cli.options.source import read_options_group
from ri_stream.cli.output import print_json, progress_bar
from ri_stream.errors import InputError, RiStreamError, SourceError, UsageError
from ri_stream.progress import Progress
from ri_stream.sources.files.finding import format_of, is_pipe
from ri_stream.sources.files.samples import name_of, read_samples
from ri_stream.sources.kafka.options import Kafka
from ri_stream.sources.kafka.producer import TopicProducer
from ri_stream.sources.kafka.records import TIME_HEADER
from ri_stream.sources.options import FIELD_OPTIONS, PRODUCED_FORMATS, ReadOptions, resolve
from ri_stream.sources.records import BadRecord, Sample, checked_id
from ri_stream.sources.records.encoder import RecordEncoder, iso_time

log = logging.getLogger(__name__)


@command("produce")
@click.argument("files", nargs=-1, type=click.Path(path_type=Path, allow_dash=True))
@kafka_connection_options
@option("-t", "--topic", required=True, callback=topic_name, help="The Kafka topic.")
@read_options_group(
    "format", *FIELD_OPTIONS, "id_from_text", "sample_per", "encoding", "json_as_text", "as_text"
)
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
    config = kafka.config()
    deleted_keys = [_key_of(id) for id in tombstone]
    if not (files or tombstone or create_topic):
        raise UsageError("There is nothing to send.", "Name files, or give --tombstone ID.")
    options = resolve("", read | {"format": None}, None, change=False)
    format = _record_format(read.get("format"), files, options)
    sender = _FileSender(files, read, skip_bad_records, RecordEncoder(format, options))
    with progress_bar() as progress:
        sender.check(progress)
        producer = TopicProducer(config, topic, kafka.broker_timeout, create_topic)
        if create_topic and not producer.topic.created:
            log.info("%s already exists, with %d partitions.", topic, producer.topic.partitions)
        try:
            with producer:
                sender.send(producer, progress)
                _send_tombstones(producer, deleted_keys)
        except RiStreamError as error:
            if not producer.delivered:
                raise
            raise SourceError(
                str(error),
                f"At least {producer.delivered:,} records were delivered. Unless they have ids,"
                " they count twice if they are sent again.",
            ) from None
    if as_json:
        print_json({"topic": topic, "records": producer.delivered, "format": format})
        return
    message = f"Sent {producer.delivered:,} records to {topic}."
    if files:
        message += f" Read them with {shlex.join(sender.encoder.reading_options())}."
    click.echo(message)


class _FileSender:
    def __init__(
        self, paths: Sequence[Path], read: dict[str, Any], skip_bad: bool, encoder: RecordEncoder
    ) -> None:
        self._paths = paths
        self._read = read
        self._skip_bad = skip_bad
        self.encoder = encoder

    def check(self, progress: Progress) -> None:
        """What was sent before a bad line would count twice when the corrected file is sent."""
        for path in dict.fromkeys(filter(self._is_checked_first, self._paths)):
            for _ in self._samples(path):
                progress("Checking", 0, None)

    def send(self, producer: TopicProducer, progress: Progress) -> None:
        for path in self._paths:
            may_fail = not self._is_checked_first(path)
            for samples in self._samples(path):
                for sample in samples:
                    self._send_one(producer, sample)
                if may_fail:
                    producer.flush()  # so that the count is right if the next read fails
                progress(f"Sent {producer.delivered:,} records", 0, None)

    def _is_checked_first(self, path: Path) -> bool:
        return not (is_pipe(path) or self._skip_bad)

    def _samples(self, path: Path) -> Iterator[list[Sample]]:
        given = _file_options(path, self._read)
        for samples in read_samples([path], given, skip_bad=self._skip_bad):
            if any(sample.truncates or sample.only_if_present for sample in samples):
                raise InputError(
                    f"{name_of(path)} has a truncate or a partial update, which a plain record"
                    " cannot express.",
                    "Send its change events as they are, with kcat, say, or ingest the file.",
                )
            yield samples

    def _send_one(self, producer: TopicProducer, sample: Sample) -> None:
        key = None if sample.id is None else sample.id.encode()
        if sample.text:
            # The time goes in a header, since the broker would expire an archive at once by
            # Kafka's own timestamp.
            headers = [] if sample.time is None else [(TIME_HEADER, iso_time(sample.time).encode())]
            producer.send(key, self.encoder.encode(sample), headers)
        elif key:
            producer.send(key, None)


def _send_tombstones(producer: TopicProducer, keys: list[bytes]) -> None:
    """To every partition, since producers differ in where they put a key."""
    for key in keys:
        for partition in range(producer.topic.partitions):
            producer.send(key, None, partition=partition)


def _record_format(given: str | None, files: Sequence[Path], options: ReadOptions) -> str:
    """The given format, or else the first file's. JSON stands in for one that cannot serve."""
    format = given
    if format is None and len(options.text_field) > 1:
        return "json"
    if format is None and files:
        format = format_of(files[0])
    if format is None:
        return "text"
    return format if format in PRODUCED_FORMATS else "json"


def _key_of(id: str) -> bytes:
    """A key that is not text has an id of hex digits."""
    digits = re.fullmatch(r"hex:((?:[0-9a-f]{2})*)", id)
    if digits:
        return bytes.fromhex(digits[1])
    try:
        return checked_id(id).encode()
    except BadRecord as bad:
        raise UsageError(f"A tombstone cannot be sent: {bad.detail}.", "Correct the id.") from None


def _file_options(path: Path, read: dict[str, Any]) -> dict[str, Any]:
    """How to read a file. One whose name says another format than the records' is converted."""
    if read.get("format") not in PRODUCED_FORMATS or is_pipe(path):
        return read
    by_name = {name: value for name, value in read.items() if name != "format"}
    if path.is_dir():
        return by_name
    named = format_of(path)
    if named in (None, read["format"]):
        return read
    if named != "text":
        return by_name
    # Plain text has no ids or times, so a file with those is JSON Lines under a text's name.
    if any(name in read for name in FIELD_OPTIONS if name != "text_field"):
        return read
    return read | {"format": "text", "text_field": ""}
