"""JSON and msgpack as Python values, within the limits on size and nesting."""

import codecs
import itertools
import re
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

# A smaller msgpack value cannot hold enough containers to be worth counting them.
MIN_COUNTED_BYTES = 4096
JSON_STRING = rb'"(?:[^"\\]++|\\.)*+"?'

_CONTAINERS = frozenset((dict, list))
_ANY_STRING = re.compile(JSON_STRING, re.DOTALL)
# In these two, the group matches what must be kept, so that nothing is replaced inside it.
_NOT_A_NUMBER = re.compile(rb"(%b)|NaN|-?Infinity" % JSON_STRING, re.DOTALL)
_HALF_SURROGATE = re.compile(
    rb"(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\\\)|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE
)
# msgspec's messages never quote the record.
_CAUSE_OF_ERROR = re.compile(r"JSON is malformed: (.*) \(byte (\d+)\)")
_FOREIGN_STARTS = {b"//": "a comment", b"/*": "a comment", b"#": "a comment", b"```": "Markdown"}

# With this hook, a number that is too large for a float is infinite, and no error.
parse_json = msgspec.json.Decoder(float_hook=float).decode


def decode_utf8(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError as error:
        raise BadRecord("encoding", f"it is not UTF-8 (at byte {error.start + 1})") from None


def load_json(value: bytes) -> Any:
    if len(value) > MAX_CONTAINERS:
        outside_strings = _ANY_STRING.sub(b"", value)
        check_containers(_count_brackets(outside_strings))
    try:
        loaded = _parse_leniently(value)
    except UnicodeDecodeError:
        raise BadRecord("encoding", "it is not UTF-8") from None
    except msgspec.DecodeError as error:
        raise BadRecord("json", f"it is not JSON{_cause_of(error, value)}") from None
    except RecursionError:
        raise too_deep() from None
    if _count_brackets(value) > MAX_DEPTH:
        check_depth(loaded)
    return loaded


def _cause_of(error: msgspec.DecodeError, value: bytes) -> str:
    """In brackets, after a space. Empty if it is not known."""
    for start, kind in _FOREIGN_STARTS.items():
        if value.lstrip().startswith(start):
            return f" (it begins with {kind})"
    match = _CAUSE_OF_ERROR.fullmatch(str(error))
    return f" ({match[1]}, at byte {match[2]})" if match else ""


def _parse_leniently(value: bytes) -> Any:
    """Allows what common writers emit and msgspec refuses: a BOM, NaN, half a surrogate pair."""
    try:
        return parse_json(value)
    except msgspec.DecodeError:
        decode_utf8(value)  # A wrong encoding is the likelier cause, so it is named first.
    value = _HALF_SURROGATE.sub(lambda match: match[1] or b" ", value)
    value = _NOT_A_NUMBER.sub(lambda match: match[1] or b"null", value)
    return parse_json(value.removeprefix(codecs.BOM_UTF8))


def _count_brackets(json: bytes) -> int:
    return json.count(b"{") + json.count(b"[")


def load_msgpack(value: bytes) -> Any:
    """Its strings stay bytes, so that only those which are used need to be UTF-8."""
    try:
        if len(value) < MIN_COUNTED_BYTES:
            loaded = msgpack.unpackb(value, raw=True, strict_map_key=False)
        else:
            loaded = _unpack_counting(value)
    except msgpack.StackError:
        raise too_deep() from None
    except (ValueError, TypeError, msgpack.UnpackException):
        raise BadRecord("msgpack", "it is not one msgpack value") from None
    check_depth(loaded)
    return loaded


def _unpack_counting(value: bytes) -> Any:
    # An array is allocated from its header alone, so check first that the members are there.
    unpacker = msgpack.Unpacker(max_buffer_size=len(value))
    unpacker.feed(value)
    unpacker.skip()
    seen = itertools.count(1)

    def counted(container: object) -> object:
        check_containers(next(seen))
        return container

    return msgpack.unpackb(
        value, raw=True, strict_map_key=False, list_hook=counted, object_hook=counted
    )


def check_depth(value: Any) -> None:
    """Goes through the value a level at a time, so that it needs no recursion."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if _CONTAINERS.isdisjoint(map(type, level)):
            return
        members: list[Any] = []
        for each in level:
            if type(each) is dict:
                members += each.values()
            elif type(each) is list:
                members += each
        level = members
    raise too_deep()
