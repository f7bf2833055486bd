"""Reads labelled texts from JSON lines, a JSON list, or a table with a header."""

import csv
import io
import json
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path

from xopen import xopen

from ri_stream.errors import InputError
from ri_stream.evaluation.labelled import LabelledTexts
from ri_stream.evaluation.table import MAX_FILE_BYTES

# The names of the two fields, in order of preference.
TEXT_FIELDS = ("text", "sentence", "utterance", "content", "body", "query", "title")
LABEL_FIELDS = ("label", "class", "category", "intent", "topic", "tag")
SEPARATORS = "\t;,"
HEAD_BYTES = 4096
COMPRESSED = (".gz", ".bz2", ".xz", ".zst")

Record = tuple[str, object]  # where it is in its file, and its value


def is_labelled(path: Path) -> bool:
    """Whether a file is JSON, or has a header that names a text and a label."""
    data = _read(path, HEAD_BYTES)
    head = data.decode(json.detect_encoding(data), "replace").lstrip()
    return head.startswith(("{", "[")) or _separator(head) is not None


def read_labelled(path: Path) -> LabelledTexts:
    data = _read(path, MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB.", "Give a sample of it.")
    try:
        content = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text in UTF-8.", "Save it as UTF-8.") from None
    read_records = _json_records if content.lstrip().startswith(("{", "[")) else _table_records
    texts = []
    labels = []
    for place, record in read_records(path, content):
        text, label = _text_and_label(record)
        if not isinstance(text, str) or not isinstance(label, str | int | float) or label == "":
            raise InputError(
                f"{path}, {place}, lacks a text or a single label.",
                "Give each record the fields text and label. For retrieval, give the folder.",
            )
        texts.append(text)
        labels.append(str(label).strip())
    if sum(count > 1 for count in Counter(labels).values()) < 2:
        raise InputError(
            f"{path} has too few texts to tell labels apart.",
            "Give at least two labels, each with two texts or more.",
        )
    name = Path(path.stem).stem if path.suffix in COMPRESSED else path.stem
    return LabelledTexts(name, texts, labels)


def _read(path: Path, limit: int) -> bytes:
    with path.open("rb") as raw:
        try:
            with xopen(raw, "rb", threads=0) as file:
                return file.read(limit)
        except Exception as error:  # Each decompressor has errors of its own.
            raise InputError(f"Cannot read {path}: {error}.", "Copy it again.") from None


def _json_records(path: Path, content: str) -> Iterator[Record]:
    if content.lstrip().startswith("["):
        items = _parsed(path, "its list", content)
        assert isinstance(items, list)
        yield from ((f"item {number}", item) for number, item in enumerate(items, 1))
        return
    for number, line in enumerate(content.split("\n"), 1):
        if line.strip():
            yield f"line {number}", _parsed(path, f"line {number}", line)


def _parsed(path: Path, place: str, text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise InputError(f"{path}, {place}, is not valid JSON.", "Correct it.") from None


def _table_records(path: Path, content: str) -> Iterator[Record]:
    table = content.lstrip("\r\n ")
    blank_lines = content.count("\n", 0, len(content) - len(table))
    separator = _separator(table)
    if separator is None:
        raise InputError(
            f"{path} has no header that names a text and a label.",
            "Add a first line such as text,label.",
        )
    rows = csv.DictReader(io.StringIO(table, newline=""), delimiter=separator, strict=True)
    try:
        for row in rows:
            if None in row:
                raise csv.Error("it has more cells than the header")
            if any(row.values()):
                yield f"line {blank_lines + rows.line_num}", row
    except csv.Error as error:
        line = blank_lines + rows.line_num
        raise InputError(
            f"{path}, near line {line}, is not a row of the table: {error}.",
            "Put a text that holds a separator or a quote in quotes, or save it as JSON lines.",
        ) from None


def _separator(content: str) -> str | None:
    """The one with which the first line is a header of a text and a label, if there is one."""
    first_line = "".join(content[:HEAD_BYTES].splitlines()[:1])
    for separator in SEPARATORS:
        names = {_plain(name) for name in first_line.split(separator)}
        if _first_of(TEXT_FIELDS, names) and _first_of(LABEL_FIELDS, names):
            return separator
    return None


def _text_and_label(record: object) -> tuple[object, object]:
    if not isinstance(record, Mapping):
        return None, None
    fields = {_plain(name): value for name, value in record.items()}
    text_field = _first_of(TEXT_FIELDS, fields)
    label_field = _first_of(LABEL_FIELDS, fields)
    if not text_field or not label_field:
        return None, None
    return fields[text_field], fields[label_field]


def _first_of(wanted: Iterable[str], names: Container[str]) -> str:
    return next((name for name in wanted if name in names), "")


def _plain(name: str) -> str:
    return name.strip(' "').lower()
