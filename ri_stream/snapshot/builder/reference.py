"""The small reference that a new snapshot is fitted to, and its file in the index.

The file travels with backups, so a space outlives its snapshots. The store drops the entries of
erased words when it copies the file, which is why each entry has a checksum of its own.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
from crc32c import crc32c

from ri_stream.durable import atomic_file
from ri_stream.native.arrays import F32
from ri_stream.snapshot.format.files import SnapshotFiles
from ri_stream.snapshot.format.strings import Strings
from ri_stream.snapshot.linalg.dense import top_k
from ri_stream.snapshot.lineage import column_key
from ri_stream.sums.settings import Settings

REFERENCE_FILE = "space/reference.msgpack"
ANCHOR_CELLS = 4096 * 300
MAX_ANCHORS = 4096


@dataclass(frozen=True)
class Anchors:
    """Words or terms, each with its vector."""

    names: list[str]
    vectors: F32


@dataclass(frozen=True)
class Space:
    id: str
    columns: str  # see `column_key`
    rank: int | None
    dimensions: int
    document_rank: int  # 0 without documents
    rotation: bytes  # float32, applied before thresholding
    is_served: bool = False


@dataclass(frozen=True)
class Reference:
    space: Space
    words: Anchors  # the most frequent
    terms: Anchors  # of documents: all from a snapshot, and the weightiest from the file

    @classmethod
    def of(cls, files: SnapshotFiles) -> Self:
        info, documents = files.info, files.info.documents
        space = Space(
            info.space,
            column_key(Settings(**info.settings)),
            info.rank,
            info.dimensions,
            documents.rank if documents else 0,
            files.array("rotation").tobytes() if info.rank else b"",
        )
        count = min(_anchor_count(info.dimensions, info.rank), info.words)
        names = str(files.content("words.txt"), "utf-8").split("\n", count)[:count]
        terms = Anchors([], np.empty((0, 0), np.float32))
        if documents:
            terms = Anchors(list(Strings(files, "terms")), files.array("term_vectors"))
        return cls(space, Anchors(names, files.array("vectors")[:count]), terms)

    @classmethod
    def read(cls, index: Path) -> Self | None:
        """None if the index has none. Raises ValueError if it is damaged."""
        try:
            stored = msgspec.msgpack.decode((index / REFERENCE_FILE).read_bytes(), type=_File)
            space = msgspec.msgpack.decode(_checked("", stored.header), type=Space)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError as error:
            raise ValueError(error) from None
        words = _unpacked(stored.words, space.dimensions)
        return cls(space, words, _unpacked(stored.terms, space.document_rank))

    def without_words(self) -> Self:
        none = Anchors([], np.empty((0, 0), np.float32))
        return type(self)(self.space, none, none)

    def write(self, index: Path, mode: int) -> None:
        names, vectors, rank = self.terms.names, self.terms.vectors, self.space.document_rank
        kept = top_k(np.einsum("ij,ij->i", vectors, vectors), _anchor_count(rank, rank))
        terms = Anchors([names[at] for at in kept], vectors[kept])
        header = _with_crc("", msgspec.msgpack.encode(self.space))
        content = msgspec.msgpack.encode(_File(header, _packed(self.words), _packed(terms)))
        (index / REFERENCE_FILE).parent.mkdir(exist_ok=True)
        with atomic_file(index / REFERENCE_FILE) as partial:
            partial.touch(mode & 0o666)
            partial.write_bytes(content)


@dataclass(frozen=True)
class _File:
    header: bytes
    words: dict[str, bytes]
    terms: dict[str, bytes]


def _anchor_count(dimensions: int, rank: int | None) -> int:
    """A fit needs a few anchors for each dimension. Without an SVD they only measure movement."""
    return max(min(ANCHOR_CELLS // (dimensions + 1) + 1, MAX_ANCHORS), 3 * (rank or 0))


def _packed(anchors: Anchors) -> dict[str, bytes]:
    rows = zip(anchors.names, anchors.vectors.astype("<f2"), strict=True)
    return {name: _with_crc(name, row.tobytes()) for name, row in rows}


def _unpacked(entries: dict[str, bytes], width: int) -> Anchors:
    cells = np.frombuffer(b"".join(map(_checked, entries, entries.values())), "<f2")
    return Anchors(list(entries), cells.reshape(len(entries), width).astype(np.float32))


def _with_crc(name: str, value: bytes) -> bytes:
    return value + crc32c(name.encode() + value).to_bytes(4, "little")


def _checked(name: str, entry: bytes) -> bytes:
    if entry != _with_crc(name, entry[:-4]):
        raise ValueError("a checksum is wrong")
    return entry[:-4]
