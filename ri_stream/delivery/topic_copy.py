"""A local copy of what a topic of vectors holds, which saves reading the topic.

It is an SQLite file, so its size is not limited by memory. It is safe to delete.
"""

import contextlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from crc32c import crc32c

from ri_stream.delivery.ownership import Owner
from ri_stream.errors import DeliveryError
from ri_stream.native.arrays import F32
from ri_stream.snapshot.linalg.dense import normalize

KEYS_A_QUERY = 500  # SQLite before 3.32 takes 999 parameters

# With `secure_delete`, a deleted word or id does not stay in the file's free pages.
SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS records (
    key BLOB, part INTEGER, space TEXT, version BLOB, direction BLOB, checksum INTEGER,
    PRIMARY KEY (key, part)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS state (id INTEGER PRIMARY KEY, json BLOB);
"""


class HeldRecord(NamedTuple):
    """A key's last record in one partition."""

    key: bytes
    partition: int
    space: str
    version: bytes  # changes with what the vector was made from
    direction: bytes  # from `pack_directions`


class CopyState(msgspec.Struct):
    """Which topic the copy equals, and how far its publisher has come."""

    topic: str = ""  # its name and id
    ends: dict[int, int] = {}  # each partition's, when the copy was last checked
    checked_at: float = 0  # in seconds since 1970
    sent: int = 0  # the records that were sent since then, all of which the copy has
    owner: Owner | None = None  # the sender of the newest vector
    # The snapshot that every key has been compared with.
    snapshot: str | None = None
    # The rest are for documents. All their changes up to this point have been sent.
    change_point: str = ""
    # A comparison that is under way: the snapshot that it began with, and the next id.
    comparing: tuple[str, str] | None = None


class TopicCopy:
    """Its changes last only if `commit` follows them."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        found = database.execute("SELECT json FROM state").fetchone()
        self.state = msgspec.json.decode(found[0], type=CopyState) if found else CopyState()

    @classmethod
    @contextlib.contextmanager
    def open(cls, path: Path) -> Iterator["TopicCopy"]:
        """A damaged file is replaced by an empty copy."""
        try:
            if not cls._is_whole(path):
                path.unlink(missing_ok=True)
            with contextlib.closing(_connect(path)) as database:
                yield cls(database)
        except sqlite3.Error as error:
            raise DeliveryError(
                f"Cannot use the topic's local copy {path}: {error}.",
                "Check the disk. The file is safe to delete.",
            ) from None

    @classmethod
    def _is_whole(cls, path: Path) -> bool:
        """SQLite checks its own structure, but not what the rows hold."""
        try:
            with contextlib.closing(_connect(path)) as database:
                cls(database)
                (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
                rows = database.execute("SELECT * FROM records")
                return verdict == "ok" and all(_checksum(row[:-1]) == row[-1] for row in rows)
        except (sqlite3.DatabaseError, msgspec.DecodeError, TypeError, UnicodeError):
            return False

    @property
    def is_empty(self) -> bool:
        return self._database.execute("SELECT 1 FROM records LIMIT 1").fetchone() is None

    def find(self, keys: Sequence[bytes]) -> list[HeldRecord]:
        found: list[HeldRecord] = []
        for start in range(0, len(keys), KEYS_A_QUERY):
            some = keys[start : start + KEYS_A_QUERY]
            marks = ",".join("?" * len(some))
            rows = self._database.execute(f"SELECT * FROM records WHERE key IN ({marks})", some)
            found += [HeldRecord._make(row[:-1]) for row in rows]
        return found

    def keys_from(self, start: bytes, limit: int) -> list[bytes]:
        """In the order of their bytes."""
        query = "SELECT DISTINCT key FROM records WHERE key >= ? ORDER BY key LIMIT ?"
        return [key for (key,) in self._database.execute(query, (start, limit))]

    def put(self, records: Iterable[HeldRecord]) -> None:
        rows = ((*record, _checksum(record)) for record in records)
        self._database.executemany("REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?)", rows)

    def delete(self, key: bytes, partition: int) -> None:
        self._database.execute("DELETE FROM records WHERE key = ? AND part = ?", (key, partition))

    def clear(self) -> None:
        self._database.execute("DELETE FROM records")
        self.state = CopyState()

    def commit(self) -> None:
        encoded = msgspec.json.encode(self.state)
        self._database.execute("REPLACE INTO state VALUES (0, ?)", (encoded,))
        self._database.commit()


def _checksum(record: tuple[object, ...]) -> int:
    return crc32c(msgspec.msgpack.encode(record))


def _connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path)
    try:
        database.executescript(SCHEMA)
    except sqlite3.Error:
        database.close()
        raise
    return database


def pack_directions(vectors: F32) -> list[bytes]:
    """A byte for each dimension, which moves a cosine of 0.98 by about 0.0001."""
    largest = np.abs(vectors).max(axis=1, keepdims=True, initial=1e-30)
    cells = np.rint(vectors / largest * 127).astype(np.int8)
    return [row.tobytes() for row in cells]


def unpack_directions(directions: Sequence[bytes], dimensions: int) -> F32:
    """At length 1."""
    cells = np.frombuffer(b"".join(directions), np.int8).reshape(-1, dimensions)
    return normalize(cells.astype(np.float32))
