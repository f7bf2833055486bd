"""How to reach a cluster: librdkafka's properties, given as kcat takes them."""

import difflib
import functools
import importlib.util
import logging
import os
import re
import ssl
import urllib.parse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ri_stream.errors import UsageError
from ri_stream.sources.kafka.oauth import PREFIX as OAUTH
from ri_stream.sources.kafka.oauth import TokenProvider
from ri_stream.sources.options import REGISTRY_FORMATS, ReadOptions
from ri_stream.sources.tls import trusting

log = logging.getLogger(__name__)

CODECS = ("none", "gzip", "snappy", "lz4", "zstd")  # in the order of their numbers in a batch
PASSWORD = ("sasl.username", "sasl.password")
OIDC = tuple(OAUTH + key for key in ("token.endpoint.url", "client.id", "client.secret"))
# The properties that each SASL mechanism needs.
MECHANISMS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("plain", "scram-sha-256", "scram-sha-512"), PASSWORD),
    **{"oauthbearer": OIDC, "aws_msk_iam": (), "gssapi": ()},
}
EXTRAS = {"aws_msk_iam": ("botocore", "msk"), "gssapi": ("gssapi", "kerberos")}  # module, extra
CHOICES = {  # the default first
    "compression.codec": CODECS,
    "security.protocol": ("plaintext", "ssl", "sasl_plaintext", "sasl_ssl"),
    "sasl.mechanisms": tuple(MECHANISMS),
    OAUTH + "method": ("oidc",),
    "ssl.endpoint.identification.algorithm": ("https", "none", ""),
    "enable.ssl.certificate.verification": ("true", "false"),
}
DEFAULTS = {
    **{key: allowed[0] for key, allowed in CHOICES.items()},
    **{"group.id": "ri-stream", "client.id": "ri-stream", "socket.timeout.ms": "10000"},
    **dict.fromkeys(("bootstrap.servers", "client.rack", "sasl.jaas.config", *PASSWORD), ""),
    **dict.fromkeys((*OIDC, OAUTH + "scope", OAUTH + "extensions", "https.ca.location"), ""),
    **{"sasl.kerberos.service.name": "kafka", "sasl.kerberos.keytab": ""},
    **dict.fromkeys(("ssl.ca.location", "ssl.certificate.location"), ""),
    **dict.fromkeys(("ssl.key.location", "ssl.key.password"), ""),
    **dict.fromkeys(("schema.registry.url", "basic.auth.user.info"), ""),
}
ALIASES = {
    "metadata.broker.list": "bootstrap.servers",
    "sasl.mechanism": "sasl.mechanisms",
    "compression.type": "compression.codec",
    "schema.registry.basic.auth.user.info": "basic.auth.user.info",
}
# Properties of librdkafka and the Java client that change nothing here.
IGNORED = Path(__file__).with_name("ignored_properties.txt").read_text().split()


@dataclass(frozen=True)
class ClientConfig:
    brokers: tuple[str, ...]
    properties: Mapping[str, str] = field(repr=False)  # every key of DEFAULTS

    @property
    def timeout(self) -> float:
        """Seconds of silence after which a connection is given up."""
        return int(self.properties["socket.timeout.ms"]) / 1000

    def with_registry(self, options: ReadOptions) -> ReadOptions:
        """Takes the Schema Registry from the properties, where Confluent's files have it."""
        url, login = self.properties["schema.registry.url"], self.properties["basic.auth.user.info"]
        if options.schema_registry or options.format not in REGISTRY_FORMATS or not url:
            return options
        user = urllib.parse.quote(login, safe=":") + "@" * bool(login)
        return replace(options, schema_registry=url.replace("://", f"://{user}", 1))

    def client_options(self) -> dict[str, object]:
        """The keyword arguments that all of kafka-python's clients take."""
        values, milliseconds = self.properties, int(self.timeout * 1000)
        protocol, mechanism = values["security.protocol"], values["sasl.mechanisms"]
        user, provider = values["sasl.username"], None
        if mechanism.startswith("scram"):
            # kafka-python leaves out the two escapes of RFC 5802.
            user = user.replace("=", "=3D").replace(",", "=2C")
        if mechanism == "oauthbearer":
            provider = TokenProvider(values, _trusting(values, "https.ca.location"), self.timeout)
        if keytab := values["sasl.kerberos.keytab"]:
            os.environ["KRB5_CLIENT_KTNAME"] = keytab  # GSSAPI then gets and renews tickets.
        return {
            "client_id": values["client.id"],
            "request_timeout_ms": milliseconds,
            "bootstrap_timeout_ms": milliseconds,
            "connections_max_idle_ms": milliseconds + 240_000,
            "reconnect_backoff_max_ms": 1000,
            "security_protocol": protocol.upper(),
            "ssl_context": _tls(values) if "ssl" in protocol else None,
            "sasl_mechanism": mechanism.upper(),
            "sasl_plain_username": user,
            "sasl_plain_password": values["sasl.password"],
            "sasl_oauth_token_provider": provider,
            "sasl_kerberos_service_name": values["sasl.kerberos.service.name"],
        }


