"""The daemon's two halves for writes, in threads of the test."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

from ri_stream.store.policy import StorageOptions
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer
from ri_stream.writes.server import WriteServer
from tests.http.serving import OWN_TOKEN, STATUS, serving


@contextlib.contextmanager
def taking_writes(path, refusal=None, on_commit=lambda _: None, retention=None, **settings):
    """Holds the index as a daemon does. Yields its writer."""
    stop = threading.Event()
    with Writer(path, settings, StorageOptions(retention), daemon=True) as writer:
        server = WriteServer(writer, refusal, on_commit)
        with server.listening(), ThreadPoolExecutor(1) as pool:
            running = pool.submit(server.run, stop)
            try:
                yield writer
            finally:
                stop.set()
            running.result()


@contextlib.contextmanager
def api_of(path, **options):
    """A client that has the token."""
    with serving(path, daemon=STATUS, **options) as api:
        api.headers["Authorization"] = f"Bearer {OWN_TOKEN}"
        yield api


def post(api, *documents):
    return api.post("/v1/documents", json={"documents": list(documents)})


def stored(path):
    with Store(path) as store, store.read() as state:
        return {document.id: document for document in state.all_documents()}


def texts(path):
    return {name: document.text.decode() for name, document in stored(path).items()}
