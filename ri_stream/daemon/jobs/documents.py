"""Keeps the process of --publish-documents running, and reports on it."""

import logging
import threading
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ri_stream.children import Child, describe_exit
from ri_stream.daemon.jobs.job import NICENESS, POLL_SECONDS, REMOTE_VERIFY_SECONDS
from ri_stream.daemon.metrics import Metrics
from ri_stream.delivery.delivery import Delivery
from ri_stream.delivery.published import Published
from ri_stream.errors import DeliveryError

log = logging.getLogger(__name__)

MIN_RETRY_SECONDS = 1.0
MAX_RETRY_SECONDS = 15.0


@dataclass(frozen=True)
class DocumentsTask:
    index: Path
    delivery: Delivery


@dataclass
class DocumentsReport:
    """Each replaces the last, so it tells of all that the process has done."""

    sent: Published = field(default_factory=Published)
    current_at: float = 0  # when the topic last equalled the index, in seconds since 1970
    updated_records: int = 0  # how many had been sent by then
    update_seconds: float = 0  # how long the last of them took to catch up
    refusal: str = ""  # why the topic is not this index's


class DocumentsJob:
    """Its process stays, unlike those of other jobs, since it follows each commit."""

    def __init__(self, index: Path, delivery: Delivery, metrics: Metrics) -> None:
        self.warning = ""
        self._task = DocumentsTask(index, delivery)
        self._metrics = metrics.publish_documents
        self._records = metrics.published_documents
        self._retry_seconds = MIN_RETRY_SECONDS
        self._metrics.interval.set(REMOTE_VERIFY_SECONDS)

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            cause = "error"
            try:
                with self._metrics.running.track_inprogress():
                    status = self._run_child(stop)
            except OSError as error:
                description = f"could not be started ({error})"
            else:
                description = describe_exit(status)
                if status < 0:
                    cause = "killed"
            if stop.is_set():
                return
            self.warning = f"The --publish-documents process {description}."
            self._metrics.failures.labels(cause).inc()
            wait = self._retry_seconds
            log.error("%s Ingest goes on, and the next try is in %.0f s.", self.warning, wait)
            self._retry_seconds = min(2 * wait, MAX_RETRY_SECONDS)
            stop.wait(wait)

    def _run_child(self, stop: threading.Event) -> int:
        child = Child("ri_stream.daemon.jobs.publish_documents", niceness=NICENESS, task=self._task)
        last = DocumentsReport()
        has_ended = False
        try:
            while not has_ended and not stop.is_set():
                has_ended = child.wait(POLL_SECONDS) is not None
                if child.result is not None:
                    report = msgspec.convert(child.result, DocumentsReport)
                    self._record(report, last)
                    last = report
        finally:
            status = child.stop()
        return status

    def _record(self, report: DocumentsReport, last: DocumentsReport) -> None:
        if report.refusal:
            raise DeliveryError(report.refusal)  # it stops the daemon, since no retry can help
        self.warning = ""
        self._records.labels("vector").inc(report.sent.vectors - last.sent.vectors)
        self._records.labels("tombstone").inc(report.sent.tombstones - last.sent.tombstones)
        if report.updated_records > last.updated_records:
            self._metrics.succeeded(report.update_seconds)
        if report.current_at:
            self._metrics.up_to_date.set(report.current_at)
            self._retry_seconds = MIN_RETRY_SECONDS
