"""Keeps the stories process running, and tells it when to look at the index."""

import contextlib
import logging
import os
import threading
import time

import msgspec

from ri_stream.children import Child, describe_exit, keep_running
from ri_stream.daemon.alerts.metrics import AlertMetrics
from ri_stream.daemon.alerts.options import AlertOptions
from ri_stream.daemon.alerts.task import StoriesReport, StoriesTask
from ri_stream.daemon.jobs.job import NICENESS
from ri_stream.daemon.metrics import MetricRegistry
from ri_stream.daemon.status import IngestStatus
from ri_stream.errors import RiStreamError
from ri_stream.query.filters import Filter
from ri_stream.query.stories.queries import require_dated_documents
from ri_stream.sources.protocol import SourceStatus
from ri_stream.store.timeline import MAX_DELAY, clock

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
GRACE_SECONDS = 2
# Without alerts, stories are followed only so that queries find them ready. A query follows a
# smaller index in a moment by itself.
UNHURRIED_SECONDS = 10
MIN_FOLLOWED_DOCUMENTS = 50_000
# Even without new documents it looks this often, for the alerts that the hourly limit held back.
QUIET_SECONDS = 60
# The source has a backlog if this many records are unread, or this many came since the last poll.
BACKLOG_RECORDS = 5_000


class StorySupervisor:
    def __init__(
        self, options: AlertOptions, status: IngestStatus, registry: MetricRegistry, is_shard: bool
    ) -> None:
        """It refuses alerts for an index that can have no stories."""
        self._options = options
        self._status = status
        self._is_shard = is_shard
        self._metrics = AlertMetrics(registry)
        self._report = StoriesReport()
        self._problem = ""
        self._polled_samples = status.committed.totals.samples_added
        if options:
            with status.store.read() as state:
                require_dated_documents(state)

    @property
    def warnings(self) -> list[str]:
        found = [self._problem] if self._problem else []
        for kind, sender in self._report.senders.items():
            if sender.problem:
                found.append(f"Alerts wait for the {kind}. The log has the cause.")
        return found

    def run(self, stop: threading.Event) -> None:
        while not self._is_needed():
            if stop.wait(POLL_SECONDS):
                return
        keep_running("stories", self._run_child, self._metrics.restarts.inc, stop)

    def _is_needed(self) -> bool:
        if self._options:
            return True
        if self._is_shard or not self._status.store.settings.period:
            return False
        is_large = self._status.committed.totals.documents >= MIN_FOLLOWED_DOCUMENTS
        return not self._is_backfilling() and is_large

    def _run_child(self, stop: threading.Event) -> str:
        reading, writing = os.pipe()
        with contextlib.ExitStack() as stack:
            stack.callback(os.close, reading)
            stack.callback(os.close, writing)
            os.set_blocking(writing, False)
            child = Child(
                "ri_stream.daemon.alerts.worker",
                task=StoriesTask(self._status.store.path, self._options, reading),
                descriptors=[reading],
                environment={"OPENBLAS_NUM_THREADS": "1"},
                niceness=0 if self._options else NICENESS,
            )
            try:
                self._drive(child, writing, stop)
            finally:
                status = child.stop(GRACE_SECONDS)
        return describe_exit(status)

    def _drive(self, child: Child, ticks: int, stop: threading.Event) -> None:
        self._report = StoriesReport()
        shortest = 0 if self._options else UNHURRIED_SECONDS
        asked_revision = None
        asked_at = -float("inf")
        while child.wait(POLL_SECONDS) is None and not stop.is_set():
            self._take_report(child)
            revision = self._status.committed.revision
            pause = shortest if revision != asked_revision else QUIET_SECONDS
            if self._is_backfilling() or time.monotonic() - asked_at < pause:
                continue
            self._check_documents()
            with contextlib.suppress(BlockingIOError):  # enough requests are waiting
                os.write(ticks, b".")
            asked_revision = revision
            asked_at = time.monotonic()

    def _take_report(self, child: Child) -> None:
        if child.result is not None:
            report = msgspec.convert(child.result, StoriesReport)
            self._metrics.update(self._report, report)
            self._report = report

    def _is_backfilling(self) -> bool:
        """Whether old documents are being read with more behind them. Their stories are no news."""
        status = self._status
        samples = status.committed.totals.samples_added
        arrived = samples - self._polled_samples
        self._polled_samples = samples
        if not _has_backlog(status.source_status) and arrived < BACKLOG_RECORDS:
            return False
        with status.store.read() as state:
            return state.now < clock() - MAX_DELAY

    def _check_documents(self) -> None:
        """A new index shows only now whether it has ids, and which fields it keeps."""
        problem = ""
        try:
            with self._status.store.read() as state:
                require_dated_documents(state)
                if state.totals.documents:
                    fields = Filter.parse(dict.fromkeys(self._options.fields, "any"))
                    fields.require_kept(state.kept_field_names())
        except RiStreamError as error:
            problem = f"Alerts are missing. {error}"
        if problem and problem != self._problem:
            log.error("%s", problem)
        self._problem = problem


def _has_backlog(source: SourceStatus) -> bool:
    if source.partition_lag:
        return sum(source.partition_lag.values()) >= BACKLOG_RECORDS
    return source.total is not None and source.done < source.total
