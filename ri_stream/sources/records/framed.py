"""Records in a Schema Registry's framing: a zero byte, the schema's id in four bytes, the data."""

import functools
import importlib
import time
from collections.abc import Callable
from typing import Any

from ri_stream.errors import UsageError
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records.rejects import BadRecord
from ri_stream.sources.records.values import load_json

HEADER_BYTES = 5
CACHED_SCHEMAS = 1000
# How long a schema stays unknown before the registry is asked again.
RETRY_SECONDS = 60

Reader = Callable[[bytes], Any]


def schema_id(value: bytes) -> int:
    """0 if there is no frame. Ids count up from 1 or 100,000, so their first byte is zero."""
    is_framed = len(value) >= HEADER_BYTES and value.startswith(b"\0\0")
    return int.from_bytes(value[1:HEADER_BYTES]) if is_framed else 0


def reader_factory(format: str) -> Any:
    """Imported on use, since each needs an extra."""
    try:
        return importlib.import_module(f"ri_stream.sources.records.{format}").reader
    except ModuleNotFoundError as error:
        raise UsageError(
            f"Reading {format} needs the package {error.name}.",
            f"Install ri-stream with its extra: pip install '.[{format}]'",
        ) from None


class FramedDecoder:
    def __init__(self, options: ReadOptions) -> None:
        from ri_stream.sources.records.registry import SchemaRegistry

        self._registry = SchemaRegistry(options)
        self._reader = functools.lru_cache(CACHED_SCHEMAS)(self._fetch_reader)
        self._failures: dict[int, tuple[float, str]] = {}

    def load(self, value: bytes) -> Any:
        """The schema says what the format is, so a topic may move from one to another."""
        if not (number := schema_id(value)):
            raise BadRecord("schema", "it does not begin with a Schema Registry's header")
        until, detail = self._failures.get(number, (0, ""))
        if until and time.monotonic() < until:
            raise BadRecord("schema", detail)
        try:
            reader = self._reader(number)
        except BadRecord as bad:
            self._failures[number] = time.monotonic() + RETRY_SECONDS, bad.detail
            raise
        return reader(value[HEADER_BYTES:])

    def _fetch_reader(self, number: int) -> Reader:
        schema = self._registry.schema(number)
        if schema.type not in ("AVRO", "PROTOBUF"):
            return load_json
        references = self._registry.references(schema)
        texts = {name: each.schema for name, each in references.items()}
        try:
            reader: Reader = reader_factory(schema.type.lower())(schema.schema, texts)
        except ValueError as error:
            raise BadRecord("schema", f"its schema {number} cannot be used: {error}") from None
        return reader
