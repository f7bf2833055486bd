"""Keeps the HTTP process running. The writer holds the port, so that while the process is
restarted clients wait and are not refused."""

import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from prometheus_client import Counter

from ri_stream.children import Child, describe_exit, keep_running
from ri_stream.http.options import HttpOptions, HttpTask
from ri_stream.http.writer_status import Answer, answering

GRACE_SECONDS = 2


@dataclass(frozen=True)
class HttpSupervisor:
    options: HttpOptions
    listener: socket.socket
    index: Path
    answer: Callable[[str], Answer]
    restarts: Counter
    queries: bool = True  # whether it answers any
    kept_fields: tuple[str, ...] = ()

    def run(self, stop: threading.Event) -> None:
        keep_running("HTTP", self._serve, self.restarts.inc, stop)

    def _serve(self, stop: threading.Event) -> str:
        port = self.listener.fileno()
        with answering(self.answer) as link:
            child = Child(
                "ri_stream.http",
                task=HttpTask(self.options, self.index, port, link, self.queries, self.kept_fields),
                descriptors=[port, link],
                # Clients already query side by side, and BLAS's threads would spin against ingest.
                environment={"OPENBLAS_NUM_THREADS": "1"},
            )
            while child.wait(0.25) is None and not stop.is_set():
                pass
            return describe_exit(child.stop(GRACE_SECONDS))
