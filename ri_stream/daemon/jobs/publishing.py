"""When the daemon publishes. Each destination has a job, so that an outage holds up no other."""

from dataclasses import dataclass, field
from pathlib import Path

from ri_stream.daemon.jobs.job import REMOTE_VERIFY_SECONDS, Job
from ri_stream.daemon.jobs.snapshots import SnapshotJob
from ri_stream.daemon.metrics import Metrics
from ri_stream.delivery.delivery import Delivery
from ri_stream.delivery.published import Published
from ri_stream.errors import DeliveryError


@dataclass(frozen=True)
class PublishTask:
    index: Path
    delivery: Delivery
    snapshot: str | None  # None removes all that was published


@dataclass(frozen=True)
class PublishResult:
    sent: Published = field(default_factory=Published)
    refusal: str = ""  # why the destination is not this index's


class PublishJob(Job[PublishResult]):
    module = "ri_stream.daemon.jobs.publish"
    result_type = PublishResult
    verify_every = REMOTE_VERIFY_SECONDS

    def __init__(
        self, index: Path, delivery: Delivery, snapshots: SnapshotJob, metrics: Metrics
    ) -> None:
        own = metrics.publish_topic if delivery.topic else metrics.publish_to
        super().__init__(snapshots.every, snapshots.timeout, own)
        self.name = "--publish-topic" if delivery.topic else "--publish-to"
        self._index = index
        self._delivery = delivery
        self._snapshots = snapshots
        self._records = metrics.published_records
        self._tried: PublishTask | None = None

    def _wanted(self) -> PublishTask | None:
        """None until a snapshot is known to be valid. A young index must not empty the topic."""
        latest = self._snapshots.latest
        if not latest or not (latest.name or latest.is_withdrawn):
            return self._tried
        return PublishTask(self._index, self._delivery, latest.name)

    def is_early(self) -> bool:
        return self._wanted() != self._tried

    def input(self) -> PublishTask | None:
        self._tried = self._wanted()
        return self._tried

    def task(self, *, only_repair: bool) -> PublishTask | None:
        return self._tried

    def finish(self, result: PublishResult, seconds: float) -> None:
        if result.refusal:
            raise DeliveryError(result.refusal)  # it stops the daemon, since no retry can help
        self._records.labels("vector").inc(result.sent.vectors)
        self._records.labels("tombstone").inc(result.sent.tombstones)
        if self._tried != self.done:
            self.metrics.succeeded(seconds)
