"""One blocking connection to one broker. kafka-python encodes and decodes what goes over it."""

import contextlib
import io
import socket
import ssl
from collections.abc import Iterator
from typing import Any

from kafka.errors import AuthorizationError, RetriableError, for_code
from kafka.net.sasl import get_sasl_mechanism
from kafka.protocol.metadata import ApiVersionsRequest
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from ri_stream.errors import SourceError
from ri_stream.sources.kafka.config import Address, ClientConfig, Login, spelt

TLS_ALERT = b"\x15\x03"
MAX_GREETING_BYTES = 1 << 20
MAX_ANSWER_BYTES = 1 << 30


class Unavailable(Exception):
    """A fault that may pass. Its text is a clause, for `SourceStatus.problem`."""


def check(code: int, doing: str) -> None:
    """Raises what a broker's error code calls for. `doing` follows "cannot"."""
    if not code:
        return
    error = for_code(code)
    if issubclass(error, RetriableError):
        raise Unavailable(f"cannot {doing} now ({error.message})")
    denied = issubclass(error, AuthorizationError)
    raise SourceError(
        f"Cannot {doing}: Kafka answers {error.message}.",
        "Grant this user the right to do so." if denied else "See the broker's log for the reason.",
    )


class Connection:
    def __init__(self, address: Address, config: ClientConfig) -> None:
        self._address, self._config = address, config
        self._name = f"the broker at {spelt(address)}"
        self._socket: socket.socket | None = None
        self._versions: dict[int, int] = {}  # the broker's newest, by request
        self._header: Any = None  # of the request that awaits its answer
        self._sent = 0
        self._proven = False  # it has answered a request that needs the security settings right

    def open(self) -> None:
        with self._named_faults():
            self._socket = socket.create_connection(self._address, self._config.timeout)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if tls := self._config.tls:
                self._socket = tls.wrap_socket(self._socket, server_hostname=self._address[0])
        offered = self.ask(ApiVersionsRequest(), 0).api_keys
        self._versions = {api.api_key: api.max_version for api in offered}
        self._proven = False
        if self._config.login:
            self._log_in(self._config.login)

    def ask(self, request: Any, version: int) -> Any:
        self.send(request, version)
        return self.receive()

    def send(self, request: Any, version: int) -> None:
        """Sends it as `version`, or as the newest that the broker knows if that is older."""
        assert self._socket
        self._sent = (self._sent + 1) % 2**31
        request.API_VERSION = min(version, self._versions.get(request.API_KEY, version))
        request.with_header(correlation_id=self._sent, client_id=self._config.client_id)
        self._header = request.header
        with self._named_faults():
            self._socket.sendall(request.encode(header=True, framed=True))

    def receive(self) -> Any:
        assert self._socket
        with self._named_faults():
            prefix = self._read(4)
            size = int.from_bytes(prefix)
            if not self._versions and prefix.startswith(TLS_ALERT):
                raise SourceError(
                    f"The broker at {spelt(self._address)} expects TLS.",
                    "Add -X security.protocol=ssl, or sasl_ssl.",
                )
            if not 6 <= size <= (MAX_ANSWER_BYTES if self._versions else MAX_GREETING_BYTES):
                raise self._not_kafka()
            frame = memoryview(self._read(size))
            kind, start = self._header.get_response_class(), io.BytesIO(frame[:1024])
            if kind.parse_header(start).correlation_id != self._sent:
                raise self._not_kafka()
            answer = kind.decode(frame[start.tell() :])
            # Past a quota, the broker ignores this connection for as long as it says.
            throttled = getattr(answer, "throttle_time_ms", 0) / 1000
            self._socket.settimeout(self._config.timeout + throttled)
        self._proven = True
        return answer

    def interrupt(self) -> None:
        """Wakes the thread that waits on this connection. Any thread may call it."""
        if self._socket:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def close(self) -> None:
        if self._socket:
            self._socket.close()

    def _read(self, size: int) -> bytearray:
        assert self._socket
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            if not (count := self._socket.recv_into(rest)):
                raise EOFError
            rest = rest[count:]
        return data

    def _log_in(self, login: Login) -> None:
        offer = self.ask(SaslHandshakeRequest(mechanism=login.mechanism), 1)
        if offer.error_code:
            offered = ", ".join(offer.mechanisms) or "no SASL"
            raise SourceError(
                f"The broker at {spelt(self._address)} offers {offered}, not {login.mechanism}.",
                "Correct sasl.mechanisms, security.protocol or the port.",
            )
        # SCRAM has its own escapes for two characters (RFC 5802), which kafka-python leaves out.
        escaped = login.username.replace("=", "=3D").replace(",", "=2C")
        mechanism = get_sasl_mechanism(login.mechanism)(
            sasl_mechanism=login.mechanism,
            sasl_plain_username=login.username if login.mechanism == "PLAIN" else escaped,
            sasl_plain_password=login.password,
        )
        while not mechanism.is_done():
            answer = self.ask(SaslAuthenticateRequest(auth_bytes=mechanism.auth_bytes()), 1)
            if answer.error_code:
                raise SourceError(
                    f"The broker at {spelt(self._address)} refused the login: wrong password or"
                    " user name.",
                    "Correct sasl.username and sasl.password.",
                )
            try:
                mechanism.receive(answer.auth_bytes)
            except (ValueError, KeyError):
                raise SourceError(
                    f"The server at {spelt(self._address)} failed its half of the SCRAM exchange.",
                    "Check that the address leads to your cluster.",
                ) from None

    def _not_kafka(self) -> Unavailable:
        return Unavailable(f"the server at {spelt(self._address)} does not speak Kafka's protocol")

    @contextlib.contextmanager
    def _named_faults(self) -> Iterator[None]:
        try:
            yield
        except ssl.SSLCertVerificationError as error:
            raise SourceError(
                f"The certificate of {self._name} is not trusted:"
                f" {error.verify_message.rstrip('.')}.",
                "Name its authority with -X ssl.ca.location=FILE, and use a host name in it.",
            ) from None
        except TimeoutError:
            raise Unavailable(f"{self._name} does not answer") from None
        except (EOFError, ConnectionResetError, BrokenPipeError, ssl.SSLError) as error:
            alert = getattr(error, "reason", None)
            hint = ", as it does when security.protocol or a client's certificate is wrong"
            raise Unavailable(
                f"{self._name} closed the connection"
                + (f" ({alert})" if alert else "")
                + ("" if self._proven else hint)
            ) from None
        except OSError as error:
            raise Unavailable(f"{self._name} cannot be reached ({error.strerror})") from None
