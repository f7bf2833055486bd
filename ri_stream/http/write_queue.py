"""Limits the writes that are under way: their number, and the memory that their bodies take."""

import contextlib
from collections.abc import AsyncIterator, Iterator

import anyio
from fastapi import Request
from starlette.requests import ClientDisconnect

from ri_stream.http.errors import ApiError, client_left, too_busy

MAX_UPLOAD_BYTES = 16 << 20
MAX_HELD_BYTES = 64 << 20
MAX_WRITES = 256
UPLOAD_SECONDS = 60


class WriteQueue:
    """Only the event loop's thread may use it."""

    def __init__(self) -> None:
        self._writes = 0
        self._held_bytes = 0

    @contextlib.contextmanager
    def place(self, size: int = 0) -> Iterator[None]:
        """Holds a place for a write with a body of this size, or refuses it."""
        if self._writes >= MAX_WRITES or self._held_bytes + size > MAX_HELD_BYTES:
            raise too_busy()
        self._writes += 1
        self._held_bytes += size
        try:
            yield
        finally:
            self._writes -= 1
            self._held_bytes -= size

    @contextlib.asynccontextmanager
    async def body_of(self, request: Request) -> AsyncIterator[bytes]:
        """Reads the body, and holds its place until the block ends."""
        # Room is reserved at the start, or several large bodies could each be refused halfway.
        size = int(request.headers.get("content-length", MAX_UPLOAD_BYTES))
        if size > MAX_UPLOAD_BYTES:
            raise _too_large()
        with self.place(size):
            yield await _read(request, size)


async def _read(request: Request, limit: int) -> bytes:
    chunks = []
    size = 0
    try:
        with anyio.fail_after(UPLOAD_SECONDS):
            async for chunk in request.stream():
                size += len(chunk)
                if size > limit:
                    raise _too_large()
                chunks.append(chunk)
    except TimeoutError:
        message = f"The body did not arrive within {UPLOAD_SECONDS} s. Send less at a time."
        raise ApiError(408, message) from None
    except ClientDisconnect:
        raise client_left() from None
    return b"".join(chunks)


def _too_large() -> ApiError:
    limit = f"{MAX_UPLOAD_BYTES >> 20} MiB"
    return ApiError(413, f"The body is longer than {limit}. Send fewer documents at a time.")
