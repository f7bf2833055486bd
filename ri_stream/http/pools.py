"""Each kind of query has its own threads and queue, so that a slow kind cannot block a fast one."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar
from weakref import WeakValueDictionary

import anyio
from fastapi import Request

from ri_stream.http.errors import client_left, too_busy

Result = TypeVar("Result")
PoolName = Literal["fast", "search", "batch", "trends", "slow", "status", "writes"]

# A pool's threads, and the requests that it holds for one client address, running or waiting.
SIZES: dict[PoolName, tuple[int, int]] = {
    "fast": (4, 256),
    "search": (2, 256),
    "batch": (2, 256),
    "trends": (1, 16),
    "slow": (1, 8),
    "status": (1, 64),
    "writes": (1, 256),
}


class BoundedThreadPool:
    """Each client address has its own queue, and the addresses take turns at the threads."""

    def __init__(self, threads: int, requests: int) -> None:
        self._threads = anyio.CapacityLimiter(threads)
        self._max_requests = requests
        self._queues: WeakValueDictionary[str, _Queue] = WeakValueDictionary()

    async def run(self, work: Callable[[], Result], request: Request) -> Result:
        """If the client leaves, the work leaves the queue, or ends at `stop_if_abandoned`."""
        address = request.client.host if request.client else ""
        turns = anyio.CapacityLimiter(self._threads.total_tokens)
        queue = self._queues.setdefault(address, _Queue(turns))
        if queue.requests >= self._max_requests:
            raise too_busy()
        queue.requests += 1
        with anyio.CancelScope() as scope:
            watcher = asyncio.create_task(_cancel_on_disconnect(request, scope))
            try:
                async with queue.turns:
                    return await anyio.to_thread.run_sync(work, limiter=self._threads)
            finally:
                queue.requests -= 1
                watcher.cancel()
        raise client_left()


@dataclass
class _Queue:
    turns: anyio.CapacityLimiter  # only so many of its requests can be ahead of another address's
    requests: int = 0


def stop_if_abandoned(*_: object) -> None:
    """The progress callback of slow queries. It raises if their client has left."""
    anyio.from_thread.check_cancelled()


async def _cancel_on_disconnect(request: Request, scope: anyio.CancelScope) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    scope.cancel()
