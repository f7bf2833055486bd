"""The SQLite file INDEX/stories/stories.db. It is outside the digest, and is rebuilt if lost.

It holds ids, times, scores and the conditions of segments, but no document's text.
"""

import contextlib
import logging
import os
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path

from ri_stream.durable import locked
from ri_stream.errors import StoreError
from ri_stream.store.environment import DATA_FILE, FILE_MODE
from ri_stream.store.writer import DIRECTORY_MODE

log = logging.getLogger(__name__)

FOLDER = "stories"
FILE = "stories.db"
VERSION = 1
SCHEMA = f"""
BEGIN;
-- The last point of the change log that was applied, and how many documents were followed.
CREATE TABLE progress (point TEXT NOT NULL, documents INTEGER NOT NULL);
INSERT INTO progress VALUES ('', 0);
CREATE TABLE scopes (scope TEXT NOT NULL UNIQUE, ranges TEXT NOT NULL);
CREATE TABLE stories (
    id TEXT PRIMARY KEY,
    segment TEXT NOT NULL,
    successor TEXT,      -- the story that it has become part of
    notable_at INTEGER,  -- the time of the first document that scored enough for an alert
    alerted_at INTEGER   -- by the clock
) WITHOUT ROWID;
CREATE INDEX stories_by_successor ON stories (successor) WHERE successor IS NOT NULL;
CREATE INDEX stories_to_alert ON stories (notable_at) WHERE alerted_at IS NULL;
CREATE INDEX stories_alerted ON stories (alerted_at) WHERE alerted_at IS NOT NULL;
CREATE TABLE members (
    document TEXT NOT NULL,
    segment TEXT NOT NULL,
    story TEXT NOT NULL,
    time INTEGER NOT NULL,
    score REAL NOT NULL,
    checksum INTEGER NOT NULL,  -- of its tokens, to tell an edit from a record that is sent again
    PRIMARY KEY (document, segment)
) WITHOUT ROWID;
CREATE INDEX members_by_time ON members (segment, time, story, score);
CREATE INDEX members_by_story ON members (story, time);
-- The alerts that are yet to be delivered.
CREATE TABLE outbox (
    story TEXT NOT NULL,
    destination TEXT NOT NULL,
    raised_at INTEGER NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (story, destination)
);
PRAGMA user_version = {VERSION};
COMMIT;
"""
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class DamagedStories(StoreError):
    """The file has been removed, so the next try starts afresh."""


class StoryDatabase:
    """Without a folder it is in memory, and lasts as long as this object."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._memory: sqlite3.Connection | None = None
        self._memory_lock = threading.Lock()

    @classmethod
    def of(cls, index: Path) -> "StoryDatabase":
        """Another user than the index's owner must not leave files that the daemon cannot write."""
        folder = index / FOLDER
        if (folder / FILE).exists():
            may_write = os.access(folder, os.W_OK) and os.access(folder / FILE, os.W_OK)
        else:
            is_owner = (index / DATA_FILE).stat().st_uid == os.geteuid()
            may_write = is_owner and os.access(index, os.W_OK)
        return cls(folder if may_write else None)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Processes and threads take turns. It is durable once the block has ended."""
        if self._folder is None:
            with self._memory_lock:
                self._memory = self._memory or _connect(":memory:")
                with self._memory:
                    yield self._memory
            return
        file = self._folder / FILE
        self._folder.mkdir(DIRECTORY_MODE, exist_ok=True)
        with locked(self._folder):
            if not file.exists():
                file.touch(FILE_MODE)
            try:
                with contextlib.closing(_connect(str(file))) as connection, connection:
                    yield connection
            except sqlite3.DatabaseError as error:
                raise _explained(error, file) from None


def _connect(name: str) -> sqlite3.Connection:
    connection = sqlite3.connect(name, check_same_thread=False)
    try:
        # A deleted document's id must not linger in a free page.
        connection.execute("PRAGMA secure_delete = ON")
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version == 0:
            connection.executescript(SCHEMA)
        elif version != VERSION:
            raise StoreError(
                f"{name} was written by a newer ri-stream.", "Upgrade, or remove that file."
            )
    except BaseException:
        connection.close()
        raise
    return connection


def _explained(error: sqlite3.DatabaseError, file: Path) -> StoreError:
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if primary_code not in _DAMAGED:
        return StoreError(f"Cannot use {file}: {error}.", "Check its permissions and the disk.")
    file.unlink()
    log.warning("%s was damaged, and is built again.", file)
    return DamagedStories(f"{file} was damaged, and has been removed.", "Try again.")
