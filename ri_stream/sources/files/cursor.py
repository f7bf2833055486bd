"""Brings the bytes of a file or a pipe to its reader, a block at a time."""

import contextlib
import os
import select
import time
from collections.abc import Iterator
from pathlib import Path

from ri_stream.errors import InputError
from ri_stream.sources.files.compression import BLOCK_BYTES, Damaged
from ri_stream.sources.files.content import Content
from ri_stream.sources.files.finding import STDIN, Found, compression_of
from ri_stream.sources.files.reader import Reader
from ri_stream.store.model import Batch

# Each step takes a moment at most. None is a step that gave no batch.
Steps = Iterator[Batch | None]

MOMENT = 0.05
TAIL_BYTES = 1024


class Cursor:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.done = 0  # bytes of the file itself
        self._content = Content(compression_of(reader.name), reader.options)
        self._last: Found | None = None
        self._tail = b""

    @property
    def unfinished(self) -> bool:
        decompression = self._content.decompression
        return self.reader.unfinished or bool(decompression and decompression.midway)

    def can_go_on(self, found: Found) -> bool:
        """Whether the file seems only to have grown, which spares reading all of it again."""
        last = self._last
        if last is None or last.inode != found.inode or (found != last and found.size <= last.size):
            return False
        with Path(found.real).open("rb") as file:
            file.seek(self.done - len(self._tail))
            return file.read(len(self._tail)) == self._tail

    def read_all(self, found: Found) -> Steps:
        with Path(found.real).open("rb", buffering=0) as file:
            while raw := file.read(BLOCK_BYTES):
                yield from self._feed(raw)
        yield from self._finish()

    def read_on(self, found: Found, still: bool) -> Steps:
        """Reads a file that may yet grow, up to the size at which it was found."""
        with Path(found.real).open("rb", buffering=0) as file:
            file.seek(self.done)
            while raw := file.read(min(BLOCK_BYTES, found.size - self.done)):
                self._tail = (self._tail + raw[-TAIL_BYTES:])[-TAIL_BYTES:]
                yield from self._feed(raw)
        self._last = found
        decompression = self._content.decompression
        if not decompression.midway if decompression else self.reader.looks_whole(still):
            yield from self._finish()

    def read_pipe(self, path: Path) -> Steps:
        # Opening a named pipe would otherwise wait for its writer.
        pipe = os.dup(0) if path == STDIN else os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            ended = False
            while not ended:
                raw, ended = _arriving(pipe)
                yield from self._feed(raw) if raw else [None]
        finally:
            os.close(pipe)
        yield from self._finish()

    def _feed(self, raw: bytes) -> Steps:
        self.done += len(raw)
        with self._naming_damage():
            for piece in self._content.feed(raw):
                yield from self.reader.feed(piece)
                yield None

    def _finish(self) -> Steps:
        with self._naming_damage():
            yield from self.reader.feed(self._content.finish(), final=True)

    @contextlib.contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except Damaged as damage:
            raise InputError(
                f"{self.reader.name} cannot be read to its end: {damage}.",
                "Check its extension and --encoding, or get a whole copy.",
            ) from None


def _arriving(pipe: int) -> tuple[bytes, bool]:
    """What comes within a moment, and whether the pipe has ended."""
    raw = bytearray()
    deadline = time.monotonic() + MOMENT
    while len(raw) < BLOCK_BYTES and (left := deadline - time.monotonic()) > 0:
        if select.select([pipe], [], [], left)[0]:
            if not (piece := os.read(pipe, BLOCK_BYTES)):
                return bytes(raw), True
            raw += piece
    return bytes(raw), False
