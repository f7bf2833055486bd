"""A file's bytes as its content: decompressed, in UTF-8, without a BOM. Positions count in this.

Parquet and JSON arrays become JSON Lines here, so that the rest sees only a stream of bytes.
"""

import codecs
import io
import itertools
import lzma
import os
from collections.abc import Iterator
from typing import IO, cast

from ri_stream.errors import InputError
from ri_stream.sources.files import json_values, parquet, signatures
from ri_stream.sources.files.open_file import FileView, OpenFile
from ri_stream.sources.options import ReadOptions

CHUNK_BYTES = 1 << 20
MAX_XZ_BYTES = 256 << 20
# UTF-32's mark begins with UTF-16's, so it comes first.
BOMS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8",
}
# A log that is truncated under its writer begins with a hole, which reads as NUL bytes.
HOLE = b"\0" * 8

# What cannot be decoded becomes a lone surrogate, so that only its own record is rejected.
codecs.register_error(
    "ri_stream.mark", lambda error: ("\udc80", cast(UnicodeDecodeError, error).end)
)


class Content:
    """Of a regular file. It can be read any number of times, also at once."""

    def __init__(self, file: OpenFile, options: ReadOptions) -> None:
        self._file, self._options = file, options
        self.use_encoding(None if options.encoding and self._is_utf8() else options.encoding)

    def use_encoding(self, encoding: str | None) -> None:
        file, self.encoding = self._file, encoding
        start = os.pread(file.fileno(), min(file.stamp.size, signatures.HEAD_BYTES), 0)
        chunks, self.unit = open_content(file.name, self._stream(), self._options, encoding)
        self.head = next(chunks, b"")  # the first chunk
        # Whether more can be appended to it as text.
        is_compressed = signatures.compression_of(file.name, start)
        self.can_grow = not is_compressed and self.unit in ("line", "record")
        # Whether the content is the file's own bytes, so that any part can be read directly.
        self._bom = len(codecs.BOM_UTF8) * start.startswith(codecs.BOM_UTF8)
        self.is_plain = self.can_grow and not encoding and self.head.startswith(start[self._bom :])

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        if self.is_plain and len(self.head) == self._file.stamp.size:
            yield from filter(None, [self.head[start:]])
            return
        stream = self._stream()
        if self.is_plain:
            stream.seek(start + self._bom)
            chunks, start = _chunks(stream), 0
        else:
            chunks, _ = open_content(self._file.name, stream, self._options, self.encoding)
        for chunk in chunks:
            self._file.on_chunk(stream.tell())
            if start < len(chunk):
                yield chunk[start:]
            start = max(0, start - len(chunk))

    def prefix(self, size: int) -> Iterator[bytes]:
        chunks = self.chunks()
        while size > 0 and (chunk := next(chunks, b"")):
            yield chunk[:size]
            size -= len(chunk)

    def _stream(self) -> io.BufferedReader:
        return io.BufferedReader(FileView(self._file))

    def _is_utf8(self) -> bool:
        """--encoding is for a folder's other files, and must not garble those in UTF-8."""
        try:
            chunks = _decompressed(self._file.name, self._stream())
            chunk = next(itertools.filterfalse(bytes.isascii, chunks), b"")
            codecs.getincrementaldecoder("utf-8")().decode(chunk)
        except UnicodeDecodeError:
            return False
        return bool(chunk) and 0 not in chunk


def open_content(
    name: str, stream: io.BufferedReader, options: ReadOptions, encoding: str | None
) -> tuple[Iterator[bytes], str]:
    """The chunks of a file's or a pipe's content, and what a message should call its lines."""
    if options.format == "parquet":
        return parquet.json_lines(name, stream, options), "row"
    chunks = _decompressed(name, stream)
    if options.format == "msgpack":
        return chunks, "record"
    head = next(chunks, b"")
    encoding = next((BOMS[marks] for marks in BOMS if head.startswith(marks)), encoding)
    signatures.refuse_binary(name, head, encoding)
    if encoding and codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
        chunks, head = _in_utf8(name, itertools.chain([head], chunks), encoding), b""
    head = head.removeprefix(codecs.BOM_UTF8) or next(chunks, b"")
    if head.startswith(HOLE):
        head = next(filter(None, (c.lstrip(b"\0") for c in itertools.chain([head], chunks))), b"")
    chunks = filter(None, itertools.chain([head], chunks))
    if options.format == "json" and json_values.is_multiline(name, head):
        return json_values.json_lines(name, chunks), "value"
    return chunks, "line"


def _chunks(stream: io.BufferedReader) -> Iterator[bytes]:
    """A pipe gives what has arrived, and does not wait for a full chunk."""
    read = stream.read if stream.seekable() else stream.read1
    return iter(lambda: read(CHUNK_BYTES), b"")


def _decompressed(name: str, stream: io.BufferedReader) -> Iterator[bytes]:
    compression = signatures.compression_of(name, start := stream.peek())
    if not (compression and start):
        yield from _chunks(stream)
        return
    from xopen import xopen

    try:
        if compression == "xz":
            yield from filter(None, _xz_chunks(stream))
            return
        file: IO[bytes] = xopen(stream, "rb", threads=0, format=compression)
        yield from iter(lambda: file.read(CHUNK_BYTES), b"")
        # The bz2 module takes a damaged later stream for the end of the file.
        if stream.read(CHUNK_BYTES).strip(b"\0"):
            raise ValueError("more data follows its end")
    except EOFError:
        raise signatures.Truncated(name, "its compressed data") from None
    except Exception as error:  # each codec has an error class of its own
        if isinstance(error, MemoryError) or "memory" in str(error).lower():
            raise InputError(
                f"{name} has a compression window past the limit, or past the free memory.",
                f"The limits are 2 GiB for zstd and {MAX_XZ_BYTES >> 20} MiB for xz. Decompress it"
                " with another program.",
            ) from None
        raise InputError(
            f"{name} cannot be decompressed as .{compression} ({error}).",
            "Check its extension, or get an undamaged copy.",
        ) from None


def _xz_chunks(stream: io.BufferedReader) -> Iterator[bytes]:
    """lzma.open takes no limit on memory."""
    raw, ready = b"", b""
    # Streams may follow each other, with zeros between them.
    while raw := raw or stream.read(1 << 16):
        if not (raw := raw.lstrip(b"\0")):
            continue
        decompressor = lzma.LZMADecompressor(memlimit=MAX_XZ_BYTES)
        while not decompressor.eof:
            if decompressor.needs_input and not (raw := raw or stream.read(1 << 16)):
                raise EOFError
            ready, raw = ready + decompressor.decompress(raw, CHUNK_BYTES - len(ready)), b""
            if len(ready) == CHUNK_BYTES:
                yield ready
                ready = b""
        raw = decompressor.unused_data
    yield ready


def _in_utf8(name: str, chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(chunks, encoding, "ri_stream.mark"):
            yield text.encode(errors="surrogatepass")
    except UnicodeError as error:
        raise InputError(f"{name} is not in {encoding} ({error}).", "Check --encoding.") from None
