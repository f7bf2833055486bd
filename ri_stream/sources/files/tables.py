"""CSV and TSV, as spreadsheets and scripts save them."""

import contextlib
import csv
import itertools
import logging
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from ri_stream.errors import InputError
from ri_stream.sources.files.layouts import Layout, RecordBlock, split_lines
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records import (
    MAX_RECORD_BYTES,
    BadRecord,
    Decoder,
    Sample,
    Samples,
    checked_id,
    checked_text,
    too_large,
)

if TYPE_CHECKING:
    import _csv

log = logging.getLogger(__name__)

# A title and notes may stand above the header.
HEADER_LINES = 30
HEAD_BYTES = 512 << 10
DELIMITERS = {"csv": ",;\t|", "tsv": "\t,;|"}
# In a table of one column, a comma is text. NUL is in no valid record.
NO_DELIMITER = "\0"
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n|\n|\r(?!\Z))")
# Data frames write whole numbers like this in a column that has an empty cell.
_FLOAT_ID = re.compile(r"-?(0|[1-9]\d{0,14})\.0")


class Header(NamedTuple):
    data: bytes  # all that comes before the first row
    delimiter: str
    names: list[str]  # empty strings in a table without a header
    columns: dict[str, int]  # by field


class TableLayout(Layout):
    can_skip = False

    def __init__(
        self, decoder: Decoder, name: str, options: ReadOptions, keeps_id: Callable[[str], bool]
    ) -> None:
        """`keeps_id` says whether an id such as 1.0 names a document as it is."""
        super().__init__(decoder)
        self._name, self._options, self._keeps_id = name, options, keeps_id
        self._header = Header(b"", "", [], {})
        self._head = b""
        self._is_quoted: bool | None = None if options.format == "tsv" else True
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))

    def resume(self, head: bytes, before: bytes) -> None:
        self._find_header(head, final=True)

    def split(self, data: bytes, final: bool) -> list[bytes]:
        if not self._header.delimiter:
            if not self._find_header(data, final):
                return []
            if header := self._header.data:
                return [header, *self.split(data[len(header) :], final)]
        if b'"' not in data:
            return split_lines(data, final)
        rows, start = [], 0
        while start < len(data) and (end := self._end_of_row(data, start, final)):
            rows.append(data[start:end])
            start = end
        return rows

    def _find_header(self, data: bytes, final: bool) -> bool:
        self._head = data[:HEAD_BYTES]
        header = find_header(self._name, self._options, data, final)
        self._header = header or self._header
        return bool(header)

    def _end_of_row(self, data: bytes, start: int, final: bool) -> int | None:
        """A row whose quotes do not add up is one line long, so that it takes no others with it."""
        first = _end_of_line(data, start, final)
        if not first or data.find(b'"', start, first) < 0:
            return first
        end: int | None = first

        def lines() -> Iterator[str]:
            """Only a line with a quote can close a cell."""
            nonlocal end
            at = start
            while end:
                yield data[at:end].decode("latin-1")
                at, quote = end, data.find(b'"', end)
                end = _end_of_line(data, quote, final) if quote >= 0 else None

        try:
            cells = next(_reader(lines(), self._header.delimiter))
            if any(map(str.strip, cells[len(self._header.names) :])):
                return first
        except csv.Error:
            if end or final:
                return first
        if end != first and not self._has_quoting():
            second = _end_of_line(data, first, final)
            tabs = {data.count(b"\t", start, first), data.count(b"\t", first, second)}
            return None if not second else first if tabs == {len(self._header.names) - 1} else end
        return end

    def _has_quoting(self) -> bool:
        """Much TSV has no quoting, and there a text may open a quote and never close it."""
        if self._is_quoted is None:
            lines = split_lines(self._head[len(self._header.data) :], final=False)
            text = b"".join(lines).decode("latin-1")
            try:
                rows = _reader((line.decode("latin-1") for line in lines), self._header.delimiter)
                cells = "".join(itertools.chain.from_iterable(rows))
                self._is_quoted = '"' not in cells or '""' in text
            except csv.Error as error:
                self._is_quoted = "end of data" in str(error)
        return self._is_quoted

    def decode(self, record: bytes) -> Sample:
        header, row = self._header, record.rstrip(b"\r\n")
        if len(row) > MAX_RECORD_BYTES:
            raise too_large()
        if record == header.data and (lines := len(record.strip().splitlines()[:-1])):
            log.warning("%s: the %d lines above its header are not read.", self._name, lines)
        if record == header.data or not checked_text(row):
            return Sample(None)
        try:
            cells = _cells(row.decode(), header.delimiter)
        except csv.Error:
            if self._options.format != "tsv":
                raise BadRecord("csv", "a quote in it is not closed, or not doubled") from None
            cells = row.decode().split(header.delimiter)
        width = len(header.names)
        # A header is repeated where several exports were joined.
        if not any(map(str.strip, cells)) or (width > 1 and cells == header.names):
            return Sample(None)
        if any(map(str.strip, cells[width:])):
            above = "header" if header.data else "first row"
            raise BadRecord("csv", f"it has {len(cells)} cells and the {above} {width}")
        for field in self._options.text_field:
            if header.columns.get(field, -1) >= len(cells):
                raise BadRecord("missing_field", f"it ends before the column {field}")
        cells += [""] * (width - len(cells))
        return self._decoder.from_fields(self._fields(cells))

    def decode_all(self, block: RecordBlock) -> Samples | None:
        """For a table that is read for one text, with or without an id."""
        header, options, records = self._header, self._options, block.records
        if options.fields != (options.text_field[0], *filter(None, [options.id_field])):
            return None
        if options.text_field[0] not in header.columns or max(map(len, records)) > HEAD_BYTES:
            return None
        try:
            rows = list(_reader(map(bytes.decode, records), header.delimiter))
        except (csv.Error, UnicodeDecodeError):
            return None
        if len(rows) != len(records) or {*map(len, rows)} != {len(header.names)}:
            return None
        texts = [row[header.columns[options.text_field[0]]] for row in rows]
        if header.names in rows or not all(map(str.strip, texts)) or 0 in b"".join(records):
            return None
        try:
            column = header.columns.get(options.id_field or "")
            ids = [] if column is None else [checked_id(self._id(row[column])) for row in rows]
        except BadRecord:
            return None
        return Samples(list(map(str.encode, texts)), ids, [])

    def _fields(self, cells: list[str]) -> dict[str, str]:
        options, fields = self._options, {}
        for field, column in self._header.columns.items():
            cell = cells[column] if field in options.text_field else cells[column].strip()
            fields[field] = self._id(cell) if field == options.id_field else cell
        return fields

    def _id(self, cell: str) -> str:
        cell = cell.strip()
        is_float = cell.endswith(".0") and _FLOAT_ID.fullmatch(cell)
        return cell[:-2] if is_float and not self._keeps_id(cell) else cell