def client_config(
    brokers: str | None,
    properties: Sequence[str] = (),
    file: Path | None = None,
    group: str | None = None,
) -> ClientConfig:
    """The flags win over `-X`, which wins over `-F`."""
    given = _read_file(file) if file else {}
    given |= dict(_parse(text, "-X") for text in properties)
    if ignored := [key for key in given if key in IGNORED]:
        _note_ignored(", ".join(ignored))
    given = {key: value for key, value in given.items() if key in CHOICES or value}
    # Java's clients have the user name and password inside one property.
    jaas = re.findall(
        r"""(username|password)\s*=\s*(["'])(.*?)\2""", given.get("sasl.jaas.config", "")
    )
    given = {f"sasl.{key}": value for key, _, value in jaas} | given
    values = {key: given.get(key, default) for key, default in DEFAULTS.items()}
    values["group.id"] = group or values["group.id"]
    _check(values, [key for key in given if key in DEFAULTS])
    config = ClientConfig(_addresses(brokers or values["bootstrap.servers"]), values)
    config.client_options()  # Certificates that cannot be loaded are usage errors too.
    return config


@functools.cache
def _note_ignored(keys: str) -> None:
    log.info("These Kafka properties do not apply, and are ignored: %s.", keys)


def _check(values: Mapping[str, str], given: list[str]) -> None:
    protocol, mechanism = values["security.protocol"], values["sasl.mechanisms"]
    for key in given:
        if (layer := key.split(".")[0]) in ("ssl", "sasl") and layer not in protocol:
            raise UsageError(
                f"{key} has no effect while security.protocol is {protocol}.",
                "Set security.protocol to ssl, sasl_ssl or sasl_plaintext, as the broker needs.",
            )
    if not re.fullmatch(r"[1-9][0-9]{2,5}", values["socket.timeout.ms"]):
        raise UsageError("socket.timeout.ms is not valid.", "Give a number from 100 to 999999.")
    if "sasl" in protocol and not all(values[key] for key in MECHANISMS[mechanism]):
        needed = " and ".join(MECHANISMS[mechanism])
        raise UsageError(f"{mechanism.upper()} needs {needed}.", "Give them with -F or -X.")
    if mechanism == "oauthbearer" and not re.match(r"https?://[^\s/]", values[OIDC[0]]):
        raise UsageError(f"{OIDC[0]} is not a URL.", "Give one that begins with https://.")
    if mechanism in EXTRAS and not importlib.util.find_spec(EXTRAS[mechanism][0]):
        module, extra = EXTRAS[mechanism]
        raise UsageError(f"{mechanism.upper()} needs {module}.", f"Install ri-stream[{extra}].")


def _read_file(path: Path) -> dict[str, str]:
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8.", "Save it as UTF-8.") from None
    # Java's files continue a line, such as that of sasl.jaas.config, after a backslash.
    lines = [line.strip() for line in text.replace(" \\\n", " ").split("\n")]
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
    if key not in DEFAULTS and key not in IGNORED:
        close = difflib.get_close_matches(key, [*DEFAULTS, *IGNORED], 1, 0.85)
        raise UsageError(
            f"{place} has the unknown key {key}.",
            f"Did you mean {close[0]}?"
            if close
            else f"The keys are {', '.join(sorted(DEFAULTS))}.",
        )
    if key in CHOICES and (value := value.lower()) not in CHOICES[key]:
        allowed = ", ".join(filter(None, CHOICES[key]))
        raise UsageError(f"{place} has an unknown {key}.", f"Use one of {allowed}.")
    return key, value


def _addresses(text: str) -> tuple[str, ...]:
    found = []
    for part in text.split(","):
        form = r"(?:\w+://)?(\[[\w:.%]+\]|(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)(?::(\d{1,5}))?"
        match = re.fullmatch(form, part.strip(), re.ASCII)
        if not match or int(match[2] or 0) > 65535:
            raise UsageError(
                "The broker's address is missing or not valid.",
                "Give -b HOST:PORT, or several with commas between them.",
            )
        found.append(f"{match[1]}:{match[2] or 9092}")
    return tuple(found)


def _trusting(values: Mapping[str, str], key: str) -> ssl.SSLContext:
    try:
        return trusting(values[key] if values[key] not in ("", "probe") else None)
    except OSError as error:
        raise UsageError(f"Cannot load {key}: {error.strerror}.", "Name a PEM file.") from None


def _tls(values: Mapping[str, str]) -> ssl.SSLContext:
    context = _trusting(values, "ssl.ca.location")
    try:
        if certificate := values["ssl.certificate.location"]:
            key = values["ssl.key.location"] or None
            context.load_cert_chain(certificate, key, values["ssl.key.password"])
    except OSError as error:
        raise UsageError(
            f"Cannot load ssl.certificate.location and ssl.key.location: {error.strerror}.",
            "Name PEM files, and give ssl.key.password for an encrypted key.",
        ) from None
    verify = values["enable.ssl.certificate.verification"] == "true"
    context.check_hostname = verify and values["ssl.endpoint.identification.algorithm"] == "https"
    context.verify_mode = ssl.CERT_REQUIRED if verify else ssl.CERT_NONE
    return context
