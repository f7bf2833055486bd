"""Access control. Words and neighbours reveal the text, so a path is closed unless listed."""

import hashlib
import hmac
import re
from collections.abc import Collection
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ri_stream.http.errors import ApiError
from ri_stream.http.options import TOKEN_VARIABLE, HttpOptions, is_loopback

MAX_URL_BYTES = 16 * 1024
PROBES = ("/metrics", "/healthz", "/readyz")

NO_TOKEN = (
    "This server listens beyond loopback and has no token, so it answers no queries. "
    f"Start it with {TOKEN_VARIABLE} or --token-file."
)

SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class AuthMiddleware:
    """`public` are the paths that hold nothing of the users' text."""

    app: ASGIApp
    options: HttpOptions
    public: Collection[str]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        app = self.app
        try:
            self._authorize(scope)
        except ApiError as error:
            app = error.response(scope["path"])
        await app(scope, receive, send_with_headers)

    def _authorize(self, scope: Scope) -> None:
        if len(scope["raw_path"]) + len(scope["query_string"]) > MAX_URL_BYTES:
            raise ApiError(414, f"The URL is longer than {MAX_URL_BYTES} bytes. Ask for less.")
        if scope["path"] in PROBES:
            return
        headers = Headers(scope=scope)
        on_loopback = is_loopback(self.options.listen.host)
        if on_loopback:
            self._check_host(_host_name(headers.get("host", "")))
        if scope["path"] in self.public:
            return
        if self.options.token:
            _check_token(headers, self.options.token, "Queries need this server's token.")
        elif not on_loopback:
            raise ApiError(403, NO_TOKEN)

    def _check_host(self, name: str) -> None:
        """Stops DNS rebinding: a web site can point its own name at 127.0.0.1, and query it."""
        if not is_loopback(name) and name not in map(_host_name, self.options.allowed_hosts):
            raise ApiError(
                400,
                "The Host header does not name this machine. "
                "Use localhost, or start the server with --allow-host NAME.",
            )


def require_token(request: Request) -> None:
    """For a route that gives or changes kept text, which needs a token even on loopback."""
    options: HttpOptions = request.app.state.options
    token = options.token or options.own_token
    if token is None:
        raise ApiError(403, NO_TOKEN)
    cause = (
        "Documents and decisions need this server's token, which is in its log and in the file"
        " `token` in the index's directory."
    )
    _check_token(request.headers, token, cause)


def has_token(request: Request) -> bool:
    try:
        require_token(request)
    except ApiError:
        return False
    return True


def _host_name(host: str) -> str:
    return re.sub(r":\d+$", "", host).strip("[]").lower()


def _check_token(headers: Headers, token: str, cause: str) -> None:
    scheme, _, offered = headers.get("authorization", "").partition(" ")
    challenge = {"WWW-Authenticate": "Bearer"}
    if scheme.lower() != "bearer":
        message = f"{cause} Send it in the header Authorization: Bearer TOKEN."
        raise ApiError(401, message, headers=challenge)
    # Hashes have one length, so the time taken does not tell even the token's.
    theirs = hashlib.sha256(offered.strip().encode()).digest()
    ours = hashlib.sha256(token.encode()).digest()
    if not hmac.compare_digest(theirs, ours):
        raise ApiError(401, "That is not this server's token.", headers=challenge)
