"""One request's context: the view that answers it, and the headers that describe its answer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast
from urllib.parse import quote

from fastapi import Request

from ri_stream.http.auth import require_token
from ri_stream.http.backend import Backend
from ri_stream.http.options import HttpOptions
from ri_stream.query.terms import Term
from ri_stream.query.view import View

# Each header's name, after "Ri-Stream-", and its meaning. Values are percent-encoded.
HEADERS = {
    "Snapshot": "The snapshot that answered.",
    "Space": "The id of its space. Vectors with the same id can be compared.",
    "Live": "true if a word is newer than the snapshot, else false.",
    "Guess": "true if a word's vector is a guess, else absent.",
    "Term": "The term that was used.",
    "Dropped": "The words of the query that were left out, with commas between them.",
    "Before": "The snapshot that it was compared with.",
    "Warning": "Why the answer may be incomplete.",
}
MAX_HEADER_CHARACTERS = 200  # so that it stays within a proxy's limit once it is encoded


@dataclass
class Context:
    request: Request
    name: str | None = None  # the snapshot that was asked for
    thresholded: bool = False
    guess: bool = False
    _view: View | None = None

    @property
    def backend(self) -> Backend:
        return cast(Backend, self.request.app.state.backend)

    @property
    def options(self) -> HttpOptions:
        return cast(HttpOptions, self.request.app.state.options)

    @property
    def text_needs_token(self) -> bool:
        return self.backend.store is not None and not self.options.has_public_text

    @property
    def view(self) -> View:
        """Chosen once, so that one answer never mixes two snapshots."""
        if self._view is None:
            self._view = self.backend.view(self.name)
            if self._view.has_snapshot:
                self.set_header("Snapshot", self._view.snapshot.name)
                self.set_header("Space", self._view.snapshot.space)
        return self._view

    def require_text_access(self) -> None:
        """Every route that gives kept text calls this. Without the index there is none to give."""
        if self.text_needs_token:
            require_token(self.request)

    def set_header(self, name: str, value: str | None) -> None:
        """An error has these headers too."""
        if value:
            encoded = quote(value[:MAX_HEADER_CHARACTERS], safe="/,", errors="replace")
            self.request.state.headers[f"Ri-Stream-{name}"] = encoded

    def report_terms(self, terms: Iterable[Term]) -> None:
        kinds = {term.kind for term in terms}
        self.set_header("Live", "true" if "live" in kinds else "false")
        self.set_header("Guess", "true" if "guess" in kinds else None)
