"""Records that share one buffer, so that kernels can read many in a call."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from ri_stream.native.arrays import I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import copy_bytes, get, put

BIN_32, ARRAY_32, HEADER_BYTES = 0xC6, 0xDD, 5  # msgpack's


class Spans(NamedTuple):
    data: U8
    starts: I64
    ends: I64

    @classmethod
    def of(cls, data: bytes | U8, edges: I64) -> "Spans":
        """`edges` has a row for each span, with its start and its end."""
        return cls(np.frombuffer(data, np.uint8), *np.ascontiguousarray(edges.T))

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
        packed = np.empty(self.sizes.sum() + HEADER_BYTES * (len(self.starts) + 1), np.uint8)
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
        size = get(spans.ends, span) - get(spans.starts, span)
        to = _put_header(out, to, BIN_32, size)
        copy_bytes(out, to, spans.data, get(spans.starts, span), size)
        to += size
