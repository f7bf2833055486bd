"""The merger's source. It commits what the shards hand over, so its polls return no batches."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from ri_stream.delivery.handover.increments import (
    DamagedIncrement,
    ReplayStep,
    path_to,
    reachable,
)
from ri_stream.errors import DeliveryError
from ri_stream.merger import report
from ri_stream.merger.fleet import Fleet
from ri_stream.merger.report import ShardReport
from ri_stream.merger.resync import Resync, lacking
from ri_stream.progress import Progress, silent
from ri_stream.sources.protocol import SourceStatus
from ri_stream.store import followed, ledger, replay
from ri_stream.store.ids import Shard, StreamId
from ri_stream.store.model import Batch
from ri_stream.store.replay import NotContiguous
from ri_stream.store.writer import Writer
from ri_stream.sums.settings import Settings

log = logging.getLogger(__name__)

# A poll sleeps no longer than this, so that the daemon can stop.
MAX_SLEEP_SECONDS = 0.25


class ShardFollower:
    exhausted = False

    def __init__(
        self,
        writer: Writer,
        fleet: Fleet,
        on_commit: Callable[[float], None] = lambda seconds: None,
        progress: Progress = silent,
    ) -> None:
        """`on_commit` gets each commit's seconds, and `progress` is called during a long one."""
        # Other threads read these, so each is replaced whole.
        self.status = SourceStatus("Looking for the shards.")
        self.reports: Sequence[ShardReport] = ()
        self.resyncs = 0
        self._writer = writer
        self._fleet = fleet
        self._on_commit = on_commit
        self._resync = Resync(writer, fleet.location, progress)
        self._look_at = 0.0
        self._problem = ""
        self._shards: list[Shard] = []  # those that should be followed
        self._unplanned: set[Shard] = set()  # whose last heartbeat is yet to be acted on
        self._steps: dict[Shard, Iterator[ReplayStep]] = {}
        self._out_of_sync: dict[Shard, str] = {}  # with the cause, if there is more to say
        self._obstacles: dict[Shard, str] = {}  # why a resync cannot start
        self._read_reached()

    def poll(self, seconds: float) -> list[Batch]:
        if self._resync.is_running:
            self._await_resync(seconds)
        elif self._steps:
            self._replay()
        else:
            time.sleep(min(max(self._look_at - time.monotonic(), 0), MAX_SLEEP_SECONDS))
        if time.monotonic() >= self._look_at:
            self._look()
        return []

    def committed(self, batches: list[Batch]) -> None:
        pass

    def close(self) -> None:
        self._resync.close()
        (self._writer.store.path / report.REPORT_FILE).unlink(missing_ok=True)

    def _read_reached(self) -> None:
        with self._writer.store.read() as state:
            self._reached = followed.read(state.txn)

    # Finding what is new.

    def _look(self) -> None:
        try:
            has_news = self._plan()
            if has_news or self._resync.error:
                self._resync_if_needed()
        except (DeliveryError, OSError) as error:
            self._note_problem(str(error))
        else:
            self._note_problem("")
        self._look_at = time.monotonic() + self._fleet.look_seconds
        self._report()

    def _plan(self) -> bool:
        """Returns whether there was anything new to consider."""
        self._unplanned |= self._fleet.watcher.refresh()
        total = next((shard.total for shard in self._reached), None)
        shards = self._fleet.shards_to_follow(total)
        has_news = shards != self._shards
        self._shards = shards
        if self._resync.is_running:
            return False
        for shard in sorted(self._unplanned - self._steps.keys()):
            if shard in self._reached:
                self._plan_shard(shard)
            self._unplanned.discard(shard)
            has_news = True
        return has_news

    def _plan_shard(self, shard: Shard) -> None:
        """Finds the increments that lead to a commit that the shard has announced."""
        start = self._reached[shard]
        announced = [daemon.heartbeat.commit for daemon in self._fleet.watcher.current(shard)]
        # After a resync, the merger may be ahead of the heartbeat.
        is_level = any(end.tag == start.tag and end.number <= start.number for end in announced)
        if is_level or not announced:
            self._out_of_sync.pop(shard, None)
            return
        increments = self._fleet.increments(shard)
        found = reachable(start, increments.objects(after=start))
        for end in announced:
            if path := path_to(end, found):
                self._steps[shard] = increments.steps(start, path)
                return
        self._out_of_sync[shard] = ""

    # Adding it.

    def _replay(self) -> None:
        """Takes one step for each shard, so that none has to wait for another's backlog."""
        for shard, steps in list(self._steps.items()):
            try:
                step = next(steps, None)
            except DamagedIncrement as error:
                self._give_up(shard, error)
                continue
            except (DeliveryError, OSError) as error:
                if not isinstance(error, FileNotFoundError):  # else it has just been pruned
                    self._note_problem(str(error))
                del self._steps[shard]
                self._unplanned.add(shard)
                continue
            if step is None:
                del self._steps[shard]
            else:
                self._commit(shard, step)

    def _commit(self, shard: Shard, step: ReplayStep) -> None:
        began = time.perf_counter()
        try:
            replay.follow(self._writer, shard, step.commits, step.end)
        except NotContiguous as error:
            self._give_up(shard, error)
            return
        self._reached[shard] = step.end
        self._out_of_sync.pop(shard, None)
        self._on_commit(time.perf_counter() - began)

    def _give_up(self, shard: Shard, error: Exception) -> None:
        del self._steps[shard]
        self._out_of_sync[shard] = str(error)

    # Merging anew.

    def _needing_resync(self) -> list[Shard]:
        joining = [shard for shard in self._shards if shard not in self._reached]
        astray = [shard for shard in self._shards if shard in self._out_of_sync]
        return sorted({*astray, *filter(self._fleet.backed_up, joining)})

    def _resync_if_needed(self) -> None:
        if not self._resync.may_start:
            return
        needing = self._needing_resync()
        if not needing:
            self._obstacles = {}
            self._resync.error = ""
            return
        ready = list(filter(self._fleet.backed_up, self._shards))
        self._obstacles = self._find_obstacles(ready, needing)
        if self._obstacles:
            self._resync.error = ""
        else:
            names = ", ".join(map(str, needing))
            log.info("Merging the backups at %s, to take in shard %s", self._fleet.location, names)
            self._steps.clear()
            self._resync.start(ready)

    def _find_obstacles(self, ready: list[Shard], needing: list[Shard]) -> dict[Shard, str]:
        """What can be told without fetching the backups. The resync itself checks again."""
        obstacles = {}
        offered: dict[str, ledger.Ranges] = defaultdict(list)
        for daemon in filter(None, map(self._fleet.backed_up, ready)):
            for origin, ranges in daemon.heartbeat.offsets.items():
                offered[origin] = ledger.union([*offered[origin], *ranges])
        with self._writer.store.read() as state:
            absent = lacking(state, offered, only_kafka=True)
        for stream in map(StreamId.of_kafka_origin, absent):
            obstacles[Shard.of_partition(stream.partition, self._shards[0].total)] = (
                f"Its backup lacks records of {stream.topic} that the merger has counted, so the"
                " merger waits until it has read them again."
            )
        for shard in self._reached.keys() & self._shards:
            if shard not in ready:
                obstacles[shard] = "The merger waits for its next full backup."
        for shard in set(needing).intersection(ready):
            settings = self._fleet.settings_of(shard)
            if not settings:
                continue
            differences = self._writer.store.settings.differences(Settings(**settings))
            if differences:
                obstacles[shard] = f"It has other settings than the merger's index: {differences}."
        return obstacles

    def _await_resync(self, seconds: float) -> None:
        if self._resync.finish(min(seconds, MAX_SLEEP_SECONDS)):
            self.resyncs += 1
            self._read_reached()
            self._out_of_sync.clear()
            self._unplanned |= self._fleet.watcher.shards()
            self._look_at = 0
            log.info("The index now holds shard %s", ", ".join(map(str, self._reached)))
        elif not self._resync.is_running:
            log.error("The shards' backups cannot be merged. %s", self._resync.error)

    # Reporting.

    def _note_problem(self, problem: str) -> None:
        if problem and problem != self._problem:
            log.error("The shards' backups cannot be read. %s", problem)
        self._problem = problem

    def _report(self) -> None:
        others = sorted(self._fleet.watcher.shards().difference(self._shards))
        reports = [self._report_on(shard) for shard in self._shards]
        reports += filter(None, map(self._report_on_other, others))
        before = {each.shard: each.problems for each in self.reports}
        if before != {each.shard: each.problems for each in reports}:
            report.write_reports(self._writer.store.path, reports)
        for each in reports:
            for kind in each.problems.keys() - before.get(each.shard, {}).keys():
                # At the start, every shard is missing or out of sync for a moment.
                level = logging.WARNING if self._reached else logging.INFO
                log.log(level, "%s", each.problems[kind])
        self.reports = reports

        problem = self._problem
        if not problem and not self._reached:
            problem = f"No shard's backup has been merged yet from {self._fleet.location}."
        self.status = SourceStatus(problem)

    def _report_on(self, shard: Shard) -> ShardReport:
        watcher = self._fleet.watcher
        current = watcher.current(shard)
        if not current:
            missing = f"Shard {shard} is missing: it has written nothing to {self._fleet.location}."
            return ShardReport(str(shard), {report.MISSING: missing})
        problems = report.problems_of_daemons(current, watcher.daemons(shard))
        if shard not in self._reached and not self._fleet.backed_up(shard):
            problems[report.MISSING] = f"Shard {shard} is missing: it has no full backup yet."
        elif shard not in self._reached or shard in self._out_of_sync or shard in self._obstacles:
            problems[report.OUT_OF_SYNC] = self._why_out_of_sync(shard)
        return ShardReport(str(shard), problems, current[0].last_beat)

    def _why_out_of_sync(self, shard: Shard) -> str:
        if shard in self._obstacles:
            state = self._obstacles[shard]
        elif self._obstacles:
            state = f"The merger waits for shard {', '.join(map(str, sorted(self._obstacles)))}."
        elif self._resync.error:
            state = f"The backups cannot be merged. {self._resync.error}"
        else:
            state = "The backups are being merged."
        cause = self._out_of_sync.get(shard, "")
        sentences = [f"Shard {shard} is out of sync.", "" if cause in state else cause, state]
        return " ".join(filter(None, sentences))

    def _report_on_other(self, shard: Shard) -> ShardReport | None:
        """The shards of an earlier number are no problem, once they have stopped."""
        current = self._fleet.watcher.current(shard)
        if not current or not current[0].is_alive:
            return None
        total = self._shards[0].total
        sentence = (
            f"Shard {shard} is ignored, since the merger follows {total} shards. It changes over"
            f" once those have stopped and all {shard.total} have started."
        )
        return ShardReport(str(shard), {report.IGNORED: sentence}, current[0].last_beat)
