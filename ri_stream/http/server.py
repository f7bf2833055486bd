"""Runs the application on a listening socket, until it is told to stop."""

import asyncio
import contextlib
import dataclasses
import logging
import signal
import socket
import threading

import uvicorn

from ri_stream.delivery.location import Location
from ri_stream.delivery.mirror import mirrored
from ri_stream.errors import SnapshotError
from ri_stream.http.app import build_app
from ri_stream.http.auth import NO_TOKEN
from ri_stream.http.backend import Backend
from ri_stream.http.connections import KEEP_ALIVE_SECONDS, Listener
from ri_stream.http.options import Address, HttpOptions, is_loopback
from ri_stream.http.token import with_own_token

log = logging.getLogger(__name__)

CLEANUP_SECONDS = 2


def serve(location: Location, options: HttpOptions, stop: threading.Event | None = None) -> None:
    """Serves a snapshot, or the snapshots of an index or a bucket, without ingesting."""
    with mirrored(location) as path, Backend.of(path) as backend:
        store = backend.store
        expects_snapshots = path != location or backend.views.snapshots.path.is_dir()
        # With periods, an index answers what is trending before any snapshot.
        has_periods = store is not None and store.settings.period
        if not (backend.views.newest() or expects_snapshots or has_periods):
            raise SnapshotError(
                f"{path} is neither a snapshot nor an index that has one.",
                "Check the path, or take one with `ri-stream snapshot DIR`.",
            )
        with options.bind() as listener, contextlib.ExitStack() as stack:
            if store is not None:
                options = stack.enter_context(with_own_token(options, listener, store.path))
            run(listener, backend, options, stop)


def run(
    bound: socket.socket,
    backend: Backend,
    options: HttpOptions,
    stop: threading.Event | None = None,
) -> None:
    """Returns once `stop` is set. Without one, SIGTERM and Ctrl-C stop it."""
    # Access control follows the address that is bound, whatever name it was asked for by.
    options = dataclasses.replace(options, listen=Address.of(bound))
    if backend.answers_queries and not options.token and not is_loopback(options.listen.host):
        log.warning("%s", NO_TOKEN)
    with Listener(bound) as listener:
        server = build_server(listener, backend, options)
        if stop is not None:
            server.stop = stop
        else:
            # Before the address is logged, so that a stop is clean from then on.
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        if not backend.writer:  # else the daemon logs it
            log.info("Listening on %s", options.listen.url)
        server.run([listener])


class StoppableServer(uvicorn.Server):
    """Also ends when an event is set, which it looks at ten times a second."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stop = threading.Event()

    async def on_tick(self, counter: int) -> bool:
        return self.stop.is_set() or await super().on_tick(counter)


def build_server(listener: Listener, backend: Backend, options: HttpOptions) -> StoppableServer:
    async def clean_up() -> None:
        listener.close_idle()
        with contextlib.suppress(OSError):  # a query will report it; the server must go on
            await asyncio.to_thread(backend.views.refresh)

    config = uvicorn.Config(
        listener.watch(build_app(backend, options)),
        interface="asgi3",
        http="h11",  # it limits the size of headers
        loop="asyncio",  # uvloop would not call Listener.accept
        ws="none",
        lifespan="off",
        access_log=False,  # URLs hold users' words
        log_config=None,
        log_level="error",
        proxy_headers=False,
        server_header=False,
        callback_notify=clean_up,
        timeout_notify=CLEANUP_SECONDS,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=2,
    )
    return StoppableServer(config)
