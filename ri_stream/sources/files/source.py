"""Files, folders and standard input behind the protocol of a source.

A thread reads ahead, so that neither a quiet pipe nor the check of a large file blocks a poll.
"""

import contextlib
import operator
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ri_stream.sources.file_errors import naming_unreadable_files
from ri_stream.sources.files.finding import is_pipe
from ri_stream.sources.files.pieces import PieceSupply
from ri_stream.sources.files.samples import read_pipe
from ri_stream.sources.files.scanner import Scanner
from ri_stream.sources.files.tracker import FileOptions
from ri_stream.sources.options import resolve
from ri_stream.sources.protocol import BATCH_BYTES, SourceStatus
from ri_stream.sources.s3.paths import SourcePath
from ri_stream.store.bulk.model import SummedBatch
from ri_stream.store.model import Batch
from ri_stream.store.store import Store

# Between two looks for new text, and at least between two polls that are not full.
PAUSE_SECONDS = 0.1
# About how many bytes of memory each of these takes, beside its text.
BATCH_OVERHEAD = 2048
SAMPLE_OVERHEAD = 32
EDIT_OVERHEAD = 128


class Closed(BaseException):
    """Ends the reading thread."""


class FileSource:
    def __init__(
        self,
        paths: Sequence[SourcePath],
        read: Mapping[str, Any],
        store: Store,
        pieces: PieceSupply | None = None,
        **flags: bool,
    ) -> None:
        """`read` and `flags` are the fields of `FileOptions`."""
        options = FileOptions(read, **flags)
        self.exhausted = False
        self._options = options
        self._settings = store.settings
        self._pipes = [path for path in dict.fromkeys(paths) if is_pipe(path)]
        files = [path for path in paths if path not in self._pipes]
        self._follows = options.follow and bool(files)
        self._closed = threading.Event()
        self._scanner = Scanner(files, options, store, self._check_closed, pieces)
        # The thread and the polls share the following.
        self._changed = threading.Condition()
        self._batches: list[Batch] = []
        self._size = 0
        self._is_waiting = False  # it has read all that has arrived
        self._is_in_pipe = False
        self._has_ended = False
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._run, name="read", daemon=True)
        self._thread.start()

    @property
    def status(self) -> SourceStatus:
        return SourceStatus() if self._is_in_pipe else self._scanner.status

    def poll(self, seconds: float) -> list[Batch]:
        def is_full() -> bool:
            return self._size >= BATCH_BYTES or self._has_ended

        def is_ready() -> bool:
            return is_full() or (self._is_waiting and self._size > 0)

        pause = min(seconds, PAUSE_SECONDS / 2)
        with self._changed:
            self._changed.wait_for(is_full, pause)
            self._changed.wait_for(is_ready, seconds - pause)
            batches = self._batches
            self._batches = []
            self._size = 0
            self._changed.notify_all()
            if self._error and not batches:
                raise self._error
            self.exhausted = self._has_ended and not self._error
        return batches

    def committed(self, batches: list[Batch]) -> None:
        self._scanner.catalog.committed(batches)

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self._changed.notify_all()
            # A read from a quiet pipe cannot be interrupted.
            self._changed.wait_for(lambda: self._has_ended or self._is_in_pipe)

    def _run(self) -> None:
        error = None
        try:
            with contextlib.closing(self._scanner), naming_unreadable_files():
                self._read()
        except Closed:
            pass
        except BaseException as raised:  # the next poll raises it
            error = raised
        with self._changed:
            self._has_ended = True
            self._error = error
            self._changed.notify_all()

    def _read(self) -> None:
        self._offer(self._scanner.scan())
        options = resolve("", self._options.read, None, change=False)
        for pipe in self._pipes:
            self._set_state(is_waiting=True, is_in_pipe=True)
            self._offer(read_pipe(pipe, options, self._settings, self._options.on_bad))
        while self._follows:
            self._set_state(is_waiting=True)
            time.sleep(PAUSE_SECONDS)
            self._set_state(is_waiting=False)
            self._offer(self._scanner.scan())

    def _offer(self, batches: Iterator[Batch]) -> None:
        for batch in batches:
            size = memory_of(batch)
            with self._changed:
                self._batches.append(batch)
                self._size += size
                if self._is_waiting or self._size >= BATCH_BYTES:
                    self._changed.notify_all()
                self._changed.wait_for(lambda: self._size < BATCH_BYTES or self._closed.is_set())
            self._check_closed()

    def _set_state(self, is_waiting: bool, is_in_pipe: bool = False) -> None:
        with self._changed:
            self._check_closed()
            self._is_waiting = is_waiting
            self._is_in_pipe = is_in_pipe
            if self._size:
                self._changed.notify_all()

    def _check_closed(self) -> None:
        if self._closed.is_set():
            raise Closed


def memory_of(batch: Batch) -> int:
    """In bytes, roughly."""
    size = BATCH_OVERHEAD
    if isinstance(batch, SummedBatch):
        size += sum(len(value or b"") for value in batch.file_state.values())
    size += sum(map(len, batch.texts)) + SAMPLE_OVERHEAD * len(batch.texts)
    size += sum(map(len, filter(None, map(operator.attrgetter("text"), batch.edits))))
    return size + EDIT_OVERHEAD * (len(batch.edits) + len(batch.rejects))
