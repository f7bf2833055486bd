"""How the library's writes reach an index: through its daemon, or else a writer of their own."""

import contextlib
import threading
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Self

from ri_stream.store.locks import running_writer
from ri_stream.store.writer import Writer
from ri_stream.writes.client import NotListening, send_write
from ri_stream.writes.committing import commit_writes
from ri_stream.writes.model import Outcome, Write

# A daemon holds the index for a while before it listens, and after it has stopped listening.
DAEMON_SECONDS = 30
RETRY_SECONDS = 0.05

# A lock lives as long as an `Index` of its path.
_write_locks: "weakref.WeakValueDictionary[Path, threading.RLock]" = weakref.WeakValueDictionary()
_registering = threading.Lock()


def write_lock(index: Path) -> "threading.RLock":
    """The lock by which this process's threads take turns to write one index."""
    with _registering:
        return _write_locks.setdefault(index.resolve(), threading.RLock())


class WriteChannel:
    """Serves one call of the library. It goes on by itself if the daemon stops meanwhile."""

    def __init__(
        self, index: Path, open_writer: Callable[[], contextlib.AbstractContextManager[Writer]]
    ) -> None:
        self._index = index
        self._open_writer = open_writer
        self._writer: Writer | None = None
        self._closing = contextlib.ExitStack()

    def __enter__(self) -> Self:
        # If another command is writing, the refusal comes before any of the input is used up.
        # The lock keeps another thread from starting a daemon between the test and the opening.
        with write_lock(self._index):
            if running_writer(self._index) != "daemon":
                self._writer = self._closing.enter_context(self._open_writer())
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        with self._closing:
            if self._writer and not error_type:
                self._writer.fold(only_if_due=True)

    def send(self, write: Write) -> Outcome:
        """Returns once the write is durable, or was refused."""
        if self._writer is None:
            outcome = self._send_to_daemon(write)
            if outcome is not None:
                return outcome
            self._writer = self._closing.enter_context(self._open_writer())
        (outcome,) = commit_writes(self._writer, [write])
        return outcome

    def _send_to_daemon(self, write: Write) -> Outcome | None:
        """None if no daemon has the index."""
        deadline = time.monotonic() + DAEMON_SECONDS
        while running_writer(self._index) == "daemon":
            try:
                return send_write(self._index, write)
            except NotListening:
                if time.monotonic() > deadline:
                    raise
            time.sleep(RETRY_SECONDS)
        return None
