"""The Unix socket in an index's directory, on which its daemon takes writes.

A connection carries one write and its outcome, and each ends where its sender stops sending. Ahead
of the write goes the index's data file, opened for writing. So the system itself has checked that
the sender could write the index, with its permissions, ACLs and mounts.
"""

import contextlib
import fcntl
import os
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ri_stream.store.environment import DATA_FILE

SOCKET_FILE = "writes.sock"
MAX_ADDRESS_BYTES = 100  # `sun_path` holds 104 on macOS, and 108 on Linux
CHUNK_BYTES = 1 << 18


@contextlib.contextmanager
def socket_address(index: Path) -> Iterator[str]:
    """A path to the socket that is short enough for `bind` and `connect`."""
    path = index / SOCKET_FILE
    if len(os.fsencode(path)) <= MAX_ADDRESS_BYTES:
        yield str(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder) / "index"
        link.symlink_to(index.absolute())
        yield str(link / SOCKET_FILE)


@contextlib.contextmanager
def opened_for_writing(index: Path) -> Iterator[int]:
    descriptor = os.open(index / DATA_FILE, os.O_RDWR)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def send_access(connection: socket.socket, descriptor: int) -> None:
    socket.send_fds(connection, [b"\0"], [descriptor])


def receive_access(connection: socket.socket, index: Path) -> bool:
    """Whether the other end has shown that it may write this index."""
    _, descriptors, _, _ = socket.recv_fds(connection, 1, 1)
    try:
        return len(descriptors) == 1 and _writes_index(descriptors[0], index)
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def _writes_index(descriptor: int, index: Path) -> bool:
    mode = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE
    is_data_file = os.path.samestat(os.fstat(descriptor), (index / DATA_FILE).stat())
    return mode == os.O_RDWR and is_data_file


def receive_all(connection: socket.socket, limit: int) -> bytes:
    """All that the other end sends. It stops soon after `limit`, which leaves a message cut off."""
    chunks = []
    size = 0
    while size <= limit:
        chunk = connection.recv(CHUNK_BYTES)
        if not chunk:
            break
        chunks.append(chunk)
        size += len(chunk)
    return b"".join(chunks)
