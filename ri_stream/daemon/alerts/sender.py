"""Delivers the outbox to one destination, at least once for each alert."""

import logging
import threading
from dataclasses import dataclass, replace

from ri_stream.daemon.alerts.outbox import Outbox
from ri_stream.delivery.alerts.message import Alert, AlertDestination, RetryLater, alert_of
from ri_stream.errors import DeliveryError
from ri_stream.query.stories.following import Follower
from ri_stream.query.stories.queries import whole_story
from ri_stream.query.stories.segments import segment_of

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.2
FIRST_RETRY_SECONDS = 0.5
MAX_RETRY_SECONDS = 10.0


@dataclass(frozen=True)
class SenderStatus:
    delivered: int = 0
    failures: int = 0
    waiting: int = 0
    oldest: int | None = None  # when the oldest waiting alert was raised
    problem: str = ""  # why the last attempt failed


class AlertSender:
    def __init__(self, follower: Follower, destination: AlertDestination) -> None:
        self.kind = destination.kind
        self.status = SenderStatus()
        self.has_work = threading.Event()
        self.has_work.set()
        self._follower = follower
        self._destination = destination
        self._retry_seconds = FIRST_RETRY_SECONDS

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            if self.has_work.wait(IDLE_SECONDS):
                self.has_work.clear()
                stop.wait(self.send_next())

    def send_next(self) -> float:
        """Tries one alert, if there is any. Returns how many seconds to wait before the next."""
        alert = self._next_alert()
        if alert is None:
            return 0
        try:
            self._destination.send(alert)
        except DeliveryError as error:
            return self._failed(alert["id"], error)
        # A kill before this transaction ends sends the alert again.
        with self._follower.database.transaction() as connection:
            Outbox(connection).remove(alert["id"], self.kind)
        log.info("Sent the alert %s to the %s", alert["id"], self.kind)
        self._retry_seconds = FIRST_RETRY_SECONDS
        self.status = replace(self.status, delivered=self.status.delivered + 1)
        return 0

    def _next_alert(self) -> Alert | None:
        """It is written only now, so that it holds nothing of a document deleted meanwhile."""
        with self._follower.current() as (state, record):
            outbox = Outbox(record.connection)
            story = outbox.next(self.kind)
            waiting, oldest = outbox.waiting(self.kind)
            problem = self.status.problem if waiting else ""
            self.status = replace(self.status, waiting=waiting, oldest=oldest, problem=problem)
            if story is None:
                return None
            self.has_work.set()
            found = record.find(story)
            if found is None:
                outbox.remove(story, self.kind)
                return None
            current_id, segment = found
            return alert_of(story, whole_story(state, record, current_id), segment_of(segment))

    def _failed(self, story: str, error: DeliveryError) -> float:
        with self._follower.database.transaction() as connection:
            Outbox(connection).note_failure(story, self.kind)
        if str(error) != self.status.problem:
            log.error("%s The alerts for the %s wait, and are tried again.", error, self.kind)
        self.status = replace(self.status, failures=self.status.failures + 1, problem=str(error))
        seconds = self._retry_seconds
        self._retry_seconds = min(2 * seconds, MAX_RETRY_SECONDS)
        return max(seconds, error.seconds) if isinstance(error, RetryLater) else seconds
