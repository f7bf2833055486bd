"""What a new merger does until a shard has made a backup."""

import logging
import socket
import threading
import time
from pathlib import Path
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from ri_stream.daemon.daemon import in_background
from ri_stream.daemon.http_supervisor import HttpSupervisor
from ri_stream.daemon.metrics import MetricRegistry
from ri_stream.errors import DeliveryError
from ri_stream.http.options import Address, HttpOptions
from ri_stream.http.writer_status import TEXT, Answer, DaemonStatus
from ri_stream.merger.fleet import Fleet

log = logging.getLogger(__name__)

WAIT_SECONDS = 0.5


class FirstShardWait:
    """An index needs its settings from the start. Until a shard gives them, only HTTP runs."""

    def __init__(self, path: Path, fleet: Fleet) -> None:
        self._path = path
        self._fleet = fleet
        self._problem = ""
        self._registry = MetricRegistry()
        self._registry.gauge("source_up", "1 while the source can be read.")
        self._restarts = self._registry.counter("http_restarts", "Restarts of the HTTP process.")

    def run(
        self, http: HttpOptions, listener: socket.socket, stop: threading.Event
    ) -> dict[str, Any] | None:
        """The shards' settings, or None if it was stopped first."""
        settings = self._look()
        if settings:
            return settings
        # The token of an index's own cannot be made yet, and there is no text to protect.
        server = HttpSupervisor(http, listener, self._path, self._answer, self._restarts)
        has_ended = threading.Event()
        with in_background([server.run], has_ended):
            log.info("Listening on %s", Address.of(listener).url)
            while not (settings or stop.is_set() or has_ended.is_set()):
                time.sleep(WAIT_SECONDS)
                settings = self._look()
        return settings

    def _look(self) -> dict[str, Any] | None:
        problem = (
            f"No shard has backed up to {self._fleet.location} yet. Start each with --shard I/N,"
            " --backup-every and that --backup-to."
        )
        try:
            if settings := self._fleet.settings():
                return settings
        except (DeliveryError, OSError) as error:
            problem = str(error)
        if problem != self._problem:
            log.warning("%s The merger waits.", problem)
        self._problem = problem
        return None

    def _answer(self, path: str) -> Answer:
        if path == "/metrics":
            return 200, CONTENT_TYPE_PLAIN_0_0_4, generate_latest(self._registry)
        if path == "/healthz":
            return 200, TEXT, b"ok\n"
        if path == "/readyz":
            return 503, TEXT, f"{self._problem}\n".encode()
        status = DaemonStatus(
            ready=False,
            problem=self._problem,
            shard=None,
            samples=0,
            tokens=0,
            documents=0,
            words=0,
            samples_per_second=0,
            tokens_per_second=0,
            lag=None,
            next_snapshot_in=0,
            snapshot_running=False,
            snapshot_waits_for="the first shard",
        )
        return status.answer()
