"""When the daemon takes a snapshot, and what it does with the result."""

import contextlib
import math
import time
from dataclasses import dataclass
from pathlib import Path

from ri_stream.daemon.jobs.job import Job, fingerprint
from ri_stream.daemon.metrics import Metrics
from ri_stream.daemon.options import DaemonOptions
from ri_stream.daemon.status import IngestStatus
from ri_stream.errors import SnapshotError
from ri_stream.snapshot.format.files import read_info
from ri_stream.snapshot.format.names import taken_at
from ri_stream.snapshot.lineage import expected_options, remember_options
from ri_stream.snapshot.store import SnapshotStore

# An early snapshot waits for a pause in the text, but not for ever.
PAUSE_SECONDS = 2
MAX_WAIT_SECONDS = 30


@dataclass(frozen=True)
class SnapshotTask:
    index: Path
    options: DaemonOptions
    only_repair: bool
    expected: str | None  # the newest snapshot that the daemon knows of


@dataclass(frozen=True)
class SnapshotResult:
    name: str | None  # of the newest, which is valid. None if the index has too little text
    fingerprint: int
    is_new: bool = False
    is_current: bool = True
    is_withdrawn: bool = False  # there is no snapshot because the text was deleted


def snapshot_fingerprint(snapshot: Path | None) -> int:
    return fingerprint(snapshot.glob("*") if snapshot else ())


class SnapshotJob(Job[SnapshotResult]):
    name = "snapshot"
    module = "ri_stream.daemon.jobs.take_snapshot"
    result_type = SnapshotResult

    def __init__(
        self, every: float, options: DaemonOptions, status: IngestStatus, metrics: Metrics
    ) -> None:
        super().__init__(every, options.snapshot_timeout, metrics.snapshot)
        self._options = options
        self._status = status
        self._all_metrics = metrics
        self._snapshots = SnapshotStore(status.store.path)
        self.snapshot_options = expected_options(status.store.path, options.snapshot)
        self.latest: SnapshotResult | None = None
        # The state that the last snapshot was tried on.
        self._tried = status.committed._replace(revision="")
        self._tried_tokens = 0
        self._task_revision = ""
        self._resized_at = math.inf  # when the index was first seen to have doubled or halved
        self._show_scores(None)
        if every:
            self._remember_options()
            self._resume()

    def _remember_options(self) -> None:
        """So that a snapshot by hand is made alike, even before the daemon's first.

        A new index may still have to take the ranks of the space that is published.
        """
        if self._snapshots.names() or not self._options.delivery.location:
            remember_options(self._snapshots.index, self.snapshot_options)

    def _resume(self) -> None:
        """Continues the schedule of the daemon before, so that restarts delay nothing."""
        totals = self._status.committed.totals
        newest = self._snapshots.newest()
        if newest is None:
            self.expected_output = self.output()
            if totals.samples < totals.samples_added:
                self.due = time.monotonic()  # a withdrawal may be waiting to be published
            return
        taken = taken_at(newest.name).timestamp()
        self.metrics.last_success.set(taken)
        self._show_scores(newest.name)
        with contextlib.suppress(SnapshotError):  # the first run replaces a damaged one
            manifest = read_info(newest)
            age = time.time() - taken
            if totals.tokens < manifest.tokens / 2:
                self.due = time.monotonic()  # the text was deleted while no daemon ran
            elif 0 <= age < self.every and manifest.options == self.snapshot_options:
                self.due -= age
                self._tried_tokens = manifest.tokens

    def is_early(self) -> bool:
        """When the source has ended, old periods have expired, or the index has doubled or halved.

        So a young index is not left with the vectors of its first minute.
        """
        status = self._status
        committed = status.committed
        if committed.revision == self._tried.revision:
            return False
        if status.has_ended:
            return True
        now = time.monotonic()
        totals = committed.totals
        has_paused = status.is_caught_up and now - status.changed_at > PAUSE_SECONDS
        is_like_before = self._tried_tokens / 2 <= totals.tokens <= 2 * self._tried_tokens
        if self._has_too_little_text or not is_like_before:
            self._resized_at = min(self._resized_at, now)
            return has_paused or now - self._resized_at > MAX_WAIT_SECONDS
        self._resized_at = math.inf
        return has_paused and totals.samples_expired > self._tried.totals.samples_expired

    @property
    def _has_too_little_text(self) -> bool:
        return self.latest is not None and self.latest.name is None

    @property
    def why_not_ready(self) -> str:
        """A daemon that starts with text, as after a restore, waits for its first snapshot.

        One that has had too little text for any stays ready, since it must be sent more.
        """
        if not self.every or self.latest or self._status.was_empty or self._snapshots.newest():
            return ""
        return "There is no snapshot yet, so queries cannot be answered."

    @property
    def next_in(self) -> float | None:
        """Seconds until the next is due, at the latest. 0 is as soon as there is text."""
        if not self.every:
            return None
        if not self._tried_tokens:
            return 0
        return max(min(self.due, self._resized_at + MAX_WAIT_SECONDS) - time.monotonic(), 0)

    @property
    def waits_for(self) -> str | None:
        """What must happen before the next snapshot, if it is more than that time passes."""
        if not self.every or self.is_running:
            return None
        if self._resized_at < math.inf:
            return "a pause in the text"
        if not self._status.committed.totals.tokens:
            return "text"
        if self.warning or self._status.committed.revision != self.done or not self.latest:
            return None
        if self.latest.name:
            return "new text"
        return f"more text: no word has been seen {self.snapshot_options.min_count} times"

    def input(self) -> str:
        self._tried = self._status.committed
        self._tried_tokens = self._tried.totals.tokens
        self._resized_at = math.inf
        return self._tried.revision

    def output(self) -> int:
        return snapshot_fingerprint(self._snapshots.newest())

    def task(self, *, only_repair: bool) -> SnapshotTask:
        self._task_revision = self._status.committed.revision
        expected = self.latest.name if self.latest else None
        return SnapshotTask(self._snapshots.index, self._options, only_repair, expected)

    def finish(self, result: SnapshotResult, seconds: float) -> None:
        self.latest = result
        self.expected_output = result.fingerprint
        self.done = self._task_revision if result.is_current else None
        self._show_scores(result.name)
        if result.is_new:
            self.metrics.succeeded(seconds)

    def clean_up(self) -> None:
        self._snapshots.clear_scratch()
        self._snapshots.prune(self._options.delivery.keep_snapshots)

    def _show_scores(self, snapshot: str | None) -> None:
        scores = self._snapshots.load_scores(snapshot) if snapshot else []
        by_name = {score["name"]: score for score in scores}
        for name, kind in self._options.evaluation_kinds.items():
            value = math.nan
            coverage = math.nan
            score = by_name.get(name)
            if score:
                value = math.nan if score["score"] is None else score["score"]
                coverage = score["covered"] / score["total"]
            self._all_metrics.score.labels(name, kind).set(value)
            self._all_metrics.coverage.labels(name, kind).set(coverage)
