"""`produce`."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ri_stream.errors import InputError, RiStreamError, SourceError, UsageError
from ri_stream.progress import Progress, silent
from ri_stream.sources.file_errors import naming_unreadable_files
from ri_stream.sources.files.finding import format_of, is_pipe
from ri_stream.sources.files.samples import name_of, read_batches
from ri_stream.sources.kafka.options import Kafka
from ri_stream.sources.kafka.producer import TopicProducer
from ri_stream.sources.kafka.records import TIME_HEADER
from ri_stream.sources.options import FIELD_OPTIONS, PRODUCED_FORMATS, ReadOptions, resolve
from ri_stream.sources.records import BadRecord, Sample, checked_id
from ri_stream.sources.records.encoder import RecordEncoder, iso_time
from ri_stream.sources.records.sample import samples_of
from ri_stream.store.feeds import clashing_tables
from ri_stream.store.model import Batch, NamedTable

log = logging.getLogger(__name__)

# The options for reading that apply to the files that are sent.
READ_OPTIONS = (
    "format",
    *FIELD_OPTIONS,
    "id_from_text",
    "sample_per",
    "encoding",
    "json_as_text",
    "as_text",
)


@dataclass(frozen=True)
class Produced:
    topic: str
    records: int  # how many were delivered, with the tombstones
    format: str
    reading_options: list[str]  # the flags with which `ingest` and `run` read them


@naming_unreadable_files()
def produce(
    kafka: Kafka,
    *files: str | os.PathLike[str],
    create_topic: int | None = None,
    tombstone: str | Sequence[str] = (),
    skip_bad_records: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Produced:
    """Sends files to a Kafka topic, a record for each sample, as `ri-stream produce` does.

    Args:
        kafka: The cluster, and one topic.
        files: Files or folders. Each is checked whole before anything is sent.
        create_topic: First create the topic with this many partitions, unless it exists.
        tombstone: The ids of documents to delete.
        skip_bad_records: Leave out the records that cannot be read.
        options: The command's options that say how to read the files, as `id_field="id"`.

    Raises:
        RiStreamError: A file cannot be read, or the cluster did not take the records. The message
            says how many were delivered before that.

    >>> _ = Path("lines.txt").write_text("a bus needs fuel\\nthe bird eats seed\\n")
    >>> topic = ri_stream.Kafka(brokers, "lines")
    >>> ri_stream.produce(topic, "lines.txt", create_topic=1).records
    2
    """
    config = kafka.config()
    if len(kafka.topics) != 1:
        raise UsageError("Records are sent to one topic.", "Name exactly one.")
    topic = kafka.topics[0]
    unknown = options.keys() - set(READ_OPTIONS)
    if unknown:
        raise UsageError(f"There is no option {min(unknown)} for sending.", "See docs/commands.md.")
    deleted_ids = [tombstone] if isinstance(tombstone, str) else tombstone
    deleted_keys = [_key_of(id) for id in deleted_ids]
    if not (files or deleted_keys or create_topic):
        raise UsageError("There is nothing to send.", "Name files, or give --tombstone ID.")

    paths = [Path(file).expanduser() for file in files]
    read_options = resolve("", options | {"format": None}, None, change=False)
    format = _record_format(options.get("format"), paths, read_options)
    sender = _FileSender(paths, options, skip_bad_records, RecordEncoder(format, read_options))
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
    return Produced(topic, producer.delivered, format, sender.encoder.reading_options())


class _FileSender:
    def __init__(
        self, paths: Sequence[Path], read: dict[str, Any], skip_bad: bool, encoder: RecordEncoder
    ) -> None:
        self._paths = paths
        self._read = read
        self._skip_bad = skip_bad
        self._tables: set[NamedTable] = set()
        self.encoder = encoder

    def check(self, progress: Progress) -> None:
        """What was sent before a bad line would count twice when the corrected file is sent."""
        for path in dict.fromkeys(filter(self._is_checked_first, self._paths)):
            for _ in self._batches(path):
                progress("Checking", 0, None)

    def send(self, producer: TopicProducer, progress: Progress) -> None:
        for path in self._paths:
            may_fail = not self._is_checked_first(path)
            for batch in self._batches(path):
                for sample in samples_of(batch):
                    self._send_one(producer, sample)
                if may_fail:
                    producer.flush()  # so that the count is right if the next read fails
                progress(f"Sent {producer.delivered:,} records", 0, None)

    def _is_checked_first(self, path: Path) -> bool:
        return not (is_pipe(path) or self._skip_bad)

    def _batches(self, path: Path) -> Iterator[Batch]:
        for batch in read_batches(path, _file_options(path, self._read), self._skip_bad):
            self._require_plain_edits(path, batch)
            yield batch

    def _require_plain_edits(self, path: Path, batch: Batch) -> None:
        """A record does not say which table it is of, so its reader could not check these."""
        is_conditional = any(edit.is_truncation or edit.only_if_present for edit in batch.edits)
        self._tables |= batch.feed.tables
        if is_conditional or (batch.feed.unchanged_texts and self._read.get("where")):
            cause = "has a truncate or a partial update, which a plain record cannot express"
        elif clashing_tables(self._tables):
            cause = "has deletes by key alone among several tables, and --where picks none"
        else:
            return
        raise InputError(
            f"{name_of(path)} {cause}.",
            "Send its change events as they are, with kcat, say, or ingest the file.",
        )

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
