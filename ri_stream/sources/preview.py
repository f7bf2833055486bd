"""A dry run: what a source's first records would give. It writes nothing."""

import contextlib
import dataclasses
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ri_stream.errors import InputError, UsageError
from ri_stream.sources.file_errors import naming_unreadable_files
from ri_stream.sources.files.finding import FoundFile, is_pipe
from ri_stream.sources.files.formats import mail, parquet, table_header
from ri_stream.sources.files.layouts import Ending, split_blocks
from ri_stream.sources.files.open_file import OpenFile
from ri_stream.sources.files.reader import FileReader, with_format
from ri_stream.sources.files.samples import files_in, name_of, opened
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records import BadRecord, Decoder, PartitionDecoder, Sample, too_large
from ri_stream.sources.s3.paths import SourcePath
from ri_stream.sums.settings import Settings

if TYPE_CHECKING:
    from ri_stream.sources.kafka.topics import TopicRecord

# A filter that passes nothing must not read the whole source.
MAX_RECORDS = 100_000
# Fields are looked for in more records than are shown, since a stream may mix several kinds.
SAMPLED_RECORDS = 200
MAX_FIELDS = 200
# The format in which to look for a record's fields. Text may be JSON by mistake.
_FORMAT_FOR_FIELDS = {"text": "json", "json": "json", "msgpack": "msgpack"}
_MSGPACK_MAP_STARTS = frozenset((*range(0x80, 0x90), 0xDE, 0xDF))


@dataclass
class Preview:
    """Collects the first records that are neither blank nor filtered."""

    wanted: int
    records: list[tuple[str, Sample | BadRecord]] = field(default_factory=list)  # with their places
    # These two are sets that keep the order in which their members were found.
    fields: dict[str, None] = field(default_factory=dict)
    formats: dict[str, None] = field(default_factory=dict)
    seen: int = 0
    filtered: int = 0
    problem: str = ""  # why no more could be read

    @property
    def has_enough(self) -> bool:
        return len(self.records) >= self.wanted or self.seen >= MAX_RECORDS

    def add(self, place: str, decode: Callable[[], list[Sample]]) -> None:
        try:
            samples = decode()
        except BadRecord as bad:
            self.seen += 1
            self.records.append((place, bad))
            return
        if not samples:
            self.seen += 1
        for sample in samples:
            if self.has_enough:
                break
            self.seen += 1
            if sample.filtered:
                self.filtered += 1
            elif not sample.is_blank:
                self.records.append((place, sample))

    def add_fields(self, names: Iterable[str]) -> None:
        for name in names:
            if len(self.fields) < MAX_FIELDS:
                self.fields[name] = None

    def add_fields_of(self, values: Iterable[bytes | None], decoder: Decoder) -> None:
        for value in itertools.islice(filter(None, values), SAMPLED_RECORDS):
            with contextlib.suppress(BadRecord):
                self.add_fields(decoder.field_names(value))


@naming_unreadable_files()
def preview_files(
    paths: Iterable[SourcePath], options: ReadOptions, settings: Settings, wanted: int
) -> Preview:
    preview = Preview(wanted)
    for path in files_in(list(paths), options):
        try:
            _add_file(preview, path, options, settings)
        except InputError as error:
            if not (preview.fields or preview.records):
                raise
            preview.problem = str(error)
        if preview.has_enough or preview.problem:
            break
    return preview


def _add_file(preview: Preview, path: SourcePath, options: ReadOptions, settings: Settings) -> None:
    name = name_of(path)
    options = with_format(name, options)
    preview.formats[str(options.format)] = None
    if settings.period and not options.time_field:
        preview.problem = "The index has periods, so each record needs a --time-field."
        settings = dataclasses.replace(settings, period=None)
    # The fields come first, since they help most when the options are wrong.
    if options.format == "parquet" and not is_pipe(path):
        with OpenFile(FoundFile.at(name)) as file:
            preview.add_fields(parquet.column_names(name, file.stream()))
    elif options.format == "mail":
        preview.add_fields(["text", *mail.HEADERS])
    with opened(path, options, settings, "skip") as (reader, chunks):
        head = next(chunks, b"")
        if options.format in ("csv", "tsv"):
            preview.add_fields(table_header.column_names(name, options, head))
        _add_records(preview, reader, itertools.chain([head], chunks))


def _add_records(preview: Preview, reader: FileReader, chunks: Iterator[bytes]) -> None:
    format = _FORMAT_FOR_FIELDS.get(str(reader.options.format))
    field_finder = Decoder(ReadOptions(format), reader.settings) if format else None
    layout = reader.layout()
    line = 1
    try:
        for block in split_blocks(chunks, layout, Ending.FINAL):
            if block.part:
                raise too_large()
            if field_finder:
                preview.add_fields_of(block.records, field_finder)
            for record in block.records:
                place = f"{reader.name}, {reader.unit} {line}"
                preview.add(place, functools.partial(layout.decode, record))
                line += layout.count([record])
                if preview.has_enough:
                    return
    except BadRecord as bad:
        preview.records.append((f"{reader.name}, {reader.unit} {line}", bad))


def preview_topic(
    records: Iterator["TopicRecord"], options: ReadOptions, settings: Settings, wanted: int
) -> Preview:
    """Without a format, it takes the one that the first value seems to have."""
    preview = Preview(wanted)
    first = list(itertools.islice(records, SAMPLED_RECORDS))
    values = [record.value for record in first if record.value]
    if options.format is None:
        format = _likely_format(values[0] if values else b"", options)
        options = dataclasses.replace(options, format=format)
    preview.formats[str(options.format)] = None
    decoder = Decoder(options, settings, topic=first[0].topic if first else "")
    preview.add_fields_of(values, decoder)
    partitions: dict[int, PartitionDecoder] = defaultdict(lambda: PartitionDecoder(decoder))
    for record in itertools.chain(first, records):
        place = f"{record.topic}, partition {record.partition}, offset {record.offset}"
        decode = partitions[record.partition].decode
        preview.add(place, functools.partial(decode, record.value, record.key, record.time))
        if preview.has_enough:
            break
    return preview


def _likely_format(value: bytes, options: ReadOptions) -> str:
    if value.startswith(b"\0") and not value[5:].startswith(b"{"):
        raise UsageError(
            "The records have a Schema Registry's header.",
            "Give --schema-registry URL, and --format avro or protobuf.",
        )
    if value and value[0] in _MSGPACK_MAP_STARTS:
        return "msgpack"
    names_fields = options.fields != ReadOptions().fields or options.records
    if names_fields or value.lstrip().startswith((b"{", b"\0")):
        return "json"
    return "text"
