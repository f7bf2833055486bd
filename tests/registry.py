"""A stand-in for a Schema Registry's REST API, since Confluent's server is not freely packaged."""

import base64
import contextlib
import json
import threading
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Registry:
    """Set `status` to make it fail, as 503 for an outage."""

    def __init__(self, login=None, tls=None):
        self.schemas, self.subjects, self.status = [], {}, None
        self.contexts = {}  # by a subject outside the default context, its schemas by id
        self.serialized = {}  # by id, a Protobuf schema as a descriptor in base64
        self.login = login and f"Basic {base64.b64encode(login.encode()).decode()}"
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.registry = self
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def register(self, subject, schema):
        """Returns the five bytes that begin a record of this schema."""
        if schema not in self.schemas:
            self.schemas.append(schema)
        if schema not in (versions := self.subjects.setdefault(subject, [])):
            versions.append(schema)
        return (self.schemas.index(schema) + 1).to_bytes(5)

    def answer(self, path, query, body):
        match [urllib.parse.unquote(part) for part in path.strip("/").split("/")]:
            case ["schemas", "ids", number, *rest]:
                return self._by_id(int(number), rest, query)
            case ["subjects", subject, "versions"] | ["subjects", subject] if body:
                self.register(subject, body)
                return 200, self._version(subject, body)
            case ["subjects", subject, "versions", number] if subject in self.subjects:
                at = -1 if number == "latest" else int(number) - 1
                return 200, self._version(subject, self.subjects[subject][at])
        return 404, {"error_code": 404, "message": "Not found"}

    def _by_id(self, number, rest, query):
        """A subject's name is looked for in every context, as Confluent's registry does."""
        for name, schemas in self.contexts.items():
            if query.get("subject") == name and number in schemas:
                return 200, schemas[number]
        if number > len(self.schemas):
            return 404, {"error_code": 40403, "message": "Schema not found"}
        schema = self.schemas[number - 1]
        if rest == ["subjects"]:
            return 200, [name for name, versions in self.subjects.items() if schema in versions]
        if query.get("format") == "serialized" and number in self.serialized:
            return 200, schema | {"schema": self.serialized[number]}
        return 200, schema

    def _version(self, subject, schema):
        version = self.subjects[subject].index(schema) + 1
        number = self.schemas.index(schema) + 1
        return {**schema, "subject": subject, "id": number, "version": version}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server.registry
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        if registry.login and self.headers.get("Authorization") != registry.login:
            status, answer = 401, {"error_code": 401, "message": "Unauthorized"}
        elif registry.status:
            status, answer = registry.status, "A proxy's page"
        else:
            address = urllib.parse.urlsplit(self.path)
            query = dict(urllib.parse.parse_qsl(address.query))
            status, answer = registry.answer(address.path, query, body)
        with contextlib.suppress(OSError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass
