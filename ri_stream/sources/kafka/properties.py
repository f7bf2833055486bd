"""Reads client properties as kcat takes them: librdkafka's keys, from -X or from a file.

No message quotes a value, or text that may be a stray piece of one, since it may be a password.
"""

import difflib
import functools
import logging
import re
from collections.abc import Sequence
from pathlib import Path

from ri_stream.errors import UsageError
from ri_stream.sources.file_errors import naming_unreadable_files

log = logging.getLogger(__name__)

# Our own consumer group. A group whose name begins like this is ours too.
DEFAULT_GROUP = "ri-stream"
CODECS = ("none", "gzip", "snappy", "lz4", "zstd")  # in the order of their numbers in a batch
# The keys for OAUTHBEARER.
ENDPOINT = "sasl.oauthbearer.token.endpoint.url"
CLIENT_ID = "sasl.oauthbearer.client.id"
CLIENT_SECRET = "sasl.oauthbearer.client.secret"
SCOPE = "sasl.oauthbearer.scope"
EXTENSIONS = "sasl.oauthbearer.extensions"
# The keys that have a fixed set of values, with the default first.
CHOICES = {
    "compression.codec": CODECS,
    "enable.ssl.certificate.verification": ("true", "false"),
    "sasl.mechanisms": (
        "plain", "scram-sha-256", "scram-sha-512", "oauthbearer", "aws_msk_iam", "gssapi",
    ),
    "sasl.oauthbearer.method": ("oidc",),
    "security.protocol": ("plaintext", "ssl", "sasl_plaintext", "sasl_ssl"),
    "ssl.endpoint.identification.algorithm": ("https", "none", ""),
}  # fmt: skip
# Every key that has an effect.
DEFAULTS = {key: allowed[0] for key, allowed in CHOICES.items()} | {
    "basic.auth.user.info": "",
    "bootstrap.servers": "",
    "client.id": "ri-stream",
    "client.rack": "",
    "group.id": DEFAULT_GROUP,
    "https.ca.location": "",
    "sasl.jaas.config": "",
    "sasl.kerberos.keytab": "",
    "sasl.kerberos.principal": "",
    "sasl.kerberos.service.name": "kafka",
    **dict.fromkeys((CLIENT_ID, CLIENT_SECRET, ENDPOINT, EXTENSIONS, SCOPE), ""),
    "sasl.password": "",
    "sasl.username": "",
    "schema.registry.url": "",
    "socket.timeout.ms": "10000",
    "ssl.ca.location": "",
    "ssl.certificate.location": "",
    "ssl.key.location": "",
    "ssl.key.password": "",
}
ALIASES = {
    "compression.type": "compression.codec",
    "metadata.broker.list": "bootstrap.servers",
    "sasl.mechanism": "sasl.mechanisms",
    "schema.registry.basic.auth.user.info": "basic.auth.user.info",
}
# Properties of librdkafka and the Java client that change nothing here.
IGNORED = Path(__file__).with_name("ignored_properties.txt").read_text().split()

# Java's clients have the login inside sasl.jaas.config, under these names.
_JAAS_OPTIONS = {
    "username": "sasl.username",
    "password": "sasl.password",
    "principal": "sasl.kerberos.principal",
    "keyTab": "sasl.kerberos.keytab",
    "serviceName": "sasl.kerberos.service.name",
}
# Without these we would log in as someone else, so they may not be ignored.
_UNSUPPORTED_JAAS_OPTIONS = ("awsProfileName", "awsRoleArn")
_JAAS_OPTION = re.compile(r"""(\w+)\s*=\s*(["'])(.*?)\2""")
_KEY = re.compile(r"[A-Za-z][\w-]*(\.[\w-]+)*")


def given_properties(texts: Sequence[str], file: Path | None) -> dict[str, str]:
    """The properties that were set and have an effect. `texts`, from -X, win over the file."""
    parsed = {} if file is None else _read_file(file)
    for text in texts:
        key, value = _parse(text, "-X")
        parsed[key] = value

    ignored = [key for key in parsed if key in IGNORED]
    if ignored:
        keys = ", ".join(ignored)
        _log_once(f"These Kafka properties do not apply, and are ignored: {keys}.")

    given = _jaas_properties(parsed.get("sasl.jaas.config", ""))
    for key, value in parsed.items():
        is_set = bool(value) or key in CHOICES
        if is_set and key in DEFAULTS:
            given[key] = value
    return given


@naming_unreadable_files()
def _read_file(path: Path) -> dict[str, str]:
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8.", "Save it as UTF-8.") from None
    # Java's files continue a line, such as that of sasl.jaas.config, after a backslash.
    text = text.replace(" \\\n", " ")

    properties = {}
    for number, line in enumerate(text.split("\n"), 1):
        line = line.strip()
        if line and not line.startswith("#"):
            key, value = _parse(line, f"Line {number} of {path}")
            properties[key] = value

    # A file is often shared with another program, whose group may not have any offsets yet.
    group = properties.get("group.id", "")
    if group and not group.startswith(DEFAULT_GROUP):
        del properties["group.id"]
        _log_once(
            f"The group.id in {path} is ignored, since it may be another program's group."
            " Only -G and -X name the group that offsets are copied to.",
        )
    return properties


def _parse(text: str, place: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    key = key.strip()
    value = value.strip()
    if not equals or not _KEY.fullmatch(key):
        raise UsageError(f"{place} is not key=value.", "Write it as in security.protocol=ssl.")

    key = ALIASES.get(key, key)
    if key not in DEFAULTS and key not in IGNORED:
        raise UsageError(f"{place} has the unknown key {key}.", _advice_for_unknown(key))
    if key in CHOICES:
        value = value.lower()
        if value not in CHOICES[key]:
            allowed = ", ".join(filter(None, CHOICES[key]))
            raise UsageError(f"{place} has an unknown {key}.", f"Use one of {allowed}.")
    return key, value


def _advice_for_unknown(key: str) -> str:
    close = difflib.get_close_matches(key, [*DEFAULTS, *IGNORED], n=1, cutoff=0.85)
    if close:
        return f"Did you mean {close[0]}?"
    return f"The keys are {', '.join(sorted(DEFAULTS))}."


def _jaas_properties(jaas: str) -> dict[str, str]:
    properties = {}
    for name, _, value in _JAAS_OPTION.findall(jaas):
        if name in _UNSUPPORTED_JAAS_OPTIONS:
            raise UsageError(
                f"{name} in sasl.jaas.config is not supported.",
                "Remove it, and choose the profile or the role with the variable AWS_PROFILE.",
            )
        if name in _JAAS_OPTIONS:
            properties[_JAAS_OPTIONS[name]] = value
    return properties


@functools.cache
def _log_once(message: str) -> None:
    """A command reads its properties more than once."""
    log.info("%s", message)
