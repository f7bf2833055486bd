"""Takes a sample out of a record's fields: its text, id, time, title and link."""

import contextlib
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records import changes
from ri_stream.sources.records.fields import MISSING, Field, Filter, unquoted
from ri_stream.sources.records.ids import checked_id
from ri_stream.sources.records.rejects import MAX_RECORD_BYTES, BadRecord, too_large
from ri_stream.sources.records.sample import Sample, deletion
from ri_stream.sources.records.values import decode_utf8
from ri_stream.sums.settings import Settings
from ri_stream.text.tokens import FIELD_BREAK, Tokenizer, encode_text, join_items
from ri_stream.times import BadTime, parse_time

log = logging.getLogger(__name__)

Time = int | str | None  # milliseconds, or text that is still to be parsed


class Extractor:
    """Its methods take the id and the time that the source gives, which fields override."""

    def __init__(self, options: ReadOptions, settings: Settings) -> None:
        self._options = options
        self._needs_time = bool(settings.period or options.time_field)
        self._tokenizer = Tokenizer.of(settings)
        self._takes_lists = settings.tokenizer in ("items", "whitespace")
        self._texts = [Field(name) for name in options.text_field]
        self._id, self._time = _field(options.id_field), _field(options.time_field)
        self._title, self._link = _field(options.title_field), _field(options.link_field)
        self._filter = Filter(options.conditions)
        self._warned: set[str] = set()

    def from_record(self, record: Any, id: str | None, time: Time) -> Sample:
        record = unquoted(record) if type(record) is str else record
        if not isinstance(record, dict | Mapping):
            return self._from_bare_value(record, id, time)
        scopes, operation = changes.read_event(record)
        if operation == changes.TRUNCATE:
            raise BadRecord("truncate", "it says that a table was truncated; its rows stay indexed")
        if operation == changes.MESSAGE:
            return Sample(None, filtered=True)
        if operation == changes.DELETE:
            return deletion(id or self._optional_id(scopes))
        if not self._filter.accepts(scopes):
            return Sample(None, id or self._optional_id(scopes), filtered=True)
        id = checked_id(self._id.require(scopes)) if self._id else id
        try:
            return self._from_scopes(scopes, operation, id, time)
        except BadRecord as bad:
            bad.id = id
            raise

    def _from_bare_value(self, value: Any, id: str | None, time: Time) -> Sample:
        if value is None and id:
            return Sample(None, id)
        needs_fields = self._id or self._time or self._options.where
        if needs_fields or not (type(value) is str or (type(value) is list and self._takes_lists)):
            raise BadRecord("missing_field", "it is not a map of fields")
        return self.from_text(self._text(value, "value"), id, time)

    def _from_scopes(
        self, scopes: Sequence[Any], operation: str | None, id: str | None, time: Time
    ) -> Sample:
        values = self._text_values(scopes)
        if unavailable := values.count(changes.UNAVAILABLE):
            if unavailable == len(values) and operation in (changes.UPDATE, None):
                return Sample(None)
            raise BadRecord(
                "unavailable_value",
                "Debezium left a text out of it (set REPLICA IDENTITY FULL on the table)",
            )
        names = self._options.text_field
        parts = [text for text in map(self._text, values, names) if text is not None]
        if not parts:
            return Sample(None, id)
        if self._time:
            time = _parsed_time(self._time.require(scopes), f"field {self._time.name}")
        sample = self.from_text(FIELD_BREAK.join(parts), id, time)
        if not self._title and not self._link:
            return sample
        return sample.with_labels(self._label(self._title, scopes), self._label(self._link, scopes))

    def _text_values(self, scopes: Sequence[Any]) -> list[Any]:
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

    def _text(self, value: Any, name: str) -> bytes | None:
        if type(value) is list and self._takes_lists:
            return join_items(_item(each, name) for each in value if each is not None) or None
        if type(value) is bytes:
            value = decode_utf8(value)
        if type(value) is str:
            return encode_text(value) if value and not value.isspace() else None
        if value is None:
            return None
        what = "a list, which needs --preset items" if type(value) is list else "not text"
        raise BadRecord("not_text", f"its field {name} is {what}")

    def from_text(self, text: bytes | None, id: str | None, time: Time) -> Sample:
        if text is None:
            return Sample(None, id)
        if len(text) > MAX_RECORD_BYTES or self._tokenizer.exceeds(text, MAX_RECORD_BYTES):
            raise too_large()
        if not self._needs_time:
            return Sample(text, id)
        return Sample(text, id, time if isinstance(time, int) else _parsed_time(time, "time"))

    def _optional_id(self, scopes: Sequence[Any]) -> str | None:
        with contextlib.suppress(BadRecord):
            return checked_id(self._id.require(scopes)) if self._id else None
        return None

    def _label(self, field: Field | None, scopes: Sequence[Any]) -> str | None:
        """A title or a link. A document counts without one."""
        value = field.find(scopes) if field else None
        if field and value is MISSING and field.name not in self._warned:
            self._warned.add(field.name)
            log.warning("A record has no field %s. Check its name with `preview`.", field.name)
        if type(value) is bytes:
            value = value.decode(errors="replace")
        if type(value) not in (str, int) or value == changes.UNAVAILABLE:
            return None
        return label_of(value)


def label_of(value: object) -> str | None:
    return None if value is None else encode_text(str(value)).decode().strip() or None


def _field(name: str | None) -> Field | None:
    return Field(name) if name else None


def _item(value: object, name: str) -> str:
    try:
        return value if isinstance(value, str) else checked_id(value)
    except BadRecord:
        detail = f"its field {name} has an item that is neither text nor a whole number"
        raise BadRecord("not_text", detail) from None


def _parsed_time(value: object, what: str) -> int:
    try:
        return parse_time(value.decode(errors="replace") if type(value) is bytes else value)
    except BadTime as bad:
        raise BadRecord("bad_time", f"its {what} {bad}") from None
