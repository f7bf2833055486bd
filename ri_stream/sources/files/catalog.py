"""What the index remembers of files: a checkpoint for each path, and values under other keys."""

import functools
import math
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest, xxh3_128_digest

from ri_stream.sources.files.finding import Stamp
from ri_stream.store.model import Batch, Position
from ri_stream.store.store import Store

# The first byte of each kind of key.
BRANCH = b"b"  # + the hash of its fork + random bytes, which keep merged indexes' branches apart
PAGE = b"p"  # + a list's name + the page's number
OPEN = b"o"  # + a token: that open record is still counted
FORMAT_1 = b"1"  # + random bytes: the checkpoints that were not in the tree
ADOPTED = b"a"  # + the hash of one of those that now is
FIRST_SEEN = b"f"  # + the hash of a folder's name
PRUNED = b"x"  # the cut-off at which expired files were last forgotten
ABANDONED = b"e"  # edits have left records in the tree that no file needs

FORK_BYTES = 16
PAGE_BYTES = 16000
VERSION_BYTES = 16


class FileCheckpoint(msgspec.Struct, frozen=True, omit_defaults=True):
    """How far a file has been read. The index stores it as a position and its marks."""

    source: str
    log_id: str = ""
    offset: int = 0
    hash: str = ""  # of the content up to the offset
    cuts: tuple[int, ...] = ()  # where the pieces meet, if workers have hashed it in pieces
    sha256: str = ""  # in its place in format 1, which has no record in the tree
    # The size of a last record that had no end, so that later text may extend it.
    open_bytes: int = 0
    open_token: str = ""
    lines: int = 0  # before the open record
    records: int = 0  # likewise
    branch: str = ""  # where the content ends in the tree
    counted: Literal["", "plain", "ids"] = ""  # plain if any sample had no id
    filtered: bool = False
    latest: int | None = None  # the latest time of a sample without an id
    options: dict[str, Any] = {}
    encoding: str | None = None  # the one that was used
    # The list of the documents' versions that the file gave, and its length.
    versions: str = ""
    version_count: int = 0
    phrases: tuple[int, ...] = ()  # hashes from its beginning, for a file without ids
    stamp: Stamp | None = None
    written: int = 0  # the time of its last record with an id, in milliseconds
    is_complete: bool = False  # nothing is left to read while the stamp holds
    is_copy: bool = False  # all of it was counted under other paths
    rotated_to: str = ""  # the source that has the path's earlier content
    is_gone: bool = False  # it has ids, and its path was seen without it

    @property
    def all_records(self) -> int:
        return self.records + 1 if self.open_bytes else self.records

    def next_log_id(self) -> str:
        """For other content under the same path."""
        return xxh3_64_hexdigest(f"{self.log_id}{self.hash}{self.sha256}".encode())

    def position(self) -> Position:
        marks = msgspec.to_builtins(replace(self, log_id="", offset=0))
        del marks["source"]
        return Position(self.source, None, self.offset, self.log_id, marks)


