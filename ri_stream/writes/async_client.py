"""`send_write` for an event loop. It is apart so that commands start without asyncio."""

import asyncio
import socket
from pathlib import Path

import msgspec

from ri_stream.writes.client import connected, encode_write
from ri_stream.writes.model import Outcome, Write
from ri_stream.writes.socket_file import CHUNK_BYTES


async def send_write_async(index: Path, write: Write, timeout: float) -> Outcome:
    message = encode_write(write)
    loop = asyncio.get_running_loop()
    answer = b""
    with connected(index, is_blocking=False) as connection:
        async with asyncio.timeout(timeout):
            await loop.sock_sendall(connection, message)
            connection.shutdown(socket.SHUT_WR)
            while chunk := await loop.sock_recv(connection, CHUNK_BYTES):
                answer += chunk
        return msgspec.msgpack.decode(answer, type=Outcome)
