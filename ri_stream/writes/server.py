"""The daemon's end of the socket. It has a thread of its own, so no source can hold up a write.

The writes that arrive during one commit share the next, and so its wait for the disk. Until then
they wait with their senders, which keeps the daemon's memory bounded.
"""

import contextlib
import logging
import math
import selectors
import shutil
import socket
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec

from ri_stream.sources.protocol import BATCH_BYTES
from ri_stream.store.environment import DATA_FILE
from ri_stream.store.model import Batch
from ri_stream.store.writer import Writer
from ri_stream.writes.committing import commit_writes
from ri_stream.writes.model import MAX_WRITE_BYTES, Outcome, Refusal, Write
from ri_stream.writes.socket_file import SOCKET_FILE, receive_access, receive_all, socket_address

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
# A sender has its whole write ready before it connects, so only a suspended one pauses this long.
SENDER_SECONDS = 5
MAX_WRITES_A_COMMIT = 256
BACKLOG = 1024
# For so long after a write, more are expected.
EXPECT_SECONDS = 10

UNREADABLE = Refusal(
    "The daemon cannot read this write.", "Use the same version of ri-stream as the daemon does."
)


class _Request(NamedTuple):
    connection: socket.socket
    write: Write
    size: int


class WriteServer:
    def __init__(
        self, writer: Writer, refusal: Refusal | None, on_commit: Callable[[float], None]
    ) -> None:
        """Every write gets `refusal`, if there is one. `on_commit` gets each commit's seconds."""
        self._writer = writer
        self._index = writer.store.path
        self._refusal = refusal
        self._on_commit = on_commit
        self._listener: socket.socket | None = None
        self._serving = threading.Lock()
        self._written_at = -math.inf

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """During the block senders can connect, and wait for `run`."""
        with socket.socket(socket.AF_UNIX) as listener:
            try:
                self._bind(listener)
            except OSError as error:
                log.warning(
                    "No writes are taken, since the socket %s cannot be made (%s). Some shared"
                    " folders hold no sockets.",
                    self._index / SOCKET_FILE,
                    error,
                )
            else:
                self._listener = listener
            try:
                yield
            finally:
                self._remove_socket()

    def run(self, stop: threading.Event) -> None:
        """A commit that fails ends it, and its senders get no answer."""
        listener = self._listener
        if listener is None:
            stop.wait()
            return
        with selectors.DefaultSelector() as selector:
            selector.register(listener, selectors.EVENT_READ)
            while not stop.is_set():
                if selector.select(POLL_SECONDS):
                    with self._serving:
                        self._serve_waiting(listener)
        # Those who have connected still get an answer, so a clean stop leaves none in doubt.
        self._remove_socket()
        while self._serve_waiting(listener):
            pass

    def in_turns(self, batches: list[Batch]) -> Iterator[list[Batch]]:
        """Shares out a source's batches among commits, so that no write waits behind a long one.

        Short commits slow a backfill down, so they are made only while writes are expected.
        """
        parts = [batches]
        if batches and time.monotonic() - self._written_at < EXPECT_SECONDS:
            parts = [[batch] for batch in batches]
        for part in parts:
            # Python's locks keep no queue, so the source would take the writer again at once.
            with self._serving:
                pass
            yield part

    def _bind(self, listener: socket.socket) -> None:
        self._remove_socket()  # A killed daemon leaves it behind.
        with socket_address(self._index) as address:
            listener.bind(address)
        shutil.copymode(self._index / DATA_FILE, self._index / SOCKET_FILE)
        listener.listen(BACKLOG)
        listener.setblocking(False)

    def _remove_socket(self) -> None:
        with contextlib.suppress(OSError):
            (self._index / SOCKET_FILE).unlink()

    def _serve_waiting(self, listener: socket.socket) -> bool:
        """Makes one commit of the writes that are waiting. Returns whether anybody was waiting."""
        requests = []
        size = 0
        accepted = 0
        with contextlib.ExitStack() as connections:
            while accepted < MAX_WRITES_A_COMMIT and size < BATCH_BYTES:
                try:
                    connection, _ = listener.accept()
                except (BlockingIOError, ConnectionAbortedError):
                    break
                connections.enter_context(connection)
                accepted += 1
                request = self._receive(connection)
                if request is not None:
                    requests.append(request)
                    size += request.size
            if requests:
                self._commit(requests)
        return accepted > 0

    def _receive(self, connection: socket.socket) -> _Request | None:
        """None if there is nothing to commit, as when the sender was killed halfway."""
        connection.settimeout(SENDER_SECONDS)
        try:
            if not receive_access(connection, self._index):
                log.warning("A write was refused, since its sender may not write the index.")
                return None
            message = receive_all(connection, MAX_WRITE_BYTES)
        except OSError as error:
            log.warning("A write was dropped, since it did not arrive whole (%s).", error)
            return None
        if self._refusal:
            _answer(connection, Outcome(self._refusal))
            return None
        try:
            write = msgspec.msgpack.decode(message, type=Write)
        except (msgspec.DecodeError, UnicodeDecodeError):
            _answer(connection, Outcome(UNREADABLE))
            return None
        return _Request(connection, write, len(message))

    def _commit(self, requests: list[_Request]) -> None:
        self._written_at = time.monotonic()
        began = time.perf_counter()
        outcomes = commit_writes(self._writer, [request.write for request in requests])
        # Before the answers, so that a sender finds its write in the daemon's status.
        self._on_commit(time.perf_counter() - began)
        for request, outcome in zip(requests, outcomes, strict=True):
            _answer(request.connection, outcome)


def _answer(connection: socket.socket, outcome: Outcome) -> None:
    with connection, contextlib.suppress(OSError):  # the sender may have left
        connection.sendall(msgspec.msgpack.encode(outcome))
