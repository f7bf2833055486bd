"""Finds a table's header and its delimiter, and the columns that the options name."""

import contextlib
import csv
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from ri_stream.errors import InputError
from ri_stream.sources.files.formats.folders import partition_fields
from ri_stream.sources.files.formats.table_cells import csv_reader, split_cells
from ri_stream.sources.files.layouts import split_lines
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records.ids import NULL_MARKERS

# A title and notes may stand above the header.
HEADER_LINES = 30
HEAD_BYTES = 512 << 10
DELIMITERS = {"csv": ",;\t|", "tsv": "\t,;|"}
# In a table of one column, a comma is text. NUL is in no valid record.
NO_DELIMITER = "\0"
# A first row with one of these in a wanted column is a header.
USUAL_NAMES = frozenset(("id", "text", "body", "content", "title", "message", "date"))

_NAME = re.compile(r"(?:[^\W\d][\w$:.-]{0,39}(?: [\w$:.()#-]{1,20}){0,2})?")
_NUMBER_OR_DATE = re.compile(r"-?\d[\d.,:/TZ +-]*")


class TableHeader(NamedTuple):
    data: bytes  # all that comes before the first row
    delimiter: str
    names: list[str]  # empty strings in a table without a header
    columns: dict[str, int]  # by the field, or by its first part where it reaches into JSON


def find_header(name: str, options: ReadOptions, data: bytes, final: bool) -> TableHeader | None:
    """The header is the first line that names the wanted columns. None if it is yet to come."""
    return _HeaderSearch(name, options, data, final).find()


def column_names(name: str, options: ReadOptions, head: bytes) -> list[str]:
    """Those of the header. Without one, the numbered cells of the first line with several."""
    with contextlib.suppress(InputError):
        header = find_header(name, options, head, final=True)
        if header and header.data:
            return header.names
    cells: list[str] = []
    for line in split_lines(head, final=True)[:HEADER_LINES]:
        splittings = _splittings(line.decode(errors="replace"), options)
        cells = max((each for _, each in splittings), key=len, default=[])
        if sum(1 for cell in cells if cell) > 1:
            break
    return [f"{number} ({cell[:40]})" for number, cell in enumerate(cells, 1)]


