"""--publish-topic: a compacted topic of a snapshot's word vectors."""

import msgspec
from crc32c import crc32c

from ri_stream.delivery.ownership import Publisher
from ri_stream.delivery.published import Published
from ri_stream.delivery.topic import KeyedVectors, OpenTopic, RecordForm, VectorTopic
from ri_stream.snapshot.reader import Snapshot

BLOCK_WORDS = 4096


class WordRecord(msgspec.Struct):
    word: str
    vector: list[float]
    space: str
    snapshot: str


def _decode(value: bytes) -> tuple[str, list[float]]:
    record = msgspec.json.decode(value, type=WordRecord)
    return record.space, record.vector


FORM = RecordForm("--publish-topic", "a word vector", _decode)


def publish_words(
    topic: VectorTopic, snapshot: Snapshot | None, name: str, publisher: Publisher
) -> Published:
    """Without a snapshot, every word is deleted. `name` is the snapshot's, for the records."""
    identity = _identity(snapshot)
    with topic.open(FORM, publisher.folder_for(topic.destination)) as opened:
        opened.claim(publisher)
        if opened.copy.state.snapshot != identity:
            _delete_others(opened, snapshot)
            if snapshot:
                _send_words(opened, snapshot, name)
            opened.copy.state.snapshot = identity
        opened.commit()
        return opened.sent


def _delete_others(opened: OpenTopic, snapshot: Snapshot | None) -> None:
    words = snapshot.key_to_index if snapshot else {}
    start = b""
    while keys := opened.copy.keys_from(start, BLOCK_WORDS):
        opened.delete([key for key in keys if key.decode() not in words])
        start = keys[-1] + b"\0"


def _send_words(opened: OpenTopic, snapshot: Snapshot, name: str) -> None:
    def encode(key: bytes, vector: list[float]) -> bytes:
        return msgspec.json.encode(WordRecord(key.decode(), vector, snapshot.space, name))

    for start in range(0, len(snapshot), BLOCK_WORDS):
        block = slice(start, start + BLOCK_WORDS)
        keys = [word.encode() for word in snapshot.index_to_key[block]]
        opened.set_vectors(KeyedVectors(keys, snapshot.vectors[block], snapshot.space, encode))


def _identity(snapshot: Snapshot | None) -> str:
    if not snapshot:
        return ""
    words = crc32c(snapshot.files.content("words.txt"))
    vectors = crc32c(snapshot.files.content("vectors.npy"))
    return f"{snapshot.space} {words} {vectors}"
