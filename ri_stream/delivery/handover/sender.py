"""A shard's side of a hand-over: it writes what is new, and says when a full backup is due."""

import bisect
import math
import socket
import time
from typing import NamedTuple

import msgspec

from ri_stream.delivery.backups import ForeignBackup, FullBackup, open_rotation, open_storage
from ri_stream.delivery.handover import schedule
from ri_stream.delivery.handover.heartbeats import (
    REPORT_SECONDS,
    Heartbeat,
    HeartbeatWatcher,
    backup_name,
    write_heartbeat,
)
from ri_stream.delivery.handover.increments import Increments, path_to, reachable
from ri_stream.delivery.location import Location
from ri_stream.sources.s3.client import ObjectInfo
from ri_stream.store import ledger, outbox
from ri_stream.store.ids import KAFKA, Shard
from ri_stream.store.outbox import CommitId
from ri_stream.store.writer import Writer

# An increment holds about this much of the outbox, which bounds the memory that replays it.
INCREMENT_BYTES = 16 << 20
# A listing of all increments is slow, so between two of them the sender goes by what it wrote.
LISTING_SECONDS = 60


class HandOver(NamedTuple):
    commit: CommitId
    is_backed_up: bool  # a restore would reach that commit
    is_full_due: bool
    rivals: list[str]  # the hosts of other daemons that run as this shard


class Sender:
    def __init__(self, writer: Writer, location: Location, shard: Shard, interval: float) -> None:
        """Make it before the first commit, which it could otherwise not hand over."""
        self.target = location / backup_name(shard)
        self._store = writer.store
        self._shard = shard
        self._interval = interval
        self._storage = open_storage(location)
        self._rotation = open_rotation(self.target, self._store.path)
        self._increments = Increments(self._storage, backup_name(shard))
        self._watcher = HeartbeatWatcher(self._storage, shard)
        self._is_copy = writer.start_outbox()
        self._first = self._outbox().newest
        self._restored_at: float | None = None
        self._full: FullBackup | None = None
        self._objects: list[ObjectInfo] = []
        self._listed_at = -math.inf
        self._has_started = False

    @property
    def has_large_outbox(self) -> bool:
        return self._outbox().size >= INCREMENT_BYTES

    def hand_over(self, problem: str = "", *, is_last: bool = False) -> HandOver:
        """Raises ForeignBackup if the backup under this shard's name is another index's."""
        self._watcher.refresh()
        if not self._has_started:
            self._restored_at = self._find_restore()
            self._has_started = True
        # Before the outbox is read, so that the full backup is not ahead of it.
        name = self._rotation.current()
        heartbeat = self._heartbeat(problem, is_last)
        if name and not name.endswith(f"-{self._store.uuid}"):
            self._beat(heartbeat, is_refused=True)
            raise ForeignBackup(self.target, self._store.path)
        if self._full is None or self._full.name != name:
            self._full = self._rotation.describe(name) if name else None

        is_listed = time.monotonic() >= self._listed_at + LISTING_SECONDS
        if is_listed:
            self._objects = self._increments.objects()
            self._listed_at = time.monotonic()
        self._send(heartbeat.commit)
        since_full = self._since_full(heartbeat.commit)
        self._beat(heartbeat, is_backed_up=since_full is not None)
        if is_listed and since_full is not None:
            self._prune()

        rivals = self._rivals()
        if self._full and since_full is not None:
            age = time.time() - self._full.created
            is_full_due = schedule.is_full_due(self._full.size, age, since_full)
        else:
            # Two daemons would otherwise replace each other's full backup at every interval.
            is_full_due = not rivals or name is None
        return HandOver(heartbeat.commit, since_full is not None, is_full_due, rivals)

    def _outbox(self) -> outbox.OutboxState:
        with self._store.read() as state:
            found = outbox.state_of(state.txn)
        assert found is not None
        return found

    def _heartbeat(self, problem: str, is_last: bool) -> Heartbeat:
        with self._store.read() as state:
            kept = outbox.state_of(state.txn)
            coverages = ledger.read(state.txn)
        assert kept is not None
        offsets = {}
        for origin, coverage in coverages.items():
            if origin.startswith(KAFKA):
                offsets[origin] = list(coverage.accounted_for)
        return Heartbeat(
            daemon=self._first.tag,
            host=socket.gethostname(),
            index=self._store.uuid,
            time=time.time(),
            interval=self._interval,
            commit=kept.newest,
            offsets=offsets,
            is_backed_up=False,
            has_stopped=is_last,
            restored_at=self._restored_at,
            problem=problem,
        )

    def _beat(self, heartbeat: Heartbeat, **changes: bool) -> None:
        write_heartbeat(self._storage, self._shard, msgspec.structs.replace(heartbeat, **changes))

    def _find_restore(self) -> float | None:
        """A copy of the disk has no mark, but is behind what its daemon had handed over."""
        earlier = [daemon.heartbeat for daemon in self._watcher.daemons(self._shard)]
        own = [heartbeat for heartbeat in earlier if heartbeat.index == self._store.uuid]
        if self._is_copy or (own and own[0].commit.number >= self._first.number):
            return time.time()
        return own[0].restored_at if own else None

    def _send(self, until: CommitId) -> None:
        while True:
            with self._store.read() as state:
                unsent = outbox.unsent(state.txn, until.number, INCREMENT_BYTES)
            if unsent is None:
                return
            written = self._increments.write(unsent)
            bisect.insort(self._objects, written, key=lambda each: each.name)
            # A crash before this sends the commits again, and a reader skips those that it has.
            with self._store.environment.write() as txn:
                outbox.remove_sent(txn, unsent)

    def _since_full(self, commit: CommitId) -> list[ObjectInfo] | None:
        """The increments from the full backup to a commit, or None if there is no such path."""
        if self._full is None:
            return None
        if self._full.commit == commit:
            return []
        found = reachable(self._full.commit, self._objects)
        return [increment.stored for increment in path_to(commit, found)] or None

    def _rivals(self) -> list[str]:
        """Only a daemon that has been seen to write counts, since a killed one looks alive."""
        hosts = []
        for daemon in self._watcher.current(self._shard):
            is_other = daemon.heartbeat.daemon != self._first.tag
            if is_other and daemon.is_alive and daemon.last_beat > daemon.first_seen:
                hosts.append(daemon.heartbeat.host)
        return hosts

    def _prune(self) -> None:
        assert self._full is not None
        now = time.time()
        needed = {each.stored.name for each in reachable(self._full.commit, self._objects).values()}
        for stored in schedule.removable(self._objects, needed, self._full.size, now):
            self._increments.remove(stored)
            self._objects.remove(stored)
        for daemon in self._watcher.daemons(self._shard):
            is_other = daemon.heartbeat.daemon != self._first.tag
            if is_other and not daemon.is_alive and now - daemon.last_beat > REPORT_SECONDS:
                self._watcher.remove(daemon)
