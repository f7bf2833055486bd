"""CSV and TSV, as spreadsheets, databases and scripts save them."""

import contextlib
import csv
import functools
import logging
import operator
import re
from collections.abc import Callable

from ri_stream.sources.files.formats.table_cells import (
    RowSplitter,
    csv_reader,
    fits,
    split_cells,
    with_doubled_quotes,
    without_copy_escapes,
)
from ri_stream.sources.files.formats.table_header import HEAD_BYTES, TableHeader, find_header
from ri_stream.sources.files.layouts import Layout, RecordBlock
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records import (
    MAX_RECORD_BYTES,
    BadRecord,
    Decoder,
    Sample,
    Samples,
    checked_text,
    too_large,
)
from ri_stream.sources.records.bulk import reads_plain_fields
from ri_stream.sources.records.events import feeds_of_columns
from ri_stream.sources.records.feeds import FLAT_MARKERS
from ri_stream.sources.records.unavailable import TEXT_FORMS

log = logging.getLogger(__name__)

# How databases write a null. The second could be a field's real value, but hardly a whole text.
NULL_CELL = "\\N"
NULL_TEXT = "NULL"
_NO_TEXTS = (NULL_CELL, NULL_TEXT, *TEXT_FORMS)
# How R writes a missing value. In quotes it is a text, such as the code of Namibia.
R_MISSING = "NA"
# Data frames write whole numbers like this in a column that has an empty cell.
_FLOAT_ID = re.compile(r"-?(0|[1-9]\d{0,14})\.0")


