"""The daemon: the ingest loop, and a background thread for each of its other tasks."""

import contextlib
import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from ri_stream.daemon.alerts.supervisor import StorySupervisor
from ri_stream.daemon.http_supervisor import HttpSupervisor
from ri_stream.daemon.jobs.backups import BackupJob
from ri_stream.daemon.jobs.documents import DocumentsJob
from ri_stream.daemon.jobs.handover import HandOverJob
from ri_stream.daemon.jobs.job import Job
from ri_stream.daemon.jobs.publishing import PublishJob
from ri_stream.daemon.jobs.snapshots import SnapshotJob
from ri_stream.daemon.metrics import Metrics
from ri_stream.daemon.options import DaemonOptions
from ri_stream.daemon.startup_log import log_options, log_start
from ri_stream.daemon.status import IngestStatus
from ri_stream.daemon.vocabulary import VocabularyCounter
from ri_stream.http.options import Address, HttpOptions
from ri_stream.http.token import with_own_token
from ri_stream.http.writer_status import TEXT, Answer, DaemonStatus
from ri_stream.index.index import Index
from ri_stream.index.ingest import Iteration, ingest
from ri_stream.sources.plan import SourcePlan
from ri_stream.sources.protocol import Source
from ri_stream.store.ids import Shard
from ri_stream.store.writer import Writer
from ri_stream.writes.kept_fields import choose_kept_fields
from ri_stream.writes.model import SHARD_REFUSAL
from ri_stream.writes.server import WriteServer

log = logging.getLogger(__name__)

BackgroundTask = Callable[[threading.Event], None]


def run_daemon(
    index: Index,
    source: SourcePlan,
    options: DaemonOptions,
    http: HttpOptions,
    stop: threading.Event,
) -> None:
    """Ingests, takes snapshots and serves HTTP, until `stop` is set."""
    log_start(index.path, source.describe())
    with index.writer(daemon=True) as writer, http.bind() as listener:
        Daemon(writer, source, options).run(http, listener, stop)
    log.info("Stopped. All that was read is committed")


class Daemon:
    def __init__(self, writer: Writer, source: SourcePlan, options: DaemonOptions) -> None:
        self._writer = writer
        self._source = source
        self._options = options
        self._shard = source.shard(writer.store)
        self._refusal = SHARD_REFUSAL if self._shard else None
        self._status = IngestStatus(writer.store)
        self._metrics = Metrics(self._status)
        self._vocabulary = VocabularyCounter(self._status, self._metrics.vocabulary)
        interval = options.snapshot_interval(self._shard)
        self._snapshots = SnapshotJob(interval, options, self._status, self._metrics)
        self._jobs = list(self._scheduled_jobs())
        self._stories = StorySupervisor(
            options.alerts, self._status, self._metrics.registry, bool(self._shard)
        )
        writer.on_fold = self._metrics.fold.succeeded

    def run(self, http: HttpOptions, listener: socket.socket, stop: threading.Event) -> None:
        """Returns once `stop` is set, with all that was read committed and no child left."""
        store = self._writer.store
        log_options(store, self._options, self._snapshots)
        queries = not self._shard or bool(self._snapshots.every)
        with contextlib.ExitStack() as stack:
            source = stack.enter_context(contextlib.closing(self._open_source()))
            self._status.source = source
            if queries:
                http = stack.enter_context(with_own_token(http, listener, store.path))
            writes = WriteServer(self._writer, self._refusal, self._record_write)
            stack.enter_context(writes.listening())
            restarts = self._metrics.http_restarts
            kept: tuple[str, ...] = ()
            if not self._refusal:
                kept = choose_kept_fields(self._writer, self._source.kept_fields)
            server = HttpSupervisor(
                http, listener, store.path, self._answer, restarts, queries, kept
            )
            tasks: list[BackgroundTask] = [server.run, writes.run, self._vocabulary.run]
            tasks += [self._stories.run, *(job.run for job in self._jobs)]
            for job in self._jobs:
                if isinstance(job, HandOverJob):
                    stack.callback(job.close)
            stack.enter_context(in_background(tasks, stop))
            log.info("Listening on %s", Address.of(listener).url)
            if not queries:
                log.info("As shard %s, it takes no snapshots and no queries", self._shard)
            ingest(source, self._writer, stop, on_iteration=self._record, split=writes.in_turns)
            self._idle(stop)

    def _open_source(self) -> Source:
        return self._source.open(self._writer.store, follow=True)

    def _scheduled_jobs(self) -> Iterator[Job[Any] | DocumentsJob | HandOverJob]:
        if self._snapshots.every:
            yield self._snapshots
        for destination in self._options.delivery.destinations():
            yield PublishJob(self._writer.store.path, destination, self._snapshots, self._metrics)
        if self._options.delivery.documents:
            yield DocumentsJob(self._writer.store.path, self._options.delivery, self._metrics)
        every = self._options.backup_every
        if every and self._shard:
            shard = Shard.parse(self._shard)
            job = HandOverJob(self._writer, shard, self._options, self._status, self._metrics)
            yield job
            yield job.full
        elif every:
            yield BackupJob("latest", every, self._options, self._status, self._metrics.backup)

    def _record(self, iteration: Iteration) -> None:
        if iteration.batches:
            self._metrics.commit.succeeded(iteration.commit_seconds)
        self._status.record_iteration(has_batches=bool(iteration.batches))

    def _record_write(self, commit_seconds: float) -> None:
        self._metrics.commit.succeeded(commit_seconds)
        self._status.record_write()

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
        if path == "/healthz":
            problem = self._status.why_not_alive
        else:
            problem = self._status.why_not_ready or self._snapshots.why_not_ready
        if problem:
            return 503, TEXT, f"{problem}\n".encode()
        return 200, TEXT, b"ok\n"

    def _describe(self) -> DaemonStatus:
        status = self._status
        source = status.source_status
        totals = status.committed.totals
        problem = status.why_not_ready
        warnings = [f"{job.warning} The log has the cause." for job in self._jobs if job.warning]
        warnings += self._stories.warnings
        if source.set_aside:
            count = len(source.set_aside)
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
            next_snapshot_in=self._snapshots.next_in,
            snapshot_running=self._snapshots.is_running,
            snapshot_waits_for=self._snapshots.waits_for,
            stalled_seconds=status.stalled_seconds,
            warnings=tuple(warnings),
        )


@contextlib.contextmanager
def in_background(tasks: list[BackgroundTask], stop: threading.Event) -> Iterator[None]:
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
