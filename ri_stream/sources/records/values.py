"""Text, JSON and msgpack as Python values, within the limits on size and nesting."""

import codecs
import itertools
import re
from collections.abc import Iterable
from typing import Any

import msgpack
import msgspec

from ri_stream.sources.records.rejects import (
    MAX_CONTAINERS,
    MAX_DEPTH,
    BadRecord,
    check_containers,
    too_deep,
)

_CONTAINERS = frozenset((dict, list))
_STRING = rb'"(?:[^"\\]++|\\.)*+"?'
_JSON_STRING = re.compile(_STRING, re.DOTALL)
_JSON_OBJECT = re.compile(rb"\s*+\{\s*+%b\s*+:" % _STRING, re.DOTALL)
_NOT_A_NUMBER = re.compile(rb"(%b)|NaN|-?Infinity" % _STRING, re.DOTALL)
_HALF_SURROGATE = re.compile(
    rb"(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\\\)|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE
)

parse_json = msgspec.json.Decoder(float_hook=float).decode


def checked_text(value: bytes) -> bytes | None:
    """Bytes that are said to be text: themselves, or None if they are blank."""
    if 0 in value:
        if value.startswith(b"\0\0"):
            raise BadRecord("encoding", "it is binary, and has a Schema Registry's header")
        raise BadRecord("encoding", "it holds NUL bytes, as UTF-16 and binary data do")
    if value.isascii():
        return value if value and not value.isspace() else None
    return value if decode_utf8(value).removeprefix("\ufeff").strip() else None


def decode_utf8(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError as error:
        raise BadRecord("encoding", f"it is not UTF-8 (at byte {error.start + 1})") from None


def looks_like_json(text: bytes) -> bool:
    """An object, or a string with escapes, whose words would be mangled if it were read as text.

    An object is known by its first key and its last brace, since parsing it could cost far more.
    """
    text = text.removeprefix(codecs.BOM_UTF8).strip()
    if text.startswith(b"{"):
        return bool(_JSON_OBJECT.match(text)) and text.endswith((b"}", b"},"))
    if not (text.startswith(b'"') and text.endswith(b'"') and b"\\" in text):
        return False
    try:
        return isinstance(load_json(text), str)
    except BadRecord:
        return False


def load_json(value: bytes) -> Any:
    if len(value) > MAX_CONTAINERS:
        check_containers(count_brackets(_JSON_STRING.sub(b"", value)))
    try:
        try:
            loaded = parse_json(value)
        except msgspec.DecodeError:
            decode_utf8(value)
            loaded = parse_json(_standard_json(value))
    except UnicodeDecodeError:
        raise BadRecord("encoding", "it is not UTF-8") from None
    except msgspec.DecodeError as error:
        place = re.search(r" \(byte \d+\)$", str(error))
        raise BadRecord("json", f"it is not JSON{place[0] if place else ''}") from None
    except RecursionError:
        raise too_deep() from None
    if count_brackets(value) > MAX_DEPTH:
        check_depth([loaded])
    return loaded


def _standard_json(value: bytes) -> bytes:
    """Removes what common writers emit and msgspec refuses: a BOM, NaN, half a surrogate pair."""
    value = _HALF_SURROGATE.sub(lambda match: match[1] or b" ", value)
    value = _NOT_A_NUMBER.sub(lambda match: match[1] or b"null", value)
    return value.removeprefix(codecs.BOM_UTF8)


def count_brackets(json: bytes) -> int:
    return json.count(b"{") + json.count(b"[")


def load_msgpack(value: bytes) -> Any:
    """Its strings stay bytes, so that only those which are used need to be UTF-8."""
    seen = itertools.count(1)

    def counted(container: object) -> object:
        check_containers(next(seen))
        return container

    hooks = {"list_hook": counted, "object_hook": counted} if len(value) >= 4096 else {}
    try:
        if hooks:
            # An array is allocated from its header alone, so check that the members are there.
            unpacker = msgpack.Unpacker(max_buffer_size=len(value))
            unpacker.feed(value)
            unpacker.skip()
        loaded = msgpack.unpackb(value, raw=True, strict_map_key=False, **hooks)
    except msgpack.StackError:
        raise too_deep() from None
    except (ValueError, TypeError, msgpack.UnpackException):
        raise BadRecord("msgpack", "it is not one msgpack value") from None
    check_depth([loaded])
    return loaded


def check_depth(values: Iterable[Any]) -> None:
    for _ in range(MAX_DEPTH + 1):
        level = [value for value in values if type(value) in _CONTAINERS]
        if not level:
            return
        members = (outer.values() if type(outer) is dict else outer for outer in level)
        values = itertools.chain.from_iterable(members)
    raise too_deep()
