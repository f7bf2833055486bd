"""Splits a table's text into rows, and a row into cells, however its writer quoted them."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from ri_stream.patterns import lazy_pattern
from ri_stream.sources.files.layouts import split_lines

if TYPE_CHECKING:
    import _csv

_LINE_END = rb"(?:\r\n|\n|\r(?!\Z))"  # A last CR may be half of a CRLF.
_LINE = lazy_pattern(rb"[^\r\n]*+%b" % _LINE_END)
_BACKSLASH_ESCAPE = lazy_pattern(r'\\([\\"])')

# The escapes of PostgreSQL's COPY and of MySQL's exports.
_COPY_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\"}
_COPY_ESCAPE = lazy_pattern(r"\\(.)", re.DOTALL)
_ONLY_COPY_ESCAPES = lazy_pattern(r"(?:[^\\]++|\\[nrt\\]|(?<![^\t])\\N(?![^\t]))*+")
# Windows paths and LaTeX, whose backslashes may all look like escapes.
_LITERAL_BACKSLASH = lazy_pattern(
    r"\b[A-Z]:\\[nrt]|(?<!\\)\\(?:times|theta|tau|text[a-z]{0,2}\{|tilde|nabla|neq|nu|rho|ref\{|right)"
    r"(?:(?<=\{)|(?![a-z]))"
)


def csv_reader(lines: Iterable[str], delimiter: str, strict: bool = True) -> "_csv.Reader":
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def split_cells(row: str, delimiter: str) -> list[str]:
    """Raises csv.Error if its quotes do not add up."""
    if '"' not in row:
        return row.split(delimiter)
    return next(csv_reader([row], delimiter))


def fits(cells: list[str], width: int) -> bool:
    """Whether any cells beyond the table's width are blank."""
    return not any(cell.strip() for cell in cells[width:])


def with_doubled_quotes(text: str) -> str:
    """Spark and MySQL write a quote inside a cell with a backslash, where CSV doubles it."""
    return _BACKSLASH_ESCAPE.sub(lambda match: '""' if match[1] == '"' else "\\", text)


def without_copy_escapes(cells: list[str]) -> list[str]:
    """For a row of TSV. Its backslashes are taken for escapes only if all of them can be."""
    row = "\t".join(cells)
    if not _ONLY_COPY_ESCAPES.fullmatch(row) or _LITERAL_BACKSLASH.search(row):
        return cells
    return [
        _COPY_ESCAPE.sub(lambda match: _COPY_ESCAPES.get(match[1], match[0]), cell)
        for cell in cells
    ]


class RowSplitter:
    """A row whose quotes do not add up is one line long, so that it takes no others with it."""

    def __init__(self, delimiter: str, width: int, first_rows: bytes | None) -> None:
        """`first_rows` are given for TSV, to see whether it has quoting at all."""
        self._delimiter = delimiter
        self._width = width
        self._plain_lines = _plain_lines_pattern(delimiter)
        self._first_rows = first_rows
        self._has_quoting: bool | None = True if first_rows is None else None

    def split(self, data: bytes, final: bool) -> list[bytes]:
        if b'"' not in data:
            return split_lines(data, final)
        rows = []
        start = 0
        while start < len(data):
            plain = self._plain_lines.match(data, start)
            if plain:
                rows += split_lines(plain[0], final=True)
                start = plain.end()
                continue
            end = self._end_of_row(data, start, final)
            if end is None:
                break
            rows.append(data[start:end])
            start = end
        return rows

    def _end_of_row(self, data: bytes, start: int, final: bool) -> int | None:
        """None if the row may go on beyond the data."""
        line_end = _end_of_line(data, start, final)
        if line_end is None or data.find(b'"', start, line_end) < 0:
            return line_end
        lines = _QuotedLines(data, start, line_end, final)
        if not self._is_row(lines):
            if lines.end is None and not final:
                return None
            if data.find(b'\\"', start, lines.end) < 0:
                return line_end
            lines = _QuotedLines(data, start, line_end, final)
            if not self._is_row(map(with_doubled_quotes, lines)):
                return None if lines.end is None and not final else line_end
        if lines.end == line_end or self._is_quoted():
            return lines.end
        # Without quoting, a text may open a quote that a later row seems to close.
        next_end = _end_of_line(data, line_end, final)
        if next_end is None:
            return None
        tabs = {data.count(b"\t", start, line_end), data.count(b"\t", line_end, next_end)}
        are_both_rows = tabs == {self._width - 1}
        return line_end if are_both_rows else lines.end

    def _is_row(self, lines: Iterable[str]) -> bool:
        try:
            return fits(next(csv_reader(lines, self._delimiter)), self._width)
        except csv.Error:
            return False

    def _is_quoted(self) -> bool:
        if self._has_quoting is None:
            self._has_quoting = _has_quoting(self._first_rows or b"", self._delimiter)
        return self._has_quoting


class _QuotedLines:
    """A row's lines, as far as a CSV reader asks for them."""

    def __init__(self, data: bytes, start: int, line_end: int, final: bool) -> None:
        self._data = data
        self._start = start
        self._final = final
        self.end: int | None = line_end  # of what was given. None once the data has run out.

    def __iter__(self) -> Iterator[str]:
        start = self._start
        while self.end is not None:
            yield self._data[start : self.end].decode("latin-1")
            start = self.end
            # Only a line with a quote can close a cell, so those before it come along.
            quote = self._data.find(b'"', start)
            self.end = _end_of_line(self._data, quote, self._final) if quote >= 0 else None


def _plain_lines_pattern(delimiter: str) -> re.Pattern[bytes]:
    """Matches the usual rows, many at once: those of one line, whose quotes are in order."""
    escaped = re.escape(delimiter.encode())
    cell = rb'(?:"[^"\r\n]*+(?:""[^"\r\n]*+)*+"|[^"\r\n%b]*+)' % escaped
    return re.compile(rb"(?:%b(?:%b%b)*+%b)++" % (cell, escaped, cell, _LINE_END))


def _has_quoting(rows: bytes, delimiter: str) -> bool:
    """Much TSV has none. Its quotes then stay in the cells, and are not doubled."""
    lines = [line.decode("latin-1") for line in split_lines(rows, final=False)]
    try:
        cells = "".join(itertools.chain.from_iterable(csv_reader(lines, delimiter)))
    except csv.Error as error:
        return "end of data" in str(error)
    return '"' not in cells or '""' in "".join(lines)


def _end_of_line(data: bytes, start: int, final: bool) -> int | None:
    line = _LINE.match(data, start)
    if line:
        return line.end()
    return len(data) if final else None
