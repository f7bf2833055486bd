"""Takes samples out of a record's fields: their text, id, time, title, link and kept fields."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records import connect
from ri_stream.sources.records.fields import (
    MISSING,
    UNAVAILABLE,
    Field,
    ItemValues,
    Scopes,
    unnested,
    unquoted,
    without_bson_type,
)
from ri_stream.sources.records.filters import FilterVerdict, field_tests, verdict_of
from ri_stream.sources.records.ids import checked_id, id_of_field, id_of_text
from ri_stream.sources.records.rejects import MAX_RECORD_BYTES, BadRecord, too_large
from ri_stream.sources.records.sample import Sample, kept_fields, label_in_field
from ri_stream.sources.records.values import decode_utf8
from ri_stream.store.model import Fields
from ri_stream.sums.settings import Settings
from ri_stream.text.tokens import FIELD_BREAK, Tokenizer, encode_text, join_items
from ri_stream.times import BadTime, TimeFormat, parse_time

log = logging.getLogger(__name__)

Time = int | str | None  # milliseconds, or text that is still to be parsed

_TIME_FORMAT_OF_UNIT = {unit: TimeFormat(unit) for unit in connect.TIME_UNITS.values()}


class Origin(Struct, frozen=True):
    """What a source knows of a record, apart from its value."""

    key: bytes | None = None
    id: str | None = None  # from the key, with --id-from-key
    time: Time = None  # It serves where there is no --time-field.


NO_ORIGIN = Origin()


class Extractor:
    def __init__(self, options: ReadOptions, settings: Settings) -> None:
        self._options = options
        self._needs_time = bool(settings.period or options.time_field)
        self._tokenizer = Tokenizer.of(settings)
        self._takes_lists = settings.tokenizer in ("items", "whitespace")
        self._texts = [Field(name) for name in options.text_field]
        self._id = _field(options.id_field)
        self._time = _field(options.time_field)
        self._time_format = TimeFormat(options.time_format) if options.time_format else None
        self._title = _field(options.title_field)
        self._link = _field(options.link_field)
        self._kept = [Field(name) for name in options.keep_field]
        self._tests = field_tests(options.conditions)
        self._list_path = self._shared_parent()
        self._warned: set[str] = set()

    def samples(self, scopes: Scopes, origin: Origin, is_update: bool = True) -> list[Sample]:
        """One for the record, or one for each item of a list that its text's name leads through.

        `is_update` is false for a record that is known to be its document's first.
        """
        if self._list_path and type(self._texts[0].find(scopes)) is ItemValues:
            return [self._sample(each, origin, is_update) for each in self._items(scopes)]
        return [self._sample(scopes, origin, is_update)]

    def from_bare_value(self, value: Any, origin: Origin) -> Sample:
        """For a record that is no map, but a text or a list of items itself."""
        if value is None and origin.id:
            return Sample(None, origin.id)
        needs_fields = self._id or self._time or self._tests
        is_text = type(value) is str or (type(value) is list and self._takes_lists)
        if needs_fields or not is_text:
            raise BadRecord("missing_field", "it is not a map of fields")
        return self.from_text(self._text(value, "value"), origin.id, origin.time)

    def from_text(self, text: bytes | None, id: str | None, time: Time) -> Sample:
        if text is None:
            return Sample(None, id)
        if self._tokenizer.exceeds(text, MAX_RECORD_BYTES):
            raise too_large()
        moment = None
        if self._needs_time:
            moment = time if isinstance(time, int) else _parsed_time(time, None, "time")
        if self._options.id_from_text:
            id = id_of_text(text, moment)
        return Sample(text, id, moment)

    def has_text(self, scopes: Scopes) -> bool:
        with contextlib.suppress(BadRecord):
            values = self._text_values(scopes)
            return any(value and value is not UNAVAILABLE for value in values)
        return False

    def _shared_parent(self) -> list[str]:
        """The path to the maps that hold the text and the id, which may be the items of a list.

        It is empty where a list's texts belong together: under one id, or as one basket.
        """
        parent = self._texts[0].path[:-1]
        fields = [*self._texts, self._id] if self._id else self._texts
        if self._takes_lists or self._options.id_from_key:
            return []
        for field in fields:
            while field.path[: len(parent)] != parent:
                parent = parent[:-1]
        return parent

    def _items(self, scopes: Scopes) -> Iterator[Scopes]:
        """The scopes of each item that has the text's field."""
        text = self._texts[0]
        holder = next(scope for scope in scopes if text.find([scope]) is not MISSING)
        for record in unnested(holder, self._list_path):
            if text.find([record]) is not MISSING:
                yield record, *(scope for scope in scopes if scope is not holder)

    def _sample(self, scopes: Scopes, origin: Origin, is_update: bool) -> Sample:
        verdict = verdict_of(self._tests, scopes) if self._tests else FilterVerdict.ACCEPTED
        if verdict is FilterVerdict.LEFT_OUT:
            return Sample(None, origin.id or self._optional_id(scopes), filtered=True)
        values = self._text_values(scopes)
        if UNAVAILABLE in values:
            if is_update and all(value is UNAVAILABLE for value in values):
                return self._with_unchanged_text(scopes, origin, verdict)
            raise _unavailable("a text")
        id = id_of_field(self._id.require(scopes)) if self._id else origin.id
        text = self._joined_text(values)
        if text is None:
            return Sample(None, id)
        time = self._time_in(self._time, scopes) if self._time else origin.time
        sample = self.from_text(text, id, time)
        if self._title or self._link:
            sample.set_labels(self._label(self._title, scopes), self._label(self._link, scopes))
        if self._kept:
            sample.fields = self._kept_values(scopes)
        if verdict is FilterVerdict.UNKNOWN:
            if not (is_update and self._options.ids_name_rows):
                raise _unavailable("a field of --where")
            # The field has not changed, so the document passes if it passed before.
            sample.only_if_present = True
        return sample

    def _with_unchanged_text(
        self, scopes: Scopes, origin: Origin, verdict: FilterVerdict
    ) -> Sample:
        """It changes nothing, but a row that is known to pass --where must have its document."""
        sample = Sample(None)
        if verdict is FilterVerdict.ACCEPTED:
            sample.unchanged_id = origin.id or self._optional_id(scopes)
        if self._time:
            with contextlib.suppress(BadRecord):
                sample.time = self._time_in(self._time, scopes)
        return sample

    def _text_values(self, scopes: Scopes) -> list[Any]:
        """Of several fields, one whose name ends in ? may be missing, as long as another is not."""
        if len(self._texts) == 1:
            return [self._texts[0].require(scopes)]
        values = []
        for field in self._texts:
            if field.name.endswith("?") and field.find(scopes) is MISSING:
                values.append(Field(field.name[:-1]).find(scopes))
            else:
                values.append(field.require(scopes))
        if all(value is MISSING for value in values):
            raise BadRecord("missing_field", "it has none of the text fields")
        return [None if value is MISSING else value for value in values]

    def _joined_text(self, values: list[Any]) -> bytes | None:
        if len(values) == 1:
            return self._text(values[0], self._texts[0].name)
        texts = map(self._text, values, self._options.text_field)
        return FIELD_BREAK.join(filter(None, texts)) or None

    def _text(self, value: Any, name: str) -> bytes | None:
        """None if it is blank."""
        if type(value) is bytes:
            value = decode_utf8(value)
        if type(value) is str:
            return encode_text(value) if value and not value.isspace() else None
        if value is None:
            return None
        if not isinstance(value, list):
            raise BadRecord("not_text", f"its field {name} is not text")
        if self._takes_lists:
            return join_items(_item(each, name) for each in value if each is not None) or None
        if type(value) is not ItemValues:
            raise BadRecord("not_text", f"its field {name} is a list, which needs --preset items")
        texts = (self._text(each, name) for each in value)
        return FIELD_BREAK.join(filter(None, texts)) or None

    def _optional_id(self, scopes: Scopes) -> str | None:
        if self._id:
            with contextlib.suppress(BadRecord):
                return id_of_field(self._id.require(scopes))
        return None

    def _time_in(self, field: Field, scopes: Scopes) -> int:
        value = without_bson_type(field.require(scopes))
        if value is UNAVAILABLE:
            raise _unavailable("its time")
        format = self._time_format
        if format is None and type(value) is int and connect.has_envelope(scopes[-1]):
            unit = connect.time_unit(scopes[-1]["schema"], field.path)
            format = _TIME_FORMAT_OF_UNIT[unit] if unit else None
        return _parsed_time(value, format, f"field {field.name}")

    def _label(self, field: Field | None, scopes: Scopes) -> str | None:
        """A title or a link. A document counts without one."""
        return label_in_field(self._optional_value(field, scopes)) if field else None

    def _kept_values(self, scopes: Scopes) -> Fields | None:
        values = {}
        for field in self._kept:
            value = without_bson_type(unquoted(self._optional_value(field, scopes)))
            if value is UNAVAILABLE:
                raise _unavailable("a kept field")
            values[field.name] = value
        return kept_fields(values)

    def _optional_value(self, field: Field, scopes: Scopes) -> Any:
        value = field.find(scopes)
        if value is not MISSING:
            return value
        if field.name not in self._warned:
            self._warned.add(field.name)
            log.warning("A record has no field %s. Check its name with `preview`.", field.name)
        return None


def _field(name: str | None) -> Field | None:
    return Field(name) if name else None


def _item(value: object, name: str) -> str:
    if isinstance(value, str):
        return value
    try:
        return checked_id(value)
    except BadRecord:
        detail = f"its field {name} has an item that is neither text nor a whole number"
        raise BadRecord("not_text", detail) from None


def _parsed_time(value: object, format: TimeFormat | None, what: str) -> int:
    if type(value) is bytes:
        value = value.decode(errors="replace")
    try:
        return format.parse(value) if format else parse_time(value)
    except BadTime as bad:
        raise BadRecord("bad_time", f"its {what} {bad}") from None


def _unavailable(what: str) -> BadRecord:
    detail = f"Debezium left {what} out of it (set REPLICA IDENTITY FULL on the table)"
    return BadRecord("unavailable_value", detail)
