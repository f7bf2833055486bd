"""Kafka Connect's envelope, in which JsonConverter puts a value beside its schema."""

from collections.abc import Sequence
from typing import Any

# The unit of a number that stands for a time, by the name of its type in a schema.
TIME_UNITS = {
    "io.debezium.time.Date": "days",
    "io.debezium.time.Timestamp": "milliseconds",
    "io.debezium.time.MicroTimestamp": "microseconds",
    "io.debezium.time.NanoTimestamp": "nanoseconds",
    "org.apache.kafka.connect.data.Date": "days",
    "org.apache.kafka.connect.data.Timestamp": "milliseconds",
}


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