class FileCatalog:
    """Reads its own writes, also before they are committed. `stage` hands them to a batch."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.unstaged: dict[bytes, bytes | None] = {}
        # What may not be in the index yet.
        self._values: dict[bytes, bytes | None] = {}
        self._forks: dict[bytes, bytes] = {}  # the keys of branches, by their beginnings
        self._positions: dict[str, Position] = {}
        self._committed: deque[Batch] = deque()
        # Tables that share a header all ask for the same branch.
        self._stored = functools.lru_cache(16)(self._read)
        # The checkpoints that format 1 left. Each look at a new file hashes up to the longest.
        self.format_1 = sorted(self._load_format_1(), key=lambda each: each.offset)
        self.had_format_1 = bool(self.format_1)
        while self.format_1 and self.is_adopted(self.format_1[-1]):
            self.format_1.pop()

    def stage(self, batch: Batch, checkpoint: FileCheckpoint | None = None) -> Batch:
        self._drop_committed()
        batch.file_state = self.unstaged
        self.unstaged = {}
        if checkpoint:
            batch.position = checkpoint.position()
            self._positions[checkpoint.source] = batch.position
        return batch

    def committed(self, batches: Iterable[Batch]) -> None:
        """The only method that another thread may call."""
        self._committed.extend(batches)

    def is_committed(self) -> bool:
        """Whether the index has all that was written here."""
        self._drop_committed()
        return not self._values and not self._positions

    def _drop_committed(self) -> None:
        """Drops its copies of what the index now has, unless they have changed again."""
        while self._committed:
            batch = self._committed.popleft()
            self._stored.cache_clear()
            for key, value in batch.file_state.items():
                if self._values.get(key, b"") is value:
                    del self._values[key]
                    self._forks.pop(key[: 1 + FORK_BYTES], None)
            if batch.position and self._positions.get(batch.position.source) is batch.position:
                del self._positions[batch.position.source]

    def get(self, key: bytes) -> bytes | None:
        if key in self._values:
            return self._values[key]
        with self.store.read() as state:
            return state.file_value(key)

    def put(self, key: bytes, value: bytes | None) -> None:
        self._values[key] = value
        self.unstaged[key] = value
        if key.startswith(BRANCH):
            self._forks[key[: 1 + FORK_BYTES]] = key

    def branches(self, fork: bytes) -> list[bytes]:
        """Those that begin at a fork, or all that are committed for an empty one."""
        values: dict[bytes, bytes | None] = dict(self._stored(BRANCH + fork))
        if uncommitted := self._forks.get(BRANCH + fork):
            values[uncommitted] = None
        current = [self._values.get(key, values[key]) for key in sorted(values)]
        return [value for value in current if value]

    # A list is bytes of any length, stored in pages.

    def pages(self, name: bytes, size: int) -> Iterator[bytes]:
        """The first bytes of a list."""
        for page, start in enumerate(range(0, size, PAGE_BYTES)):
            yield self._page(name, page)[: size - start]

    def append(self, name: bytes, size: int, data: bytes) -> None:
        """Puts the data after the list's first `size` bytes."""
        first, used = divmod(size, PAGE_BYTES)
        if used:
            data = self._page(name, first)[:used] + data
        for page, start in enumerate(range(0, len(data), PAGE_BYTES), first):
            self.put(_page_key(name, page), data[start : start + PAGE_BYTES])

    def truncate(self, name: bytes, size: int, new_size: int) -> None:
        for page in range(math.ceil(new_size / PAGE_BYTES), math.ceil(size / PAGE_BYTES)):
            self.put(_page_key(name, page), None)
        self.append(name, new_size, b"")

    def _page(self, name: bytes, page: int) -> bytes:
        return self.get(_page_key(name, page)) or b""

    # Files and folders.

    def checkpoint(self, source: str) -> FileCheckpoint | None:
        position = self._positions.get(source)
        if position is None:
            with self.store.read() as state:
                position = state.position(source)
        return self._checkpoint_of(position) if position else None

    def note_gone(self, checkpoint: FileCheckpoint) -> Batch:
        with self.store.read() as state:
            held = state.held(checkpoint.source)
        batch = Batch(start=checkpoint.offset, held=held)
        return self.stage(batch, replace(checkpoint, is_gone=True))

    def checkpoints(self) -> list[FileCheckpoint]:
        """All that are committed."""
        with self.store.read() as state:
            positions = state.positions().values()
        return [self._checkpoint_of(each) for each in positions if each.partition is None]

    def options(self, source: str) -> dict[str, Any] | None:
        with self.store.read() as state:
            return state.options(source)

    def first_seen(self, folder: str) -> int:
        """When the index first looked into a folder, in nanoseconds."""
        key = FIRST_SEEN + xxh3_128_digest(folder.encode())
        stored = self.get(key)
        if not stored:
            stored = time.time_ns().to_bytes(8)
            self.put(key, stored)
        return int.from_bytes(stored)

    # A token says that an open record is still counted. Copies of a file share it.

    def new_open_token(self) -> str:
        token = os.urandom(8)
        self.put(OPEN + token, b"1")
        return token.hex()

    def has_open_token(self, checkpoint: FileCheckpoint) -> bool:
        token = bytes.fromhex(checkpoint.open_token)
        return bool(token and self.get(OPEN + token))

    def take_open_token(self, checkpoint: FileCheckpoint) -> bool:
        has_token = self.has_open_token(checkpoint)
        if has_token:
            self.put(OPEN + bytes.fromhex(checkpoint.open_token), None)
        return has_token

    # The versions of documents that a file has given, as `edits.version_hashes`.

    def versions(self, checkpoint: FileCheckpoint) -> bytes:
        size = checkpoint.version_count * VERSION_BYTES
        return b"".join(self.pages(bytes.fromhex(checkpoint.versions), size))

    def add_versions(self, checkpoint: FileCheckpoint, versions: bytes) -> FileCheckpoint:
        """Copies of a file share a list until the second of them adds to it."""
        if not versions:
            return checkpoint
        name = bytes.fromhex(checkpoint.versions)
        size = checkpoint.version_count * VERSION_BYTES
        page, used = divmod(size, PAGE_BYTES)
        if not name or len(self._page(name, page)) > used:
            versions = self.versions(checkpoint) + versions
            name = os.urandom(12)
            size = 0
        self.append(name, size, versions)
        count = (size + len(versions)) // VERSION_BYTES
        return replace(checkpoint, versions=name.hex(), version_count=count)

    # Files that format 1 has read.

    def keeps_id(self, id: str) -> bool:
        """Format 1 took a table's 1.0 as it is, and such a document keeps its id."""
        if not self.had_format_1:
            return False
        with self.store.read() as state:
            return state.document(id) is not None

    def note_adopted(self, old: FileCheckpoint) -> None:
        self.put(ADOPTED + bytes.fromhex(old.sha256), b"1")

    def is_adopted(self, old: FileCheckpoint) -> bool:
        return bool(self.get(ADOPTED + bytes.fromhex(old.sha256)))

    def _read(self, prefix: bytes) -> dict[bytes, bytes]:
        with self.store.read() as state:
            return {prefix + rest: value for rest, value in state.file_values(prefix)}

    def _checkpoint_of(self, position: Position) -> FileCheckpoint:
        fields = {"source": position.source, "log_id": position.log_id, "offset": position.offset}
        if "options" not in position.marks:  # format 1
            options = position.marks.get("tried") or self.options(position.source) or {}
            fields |= {"options": options, "encoding": options.get("encoding")}
        return msgspec.convert(position.marks | fields, FileCheckpoint)

    def _load_format_1(self) -> list[FileCheckpoint]:
        """Format 1 knew a file by its path. Each joins the tree when it is next read."""
        lists = list(self._read(FORMAT_1).values())  # a merged index has several
        if not lists:
            found = [each for each in self.checkpoints() if each.sha256 and each.counted]
            stored = msgspec.msgpack.encode(found)
            self.put(FORMAT_1 + os.urandom(8), stored)
            lists = [stored]
        checkpoints = []
        for stored in lists:
            checkpoints += msgspec.msgpack.decode(stored, type=list[FileCheckpoint])
        return checkpoints


def _page_key(name: bytes, page: int) -> bytes:
    return PAGE + name + page.to_bytes(4)
