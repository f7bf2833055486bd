"""Keeps a compacted topic equal to a snapshot, by sending only the words that differ.

The topic itself says what has been sent, so no crash can leave a word out. Reading it is saved by a
local copy, which is trusted only while the topic's id and offsets are those that it was made for.
"""

import contextlib
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from crc32c import crc32c
from numpy.lib.format import open_memmap

from ri_stream.delivery.checksums import file_crc32c
from ri_stream.delivery.ownership import Owner, Publisher
from ri_stream.delivery.published import Published
from ri_stream.durable import locked
from ri_stream.errors import DeliveryError
from ri_stream.native.arrays import F32
from ri_stream.snapshot.format.files import write_array
from ri_stream.snapshot.reader import Snapshot
from ri_stream.sources.kafka.config import ClientConfig
from ri_stream.sources.kafka.producer import TopicProducer
from ri_stream.sources.kafka.topics import TopicRecord, TopicState, ensure_topic, read_topic

MIN_COSINE = 0.98
# Between vectors of length 1. The margin covers rounding, in the records and in the local copy.
MAX_SQUARED_DISTANCE = 2 * (1 - MIN_COSINE) - 1e-3
DECIMALS = 5
BLOCK_WORDS = 4096
INDEX_HEADER = "ri-stream.index"  # the UUID of the index that sent a record


class VectorRecord(msgspec.Struct):
    word: str
    vector: list[float]
    space: str
    snapshot: str


class CopyHeader(msgspec.Struct):
    """Says what the rows of the local copy are."""

    topic_id: str
    offsets: Mapping[int, tuple[int, int]]
    space: str
    snapshot: str  # the space and checksums of the one that the topic equals
    words: list[str | None]  # None for a row that the topic does not hold
    partitions: list[int | None]


class TopicContents:
    """What the topic holds, row by row beside a snapshot's words."""

    def __init__(self, snapshot: Snapshot | None, path: Path) -> None:
        self.words = snapshot.index_to_key if snapshot else []
        # A store that ranks by cosine refuses a vector of zeros, so such a word is left out.
        self.is_wanted = np.zeros(len(self.words), bool)
        if snapshot:
            self.is_wanted[:] = snapshot.vectors.any(axis=1)
        self.rows = {self.words[row]: row for row in np.flatnonzero(self.is_wanted).tolist()}
        self.space = snapshot.info.space if snapshot else ""
        width = snapshot.vector_size if snapshot else 1
        # Zeros are written now, since a full disk would kill a process that writes to a mapping.
        _allocate(path, (len(self.words), width))
        self.vectors = open_memmap(path, "r+")
        self.is_present = np.zeros(len(self.words), bool)
        # A word stays in its partition, so that its records keep their order if more are added.
        self.partitions: list[int | None] = [None] * len(self.words)
        self.extra: dict[tuple[bytes, int | None], None] = {}  # keys that the snapshot lacks

    def load(self, header: CopyHeader, vectors: F32) -> None:
        is_comparable = (header.space, vectors.shape[1]) == (self.space, self.vectors.shape[1])
        for word, partition, vector in zip(header.words, header.partitions, vectors, strict=True):
            if word is None:
                continue
            row = self.rows.get(word)
            if row is None:
                self.extra[word.encode(), partition] = None
                continue
            self.partitions[row] = partition
            if is_comparable:
                self.vectors[row] = vector
                self.is_present[row] = True

    def apply(self, key: bytes, partition: int, record: VectorRecord | None) -> None:
        row = self.rows.get(key.decode(errors="surrogateescape"))
        if row is None and record:
            self.extra[key, partition] = None
        elif row is None:
            self.extra.pop((key, partition), None)
        elif record:
            self.partitions[row] = partition
            size = len(record.vector)
            self.is_present[row] = (record.space, size) == (self.space, self.vectors.shape[1])
            if self.is_present[row]:
                self.vectors[row] = record.vector
        elif self.partitions[row] in (None, partition):
            self.partitions[row] = partition
            self.is_present[row] = False

    def stale_rows(self, vectors: F32) -> Iterator[int]:
        """The words that the topic lacks, or holds too far from these vectors."""
        for start in range(0, len(vectors), BLOCK_WORDS):
            block = slice(start, start + BLOCK_WORDS)
            distances = np.square(vectors[block] - self.vectors[block]).sum(axis=1)
            is_near = self.is_present[block] & (distances <= MAX_SQUARED_DISTANCE)
            yield from (start + np.flatnonzero(self.is_wanted[block] & ~is_near)).tolist()