def find_header(name: str, options: ReadOptions, data: bytes, final: bool) -> Header | None:
    """The header is the first line that names the wanted columns. None if it is yet to come."""
    lines = split_lines(data[:HEAD_BYTES], final and len(data) <= HEAD_BYTES)[:HEADER_LINES]
    texts = [line.decode(errors="replace") for line in lines]
    named = [field for field in options.fields if not _is_number(field)]
    for number, text in enumerate(texts[: None if named else 1], 1):
        for delimiter, names in _splittings(text, options):
            columns = _columns(f"{name}, line {number}", names, options)
            # Numbers name the columns of a data frame that has no other names.
            has_names = named or _is_numbered(names, options)
            if columns is not None and has_names:
                delimiter = delimiter if len(names) > 1 else NO_DELIMITER
                return Header(b"".join(lines[:number]), delimiter, names, columns)
    if not named and (header := _without_header(texts, options)):
        return header
    may_follow = not data.strip() or not (final or len(lines) == HEADER_LINES)
    if may_follow and len(data) <= HEAD_BYTES:
        return None
    raise InputError(
        f"{name} has no {'header with the ' * bool(named)}column"
        f" {' and the column '.join(options.fields)}.",
        "It holds NUL bytes: name its --encoding, such as utf-16-le."
        if 0 in data
        else "Name its columns with --text-field and --id-field, or by number from 1 if it has no"
        " header. `ri-stream preview` lists them.",
    )


