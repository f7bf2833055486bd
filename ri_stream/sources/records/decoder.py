"""Turns a record into a sample, as a source's options say."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from ri_stream.errors import UsageError
from ri_stream.sources.options import REGISTRY_FORMATS, ReadOptions
from ri_stream.sources.records import changes, framed
from ri_stream.sources.records.extractor import Extractor, Time
from ri_stream.sources.records.fields import MISSING, Field, dotted_names, unquoted
from ri_stream.sources.records.ids import checked_id, id_of_key, id_of_payload
from ri_stream.sources.records.json_fields import END, QUOTE, find_fields
from ri_stream.sources.records.rejects import (
    MAX_CONTAINERS,
    MAX_RECORD_BYTES,
    BadRecord,
    too_large,
)
from ri_stream.sources.records.sample import Sample, Samples, deletion
from ri_stream.sources.records.spans import Spans
from ri_stream.sources.records.utf8 import are_text
from ri_stream.sources.records.values import (
    check_depth,
    checked_text,
    load_json,
    load_msgpack,
    looks_like_json,
    parse_json,
)
from ri_stream.sums.settings import Settings
from ri_stream.times import BadTime, parse_times

# A text that begins with one of these bytes is neither blank, nor JSON, nor Debezium's placeholder.
PLAIN_STARTS = {*range(0x21, 0x7F), *range(0xC3, 0xE1), *range(0xE4, 0xEF)} - set(b'{"_')
IS_PLAIN_START = np.array([byte in PLAIN_STARTS for byte in range(256)])


class Decoder:
    def __init__(self, options: ReadOptions, settings: Settings) -> None:
        self._options = options
        self._extractor = Extractor(options, settings)
        self._registry = framed.FramedDecoder(options) if options.schema_registry else None
        self._load = self._loader()
        has_more = (
            options.text_field[1:] or options.title_field or options.link_field or options.where
        )
        may_be_event = changes.MARKER_KEYS.intersection(options.fields)
        self._is_simple_json = options.format == "json" and not (has_more or may_be_event)

    def decode(self, value: bytes | None, key: bytes | None = None, time: Time = None) -> Sample:
        """A value of None is a tombstone. `time` serves where there is no --time-field."""
        if not self._options.id_from_key:
            return self._decode(value, None, key, time)
        if key is not None:
            return self._decode(value, self.id_from_key(key), key, time)
        # A truncate event has no key, and a record that is filtered out needs none.
        if (sample := self._decode(value, None, None, time)).filtered:
            return sample
        raise _no_key()

    def _decode(self, value: bytes | None, id: str | None, key: bytes | None, time: Time) -> Sample:
        if value is None:
            return deletion(id or self._id_in_key(key))
        try:
            if len(value) > MAX_RECORD_BYTES:
                raise too_large()
            if self._options.format == "text":
                return self._extractor.from_text(self._plain_text(value), id, time)
            if not value or (self._options.format == "json" and _is_blank(value)):
                return Sample(None, id)
            sample = self._extractor.from_record(self._load(value), id, time)
            return deletion(self._id_in_key(key)) if sample.skipped_tombstone else sample
        except BadRecord as bad:
            # Without the row's text, a replay would lose more than this update.
            bad.id = None if bad.reason == "unavailable_value" else bad.id or id
            raise

    def from_fields(self, record: Mapping[str, object] | str | list[Any]) -> Sample:
        """For a row of a table, or an element of a JSON array."""
        check_depth([record])
        return self._extractor.from_record(record, None, None)

    def decode_all(self, values: Spans | Sequence[bytes]) -> Samples | None:
        """A fast path for text and for JSON's outer fields. None if any record needs `decode`."""
        if not (self._options.format == "text" or self._is_simple_json):
            return None
        records = values if isinstance(values, Spans) else Spans.joining(values)
        # Normalisation cannot take a record of this size past the limit.
        if not records.sizes.all() or records.sizes.max(initial=0) > MAX_CONTAINERS:
            return None
        try:
            if self._is_simple_json:
                return self._all_json(records)
            texts = records.to_list() if isinstance(values, Spans) else list(values)
            unsure = np.flatnonzero(~IS_PLAIN_START[records.data[records.starts]]).tolist()
            is_plain = are_text(records) and all(self._plain_text(texts[at]) for at in unsure)
        except (msgspec.DecodeError, UnicodeDecodeError, BadRecord, BadTime):
            return None
        return Samples(texts, [], []) if is_plain else None

    def _all_json(self, records: Spans) -> Samples | None:
        options, data, names = self._options, records.data, self._options.fields
        found = find_fields(records, [*names, *changes.MARKER_KEYS])
        if found is None:
            return None
        starts, ends, is_verbatim = found[0].T
        has_fields = found[: len(names), :, END].all() and not found[len(names) :].any()
        if not has_fields or (data[starts] != QUOTE).any():
            return None
        texts = Spans(data, starts + 1, ends - 1).to_list()
        for at in np.flatnonzero(is_verbatim * IS_PLAIN_START[data[starts + 1]] == 0).tolist():
            text = parse_json(b'"%b"' % texts[at])
            if not text or text.isspace() or text == changes.UNAVAILABLE:
                return None
            texts[at] = text.encode()

        def column(name: str | None) -> Any:
            values = Spans.of(data, found[names.index(name), :, :2]).to_list() if name else []
            return parse_json(b"[%b]" % b",".join(values))

        ids = list(map(checked_id, column(options.id_field)))
        return Samples(texts, ids, parse_times(column(options.time_field)))

    def id_from_key(self, key: bytes | None) -> str:
        if key is None:
            raise _no_key()
        if self._options.key_ids == "raw":
            return checked_id(key)
        payload = self._key_payload(key)
        return id_of_key(key) if payload is MISSING else id_of_payload(payload)

    def field_names(self, value: bytes) -> list[str]:
        """The dotted names of a record's fields."""
        record = self._load(value)
        if changes.has_envelope(record):
            record = {"payload": record["payload"]}
        return list(dotted_names(record))

    def _loader(self) -> Callable[[bytes], Any]:
        format = self._options.format
        if format not in REGISTRY_FORMATS:
            return load_msgpack if format == "msgpack" else self._load_json
        if not self._registry:
            raise UsageError(
                f"The format {format} needs the schemas that its records were written with.",
                "Give --schema-registry URL.",
            )
        framed.reader_factory(format)  # a missing extra is named before anything is read
        return self._registry.load

    def _load_json(self, value: bytes) -> Any:
        if not framed.schema_id(value):
            return load_json(value)
        try:
            return load_json(value[framed.HEADER_BYTES :])
        except BadRecord as bad:
            if bad.reason not in ("json", "encoding"):
                raise
            detail = "it has a Schema Registry's header but no JSON (try --format avro)"
            raise BadRecord("json", detail) from None

    def _key_payload(self, key: bytes) -> Any:
        """What a key holds in a registry's frame or in Connect's envelope. Else MISSING."""
        with contextlib.suppress(BadRecord):
            if framed.schema_id(key) and self._registry:
                return self._registry.load(key)
            if framed.schema_id(key) and key[framed.HEADER_BYTES :].startswith((b"{", b'"')):
                return load_json(key[framed.HEADER_BYTES :])
            if key.startswith(b"{") and b'"payload"' in key:
                record = load_json(key)
                return record["payload"] if changes.has_envelope(record) else MISSING
        return MISSING

    def _id_in_key(self, key: bytes | None) -> str | None:
        """A deletion may have no fields, but its key has the id if that is the primary key."""
        if not self._options.id_field or not key:
            return None
        payload = self._key_payload(key)
        column = self._options.id_field.rpartition(".")[2]
        value = Field(column).find([unquoted(key if payload is MISSING else payload)])
        return None if value is MISSING else checked_id(value)

    def _plain_text(self, value: bytes) -> bytes | None:
        text = checked_text(value)
        is_suspect = text and (b"{" in text[:64] or b'"' in text[:4])
        if is_suspect and not self._options.json_as_text and looks_like_json(value):
            raise BadRecord("json_as_text", "it is JSON, but the format is text")
        return text


def _no_key() -> BadRecord:
    return BadRecord("bad_id", "it has no key to take the id from")


def _is_blank(value: bytes) -> bool:
    return value[0] not in b"{\0" and checked_text(value) is None
