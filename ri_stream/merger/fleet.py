"""The shards that write to one location, as their heartbeats show them."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from ri_stream.delivery.backups import open_rotation, open_storage
from ri_stream.delivery.handover.heartbeats import HeartbeatWatcher, SeenDaemon, backup_name
from ri_stream.delivery.handover.increments import Increments
from ri_stream.delivery.location import Location
from ri_stream.store.ids import Shard

# The merger looks for heartbeats this many times in the shards' interval, within these limits.
LOOKS_AN_INTERVAL = 10
MIN_LOOK_SECONDS = 0.2
MAX_LOOK_SECONDS = 5.0


class Fleet:
    def __init__(self, location: Location) -> None:
        self.location = location
        self._storage = open_storage(location)
        self.watcher = HeartbeatWatcher(self._storage)

    @property
    def look_seconds(self) -> float:
        intervals = [daemon.heartbeat.interval for daemon in self._current(self.watcher.shards())]
        seconds = min(intervals, default=0) / LOOKS_AN_INTERVAL
        return min(max(seconds, MIN_LOOK_SECONDS), MAX_LOOK_SECONDS)

    def increments(self, shard: Shard) -> Increments:
        return Increments(self._storage, backup_name(shard))

    def shards_to_follow(self, followed_total: int | None) -> list[Shard]:
        """All those of one number of shards, whether or not they have been heard of.

        The backups of an earlier number may still be there. The merger keeps to the shards that
        it follows while any of them runs. Otherwise it takes the latest set that is complete.
        """
        totals = {daemon.shard.total for daemon in self._current(self.watcher.shards())}
        if followed_total is not None:
            own = _all_of(followed_total)
            if any(daemon.is_alive for daemon in self._current(own)):
                return own
            totals = {total for total in totals if self._is_complete(total)} | {followed_total}
        if not totals:
            return []
        return _all_of(max(totals, key=self._rank))

    def backed_up(self, shard: Shard) -> SeenDaemon | None:
        """The daemon that a restore of the shard's backup would continue."""
        current = self.watcher.current(shard)
        return next((daemon for daemon in current if daemon.heartbeat.is_backed_up), None)

    def settings_of(self, shard: Shard) -> dict[str, Any] | None:
        """None if it has no full backup."""
        rotation = open_rotation(self.location / backup_name(shard), Path())
        name = rotation.current()
        full = rotation.describe(name) if name else None
        return full.settings if full else None

    def settings(self) -> dict[str, Any] | None:
        """Those that a new merger takes. None until a shard has made its first backup."""
        self.watcher.refresh()
        found = map(self.settings_of, filter(self.backed_up, self.shards_to_follow(None)))
        return next(filter(None, found), None)

    def _current(self, shards: Collection[Shard]) -> list[SeenDaemon]:
        return [daemon for shard in shards for daemon in self.watcher.current(shard)]

    def _is_complete(self, total: int) -> bool:
        return all(self.watcher.current(shard) for shard in _all_of(total))

    def _rank(self, total: int) -> tuple[bool, float]:
        beats = [daemon.last_beat for daemon in self._current(_all_of(total))]
        return self._is_complete(total), max(beats, default=0)


def _all_of(total: int) -> list[Shard]:
    return [Shard(number, total) for number in range(total)]
