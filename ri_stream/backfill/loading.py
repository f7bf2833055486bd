"""Reads a source up to its present end, with the work shared out among a cluster's workers."""

import contextlib
import dataclasses
import functools
import logging
import threading

from ri_stream.backfill.cluster import ClusterError, DaskCluster, Interrupted, connected
from ri_stream.backfill.file_tasks import FileTasks
from ri_stream.backfill.joining import Joiner
from ri_stream.backfill.options import WorkerOptions
from ri_stream.backfill.rounds import Rounds
from ri_stream.backfill.scratch import Scratch, scratch_of
from ri_stream.backfill.tasks import Mapper
from ri_stream.errors import RiStreamError
from ri_stream.progress import Progress
from ri_stream.sources.files.finding import is_pipe
from ri_stream.sources.files.reader import OnBad
from ri_stream.sources.plan import SourcePlan
from ri_stream.sources.protocol import Source
from ri_stream.store.bulk.sorted_files import ScratchSpan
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
        stopping = Stopping(stop)
        with connected(options, stopping.check) as cluster:
            if options.scheduler:
                _require_shared(cluster, scratch)
            Backfill(cluster, writer, scratch, progress, stopping).run(plan)
    except Interrupted:
        return False
    finally:
        _clear(scratch)
    return True


@dataclasses.dataclass
class Stopping:
    """Ends every wait for the cluster, in any thread."""

    stop: threading.Event
    has_failed: bool = False

    def check(self) -> None:
        if self.stop.is_set() or self.has_failed:
            raise Interrupted


class Backfill:
    def __init__(
        self,
        cluster: DaskCluster,
        writer: Writer,
        scratch: Scratch,
        progress: Progress,
        stopping: Stopping,
    ) -> None:
        self._cluster = cluster
        self._writer = writer
        self._progress = progress
        self._stopping = stopping
        with writer.store.read() as state:
            self._mapper = Mapper(state.settings, state.keeps_text, scratch)
        self._joiner = Joiner(cluster, writer, scratch, progress)

    def run(self, plan: SourcePlan) -> None:
        if plan.paths:
            on_bad: OnBad = "skip" if plan.skip_bad_records else "stop"
            pieces = FileTasks(self._cluster, self._mapper, on_bad)
            self._drain(plan.open(self._writer.store, follow=False, pieces=pieces))
        else:
            self._read_kafka(plan)
        self._joiner.finish()

    def _read_kafka(self, plan: SourcePlan) -> None:
        from ri_stream.backfill.kafka_tasks import KafkaTasks
        from ri_stream.sources.kafka.source import KafkaSource

        store = self._writer.store
        subscription = plan.kafka.subscription(
            plan.read,
            follow=False,
            skip_bad=plan.skip_bad_records,
            change=plan.change_source_options,
        )
        checked = KafkaSource(dataclasses.replace(subscription, checks_only=True), store)
        self._drain(checked)
        partitions = checked.assigned
        check = self._stopping.check
        self._drain(KafkaTasks(self._cluster, self._mapper, subscription, partitions, check))
        # It checks the logs again, and reads what the workers have left, or says why it cannot.
        self._drain(KafkaSource(subscription, store))

    def _drain(self, source: Source) -> None:
        rounds = Rounds(self._cluster, self._mapper, self._writer, self._joiner, source.committed)
        with contextlib.closing(source):
            try:
                while not source.exhausted:
                    self._stopping.check()
                    rounds.add(_poll(source, rounds))
                    self._progress("Reading", source.status.done, source.status.total)
                rounds.commit()
            except BaseException:
                # The source's thread must not go on waiting for a task.
                self._stopping.has_failed = True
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
    probe = ScratchSpan(scratch.write([b"?"]), 0, 1)
    cluster.submit("probe", functools.partial(_probe, scratch, probe)).wait()


def _probe(scratch: Scratch, probe: ScratchSpan) -> None:
    try:
        scratch.write([scratch.read(probe)])
    except RiStreamError as error:
        raise ClusterError("A worker cannot use the scratch space.", str(error)) from None


def _clear(scratch: Scratch) -> None:
    try:
        scratch.clear()
    except (RiStreamError, OSError) as error:
        log.warning("The scratch space was not cleared, which the next run does. %s", error)
