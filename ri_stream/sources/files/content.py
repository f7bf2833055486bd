"""A file's bytes to its content: decompressed, in UTF-8, without a BOM. Positions count in this."""

import codecs
from collections.abc import Iterator

from ri_stream.sources.files.compression import Damaged, Decompression
from ri_stream.sources.options import ReadOptions
from ri_stream.text.marks import MARKS, mark_of


def _mark(error: UnicodeError) -> tuple[str, int]:
    """What cannot be decoded goes on as a lone surrogate, so that its own record is rejected."""
    assert isinstance(error, UnicodeDecodeError)
    return "\udc80", error.end


codecs.register_error("ri_stream.mark", _mark)


class Content:
    def __init__(self, compression: str | None, options: ReadOptions) -> None:
        self.decompression = Decompression(compression) if compression else None
        self._encoding = options.encoding or "utf-8"
        # The first bytes, while they may still become a BOM.
        self._head = None if options.format == "msgpack" else b""
        self._decoder: codecs.IncrementalDecoder | None = None

    def feed(self, raw: bytes) -> Iterator[bytes]:
        for piece in self.decompression.feed(raw) if self.decompression else [raw]:
            yield self._recode(piece, final=False)

    def finish(self) -> bytes:
        if self.decompression and self.decompression.midway:
            raise Damaged("it ends in the middle of its compressed data")
        return self._recode(b"", final=True)

    def _recode(self, piece: bytes, final: bool) -> bytes:
        if self._head is not None:
            piece = self._head = self._head + piece
            if not final and any(mark.startswith(piece) for mark in MARKS):
                return b""
            mark = mark_of(piece)
            codec = codecs.lookup(MARKS.get(mark, self._encoding))
            if codec.name not in ("utf-8", "utf-8-sig"):
                self._decoder = codec.incrementaldecoder("ri_stream.mark")
            piece, self._head = piece[len(mark) :], None
        if self._decoder is None:
            return piece
        try:
            return self._decoder.decode(piece, final).encode(errors="surrogatepass")
        except UnicodeError as error:
            raise Damaged(f"it is not in the encoding {self._encoding} ({error})") from None
