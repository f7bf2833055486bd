"""A batch of some 30 kB that holds a record of a gigabyte, and a small one after it."""

import struct

import zstandard
from crc32c import crc32c
from kafka.record.util import encode_varint


def numbers(*values):
    out = bytearray()
    for value in values:
        encode_varint(value, out.append)
    return bytes(out)


def bomb():
    size, packer = 1 << 30, zstandard.ZstdCompressor(level=1).compressobj()
    head = numbers(0, 0, 0, 2) + b"id" + numbers(size)
    pieces = [packer.compress(numbers(len(head) + size + 1) + head)]
    pieces += map(packer.compress, [b"a" * (1 << 20)] * (size >> 20))
    after = numbers(0, 0, 1, -1, 8) + b"after it" + numbers(0)
    pieces += [packer.compress(numbers(0, len(after)) + after), packer.flush()]
    zstd, last, no_time, no_producer, count = 4, 1, (-1, -1), (-1, -1, -1), 2
    checked = struct.pack(">hiqqqhii", zstd, last, *no_time, *no_producer, count) + b"".join(pieces)
    return struct.pack(">qiibI", 0, len(checked) + 9, 0, 2, crc32c(checked)) + checked
