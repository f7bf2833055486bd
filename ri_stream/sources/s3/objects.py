"""Reads an object at any position, in blocks that are downloaded ahead of the reader."""

import functools
import math
from concurrent.futures import Future, ThreadPoolExecutor

from ri_stream.sources.s3 import client
from ri_stream.sources.s3.client import BucketError, ObjectInfo

BLOCK_BYTES = 2 << 20
BLOCKS_AHEAD = 4
# Parquet reads each of its columns at another place.
KEPT_BLOCKS = 16


@functools.cache
def downloads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(client.MAX_REQUESTS, "download")


class S3Object:
    """One version of an object. Nothing is asked of the server until it is read."""

    def __init__(self, info: ObjectInfo) -> None:
        self._info = info
        self._count = math.ceil(info.size / BLOCK_BYTES)
        self._blocks: dict[int, Future[bytes]] = {}  # by number, the last used last

    def prefetch(self) -> None:
        if self._info.size:
            self._block(0)

    def read_into(self, buffer: memoryview, position: int) -> int:
        """It may fill less than the buffer, but not nothing."""
        number, start = divmod(position, BLOCK_BYTES)
        is_sequential = number - 1 in self._blocks
        block = self._block(number)
        if is_sequential:
            for later in range(number + 1, min(number + 1 + BLOCKS_AHEAD, self._count)):
                self._block(later)
        part = memoryview(block.result())[start : start + len(buffer)]
        buffer[: len(part)] = part
        return len(part)

    def close(self) -> None:
        for block in self._blocks.values():
            block.cancel()
        self._blocks.clear()

    def _block(self, number: int) -> Future[bytes]:
        block = self._blocks.pop(number, None) or downloads().submit(self._download, number)
        self._blocks[number] = block
        if len(self._blocks) > KEPT_BLOCKS:
            del self._blocks[next(iter(self._blocks))]
        return block

    def _download(self, number: int) -> bytes:
        info = self._info
        start = number * BLOCK_BYTES
        size = min(BLOCK_BYTES, info.size - start)
        block = client.download(info.url, start, size, info.etag)
        if len(block) != size:
            raise BucketError(
                f"The server sent {len(block):,} bytes of {info.url} in the place of {size:,}.",
                "Check the server, and any proxy before it.",
            )
        return block
