"""An index's documents in a scratch file, which is read a block at a time."""

import array
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from ri_stream.native.arrays import I64
from ri_stream.parallel import ordered_map
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.format.documents import NO_TIME
from ri_stream.snapshot.format.strings import write_strings
from ri_stream.store.model import Fields
from ri_stream.store.state import State
from ri_stream.text.scan import Tokens
from ri_stream.text.tokens import STORED

BLOCK_BYTES = 1 << 21


@dataclass(frozen=True)
class SpooledDocuments:
    path: Path  # a line of tokens for each document, in the byte order of their ids
    hashes: I64  # of each document's tokens
    fields_path: Path | None = None  # a line of JSON for each document, if any has kept fields

    @property
    def count(self) -> int:
        return len(self.hashes)

    def lines(self) -> Iterator[list[bytes]]:
        return _lines(self.path)

    def fields(self) -> Iterator[list[Fields | None]]:
        if self.fields_path is not None:
            for lines in _lines(self.fields_path):
                yield [msgspec.json.decode(line) for line in lines]

    def tokens(self) -> Iterator[Tokens]:
        return ordered_map(STORED.scan, self.lines())


def spool_documents(state: State, build: Build) -> SpooledDocuments:
    """Writes the snapshot's ids and times. It only copies, to keep the read transaction short."""
    path = build.scratch / "tokens"
    fields_path = build.scratch / "fields" if state.kept_field_names() else None
    if not state.totals.documents:
        return SpooledDocuments(path, np.empty(0, np.int64))
    hashes = array.array("Q")
    times = array.array("q")
    with contextlib.ExitStack() as stack:
        lines = stack.enter_context(path.open("wb", BLOCK_BYTES))
        fields = stack.enter_context(fields_path.open("wb")) if fields_path else None

        def ids() -> Iterator[str]:
            for document in state.all_documents():
                lines.write(document.tokens + b"\n")
                hashes.append(xxh3_64_intdigest(document.tokens))
                times.append(NO_TIME if document.time is None else document.time)
                if fields is not None:
                    fields.write(msgspec.json.encode(document.fields) + b"\n")
                yield document.id

        write_strings(build.folder, "document_ids", ids())
    (build.folder / "document_times.bin").write_bytes(np.array(times, "<i8").data)
    return SpooledDocuments(path, np.frombuffer(hashes, np.int64), fields_path)


def _lines(path: Path) -> Iterator[list[bytes]]:
    with path.open("rb", BLOCK_BYTES) as file:
        while lines := file.readlines(BLOCK_BYTES):
            yield lines
