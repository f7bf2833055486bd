"""Remembers each snapshot's topics, so that the next snapshot's continue them and keep their ids.

There is a file in INDEX/topics/ for each number of topics and each filter that was asked for. It
holds ids, centres and checksums of words, and no text. It is outside the digest and backups.
"""

import contextlib
import hashlib
import logging
import os
import threading
from collections.abc import Collection
from pathlib import Path

import msgspec
import numpy as np
from crc32c import crc32c

from ri_stream.durable import atomic_file
from ri_stream.native.arrays import F32
from ri_stream.query.filters import Filter
from ri_stream.snapshot.format.names import in_order
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.store import SnapshotStore
from ri_stream.store.environment import DATA_FILE, FILE_MODE
from ri_stream.store.store import is_index
from ri_stream.store.writer import DIRECTORY_MODE

log = logging.getLogger(__name__)

FOLDER = "topics"
MAX_FILES = 100
# So many of the latest groupings stay when their snapshots have been pruned.
MIN_GROUPINGS = 2
# A topic continues an earlier one if both have this share of their most telling words.
COMPARED_WORDS = 30
MIN_SHARED_WORDS = 0.3
ID_DIGITS = 7

# The files that this process may not write, such as those beside published snapshots.
_unwritten: dict[Path, bytes] = {}
_unwritten_lock = threading.Lock()


class SavedTopics(msgspec.Struct, frozen=True):
    snapshot: str
    revision: str
    space: str
    ids: list[str]
    words: list[set[int]]  # for each id, the checksums of its most telling words
    cells: bytes  # of a centre for each id, in float32

    @classmethod
    def of(
        cls, snapshot: Snapshot, words: list[list[str]], centres: F32, before: "SavedTopics | None"
    ) -> "SavedTopics":
        """Topics with these telling words. Each inherits an id from `before`, or gets a new one."""
        checksums = [{crc32c(word.encode()) for word in each} for each in words]
        id_of = {} if before is None else _inherited_ids(checksums, before)
        for label, telling in enumerate(words):
            if label not in id_of:
                first_word = telling[0] if telling else ""
                id_of[label] = _new_id(first_word, id_of.values())
        return cls(
            snapshot=snapshot.name,
            revision=snapshot.info.revision,
            space=_space_of(snapshot),
            ids=[id_of[label] for label in range(len(words))],
            words=checksums,
            cells=centres.astype("<f4").tobytes(),
        )

    @property
    def centres(self) -> F32:
        return np.frombuffer(self.cells, "<f4").reshape(len(self.ids), -1)

    def centres_for(self, snapshot: Snapshot) -> F32 | None:
        """None if they are of another space."""
        return self.centres if self.space == _space_of(snapshot) else None

    def is_of(self, snapshot: Snapshot) -> bool:
        identity = snapshot.name, snapshot.info.revision, _space_of(snapshot)
        return (self.snapshot, self.revision, self.space) == identity


class TopicHistory:
    """A snapshot that lies apart from any others has none."""

    def __init__(self, snapshot: Snapshot, k: int, segment: Filter) -> None:
        self._snapshot = snapshot
        self._snapshots = SnapshotStore.holding(snapshot.path)
        key = msgspec.json.encode([k, segment.conditions()])
        self._name = f"{hashlib.sha256(key).hexdigest()[:16]}.msgpack"

    def nearest(self) -> SavedTopics | None:
        """Those of this snapshot, or else of the latest before it, or else of the next."""
        saved = self._read()
        if not saved:
            return None
        position = in_order(self._snapshot.name)
        earlier = [each for each in saved if in_order(each.snapshot) <= position]
        return earlier[-1] if earlier else saved[0]

    def add(self, topics: SavedTopics) -> None:
        if self._snapshots is None:
            return
        kept_names = set(self._snapshots.served())
        if topics.snapshot not in kept_names:
            return
        others = [each for each in self._read() if each.snapshot != topics.snapshot]
        groupings = sorted([*others, topics], key=lambda each: in_order(each.snapshot))
        kept = [each for each in groupings[:-MIN_GROUPINGS] if each.snapshot in kept_names]
        content = msgspec.msgpack.encode(kept + groupings[-MIN_GROUPINGS:])
        path = self._snapshots.index / FOLDER / self._name
        if not _write(path, content):
            _keep_in_memory(path, content)

    def _read(self) -> list[SavedTopics]:
        """The oldest first."""
        if self._snapshots is None:
            return []
        path = self._snapshots.index / FOLDER / self._name
        try:
            content = _unwritten.get(path) or path.read_bytes()
            return msgspec.msgpack.decode(content, type=list[SavedTopics])
        except OSError:
            return []
        except msgspec.DecodeError:
            log.warning("%s is damaged, so the topics may get new ids.", path)
            return []


def _inherited_ids(words: list[set[int]], saved: SavedTopics) -> dict[int, str]:
    """By label. The pairs of a new and an earlier topic that share most are matched first."""
    shares = np.zeros((len(words), len(saved.ids)))
    for label, own in enumerate(words):
        shares[label] = [len(own & old) / max(len(own), len(old), 1) for old in saved.words]
    ids = {}
    while shares.max(initial=0) >= MIN_SHARED_WORDS:
        label, earlier = divmod(int(shares.argmax()), len(saved.ids))
        ids[label] = saved.ids[earlier]
        shares[label, :] = 0
        shares[:, earlier] = 0
    return ids


def _new_id(word: str, taken: Collection[str]) -> str:
    """It follows from the topic's first word, so it often comes again if the history is lost.

    It begins with a letter, so that it is never taken for a rank.
    """
    digest = hashlib.sha256(word.encode()).hexdigest()
    id = f"t{digest[:ID_DIGITS]}"
    return _new_id(digest, taken) if id in taken else id


def _space_of(snapshot: Snapshot) -> str:
    """Centres can be compared within one."""
    info = snapshot.info
    if info.documents is None:
        return f"words {info.space}"
    return f"documents {info.texts.space if info.texts else info.space}"


def _write(path: Path, content: bytes) -> bool:
    """Another user than the index's owner must not leave files that the owner cannot write."""
    index = path.parent.parent
    try:
        if not is_index(index) or (index / DATA_FILE).stat().st_uid != os.geteuid():
            return False
        path.parent.mkdir(DIRECTORY_MODE, exist_ok=True)
        with atomic_file(path) as partial:
            partial.touch(FILE_MODE)
            partial.write_bytes(content)
    except OSError:
        return False
    with _unwritten_lock:
        _unwritten.pop(path, None)
    with contextlib.suppress(FileNotFoundError):  # another process prunes too
        files = sorted(path.parent.glob("*.msgpack"), key=lambda each: each.stat().st_mtime)
        for old in files[:-MAX_FILES]:
            old.unlink()
    return True


def _keep_in_memory(path: Path, content: bytes) -> None:
    with _unwritten_lock:
        _unwritten.pop(path, None)
        _unwritten[path] = content
        if len(_unwritten) > MAX_FILES:
            del _unwritten[next(iter(_unwritten))]