def column_names(name: str, options: ReadOptions, head: bytes) -> list[str]:
    """Those of the header. Without one, the numbered cells of the first line with several."""
    with contextlib.suppress(InputError):
        if (header := find_header(name, options, head, final=True)) and header.data:
            return header.names
    lines = [line.decode(errors="replace") for line in split_lines(head, True)[:HEADER_LINES]]
    for line in lines:
        cells = max((cells for _, cells in _splittings(line, options)), key=len, default=[])
        if sum(map(bool, cells)) > 1 or line is lines[-1]:
            return [f"{number} ({cell[:40]})" for number, cell in enumerate(cells, 1)]
    return []


def _splittings(line: str, options: ReadOptions) -> Iterator[tuple[str, list[str]]]:
    """A line's cells under each delimiter that the format allows."""
    for delimiter in DELIMITERS[str(options.format)]:
        try:
            yield delimiter, _cells(line.rstrip("\r\n"), delimiter)
        except csv.Error:
            continue


def _without_header(lines: list[str], options: ReadOptions) -> Header | None:
    """Its delimiter is the one that gives the most rows the width of the first."""
    best, needed = None, max(map(int, options.fields))
    most = 0
    for delimiter in DELIMITERS[str(options.format)]:
        widths = [len(row) for row in _reader(lines, delimiter, strict=False) if row]
        if widths and widths[0] >= max(needed, 2) and widths.count(widths[0]) > most:
            best, most = (delimiter, widths[0]), widths.count(widths[0])
    if needed == 1 and most <= len(lines) // 2 and any(map(str.strip, lines)):
        best = NO_DELIMITER, 1
    columns = {field: int(field) - 1 for field in options.fields}
    is_valid = best and min(columns.values()) >= 0
    return Header(b"", best[0], [""] * best[1], columns) if best and is_valid else None


def _columns(where: str, names: list[str], options: ReadOptions) -> dict[str, int] | None:
    """None unless the names cover each field. Dots may reach into JSON in a cell."""
    columns = {}
    for field in options.fields:
        keys = field, field.removesuffix("?"), field.partition(".")[0]
        key, found = next(((key, at) for key in keys if (at := _matches(names, key))), ("", []))
        if len(found) > 1:
            raise InputError(f"{where}: two columns are named {key}.", "Rename one of them.")
        if found:
            columns[key] = found[0]
        elif _is_number(field) and 0 < int(field) <= len(names):
            columns[field] = int(field) - 1
        elif not field.endswith("?"):
            return None
    return columns or None


def _matches(names: list[str], field: str) -> list[int]:
    """The columns spelt exactly so, or else those that differ in case and spacing only."""
    exact = [name == field for name in names]
    near = exact if any(exact) else [_normalized(name) == _normalized(field) for name in names]
    return list(itertools.compress(range(len(names)), near))


def _is_numbered(names: list[str], options: ReadOptions) -> bool:
    numbers = [name for name in names if name]
    is_counting = numbers == list(map(str, range(len(numbers))))
    is_no_place = all(int(field) > len(names) for field in options.fields)
    return set(options.fields) <= set(names) and (is_counting or is_no_place)


def _is_number(field: str) -> bool:
    return field.isascii() and field.isdigit() and len(field) < 10


def _normalized(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("\ufeff", "").split())


def _end_of_line(data: bytes, start: int, final: bool) -> int | None:
    line = _LINE.match(data, start)
    return line.end() if line else len(data) if final else None


def _reader(lines: Iterable[str], delimiter: str, strict: bool = True) -> "_csv.Reader":
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _cells(row: str, delimiter: str) -> list[str]:
    return next(_reader([row], delimiter)) if '"' in row else row.split(delimiter)
