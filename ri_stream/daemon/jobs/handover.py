"""A shard's backups: an increment at every interval, and a full backup when one is due."""

import logging
import threading
import time

from ri_stream.daemon.jobs.backups import BackupJob, backup_location, side_files
from ri_stream.daemon.jobs.job import FIRST_RETRY_SECONDS, fingerprint
from ri_stream.daemon.metrics import JobMetrics, Metrics
from ri_stream.daemon.options import DaemonOptions
from ri_stream.daemon.status import IngestStatus
from ri_stream.delivery.handover.heartbeats import backup_name
from ri_stream.delivery.handover.sender import HandOver, Sender
from ri_stream.errors import DeliveryError
from ri_stream.store.ids import Shard
from ri_stream.store.outbox import CommitId
from ri_stream.store.writer import Writer

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1
# The first heartbeat waits this long for the source, so that a restart reports no problem.
CONNECT_SECONDS = 5
# The full backup is verified this often, which also removes the one before it.
VERIFY_SECONDS = 3600
FIRST_VERIFY_SECONDS = 60


class FullBackupJob(BackupJob):
    """It makes a backup only on request, or to repair one."""

    name = "full backup"

    def __init__(
        self, shard: Shard, options: DaemonOptions, status: IngestStatus, metrics: JobMetrics
    ) -> None:
        super().__init__(backup_name(shard), VERIFY_SECONDS, options, status, metrics)
        self.due = time.monotonic() + FIRST_VERIFY_SECONDS
        self.verify_every = 0
        self.verify_at = 0
        self.expected_output = self.output()
        self.done = 0
        self._requests = 0
        self._taken = 0

    @property
    def is_idle(self) -> bool:
        return self.done == self._requests

    def request(self) -> None:
        self._requests += 1

    def is_early(self) -> bool:
        return self._taken != self._requests

    def input(self) -> int:
        self._taken = self._requests
        return self._taken


class HandOverJob:
    """It runs in a thread of the writer, since a process takes longer to start than it has work."""

    def __init__(
        self,
        writer: Writer,
        shard: Shard,
        options: DaemonOptions,
        status: IngestStatus,
        metrics: Metrics,
    ) -> None:
        self.full = FullBackupJob(shard, options, status, metrics.full_backup)
        self.warning = ""
        self._index = writer.store.path
        self._shard = shard
        self._every = options.backup_every
        self._status = status
        self._metrics = metrics.backup
        self._metrics.interval.set(self._every)
        self._sender = Sender(writer, backup_location(options, self._index), shard, self._every)
        self._side_files = fingerprint(side_files(self._index))
        self._backed_up: CommitId | None = None
        self._has_failed = False

    def run(self, stop: threading.Event) -> None:
        due = time.monotonic() + CONNECT_SECONDS
        was_reading = False
        while not stop.is_set():
            fulls = self.full.done
            # A merger calls the shard late until it hears otherwise, and the interval may be long.
            is_reading = not self._status.source_status.problem
            if time.monotonic() >= due or is_reading != was_reading or self._is_outbox_large():
                due = time.monotonic() + self._every
                was_reading = is_reading
                self._attempt(is_last=False)
                if self._has_failed:
                    due = min(due, time.monotonic() + FIRST_RETRY_SECONDS)
            stop.wait(POLL_SECONDS)
            if self.full.done != fulls:
                due = 0  # a merger may be waiting to hear of the new full backup

    def close(self) -> None:
        """Hands over the last commits, once ingest has ended."""
        self._attempt(is_last=True)

    def _is_outbox_large(self) -> bool:
        return not self._has_failed and self._sender.has_large_outbox

    def _attempt(self, *, is_last: bool) -> None:
        began = time.time()
        # Otherwise the hand-over may not have seen the full backup that was asked for.
        may_request = self.full.is_idle
        try:
            with self._metrics.running.track_inprogress():
                result = self._sender.hand_over(self._status.source_status.problem, is_last=is_last)
        except (DeliveryError, OSError) as error:
            if not self._has_failed:
                log.error("An increment cannot be written, and ingest goes on. %s", error)
            self._has_failed = True
            self._metrics.failures.labels("error").inc()
            self.warning = "The backup's increments cannot be written."
            return
        self._has_failed = False
        self._report(result, began)
        current = fingerprint(side_files(self._index))
        if may_request and (result.is_full_due or current != self._side_files):
            self._side_files = current
            self.full.request()

    def _report(self, result: HandOver, began: float) -> None:
        if result.is_backed_up:
            if result.commit != self._backed_up:
                self._metrics.succeeded(time.time() - began)
            self._backed_up = result.commit
            self._metrics.up_to_date.set(began)
        warning = f"Another daemon runs as shard {self._shard}." if result.rivals else ""
        if warning and warning != self.warning:
            log.warning("%s It is on %s. Stop one of them.", warning, ", ".join(result.rivals))
        self.warning = warning
