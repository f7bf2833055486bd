"""Opens files in the order in which they will be read, so that work on later ones can begin."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ri_stream.sources.files.finding import FoundFile
from ri_stream.sources.files.open_file import ObjectHandle, OpenFile
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.s3.client import MAX_REQUESTS, is_url


class Unread(NamedTuple):
    """What is probably left to read of a file, judged without opening it."""

    found: FoundFile
    options: ReadOptions
    start: int = 0  # in its content
    is_in_record: bool = False  # the last run ended in a record that may have grown since


# Gives None for a file that has nothing new.
Predict = Callable[[FoundFile], Unread | None]


class Prefetcher:
    """Downloads the beginnings of the next objects, since a small one is mostly latency."""

    def __init__(self) -> None:
        self._expected: Iterator[Unread] = iter(())
        self._opened: deque[OpenFile] = deque()

    def expect(self, files: Iterable[FoundFile], predict: Predict) -> None:
        """`open` will be called for these, in this order."""
        self.close()
        objects = (found for found in files if is_url(found.real))
        self._expected = filter(None, map(predict, objects))

    def open(self, found: FoundFile) -> OpenFile:
        if is_url(found.real):
            self._open_ahead()
        if self._opened and self._opened[0].found == found:
            return self._opened.popleft()
        return OpenFile(found)

    def close(self) -> None:
        while self._opened:
            self._opened.pop().close()

    def _open_ahead(self) -> None:
        while len(self._opened) < MAX_REQUESTS:
            unread = next(self._expected, None)
            if unread is None:
                return
            self._opened.append(open_ahead(unread.found))


def open_ahead(found: FoundFile) -> OpenFile:
    """Opens an object, and begins to download it."""
    file = OpenFile(found)
    assert isinstance(file.handle, ObjectHandle)
    file.handle.prefetch()
    return file
