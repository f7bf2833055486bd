"""An open regular file: what was seen of it at the last look, and what reading it came to."""

import io
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from ri_stream.sources.files.birth import birth_time
from ri_stream.sources.files.dating import SECOND, FileDates
from ri_stream.sources.files.finding import FoundFile, Stamp, source_name
from ri_stream.sources.files.layouts import Ending

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

    from ri_stream.sources.files.catalog import FileCheckpoint

# File systems keep times only to a tick of the kernel's clock.
TICK_NANOSECONDS = 20_000_000


class OpenFile(io.FileIO):
    name: str
    has_path = True  # False once another file may have taken its path
    checkpoint: "FileCheckpoint | None" = None  # how far it has been read

    def __init__(self, found: FoundFile, on_chunk: Callable[[int], None] = lambda at: None) -> None:
        super().__init__(found.real)
        self.found = found
        self.name = found.name
        self.on_chunk = on_chunk
        self.source = source_name("file", found.real)
        self.look()

    def look(self) -> None:
        self.stamp = Stamp.of(os.fstat(self.fileno()))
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
        return birth_time(self.fileno()) <= checkpoint.stamp.changed

    def has_time_of(self, checkpoint: "FileCheckpoint") -> bool:
        """Some tools keep a file's time only to the second."""
        if checkpoint.stamp is None:
            return False
        then = checkpoint.stamp.modified
        return self.stamp.modified in (then, then - then % SECOND)

    def _as_now(self) -> FoundFile:
        return self.found._replace(stamp=self.stamp)


class FileView(io.RawIOBase):
    """A file up to the size that it had at the last look, with a position of its own."""

    def __init__(self, file: OpenFile) -> None:
        self._file = file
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
        room = memoryview(buffer)[: max(0, self._size - self._position)]
        if not room:
            return 0
        count = os.preadv(self._file.fileno(), [room], self._position)
        self._position += count
        return count
