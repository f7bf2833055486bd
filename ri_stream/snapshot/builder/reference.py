"""The small reference that a new snapshot is fitted to, and its file in the index.

Each snapshot holds the reference for the next one. The index keeps a copy, which travels with
backups, so a space outlives its snapshots. The store drops the entries of erased words when it
copies the file, which is why each entry has a checksum of its own.
"""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
from crc32c import crc32c

from ri_stream.durable import atomic_file
from ri_stream.snapshot.builder.alignment import NamedVectors, TableReference
from ri_stream.snapshot.format.files import SnapshotFiles, save_array
from ri_stream.snapshot.format.strings import Strings, write_strings
from ri_stream.snapshot.linalg.dense import normalize
from ri_stream.snapshot.lineage import column_key
from ri_stream.sums.settings import Settings

REFERENCE_FILE = "space/reference.msgpack"
# The names of the anchors' files in a snapshot.
WORD_ANCHORS = "anchors"
TEXT_ANCHORS = "text_anchors"
# The limits on the latest vectors that a reference holds.
MAX_LATEST_WORDS = 4096
MAX_LATEST_CELLS = MAX_LATEST_WORDS * 300
CRC_BYTES = 4


@dataclass(frozen=True)
class Space:
    id: str
    columns: str  # see `column_key`
    rank: int | None
    dimensions: int
    document_rank: int  # 0 without documents
    rotation: bytes  # float32, applied before thresholding
    is_served: bool = False
    # As in the manifest of the snapshot that the reference was made from.
    catch_up: int = 0
    revision: str = ""
    text_space: str = ""  # empty before format 3
    teacher: str | None = None

    @property
    def successor_id(self) -> str:
        """The id for a copy that has outgrown this reference.

        Shards may be merged anew each night. All those merges are fitted to the same reference,
        so they can be compared with each other, and share an id.
        """
        return hashlib.sha256(f"{self.id} {self.revision}".encode()).hexdigest()[: len(self.id)]


@dataclass(frozen=True)
class Reference:
    space: Space
    words: TableReference
    terms: TableReference  # the words' rows in the table for texts; empty without documents

    @classmethod
    def of(cls, files: SnapshotFiles) -> Self:
        info = files.info
        space = Space(
            id=info.space,
            columns=column_key(Settings(**info.settings)),
            rank=info.rank,
            dimensions=info.dimensions,
            document_rank=info.documents.rank if info.documents else 0,
            rotation=files.array("rotation").tobytes() if info.rank else b"",
            catch_up=info.catch_up,
            revision=info.revision,
            text_space=info.texts.space if info.texts else "",
            teacher=info.texts.teacher if info.texts else None,
        )
        words = TableReference(read_anchors(files, WORD_ANCHORS), _frequent_words(files))
        terms = TableReference(read_anchors(files, TEXT_ANCHORS), _frequent_terms(files))
        return cls(space, words, terms)

    @classmethod
    def read(cls, index: Path) -> Self | None:
        """None if the index has none. Raises ValueError if it is damaged."""
        try:
            content = (index / REFERENCE_FILE).read_bytes()
        except FileNotFoundError:
            return None
        try:
            stored = msgspec.msgpack.decode(content, type=_ReferenceFile)
            space = msgspec.msgpack.decode(_checked("", stored.header), type=Space)
        except msgspec.DecodeError as error:
            raise ValueError(error) from None
        anchors = _unpacked(stored.anchors, space.dimensions)
        latest = _unpacked(stored.words, space.dimensions)
        term_anchors = _unpacked(stored.term_anchors, space.document_rank)
        terms = _unpacked(stored.terms, space.document_rank)
        return cls(space, TableReference(anchors, latest), TableReference(term_anchors, terms))

    @property
    def has_words(self) -> bool:
        return any(table.anchors.names or table.latest.names for table in (self.words, self.terms))

    def without_words(self) -> Self:
        return type(self)(self.space, TableReference.empty(), TableReference.empty())

    def write(self, index: Path, mode: int) -> None:
        stored = _ReferenceFile(
            header=_with_crc("", msgspec.msgpack.encode(self.space)),
            words=_packed(self.words.latest),
            terms=_packed(self.terms.latest),
            anchors=_packed(self.words.anchors),
            term_anchors=_packed(self.terms.anchors),
        )
        path = index / REFERENCE_FILE
        path.parent.mkdir(exist_ok=True)
        with atomic_file(path) as partial:
            partial.touch(mode & 0o666)
            partial.write_bytes(msgspec.msgpack.encode(stored))


@dataclass(frozen=True)
class _ReferenceFile:
    """Each map goes from a word to its vector. The store relies on that to drop erased words."""

    header: bytes
    words: dict[str, bytes]
    terms: dict[str, bytes]
    # Format 2 has no anchors.
    anchors: dict[str, bytes] = field(default_factory=dict)
    term_anchors: dict[str, bytes] = field(default_factory=dict)


def write_anchors(folder: Path, name: str, anchors: NamedVectors) -> None:
    """Adds a table's anchors to a snapshot."""
    write_strings(folder, name, anchors.names)
    save_array(folder / f"{name}.npy", anchors.vectors.astype("<f2"))


def read_anchors(files: SnapshotFiles, name: str) -> NamedVectors:
    """A snapshot has none without an SVD, or before format 3."""
    if not files.has(f"{name}.npy"):
        return NamedVectors.empty()
    return NamedVectors(list(Strings(files, name)), files.array(name).astype(np.float32))


def _frequent_words(files: SnapshotFiles) -> NamedVectors:
    info = files.info
    count = min(_latest_count(info.dimensions, info.rank), info.words)
    text = str(files.content("words.txt"), "utf-8")
    names = text.split("\n", count)[:count]
    return NamedVectors(names, files.array("vectors")[:count])


def _frequent_terms(files: SnapshotFiles) -> NamedVectors:
    if not files.has("text_words.txt"):
        return NamedVectors.empty()
    cells = files.array("text_rows")
    count = _latest_count(cells.shape[1], cells.shape[1])
    names = str(files.content("text_words.txt"), "utf-8").split("\n", count)[:-1]
    return NamedVectors(names, normalize(cells[: len(names)]))


def _latest_count(dimensions: int, rank: int | None) -> int:
    """Enough for a fit, which needs a few words for each dimension that an SVD keeps."""
    fitting = MAX_LATEST_CELLS // (dimensions + 1) + 1
    return max(min(fitting, MAX_LATEST_WORDS), 3 * (rank or 0))


def _packed(table: NamedVectors) -> dict[str, bytes]:
    rows = zip(table.names, table.vectors.astype("<f2"), strict=True)
    return {name: _with_crc(name, row.tobytes()) for name, row in rows}


def _unpacked(entries: dict[str, bytes], width: int) -> NamedVectors:
    rows = [_checked(name, entry) for name, entry in entries.items()]
    cells = np.frombuffer(b"".join(rows), "<f2")
    return NamedVectors(list(entries), cells.reshape(len(entries), width).astype(np.float32))


def _with_crc(name: str, value: bytes) -> bytes:
    checksum = crc32c(name.encode() + value)
    return value + checksum.to_bytes(CRC_BYTES, "little")


def _checked(name: str, entry: bytes) -> bytes:
    value = entry[:-CRC_BYTES]
    if entry != _with_crc(name, value):
        raise ValueError("a checksum is wrong")
    return value
