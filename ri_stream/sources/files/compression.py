"""Decompression, a bounded piece at a time, however much the input claims to hold."""

import bz2
import lzma
import zlib
from collections.abc import Iterator
from typing import Any

BLOCK_BYTES = 1 << 20

# How much to feed at once. zlib and zstd return all that it holds: up to 1,032 and 32,768 times
# as much. The other two take a limit.
STEP_BYTES = {".gz": 8 << 10, ".zst": 256, ".bz2": 16 << 10, ".xz": 16 << 10}
XZ_MEMORY_BYTES = 256 << 20


class Damaged(Exception):
    """A file that cannot be read beyond some point. The argument is a clause about it."""


class Decompression:
    """Reads on through streams that were appended to each other, as `gzip >>` does."""

    def __init__(self, suffix: str) -> None:
        self.suffix = suffix
        self._stream: Any = None
        self._errors: tuple[type[Exception], ...] = (zlib.error, lzma.LZMAError, OSError)

    @property
    def midway(self) -> bool:
        return self._stream is not None

    def feed(self, raw: bytes) -> Iterator[bytes]:
        ready = bytearray()
        step = STEP_BYTES[self.suffix]
        try:
            for start in range(0, len(raw), step):
                for piece in self._expand(raw[start : start + step]):
                    ready += piece
                    while len(ready) >= BLOCK_BYTES:
                        yield bytes(ready[:BLOCK_BYTES])
                        del ready[:BLOCK_BYTES]
        except self._errors as error:
            raise Damaged(f"it cannot be decompressed as {self.suffix} ({error})") from None
        yield bytes(ready)

    def _expand(self, raw: bytes) -> Iterator[bytes]:
        # Streams may be padded with zeros.
        while raw := raw if self.midway else raw.lstrip(b"\0"):
            stream = self._stream = self._stream or self._new_stream()
            if self.suffix in (".gz", ".zst"):
                yield stream.decompress(raw)
            else:
                yield stream.decompress(raw, BLOCK_BYTES)
                while not (stream.eof or stream.needs_input):
                    yield stream.decompress(b"", BLOCK_BYTES)
            if not stream.eof:
                return
            raw, self._stream = stream.unused_data, None

    def _new_stream(self) -> Any:
        if self.suffix == ".gz":
            return zlib.decompressobj(16 + zlib.MAX_WBITS)
        if self.suffix == ".bz2":
            return bz2.BZ2Decompressor()
        if self.suffix == ".xz":
            return lzma.LZMADecompressor(memlimit=XZ_MEMORY_BYTES)
        import zstandard

        self._errors = (zstandard.ZstdError,)
        return zstandard.ZstdDecompressor().decompressobj()
