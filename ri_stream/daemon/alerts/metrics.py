"""The metrics of stories and alerts."""

from ri_stream.daemon.alerts.options import DESTINATION_KINDS
from ri_stream.daemon.alerts.sender import SenderStatus
from ri_stream.daemon.alerts.task import StoriesReport
from ri_stream.daemon.metrics import MetricRegistry


class AlertMetrics:
    def __init__(self, registry: MetricRegistry) -> None:
        self.restarts = registry.counter("stories_restarts", "Restarts of the stories process.")
        self._followed_at = registry.gauge(
            "stories_current_timestamp_seconds", "When stories were last up to date; 0 if never."
        )
        self._raised = registry.counter("alerts_raised", "New stories that got an alert.")
        self._held = registry.gauge("alerts_held", "New stories that wait for the hourly limit.")
        self._delivered = registry.counter(
            "alerts_delivered", "Alerts that were delivered.", destination=DESTINATION_KINDS
        )
        self._failures = registry.counter(
            "alert_failures", "Failed attempts to deliver one.", destination=DESTINATION_KINDS
        )
        self._waiting = registry.gauge(
            "alerts_waiting", "Alerts that are yet to be delivered.", "destination"
        )
        self._oldest = registry.gauge(
            "alerts_oldest_waiting_timestamp_seconds",
            "When the oldest waiting alert was raised; 0 if none waits.",
            "destination",
        )
        for kind in DESTINATION_KINDS:
            self._waiting.labels(kind)
            self._oldest.labels(kind)

    def update(self, before: StoriesReport, after: StoriesReport) -> None:
        """Both reports are of one process."""
        if after.followed_at:
            self._followed_at.set(after.followed_at)
        self._raised.inc(after.raised - before.raised)
        self._held.set(after.held)
        for kind, status in after.senders.items():
            earlier = before.senders.get(kind, SenderStatus())
            self._delivered.labels(kind).inc(status.delivered - earlier.delivered)
            self._failures.labels(kind).inc(status.failures - earlier.failures)
            self._waiting.labels(kind).set(status.waiting)
            self._oldest.labels(kind).set((status.oldest or 0) / 1000)
