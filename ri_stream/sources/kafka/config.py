"""How to reach a cluster: librdkafka's properties, given as kcat takes them."""

import difflib
import re
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ri_stream.errors import UsageError

Address = tuple[str, int]

CODECS = ("none", "gzip", "snappy", "lz4", "zstd")  # in the order of their numbers in a batch
# Each property's values, the default first; or nothing, if it takes any text.
PROPERTIES: dict[str, tuple[str, ...]] = {
    "bootstrap.servers": (),
    "group.id": (),
    "client.id": (),
    "socket.timeout.ms": (),
    "compression.codec": CODECS,
    "security.protocol": ("plaintext", "ssl", "sasl_plaintext", "sasl_ssl"),
    "sasl.mechanisms": ("plain", "scram-sha-256", "scram-sha-512"),
    "sasl.username": (),
    "sasl.password": (),
    "ssl.ca.location": (),
    "ssl.certificate.location": (),
    "ssl.key.location": (),
    "ssl.key.password": (),
    "ssl.endpoint.identification.algorithm": ("https", "none"),
    "enable.ssl.certificate.verification": ("true", "false"),
}
ALIASES = {
    "metadata.broker.list": "bootstrap.servers",
    "sasl.mechanism": "sasl.mechanisms",
    "compression.type": "compression.codec",
}


@dataclass(frozen=True)
class Login:
    mechanism: str
    username: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class ClientConfig:
    brokers: tuple[Address, ...]
    group: str = "ri-stream"
    client_id: str = "ri-stream"
    timeout: float = 10  # seconds of silence after which a connection is given up
    codec: str = "none"
    tls: ssl.SSLContext | None = None
    login: Login | None = None


def client_config(
    brokers: str | None,
    properties: Sequence[str] = (),
    file: Path | None = None,
    group: str | None = None,
) -> ClientConfig:
    """The flags win over `-X`, which wins over `-F`."""
    given = _read_file(file) if file else {}
    given |= dict(_parse(text, "-X") for text in properties)
    values = {key: allowed[0] if allowed else "" for key, allowed in PROPERTIES.items()} | given
    protocol = values["security.protocol"]
    for layer in ("ssl", "sasl"):
        unused = [key for key in given if key.startswith(f"{layer}.")]
        if unused and layer not in protocol:
            raise UsageError(
                f"{unused[0]} has no effect while security.protocol is {protocol}.",
                "Set security.protocol to ssl, sasl_ssl or sasl_plaintext, as the broker needs.",
            )
    timeout = values["socket.timeout.ms"] or str(int(ClientConfig.timeout * 1000))
    if not re.fullmatch(r"[1-9][0-9]{2,5}", timeout):
        raise UsageError("socket.timeout.ms is not valid.", "Give a number from 100 to 999999.")
    return ClientConfig(
        brokers=_addresses(brokers or values["bootstrap.servers"]),
        group=group or values["group.id"] or ClientConfig.group,
        client_id=values["client.id"] or ClientConfig.client_id,
        timeout=int(timeout) / 1000,
        codec=values["compression.codec"],
        tls=_tls(values) if "ssl" in protocol else None,
        login=_login(values) if "sasl" in protocol else None,
    )


def spelt(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _read_file(path: Path) -> dict[str, str]:
    try:
        lines = [line.strip() for line in path.read_text("utf-8-sig").split("\n")]
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8.", "Save it as UTF-8.") from None
    return dict(
        _parse(line, f"Line {number} of {path}")
        for number, line in enumerate(lines, 1)
        if line and not line.startswith("#")
    )


def _parse(text: str, place: str) -> tuple[str, str]:
    """No error quotes a value, or text that may be a stray piece of one."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not re.fullmatch(r"[A-Za-z][\w-]*(\.[\w-]+)*", key):
        raise UsageError(f"{place} is not key=value.", "Write it as in security.protocol=ssl.")
    key = ALIASES.get(key, key)
    if key not in PROPERTIES:
        close = difflib.get_close_matches(key, PROPERTIES, 1, 0.8)
        raise UsageError(
            f"{place} has the unknown key {key}.",
            f"Did you mean {close[0]}?" if close else f"The keys are {', '.join(PROPERTIES)}.",
        )
    allowed = PROPERTIES[key]
    if allowed and value.lower() not in allowed:
        raise UsageError(f"{place} has an unknown {key}.", f"Use one of {', '.join(allowed)}.")
    return key, value.lower() if allowed else value


def _addresses(text: str) -> tuple[Address, ...]:
    found = []
    for part in text.split(","):
        form = r"(?:\w+://)?(?:\[([\w:.%]+)\]|((?:[\w-]{1,63}\.)*[\w-]{1,63}\.?))(?::(\d{1,5}))?"
        match = re.fullmatch(form, part.strip(), re.ASCII)
        if not match or int(match[3] or 0) > 65535:
            raise UsageError(
                "The broker's address is missing or not valid.",
                "Give -b HOST:PORT, or several with commas between them.",
            )
        found.append((match[1] or match[2], int(match[3] or 9092)))
    return tuple(found)


def _login(values: dict[str, str]) -> Login:
    if not (values["sasl.username"] and values["sasl.password"]):
        raise UsageError("SASL needs sasl.username and sasl.password.", "Give them with -F or -X.")
    mechanism = values["sasl.mechanisms"].upper()
    return Login(mechanism, values["sasl.username"], values["sasl.password"])


def _tls(values: dict[str, str]) -> ssl.SSLContext:
    reading = "ssl.ca.location"
    try:
        authority = values[reading] or None
        is_folder = authority is not None and Path(authority).is_dir()
        context = ssl.create_default_context(
            cafile=None if is_folder else authority, capath=authority if is_folder else None
        )
        if certificate := values["ssl.certificate.location"]:
            reading = "ssl.certificate.location and ssl.key.location"
            key = values["ssl.key.location"] or None
            context.load_cert_chain(certificate, key, values["ssl.key.password"])
    except OSError as error:
        raise UsageError(
            f"Cannot load {reading}: {error.strerror}.",
            "Name files in PEM form, and give ssl.key.password for an encrypted key.",
        ) from None
    verify = values["enable.ssl.certificate.verification"] == "true"
    context.check_hostname = verify and values["ssl.endpoint.identification.algorithm"] == "https"
    context.verify_mode = ssl.CERT_REQUIRED if verify else ssl.CERT_NONE
    return context
