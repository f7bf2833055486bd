"""--publish-documents: a compacted topic of the vectors of an index's documents, by id.

The index's change log names the documents to send between snapshots. A new snapshot may move any
vector, so then all are compared with the topic. That goes in short steps, between which the changes
are sent, so that they stay fresh however many documents there are.
"""

import contextlib
import functools
import itertools
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import xxhash

from ri_stream.delivery.document_encoder import DocumentEncoder
from ri_stream.delivery.ownership import Publisher
from ri_stream.delivery.published import Published
from ri_stream.delivery.topic import KeyedVectors, OpenTopic, RecordForm, VectorTopic
from ri_stream.errors import SnapshotError
from ri_stream.progress import Progress
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.store import SnapshotStore
from ri_stream.store.state import State
from ri_stream.store.store import Store

log = logging.getLogger(__name__)

# These bound a step's memory, and how long it holds a read transaction.
STEP_IDS = 4096
STEP_BYTES = 4 << 20

# Kafka Connect's JsonConverter reads a schema from each value, and a JDBC sink needs one. By the
# vector's name, Debezium's sink knows to write it as pgvector's type.
SCHEMA = {
    "type": "struct",
    "fields": [
        {"field": "id", "type": "string"},
        {
            "field": "vector",
            "type": "array",
            "items": {"type": "double"},
            "name": "io.debezium.data.DoubleVector",
        },
        {"field": "space", "type": "string"},
    ],
}
_ENCODED_SCHEMA = msgspec.Raw(msgspec.json.encode(SCHEMA))


class DocumentPayload(msgspec.Struct):
    id: str
    vector: list[float]
    space: str


class DocumentRecord(msgspec.Struct):
    schema: msgspec.Raw
    payload: DocumentPayload


def _encode(space: str, key: bytes, vector: list[float]) -> bytes:
    payload = DocumentPayload(key.decode(), vector, space)
    return msgspec.json.encode(DocumentRecord(_ENCODED_SCHEMA, payload))


def _decode(value: bytes) -> tuple[str, list[float]]:
    payload = msgspec.json.decode(value, type=DocumentRecord).payload
    return payload.space, payload.vector


FORM = RecordForm("--publish-documents", "a document's vector", _decode)


def publish_documents(
    topic: VectorTopic,
    index: Path,
    snapshot: Path | None,
    take_over: Sequence[str],
    progress: Progress,
) -> Published:
    """Returns once the topic equals the index, unless another process is seeing to that."""
    try:
        with DocumentPublisher.open(topic, index, take_over, snapshot, wait=False) as publisher:
            while publisher.step():
                progress(f"Publishing to {topic.name}", 0, None)
            return publisher.sent
    except BlockingIOError:
        log.info("Another process publishes this index to %s, and sends the changes.", topic.name)
        return Published()


