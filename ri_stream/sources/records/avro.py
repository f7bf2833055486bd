"""Avro data, read with the schema that it was written with."""

import functools
import io
import json
from collections.abc import Callable, Mapping
from typing import Any

import fastavro
from fastavro import _read_py
from fastavro.schema import SchemaParseException, UnknownType

from ri_stream.sources.records.connect import TIME_UNITS
from ri_stream.sources.records.framed import FieldUse
from ri_stream.sources.records.rejects import MAX_CONTAINERS, BadRecord, too_deep
from ri_stream.sources.records.values import check_depth

MAX_READS = 4 * MAX_CONTAINERS
# Avro's own names for the units that Debezium names in `connect.name`.
LOGICAL_TYPES = {
    "days": "date",
    "milliseconds": "timestamp-millis",
    "microseconds": "timestamp-micros",
}
_SCHEMA_ERRORS = (SchemaParseException, UnknownType, KeyError, TypeError, RecursionError)
_DATA_ERRORS = (ValueError, EOFError, LookupError, ArithmeticError, StopIteration, TypeError)

# Gives the type with which to read a field, from its name and its type.
Retype = Callable[[str, Any], Any]


class AvroReader:
    def __init__(self, text: str, references: Mapping[str, str], use: FieldUse | None) -> None:
        """Raises ValueError for a schema that cannot be used. Without `use`, all fields matter."""
        self._texts = [*references.values(), text]
        self._use = use
        self._schema = _ParsedSchema(self._texts, self._with_time_unit)

    def load(self, data: bytes) -> Any:
        try:
            return self._schema.read(data)
        except BadRecord as bad:
            if bad.reason != "avro" or self._use is None:
                raise
        # The fault may be in a field that nobody reads, such as a date after the year 9999.
        return self._lenient_schema.read(data)

    @functools.cached_property
    def _lenient_schema(self) -> "_ParsedSchema":
        def retype(name: str, type: Any) -> Any:
            assert self._use
            if name in self._use.names:
                return self._with_time_unit(name, type)
            return _each_branch(type, _uninterpreted)

        return _ParsedSchema(self._texts, retype)

    def _with_time_unit(self, name: str, type: Any) -> Any:
        is_time = self._use is not None and name == self._use.time
        return _each_branch(type, _with_logical_type) if is_time else type


READER = AvroReader


def _each_branch(type: Any, change: Callable[[Any], Any]) -> Any:
    """Changes the types in a union, an array or a map, or else the type itself."""
    if isinstance(type, list):
        return [_each_branch(branch, change) for branch in type]
    for inner in ("items", "values"):
        if isinstance(type, dict) and inner in type:
            return type | {inner: _each_branch(type[inner], change)}
    return change(type)


def _uninterpreted(type: Any) -> Any:
    """A type that takes the same bytes, and for which any bytes are valid."""
    if not isinstance(type, dict):
        return "bytes" if type == "string" else type
    plain = {key: value for key, value in type.items() if key != "logicalType"}
    return plain | {"type": _uninterpreted(type["type"])}


def _with_logical_type(type: Any) -> Any:
    if not isinstance(type, dict):
        return type
    unit = TIME_UNITS.get(type.get("connect.name", ""))
    return type | {"logicalType": LOGICAL_TYPES[unit]} if unit in LOGICAL_TYPES else type


class _ParsedSchema:
    def __init__(self, texts: list[str], retype: Retype) -> None:
        """The last text is the schema, and the others are those that it refers to."""

        def with_retyped_fields(node: dict[str, Any]) -> dict[str, Any]:
            if node.get("type") in ("record", "error"):
                for field in node["fields"]:
                    field["type"] = retype(field["name"], field["type"])
            return node

        named: dict[str, Any] = {}
        try:
            for text in texts:
                written = json.loads(text, object_hook=with_retyped_fields)
                schema = fastavro.parse_schema(written, named)
            check = _SchemaCheck(named)
            check.takes_bytes(schema, ())
        except _SCHEMA_ERRORS as error:
            raise ValueError(f"it is not valid Avro ({type(error).__name__})") from None
        # A record carries the named types with it, which a union or an array does not.
        self._wrapper = {
            "type": "record",
            "name": "ri_stream.Value",
            "fields": [{"name": "value", "type": schema}],
            "__fastavro_parsed": True,
            "__named_schemas": named,
        }
        # The compiled reader has no limit on recursion, and would overflow the stack.
        self._read: Any = fastavro.schemaless_reader
        if check.is_recursive:
            self._read = _read_py.schemaless_reader

    def read(self, data: bytes) -> Any:
        stream = _CountedReads(data) if len(data) > MAX_CONTAINERS else io.BytesIO(data)
        try:
            value = self._read(stream, self._wrapper)["value"]
        except RecursionError:
            raise too_deep() from None
        except _DATA_ERRORS:
            raise BadRecord("avro", "it does not match its Avro schema") from None
        if stream.tell() != len(data):
            raise BadRecord("avro", "it is longer than its Avro schema allows")
        check_depth(value)
        return value


class _CountedReads(io.BytesIO):
    """Each value takes a read, so this bounds the memory that a large record can fill."""

    _reads = 0

    def read(self, size: int | None = -1) -> bytes:
        self._reads += 1
        if self._reads > MAX_READS:
            raise BadRecord("too_large", "it holds too many values")
        return super().read(size)


class _SchemaCheck:
    """Finds what would let a few bytes take unbounded time or memory."""

    def __init__(self, named: Mapping[str, Any]) -> None:
        self.is_recursive = False
        self._named = named
        self._known: dict[str, bool] = {}

    def takes_bytes(self, schema: Any, within: tuple[str, ...]) -> bool:
        """Whether a value takes at least one byte. `within` names the records around it."""
        if isinstance(schema, list):
            for branch in schema:
                self.takes_bytes(branch, within)
            return True
        if isinstance(schema, str):
            if schema in self._named:
                return self.takes_bytes(self._named[schema], within)
            return schema != "null"
        if schema["type"] in ("record", "error"):
            return self._record_takes_bytes(schema, within)
        if schema["type"] == "array" and not self.takes_bytes(schema["items"], within):
            raise ValueError("it has an array of empty items, whose length has no bound")
        if schema["type"] == "map":
            self.takes_bytes(schema["values"], within)
        return bool(schema["type"] != "null" and schema.get("size") != 0)

    def _record_takes_bytes(self, schema: Any, within: tuple[str, ...]) -> bool:
        name = schema["name"]
        if name in within:
            self.is_recursive = True
            return True
        if name not in self._known:
            # A list, since every field must be checked.
            fields = [self.takes_bytes(each["type"], (*within, name)) for each in schema["fields"]]
            self._known[name] = any(fields)
        return self._known[name]
