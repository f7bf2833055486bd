"""LMDB has no checksums, so every value ends in two: of its key, and of its key and payload.

The first lets a reader trust a neighbouring key without reading that key's value.
"""

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from zlib_ng.zlib_ng import crc32

from ri_stream.errors import StoreError
from ri_stream.store import keys

CRC_BYTES = 4
TRAILER = struct.Struct("<II")
ROWS_BYTE = keys.ROWS[0]


class DamagedIndex(StoreError):
    """Stored data that is not what was written."""


def damaged(path: Path, cause: str) -> DamagedIndex:
    return DamagedIndex(
        f"The index {path} is damaged: {cause}.",
        "Restore a backup, or ingest the text into a new index.",
    )


def format_marker(version: int) -> bytes:
    """The value under `keys.FORMAT`. It has no checksums, so it must be exactly this."""
    return b'{"format":%d}' % version


# The formats that have checksums, by their markers.
FORMATS = {format_marker(version): version for version in range(2, keys.FORMAT_VERSION + 1)}


def payload_of(key: bytes, value: memoryview) -> memoryview | None:
    """The value without its checksums, or None if they do not match."""
    if key == keys.FORMAT:
        return value if bytes(value) in FORMATS else None
    payload = value[: -TRAILER.size]
    if trailer(key, payload) != value[-TRAILER.size :]:
        return None
    return payload


def payloads_of(names: list[bytes], values: list[memoryview]) -> list[memoryview] | None:
    """`payload_of` for many keys at once, none of which is the format's."""
    size = TRAILER.size
    payloads = [value[:-size] for value in values]
    expected = trailers(names, payloads)
    if b"".join(expected) != b"".join([value[-size:] for value in values]):
        return None
    return payloads


def is_key_intact(key: bytes, value: memoryview) -> bool:
    return key == keys.FORMAT or crc(key) == value[-TRAILER.size : -CRC_BYTES]


def crc(*parts: bytes | memoryview) -> bytes:
    checksum = 0
    for part in parts:
        checksum = crc32(part, checksum)
    return checksum.to_bytes(CRC_BYTES, "little")


def has_crc(data: memoryview) -> bool:
    """Whether the data ends in the CRC of what comes before."""
    return crc(data[:-CRC_BYTES]) == data[-CRC_BYTES:]


def trailer(key: bytes, payload: bytes | memoryview) -> bytes:
    of_key = crc32(key)
    # A block of rows is read in parts, which have their own CRCs. The last ties it to its key.
    covered = payload[-CRC_BYTES:] if key[0] == ROWS_BYTE else payload
    return TRAILER.pack(of_key, crc32(covered, of_key))


def sealed(key: bytes, payload: bytes | memoryview) -> bytes:
    """The value that the index stores for a payload."""
    return b"".join([payload, trailer(key, payload)])


def trailers(names: Sequence[bytes], payloads: Sequence[bytes | memoryview]) -> Iterator[bytes]:
    """`trailer` for many keys of one kind, with the loops in C."""
    if names and names[0][0] == ROWS_BYTE:
        return map(trailer, names, payloads)
    of_keys = list(map(crc32, names))
    return map(TRAILER.pack, of_keys, map(crc32, payloads, of_keys))
