"""A dry run: what a source's first records would give. It writes nothing."""

import contextlib
import dataclasses
import io
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ri_stream.errors import InputError, UsageError
from ri_stream.sources.files import parquet, tables
from ri_stream.sources.files.layouts import Ending, split_blocks
from ri_stream.sources.files.reader import with_format
from ri_stream.sources.files.samples import files_in, name_of, opened
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records import BadRecord, Decoder, Sample, too_large
from ri_stream.sums.settings import Settings

if TYPE_CHECKING:
    from ri_stream.sources.kafka.topics import TopicRecord

# A filter that passes nothing must not read the whole source.
MAX_RECORDS = 100_000
# Fields are looked for in more records than are shown, since a stream may mix several kinds.
SAMPLED_RECORDS, MAX_FIELDS = 200, 200


@dataclass
class Preview:
    """Collects the first records that are neither blank nor filtered."""

    wanted: int
    records: list[tuple[str, Sample | BadRecord]] = field(default_factory=list)  # with their places
    fields: dict[str, None] = field(default_factory=dict)  # in the order in which they were found
    formats: dict[str, None] = field(default_factory=dict)
    filtered: int = 0
    problem: str = ""  # why no more could be read
    seen: int = 0

    @property
    def is_full(self) -> bool:
        return len(self.records) >= self.wanted or self.seen >= MAX_RECORDS or bool(self.problem)

    def add(self, place: str, decode: Callable[[], Sample]) -> None:
        self.seen += 1
        try:
            sample = decode()
        except BadRecord as bad:
            self.records.append((place, bad))
            return
        self.filtered += sample.filtered
        if not sample.filtered and (sample.text or sample.id):
            self.records.append((place, sample))

    def add_fields(self, names: Iterable[str]) -> None:
        room = MAX_FIELDS - len(self.fields)
        self.fields |= dict.fromkeys([name for name in names if name not in self.fields][:room])

    def add_fields_of(self, values: Iterable[bytes | None], decoder: Decoder) -> None:
        for value in itertools.islice(filter(None, values), SAMPLED_RECORDS):
            with contextlib.suppress(BadRecord):
                self.add_fields(decoder.field_names(value))


def preview_files(
    paths: Iterable[Path], options: ReadOptions, settings: Settings, wanted: int
) -> Preview:
    preview = Preview(wanted)
    for path in files_in(list(paths), options):
        try:
            _add_file(preview, path, options, settings)
        except InputError as error:
            if not (preview.fields or preview.records):
                raise
            preview.problem = str(error)
        if preview.is_full:
            break
    return preview


def _add_file(preview: Preview, path: Path, options: ReadOptions, settings: Settings) -> None:
    name = name_of(path)
    options = with_format(name, options)
    preview.formats[str(options.format)] = None
    if settings.period and not options.time_field:
        preview.problem = "The index has periods, so each record needs a --time-field."
        settings = dataclasses.replace(settings, period=None)
    if options.format == "parquet":
        with io.FileIO(path) as file:
            preview.add_fields(parquet.column_names(name, io.BufferedReader(file)))
    with opened(path, options, settings, "skip") as (reader, chunks):
        head = next(chunks, b"")
        if options.format in ("csv", "tsv"):
            preview.add_fields(tables.column_names(name, options, head))
        # Text is looked at as JSON, which it may be by mistake.
        format = {"text": "json", "json": "json", "msgpack": "msgpack"}.get(str(options.format))
        for_fields = Decoder(ReadOptions(format), settings) if format else None
        layout, line = reader.layout(), 1
        try:
            for block in split_blocks(itertools.chain([head], chunks), layout, Ending.FINAL):
                if block.part:
                    raise too_large()
                if for_fields:
                    preview.add_fields_of(block.records, for_fields)
                for record in block.records:
                    preview.add(f"{name}, {reader.unit} {line}", partial(layout.decode, record))
                    line += layout.count([record])
                    if len(preview.records) >= preview.wanted or preview.seen >= MAX_RECORDS:
                        return
        except BadRecord as bad:
            preview.records.append((f"{name}, {reader.unit} {line}", bad))


def preview_topic(
    records: Iterator["TopicRecord"], options: ReadOptions, settings: Settings, wanted: int
) -> Preview:
    """Without a format, it takes the one that the first value seems to have."""
    preview = Preview(wanted)
    first = list(itertools.islice(records, SAMPLED_RECORDS))
    if options.format is None:
        value = next((record.value for record in first if record.value), b"")
        options = dataclasses.replace(options, format=_likely_format(value, options))
    preview.formats[str(options.format)] = None
    decoder = Decoder(options, settings)
    preview.add_fields_of((record.value for record in first), decoder)
    for record in itertools.chain(first, records):
        place = f"{record.topic}, partition {record.partition}, offset {record.offset}"
        preview.add(place, partial(decoder.decode, record.value, record.key, record.time))
        if preview.is_full:
            break
    return preview


def _likely_format(value: bytes, options: ReadOptions) -> str:
    if value.startswith(b"\0") and not value[5:].startswith(b"{"):
        raise UsageError(
            "The records have a Schema Registry's header.",
            "Give --schema-registry URL, and --format avro or protobuf.",
        )
    if value[:1] in (b"\xde", b"\xdf", *(bytes([byte]) for byte in range(0x80, 0x90))):
        return "msgpack"
    has_fields = options.fields != ReadOptions().fields
    return "json" if has_fields or value.lstrip().startswith((b"{", b"\0")) else "text"
