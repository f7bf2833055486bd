"""Rows of cells from a file that was typed by hand or saved from a spreadsheet."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ri_stream.errors import InputError
from ri_stream.text.marks import MARKS, mark_of

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,2})?", re.IGNORECASE)
# A comment, or the line that tells Excel the separator. A word such as #tag is neither.
IGNORED = re.compile(r'"?#(\W|$)|sep=.$')


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: list[str]

    def fault(self, cause: str, remedy: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}, {cause}.", remedy)

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def number(self, column: int) -> float | None:
        text = unicodedata.normalize("NFKC", self.cell(column)).replace("−", "-")
        return float(text.replace(",", ".")) if NUMBER.fullmatch(text) else None

    def headed(self, pattern: str) -> list[int]:
        """The columns whose heading matches, if this is a header. Only its letters count."""
        names = (re.sub(r"[\W\d_]", "", cell.lower()) for cell in self.cells)
        return [column for column, name in enumerate(names) if re.fullmatch(pattern, name)]


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, numbered from 1."""
    with path.open("rb") as file:
        mark = file.read(len(mark_of(file.peek(4))))
        lines = io.TextIOWrapper(file, MARKS.get(mark, "utf-8"), errors="replace")
        for number, line in enumerate(lines, 1):
            if "\ufffd" in line or "\0" in line:
                raise Row(path, number, []).fault("is not text in UTF-8", "Save it as UTF-8.")
            if line.strip():
                yield number, line.rstrip("\r\n")


def read_rows(path: Path) -> list[Row]:
    """At least one row. Cells are stripped, and empty ones at a row's end are dropped."""
    lines = {number: line for number, line in read_lines(path) if not IGNORED.match(line.strip())}
    separator = _separator([line for line in lines.values() if not line.startswith((":", '":'))])
    rows = []
    for number, line in lines.items():
        row = Row(path, number, [])
        try:
            row.cells.extend(_split(line, separator))
        except csv.Error:
            raise row.fault("is too long for a row of words", "Give a test file.") from None
        while row.cells and not row.cells[-1]:
            row.cells.pop()
        if row.cells:
            rows.append(row)
    if not rows:
        raise InputError(f"{path} is empty.", "Give a test with one item a line.")
    return rows


def _separator(lines: list[str]) -> str | None:
    """Every kind of row has three cells or more. None stands for any run of spaces."""
    for separator in "\t;,":
        if 2 * sum(line.count(separator) >= 2 for line in lines) > len(lines):
            return separator
    return None


def _split(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return line.split()
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]
