"""How the HTTP process asks the writer for its metrics and health.

The two share a pair of connected sockets. It has no name, so nobody else can reach it, and a
killed daemon leaves nothing of it behind.
"""

import contextlib
import dataclasses
import json
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, Pipe

import msgspec

from ri_stream.merger.report import ShardReport

Answer = tuple[int, str, bytes]  # HTTP status, content type, body

TEXT = "text/plain; charset=utf-8"
NO_ANSWER_TEXT = "The writer does not answer."
NO_ANSWER: Answer = (503, TEXT, f"{NO_ANSWER_TEXT}\n".encode())


@dataclasses.dataclass(frozen=True, kw_only=True)
class DaemonStatus:
    """How the daemon is doing. Times are in seconds."""

    ready: bool
    problem: str  # why it is not ready
    shard: str | None
    samples: int
    tokens: int
    documents: int
    words: int | None
    samples_per_second: float
    tokens_per_second: float
    lag: int | None  # records not yet read; None for files
    next_snapshot_in: float | None  # None if the daemon takes none
    snapshot_running: bool
    snapshot_waits_for: str | None = None  # what it needs besides time, such as "new text"
    stalled_seconds: float = 0.0  # since the ingest loop's last iteration
    warnings: Sequence[str] = ()
    shards: Sequence[ShardReport] = ()  # those that a merger follows

    def answer(self) -> Answer:
        return 200, "application/json", json.dumps(dataclasses.asdict(self)).encode()


class WriterStatusClient:
    """The HTTP process's end, made from the descriptor that it inherited. Thread-safe."""

    def __init__(self, descriptor: int, timeout: float = 3) -> None:
        self._connection: Connection[str, Answer] = Connection(descriptor)
        self._timeout = timeout
        self._lock = threading.Lock()
        self._deadline: float | None = None  # of the request that has no answer yet

    def get(self, path: str) -> Answer:
        """Blocks for a few seconds at most: a writer that is stuck or gone gives a 503."""
        if not self._lock.acquire(timeout=self._timeout):
            return NO_ANSWER
        try:
            if self._deadline:
                self._receive()  # late, and meant for a caller that has given up
            self._connection.send(path)
            self._deadline = time.monotonic() + self._timeout
            return self._receive()
        except (EOFError, OSError):
            return NO_ANSWER
        finally:
            self._lock.release()

    def status(self) -> DaemonStatus | None:
        code, _, body = self.get("/status")
        return msgspec.json.decode(body, type=DaemonStatus) if code == 200 else None

    def _receive(self) -> Answer:
        # Once a request is overdue, callers get their 503 at once, and so never pile up.
        assert self._deadline is not None
        seconds_left = max(self._deadline - time.monotonic(), 0)
        if not self._connection.poll(seconds_left):
            raise TimeoutError
        self._deadline = None
        return self._connection.recv()


@contextlib.contextmanager
def answering(answer: Callable[[str], Answer]) -> Iterator[int]:
    """The writer's end. Yields the descriptor for a child to inherit, and answers in a thread
    until the block has ended and the child is gone."""
    ours, theirs = Pipe()

    def serve() -> None:
        with ours, contextlib.suppress(EOFError, ConnectionError):
            while True:
                path = ours.recv()
                ours.send(answer(path))

    threading.Thread(target=serve, name="status", daemon=True).start()
    with theirs:
        yield theirs.fileno()
