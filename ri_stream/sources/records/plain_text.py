"""Checks that bytes are text, and not a record of fields that was sent as text by mistake."""

import codecs
import re

from ri_stream.sources.records.rejects import BadRecord
from ri_stream.sources.records.values import JSON_STRING, decode_utf8, load_json

# A record is known by its first key and its last brace, since parsing it could cost far more.
_JSON_OBJECT = re.compile(rb"\{\s*+%b\s*+:" % JSON_STRING, re.DOTALL)
_PYTHON_DICT = re.compile(rb"\{'[\w .-]++': ")
_CONNECT_STRUCT = re.compile(rb"Struct\{\w++=")
_JAVA_MAP = re.compile(rb"\{\w++=[^=]*, \w++=")


def checked_text(value: bytes) -> bytes | None:
    """Bytes that are said to be text: themselves, or None if they are blank."""
    if 0 in value:
        if value.startswith(b"\0\0"):
            raise BadRecord("encoding", "it is binary, and has a Schema Registry's header")
        raise BadRecord("encoding", "it holds NUL bytes, as UTF-16 and binary data do")
    if value.isascii():
        is_blank = not value or value.isspace()
    else:
        is_blank = not decode_utf8(value).removeprefix("\ufeff").strip()
    return None if is_blank else value


def refuse_fields(text: bytes) -> None:
    """Raises BadRecord for text whose field names and escapes would be counted as words."""
    if b"{" not in text[:64] and b'"' not in text[:4]:
        return
    text = text.removeprefix(codecs.BOM_UTF8).strip()
    ends_in_brace = text.endswith((b"}", b"},"))
    if (ends_in_brace and _JSON_OBJECT.match(text)) or _is_escaped_string(text):
        raise BadRecord("json_as_text", "it is JSON, but the format is text")
    if not text.endswith(b"}"):
        return
    if _CONNECT_STRUCT.match(text) or _JAVA_MAP.match(text):
        raise BadRecord(
            "json_as_text",
            "it is a row as Kafka Connect's StringConverter prints it (have the connector write"
            " JSON, with JsonConverter)",
        )
    if _PYTHON_DICT.match(text):
        raise BadRecord(
            "json_as_text", "it is a dict as Python prints it (write JSON, with json.dumps)"
        )


def _is_escaped_string(text: bytes) -> bool:
    if not (text.startswith(b'"') and text.endswith(b'"') and b"\\" in text):
        return False
    try:
        return isinstance(load_json(text), str)
    except BadRecord:
        return False
