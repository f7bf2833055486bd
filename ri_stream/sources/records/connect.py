"""Kafka Connect's envelope, in which JsonConverter puts a value beside its schema."""

import contextlib
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ri_stream.sources.records.rejects import BadRecord
from ri_stream.sources.records.values import load_json

MAX_KNOWN_SCHEMAS = 32
_AFTER_SCHEMA = re.compile(rb'\},\s*"payload"\s*:')

# The unit of a number that stands for a time, by the name of its type in a schema.
TIME_UNITS = {
    "io.debezium.time.Date": "days",
    "io.debezium.time.Timestamp": "milliseconds",
    "io.debezium.time.MicroTimestamp": "microseconds",
    "io.debezium.time.NanoTimestamp": "nanoseconds",
    "org.apache.kafka.connect.data.Date": "days",
    "org.apache.kafka.connect.data.Timestamp": "milliseconds",
}


class _KnownSchema(NamedTuple):
    head: bytes  # all of a record before its payload's value
    schema: Any


class EnvelopeLoader:
    """Parses each schema once. It is most of a record, and a table's records repeat it."""

    def __init__(self, load_other: Callable[[bytes], Any]) -> None:
        self._load_other = load_other
        self._known: list[_KnownSchema] = []

    def load(self, value: bytes) -> Any:
        if not value.startswith(b'{"schema"'):
            return self._load_other(value)
        for head, schema in self._known:
            if value.startswith(head):
                try:
                    return {"schema": schema} | load_json(b'{"payload":' + value[len(head) :])
                except BadRecord:
                    return load_json(value)  # Its error counts bytes from the record's start.
        record = load_json(value)
        self._remember_schema(value)
        return record

    def _remember_schema(self, value: bytes) -> None:
        match = _AFTER_SCHEMA.search(value)
        if not match:
            return
        head = value[: match.end()]
        # This fails unless the match is at the outermost level.
        with contextlib.suppress(BadRecord):
            empty = load_json(head + b"null}")
            if has_envelope(empty):
                newest = _KnownSchema(head, empty["schema"])
                self._known = [newest, *self._known[: MAX_KNOWN_SCHEMAS - 1]]


def has_envelope(record: Any) -> bool:
    return type(record) is dict and len(record) == 2 and "schema" in record and "payload" in record


def time_unit(schema: Any, path: Sequence[str]) -> str | None:
    """The unit that an envelope's schema gives to a field, or to that column of a change event."""
    if path[0] == "payload":
        path = path[1:]
    field = _field_schema(schema, ["after", *path]) or _field_schema(schema, path)
    return TIME_UNITS.get(str(field.get("name")))


def _field_schema(schema: Any, path: Sequence[str]) -> dict[str, Any]:
    """Empty if there is no such field."""
    if type(schema) is not dict:
        return {}
    if not path:
        return schema
    fields = schema.get("fields")
    if type(fields) is list:
        for field in fields:
            if type(field) is dict and field.get("field") == path[0]:
                return _field_schema(field, path[1:])
    return {}
