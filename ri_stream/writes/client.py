"""Sends a write to the daemon that holds an index's writer."""

import contextlib
import socket
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ri_stream.errors import InputError, StoreError
from ri_stream.writes.model import MAX_WRITE_BYTES, Outcome, Write
from ri_stream.writes.socket_file import (
    opened_for_writing,
    receive_all,
    send_access,
    socket_address,
)


class NotListening(StoreError):
    """Nothing was sent, so the write can safely be sent again."""


def send_write(index: Path, write: Write) -> Outcome:
    """Returns once the write is durable, or was refused."""
    message = encode_write(write)
    with connected(index, is_blocking=True) as connection:
        connection.sendall(message)
        connection.shutdown(socket.SHUT_WR)
        answer = receive_all(connection, MAX_WRITE_BYTES)
        return msgspec.msgpack.decode(answer, type=Outcome)


def encode_write(write: Write) -> bytes:
    message = msgspec.msgpack.encode(write)
    if len(message) > MAX_WRITE_BYTES:
        raise InputError(
            f"A daemon takes at most {MAX_WRITE_BYTES >> 20} MiB in one write.",
            "Nothing was changed. Send it in parts.",
        )
    return message


@contextlib.contextmanager
def connected(index: Path, *, is_blocking: bool) -> Iterator[socket.socket]:
    """A failure during the block becomes an error which says that the outcome is unknown."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.setblocking(is_blocking)
        _connect(connection, index)
        try:
            yield connection
        except (OSError, msgspec.DecodeError):
            raise StoreError(
                "The daemon did not answer, so the write may or may not be in the index.",
                "Its log says why. Documents and deletions can safely be sent again.",
            ) from None


def _connect(connection: socket.socket, index: Path) -> None:
    try:
        with opened_for_writing(index) as data_file, socket_address(index) as address:
            connection.connect(address)
            send_access(connection, data_file)
    except (FileNotFoundError, ConnectionError, BlockingIOError):
        raise NotListening(
            "The index's daemon takes no writes now, so nothing was changed.",
            "If it is starting or stopping, try again. Otherwise its log says why.",
        ) from None
    except OSError as error:
        raise StoreError(
            f"Cannot write to the index {index}: {error.strerror}.", "Check its permissions."
        ) from None
