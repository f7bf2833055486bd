"""Debezium's placeholder for a long value that PostgreSQL left out of an update."""

import base64
import hashlib
import json
import uuid
from typing import Any

PLACEHOLDER = "__debezium_unavailable_value"

_BYTES = PLACEHOLDER.encode()
_BASE64 = base64.b64encode(_BYTES).decode()
_UUID = str(uuid.UUID(bytes=hashlib.md5(_BYTES, usedforsecurity=False).digest(), version=3))
_MAP = {PLACEHOLDER: PLACEHOLDER}
TEXT_FORMS = (PLACEHOLDER, _BASE64, json.dumps(_MAP, separators=(",", ":")))
# The placeholder takes the type of its column, as Debezium's UnchangedToastedPlaceholder says.
_FORMS: dict[type, tuple[Any, ...]] = {
    str: TEXT_FORMS,
    bytes: (_BYTES,),
    list: ([PLACEHOLDER], [_BYTES], [_BASE64], [_UUID], list(_BYTES)),
    dict: (_MAP,),
}


def is_placeholder(value: object) -> bool:
    return value in _FORMS.get(type(value), ())
