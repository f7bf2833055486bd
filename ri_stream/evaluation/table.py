"""Rows of cells from a file that was typed by hand or saved from a spreadsheet."""

import csv
import json
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from ri_stream.errors import InputError

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,2})?", re.IGNORECASE)
# A comment, or the line that tells Excel the separator. A word such as #tag is neither.
IGNORED = re.compile(r'"?#(\W|$)|sep=.$')
MAX_FILE_BYTES = 256 << 20


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: list[str]

    def error(self, cause: str, remedy: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}, {cause}.", remedy)

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def select(self, columns: list[int]) -> "Row":
        return Row(self.path, self.line, [self.cell(column) for column in columns])

    def number(self, column: int) -> float | None:
        """It may have a decimal comma, full-width digits or a typographic minus."""
        text = unicodedata.normalize("NFKC", self.cell(column)).replace("−", "-")
        if not NUMBER.fullmatch(text):
            return None
        return float(text.replace(",", "."))

    def columns_named(self, pattern: str) -> list[int]:
        """The columns whose heading matches, if this is a header. Only its letters count."""
        names = (re.sub(r"[\W\d_]", "", cell.lower()) for cell in self.cells)
        return [column for column, name in enumerate(names) if re.fullmatch(pattern, name)]


def read_lines(path: Path) -> dict[int, str]:
    """The lines that are not blank, by their number from 1."""
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB.", "Give a test file.")
    # Excel saves "Unicode text" as UTF-16.
    text = data.decode(json.detect_encoding(data), "replace")
    lines = dict(enumerate(re.split("\r\n?|\n", text), 1))
    for number, line in lines.items():
        if "\ufffd" in line or "\0" in line:
            raise Row(path, number, []).error("is not text in UTF-8", "Save it as UTF-8.")
    return {number: line for number, line in lines.items() if line.strip()}


def read_rows(path: Path) -> list[Row]:
    """At least one row. Cells are stripped, and empty ones at a row's end are dropped."""
    lines = {at: line for at, line in read_lines(path).items() if not IGNORED.match(line.strip())}
    # A line that starts with a colon names a section of analogies.
    items = [line for line in lines.values() if not line.startswith((":", '":'))]
    separator = _separator(items)
    try:
        table = {number: _cells(line, separator) for number, line in lines.items()}
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}.", "Give a test file.") from None
    if _has_row_numbers(list(table.values())):
        table = {number: cells[1:] for number, cells in table.items()}
    rows = [Row(path, number, cells) for number, cells in table.items() if cells]
    if not rows:
        raise InputError(f"{path} is empty.", "Give a test with one item a line.")
    return rows


def _has_row_numbers(table: list[list[str]]) -> bool:
    """pandas and R write the rows' numbers in a first column without a heading."""
    column = [cells[0] for cells in table if cells]
    if not column or column[0]:
        return False
    return all(cell.isdigit() for cell in column[1:])


def _separator(lines: list[str]) -> str | None:
    """Every kind of row has three cells or more. None stands for any run of spaces."""
    for separator in "\t;,":
        fitting = [line for line in lines if line.count(separator) >= 2]
        if len(fitting) > len(lines) / 2:
            return separator
    return None


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return line.split()
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells
