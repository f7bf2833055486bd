"""Kafka's codecs as streams, so that memory does not depend on what a batch expands to."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator

import lz4.frame
import snappy
import zstandard

from ri_stream.sources.kafka.config import CODECS

# Returns at least as many bytes as are asked for, unless the stream ends.
Read = Callable[[int], bytes]

SNAPPY_BLOCKS = b"\x82SNAPPY\x00"  # as Java frames it. librdkafka sends one bare block
MAX_SNAPPY_BLOCK_BYTES = 64 << 20  # A block cannot be read in pieces.


class Damaged(Exception):
    """A batch that cannot be read to its end. The text is a clause about it."""


def decompressing(codec: int, body: bytes) -> Read:
    name = CODECS[codec] if codec < len(CODECS) else f"codec {codec}"
    source = io.BytesIO(body)
    inflate: Read
    if name == "gzip":
        inflate = gzip.GzipFile(fileobj=source).read
    elif name == "snappy":
        inflate = _snappy(body)
    elif name == "lz4":
        inflate = lz4.frame.LZ4FrameFile(source).read
    elif name == "zstd":
        inflate = zstandard.ZstdDecompressor().stream_reader(source, read_across_frames=True).read
    else:
        raise Damaged(f"it is compressed with the unknown {name}")

    def read(size: int) -> bytes:
        try:
            return inflate(size)
        except (
            *(OSError, EOFError, zlib.error, RuntimeError),
            *(snappy.UncompressError, zstandard.ZstdError),
        ):
            raise Damaged(f"it cannot be decompressed as {name}") from None

    return read


def _snappy(body: bytes) -> Read:
    blocks = _snappy_blocks(body)

    def read(size: int) -> bytes:
        pieces = []
        while size > 0 and (block := next(blocks, None)) is not None:
            if _declared_size(block) > MAX_SNAPPY_BLOCK_BYTES:
                raise Damaged(f"it has a snappy block of over {MAX_SNAPPY_BLOCK_BYTES >> 20} MiB")
            pieces.append(snappy.decompress(block))
            size -= len(pieces[-1])
        return b"".join(pieces)

    return read


def _snappy_blocks(body: bytes) -> Iterator[bytes]:
    if not body.startswith(SNAPPY_BLOCKS):
        yield body
        return
    at = 16
    while at < len(body):
        start = at + 4
        at = start + int.from_bytes(body[at:start])
        yield body[start:at]


def _declared_size(block: bytes) -> int:
    size = 0
    for place, byte in enumerate(block[:5]):
        size |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            break
    return size
