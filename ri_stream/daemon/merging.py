"""`run --merge-from`: an ordinary daemon whose source is the shards' backups."""

import dataclasses
import logging
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from ri_stream.daemon.daemon import Daemon
from ri_stream.daemon.first_shard import FirstShardWait
from ri_stream.daemon.metrics import PREFIX
from ri_stream.daemon.options import DaemonOptions
from ri_stream.daemon.startup_log import log_start
from ri_stream.delivery.location import Location
from ri_stream.errors import UsageError
from ri_stream.http.options import HttpOptions
from ri_stream.http.writer_status import DaemonStatus
from ri_stream.index.index import Index
from ri_stream.merger.fleet import Fleet
from ri_stream.merger.follower import ShardFollower
from ri_stream.merger.report import PROBLEMS
from ri_stream.sources.plan import SourcePlan
from ri_stream.sources.protocol import Source
from ri_stream.store.policy import StorageOptions
from ri_stream.store.store import Store, is_index
from ri_stream.store.writer import Writer
from ri_stream.sums.settings import Settings
from ri_stream.writes.model import Refusal

log = logging.getLogger(__name__)

MERGER_REFUSAL = Refusal(
    "This daemon is a merger, which holds only what its shards hold, and takes no writes.",
    "Send the documents to the shards' Kafka topic.",
)


def run_merger(
    path: Path,
    location: Location,
    given: Mapping[str, Any],
    storage: StorageOptions,
    options: DaemonOptions,
    http: HttpOptions,
    stop: threading.Event,
) -> None:
    """Follows the shards until `stop` is set. Settings that are `given` must be theirs."""
    log_start(path, f"the shards that back up to {location}")
    if storage != StorageOptions():
        log.warning("A merger keeps what its shards keep. Give --retention or --keep-text to them.")
    fleet = Fleet(location)
    with http.bind() as listener:
        if is_index(path):
            _require_no_shard(path)
            index = Index(path, **given)
        else:
            settings = FirstShardWait(path, fleet).run(http, listener, stop)
            if settings is None:
                return
            if differences := Settings(**settings).differences(given):
                raise UsageError(
                    f"The shards have other settings: {differences}.",
                    "Leave them out, since a merger takes the shards' own.",
                )
            index = Index(path, **settings)
        with index.writer(daemon=True) as writer:
            MergerDaemon(writer, fleet, options).run(http, listener, stop)
    log.info("Stopped. All that was read is committed")


def _require_no_shard(path: Path) -> None:
    with Store(path) as store, store.read() as state:
        if state.shard:
            raise UsageError(
                f"{path} is the index of shard {state.shard}.",
                "Give the merger a directory of its own with --index.",
            )


class MergerDaemon(Daemon):
    def __init__(self, writer: Writer, fleet: Fleet, options: DaemonOptions) -> None:
        super().__init__(writer, SourcePlan(is_empty=True), options)
        self._refusal = MERGER_REFUSAL
        self._follower = ShardFollower(writer, fleet, self._record_write, self._record_progress)
        self._metrics.registry.register(ShardCollector(self._follower))

    def _open_source(self) -> Source:
        return self._follower

    def _record_progress(self, stage: str, done: float, total: float | None) -> None:
        """A resync's one transaction may take longer than the liveness probe allows."""
        self._status.iterated_at = time.monotonic()

    def _describe(self) -> DaemonStatus:
        status = super()._describe()
        reports = self._follower.reports
        problems = [sentence for report in reports for sentence in report.problems.values()]
        return dataclasses.replace(status, shards=reports, warnings=(*problems, *status.warnings))


class ShardCollector(Collector):
    def __init__(self, follower: ShardFollower) -> None:
        self._follower = follower

    def collect(self) -> Iterator[Metric]:
        problems = GaugeMetricFamily(
            f"{PREFIX}_shard_problem",
            "1 while a shard of this merger has the problem.",
            labels=["shard", "problem"],
        )
        heartbeats = GaugeMetricFamily(
            f"{PREFIX}_shard_heartbeat_timestamp_seconds",
            "When a shard of this merger last wrote; 0 if it never has.",
            labels=["shard"],
        )
        for report in self._follower.reports:
            heartbeats.add_metric([report.shard], report.last_heartbeat or 0)
            for problem in PROBLEMS:
                problems.add_metric([report.shard, problem], problem in report.problems)
        yield problems
        yield heartbeats
        meaning = "Times that the merger has merged all the backups anew."
        yield CounterMetricFamily(f"{PREFIX}_resyncs", meaning, self._follower.resyncs)
