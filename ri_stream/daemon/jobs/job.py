"""Runs a child process on a schedule: one at a time, at a low priority, for a limited time."""

import contextlib
import logging
import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import msgspec
from crc32c import crc32c

from ri_stream.children import Child, describe_exit
from ri_stream.daemon.metrics import JobMetrics

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
FINGERPRINT_SECONDS = 1
FIRST_RETRY_SECONDS = 10.0
# Even if nothing has changed, the process runs now and then to verify its output. Local files
# need that seldom, since a change to them shows in their fingerprint.
LOCAL_VERIFY_SECONDS = 3600
REMOTE_VERIFY_SECONDS = 15
# About a tenth of a contested core. With less, a job would hold its read transaction for long.
NICENESS = 10

Result = TypeVar("Result")


class Failure(NamedTuple):
    cause: str  # a metric's label
    description: str


def fingerprint(paths: Iterable[Path]) -> int:
    """Changes when one of these files is written, replaced or removed. It reads none of them."""
    found = []
    with contextlib.suppress(OSError):
        for path in sorted(paths):
            status = path.stat()
            found.append((path.name, status.st_ino, status.st_size, status.st_mtime_ns))
    return crc32c(repr(found).encode())


class Job(ABC, Generic[Result]):
    name: str
    module: str
    result_type: type[Result]
    verify_every: float = LOCAL_VERIFY_SECONDS

    def __init__(self, every: float, timeout: float, metrics: JobMetrics) -> None:
        self.every = every
        self.timeout = timeout
        self.metrics = metrics
        self.due = time.monotonic() + every
        self.is_running = False
        self.warning = ""  # says so if the last run failed
        self.done: object = None  # the input that the output is up to date with
        self.expected_output: int | None = None  # None has the output verified at once
        self.verify_at = math.inf
        self._retry_seconds = FIRST_RETRY_SECONDS
        metrics.interval.set(every)

    @abstractmethod
    def input(self) -> object:
        """What a run would be made from. A run is skipped while this equals `done`."""

    @abstractmethod
    def task(self, *, only_repair: bool) -> object:
        """What the child is to do. With `only_repair`, it leaves valid output as it is."""

    @abstractmethod
    def finish(self, result: Result, seconds: float) -> None:
        """Takes the last result that the child reported, however it ended."""

    def output(self) -> int | None:
        """A fingerprint of the output. When it is not the expected one, a repair is run."""
        return None

    def is_early(self) -> bool:
        return False

    def clean_up(self) -> None:
        """Called after each run, and in place of one that is skipped."""

    def run(self, stop: threading.Event) -> None:
        look_at = 0.0
        while not stop.wait(POLL_SECONDS):
            now = time.monotonic()
            if now >= self.due or self.is_early():
                self.due = now + self.every
                self._update(stop)
            elif now >= look_at and not self.warning:
                look_at = now + FINGERPRINT_SECONDS
                if self.output() != self.expected_output:
                    self._attempt(stop, only_repair=True)

    def _update(self, stop: threading.Event) -> None:
        began = time.time()
        current = self.input()
        is_trusted = self.output() == self.expected_output and time.monotonic() < self.verify_at
        if current == self.done and is_trusted and not self.warning:
            self._try_clean_up()
        elif self._attempt(stop, only_repair=False):
            self.done = current
        else:
            return
        self.metrics.up_to_date.set(began)

    def _attempt(self, stop: threading.Event, *, only_repair: bool) -> bool:
        self.is_running = True
        self.verify_at = time.monotonic() + self.verify_every
        try:
            with self.metrics.running.track_inprogress():
                failure = self._run_child(self.task(only_repair=only_repair), stop)
                self._try_clean_up()
        except OSError as error:
            failure = Failure("error", f"could not be started ({error})")
        self.is_running = False
        if not failure:
            self.warning = ""
            self._retry_seconds = FIRST_RETRY_SECONDS
        elif not stop.is_set():
            self.due = min(self.due, time.monotonic() + self._retry_seconds)
            self._retry_seconds = min(2 * self._retry_seconds, self.every)
            self.warning = f"The {self.name} process {failure.description}."
            self.metrics.failures.labels(failure.cause).inc()
            wait = max(self.due - time.monotonic(), 0)
            log.error("%s Ingest goes on, and the next try is in %.0f s.", self.warning, wait)
        return not failure

    def _run_child(self, task: object, stop: threading.Event) -> Failure | None:
        began = time.monotonic()
        child = Child(self.module, niceness=NICENESS, task=task)
        status = None
        while status is None and not stop.is_set() and time.monotonic() - began < self.timeout:
            status = child.wait(POLL_SECONDS)
        child.stop()
        if child.result is not None:
            self.finish(msgspec.convert(child.result, self.result_type), time.monotonic() - began)
        if status is None:
            return Failure("timeout", f"was killed after {self.timeout:g} s (--snapshot-timeout)")
        if status:
            return Failure("killed" if status < 0 else "error", describe_exit(status))
        return None

    def _try_clean_up(self) -> None:
        try:
            self.clean_up()
        except OSError as error:
            log.error("Cannot remove the old files of a %s: %s.", self.name, error)
