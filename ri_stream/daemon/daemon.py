"""The daemon: the ingest loop, and a background thread for each of its other tasks."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from ri_stream.daemon.http_supervisor import HttpSupervisor
from ri_stream.daemon.jobs.backups import BackupJob
from ri_stream.daemon.jobs.job import Job
from ri_stream.daemon.jobs.publishing import PublishJob
from ri_stream.daemon.jobs.snapshots import SnapshotJob
from ri_stream.daemon.metrics import Metrics
from ri_stream.daemon.options import DaemonOptions
from ri_stream.daemon.status import IngestStatus
from ri_stream.daemon.vocabulary import VocabularyCounter
from ri_stream.http.options import Address, HttpOptions
from ri_stream.http.writer_status import TEXT, Answer, DaemonStatus
from ri_stream.ingest import Iteration, ingest
from ri_stream.sources.protocol import Source
from ri_stream.store.writer import Writer

log = logging.getLogger(__name__)

BackgroundTask = Callable[[threading.Event], None]


class Daemon:
    def __init__(self, writer: Writer, shard: str | None, options: DaemonOptions) -> None:
        self._writer, self._shard = writer, shard
        self._status = status = IngestStatus(writer.store)
        self._metrics = metrics = Metrics(status)
        self._vocabulary = VocabularyCounter(status, metrics.vocabulary)
        self.snapshots = SnapshotJob(options.snapshot_interval(shard), options, status, metrics)
        self._jobs: list[Job[Any]] = [self.snapshots] if self.snapshots.every else []
        for destination in options.delivery.destinations():
            self._jobs.append(PublishJob(writer.store.path, destination, self.snapshots, metrics))
        if options.backup_every:
            self._jobs.append(BackupJob(shard, options, status, metrics.backup))
        writer.on_fold = metrics.fold.succeeded

    def run(
        self, open_source: Callable[[], Source], http: HttpOptions, stop: threading.Event
    ) -> None:
        """Returns once `stop` is set, with all that was read committed and no child left."""
        index, restarts = self._writer.store.path, self._metrics.http_restarts
        queries = not self._shard or bool(self.snapshots.every)
        with http.bind() as listener, contextlib.closing(open_source()) as source:
            server = HttpSupervisor(http, listener, index, queries, self._answer, restarts)
            self._status.source = source
            tasks: list[BackgroundTask] = [
                server.run,
                self._vocabulary.run,
                *(job.run for job in self._jobs),
            ]
            with _in_background(tasks, stop):
                log.info("Listening on %s", Address.of(listener).url)
                if not queries:
                    log.info("As shard %s, it takes no snapshots and no queries", self._shard)
                ingest(source, self._writer, stop, on_iteration=self._record)
                self._idle(stop)

    def _record(self, iteration: Iteration) -> None:
        if iteration.batches:
            self._metrics.commit.succeeded(iteration.commit_seconds)
        self._status.record_iteration(has_batches=bool(iteration.batches))

    def _idle(self, stop: threading.Event) -> None:
        if not stop.is_set():
            log.info("The source has ended. The daemon goes on serving until it is stopped")
            self._status.has_ended = True
        # Not `stop.wait`: a signal's handler sets it in this thread, and needs the same lock.
        while not stop.is_set():
            self._writer.commit([])  # applies retention, and notices a removed index
            self._status.record_iteration(has_batches=False)
            time.sleep(0.25)

    def _answer(self, path: str) -> Answer:
        if path == "/status":
            return self._describe().answer()
        if path == "/metrics":
            try:
                return 200, CONTENT_TYPE_PLAIN_0_0_4, self._metrics.render()
            except OSError as error:
                return 503, TEXT, f"Cannot read the index: {error.strerror}.\n".encode()
        problem = self._status.why_not_alive if path == "/healthz" else self._status.why_not_ready
        return 503 if problem else 200, TEXT, f"{problem or 'ok'}\n".encode()

    def _describe(self) -> DaemonStatus:
        status, source = self._status, self._status.source_status
        totals, problem = status.committed.totals, status.why_not_ready
        warnings = [f"{job.warning} The log has the cause." for job in self._jobs if job.warning]
        if count := len(source.set_aside):
            files = "1 file is" if count == 1 else f"{count:,} files are"
            warnings.append(f"{files} set aside, and not being read. The log has the cause.")
        return DaemonStatus(
            ready=not problem,
            problem=problem,
            shard=self._shard,
            samples=totals.samples,
            tokens=totals.tokens,
            documents=totals.documents,
            words=self._vocabulary.words,
            samples_per_second=status.samples_per_second,
            tokens_per_second=status.tokens_per_second,
            lag=sum(source.partition_lag.values()) if source.partition_lag else None,
            next_snapshot_in=self.snapshots.next_in,
            snapshot_running=self.snapshots.is_running,
            snapshot_waits_for=self.snapshots.waits_for,
            stalled_seconds=status.stalled_seconds,
            warnings=tuple(warnings),
        )


@contextlib.contextmanager
def _in_background(tasks: list[BackgroundTask], stop: threading.Event) -> Iterator[None]:
    """Runs the tasks during the block. One that raises stops the daemon: none ends unnoticed."""
    with ThreadPoolExecutor(len(tasks), "background") as pool:
        try:
            futures = [pool.submit(task, stop) for task in tasks]
            for future in futures:
                future.add_done_callback(lambda _: stop.set())
            yield
        finally:
            stop.set()
    for future in futures:
        future.result()
