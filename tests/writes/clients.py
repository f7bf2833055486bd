"""A light HTTP client for writes. Benchmarks use it too."""

import http.client
import json
from urllib.parse import urlencode, urlsplit


class Poster:
    """One connection, which is kept open."""

    def __init__(self, url, index):
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=90)
        self._headers = {"Authorization": f"Bearer {(index / 'token').read_text().strip()}"}

    def post(self, documents):
        return self.ask("POST", "/v1/documents", json.dumps({"documents": documents}).encode())

    def delete(self, name):
        return self.ask("DELETE", f"/v1/document?{urlencode({'id': name})}")

    def close(self):
        self._connection.close()

    def ask(self, method, path, body=None):
        """The status and the answer. After a failure, the next request connects again."""
        try:
            self._connection.request(method, path, body, self._headers)
            response = self._connection.getresponse()
            return response.status, json.loads(response.read())
        except (OSError, http.client.HTTPException):
            self.close()
            raise