@dataclass(frozen=True)
class VectorTopic:
    name: str
    config: ClientConfig
    timeout: float

    def publish(self, snapshot: Snapshot | None, name: str, publisher: Publisher) -> Published:
        """Without a snapshot, every word is deleted. `name` is the snapshot's, for the records."""
        publisher.state.mkdir(0o700, parents=True, exist_ok=True)
        copy = publisher.state / "topic"
        new = publisher.state / "topic.new"
        with locked(publisher.state):
            shutil.rmtree(new, ignore_errors=True)
            before = self._describe()
            known = _load_copy(copy, before)
            if known and known[0].snapshot == _identity(snapshot):
                return Published()
            new.mkdir()
            contents = TopicContents(snapshot, new / "vectors.npy")
            if known:  # nobody has written since this index did
                contents.load(*known)
            else:
                self._read_as(publisher, contents)
            sent = self._send(contents, snapshot, name, publisher.index)
            publisher.remember(self._destination)
            after = self._describe()
            shutil.rmtree(copy, ignore_errors=True)
            # Otherwise another process has written too, and the next call reads the topic.
            if after.id == before.id and _length(after) == _length(before) + sent.records:
                _save_copy(new, after, _identity(snapshot), contents)
                new.rename(copy)
            shutil.rmtree(new, ignore_errors=True)
        return sent

    @property
    def _destination(self) -> str:
        return f"the topic {self.name}"

    def _describe(self) -> TopicState:
        info = ensure_topic(self.config, self.name, self.timeout, compacted=True)
        if info.config and info.config.get("cleanup.policy") != "compact":
            raise DeliveryError(
                f"The topic {self.name} deletes old records, so it would lose vectors as they age.",
                "Set its cleanup.policy to compact, or give --publish-topic a new name.",
            )
        return info

    def _read_as(self, publisher: Publisher, contents: TopicContents) -> None:
        """Reads the whole topic into `contents`, and refuses it if it is another index's."""
        senders: dict[bytes, tuple[int, Owner]] = {}  # of each word that the topic holds, and when
        for record in read_topic(self.config, self.name, self.timeout):
            value = self._decode(record)
            if record.key is None:
                continue
            contents.apply(record.key, record.partition, value)
            if value is None:
                senders.pop(record.key, None)
            else:
                senders[record.key] = _sender(record, value.space)
        if not senders:
            return
        _, owner = max(senders.values(), key=lambda sender: sender[0])
        publisher.require_own(self._destination, owner)
        if owner.index not in (None, publisher.index):
            # One record at least must be sent, so that the topic names its new owner.
            contents.is_present[np.flatnonzero(contents.is_wanted)[:1]] = False

    def _decode(self, record: TopicRecord) -> VectorRecord | None:
        if record.value is None:
            return None
        try:
            return msgspec.json.decode(record.value, type=VectorRecord)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            # Its keys would all get tombstones, which must not happen to a mistyped topic.
            raise DeliveryError(
                f"The topic {self.name} holds a record that is not a word vector, at offset "
                f"{record.offset} of partition {record.partition}. Nothing was sent.",
                "Give --publish-topic a topic of its own.",
            ) from None

    def _send(
        self, contents: TopicContents, snapshot: Snapshot | None, name: str, index: str
    ) -> Published:
        headers = [(INDEX_HEADER, index.encode())]
        vectors = 0
        with TopicProducer(self.config, self.name, self.timeout) as producer:
            for key, partition in contents.extra:
                producer.send(key, None, headers, partition)
            if snapshot is None:
                return Published(0, len(contents.extra))
            for row in contents.stale_rows(snapshot.vectors):
                word = snapshot.index_to_key[row]
                vector = snapshot.vectors[row]
                contents.vectors[row] = vector
                rounded = vector.astype(np.float64).round(DECIMALS).tolist()
                value = msgspec.json.encode(VectorRecord(word, rounded, contents.space, name))
                producer.send(word.encode(), value, headers, contents.partitions[row])
                vectors += 1
        return Published(vectors, len(contents.extra))


def _sender(record: TopicRecord, space: str) -> tuple[int, Owner]:
    """When a record was sent, and by which index."""
    index = dict(record.headers).get(INDEX_HEADER)
    owner = Owner(index.decode(errors="replace") if index else None, space)
    return record.time if isinstance(record.time, int) else 0, owner


def _length(info: TopicState) -> int:
    return sum(end for _, end in info.offsets.values())


def _allocate(path: Path, shape: tuple[int, int]) -> None:
    zeros = np.zeros((BLOCK_WORDS, shape[1]), np.float16)
    blocks = (zeros[: shape[0] - start] for start in range(0, shape[0], BLOCK_WORDS))
    write_array(path, shape, np.float16, blocks)


def _identity(snapshot: Snapshot | None) -> str:
    if not snapshot:
        return ""
    checksums = (crc32c(snapshot.files.content(file)) for file in ("words.txt", "vectors.npy"))
    return " ".join([snapshot.info.space, *map(str, checksums)])


def _load_copy(directory: Path, info: TopicState) -> tuple[CopyHeader, F32] | None:
    """None if it is missing, damaged or out of date."""
    with contextlib.suppress(OSError, ValueError):
        expected = int((directory / "crc32c").read_bytes())
        if _checksum(directory) == expected:
            header = msgspec.json.decode((directory / "header.json").read_bytes(), type=CopyHeader)
            if (header.topic_id, header.offsets) == (info.id, info.offsets):
                return header, np.load(directory / "vectors.npy", mmap_mode="r")
    return None


def _save_copy(directory: Path, info: TopicState, snapshot: str, contents: TopicContents) -> None:
    """Nothing is synced: a copy that a loss of power damages fails its checksum."""
    words = [word if word in contents.rows else None for word in contents.words]
    header = CopyHeader(info.id, info.offsets, contents.space, snapshot, words, contents.partitions)
    (directory / "header.json").write_bytes(msgspec.json.encode(header))
    (directory / "crc32c").write_text(str(_checksum(directory)))


def _checksum(directory: Path) -> int:
    return file_crc32c(directory / "header.json") ^ file_crc32c(directory / "vectors.npy")
