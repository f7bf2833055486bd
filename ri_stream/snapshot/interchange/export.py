"""Writes vectors in the formats that other tools read."""

import contextlib
import functools
import json
import logging
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np

from ri_stream.durable import atomic_file
from ri_stream.errors import UsageError
from ri_stream.native.arrays import F32, F64
from ri_stream.progress import Progress, silent
from ri_stream.snapshot.linalg.dense import spans
from ri_stream.snapshot.reader import Snapshot

log = logging.getLogger(__name__)

DIGITS = 9  # these give a float32 back exactly
PROJECTOR_CONFIG = b"""embeddings {
  tensor_name: "ri-stream"
  tensor_path: "vectors.tsv"
  metadata_path: "metadata.tsv"
}
"""


@dataclass(frozen=True)
class ExportTable:
    """Vectors under unique keys."""

    key_name: str  # "word" or "id"
    keys: Sequence[str]
    width: int
    blocks: Callable[[], Iterable[F32]]  # of consecutive rows

    def rows(self, progress: Progress) -> Iterator[F32]:
        for block in self._reported_blocks(progress):
            yield from block

    def decimal_rows(self, separator: bytes, progress: Progress) -> Iterator[bytes]:
        """A JSON encoder writes numbers several times as fast as a format string does."""
        for block in self._reported_blocks(progress):
            for row in _rounded(block):
                listed = msgspec.json.encode(row.tolist())[1:-1] + b","
                numbers = listed.replace(b".0,", b",").removesuffix(b",")
                yield numbers.replace(b",", separator)

    def _reported_blocks(self, progress: Progress) -> Iterator[F32]:
        done = 0
        for block in self.blocks():
            progress("Writing", done, len(self.keys))
            done += len(block)
            yield block


def word_table(snapshot: Snapshot, phrases: bool = True) -> ExportTable:
    """The words, and then the phrases with underscores, unless that is also a word's spelling."""
    phrase_rows: dict[str, int] = {}
    if phrases:
        for row, phrase in enumerate(snapshot.phrases.keys):
            key = phrase.replace(" ", "_")
            if key not in snapshot.key_to_index:
                phrase_rows.setdefault(key, row)

    def blocks() -> Iterator[F32]:
        for span in spans(len(snapshot), snapshot.vector_size):
            yield snapshot.rows(span)
        if phrase_rows:
            yield snapshot.phrase_vectors[list(phrase_rows.values())]

    keys = [*snapshot.index_to_key, *phrase_rows]
    return ExportTable("word", keys, snapshot.vector_size, blocks)


def export(table: ExportTable, out: Path, to: str, progress: Progress = silent) -> None:
    """`out` is a file, or for the projector a folder. No file is ever left half written."""
    if to not in FORMATS:
        raise UsageError(f"There is no format {to}.", f"Use one of {', '.join(FORMATS)}.")
    FORMATS[to](table, out, progress)


@contextlib.contextmanager
def output_file(path: Path) -> Iterator[BinaryIO]:
    """The file appears whole or not at all, and keeps the permissions of one that it replaces."""
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        with path.open("wb") as file:
            yield file
        return
    if not path.parent.is_dir():
        raise UsageError(f"The folder {path.parent} does not exist.", "Create it first.")
    with atomic_file(path.resolve()) as partial, partial.open("xb") as file:
        if path.exists():
            shutil.copymode(path, partial)
        yield file


def _word2vec(table: ExportTable, out: Path, progress: Progress, binary: bool = False) -> None:
    rows: Iterator[bytes]
    if binary:
        rows = (row.astype("<f4").tobytes() for row in table.rows(progress))
    else:
        rows = table.decimal_rows(b" ", progress)
    with output_file(out) as file:
        file.write(b"%d %d\n" % (len(table.keys), table.width))
        for key, numbers in zip(_without_spaces(table.keys), rows, strict=True):
            file.write(b"%b %b\n" % (key.encode(), numbers))


def _projector(table: ExportTable, out: Path, progress: Progress) -> None:
    out.mkdir(exist_ok=True)
    with output_file(out / "vectors.tsv") as numbers, output_file(out / "metadata.tsv") as labels:
        # The projector expects no header above a single column.
        for key, row in zip(table.keys, table.decimal_rows(b"\t", progress), strict=True):
            numbers.write(row + b"\n")
            labels.write(_as_cell(key).encode() + b"\n")
    with output_file(out / "projector_config.pbtxt") as config:
        config.write(PROJECTOR_CONFIG)


def _npz(table: ExportTable, out: Path, progress: Progress) -> None:
    vectors = np.fromiter(table.rows(progress), (np.float32, table.width), len(table.keys))
    with output_file(out) as file:
        keys = np.array(table.keys, str)
        if table.key_name == "word":
            np.savez(file, words=keys, vectors=vectors)
        else:
            np.savez(file, ids=keys, vectors=vectors)


def _jsonl(table: ExportTable, out: Path, progress: Progress) -> None:
    name = table.key_name.encode()
    with output_file(out) as file:
        for key, numbers in zip(table.keys, table.decimal_rows(b", ", progress), strict=True):
            quoted = json.dumps(key).encode()
            file.write(b'{"%b": %b, "vector": [%b]}\n' % (name, quoted, numbers))


def _without_spaces(keys: Sequence[str]) -> Iterator[str]:
    """word2vec ends a key at white space, which the id of an item or a document can hold."""
    taken = set(keys)
    changed = 0
    for key in keys:
        safe = re.sub(r"\s", "_", key)
        if safe != key:
            while safe in taken:
                safe += "_"
            taken.add(safe)
            changed += 1
        yield safe
    if changed:
        log.warning("In %d keys, white space became _. The formats jsonl and npz keep it.", changed)


def _as_cell(key: str) -> str:
    """A spreadsheet takes these first characters for a formula or a quotation, unless marked."""
    key = " ".join(key.split())
    if key.startswith(("=", "+", "-", "@", '"')):
        return f"'{key}"
    return key


def _rounded(block: F32) -> F64:
    """Each number at DIGITS significant digits, so that it prints no longer than that."""
    exact = block.astype(np.float64)
    magnitudes = np.where(exact == 0, 1, np.abs(exact))
    places = DIGITS - 1 - np.floor(np.log10(magnitudes))
    scales = np.power(10.0, places)
    rounded: F64 = np.rint(exact * scales) / scales
    return rounded


FORMATS: dict[str, Callable[[ExportTable, Path, Progress], None]] = {
    "word2vec": _word2vec,
    "word2vec-binary": functools.partial(_word2vec, binary=True),
    "projector": _projector,
    "npz": _npz,
    "jsonl": _jsonl,
}
