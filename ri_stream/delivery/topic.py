"""Keeps a compacted topic equal to a set of vectors, by sending only those that differ.

The topic itself says what has been sent, so no crash can leave a key out. Reading it is saved by a
local copy, which is trusted only while the topic's id and offsets are those that the copy expects.
`word_topic` and `document_topic` say which vectors there are, and in what form they are sent.
"""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from ri_stream.delivery.ownership import Owner, Publisher
from ri_stream.delivery.published import Published
from ri_stream.delivery.topic_copy import HeldRecord, TopicCopy, pack_directions, unpack_directions
from ri_stream.durable import locked
from ri_stream.errors import DeliveryError
from ri_stream.native.arrays import F32
from ri_stream.sources.kafka.config import ClientConfig
from ri_stream.sources.kafka.producer import TopicProducer
from ri_stream.sources.kafka.topics import TopicRecord, TopicState, ensure_topic, read_topic

MIN_COSINE = 0.98
COSINE_MARGIN = 5e-4  # It covers rounding, in the records and in the local copy.
DECIMALS = 5
INDEX_HEADER = "ri-stream.index"  # the UUID of the index that sent a record
VERSION_HEADER = "ri-stream.version"


class RecordForm(NamedTuple):
    """How one kind of topic is read back."""

    flag: str
    noun: str
    decode: Callable[[bytes], tuple[str, list[float]]]  # a value's space and vector


class KeyedVectors(NamedTuple):
    """What the topic is to hold under some keys. A vector of zeros is to be absent."""

    keys: Sequence[bytes]
    vectors: F32  # of length 1
    space: str
    encode: Callable[[bytes, list[float]], bytes]  # makes the value for a key and its vector
    # A key whose version has changed is sent, however little its vector has moved.
    versions: Sequence[bytes] | None = None


@dataclass(frozen=True)
class VectorTopic:
    name: str
    config: ClientConfig
    timeout: float

    @property
    def destination(self) -> str:
        return f"the topic {self.name}"

    @contextlib.contextmanager
    def open(self, form: RecordForm, folder: Path, *, wait: bool = True) -> Iterator["OpenTopic"]:
        """`folder` holds the local copy, and is locked. Without `wait`, BlockingIOError says so."""
        with contextlib.ExitStack() as closing:
            closing.enter_context(locked(folder, wait=wait))
            copy = closing.enter_context(TopicCopy.open(folder / "copy.sqlite"))
            opened = OpenTopic(self, form, copy, closing)
            opened.check_copy()
            yield opened


