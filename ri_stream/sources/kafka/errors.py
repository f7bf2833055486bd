"""Why reading or writing stops, as messages that name the cause and the remedy."""

import hashlib
import logging
import ssl
from collections.abc import Collection

from kafka import errors

from ri_stream.errors import SourceError

log = logging.getLogger(__name__)

TLS_ALERT = 0x1503  # how an answer begins when a TLS listener is sent plain text
RETRIABLE = (
    errors.RetriableError,
    errors.UnknownError,
    errors.BrokerNotAvailableError,
    errors.OffsetOutOfRangeError,  # The reader's next check finds the reason.
)
# What to check when a SASL mechanism's login is refused.
_LOGIN_PARTS = {
    "OAUTHBEARER": "the token's scope, audience and sasl.oauthbearer.extensions",
    "AWS_MSK_IAM": "the AWS credentials and their IAM policy",
    "GSSAPI": "the Kerberos ticket, sasl.kerberos.principal and sasl.kerberos.service.name",
}


class Unavailable(SourceError):
    """A failure that may pass, so it is worth retrying. `problem` is a clause."""

    def __init__(self, problem: str) -> None:
        super().__init__(
            f"Gave up on Kafka: {problem}.",
            "Check the address and the brokers, or wait longer with --broker-timeout.",
        )
        self.problem = problem


class RepeatedLoginFailed(errors.KafkaConnectionError):  # type: ignore[misc]
    """A client that has logged in before could not do so again. kafka-python retries after it."""


def require_acceptance(
    accepted: Collection[str], event: tuple[str, object], *, cause: str, remedy: str, effect: str
) -> None:
    """Returns only if the user has accepted this very loss.

    `event` is its kind and where the index stood, so its name is the same after a restart, and is
    never that of a later event. `effect` is what continuing does.
    """
    kind, place = event
    checksum = hashlib.sha256(repr(place).encode()).hexdigest()
    name = f"{kind}-{checksum[:8]}"
    if name not in accepted:
        raise SourceError(cause, f"{remedy} Or add --accept-loss {name} to {effect}.")
    log.warning("%s Accepted as %s: will %s.", cause, name, effect)


def request_error(error: errors.KafkaError, action: str) -> SourceError:
    """Explains why a request failed. `action` follows the word "cannot"."""
    reason = getattr(error, "message", None) or str(error)
    if isinstance(error, errors.AuthorizationError):
        return SourceError(f"Cannot {action}: Kafka answers {reason}.", "Grant this user access.")
    if isinstance(error, errors.BrokerResponseError) and not isinstance(error, RETRIABLE):
        return SourceError(f"Cannot {action}: Kafka answers {reason}.", "See the broker's log.")
    return Unavailable(f"cannot {action} now ({reason})")


def connection_error(error: Exception, address: str, mechanism: str) -> SourceError:
    """Explains why a connection closed. Only an `Unavailable` is worth retrying."""
    if isinstance(error, SourceError):
        return error  # from the token provider
    broker = f"broker at {address}"
    detail = str(error.args[0]) if error.args else ""
    return _misconfiguration(error, broker, detail, mechanism) or Unavailable(
        _outage(error, broker, detail, mechanism)
    )


def _misconfiguration(
    error: Exception, broker: str, detail: str, mechanism: str
) -> SourceError | None:
    if isinstance(error, RepeatedLoginFailed):
        return None
    if isinstance(error.__context__, ssl.SSLCertVerificationError):
        reason = error.__context__.verify_message.rstrip(".")
        return SourceError(
            f"The certificate of the {broker} is not trusted: {reason}.",
            "Set the CA certificate with -X ssl.ca.location=FILE, and use a host name that the"
            " broker's certificate lists.",
        )
    if isinstance(error, errors.UnsupportedSaslMechanismError | errors.IllegalSaslStateError):
        return SourceError(
            f"The {broker} does not offer the SASL mechanism {mechanism}.",
            "Correct sasl.mechanisms, security.protocol or the port.",
        )
    if isinstance(error, errors.SaslAuthenticationFailedError):
        # The broker's own words follow the name of the error.
        reason = detail.partition(": ")[2] or detail
        parts = _LOGIN_PARTS.get(mechanism, "sasl.username and sasl.password")
        return SourceError(
            f"The {broker} refused the {mechanism} login: {reason}.", f"Check {parts}."
        )
    if isinstance(error, errors.InvalidReceiveError):
        # The detail ends with the answer's first four bytes, which were read as its size.
        first_bytes = int(detail.split()[-1])
        if first_bytes >> 16 == TLS_ALERT:
            return SourceError(
                f"The {broker} expects TLS.", "Add -X security.protocol=ssl, or sasl_ssl."
            )
    elif isinstance(error, errors.KafkaConfigurationError | ValueError):
        return SourceError(f"Cannot log in to the {broker}: {detail}.", "Check -X and -F.")
    return None


def _outage(error: Exception, broker: str, detail: str, mechanism: str) -> str:
    """kafka-python has one class for most of these, so only their words tell them apart."""
    if isinstance(error, RepeatedLoginFailed):
        return f"cannot log in to the {broker} again ({detail})"
    if isinstance(error, errors.InvalidReceiveError):
        return f"the {broker.replace('broker', 'server', 1)} does not speak Kafka's protocol"
    if mechanism == "AWS_MSK_IAM" and "credentials" in detail:
        return "no AWS credentials were found"
    if not isinstance(error, errors.KafkaError):
        return f"cannot connect to the {broker} ({error})"  # such as no Kerberos ticket
    if "timed out" in detail:
        return f"the {broker} does not answer"
    # A bracket begins the code of a socket's or TLS's error.
    if "disconnected" in detail or "Handshake" in detail or "[" in detail:
        return (
            f"the {broker} closed the connection, as it does when it stops, or when"
            " security.protocol or the client certificate is wrong"
        )
    return f"the {broker} cannot be reached ({detail})"
