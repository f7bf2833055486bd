"""When the daemon backs up its index."""

import time
from dataclasses import dataclass
from pathlib import Path

from ri_stream.daemon.jobs.job import REMOTE_VERIFY_SECONDS, Job, fingerprint
from ri_stream.daemon.metrics import JobMetrics
from ri_stream.daemon.options import DaemonOptions
from ri_stream.daemon.status import IngestStatus
from ri_stream.delivery.backups import ForeignBackup
from ri_stream.delivery.location import Location
from ri_stream.glossary.decisions import DECISIONS_FILE
from ri_stream.store.environment import DATA_FILE


@dataclass(frozen=True)
class BackupTask:
    index: Path
    target: Location
    is_outdated: bool  # otherwise a valid backup stays


@dataclass(frozen=True)
class BackupResult:
    is_new: bool = False
    fingerprint: int | None = None
    is_foreign: bool = False  # the target holds a backup of another index, and was left alone


def backup_fingerprint(backup: Location) -> int | None:
    if not isinstance(backup, Path):
        return None
    return fingerprint([backup / DATA_FILE, *side_files(backup)])


def backup_location(options: DaemonOptions, index: Path) -> Location:
    return options.backup_to or index / "backups"


def side_files(index: Path) -> list[Path]:
    """What a backup holds beside the data: the space's files, and the glossary's decisions."""
    return [*index.glob("space/[!.]*"), *index.glob(DECISIONS_FILE)]


class BackupJob(Job[BackupResult]):
    name = "backup"
    module = "ri_stream.daemon.jobs.take_backup"
    result_type = BackupResult

    def __init__(
        self,
        name: str,
        every: float,
        options: DaemonOptions,
        status: IngestStatus,
        metrics: JobMetrics,
    ) -> None:
        """It keeps a full backup under this name."""
        super().__init__(every, options.snapshot_timeout, metrics)
        self._status = status
        self._index = status.store.path
        self._target = backup_location(options, self._index) / name
        self.due = time.monotonic()
        if not isinstance(self._target, Path):
            self.verify_every = REMOTE_VERIFY_SECONDS

    def input(self) -> object:
        """Positions can move while the content stays, and the side files need no commit."""
        return self._status.commits, fingerprint(side_files(self._index))

    def output(self) -> int | None:
        return backup_fingerprint(self._target)

    def task(self, *, only_repair: bool) -> BackupTask:
        is_outdated = not only_repair and self.input() != self.done
        return BackupTask(self._index, self._target, is_outdated)

    def finish(self, result: BackupResult, seconds: float) -> None:
        if result.is_foreign:
            raise ForeignBackup(self._target, self._index)
        self.expected_output = result.fingerprint
        if result.is_new:
            self.metrics.succeeded(seconds)
            self.verify_at = 0  # the next run removes the backup before, also on a quiet source
