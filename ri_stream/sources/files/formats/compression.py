"""Recognises and reads compressed files, in bounded memory."""

import io
import lzma
import re
from collections.abc import Iterator
from typing import IO

from ri_stream.errors import InputError, RiStreamError
from ri_stream.sources.files.finding import COMPRESSED
from ri_stream.sources.files.signatures import COMPRESSIONS, Truncated

MAX_XZ_BYTES = 256 << 20
XZ_READ_BYTES = 1 << 16

_SIGNATURES = {name: re.compile(signature) for name, signature in COMPRESSIONS.items()}


def compression_of(name: str, head: bytes) -> str | None:
    """What the file's name says, or else its first bytes."""
    suffix = COMPRESSED.search(name)
    if suffix:
        return suffix[1].lower()
    for compression, signature in _SIGNATURES.items():
        if signature.match(head):
            return compression
    return None


def decompressed(
    name: str, stream: io.BufferedReader, compression: str, chunk_bytes: int
) -> Iterator[bytes]:
    try:
        if compression == "xz":
            yield from _xz_chunks(stream, chunk_bytes)
        else:
            yield from _other_chunks(stream, compression, chunk_bytes)
    except EOFError:
        raise Truncated(name, "its compressed data") from None
    except (RiStreamError, FileNotFoundError):
        raise  # An object could not be downloaded.
    except Exception as error:  # Each codec has an error class of its own.
        raise _unreadable(name, compression, error) from None


def _other_chunks(stream: io.BufferedReader, compression: str, chunk_bytes: int) -> Iterator[bytes]:
    from xopen import xopen

    file: IO[bytes] = xopen(stream, "rb", threads=0, format=compression)
    while chunk := file.read(chunk_bytes):
        yield chunk
    # The bz2 module takes a damaged later stream for the end of the file.
    if stream.read(chunk_bytes).strip(b"\0"):
        raise ValueError("more data follows its end")


def _xz_chunks(stream: io.BufferedReader, chunk_bytes: int) -> Iterator[bytes]:
    """lzma.open takes no limit on memory."""
    chunk = b""
    raw = _next_xz_stream(stream, b"")
    while raw:
        decompressor = lzma.LZMADecompressor(memlimit=MAX_XZ_BYTES)
        while not decompressor.eof:
            if decompressor.needs_input and not raw:
                raw = stream.read(XZ_READ_BYTES)
                if not raw:
                    raise EOFError
            chunk += decompressor.decompress(raw, chunk_bytes - len(chunk))
            raw = b""
            if len(chunk) == chunk_bytes:
                yield chunk
                chunk = b""
        raw = _next_xz_stream(stream, decompressor.unused_data)
    if chunk:
        yield chunk


def _next_xz_stream(stream: io.BufferedReader, unused: bytes) -> bytes:
    """Its first bytes. Streams may follow each other, with zeros between them."""
    start = unused.lstrip(b"\0")
    while not start:
        raw = stream.read(XZ_READ_BYTES)
        if not raw:
            break
        start = raw.lstrip(b"\0")
    return start


def _unreadable(name: str, compression: str, error: Exception) -> InputError:
    if isinstance(error, MemoryError) or "memory" in str(error).lower():
        return InputError(
            f"{name} has a compression window past the limit, or past the free memory.",
            f"The limits are 2 GiB for zstd and {MAX_XZ_BYTES >> 20} MiB for xz. Decompress it"
            " with another program.",
        )
    return InputError(
        f"{name} cannot be decompressed as .{compression} ({error}).",
        "Check its extension, or get an undamaged copy.",
    )
