"""A file's bytes as its content: decompressed, in UTF-8, without a BOM. Positions count in this.

Parquet and JSON arrays become JSON Lines here, so that the rest sees only a stream of bytes.
"""

import codecs
import io
import itertools
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, cast

from ri_stream.errors import InputError
from ri_stream.sources.files.formats import json_values, parquet
from ri_stream.sources.files.formats.compression import compression_of, decompressed
from ri_stream.sources.files.formats.foreign import refuse_foreign
from ri_stream.sources.files.open_file import OpenFile
from ri_stream.sources.files.signatures import HEAD_BYTES, refuse_binary
from ri_stream.sources.options import ReadOptions

CHUNK_BYTES = 1 << 20
SAMPLED_BYTES = 1 << 10  # of a file's beginning, by which an edited file is recognised
# UTF-32's mark begins with UTF-16's, so it comes first.
BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# A log that is truncated under its writer begins with a hole, which reads as NUL bytes.
HOLE = b"\0" * 8
MARK_ERRORS = "ri_stream.mark"


def _mark_error(error: UnicodeError) -> tuple[str, int]:
    """What cannot be decoded becomes a lone surrogate, so that only its own record is rejected."""
    return "\udc80", cast(UnicodeDecodeError, error).end


codecs.register_error(MARK_ERRORS, _mark_error)


class ContentTraits(NamedTuple):
    """What a file's beginning shows."""

    encoding: str | None
    unit: str
    bom_bytes: int
    can_grow: bool  # More can be appended to it as text.
    is_plain: bool  # The content is the file's own bytes, so any part can be read directly.
    beginning: bytes


class Content:
    """Of a regular file. It can be read any number of times, also at once."""

    def __init__(
        self, file: OpenFile, options: ReadOptions, traits: ContentTraits | None = None
    ) -> None:
        """With the traits, nothing is read until it is asked for."""
        self._file = file
        self._options = options
        if traits:
            self._adopt(traits)
            return
        # --encoding is for a folder's other files, and must not garble those in UTF-8.
        needs_encoding = options.encoding and not self._is_utf8()
        self.use_encoding(options.encoding if needs_encoding else None)

    def use_encoding(self, encoding: str | None) -> None:
        file = self._file
        chunks, unit = open_content(file.name, file.stream(), self._options, encoding)
        self.head = next(chunks, b"")
        raw_head = file.stream().read(HEAD_BYTES)
        bom_bytes = len(codecs.BOM_UTF8) if raw_head.startswith(codecs.BOM_UTF8) else 0
        is_compressed = compression_of(file.name, raw_head) is not None
        can_grow = not is_compressed and unit in ("line", "record")
        is_unchanged = self.head.startswith(raw_head[bom_bytes:])
        is_plain = can_grow and not encoding and is_unchanged
        beginning = self.head[:SAMPLED_BYTES]
        self._adopt(ContentTraits(encoding, unit, bom_bytes, can_grow, is_plain, beginning))

    def _adopt(self, traits: ContentTraits) -> None:
        self.traits = traits
        self.encoding = traits.encoding
        self.unit = traits.unit
        self.can_grow = traits.can_grow
        self.is_plain = traits.is_plain

    @cached_property
    def head(self) -> bytes:
        """The first chunk."""
        file = self._file
        chunks, _ = open_content(file.name, file.stream(), self._options, self.encoding)
        return next(chunks, b"")

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        if self.is_plain and len(self.head) == self._file.stamp.size:
            if start < len(self.head):
                yield self.head[start:]
            return
        stream = self._file.stream()
        if self.is_plain:
            stream.seek(start + self.traits.bom_bytes)
            chunks = _chunks(stream)
            to_skip = 0
        else:
            chunks, _ = open_content(self._file.name, stream, self._options, self.encoding)
            to_skip = start
        for chunk in chunks:
            self._file.on_chunk(stream.tell())
            if to_skip < len(chunk):
                yield chunk[to_skip:]
            to_skip = max(0, to_skip - len(chunk))

    def prefix(self, size: int) -> Iterator[bytes]:
        return self.between(0, size)

    def between(self, start: int, end: int) -> Iterator[bytes]:
        chunks = self.chunks(start)
        size = end - start
        while size > 0:
            chunk = next(chunks, b"")
            if not chunk:
                return
            yield chunk[:size]
            size -= len(chunk)

    def _is_utf8(self) -> bool:
        """Judged by its first chunk that is not ASCII."""
        chunks = _decompressed(self._file.name, self._file.stream())
        chunk = next(itertools.filterfalse(bytes.isascii, chunks), b"")
        try:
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
    if options.format == "mail":
        encoding = None  # Each message names its own.
    head, chunks = _peek(_as_text(name, chunks, encoding))
    if options.format == "text":
        refuse_foreign(name, head, options)
    if options.format == "json" and (options.records or not json_values.is_json_lines(name, head)):
        unit = "item" if options.records else "value"
        return json_values.json_lines(name, chunks, options.records), unit
    return chunks, "line"


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The first chunk, and all the chunks."""
    head = next(chunks, b"")
    return head, itertools.chain([head] if head else [], chunks)


def _chunks(stream: io.BufferedReader) -> Iterator[bytes]:
    """A pipe gives what has arrived, and does not wait for a full chunk."""
    read = stream.read if stream.seekable() else stream.read1
    while chunk := read(CHUNK_BYTES):
        yield chunk


def _decompressed(name: str, stream: io.BufferedReader) -> Iterator[bytes]:
    head = stream.peek()
    compression = compression_of(name, head) if head else None
    if compression is None:
        return _chunks(stream)
    return decompressed(name, stream, compression, CHUNK_BYTES)


def _as_text(name: str, chunks: Iterator[bytes], encoding: str | None) -> Iterator[bytes]:
    """In UTF-8, without a BOM or a hole. No chunk is empty."""
    head, chunks = _peek(chunks)
    encoding = _encoding_by_bom(head) or encoding
    refuse_binary(name, head, encoding)
    if encoding and codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
        chunks = _in_utf8(name, chunks, encoding)
        head = next(chunks, b"")
    else:
        head = next(chunks, b"").removeprefix(codecs.BOM_UTF8) or next(chunks, b"")
    if head.startswith(HOLE):
        head = _after_hole(itertools.chain([head], chunks))
    return filter(None, itertools.chain([head], chunks))


def _encoding_by_bom(head: bytes) -> str | None:
    for bom, encoding in BOMS.items():
        if head.startswith(bom):
            return encoding
    return None


def _after_hole(chunks: Iterator[bytes]) -> bytes:
    """The rest of the chunk in which the NUL bytes end."""
    for chunk in chunks:
        if rest := chunk.lstrip(b"\0"):
            return rest
    return b""


def _in_utf8(name: str, chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(chunks, encoding, MARK_ERRORS):
            yield text.encode(errors="surrogatepass")
    except UnicodeError as error:
        raise InputError(f"{name} is not in {encoding} ({error}).", "Check --encoding.") from None
