"""Records that share one buffer, so that kernels can read many in a call."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from ri_stream.native.arrays import I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import copy_bytes, get, put

# In msgpack, a header is one of these kinds and a size in four bytes.
BIN_32 = 0xC6
ARRAY_32 = 0xDD
HEADER_BYTES = 5


class Spans(NamedTuple):
    data: U8
    starts: I64
    ends: I64

    @classmethod
    def of(cls, data: bytes | U8, edges: I64) -> "Spans":
        """`edges` has a row for each span, with its start and its end."""
        starts, ends = np.ascontiguousarray(edges.T)
        return cls(np.frombuffer(data, np.uint8), starts, ends)

    @classmethod
    def joining(cls, values: Sequence[bytes]) -> "Spans":
        sizes = np.fromiter(map(len, values), np.int64, len(values))
        ends = sizes.cumsum()
        return cls(np.frombuffer(b"".join(values), np.uint8), ends - sizes, ends)

    @property
    def sizes(self) -> I64:
        return self.ends - self.starts

    def to_list(self) -> list[bytes]:
        """By way of msgpack, whose decoder makes the objects five times as fast as slicing does."""
        headers = len(self.starts) + 1
        packed = np.empty(self.sizes.sum() + HEADER_BYTES * headers, np.uint8)
        _pack(self, packed)
        values: list[bytes] = msgspec.msgpack.decode(packed.data)
        return values


@inline
def _put_header(out: U8, at: int, kind: int, size: int) -> int:
    put(out, at, kind)
    for byte in range(1, HEADER_BYTES):
        put(out, at + byte, (size >> (32 - 8 * byte)) & 0xFF)
    return at + HEADER_BYTES


@kernel
def _pack(spans: Spans, out: U8) -> None:
    to = _put_header(out, 0, ARRAY_32, len(spans.starts))
    for span in range(len(spans.starts)):
        start = get(spans.starts, span)
        size = get(spans.ends, span) - start
        to = _put_header(out, to, BIN_32, size)
        copy_bytes(out, to, spans.data, start, size)
        to += size
