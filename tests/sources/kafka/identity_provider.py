"""An OIDC token endpoint on loopback, whose signed tokens a real broker verifies."""

import base64
import http.server
import json
import subprocess
import threading
import time
import urllib.parse

CLIENT, SECRET, AUDIENCE = "reader", "a client's secret", "kafka"


def base64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class IdentityProvider(http.server.ThreadingHTTPServer):
    """A token's audience is the scope that was asked for."""

    def __init__(self, key, jwks):
        super().__init__(("127.0.0.1", 0), TokenHandler)
        self.key, self.url = key, f"http://127.0.0.1:{self.server_port}/token"
        self.is_down, self.issued = False, 0
        self.lifetime = 600  # as clients are told it
        self.renames_client = False  # as AWS does when it renews a role's credentials
        self.forced_audience = None
        printed = subprocess.check_output(["openssl", "rsa", "-in", key, "-noout", "-modulus"])
        modulus = base64url(bytes.fromhex(printed.decode().partition("=")[2]))
        public = {"kty": "RSA", "kid": "one", "alg": "RS256", "n": modulus, "e": "AQAB"}
        jwks.write_text(json.dumps({"keys": [public]}))
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def token(self, audience):
        now = int(time.time())
        subject = f"{CLIENT}-{self.issued}" if self.renames_client else CLIENT
        audience = self.forced_audience or audience
        claims = {"iss": "tests", "sub": subject, "aud": audience, "iat": now, "exp": now + 600}
        parts = {"alg": "RS256", "kid": "one"}, claims
        signed = ".".join(base64url(json.dumps(part).encode()) for part in parts)
        command = ["openssl", "dgst", "-sha256", "-sign", self.key]
        self.issued += 1
        return f"{signed}.{base64url(subprocess.check_output(command, input=signed.encode()))}"


class TokenHandler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        form = dict(urllib.parse.parse_qsl(body))
        login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        if self.server.is_down:
            self.send_error(503)
        elif login != f"{CLIENT}:{SECRET}" or form["grant_type"] != "client_credentials":
            self.send_error(401)
        else:
            token = self.server.token(form["scope"])
            answer = {"access_token": token, "expires_in": self.server.lifetime}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass
