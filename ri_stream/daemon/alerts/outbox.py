"""Decides which stories get an alert, and holds each alert until it is delivered."""

import sqlite3
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ri_stream.query.stories.segments import WHOLE_STREAM, only_field, segment_key, segment_of
from ri_stream.store.periods import DAY, HOUR

# A story is news for this long after it became notable, by the documents' own times.
FRESH_TIME = 2 * DAY
# By the clock: so many for the whole stream, and as many for all segments together.
MAX_ALERTS_AN_HOUR = 60
MAX_WAIT = 7 * DAY


class RaisedAlerts(NamedTuple):
    raised: int
    held: int  # those that wait because of the hourly limit


class Outbox:
    """It is valid within one transaction of the stories' database."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def raise_alerts(
        self, now: int, clock: int, fields: Collection[str], destinations: Sequence[str]
    ) -> RaisedAlerts:
        """`now` is the index's time. A story is marked in the transaction that queues its alert."""
        whole_stream = segment_key(WHOLE_STREAM)
        of_stream = []
        of_segments = []
        query = (
            "SELECT id, segment FROM stories WHERE alerted_at IS NULL AND notable_at >= ?"
            " ORDER BY notable_at"
        )
        for story, segment in self._execute(query, (now - FRESH_TIME,)).fetchall():
            if segment == whole_stream:
                of_stream.append(story)
            elif only_field(segment_of(segment)) in fields:
                of_segments.append(story)

        query = (
            "SELECT count(*) FROM stories WHERE alerted_at BETWEEN ? AND ? AND (segment = ?) = ?"
        )
        raised = 0
        for stories, is_whole in ((of_stream, True), (of_segments, False)):
            (used,) = self._execute(query, (clock - HOUR, clock, whole_stream, is_whole)).fetchone()
            for story in self._strongest(stories, max(MAX_ALERTS_AN_HOUR - used, 0)):
                self._queue(story, clock, destinations)
                raised += 1
        return RaisedAlerts(raised, held=len(of_stream) + len(of_segments) - raised)

    def expire(self, clock: int) -> int:
        """Gives up on the alerts that have waited too long, and returns how many."""
        return self._execute("DELETE FROM outbox WHERE raised_at < ?", (clock - MAX_WAIT,)).rowcount

    def next(self, destination: str) -> str | None:
        """The oldest. One that has failed waits for the others, so that it cannot block them."""
        query = "SELECT story FROM outbox WHERE destination = ? ORDER BY attempts, rowid LIMIT 1"
        row = self._execute(query, (destination,)).fetchone()
        return str(row[0]) if row else None

    def waiting(self, destination: str) -> tuple[int, int | None]:
        """How many alerts wait, and when the oldest was raised."""
        query = "SELECT count(*), min(raised_at) FROM outbox WHERE destination = ?"
        count, oldest = self._execute(query, (destination,)).fetchone()
        return count, oldest

    def note_failure(self, story: str, destination: str) -> None:
        query = "UPDATE outbox SET attempts = attempts + 1 WHERE story = ? AND destination = ?"
        self._execute(query, (story, destination))

    def remove(self, story: str, destination: str) -> None:
        query = "DELETE FROM outbox WHERE story = ? AND destination = ?"
        self._execute(query, (story, destination))

    def _strongest(self, stories: list[str], count: int) -> list[str]:
        if len(stories) <= count or not count:
            return stories[:count]
        query = "SELECT max(score) FROM members WHERE story = ?"
        scores = {story: self._execute(query, (story,)).fetchone()[0] for story in stories}
        return sorted(stories, key=lambda story: -scores[story])[:count]

    def _queue(self, story: str, clock: int, destinations: Sequence[str]) -> None:
        self._execute("UPDATE stories SET alerted_at = ? WHERE id = ?", (clock, story))
        query = "INSERT OR IGNORE INTO outbox (story, destination, raised_at) VALUES (?, ?, ?)"
        for destination in destinations:
            self._execute(query, (story, destination, clock))
