"""Follows the newest documents, and raises an alert for each story that they make notable."""

import itertools
import logging

from ri_stream.daemon.alerts.options import AlertOptions
from ri_stream.daemon.alerts.outbox import FRESH_TIME, MAX_ALERTS_AN_HOUR, Outbox
from ri_stream.query.stories.following import Follower
from ri_stream.query.stories.reading import FIRST_PLACE, LAST_PLACE
from ri_stream.query.stories.segments import EachValue, OneSegment, Scope
from ri_stream.store.excerpts import Place
from ri_stream.store.state import State
from ri_stream.store.timeline import clock

log = logging.getLogger(__name__)

# After a start or a backfill, it goes back over at most this many documents.
MAX_BACKLOG_DOCUMENTS = 500_000


class StoryWatcher:
    def __init__(self, follower: Follower, options: AlertOptions) -> None:
        self.raised = 0
        self.held = 0
        self._follower = follower
        self._options = options
        self._scopes: list[Scope] = [OneSegment(), *map(EachValue, options.fields)]
        self._first = FIRST_PLACE  # nothing before this is followed
        self._samples = 0

    def step(self) -> None:
        with self._follower.store.read() as state:
            now = state.now
            start = self._start(state)
        for scope in self._scopes:
            self._follower.follow(scope, start, LAST_PLACE)
        if self._options:
            self._raise_alerts(now)

    def _start(self, state: State) -> Place:
        fresh = (state.now - FRESH_TIME, "")
        arrived = state.totals.samples_added - self._samples
        self._samples = state.totals.samples_added
        if arrived > MAX_BACKLOG_DOCUMENTS:
            places = itertools.takewhile(fresh.__le__, state.ids_by_time(reverse=True))
            self._first = next(itertools.islice(places, MAX_BACKLOG_DOCUMENTS, None), FIRST_PLACE)
        return max(fresh, self._first)

    def _raise_alerts(self, now: int) -> None:
        options = self._options
        with self._follower.current() as (_, record):
            outbox = Outbox(record.connection)
            raised, held = outbox.raise_alerts(now, clock(), options.fields, options.kinds)
            expired = outbox.expire(clock())
        if held and not self.held:
            log.warning(
                "The limit of %d alerts an hour is reached. Further ones wait.", MAX_ALERTS_AN_HOUR
            )
        if expired:
            log.error("%d alerts could not be delivered for a week, and are dropped.", expired)
        self.raised += raised
        self.held = held
