"""Posts alerts to a webhook. Its address is a secret, so no message here holds any part of it."""

import base64
import http.client
import json
import os
import socket
import ssl
import urllib.error
import urllib.request
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from ri_stream.delivery.alerts.message import Alert, RetryLater, chat_text
from ri_stream.errors import DeliveryError, UsageError

TIMEOUT_SECONDS = 10
MAX_RETRY_AFTER_SECONDS = 600
# Slack then neither formats the text nor looks for names and links in it.
SLACK_OPTIONS = {"mrkdwn": False, "parse": "none", "unfurl_links": False, "unfurl_media": False}
_URL_PUNCTUATION = "%/:?#[]@!$&'()*+,;="


@dataclass(frozen=True)
class Webhook:
    url: str = field(repr=False)
    authorization: str | None = field(default=None, repr=False)
    kind = "webhook"

    @classmethod
    def parse(cls, given: str) -> "Webhook":
        """A user name and a password in the address become HTTP basic authentication."""
        text = given.strip()
        try:
            parts = urlsplit(text)
            is_valid = parts.scheme in ("http", "https") and parts.port != 0
            host = (parts.hostname or "").encode("idna")
        except ValueError:
            is_valid = False
        if not is_valid or not host or not text.isprintable() or " " in text:
            raise UsageError(
                "--alert-webhook is not an http or https address.",
                "Give it whole, from https:// on, and without spaces.",
            )
        credentials, _, address = parts.netloc.rpartition("@")
        url = parts._replace(
            netloc=address,
            path=quote(parts.path, _URL_PUNCTUATION),
            query=quote(parts.query, _URL_PUNCTUATION),
            fragment="",
        ).geturl()
        if not credentials:
            return cls(url)
        pair = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
        return cls(url, f"Basic {base64.b64encode(pair.encode()).decode()}")

    def send(self, alert: Alert) -> None:
        body = json.dumps({"text": chat_text(alert), **SLACK_OPTIONS, **alert})
        headers = {
            "Content-Type": "application/json",
            "Idempotency-Key": alert["id"],
            "User-Agent": "ri-stream",
        }
        if self.authorization:
            headers["Authorization"] = self.authorization
        opener = urllib.request.build_opener(_NoRedirects)
        try:
            request = urllib.request.Request(self.url, body.encode(), headers)
            opener.open(request, timeout=TIMEOUT_SECONDS).close()
        except urllib.error.HTTPError as refusal:
            refusal.close()
            raise _refused(refusal.code, refusal.headers.get("Retry-After", "")) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise DeliveryError(f"The webhook cannot be reached: {_cause(error)}.") from None


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would lose the body, or take users' text to a host that no one has named."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def _refused(status: int, retry_after: str) -> DeliveryError:
    cause = f"The webhook answered with the status {status}."
    if retry_after.isascii() and retry_after.isdigit():
        return RetryLater(cause, min(float(retry_after), MAX_RETRY_AFTER_SECONDS))
    if 300 <= status < 400:
        return DeliveryError(cause, "Redirects are not followed, so give the final address.")
    return DeliveryError(cause)


def _cause(error: Exception) -> str:
    """In words of our own, since an exception's may quote the address."""
    reason = error.reason if isinstance(error, urllib.error.URLError) else error
    if isinstance(reason, TimeoutError):
        return f"it gave no answer in {TIMEOUT_SECONDS} s"
    if isinstance(reason, socket.gaierror):
        return "its host was not found"
    if isinstance(reason, ssl.SSLCertVerificationError):
        return "its certificate is not trusted, or is for another host"
    if isinstance(reason, ssl.SSLError):
        return "the TLS handshake failed"
    if isinstance(reason, OSError) and reason.errno:
        return os.strerror(reason.errno).lower()
    return "the connection ended without an HTTP answer"