class TableLayout(Layout):
    can_skip = False

    def __init__(
        self, decoder: Decoder, name: str, options: ReadOptions, keeps_id: Callable[[str], bool]
    ) -> None:
        """`keeps_id` says whether an id such as 1.0 names a document as it is."""
        super().__init__(decoder)
        self._name = name
        self._options = options
        self._keeps_id = keeps_id
        self._is_tsv = options.format == "tsv"
        # The next three are set once the header has been found.
        self._header = TableHeader(b"", "", [], {})
        self._rows: RowSplitter | None = None
        self._event_columns: dict[str, int] = {}
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))

    def resume(self, head: bytes, before: bytes) -> None:
        self._find_header(head, final=True)

    def split(self, data: bytes, final: bool) -> list[bytes]:
        if self._rows:
            return self._rows.split(data, final)
        self._find_header(data, final)
        if not self._rows:
            return []
        header = self._header.data
        rows = self._rows.split(data[len(header) :], final)
        return [header, *rows] if header else rows

    def decode(self, record: bytes) -> list[Sample]:
        row = record.rstrip(b"\r\n")
        if len(row) > MAX_RECORD_BYTES:
            raise too_large()
        if record == self._header.data:
            self._warn_of_lines_above_header()
            return []
        if not checked_text(row):
            return []
        text = row.decode()
        cells = self._cells(text)
        # A header is repeated where several exports were joined.
        is_header = len(cells) > 1 and cells == self._header.names
        if is_header or not any(cell.strip() for cell in cells):
            return []
        self._check_width(cells)
        cells += [""] * (len(self._header.names) - len(cells))
        return self._decoder.from_fields(self._fields(cells, text))

    def decode_all(self, block: RecordBlock) -> Samples | None:
        options = self._options
        columns = self._header.columns
        if self._event_columns or not reads_plain_fields(options):
            return None
        if not all(name in columns for name in options.fields):
            return None
        rows = self._plain_rows(block.records)
        if rows is None:
            return None
        texts = list(map(operator.itemgetter(columns[options.text_field[0]]), rows))
        if not all(map(str.strip, texts)) or any(special in texts for special in _NO_TEXTS):
            return None
        column = functools.partial(self._column, rows)
        return self._decoder.from_columns(list(map(str.encode, texts)), column)

    def _find_header(self, data: bytes, final: bool) -> None:
        header = find_header(self._name, self._options, data, final)
        if header is None:
            return
        self._header = header
        first_rows = data[len(header.data) : HEAD_BYTES] if self._is_tsv else None
        self._rows = RowSplitter(header.delimiter, len(header.names), first_rows)
        named = {_spelt_as_in_feeds(name): column for column, name in enumerate(header.names)}
        if feeds_of_columns(named, self._options.text_field[0]):
            self._event_columns = named

    def _warn_of_lines_above_header(self) -> None:
        lines = len(self._header.data.strip().splitlines()) - 1
        if lines > 0:
            log.warning("%s: the %d lines above its header are not read.", self._name, lines)

    def _cells(self, row: str) -> list[str]:
        cells = self._quoted_cells(row)
        if cells is None:
            if not self._is_tsv:
                raise BadRecord("csv", "a quote in it is not closed, or not doubled")
            cells = row.split(self._header.delimiter)
        return without_copy_escapes(cells) if self._is_tsv and "\\" in row else cells

    def _quoted_cells(self, row: str) -> list[str] | None:
        """None if its quotes do not add up."""
        delimiter = self._header.delimiter
        try:
            cells = split_cells(row, delimiter)
        except csv.Error:
            cells = None
        if '\\"' in row and not (cells and fits(cells, len(self._header.names))):
            with contextlib.suppress(csv.Error):
                cells = split_cells(with_doubled_quotes(row), delimiter)
        return cells

    def _check_width(self, cells: list[str]) -> None:
        header = self._header
        width = len(header.names)
        if len(cells) > width and not fits(cells, width):
            above = "header" if header.data else "first row"
            raise BadRecord("csv", f"it has {len(cells)} cells and the {above} {width}")
        for field in self._options.text_field:
            if header.columns.get(field, -1) >= len(cells):
                detail = f"it ends before the column {field}, with {len(cells)} of {width} cells"
                raise BadRecord("missing_field", detail)

    def _fields(self, cells: list[str], row: str) -> dict[str, str | None]:
        options = self._options
        fields: dict[str, str | None] = {}
        for name, column in self._event_columns.items():
            fields[name] = cells[column].strip()
        for name, column in self._header.columns.items():
            cell = cells[column]
            if name == options.id_field:
                is_missing = cell.strip() == R_MISSING and f'"{R_MISSING}"' not in row
                fields[name] = NULL_TEXT if is_missing else self._id(cell)
            elif cell == NULL_CELL or (cell == NULL_TEXT and name in options.text_field):
                fields[name] = None
            else:
                fields[name] = cell if name in options.text_field else cell.strip()
        return fields

    def _id(self, cell: str) -> str:
        cell = cell.strip()
        is_float = cell.endswith(".0") and _FLOAT_ID.fullmatch(cell)
        return cell[:-2] if is_float and not self._keeps_id(cell) else cell

    def _plain_rows(self, records: list[bytes]) -> list[list[str]] | None:
        """The records' cells, if each record is a row of the full width, and no header."""
        header = self._header
        joined = b"".join(records)
        if 0 in joined or max(map(len, records)) > HEAD_BYTES or records[0] == header.data:
            return None
        try:
            rows = list(csv_reader(map(bytes.decode, records), header.delimiter))
        except (csv.Error, UnicodeDecodeError):
            return None
        is_regular = len(rows) == len(records) and set(map(len, rows)) == {len(header.names)}
        if not is_regular or header.names in rows:
            return None
        if self._is_tsv and b"\\" in joined:
            for at, record in enumerate(records):
                if b"\\" in record:
                    rows[at] = without_copy_escapes(rows[at])
        return rows

    def _column(self, rows: list[list[str]], name: str) -> list[str | None]:
        """As `_fields` gives them. An id of None sends the rows there, where quotes are seen."""
        cells = map(operator.itemgetter(self._header.columns[name]), rows)
        if name == self._options.id_field:
            return [None if id == R_MISSING else id for id in map(self._id, cells)]
        return [None if cell == NULL_CELL else cell.strip() for cell in cells]


def _spelt_as_in_feeds(name: str) -> str:
    """Some warehouses put every column's name in capitals."""
    name = name.strip()
    return name.lower() if name not in FLAT_MARKERS and name.lower() in FLAT_MARKERS else name
