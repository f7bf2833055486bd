"""Reads a source up to its present end, with the work shared out among a cluster's workers."""

import contextlib
import dataclasses
import functools
import logging
import threading

from ri_stream.backfill.cluster import ClusterError, DaskCluster, Interrupted, connected
from ri_stream.backfill.file_tasks import FileTasks
from ri_stream.backfill.options import WorkerOptions
from ri_stream.backfill.rounds import Rounds
from ri_stream.backfill.scratch import Scratch, scratch_of
from ri_stream.backfill.tasks import Mapper
from ri_stream.errors import RiStreamError
from ri_stream.progress import Progress
from ri_stream.sources.files.finding import is_pipe
from ri_stream.sources.plan import SourcePlan
from ri_stream.sources.protocol import Source
from ri_stream.store.bulk.model import ScratchSpan
from ri_stream.store.model import Batch
from ri_stream.store.writer import Writer

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5


def backfill(
    plan: SourcePlan,
    options: WorkerOptions,
    writer: Writer,
    progress: Progress,
    stop: threading.Event,
) -> bool:
    """Returns whether it has reached the source's end. A stop abandons the round in progress."""
    if any(map(is_pipe, plan.paths)):
        log.warning("A pipe cannot be shared out, so this process reads it alone.")
    store = writer.store
    scratch = scratch_of(store.path, store.uuid, options.scratch)
    scratch.begin()
    try:
        progress("Connecting to the workers", 0, None)
        job = Backfill(writer, scratch, progress, stop)
        with connected(options, job.check_stop) as cluster:
            if options.scheduler:
                _require_shared(cluster, scratch)
            job.run(cluster, plan)
    except Interrupted:
        return False
    finally:
        _clear(scratch)
    return True


class Backfill:
    def __init__(
        self, writer: Writer, scratch: Scratch, progress: Progress, stop: threading.Event
    ) -> None:
        self._writer = writer
        self._scratch = scratch
        self._progress = progress
        self._stop = stop
        self._has_failed = False

    def check_stop(self) -> None:
        if self._stop.is_set() or self._has_failed:
            raise Interrupted

    def run(self, cluster: DaskCluster, plan: SourcePlan) -> None:
        store = self._writer.store
        with store.read() as state:
            mapper = Mapper(store.settings, state.keeps_text, self._scratch)
        if plan.paths:
            pieces = FileTasks(cluster, mapper, "skip" if plan.skip_bad_records else "stop")
            self._drain(cluster, plan.open(store, follow=False, pieces=pieces))
            return

        from ri_stream.backfill.kafka_tasks import KafkaTasks
        from ri_stream.sources.kafka.source import KafkaSource

        subscription = plan.kafka.subscription(
            plan.read,
            follow=False,
            skip_bad=plan.skip_bad_records,
            change=plan.change_source_options,
        )
        checked = KafkaSource(dataclasses.replace(subscription, checks_only=True), store)
        self._drain(cluster, checked)
        tasks = KafkaTasks(cluster, mapper, subscription, checked.assigned, self.check_stop)
        self._drain(cluster, tasks)
        # It checks the logs again, and reads what the workers have left, or says why it cannot.
        self._drain(cluster, KafkaSource(subscription, store))

    def _drain(self, cluster: DaskCluster, source: Source) -> None:
        rounds = Rounds(cluster, self._writer, self._scratch, self._progress, source.committed)
        with contextlib.closing(source):
            try:
                while not source.exhausted:
                    self.check_stop()
                    rounds.add(_poll(source, rounds))
                    self._progress("Reading", source.status.done, source.status.total)
                rounds.commit()
            except BaseException:
                self._has_failed = True  # The source's thread must not go on waiting for a task.
                raise


def _poll(source: Source, rounds: Rounds) -> list[Batch]:
    try:
        return source.poll(POLL_SECONDS)
    except ClusterError:
        raise
    except (RiStreamError, OSError):
        rounds.commit()  # All that came before a bad record counts.
        raise


def _require_shared(cluster: DaskCluster, scratch: Scratch) -> None:
    """So that a mistake is named before any work is done."""
    probe = ScratchSpan(scratch.write(b"?"), 0, 1)
    cluster.submit("probe", functools.partial(_probe, scratch, probe)).wait()


def _probe(scratch: Scratch, probe: ScratchSpan) -> None:
    try:
        scratch.write(scratch.read(probe))
    except RiStreamError as error:
        raise ClusterError("A worker cannot use the scratch space.", str(error)) from None


def _clear(scratch: Scratch) -> None:
    try:
        scratch.clear()
    except (RiStreamError, OSError) as error:
        log.warning("The scratch space was not cleared, which the next run does. %s", error)
