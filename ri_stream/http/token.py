"""The token of a server that was given none. Every user of a machine can reach its loopback."""

import contextlib
import dataclasses
import logging
import os
import secrets
import socket
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ri_stream.durable import atomic_file
from ri_stream.http.options import TOKEN_PATTERN, Address, HttpOptions, is_loopback

log = logging.getLogger(__name__)

TOKEN_FILE = "token"


@contextlib.contextmanager
def with_own_token(
    options: HttpOptions, listener: socket.socket, index: Path
) -> Iterator[HttpOptions]:
    """Adds a token for the routes that give or change kept text, and logs the page's address.

    It is kept in the index, so that it outlasts a restart. Beyond loopback none is made, since a
    token that is in the log must not open the server to the network.
    """
    address = Address.of(listener)
    if options.token or not is_loopback(address.host):
        yield options
        return
    with contextlib.ExitStack() as stack:
        file = index / TOKEN_FILE
        try:
            token = _read_or_create(file)
        except OSError:  # this user may only read the index
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ri-stream-"))
            file = Path(folder) / TOKEN_FILE
            token = _read_or_create(file)
        log.info("Open the page with %s/#token=%s (the token is in %s)", address.url, token, file)
        yield dataclasses.replace(options, own_token=token)


def _read_or_create(file: Path) -> str:
    if file.exists():
        token = file.read_text(errors="replace").strip()
        if _is_private(file) and TOKEN_PATTERN.fullmatch(token):
            return token
    token = secrets.token_hex(24)
    with atomic_file(file) as partial:
        partial.touch(0o600)
        partial.write_text(f"{token}\n")
    return token


def _is_private(file: Path) -> bool:
    status = file.stat()
    others = stat.S_IRWXG | stat.S_IRWXO
    return status.st_uid == os.geteuid() and not status.st_mode & others
