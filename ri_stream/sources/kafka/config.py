"""How to reach a cluster: the checked properties, and kafka-python's options for them."""

import re
import ssl
import urllib.parse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ri_stream.errors import UsageError
from ri_stream.extras import require_extra
from ri_stream.sources.kafka.kerberos import KerberosIdentity
from ri_stream.sources.kafka.properties import (
    CLIENT_ID,
    CLIENT_SECRET,
    DEFAULTS,
    ENDPOINT,
    given_properties,
)
from ri_stream.sources.options import REGISTRY_FORMATS, ReadOptions
from ri_stream.sources.tls import trusting

DEFAULT_PORT = 9092
MAX_PORT = 65535
# How much longer than a request may take a connection may be idle.
IDLE_MILLISECONDS = 240_000

_PASSWORD = ("sasl.username", "sasl.password")
# The properties that a SASL mechanism needs.
_NEEDED_PROPERTIES = {
    "plain": _PASSWORD,
    "scram-sha-256": _PASSWORD,
    "scram-sha-512": _PASSWORD,
    "oauthbearer": (ENDPOINT, CLIENT_ID, CLIENT_SECRET),
}
# The extra that a SASL mechanism needs.
_NEEDED_EXTRAS = {"aws_msk_iam": "msk", "gssapi": "kerberos"}
_ADDRESS = re.compile(
    r"(?:\w+://)?"
    r"(?P<host>\[[\w:.%]+\]|(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)"
    r"(?::(?P<port>\d{1,5}))?",
    re.ASCII,
)


@dataclass(frozen=True)
class ClientConfig:
    brokers: tuple[str, ...]
    properties: Mapping[str, str] = field(repr=False)  # every key of DEFAULTS

    @property
    def timeout(self) -> float:
        """Seconds of silence after which a connection is given up."""
        return int(self.properties["socket.timeout.ms"]) / 1000

    @property
    def kerberos_identity(self) -> KerberosIdentity:
        properties = self.properties
        return KerberosIdentity(
            properties["sasl.kerberos.principal"], properties["sasl.kerberos.keytab"]
        )

    def with_registry(self, options: ReadOptions) -> ReadOptions:
        """Takes the Schema Registry from the properties, where Confluent's files have it."""
        url = self.properties["schema.registry.url"]
        if options.schema_registry or options.format not in REGISTRY_FORMATS or not url:
            return options
        login = self.properties["basic.auth.user.info"]
        if login:
            quoted = urllib.parse.quote(login, safe=":")
            url = url.replace("://", f"://{quoted}@", 1)
        return replace(options, schema_registry=url)

    def client_options(self) -> dict[str, object]:
        """The keyword arguments that all of kafka-python's clients take."""
        properties = self.properties
        protocol = properties["security.protocol"]
        milliseconds = int(properties["socket.timeout.ms"])
        return {
            "client_id": properties["client.id"],
            "request_timeout_ms": milliseconds,
            "bootstrap_timeout_ms": milliseconds,
            "connections_max_idle_ms": milliseconds + IDLE_MILLISECONDS,
            "reconnect_backoff_max_ms": 1000,
            "security_protocol": protocol.upper(),
            "ssl_context": _broker_tls(properties) if "ssl" in protocol else None,
            **self._sasl_options(),
        }

    def _sasl_options(self) -> dict[str, object]:
        properties = self.properties
        mechanism = properties["sasl.mechanisms"]
        user = properties["sasl.username"]
        if mechanism.startswith("scram"):
            # kafka-python leaves out the two escapes of RFC 5802.
            user = user.replace("=", "=3D").replace(",", "=2C")
        token_provider = None
        if mechanism == "oauthbearer":
            # Imported on use, since HTTP takes long to load.
            from ri_stream.sources.kafka.oauth import TokenProvider

            tls = _trusting(properties, "https.ca.location")
            token_provider = TokenProvider(properties, tls, self.timeout)
        return {
            "sasl_mechanism": mechanism.upper(),
            "sasl_plain_username": user,
            "sasl_plain_password": properties["sasl.password"],
            "sasl_oauth_token_provider": token_provider,
            "sasl_kerberos_service_name": properties["sasl.kerberos.service.name"],
        }