class OpenTopic:
    """Call `claim` before the first change, and `commit` after each group of changes."""

    def __init__(
        self, topic: VectorTopic, form: RecordForm, copy: TopicCopy, closing: contextlib.ExitStack
    ) -> None:
        self.copy = copy
        self.sent = Published()
        self._topic = topic
        self._form = form
        self._publisher: Publisher | None = None
        self._producer: TopicProducer | None = None
        self._closing = closing

    # Reading.

    def check_copy(self) -> None:
        """Makes the copy equal to the topic, whatever a crash or another process has done."""
        now = time.time()
        found = self._describe()
        ends = {partition: end for partition, (_, end) in found.offsets.items()}
        if not self._can_continue(found, now):
            self.copy.clear()
        state = self.copy.state
        if sum(ends.values()) != sum(state.ends.values()) + state.sent:
            topic = self._topic
            self._read(read_topic(topic.config, topic.name, topic.timeout, state.ends))
            state.snapshot = None
            state.comparing = None
        state.topic = _identity(found)
        state.ends = ends
        state.checked_at = now
        state.sent = 0
        self.copy.commit()

    def _describe(self) -> TopicState:
        topic = self._topic
        found = ensure_topic(topic.config, topic.name, topic.timeout, compacted=True)
        if found.config and found.config.get("cleanup.policy") != "compact":
            raise DeliveryError(
                f"The topic {topic.name} deletes old records, so it would lose vectors as they"
                " age.",
                f"Set its cleanup.policy to compact, or give {self._form.flag} a new name.",
            )
        return found

    def _can_continue(self, found: TopicState, now: float) -> bool:
        """Whether the records since the last check are all that the copy can lack."""
        state = self.copy.state
        if state.topic != _identity(found):
            return False
        added = 0
        for partition, (_, end) in found.offsets.items():
            if end < state.ends.get(partition, 0):
                return False
            added += end - state.ends.get(partition, 0)
        # After that long, compaction may have removed a tombstone that the copy has not seen.
        return added == state.sent or now - state.checked_at < found.tombstone_seconds

    def _read(self, records: Iterable[TopicRecord]) -> None:
        newest_time = -1
        for record in records:
            if record.key is None:
                continue
            if record.value is None:
                self.copy.delete(record.key, record.partition)
                continue
            space, vector = self._decode(record, record.key, record.value)
            headers = dict(record.headers)
            (direction,) = pack_directions(np.array([vector], np.float32))
            version = headers.get(VERSION_HEADER) or b""
            self.copy.put([HeldRecord(record.key, record.partition, space, version, direction)])
            sent_at = record.time if isinstance(record.time, int) else 0
            if sent_at >= newest_time:
                newest_time = sent_at
                sender = headers.get(INDEX_HEADER)
                index = sender.decode(errors="replace") if sender else None
                self.copy.state.owner = Owner(index, space)

    def _decode(self, record: TopicRecord, key: bytes, value: bytes) -> tuple[str, list[float]]:
        try:
            key.decode()
            return self._form.decode(value)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            # Its keys would all get tombstones, which must not happen to a mistyped topic.
            raise DeliveryError(
                f"The topic {self._topic.name} holds a record that is not {self._form.noun}, at"
                f" offset {record.offset} of partition {record.partition}. Nothing was sent.",
                f"Give {self._form.flag} a topic of its own.",
            ) from None

    # Sending.

    @property
    def owner(self) -> Owner | None:
        """A topic that holds nothing is free."""
        return None if self.copy.is_empty else self.copy.state.owner

    def claim(self, publisher: Publisher) -> None:
        """Raises ForeignDestination if the topic is another index's."""
        publisher.require_own(self._topic.destination, self.owner)
        self._publisher = publisher

    @property
    def _index(self) -> str:
        assert self._publisher is not None, "the topic must be claimed first"
        return self._publisher.index

    def set_vectors(self, wanted: KeyedVectors) -> None:
        """Sends those that the topic lacks, or holds too far from these."""
        # A store that ranks by cosine refuses a vector of zeros.
        has_vector = wanted.vectors.any(axis=1)
        self.delete([wanted.keys[row] for row in np.flatnonzero(~has_vector).tolist()])
        rows = {wanted.keys[row]: row for row in np.flatnonzero(has_vector).tolist()}
        held = self.copy.find(list(rows))
        held_keys = {record.key for record in held}
        # A key stays in its partition, so that its records keep their order if more are added.
        due: list[tuple[int, int | None]] = [
            (rows[record.key], record.partition) for record in _outdated(held, wanted, rows)
        ]
        due += [(row, None) for key, row in rows.items() if key not in held_keys]
        owner = self.copy.state.owner
        if held and not due and owner and owner.index not in (None, self._index):
            # One record at least must be sent, so that the topic names its new owner.
            due = [(rows[held[0].key], held[0].partition)]
        if due:
            self._send_vectors(wanted, due)

    def delete(self, keys: Sequence[bytes]) -> None:
        """Sends a tombstone for each that the topic holds."""
        held = self.copy.find(keys)
        for record in held:
            self._send(record.key, None, b"", record.partition)
            self.copy.delete(record.key, record.partition)
        self.sent = self.sent.plus(Published(tombstones=len(held)))

    def commit(self) -> None:
        """The copy lasts only once the topic has all that the copy says."""
        if self._producer:
            self._producer.flush()
        self.copy.commit()
        if self._publisher:
            self._publisher.remember(self._topic.destination)

    def _send_vectors(self, wanted: KeyedVectors, due: list[tuple[int, int | None]]) -> None:
        vectors = wanted.vectors[[row for row, _ in due]]
        rounded = vectors.astype(np.float64).round(DECIMALS)
        directions = pack_directions(vectors)
        records = []
        for (row, partition), vector, direction in zip(due, rounded, directions, strict=True):
            key = wanted.keys[row]
            version = wanted.versions[row] if wanted.versions else b""
            partition = self._send(key, wanted.encode(key, vector.tolist()), version, partition)
            records.append(HeldRecord(key, partition, wanted.space, version, direction))
        self.copy.put(records)
        self.copy.state.owner = Owner(self._index, wanted.space)
        self.sent = self.sent.plus(Published(vectors=len(records)))

    def _send(self, key: bytes, value: bytes | None, version: bytes, partition: int | None) -> int:
        if self._producer is None:
            topic = self._topic
            producer = TopicProducer(topic.config, topic.name, topic.timeout)
            self._producer = self._closing.enter_context(producer)
        headers = [(INDEX_HEADER, self._index.encode())]
        if version:
            headers.append((VERSION_HEADER, version))
        self.copy.state.sent += 1
        return self._producer.send(key, value, headers, partition)


def _identity(topic: TopicState) -> str:
    """Before Kafka 2.8 a topic has no id."""
    return f"{topic.name} {topic.id}"


def _outdated(
    held: list[HeldRecord], wanted: KeyedVectors, rows: dict[bytes, int]
) -> list[HeldRecord]:
    """Those that are of another space or version, or too far from the vector that is wanted."""
    dimensions = wanted.vectors.shape[1]
    outdated = []
    comparable = []
    for record in held:
        version = wanted.versions[rows[record.key]] if wanted.versions else b""
        is_in_space = record.space == wanted.space and len(record.direction) == dimensions
        if is_in_space and record.version == version:
            comparable.append(record)
        else:
            outdated.append(record)
    before = unpack_directions([record.direction for record in comparable], dimensions)
    after = wanted.vectors[[rows[record.key] for record in comparable]]
    cosines = np.einsum("ij,ij->i", before, after)
    moved = np.flatnonzero(cosines < MIN_COSINE + COSINE_MARGIN)
    return outdated + [comparable[place] for place in moved]
