"""What the ingest loop has done lately. The loop writes it, and so do direct writes."""

import logging
import threading
import time
from collections import deque
from typing import NamedTuple

from ri_stream.sources.protocol import Source, SourceStatus
from ri_stream.store.model import Totals
from ri_stream.store.store import Store

log = logging.getLogger(__name__)

# A commit may wait for the compaction of a large index, and a restart would only begin that again.
STALL_SECONDS = 300
RATE_SECONDS = 10
LOG_SECONDS = 60


class Committed(NamedTuple):
    """A summary of one committed state. Reading it costs the same for an index of any size."""

    revision: str
    totals: Totals
    rejected: dict[str, int]
    periods: tuple[int, int] | None  # the starts of the oldest and the newest

    @classmethod
    def of(cls, store: Store) -> "Committed":
        with store.read() as state:
            return cls(state.revision, state.totals, state.rejected(), state.period_range())


class IngestStatus:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.source: Source | None = None
        self.committed = Committed.of(store)
        self.commits = 0
        self.has_ended = False  # a finite source has been read and committed to its end
        self.was_empty = False  # at some moment the index held no text, and none was waiting
        self.samples_per_second = 0.0
        self.tokens_per_second = 0.0
        now = time.monotonic()
        self.iterated_at = now
        self.changed_at = now
        self._logged_at = now
        self._logged = self.committed
        self._has_started = False
        self._refreshing = threading.Lock()
        self._recent = deque([(self.iterated_at, self.committed.totals)])

    def record_iteration(self, *, has_batches: bool) -> None:
        now = time.monotonic()
        # Retention can change the index without a batch.
        self._refresh(has_batches)
        self.iterated_at = now
        self._has_started = True
        if self.is_caught_up and not self.committed.totals.tokens:
            self.was_empty = True
        self._measure_rates(now)
        if now - self._logged_at >= LOG_SECONDS:
            self._log_progress(now)

    def record_write(self) -> None:
        # The source's end no longer means that no more text will come.
        self.has_ended = False
        self._refresh(has_batches=False)

    @property
    def source_status(self) -> SourceStatus:
        return self.source.status if self.source else SourceStatus()

    @property
    def stalled_seconds(self) -> float:
        return time.monotonic() - self.iterated_at

    @property
    def why_not_alive(self) -> str:
        seconds = self.stalled_seconds
        return f"Ingest has been stuck for {seconds:.0f} s." if seconds > STALL_SECONDS else ""

    @property
    def why_not_ready(self) -> str:
        if self.source_status.problem:
            return self.source_status.problem
        return self.why_not_alive if self._has_started else "Starting."

    @property
    def is_caught_up(self) -> bool:
        return not self.why_not_ready and not any(self.source_status.partition_lag.values())

    def _refresh(self, has_batches: bool) -> None:
        with self._refreshing:
            before = self.committed
            self.committed = Committed.of(self.store)
            has_changed = self.committed.revision != before.revision
            if has_changed:
                self.changed_at = time.monotonic()
            if has_batches or has_changed:
                self.commits += 1

    def _measure_rates(self, now: float) -> None:
        totals = self.committed.totals
        self._recent.append((now, totals))
        while now - self._recent[1][0] > RATE_SECONDS:
            self._recent.popleft()
        then, earlier = self._recent[0]
        seconds = max(now - then, 1)
        self.samples_per_second = (totals.samples_added - earlier.samples_added) / seconds
        self.tokens_per_second = (totals.tokens_added - earlier.tokens_added) / seconds

    def _log_progress(self, now: float) -> None:
        if self.committed != self._logged:
            totals = self.committed.totals
            lag = self.source_status.partition_lag
            log.info(
                "The index holds %s samples and %s tokens; %s records were rejected%s",
                f"{totals.samples:,}",
                f"{totals.tokens:,}",
                f"{sum(self.committed.rejected.values()):,}",
                f"; the lag is {sum(lag.values()):,} records" if lag else "",
            )
        self._logged = self.committed
        self._logged_at = now
