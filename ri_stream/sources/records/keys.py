"""What a Kafka key says: the id of a document, or the columns of a primary key."""

import contextlib
from typing import Any

from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records import connect, framed
from ri_stream.sources.records.fields import MISSING, unquoted
from ri_stream.sources.records.ids import checked_id, id_of_key, id_of_payload
from ri_stream.sources.records.rejects import BadRecord
from ri_stream.sources.records.values import load_json


class KeyDecoder:
    def __init__(self, options: ReadOptions, registry: framed.FramedDecoder | None) -> None:
        self._has_raw_ids = options.key_ids == "raw"
        self._registry = registry

    def id_of(self, key: bytes) -> str:
        if self._has_raw_ids:
            return checked_id(key)
        payload = self._payload(key)
        return id_of_key(key) if payload is MISSING else id_of_payload(payload)

    def primary_key(self, key: bytes | None) -> dict[str, Any] | list[Any] | None:
        """The key's columns by name, or a list of their values. None if it is neither."""
        if not key:
            return None
        payload = self._payload(key)
        value = unquoted(key if payload is MISSING else payload)
        if type(value) is dict:
            # Maxwell writes the column id as "pk.id".
            return {str(name).removeprefix("pk."): each for name, each in value.items()}
        return value if type(value) is list else None

    def _payload(self, key: bytes) -> Any:
        """What a key holds in a registry's frame or in Connect's envelope. Else MISSING."""
        if key.startswith(b"\0\0") and framed.schema_id(key):
            if self._registry:
                return self._registry.load_key(key)
            return _framed_json(key)
        if key.startswith(b"{") and b'"payload"' in key:
            record = unquoted(key)
            if connect.has_envelope(record):
                return record["payload"]
        return MISSING


def _framed_json(key: bytes) -> Any:
    data = key[framed.HEADER_BYTES :]
    if data.startswith((b"{", b'"')) and len(key) != framed.LONG_BYTES:
        with contextlib.suppress(BadRecord):
            return load_json(data)
    return MISSING
