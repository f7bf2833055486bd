"""An open file or object: what was seen of it at the last look, and what reading it came to."""

import io
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from ri_stream.sources.files.birth import birth_time
from ri_stream.sources.files.dating import SECOND, FileDates
from ri_stream.sources.files.finding import FoundFile, Stamp, source_name
from ri_stream.sources.files.layouts import Ending
from ri_stream.sources.s3.client import ObjectInfo, is_url
from ri_stream.sources.s3.objects import S3Object

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

    from ri_stream.sources.files.catalog import FileCheckpoint

# File systems keep times only to a tick of the kernel's clock.
TICK_NANOSECONDS = 20_000_000


class LocalHandle(io.FileIO):
    def stamp(self) -> Stamp:
        return Stamp.of(os.fstat(self.fileno()))

    def birth_time(self) -> int:
        return birth_time(self.fileno())

    def is_deleted(self) -> bool:
        return os.fstat(self.fileno()).st_nlink == 0

    def read_into(self, buffer: memoryview, position: int) -> int:
        return os.preadv(self.fileno(), [buffer], position)


class ObjectHandle(S3Object):
    """The version that was listed. An object never changes: another takes its place."""

    def __init__(self, found: FoundFile) -> None:
        stamp = found.stamp
        super().__init__(ObjectInfo(found.real, stamp.size, stamp.modified, stamp.etag))
        self._stamp = stamp

    def stamp(self) -> Stamp:
        return self._stamp

    def birth_time(self) -> int:
        return self._stamp.modified

    def is_deleted(self) -> bool:
        return False


class OpenFile:
    def __init__(self, found: FoundFile, on_chunk: Callable[[int], None] = lambda at: None) -> None:
        self.handle = ObjectHandle(found) if is_url(found.real) else LocalHandle(found.real)
        self.found = found
        self.name = found.name
        self.on_chunk = on_chunk
        self.source = source_name("file", found.real)
        self.has_path = True  # False once another file may have taken its path
        self.checkpoint: FileCheckpoint | None = None  # how far it has been read
        self.look()

    def look(self) -> None:
        self.stamp = self.handle.stamp()
        # It changed so lately that another change could leave the same stamp.
        self.is_racy = abs(time.time_ns() - self.stamp.changed) < TICK_NANOSECONDS
        # The scanner may set the next three.
        self.dates: FileDates | None = None  # of the files that it was found with, as it is now
        self.ending = Ending.FINAL
        self.is_settled = True  # it does not seem to be in the middle of being saved
        # Reading sets the rest.
        self.has_grown = False
        self.is_deferred = False  # nothing can be decided until it has settled
        self.is_waiting = False  # it ends in a record that is not complete
        self.original = ""  # what it is a copy of

    def stream(self) -> io.BufferedReader:
        """Any number of these can be read at once."""
        return io.BufferedReader(FileView(self))

    def written(self) -> int:
        """When its last record was written, in nanoseconds."""
        return self.dates.written(self._as_now()) if self.dates else self.stamp.modified

    def begun(self) -> int:
        """When its other records were, if the index has never read it."""
        return self.dates.begun(self._as_now()) if self.dates else self.stamp.modified

    def has_inode_of(self, checkpoint: "FileCheckpoint") -> bool:
        """A new file often gets the number of a deleted one, but it was created after that one."""
        if checkpoint.stamp is None or checkpoint.stamp.inode != self.stamp.inode:
            return False
        return self.handle.birth_time() <= checkpoint.stamp.changed

    def has_time_of(self, checkpoint: "FileCheckpoint") -> bool:
        """Some tools keep a file's time only to the second."""
        if checkpoint.stamp is None:
            return False
        then = checkpoint.stamp.modified
        return self.stamp.modified in (then, then - then % SECOND)

    def close(self) -> None:
        self.handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _as_now(self) -> FoundFile:
        return self.found._replace(stamp=self.stamp)


class FileView(io.RawIOBase):
    """A file up to the size that it had at the last look, with a position of its own."""

    def __init__(self, file: OpenFile) -> None:
        self._handle = file.handle
        self._size = file.stamp.size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}
        self._position = origins[whence] + offset
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        room = memoryview(buffer).cast("B")[: max(0, self._size - self._position)]
        if not room:
            return 0
        count = self._handle.read_into(room, self._position)
        self._position += count
        return count
