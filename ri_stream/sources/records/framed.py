"""Records in a Schema Registry's framing: a zero byte, the schema's id in four bytes, the data."""

import functools
import importlib
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from ri_stream.extras import require_extra
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records.feeds import FEEDS, names_in
from ri_stream.sources.records.fields import MISSING
from ri_stream.sources.records.rejects import BadRecord, UnreadableSchema
from ri_stream.sources.records.values import load_json

if TYPE_CHECKING:
    from ri_stream.sources.records.registry import Schema

HEADER_BYTES = 5
LONG_BYTES = 8  # a key from Java's LongSerializer, which can look like a header and its data
CACHED_SCHEMAS = 1000
# How long the registry's "no" holds before it is asked again.
RETRY_SECONDS = 60

Reader = Callable[[bytes], Any]


class FieldUse(NamedTuple):
    """Which fields of a schema matter. Each is known by its own name, at whatever depth."""

    names: frozenset[str]
    time: str | None = None

    @classmethod
    def of(cls, options: ReadOptions) -> "FieldUse":
        dotted = [*options.fields, options.records or ""]
        for feed in FEEDS:
            dotted += names_in(feed)
        names = {part for name in dotted for part in name.removesuffix("?").split(".")}
        if options.time_field and not options.time_format:
            return cls(frozenset(names), options.time_field.rpartition(".")[2])
        return cls(frozenset(names))


def schema_id(value: bytes) -> int:
    """0 if there is no frame. Ids count up from 1 or 100,000, so their first byte is zero."""
    is_framed = len(value) >= HEADER_BYTES and value.startswith(b"\0\0")
    return int.from_bytes(value[1:HEADER_BYTES]) if is_framed else 0


def load_json_with_any_header(value: bytes) -> Any:
    """JSON Schema's records need no schema to be read."""
    if value[0] or not schema_id(value):
        return load_json(value)
    try:
        return load_json(value[HEADER_BYTES:])
    except BadRecord as bad:
        if bad.reason not in ("json", "encoding"):
            raise
        detail = "it has a Schema Registry's header but no JSON (try --format avro)"
        raise BadRecord("json", detail) from None


def reader_class(format: str) -> Any:
    """Imported on use, since each needs an extra."""
    require_extra(format, f"Reading {format}")
    return importlib.import_module(f"ri_stream.sources.records.{format}").READER


class FramedDecoder:
    def __init__(self, options: ReadOptions, topic: str) -> None:
        # Imported on use, since HTTP and TLS take long to load.
        from ri_stream.sources.records.registry import SchemaRegistry

        self._registry = SchemaRegistry(options)
        self._topic = topic
        self._use = FieldUse.of(options)
        self._reader = functools.lru_cache(CACHED_SCHEMAS)(self._fetch_reader)
        self._is_key_schema = functools.lru_cache(CACHED_SCHEMAS)(self._ask_if_key_schema)
        self._key_schemas: set[int] = set()
        self._failures: dict[int, tuple[float, BadRecord]] = {}  # each until a time

    def load(self, value: bytes) -> Any:
        """The schema says what the format is, so a topic may move from one to another."""
        number = schema_id(value)
        if not number:
            raise BadRecord("schema", "it does not begin with a Schema Registry's header")
        return self._reader_of(number, "value")(value[HEADER_BYTES:])

    def load_key(self, key: bytes) -> Any:
        """MISSING for a key that only looks framed, as many binary numbers do."""
        number = schema_id(key)
        if number not in self._key_schemas:
            age = int(time.monotonic() // RETRY_SECONDS)
            if not self._is_key_schema(number, len(key) == LONG_BYTES, age):
                return MISSING
        try:
            payload = self._reader_of(number, "key")(key[HEADER_BYTES:])
        except UnreadableSchema:
            raise
        except BadRecord:
            return MISSING
        self._key_schemas.add(number)
        return payload

    def _ask_if_key_schema(self, number: int, may_be_long: bool, age: int) -> bool:
        """`age` only makes the cache forget."""
        if self._registry.has_subject(f"{self._topic}-key"):
            return True
        # The keys' subject may have another name: in a context, or after the record's type.
        if may_be_long:
            subjects = self._registry.subjects_of(number, f"{self._topic}-key")
            return any(map(self._may_name_keys, subjects))
        return self._registry.has_schema(number, f"{self._topic}-key")

    def _may_name_keys(self, subject: str) -> bool:
        name = subject.rpartition(":")[2]
        if name.endswith("-key"):
            # A mirrored topic has a prefix before its first name.
            return f".{self._topic}".endswith("." + name.removesuffix("-key"))
        return not name.endswith("-value")

    def _reader_of(self, number: int, part: str) -> Reader:
        if number in self._failures:
            until, bad = self._failures[number]
            if time.monotonic() < until:
                raise bad.with_traceback(None)
        try:
            return self._reader(number, part)
        except BadRecord as bad:
            self._failures[number] = time.monotonic() + RETRY_SECONDS, bad
            raise

    def _fetch_reader(self, number: int, part: str) -> Reader:
        subject = f"{self._topic}-{part}"
        schema = self._registry.schema(number, subject)
        if schema.type not in ("AVRO", "PROTOBUF"):
            return load_json
        # All of a key's fields make its id.
        use = self._use if part == "value" else None
        try:
            return self._compile(schema, use, serialized=False)
        except ValueError as error:
            problem = error
        # Confluent writes a map<> field in a way that protoc refuses, but can send it compiled.
        compiled = schema.type == "PROTOBUF" and self._registry.serialized_schema(number, subject)
        if compiled:
            try:
                return self._compile(compiled, use, serialized=True)
            except ValueError as error:
                problem = error
        raise UnreadableSchema(f"its schema {number} cannot be used: {problem}")

    def _compile(self, schema: "Schema", use: FieldUse | None, serialized: bool) -> Reader:
        references = self._registry.references(schema, serialized)
        reader: Reader = reader_class(schema.type.lower())(schema.schema, references, use).load
        return reader
