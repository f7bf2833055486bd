"""Limits the number of open connections, and closes idle ones.

uvicorn has no timeout for a client that connects and sends nothing, or half a request. Enough of
those would use up the process's file descriptors, and then nobody could connect.
"""

import contextlib
import resource
import socket
import time
from collections import defaultdict
from typing import Any, NamedTuple

from starlette.types import ASGIApp, Receive, Scope, Send

MAX_CONNECTIONS = 2048
FIRST_REQUEST_SECONDS = 10
REQUEST_SECONDS = 600
KEEP_ALIVE_SECONDS = 75  # longer than a scrape interval or a proxy's idle time

Addresses = tuple[tuple[str, int], tuple[str, int]]  # the server's and the client's


class _Connection(NamedTuple):
    socket: socket.socket
    deadline: float

    def disconnect(self) -> None:
        """The event loop owns the socket, and closes it when it sees the end of the stream."""
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)


class Listener(socket.socket):
    """A listening socket that tracks what it accepts. Only the event loop's thread may use it."""

    def __init__(self, bound: socket.socket) -> None:
        super().__init__(fileno=bound.detach())
        descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        # The other half is for the index, and for the files that queries open.
        self._limit = min(descriptors // 2, MAX_CONNECTIONS)
        self._connections: dict[Addresses, _Connection] = {}  # least recently used first

    def accept(self) -> tuple[socket.socket, Any]:
        if len(self._connections) >= self._limit:
            self.close_idle()
        if len(self._connections) >= self._limit:
            self._choose_to_close().disconnect()
            raise BlockingIOError  # the event loop closes that one, and then calls again
        accepted, client = super().accept()
        addresses = accepted.getsockname()[:2], client[:2]
        self._track(addresses, accepted, FIRST_REQUEST_SECONDS)
        return accepted, client

    def close_idle(self) -> None:
        now = time.monotonic()
        for addresses, connection in list(self._connections.items()):
            if connection.socket.fileno() < 0:
                del self._connections[addresses]
            elif connection.deadline < now:
                connection.disconnect()

    def watch(self, app: ASGIApp) -> ASGIApp:
        """Wraps the application, to learn which connections are in use."""

        def extend(scope: Scope, seconds: float) -> None:
            addresses = scope["server"], scope["client"]
            connection = self._connections.get(addresses)
            if connection:
                self._track(addresses, connection.socket, seconds)

        async def watched(scope: Scope, receive: Receive, send: Send) -> None:
            extend(scope, REQUEST_SECONDS)
            try:
                await app(scope, receive, send)
            finally:
                extend(scope, KEEP_ALIVE_SECONDS)

        return watched

    def _choose_to_close(self) -> _Connection:
        """One of the address that has the most, and an idle one if possible."""
        by_host = defaultdict(list)
        for (_, client), connection in self._connections.items():
            host, _ = client
            by_host[host].append(connection)
        most = max(by_host.values(), key=len)
        # The newer half is spared, so that a new client has time to send its request.
        older_half = most[: (len(most) + 1) // 2]
        return min(older_half, key=lambda connection: connection.deadline)

    def _track(self, addresses: Addresses, accepted: socket.socket, seconds: float) -> None:
        self._connections.pop(addresses, None)
        self._connections[addresses] = _Connection(accepted, time.monotonic() + seconds)
