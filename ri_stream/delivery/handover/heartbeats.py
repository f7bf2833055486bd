"""What each shard says of itself at every interval, and what a series of those shows.

A heartbeat tells a quiet shard from one that is late, and one daemon from two. No sum needs it.
"""

import re
import time
from dataclasses import dataclass
from typing import Annotated

import msgspec

from ri_stream.delivery.handover.storage import ObjectStorage
from ri_stream.store.ids import Shard
from ri_stream.store.outbox import CommitId

FOLDER = ".heartbeats"
NAME = re.compile(r"shard-([0-9]{1,4})-of-([0-9]{1,4})\.[0-9a-f]+")
# A daemon is late after this many intervals, and these seconds for the writing itself.
LATE_INTERVALS = 3
LATE_SECONDS = 5
# A restore or a refused daemon is over in a moment. It is reported for this long, to be seen.
REPORT_SECONDS = 900


class Heartbeat(msgspec.Struct, kw_only=True, frozen=True):
    daemon: str  # new at each start
    host: str
    index: str  # its UUID
    time: float  # so that no two are alike
    interval: Annotated[float, msgspec.Meta(gt=0)]
    commit: CommitId  # the last that was handed over
    # The offsets that the index has counted or has lost, by the partition's origin.
    offsets: dict[str, list[tuple[int, int]]]
    is_backed_up: bool  # the full backup and its increments reach `commit`
    is_refused: bool = False  # the backup is another index's, so this daemon stops
    has_stopped: bool = False
    restored_at: float | None = None
    problem: str = ""  # why it cannot read its source


@dataclass(frozen=True)
class SeenDaemon:
    """Its times are the watcher's own, so the shards' clocks do not matter."""

    shard: Shard
    name: str  # of its heartbeat
    etag: str
    heartbeat: Heartbeat
    first_seen: float
    last_beat: float
    modified: int  # by the storage's clock, which only breaks ties

    @property
    def is_alive(self) -> bool:
        limit = LATE_INTERVALS * self.heartbeat.interval + LATE_SECONDS
        return not self.heartbeat.has_stopped and time.time() - self.last_beat <= limit


def backup_name(shard: Shard) -> str:
    return f"shard-{shard.number}-of-{shard.total}"


def write_heartbeat(storage: ObjectStorage, shard: Shard, heartbeat: Heartbeat) -> None:
    name = f"{backup_name(shard)}.{heartbeat.daemon}"
    storage.write(FOLDER, name, msgspec.json.encode(heartbeat))


class HeartbeatWatcher:
    def __init__(self, storage: ObjectStorage, only: Shard | None = None) -> None:
        self._storage = storage
        self._prefix = f"{backup_name(only)}." if only else ""
        self._seen: dict[str, SeenDaemon] = {}
        self._looked_at: float | None = None

    def refresh(self) -> set[Shard]:
        """Returns the shards that have a new heartbeat."""
        now = time.time()
        seen = {}
        changed = set()
        for stored in self._storage.objects(FOLDER, self._prefix):
            before = self._seen.get(stored.name)
            if before and before.etag == stored.etag:
                seen[stored.name] = before
                continue
            shard = _shard_of(stored.name)
            heartbeat = self._read(stored.name) if shard else None
            if shard is None or heartbeat is None:
                continue
            # It was written since the last look. Within that time, the storage's clock says when.
            last_beat = min(max(stored.modified_seconds, self._looked_at or 0), now)
            first_seen = before.first_seen if before else now
            seen[stored.name] = SeenDaemon(
                shard, stored.name, stored.etag, heartbeat, first_seen, last_beat, stored.modified
            )
            changed.add(shard)
        self._seen = seen
        self._looked_at = now
        return changed

    def shards(self) -> set[Shard]:
        return {daemon.shard for daemon in self._seen.values()}

    def daemons(self, shard: Shard) -> list[SeenDaemon]:
        """All that have left a heartbeat, the most recent first."""
        found = [daemon for daemon in self._seen.values() if daemon.shard == shard]
        return sorted(found, key=lambda daemon: (daemon.last_beat, daemon.modified), reverse=True)

    def current(self, shard: Shard) -> list[SeenDaemon]:
        """The daemons that run as this shard, or else the last that did.

        One that was killed looks alive for a while. It is told from a second daemon in that it
        has not written since its successor appeared.
        """
        admitted = [daemon for daemon in self.daemons(shard) if not daemon.heartbeat.is_refused]
        if not admitted:
            return []
        newest, *others = admitted
        rivals = [daemon for daemon in others if daemon.last_beat > newest.first_seen]
        return [daemon for daemon in (newest, *rivals) if daemon.is_alive] or [newest]

    def remove(self, daemon: SeenDaemon) -> None:
        self._storage.remove(FOLDER, daemon.name)

    def _read(self, name: str) -> Heartbeat | None:
        """One that is damaged counts as absent, until its daemon writes the next."""
        try:
            return msgspec.json.decode(self._storage.read(FOLDER, name), type=Heartbeat)
        except (FileNotFoundError, msgspec.DecodeError):
            return None


def _shard_of(name: str) -> Shard | None:
    match = NAME.fullmatch(name)
    if match is None or int(match[1]) >= int(match[2]):
        return None
    return Shard(int(match[1]), int(match[2]))
