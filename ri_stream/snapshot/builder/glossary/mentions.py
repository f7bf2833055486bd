"""Counts what only the kept text shows: definitions, and words that are written in capitals.

A snapshot notes which document each mention came from. So the next one reads only the documents
that changed, and the mentions of a deleted document leave with it.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from ri_stream.snapshot.builder.glossary.definitions import AcronymDefinition, find_definitions
from ri_stream.snapshot.format.files import SnapshotFiles
from ri_stream.store.model import Document
from ri_stream.store.state import State
from ri_stream.text.tokens import Tokenizer

NAMES_FILE = "mentions.json"
ROWS_FILE = "mentions.bin"
ROW = np.dtype([("document", "<u8"), ("name", "<u4")])
ROWS_AT_ONCE = 1 << 18
# This bounds memory. What is common has been seen long before there are so many.
MAX_NAMES = 300_000
# Raise it when `_names_in` changes, so that the next snapshot reads all the text again.
RULES_VERSION = 1

_CAPITAL = "[A-ZÀ-ÖØ-ÞΑ-ΩА-Я]"
# The look-behind comes second, since a pattern that starts with a set is searched much faster.
_IN_CAPITALS = re.compile(rf"{_CAPITAL}(?<!\w.){_CAPITAL}\w{{0,4}}\b")


@dataclass(frozen=True)
class Mentions:
    definitions: dict[AcronymDefinition, int] = field(default_factory=dict)  # in how many documents
    in_capitals: dict[str, int] = field(default_factory=dict)  # how often, by word


class _MentionNames(msgspec.Struct):
    rules_version: int
    change_point: str
    # A word, or a short and a long form with a tab between them. An unused one is empty.
    names: list[str]


def count_mentions(state: State, previous: SnapshotFiles | None, folder: Path) -> Mentions:
    """Writes the mentions of a state's documents into a new snapshot's folder, and counts them."""
    if not (state.totals.documents and state.keeps_text and state.settings.has_spelling):
        return Mentions()
    tokenizer = Tokenizer.of(state.settings)
    is_span = state.since is not None or state.until is not None
    with (folder / ROWS_FILE).open("wb") as file:
        table = _MentionTable(file)
        documents = None
        if previous is not None and not is_span:
            documents = _continue(previous, state, table)
        if documents is None:
            documents = state.all_documents()
        table.add(_mentions_in(documents, tokenizer))
    # The change log is about the whole index, so no snapshot can go on from a span.
    change_point = "" if is_span else state.change_point
    stored = _MentionNames(RULES_VERSION, change_point, table.used_names())
    (folder / NAMES_FILE).write_bytes(msgspec.json.encode(stored))
    return table.mentions()


class _MentionTable:
    """Writes a row for each mention, and holds only the names and their counts."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._names: list[str] = []
        self._counts = np.zeros(MAX_NAMES, np.int64)

    def keep(self, names: list[str], rows: NDArray[Any], changed: Iterable[str]) -> None:
        """Starts from an earlier table, without the rows of the documents that changed."""
        hashes = np.array([*map(_hash_of, changed)], np.uint64)
        hashes.sort()
        self._names = names
        for start in range(0, len(rows), ROWS_AT_ONCE):
            block = rows[start : start + ROWS_AT_ONCE]
            if len(hashes):
                nearest = hashes.take(np.searchsorted(hashes, block["document"]), mode="clip")
                block = block[nearest != block["document"]]
            self._write(block)

    def add(self, mentions: Iterable[tuple[int, str]]) -> None:
        rows = self._numbered(mentions)
        while block := list(itertools.islice(rows, ROWS_AT_ONCE)):
            self._write(np.array(block, ROW))

    def used_names(self) -> list[str]:
        counts = self._counts[: len(self._names)].tolist()
        return [name if count else "" for name, count in zip(self._names, counts, strict=True)]

    def mentions(self) -> Mentions:
        found = Mentions()
        for number in np.flatnonzero(self._counts).tolist():
            word, _, long = self._names[number].partition("\t")
            count = int(self._counts[number])
            if long:
                found.definitions[AcronymDefinition(word, long)] = count
            else:
                found.in_capitals[word] = count
        return found

    def _numbered(self, mentions: Iterable[tuple[int, str]]) -> Iterator[tuple[int, int]]:
        self._names = self.used_names()
        numbers = {name: number for number, name in enumerate(self._names)}
        unused = [number for number, name in enumerate(self._names) if not name]
        for document, name in mentions:
            if name not in numbers:
                if unused:
                    numbers[name] = unused.pop()
                    self._names[numbers[name]] = name
                elif len(self._names) < MAX_NAMES:
                    numbers[name] = len(self._names)
                    self._names.append(name)
                else:
                    continue
            yield document, numbers[name]

    def _write(self, rows: NDArray[Any]) -> None:
        self._file.write(rows.tobytes())
        self._counts += np.bincount(rows["name"], minlength=MAX_NAMES)


def _continue(
    previous: SnapshotFiles, state: State, table: _MentionTable
) -> Iterator[Document] | None:
    """Keeps the mentions that still hold, and returns the documents to read. None means all."""
    if not previous.has(NAMES_FILE):
        return None
    earlier = msgspec.json.decode(previous.content(NAMES_FILE), type=_MentionNames)
    if earlier.rules_version != RULES_VERSION or not earlier.change_point:
        return None
    changes = state.changes_since(earlier.change_point)
    if changes is None:
        return None
    table.keep(earlier.names, np.frombuffer(previous.content(ROWS_FILE), ROW), changes.ids)
    return filter(None, map(state.document, changes.ids))


def _mentions_in(documents: Iterable[Document], tokenizer: Tokenizer) -> Iterator[tuple[int, str]]:
    for document in documents:
        if document.text is None:
            continue
        names = _names_in(document.text.decode(errors="replace"), tokenizer)
        if names:
            yield from zip(itertools.repeat(_hash_of(document.id)), names)


def _names_in(text: str, tokenizer: Tokenizer) -> list[str]:
    names = [word.lower() for word in _IN_CAPITALS.findall(text)]
    if "(" in text:
        definitions = dict.fromkeys(find_definitions(text, tokenizer))
        names += [f"{short}\t{long}" for short, long in definitions]
    return names


def _hash_of(document_id: str) -> int:
    return xxh3_64_intdigest(document_id.encode())
