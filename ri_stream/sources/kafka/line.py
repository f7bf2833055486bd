"""Requests made in a thread of their own, so that no broker can hold up the ingest loop."""

import queue
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from ri_stream.sources.kafka.cluster import Cluster
from ri_stream.sources.kafka.config import ClientConfig
from ri_stream.sources.kafka.connection import Unavailable

Answer = TypeVar("Answer")

SILENT = "the broker does not answer"
SLOW_SECONDS = 5.0
PAUSES = (0, 0.05, 0.1, 0.25, 0.5, 1)  # before a job, by the failures in a row


class Line(Generic[Answer]):
    """One job at a time. The thread knows only the connections; all else is the caller's."""

    def __init__(self, config: ClientConfig, name: str) -> None:
        self.busy = False
        self.failures = 0  # in a row
        self.fault = SILENT
        self._well = time.monotonic()  # when the first job began that has not gone well yet
        self._pause = 0.0
        self._cluster = Cluster(config)
        self._jobs: queue.SimpleQueue[tuple[float, Callable[[Cluster], Answer]] | None]
        self._jobs = queue.SimpleQueue()
        self._outcomes: queue.SimpleQueue[Answer | Exception] = queue.SimpleQueue()
        self._closed = threading.Event()
        # A daemon, since nothing can interrupt a name's look-up.
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str:
        """One failure is none: brokers close idle connections and move leaders."""
        return self.fault if self.failures > 1 or self.troubled_for > SLOW_SECONDS else ""

    @property
    def troubled_for(self) -> float:
        is_waiting = self.busy and self._outcomes.empty()
        return time.monotonic() - self._well if is_waiting or self.failures else 0

    def start(self, job: Callable[[Cluster], Answer]) -> None:
        if not self.failures:
            self._well = time.monotonic()
        self._jobs.put((self._pause, job))
        self.busy, self._pause = True, 0

    def answer(self, deadline: float) -> Answer | None:
        """None while the job goes on, and after a fault that may pass. Raises any other."""
        try:
            outcome = self._outcomes.get(timeout=max(deadline - time.monotonic(), 0))
        except queue.Empty:
            return None
        self.busy = False
        if isinstance(outcome, Unavailable):
            self.failed(str(outcome))
            return None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def failed(self, fault: str, back_off: bool = True) -> None:
        self.failures, self.fault = self.failures + 1, fault
        self._pause = PAUSES[min(self.failures, len(PAUSES)) - 1] if back_off else 0

    def recovered(self) -> None:
        self.failures, self.fault = 0, SILENT

    def close(self) -> None:
        self._closed.set()
        self._jobs.put(None)
        self._cluster.interrupt()
        self._thread.join(0.5)

    def _work(self) -> None:
        for pause, job in iter(self._jobs.get, None):
            if self._closed.wait(pause):
                break
            try:
                self._outcomes.put(job(self._cluster))
            except Exception as error:
                self._cluster.disconnect()
                self._outcomes.put(error)
        self._cluster.disconnect()