class DocumentPublisher:
    def __init__(
        self,
        opened: OpenTopic,
        destination: str,
        store: Store,
        take_over: Sequence[str],
        snapshot: Path | None,
    ) -> None:
        self._topic = opened
        self._destination = destination
        self._store = store
        self._take_over = take_over
        self._given_snapshot = snapshot
        self._snapshots = SnapshotStore(store.path)
        self._newest_path: Path | None = None
        self._encoder: DocumentEncoder | None = None  # None while there is no snapshot
        self._is_claimed = False

    @classmethod
    @contextlib.contextmanager
    def open(
        cls,
        topic: VectorTopic,
        index: Path,
        take_over: Sequence[str],
        snapshot: Path | None = None,
        *,
        wait: bool = True,
    ) -> Iterator["DocumentPublisher"]:
        """Without a `snapshot`, the vectors come from whichever is the index's newest."""
        folder = Publisher.of(index, None).folder_for(topic.destination)
        with Store(index) as store, topic.open(FORM, folder, wait=wait) as opened:
            yield cls(opened, topic.destination, store, take_over, snapshot)

    @property
    def sent(self) -> Published:
        return self._topic.sent

    def check_topic(self) -> None:
        """Notices what others have done to the topic. The next steps repair it, or refuse it."""
        self._topic.check_copy()
        self._is_claimed = False

    def step(self) -> bool:
        """Does a short piece of work, and returns whether there is more.

        If not, the topic equals the index as it was when the step began.
        """
        self._follow_snapshots()
        if not self._claim():
            return False
        done = self._topic.copy.state
        with self._store.read() as state:
            point = state.change_point
        if done.change_point == point and done.snapshot == self._snapshot_name:
            return False
        has_more_changes = self._send_changes()
        if done.snapshot != self._snapshot_name:
            self._compare_some()
        self._topic.commit()
        return has_more_changes or done.snapshot != self._snapshot_name

    @property
    def _snapshot_name(self) -> str:
        if self._encoder is None:
            return ""
        snapshot = self._encoder.snapshot
        return f"{snapshot.name} {snapshot.text_space} {snapshot.info.revision}"

    def _follow_snapshots(self) -> None:
        newest = self._given_snapshot or self._snapshots.newest()
        if newest == self._newest_path:
            return
        self._newest_path = newest
        self._is_claimed = False
        try:
            self._encoder = DocumentEncoder(Snapshot(self._given_snapshot or self._store.path))
        except SnapshotError:
            self._encoder = None

    def _claim(self) -> bool:
        """Whether to send. Raises ForeignDestination if the topic is another index's."""
        if self._is_claimed:
            return True
        publisher = Publisher.of(self._store.path, self._given_snapshot, self._take_over)
        owner = self._topic.owner
        is_own = owner is not None and owner.index == publisher.index
        # A young index must not empty the topic. Its first snapshot shows whether it may follow.
        if self._encoder is None and not is_own:
            return False
        self._topic.claim(publisher)
        self._is_claimed = True
        return True

    def _send_changes(self) -> bool:
        """Returns whether there are more."""
        done = self._topic.copy.state
        with self._store.read() as state:
            point = state.change_point
            changes = state.changes_since(done.change_point, STEP_IDS)
        if changes is None:  # The log does not reach back that far.
            done.change_point = point
            done.snapshot = None
            done.comparing = None
        else:
            self._send(changes.ids)
            done.change_point = changes.point
        return done.change_point != point

    def _compare_some(self) -> None:
        """A comparison is finished even if a new snapshot comes, so that every id has a turn."""
        done = self._topic.copy.state
        if done.comparing is None:
            done.snapshot = None
            done.comparing = self._snapshot_name, ""
        began_with, start = done.comparing
        ids = self._ids_from(start)
        self._send(ids)
        if ids:
            done.comparing = began_with, ids[-1] + "\0"
        else:
            done.comparing = None
            done.snapshot = began_with

    def _ids_from(self, start: str) -> list[str]:
        """The next ids that the index or the topic has, in the order of their bytes."""
        with self._store.read() as state:
            ids = set(itertools.islice(state.stored_ids(start), STEP_IDS))
        for key in self._topic.copy.keys_from(start.encode(), STEP_IDS):
            ids.add(key.decode())
        # Code points sort as their UTF-8 does.
        return sorted(ids)[:STEP_IDS]

    def _send(self, ids: Sequence[str]) -> None:
        """Makes the topic hold what the index holds now under these ids."""
        position = 0
        while position < len(ids):
            with self._store.read() as state:
                tokens = _read_some(state, ids[position : position + STEP_IDS])
                present = {key: each for key, each in tokens.items() if each is not None}
                versions = [xxhash.xxh3_64_hexdigest(each).encode() for each in present.values()]
                wanted = self._vectors(state, present, versions)
            # No transaction is open while the broker is waited for.
            self._topic.delete([key for key in tokens if key not in present])
            if wanted is None:
                self._delete_changed(dict(zip(present, versions, strict=True)))
            else:
                self._topic.set_vectors(wanted)
            position += len(tokens)

    def _vectors(
        self, state: State, tokens: dict[bytes, bytes], versions: list[bytes]
    ) -> KeyedVectors | None:
        if self._encoder is None:
            return None
        space = self._encoder.snapshot.text_space
        vectors = self._encoder.encode(state, tokens)
        encode = functools.partial(_encode, space)
        return KeyedVectors(list(tokens), vectors, space, encode, versions)

    def _delete_changed(self, versions: dict[bytes, bytes]) -> None:
        """Without a snapshot no vector can be made, but one of a former text must not stay."""
        held = self._topic.copy.find(list(versions))
        self._topic.delete([each.key for each in held if each.version != versions[each.key]])


def _read_some(state: State, ids: Sequence[str]) -> dict[bytes, bytes | None]:
    """The tokens of the first ids, up to STEP_BYTES. None is an id without a document."""
    tokens: dict[bytes, bytes | None] = {}
    size = 0
    for name in ids:
        document = state.document(name)
        if document is None:
            tokens[name.encode()] = None
            continue
        tokens[name.encode()] = document.tokens
        size += len(document.tokens)
        if size >= STEP_BYTES:
            break
    return tokens
