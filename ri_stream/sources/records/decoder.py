"""Turns a record into samples, as a source's options say."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from ri_stream.errors import UsageError
from ri_stream.sources.options import REGISTRY_FORMATS, ReadOptions, require_companions
from ri_stream.sources.records import connect, framed
from ri_stream.sources.records.bulk import BulkDecoder, Column
from ri_stream.sources.records.changes import ChangeReader
from ri_stream.sources.records.events import event_of
from ri_stream.sources.records.extractor import NO_ORIGIN, Extractor, Origin, Time
from ri_stream.sources.records.fields import MISSING, Field, ItemValues, dotted_names, unquoted
from ri_stream.sources.records.keys import KeyDecoder
from ri_stream.sources.records.plain_text import checked_text, refuse_fields
from ri_stream.sources.records.rejects import MAX_RECORD_BYTES, BadRecord, too_large
from ri_stream.sources.records.sample import Sample, Samples
from ri_stream.sources.records.spans import Spans
from ri_stream.sources.records.values import load_msgpack
from ri_stream.sums.settings import Settings

# The fields that all of a file's records have, as pairs of a name and a value.
SharedFields = tuple[tuple[str, str | None], ...]


class Decoder:
    """A record counts whole or not at all: if any of its samples is bad, BadRecord is raised."""

    def __init__(
        self, options: ReadOptions, settings: Settings, topic: str = "", shared: SharedFields = ()
    ) -> None:
        """`topic` tells a Schema Registry whose schemas are meant."""
        require_companions(options)
        self._options = options
        self._shared = dict(shared)
        self._records = Field(options.records) if options.records else None
        self._registry = framed.FramedDecoder(options, topic) if options.schema_registry else None
        self._load = self._loader()
        self._keys = KeyDecoder(options, self._registry)
        of_items = _with_names_in_items(options)
        self._text_field = of_items.text_field[0]
        self._extractor = Extractor(of_items, settings)
        self._changes = ChangeReader(of_items, self._extractor, self._keys)
        self._bulk = BulkDecoder(options, self._plain_text)

    def decode(
        self, value: bytes | None, key: bytes | None = None, time: Time = None
    ) -> list[Sample]:
        """A value of None is a tombstone. `time` serves where there is no --time-field."""
        if value is None:
            return [self._changes.tombstone(self._origin(key, time))]
        if len(value) > MAX_RECORD_BYTES:
            raise too_large()
        if self._options.format == "text":
            id = self.id_from_key(key) if self._options.id_from_key else None
            return [self._extractor.from_text(self._plain_text(value), id, time)]
        if not value or (self._options.format == "json" and _is_blank(value)):
            return [Sample(None, self.id_from_key(key))] if self._options.id_from_key else []
        # The value comes first. Once a registry has its schema, it has that of the key too.
        record = self._load(value)
        origin = self._origin(key, time)
        samples = self.from_fields(record, origin)
        if self._options.id_from_key:
            _require_one_document(samples, origin)
        return samples

    def decode_all(
        self, values: Spans | Sequence[bytes], times: list[int] | None = None
    ) -> Samples | None:
        """A fast path for records that each give one text. None if any record needs `decode`."""
        if self._shared:
            return None
        samples = self._bulk.decode(values)
        if samples and times:
            samples.times = times
        return self._with_ids_from_text(samples)

    def from_columns(self, texts: list[bytes], column: Column) -> Samples | None:
        """The same for records that are already parsed, whose texts are checked."""
        return self._with_ids_from_text(self._bulk.with_fields(texts, column))

    def from_fields(self, record: Any, origin: Origin = NO_ORIGIN) -> list[Sample]:
        """For a record that is already parsed, such as a row of a table."""
        if self._records is None:
            return self._from_record(record, origin)
        samples = []
        for item in _items_of(record, self._records):
            samples += self._from_record(item, origin)
        return samples

    def id_from_key(self, key: bytes | None) -> str:
        if key is None:
            raise _no_key()
        return self._keys.id_of(key)

    def field_names(self, value: bytes) -> list[str]:
        """The dotted names of a record's fields."""
        record = self._load(value)
        if connect.has_envelope(record):
            record = {"payload": record["payload"]}
        return list(dotted_names(record))

    def _with_ids_from_text(self, samples: Samples | None) -> Samples | None:
        if samples and self._options.id_from_text:
            samples.take_ids_from_text()
        return samples

    def _from_record(self, record: Any, origin: Origin) -> list[Sample]:
        if type(record) is str:
            record = unquoted(record)
        if type(record) is not dict:
            return [self._extractor.from_bare_value(record, origin)]
        outer = None
        if connect.has_envelope(record):
            outer = record
            record = unquoted(outer["payload"])
            if record is None:
                return [self._changes.tombstone(origin)]
        if type(record) is dict:
            event = event_of(record, outer, self._text_field)
            if event:
                event.shared = self._shared
                return self._changes.samples(event, origin)
        scopes = [record]
        if self._shared:
            scopes.append(self._shared)
        if outer:
            scopes.append(outer)
        return self._extractor.samples(scopes, origin)

    def _origin(self, key: bytes | None, time: Time) -> Origin:
        if key is None and time is None:
            return NO_ORIGIN
        has_id = self._options.id_from_key and key is not None
        return Origin(key, self.id_from_key(key) if has_id else None, time)

    def _loader(self) -> Callable[[bytes], Any]:
        format = self._options.format
        if format == "msgpack":
            return load_msgpack
        if format not in REGISTRY_FORMATS:
            return connect.EnvelopeLoader(framed.load_json_with_any_header).load
        if not self._registry:
            raise UsageError(
                f"The format {format} needs the schemas that its records were written with.",
                "Give --schema-registry URL.",
            )
        framed.reader_class(format)  # A missing extra is named before anything is read.
        return self._registry.load

    def _plain_text(self, value: bytes) -> bytes | None:
        text = checked_text(value)
        if text and not (self._options.json_as_text or self._options.as_text):
            refuse_fields(text)
        return text


def _with_names_in_items(options: ReadOptions) -> ReadOptions:
    """With --records messages, a field may be named `text` or `messages.text`."""
    if not options.records:
        return options
    changed: dict[str, Any] = {}
    prefix = f"{options.records}."
    for name in ("id_field", "time_field", "title_field", "link_field"):
        changed[name] = (getattr(options, name) or "").removeprefix(prefix) or None
    for name in ("text_field", "keep_field", "where"):
        changed[name] = tuple(each.removeprefix(prefix) for each in getattr(options, name))
    return dataclasses.replace(options, **changed)


def _items_of(record: Any, field: Field) -> list[Any]:
    scopes = [record["payload"], record] if connect.has_envelope(record) else [record]
    found = field.find(scopes)
    lists = found if type(found) is ItemValues else [found]
    items = []
    for each in map(unquoted, lists):
        if each is MISSING or not (each is None or type(each) is list):
            raise BadRecord("missing_field", f"it has no list {field.name}")
        items += each or []
    return items


def _require_one_document(samples: list[Sample], origin: Origin) -> None:
    """A key names one document. A truncate has no key, and a filtered record needs none."""
    if origin.id is None:
        if not all(sample.filtered or sample.truncates for sample in samples):
            raise _no_key()
    elif len(samples) > 1:
        raise BadRecord("bad_id", "it holds several records under one key (use --id-field)")


def _no_key() -> BadRecord:
    return BadRecord("bad_id", "it has no key to take the id from")


def _is_blank(value: bytes) -> bool:
    return value[0] not in b"{\0" and checked_text(value) is None
