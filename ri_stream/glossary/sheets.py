"""Decisions as CSV, for spreadsheets: every term stays text, and their ways of saving are read."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ri_stream.errors import InputError
from ri_stream.glossary.decisions import Decision, parse_pair, tokenized
from ri_stream.glossary.pairs import EntryStatus
from ri_stream.text.tokens import Tokenizer

COLUMNS = ("term", "equivalent", "decision", "one way")
MAX_FILE_BYTES = 64 << 20
SEPARATORS = ",;\t|"
# A title or a note may stand above the header.
MAX_ROWS_BEFORE_HEADER = 20

YES = ("yes", "y", "true", "1", "x")
NO = ("no", "n", "false", "0")
STATUS_OF: dict[str, EntryStatus] = {
    **dict.fromkeys(("accepted", "accept", *YES), "accepted"),
    **dict.fromkeys(("rejected", "reject", *NO), "rejected"),
    **dict.fromkeys(("proposed", "undo"), "proposed"),
}
# Headings, as their letters in lower case. Of the decision's, the first that a file has counts.
DECISION_HEADINGS = ("decision", "action", "verdict", "status")
TERM_HEADING = re.compile(r"(term|word)[sab]?|equivalent|synonym|pair|[ab]|first|second")

# A spreadsheet would run these as formulas, or turn them into numbers, dates or truth values.
_NOT_TEXT = re.compile(r"[=+\-@'\s]|(true|false)$|(\w+ )?[\d.]|[^\W\d]{3,9}\d+$", re.IGNORECASE)

Row = list[str]


def as_csv(header: Sequence[str], rows: Iterable[Sequence[str | int]]) -> bytes:
    """The byte order mark tells Excel that it is UTF-8."""
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(header)
    writer.writerows([_as_text(cell) for cell in row] for row in rows)
    return out.getvalue().encode("utf-8-sig")


def decision_cells(terms: Sequence[str], status: EntryStatus | None, one_way: bool) -> Row:
    """The cells under COLUMNS. Without a status, the decision is left for a person to fill in."""
    return [*terms, status or "", "yes" if one_way else ""]


def read_sheet(path: Path, tokenizer: Tokenizer) -> list[Decision]:
    """A row whose decision is blank is skipped."""
    text = _text_of(path)
    for separator in SEPARATORS:
        layout = _layout_of(_rows(path, text, separator))
        if layout:
            break
    else:
        raise InputError(
            f"{path} has no column of decisions.",
            "Give it the header term,equivalent,decision, and write accept or reject in each row.",
        )
    decisions = []
    for line, row in _rows(path, text, separator, strict=True):
        if line <= layout.header_line or row == layout.header:
            continue
        try:
            decision = layout.decision_in(row)
            if decision:
                decisions.append(tokenized(decision, tokenizer))
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    return decisions


@dataclass(frozen=True)
class _SheetLayout:
    terms: list[int]  # two columns, or one that holds "a = b"
    decision: int
    one_way: int | None = None
    header: Row | None = None
    header_line: int = 0

    def decision_in(self, row: Row) -> Decision | None:
        if any(row[len(self.header or row) :]):
            raise InputError("It has more cells than the header.", "Put its terms in quotes.")
        word = _cell(row, self.decision)
        if not word:
            return None
        status = STATUS_OF.get(word.lower())
        if status is None:
            raise InputError(f"{word[:40]!r} is no decision.", "Write accept, reject or undo.")
        terms = [_cell(row, column) for column in self.terms]
        if len(terms) == 1:
            return parse_pair(terms[0], status)
        one_way = "" if self.one_way is None else _cell(row, self.one_way).lower()
        if one_way not in ("", *YES, *NO):
            raise InputError(f"One way cannot be {one_way[:40]!r}.", "Write yes, or nothing.")
        return Decision((terms[0], terms[1]), status, one_way in YES)


def _as_text(cell: str | int) -> str | int:
    return f"'{cell}" if isinstance(cell, str) and _NOT_TEXT.match(cell) else cell


def _cell(row: Row, column: int) -> str:
    return row[column].removeprefix("'") if column < len(row) else ""


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB.", "Split it.")
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text in UTF-8.", "Save it as CSV UTF-8.") from None


def _rows(path: Path, text: str, separator: str, strict: bool = False) -> Iterator[tuple[int, Row]]:
    """Each row that is not blank, after its line's number. `strict` refuses a stray quote."""
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(
            f"{path}, line {reader.line_num}, is not CSV: {error}.", "Check its quotes."
        ) from None


def _layout_of(rows: Iterator[tuple[int, Row]]) -> _SheetLayout | None:
    """From the header or, if a row of two terms and a decision comes first, from that."""
    for _, (line, row) in zip(range(MAX_ROWS_BEFORE_HEADER), rows, strict=False):
        layout = _layout_of_header(line, row)
        if layout:
            return layout
        if len(row) >= 3 and row[2].lower() in STATUS_OF and not any(row[4:]):
            return _SheetLayout([0, 1], 2, 3)
    return None


def _layout_of_header(line: int, row: Row) -> _SheetLayout | None:
    headings = [re.sub(r"[\W\d_]", "", cell.lower()) for cell in row]
    decisions = [headings.index(name) for name in DECISION_HEADINGS if name in headings]
    terms = [column for column, name in enumerate(headings) if TERM_HEADING.fullmatch(name)]
    if not decisions or not 1 <= len(terms) <= 2:
        return None
    one_way = headings.index("oneway") if "oneway" in headings else None
    # The direction of a one-way rule must not depend on the order of the columns.
    terms.sort(key=lambda column: headings[column] in ("equivalent", "synonym", "b", "second"))
    return _SheetLayout(terms, decisions[0], one_way, row, line)