class _HeaderSearch:
    def __init__(self, name: str, options: ReadOptions, data: bytes, final: bool) -> None:
        self._name = name
        self._options = options
        self._data = data
        self._final = final
        is_all = final and len(data) <= HEAD_BYTES
        self._raw_lines = split_lines(data[:HEAD_BYTES], is_all)[:HEADER_LINES]
        self._lines = [line.decode(errors="replace") for line in self._raw_lines]
        from_folders = partition_fields(name, options)
        self._fields = [field for field in options.fields if field not in from_folders]
        self._optional = list(from_folders)
        self._missing = self._fields  # those that the most likely header lacks

    def find(self) -> TableHeader | None:
        if all(map(_is_number, self._fields)):
            header = self._numbered_header() or self._by_numbers()
            if header and self._may_prove_a_header(header):
                return None
        else:
            header = self._named_header()
        if header:
            return header
        may_follow = not self._data.strip() or not (self._final or len(self._lines) == HEADER_LINES)
        if may_follow and len(self._data) <= HEAD_BYTES:
            return None
        raise self._no_header()

    def _named_header(self) -> TableHeader | None:
        for number, line in enumerate(self._lines, 1):
            for delimiter, names in _splittings(line, self._options):
                header = self._as_header(number, delimiter, names)
                if header:
                    return header
        return None

    def _numbered_header(self) -> TableHeader | None:
        """Numbers name the columns of a data frame that has no other names."""
        for line in self._lines[:1]:
            for delimiter, names in _splittings(line, self._options):
                numbers = [name for name in names if name]
                is_counting = numbers == [str(number) for number in range(len(numbers))]
                is_no_place = all(int(field) > len(names) for field in self._fields)
                if set(self._fields) <= set(names) and (is_counting or is_no_place):
                    return self._as_header(1, delimiter, names)
        return None

    def _as_header(self, number: int, delimiter: str, names: list[str]) -> TableHeader | None:
        """None unless the names cover each field."""
        columns = {}
        missing = []
        for field in (*self._fields, *self._optional):
            key, column = self._column(number, names, field)
            if column is not None:
                columns[key] = column
            elif not (field.endswith("?") or field in self._optional):
                missing.append(field)
        if missing or not columns:
            self._missing = min(self._missing, missing or self._missing, key=len)
            return None
        data = b"".join(self._raw_lines[:number])
        return TableHeader(data, delimiter if len(names) > 1 else NO_DELIMITER, names, columns)

    def _column(self, number: int, names: list[str], field: str) -> tuple[str, int | None]:
        """The part of the field's name that is a column's, and that column."""
        for key in field, field.removesuffix("?"), field.partition(".")[0]:
            found = _matches(names, key)
            if len(found) > 1:
                raise InputError(
                    f"{self._name}, line {number}: two columns are named {key}.",
                    f"Rename one of them, or name it by its number: {found[0] + 1} or"
                    f" {found[1] + 1}.",
                )
            if found:
                return key, found[0]
        if _is_number(field) and 0 < int(field) <= len(names):
            return field, int(field) - 1
        return field, None

    def _by_numbers(self) -> TableHeader | None:
        """For columns that are all given by number, where the table may have no header."""
        columns = {field: int(field) - 1 for field in self._fields}
        if not columns or min(columns.values()) < 0:
            return None
        shape = self._shape(needed=max(columns.values()) + 1)
        if shape is None:
            return None
        delimiter, width = shape
        rows = self._rows(delimiter)
        if _is_header(rows, list(columns.values())):
            blank_lines = next(at for at, line in enumerate(self._lines) if line.strip())
            data = b"".join(self._raw_lines[: blank_lines + 1])
            return TableHeader(data, delimiter, rows[0], columns)
        return TableHeader(b"", delimiter, [""] * width, columns)

    def _may_prove_a_header(self, header: TableHeader) -> bool:
        """Whether the only row so far could be a header, which the next row will show."""
        if header.data or self._final:
            return False
        rows = self._rows(header.delimiter)
        return len(rows) == 1 and all(map(_is_name, rows[0]))

    def _shape(self, needed: int) -> tuple[str, int] | None:
        """The delimiter that gives the most rows the width of the first, and that width."""
        best = None
        most_rows = 0
        for delimiter in DELIMITERS[str(self._options.format)]:
            widths = [len(row) for row in self._rows(delimiter)]
            if widths and widths[0] >= max(needed, 2) and widths.count(widths[0]) > most_rows:
                best = delimiter, widths[0]
                most_rows = widths.count(widths[0])
        has_text = any(line.strip() for line in self._lines)
        if needed == 1 and has_text and most_rows <= len(self._lines) // 2:
            return NO_DELIMITER, 1
        return best

    def _rows(self, delimiter: str) -> list[list[str]]:
        return [row for row in csv_reader(self._lines, delimiter, strict=False) if row]

    def _no_header(self) -> InputError:
        columns = " or the column ".join(self._missing)
        if len(self._missing) == len(self._fields) and not all(map(_is_number, self._fields)):
            cause = f"{self._name} has no header with the column {columns}."
        else:
            cause = f"{self._name} has no column {' and no column '.join(self._missing)}."
        if 0 in self._data:
            return InputError(cause, "It holds NUL bytes: name its --encoding, such as utf-16-le.")
        return InputError(
            cause,
            "Name its columns with --text-field and the like, or by number from 1 if it has no"
            " header. `ri-stream preview` lists them.",
        )


def _is_header(rows: list[list[str]], wanted: list[int]) -> bool:
    """Whether the first row holds names: usual ones, or any above a number or a date."""
    first = rows[0]
    if not all(map(_is_name, first)):
        return False
    if any(_normalized(first[column]) in USUAL_NAMES for column in wanted):
        return True
    second = rows[1] if len(rows) > 1 else []
    pairs = zip(first, second, strict=False)
    return any(name.strip() and _NUMBER_OR_DATE.fullmatch(cell.strip()) for name, cell in pairs)


def _is_name(cell: str) -> bool:
    cell = cell.strip()
    return bool(_NAME.fullmatch(cell)) and cell not in NULL_MARKERS and cell != "NA"


def _splittings(line: str, options: ReadOptions) -> Iterator[tuple[str, list[str]]]:
    """A line's cells under each delimiter that the format allows."""
    for delimiter in DELIMITERS[str(options.format)]:
        try:
            yield delimiter, split_cells(line.rstrip("\r\n"), delimiter)
        except csv.Error:
            continue


def _matches(names: list[str], field: str) -> list[int]:
    """The columns spelt exactly so, or else those that differ in case and spacing only."""
    exact = [column for column, name in enumerate(names) if name == field]
    if exact:
        return exact
    wanted = _normalized(field)
    return [column for column, name in enumerate(names) if _normalized(name) == wanted]


def _is_number(field: str) -> bool:
    return field.isascii() and field.isdigit() and len(field) < 10


def _normalized(name: str) -> str:
    folded = unicodedata.normalize("NFKC", name).casefold().replace("\ufeff", "")
    return " ".join(folded.split())
