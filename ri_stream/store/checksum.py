"""LMDB has no checksums, and kernels trust what they read. So their input carries one."""

import zlib

from ri_stream.errors import StoreError
from ri_stream.store.environment import RESTORE

SEAL_BYTES = 4


def sealed(*parts: bytes | memoryview) -> list[bytes | memoryview]:
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return [*parts, checksum.to_bytes(SEAL_BYTES, "little")]


def unsealed(value: memoryview) -> bytes:
    """A copy, which outlives the transaction."""
    body = bytes(value[:-SEAL_BYTES])
    if sealed(body)[1] != value[-SEAL_BYTES:]:
        raise StoreError("The index is damaged: a checksum does not match.", RESTORE)
    return body
