"""OAUTHBEARER tokens, by OIDC's client credentials grant (KIP-768)."""

import base64
import json
import ssl
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Mapping
from http import HTTPStatus

from kafka.net.sasl.oauth import AbstractTokenProvider

from ri_stream.errors import SourceError
from ri_stream.sources.kafka.errors import Unavailable
from ri_stream.sources.kafka.properties import CLIENT_ID, CLIENT_SECRET, ENDPOINT, EXTENSIONS, SCOPE

REFRESH_AT = 0.8  # of a token's lifetime
MAX_ANSWER_BYTES = 1 << 20
_WORTH_RETRYING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, properties: Mapping[str, str], tls: ssl.SSLContext, timeout: float) -> None:
        self._properties = properties
        self._tls = tls
        self._timeout = timeout
        self._token = ""
        self._refresh_at = 0.0

    def extensions(self) -> dict[str, str]:
        extensions = {}
        for pair in self._properties[EXTENSIONS].split(","):
            name, _, value = pair.partition("=")
            if name:
                extensions[name.strip()] = value.strip()
        return extensions

    def token(self) -> str:
        if time.monotonic() >= self._refresh_at:
            self._refresh()
        return self._token

    def discard_token(self) -> None:
        """The next login gets a new one."""
        self._refresh_at = 0.0

    def _refresh(self) -> None:
        try:
            answer = json.loads(self._fetch())
            self._token = answer["access_token"]
            lifetime = int(answer.get("expires_in", 0))
        except (ValueError, KeyError, TypeError):
            raise SourceError(
                "The OAuth token endpoint's answer has no access token.", f"Check {ENDPOINT}."
            ) from None
        self._refresh_at = time.monotonic() + REFRESH_AT * lifetime

    def _fetch(self) -> bytes:
        request = self._request()
        try:
            with urllib.request.urlopen(request, timeout=self._timeout, context=self._tls) as body:
                return bytes(body.read(MAX_ANSWER_BYTES))
        except urllib.error.HTTPError as error:
            error.close()
            if error.code >= HTTPStatus.INTERNAL_SERVER_ERROR or error.code in _WORTH_RETRYING:
                raise Unavailable(f"the OAuth token endpoint answers {error.code}") from None
            raise SourceError(
                f"The OAuth token endpoint refused the request with status {error.code}.",
                f"Check {CLIENT_ID}, client.secret, scope and token.endpoint.url.",
            ) from None
        except OSError as error:
            reason = getattr(error, "reason", error)
            raise Unavailable(f"the OAuth token endpoint cannot be reached ({reason})") from None

    def _request(self) -> urllib.request.Request:
        properties = self._properties
        form = {"grant_type": "client_credentials"}
        if properties[SCOPE]:
            form["scope"] = properties[SCOPE]
        body = urllib.parse.urlencode(form).encode()
        request = urllib.request.Request(properties[ENDPOINT], body)

        login = f"{properties[CLIENT_ID]}:{properties[CLIENT_SECRET]}"
        encoded = base64.b64encode(login.encode()).decode()
        # The secret must not follow a redirect to another host.
        request.add_unredirected_header("Authorization", f"Basic {encoded}")
        return request
