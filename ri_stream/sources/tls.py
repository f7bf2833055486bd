"""What the clients of Kafka, its token endpoint and its Schema Registry trust."""

import ssl
from pathlib import Path


def trusting(path: str | None) -> ssl.SSLContext:
    """Trusts the CA certificates in a file or a folder, or else the system's."""
    if path and Path(path).is_dir():
        context = ssl.create_default_context(capath=path)
    else:
        context = ssl.create_default_context(cafile=path)
    # From Python 3.13 this flag refuses a CA made as Kafka's guides say, with `openssl req -x509`.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
