"""One request's view of the server: its snapshot, and the headers that describe its answer."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import cast
from urllib.parse import quote

from fastapi import Request

from ri_stream.http.backend import Backend
from ri_stream.http.catalog import OpenSnapshot
from ri_stream.http.errors import ApiError
from ri_stream.query.terms import Term
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.state import State
from ri_stream.store.store import Store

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
    _opened: OpenSnapshot | None = None

    @property
    def backend(self) -> Backend:
        return cast(Backend, self.request.app.state.backend)

    @property
    def opened(self) -> OpenSnapshot:
        """Chosen once, so that one answer never mixes two snapshots."""
        if self._opened is None:
            self._opened = self.backend.snapshot(self.name)
            self.set_header("Snapshot", self._opened.real.name)
            self.set_header("Space", self._opened.real.space)
        return self._opened

    @property
    def snapshot(self) -> Snapshot:
        return self.opened.thresholded if self.thresholded else self.opened.real

    @property
    def snapshot_if_any(self) -> Snapshot | None:
        return self.snapshot if self.name or self.backend.catalog.newest() else None

    @property
    def index(self) -> Store:
        if self.snapshot_if_any is None:  # else the snapshot's check has covered this
            self.backend.check_available()
        if self.backend.index is None:
            raise ApiError(404, "This needs the index, and the server has only snapshots.")
        return self.backend.index

    def state(self) -> AbstractContextManager[State | None]:
        return self.backend.index.read() if self.backend.index else nullcontext()

    def set_header(self, name: str, value: str | None) -> None:
        """An error has these headers too."""
        if value:
            encoded = quote(value[:MAX_HEADER_CHARACTERS], safe="/,", errors="replace")
            self.request.state.headers[f"Ri-Stream-{name}"] = encoded

    def report_terms(self, terms: Iterable[Term]) -> None:
        kinds = {term.kind for term in terms}
        self.set_header("Live", "true" if "live" in kinds else "false")
        self.set_header("Guess", "true" if "guess" in kinds else None)
