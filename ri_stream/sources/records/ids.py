"""A document's id: from a field's value, from a Kafka key, or from its text."""

import contextlib
import decimal
import hashlib
import re
import uuid
from typing import Any

import msgspec

from ri_stream.sources.records.fields import without_bson_type
from ri_stream.sources.records.rejects import MAX_ID_BYTES, BadRecord
from ri_stream.sources.records.unavailable import TEXT_FORMS

MAX_PLAIN_ID = 10**100  # A smaller whole number is an id without any further check.
ENCODED_PREFIXES = (b"hex:", b"sha256:")
# What databases, spreadsheets and programs write where a value is missing. Many rows share one,
# and as an id it would make each of them replace the last.
NULL_MARKERS = frozenset(
    (
        *("NULL", "null", "\\N", "(null)", "[NULL]", "<null>"),
        *("None", "nan", "NaN", "<NA>", "N/A", "n/a", "undefined", "<nil>", "[object Object]"),
        *("#N/A", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#DIV/0!", "#ERROR!"),
        *TEXT_FORMS,
    )
)
# A long number that went through a float: 1.23457E+18, or 1234567890123456768.0. A spreadsheet
# writes numbers like the first from 12 digits on.
_ROUNDED = re.compile(
    r"^-?(?:\d(?:[.,]\d+[eE]\+?|[eE]\+)0?(?:1[1-9]|[2-9]\d)|\d{17,}\.0+)$", re.ASCII | re.MULTILINE
)
_MAY_BE_ROUNDED = re.compile(r"[+.,]")


def checked_id(value: object) -> str:
    """Raises BadRecord for a value that cannot name a document."""
    if type(value) is str and value.isascii() and 0 < len(value) <= MAX_ID_BYTES:
        return value
    # Data frames write whole numbers as 42.0.
    if type(value) is float and value.is_integer():
        if abs(value) >= 2**53:
            raise _rounded()
        value = int(value)
    if type(value) is int or isinstance(value, uuid.UUID | decimal.Decimal):
        value = str(value)
    if isinstance(value, str):
        value = value.encode(errors="surrogatepass")
    if not isinstance(value, bytes):
        raise BadRecord("bad_id", "its id is neither text nor a whole number")
    if not 0 < len(value) <= MAX_ID_BYTES:
        raise BadRecord("bad_id", f"its id is empty or longer than {MAX_ID_BYTES} bytes")
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise BadRecord("bad_id", "its id is not UTF-8") from None


def id_of_field(value: object) -> str:
    """As `checked_id`, but it also refuses what an export has made of a missing or long id."""
    if type(value) is int and -MAX_PLAIN_ID < value < MAX_PLAIN_ID:
        return str(value)
    id = checked_id(without_bson_type(value))
    if id in NULL_MARKERS:
        raise missing_id()
    if _ROUNDED.match(id):
        raise _rounded()
    return id


def ids_of_fields(values: list[Any]) -> list[str]:
    """`id_of_field` of each value, but faster."""
    types = set(map(type, values))
    if types == {int} and min(values) > -MAX_PLAIN_ID and max(values) < MAX_PLAIN_ID:
        return list(map(str, values))
    if types == {str} and _are_plain_ids(values):
        return values
    return list(map(id_of_field, values))


def _are_plain_ids(ids: list[str]) -> bool:
    joined = "\n".join(ids)
    if not (joined.isascii() and all(ids) and max(map(len, ids)) <= MAX_ID_BYTES):
        return False
    if _MAY_BE_ROUNDED.search(joined) and _ROUNDED.search(joined):
        return False
    return NULL_MARKERS.isdisjoint(ids)


def id_of_text(text: bytes, time: int | None) -> str:
    """The hash is cryptographic, so that nobody can write a text that replaces another."""
    prefix = b"\n" if time is None else b"%d\n" % time
    return hashlib.blake2b(prefix + text, digest_size=16).hexdigest()


def id_of_key(key: bytes) -> str:
    """The key itself if it is short text, else its hex digits or its hash.

    Text that looks like one of those is encoded too, so that no two keys share an id.
    """
    if 0 < len(key) <= MAX_ID_BYTES and 0 not in key and not key.startswith(ENCODED_PREFIXES):
        with contextlib.suppress(UnicodeDecodeError):
            return key.decode()
    in_hex = f"hex:{key.hex()}"
    if len(in_hex) <= MAX_ID_BYTES:
        return in_hex
    return f"sha256:{hashlib.sha256(key).hexdigest()}"


def id_of_payload(payload: Any) -> str:
    """For a key that was decoded. A struct is named by its JSON, without spaces."""
    if isinstance(payload, bytes):
        return id_of_key(payload)
    if isinstance(payload, str | uuid.UUID):
        return id_of_key(str(payload).encode())
    return id_of_key(msgspec.json.encode(payload))


def missing_id() -> BadRecord:
    return BadRecord("bad_id", "its id is a marker for a missing value, such as NULL")


def _rounded() -> BadRecord:
    return BadRecord(
        "bad_id",
        "its id is a long number that was rounded, as a spreadsheet does, so other records may"
        " share it (export the ids as text)",
    )
