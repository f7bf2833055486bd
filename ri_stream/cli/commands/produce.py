"""`ri-stream produce`."""

import logging
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
import msgpack
import msgspec

from ri_stream.cli.options.core import command, json_option, option
from ri_stream.cli.options.kafka import kafka_connection_options, topic_name
from ri_stream.cli.options.source import read_options_group
from ri_stream.cli.output import print_json, progress_bar
from ri_stream.errors import RiStreamError, SourceError, UsageError
from ri_stream.sources.files.finding import format_of, is_pipe
from ri_stream.sources.files.samples import read_samples
from ri_stream.sources.kafka.options import Kafka
from ri_stream.sources.kafka.producer import TopicProducer
from ri_stream.sources.kafka.records import TIME_HEADER
from ri_stream.sources.options import FIELD_OPTIONS, PRODUCED_FORMATS, ReadOptions, resolve
from ri_stream.sources.records import BadRecord, Sample, checked_id
from ri_stream.text.tokens import FIELD_BREAK
from ri_stream.times import to_datetime

log = logging.getLogger(__name__)


@command("produce")
@click.argument("files", nargs=-1, type=click.Path(path_type=Path, allow_dash=True))
@kafka_connection_options
@option("-t", "--topic", required=True, callback=topic_name, help="The Kafka topic.")
@read_options_group("format", *FIELD_OPTIONS, "sample_per", "encoding", "json_as_text")
@option(
    "--create-topic", type=click.IntRange(1, 10_000), metavar="N",
    help="First create the topic, with N partitions, unless it exists.",
)  # fmt: skip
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
    config, deleted = kafka.config(), [_key(id) for id in tombstone]
    if not (files or tombstone or create_topic):
        raise UsageError("There is nothing to send.", "Name files, or give --tombstone ID.")
    format = read.get("format") or (format_of(files[0]) if files else None) or "text"
    fields = resolve("", read | {"format": None}, None, change=False)
    if format not in PRODUCED_FORMATS or (not read.get("format") and fields.text_field[1:]):
        format = "json"
    encode = _encoder(format, fields)

    def samples(path: Path) -> Iterator[list[Sample]]:
        return read_samples([path], _file_options(path, read), skip_bad=skip_bad_records)

    with progress_bar() as progress:
        # What was sent before a bad line would count twice when the corrected file is sent.
        checked = dict.fromkeys(path for path in files if not (is_pipe(path) or skip_bad_records))
        for path in checked:
            for _ in samples(path):
                progress("Checking", 0, None)
        producer = TopicProducer(config, topic, kafka.broker_timeout, create_topic)
        if create_topic and not producer.topic.created:
            log.info("%s already exists, with %d partitions.", topic, producer.topic.partitions)
        try:
            with producer:
                for path in files:
                    for some in samples(path):
                        _send(producer, some, encode)
                        if path not in checked:
                            producer.flush()  # so that the count is right if the next read fails
                        progress(f"Sent {producer.delivered:,} records", 0, None)
                # Producers differ in where they put a key, and partitions may have been added.
                for key in deleted:
                    for partition in range(producer.topic.partitions):
                        producer.send(key, None, partition=partition)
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
    else:
        hint = f" Read them with {_reading_options(format, fields)}." if files else ""
        click.echo(f"Sent {producer.delivered:,} records to {topic}.{hint}")


def _send(
    producer: TopicProducer, samples: list[Sample], encode: Callable[[Sample], bytes]
) -> None:
    for sample in samples:
        key = None if sample.id is None else sample.id.encode()
        if sample.text:
            # Never in Kafka's timestamp, by which the broker would expire an archive at once.
            headers = [] if sample.time is None else [(TIME_HEADER, _iso(sample.time).encode())]
            producer.send(key, encode(sample), headers)
        elif key:
            producer.send(key, None)


def _encoder(format: str, fields: ReadOptions) -> Callable[[Sample], bytes]:
    """A record holds the fields that the options name, so that a reader can name the same."""
    names = [name.removesuffix("?") for name in fields.text_field]
    if format == "text":
        if names[1:]:
            raise UsageError("The format text cannot hold several fields.", "Use --format json.")
        return lambda sample: sample.text or b""
    dump: Callable[[object], bytes] = msgspec.json.encode if format == "json" else msgpack.packb
    if len(names) == 1 and not (fields.time_field or fields.title_field or fields.link_field):
        return lambda sample: dump({names[0]: (sample.text or b"").decode()})

    def encode(sample: Sample) -> bytes:
        time = None if sample.time is None else _iso(sample.time)
        others = {fields.time_field: time, fields.title_field: sample.title}
        others[fields.link_field] = sample.link
        texts = map(bytes.decode, (sample.text or b"").split(FIELD_BREAK))
        record = {name: value for name, value in others.items() if name} | dict.fromkeys(names)
        return dump(record | dict(zip(names, texts, strict=False)))

    return encode


def _iso(time: int) -> str:
    return to_datetime(time).isoformat(timespec="milliseconds")


def _reading_options(format: str, fields: ReadOptions) -> str:
    words = ["--format", format]
    if format != "text":
        for name in fields.text_field if fields.text_field != ("text",) else ():
            words += ["--text-field", name]
        words += ["--title-field", fields.title_field] if fields.title_field else []
        words += ["--link-field", fields.link_field] if fields.link_field else []
    return " ".join(words + ["--id-from-key"] * bool(fields.id_field))


def _key(id: str) -> bytes:
    """A key that is not text has an id of hex digits."""
    if digits := re.fullmatch(r"hex:((?:[0-9a-f]{2})*)", id):
        return bytes.fromhex(digits[1])
    try:
        return checked_id(id).encode()
    except BadRecord as bad:
        raise UsageError(f"A tombstone cannot be sent: {bad.detail}.", "Correct the id.") from None


def _file_options(path: Path, read: dict[str, Any]) -> dict[str, Any]:
    """A file whose name says another format than the records' is converted."""
    named = None if is_pipe(path) else "folder" if path.is_dir() else format_of(path)
    if read.get("format") not in PRODUCED_FORMATS or named in (None, read["format"]):
        return read
    if named != "text":
        return {name: value for name, value in read.items() if name != "format"}
    # Plain text has no ids or times, so a file with those is JSON Lines under a text's name.
    has_fields = any(name in read for name in FIELD_OPTIONS if name != "text_field")
    return read if has_fields else read | {"format": "text", "text_field": ""}
