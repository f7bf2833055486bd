"""Where to listen and who may ask. The writer imports this, so it loads no web server."""

import ipaddress
import re
import socket
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ri_stream.errors import UsageError

TOKEN_VARIABLE = "RI_STREAM_TOKEN"
MIN_TOKEN_LENGTH = 16
TOKEN_PATTERN = re.compile(f"[!-~]{{{MIN_TOKEN_LENGTH},}}")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        match = re.fullmatch(
            r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):(\d{1,5})", text.strip(), re.ASCII
        )
        if not match or int(match[3]) > 65_535:
            raise UsageError(
                f"Cannot listen on {text!r}.", "Give HOST:PORT, as 127.0.0.1:9464 or [::1]:9464."
            )
        return cls(match[1] or match[2], int(match[3]))

    @classmethod
    def of(cls, listener: socket.socket) -> "Address":
        """What a socket is bound to, so with the port that the system chose for port 0."""
        return cls(*listener.getsockname()[:2])

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"http://{self}"


DEFAULT_ADDRESS = Address("127.0.0.1", 9464)


@dataclass(frozen=True)
class HttpOptions:
    listen: Address = DEFAULT_ADDRESS
    token: str | None = field(default=None, repr=False)  # every query needs it
    allowed_hosts: tuple[str, ...] = ()
    # Made by a server that has no `token`. Only the routes that give or change text need it.
    own_token: str | None = field(default=None, repr=False)
    has_public_text: bool = False  # then reading it needs no `own_token`
    notice: str | None = None  # the page shows it on every screen

    def __post_init__(self) -> None:
        if self.token is not None and not TOKEN_PATTERN.fullmatch(self.token):
            raise UsageError(
                f"A token is {MIN_TOKEN_LENGTH} or more ASCII characters, without spaces.",
                "Make one with `openssl rand -hex 16`.",
            )

    def bind(self) -> socket.socket:
        """A listening socket. Clients wait in its queue until a server takes it over."""
        family = socket.AF_INET6 if ":" in self.listen.host else socket.AF_INET
        try:
            listener = socket.create_server(self.listen, family=family)
        except OSError as error:
            cause, _, _ = str(error.strerror).partition(" (")  # the rest repeats the address
            raise UsageError(
                f"Cannot listen on {self.listen}: {cause}.", "Choose another address with --listen."
            ) from None
        # Connections inherit this. Without it an answer's body waits 40 ms behind its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener


@dataclass(frozen=True)
class HttpTask:
    """What the writer tells the HTTP process. The two numbers are inherited descriptors."""

    options: HttpOptions
    index: Path
    listener: int
    writer: int
    answers_queries: bool
    kept_fields: tuple[str, ...]