def client_config(
    brokers: str | None,
    properties: Sequence[str] = (),
    file: Path | None = None,
    group: str | None = None,
) -> ClientConfig:
    """The flags win over `-X`, which wins over `-F`."""
    given = given_properties(properties, file)
    values = DEFAULTS | given
    if group:
        values["group.id"] = group

    _check_protocol(values["security.protocol"], given)
    if not re.fullmatch(r"[1-9][0-9]{2,5}", values["socket.timeout.ms"]):
        raise UsageError("socket.timeout.ms is not valid.", "Give a number from 100 to 999999.")
    if "sasl" in values["security.protocol"]:
        _check_mechanism(values)

    addresses = brokers or values["bootstrap.servers"]
    config = ClientConfig(tuple(map(_parse_address, addresses.split(","))), values)
    config.client_options()  # Certificates that cannot be loaded are usage errors too.
    return config


def _check_protocol(protocol: str, given: Mapping[str, str]) -> None:
    """Whoever sets a password or a certificate does not mean to connect without it."""
    for key in given:
        layer = key.partition(".")[0]
        if layer in ("ssl", "sasl") and layer not in protocol:
            raise UsageError(
                f"{key} has no effect while security.protocol is {protocol}.",
                "Set security.protocol to ssl, sasl_ssl or sasl_plaintext, as the broker needs.",
            )


def _check_mechanism(values: Mapping[str, str]) -> None:
    mechanism = values["sasl.mechanisms"]
    name = mechanism.upper()
    needed = _NEEDED_PROPERTIES.get(mechanism, ())
    if not all(values[key] for key in needed):
        raise UsageError(f"{name} needs {' and '.join(needed)}.", "Give them with -F or -X.")
    if mechanism == "oauthbearer" and not re.match(r"https?://[^\s/]", values[ENDPOINT]):
        raise UsageError(f"{ENDPOINT} is not a URL.", "Give one that begins with https://.")
    if mechanism in _NEEDED_EXTRAS:
        require_extra(_NEEDED_EXTRAS[mechanism], name)


def _parse_address(text: str) -> str:
    address = _ADDRESS.fullmatch(text.strip())
    if address is None or int(address["port"] or 0) > MAX_PORT:
        raise UsageError(
            "The broker's address is missing or not valid.",
            "Give -b HOST:PORT, or several with commas between them.",
        )
    return f"{address['host']}:{address['port'] or DEFAULT_PORT}"


def _trusting(properties: Mapping[str, str], key: str) -> ssl.SSLContext:
    path = properties[key]
    # "probe" is librdkafka's word for the system's certificates.
    uses_system = path in ("", "probe")
    try:
        return trusting(None if uses_system else path)
    except OSError as error:
        raise UsageError(f"Cannot load {key}: {error.strerror}.", "Name a PEM file.") from None


def _broker_tls(properties: Mapping[str, str]) -> ssl.SSLContext:
    context = _trusting(properties, "ssl.ca.location")
    certificate = properties["ssl.certificate.location"]
    if certificate:
        key = properties["ssl.key.location"] or None
        try:
            context.load_cert_chain(certificate, key, properties["ssl.key.password"])
        except OSError as error:
            raise UsageError(
                f"Cannot load ssl.certificate.location and ssl.key.location: {error.strerror}.",
                "Name PEM files, and give ssl.key.password for an encrypted key.",
            ) from None

    verifies = properties["enable.ssl.certificate.verification"] == "true"
    checks_host = properties["ssl.endpoint.identification.algorithm"] == "https"
    context.check_hostname = verifies and checks_host
    context.verify_mode = ssl.CERT_REQUIRED if verifies else ssl.CERT_NONE
    return context
