"""The daemon's Prometheus metrics. Every series is there from the start, but for a partition's
lag, which appears once the broker has named the partition. No label holds users' text."""

import math
import shutil
import threading
import time
from collections.abc import Iterator

import prometheus_client as prometheus
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from ri_stream.daemon.status import IngestStatus
from ri_stream.delivery.metrics import SnapshotCollector
from ri_stream.sources.records import REASONS

PREFIX = "ri_stream"
FAILURE_CAUSES = ("error", "killed", "timeout")
SHORT_BUCKETS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30)
LONG_BUCKETS = (0.3, 1, 3, 10, 30, 100, 300, 1000, 3000, 10000)


class MetricRegistry(CollectorRegistry):
    """A registry that creates its own metrics."""

    def counter(self, name: str, meaning: str, **labels: tuple[str, ...]) -> Counter:
        """It has at most one label, which is given with its values."""
        counter = Counter(name, meaning, labels, namespace=PREFIX, registry=self)
        for value in next(iter(labels.values()), ()):
            counter.labels(value)
        return counter

    def gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, namespace=PREFIX, registry=self)


class DurationMetrics:
    """The durations of a kind of work, and when it last succeeded."""

    def __init__(self, registry: MetricRegistry, name: str, what: str, buckets: tuple[float, ...]):
        self._durations = Histogram(
            f"{PREFIX}_{name}_duration_seconds",
            f"How long each successful {what} took.",
            buckets=buckets,
            registry=registry,
        )
        self.last_success = registry.gauge(
            f"{name}_last_success_timestamp_seconds", f"The last successful {what}; 0 if none."
        )

    def succeeded(self, seconds: float) -> None:
        self._durations.observe(seconds)
        self.last_success.set_to_current_time()


class JobMetrics(DurationMetrics):
    """Of work that runs on a schedule, in a process of its own."""

    def __init__(self, registry: MetricRegistry, name: str, what: str) -> None:
        super().__init__(registry, name, what, LONG_BUCKETS)
        self.interval = registry.gauge(
            f"{name}_interval_seconds", f"The time from one {what} to the next; 0 if they are off."
        )
        self.running = registry.gauge(f"{name}_running", f"1 while the {what} is running.")
        self.up_to_date = registry.gauge(
            f"{name}_current_timestamp_seconds",
            f"When the {what} was last up to date; at first, the daemon's start.",
        )
        self.up_to_date.set_to_current_time()
        self.failures = registry.counter(
            f"{name}_failures", f"Failures of the {what}.", cause=FAILURE_CAUSES
        )


class Metrics:
    def __init__(self, status: IngestStatus) -> None:
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        registry = MetricRegistry()
        self.registry = registry
        registry.register(IndexCollector(status))
        registry.register(SnapshotCollector(status.store.path))
        prometheus.ProcessCollector(namespace=PREFIX, registry=registry)
        self.commit = DurationMetrics(registry, "commit", "commit", SHORT_BUCKETS)
        self.fold = DurationMetrics(registry, "fold", "fold of the journal", LONG_BUCKETS)
        self.snapshot = JobMetrics(registry, "snapshot", "snapshot")
        self.backup = JobMetrics(registry, "backup", "backup")
        self.full_backup = JobMetrics(registry, "full_backup", "full backup of a shard")
        self.publish_topic = JobMetrics(registry, "publish_topic", "update of --publish-topic")
        self.publish_to = JobMetrics(registry, "publish_to", "update of --publish-to")
        self.published_records = registry.counter(
            "published_records", "Records sent to --publish-topic.", kind=("vector", "tombstone")
        )
        self.publish_documents = JobMetrics(
            registry, "publish_documents", "update of --publish-documents"
        )
        self.published_documents = registry.counter(
            "published_documents",
            "Records sent to --publish-documents.",
            kind=("vector", "tombstone"),
        )
        self.vocabulary = registry.gauge("vocabulary_words", "Distinct words in the index.")
        self.vocabulary.set(math.nan)
        self.score = registry.gauge(
            "evaluation_score", "The newest snapshot's score on a test set.", "name", "kind"
        )
        self.coverage = registry.gauge(
            "evaluation_coverage_ratio", "The share of a test set that it covers.", "name", "kind"
        )
        self.http_restarts = registry.counter("http_restarts", "Restarts of the HTTP process.")

    def render(self) -> bytes:
        return prometheus.generate_latest(self.registry)


class IndexCollector(Collector):
    """What is read at each scrape. These counters live in the index, so a restart keeps them."""

    def __init__(self, status: IngestStatus) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status
        source = status.source_status
        committed = status.committed
        totals = committed.totals
        for name, meaning, count in (
            ("samples", "Samples ever added to the index.", totals.samples_added),
            ("tokens", "Tokens ever added to the index.", totals.tokens_added),
            ("samples_removed", "Documents replaced or deleted.", totals.samples_removed),
            ("samples_expired", "Samples removed by retention.", totals.samples_expired),
            ("tokens_dropped", "Tokens left out for their length.", totals.tokens_dropped),
            ("tombstones_skipped", "Tombstones read without ids.", totals.skipped_tombstones),
            ("records_filtered", "Records that --where left out.", totals.filtered),
            ("records_late", "Records that went to a period before the current.", totals.late),
            ("records_expired", "Records that arrived too old for retention.", totals.expired),
        ):
            yield CounterMetricFamily(f"{PREFIX}_{name}", meaning, count)

        disk = shutil.disk_usage(status.store.path)
        iterated = time.time() - status.stalled_seconds
        oldest, newest = committed.periods or (math.nan, math.nan)
        for name, meaning, value in (
            ("documents", "Documents in the index.", totals.documents),
            ("source_up", "1 while the source can be read.", not status.why_not_ready),
            ("files_set_aside", "Files that are not read for an error.", len(source.set_aside)),
            ("loop_last_turn_timestamp_seconds", "The ingest loop's last iteration.", iterated),
            ("period_oldest_timestamp_seconds", "The start of the oldest period.", oldest / 1000),
            ("period_newest_timestamp_seconds", "The start of the newest period.", newest / 1000),
            ("store_size_bytes", "The size of the index's database.", status.store.size_bytes()),
            ("disk_free_bytes", "Free space on the index's file system.", disk.free),
            ("disk_size_bytes", "The size of the index's file system.", disk.total),
            ("process_threads", "Python threads in the writer.", threading.active_count()),
        ):
            yield GaugeMetricFamily(f"{PREFIX}_{name}", meaning, float(value))

        rejects = CounterMetricFamily(f"{PREFIX}_rejects", "Rejected records.", labels=["reason"])
        for reason, count in (dict.fromkeys(REASONS, 0) | committed.rejected).items():
            rejects.add_metric([reason], count)
        yield rejects

        lag = GaugeMetricFamily(f"{PREFIX}_lag_records", "Unread offsets.")
        # With one topic, `sum without (partition)` must match the daemon's other series.
        has_several_topics = len({topic for topic, _ in source.partition_lag}) > 1
        for (topic, partition), unread in sorted(source.partition_lag.items()):
            labels = {"topic": topic} if has_several_topics else {}
            lag.add_sample(lag.name, {**labels, "partition": str(partition)}, unread)
        yield lag
