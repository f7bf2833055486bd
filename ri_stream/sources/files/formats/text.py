"""Plain text, in which a record is a line, a paragraph or the whole file."""

import re

from ri_stream.sources.files.layouts import (
    LINE_BREAKS,
    Ending,
    Layout,
    LineLayout,
    cut_at,
    split_lines,
)
from ri_stream.sources.records import MAX_RECORD_BYTES

# A line that is too long for one sample is cut at spaces, into pieces of about this size.
PIECE_BYTES = 1 << 20

_BREAK = rb"(?>\r\n?|\n)"
# Lines of spaces, among which are the no-break space and the ideographic space.
_BLANKS = rb"(?:(?:[ \t\f\v]|\xc2\xa0|\xe3\x80\x80)*+%b)++" % _BREAK
_BLANK_LINES = re.compile(_BREAK + _BLANKS)
_BLANK_LINES_AFTER_LF = re.compile(rb"\n" + _BLANKS)  # A fixed first byte is found far faster.


class TextLines(LineLayout):
    _is_in_long_line = False

    def resume(self, head: bytes, before: bytes) -> None:
        self._is_in_long_line = before.endswith(b" ")

    def split(self, data: bytes, final: bool) -> list[bytes]:
        piece_end = self._end_of_piece(data)
        if piece_end:
            self._is_in_long_line = True
            return [data[:piece_end]]
        lines = split_lines(data, final)
        if lines:
            self._is_in_long_line = False
        return lines

    def _end_of_piece(self, data: bytes) -> int:
        """Where to cut the first line. 0 if it needs no cut, or has no space to cut at."""
        limit = PIECE_BYTES if self._is_in_long_line else MAX_RECORD_BYTES
        if len(data) <= limit:
            return 0
        if any(data.find(line_break, 0, limit + 1) >= 0 for line_break in LINE_BREAKS):
            return 0
        space = data.rfind(b" ", 0, PIECE_BYTES)
        if space < 0:
            space = data.find(b" ", 0, limit)
        return space + 1


class Paragraphs(Layout):
    def split(self, data: bytes, final: bool) -> list[bytes]:
        limit = len(data)
        if not final and data.endswith(b"\r"):
            limit -= 1  # It may be half of a CRLF.
        has_lone_returns = b"\r" in data and data.count(b"\r") > data.count(b"\r\n")
        blank_lines = _BLANK_LINES if has_lone_returns else _BLANK_LINES_AFTER_LF
        ends = [match.end() for match in blank_lines.finditer(data, 0, limit)]
        return cut_at(data, ends, final)


class WholeFile(Layout):
    def split(self, data: bytes, final: bool) -> list[bytes]:
        return cut_at(data, [], final)

    def is_complete(self, rest: bytes, ending: Ending) -> bool:
        return ending is Ending.QUIET
