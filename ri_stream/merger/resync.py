"""A resync: all the shards' backups are merged anew, and the merger takes the result.

It never goes back. The backups must hold every record that the merger has counted.
"""

import contextlib
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ri_stream.children import Child, describe_exit
from ri_stream.delivery.backups import commit_of, fetched
from ri_stream.delivery.handover.heartbeats import backup_name
from ri_stream.delivery.location import Location
from ri_stream.durable import atomic_file
from ri_stream.errors import StoreError
from ri_stream.glossary.decisions import DECISIONS_FILE
from ri_stream.progress import Progress
from ri_stream.sources.files.merging import merge_indexes
from ri_stream.store import followed, ledger
from ri_stream.store.ids import KAFKA, Shard, StreamId
from ri_stream.store.ledger import Ranges
from ri_stream.store.operations import space_files
from ri_stream.store.state import State
from ri_stream.store.store import Store
from ri_stream.store.writer import DIRECTORY_MODE, Writer

SCRATCH = ".resync"
NICENESS = 10
FIRST_RETRY_SECONDS = 5.0
MAX_RETRY_SECONDS = 600.0


@dataclass(frozen=True)
class ResyncTask:
    location: Location
    shards: list[Shard]
    out: Path


@dataclass(frozen=True)
class ResyncResult:
    error: str = ""


class Resync:
    """One at a time. After a failure, the wait before the next doubles."""

    def __init__(self, writer: Writer, location: Location, progress: Progress) -> None:
        self.error = ""  # of the last one
        self._writer = writer
        self._location = location
        self._progress = progress
        self._scratch = writer.store.path / SCRATCH
        self._child: Child | None = None
        self._retry_at = 0.0
        self._retry_seconds = FIRST_RETRY_SECONDS
        self.close()

    @property
    def is_running(self) -> bool:
        return self._child is not None

    @property
    def may_start(self) -> bool:
        return not self.is_running and time.monotonic() >= self._retry_at

    def start(self, shards: list[Shard]) -> None:
        task = ResyncTask(self._location, shards, self._scratch / "merged")
        self._child = Child("ri_stream.merger.resync_process", niceness=NICENESS, task=task)

    def finish(self, seconds: float) -> bool:
        """Waits that long for the merge. Returns whether the index now holds its result."""
        assert self._child is not None
        status = self._child.wait(seconds)
        if status is None:
            return False
        try:
            if status:
                self.error = f"Its process {describe_exit(status)}."
            else:
                self.error = msgspec.convert(self._child.result, ResyncResult).error
            if not self.error:
                self.error = take(self._writer, self._scratch / "merged", self._progress)
        finally:
            self.close()
        if self.error:
            self._retry_at = time.monotonic() + self._retry_seconds
            self._retry_seconds = min(2 * self._retry_seconds, MAX_RETRY_SECONDS)
            return False
        self._retry_seconds = FIRST_RETRY_SECONDS
        return True

    def close(self) -> None:
        if self._child:
            self._child.stop()
        self._child = None
        shutil.rmtree(self._scratch, ignore_errors=True)


def take(writer: Writer, merged: Path, progress: Progress) -> str:
    """Puts a merge in place of the index's contents. Returns the reason if it may not."""
    with Store(merged, growth=0) as source:
        if differences := writer.store.settings.differences(source.settings):
            return f"The shards have other settings than this index: {differences}."
        with source.read() as new:
            offered = {origin: each.accounted_for for origin, each in ledger.read(new.txn).items()}
        with writer.store.read() as state:
            # A merger's own commits add no text. Those of any other index may have.
            has_own_text = bool(state.totals.samples_added) and not followed.read(state.txn)
            absent = lacking(state, offered, only_kafka=not has_own_text)
        if absent:
            return (
                "This index holds text that the shards' backups lack. To follow them all the same,"
                " start the merger on a new index."
            )
        _inherit_side_files(merged, writer.store.path)
        writer.replace_contents(source, progress)
    return ""


def _inherit_side_files(merged: Path, index: Path) -> None:
    """Shards that were split from one index carry its space and its glossary's decisions."""
    files = [merged / DECISIONS_FILE]
    if not space_files.has_reference(index):
        files += (merged / space_files.DIRECTORY).glob("[!.]*")
    for file in files:
        target = index / file.relative_to(merged)
        if file.exists() and not target.exists():
            target.parent.mkdir(DIRECTORY_MODE, exist_ok=True)
            with atomic_file(target) as partial:
                shutil.copyfile(file, partial)


def merge_backups(task: ResyncTask) -> None:
    """The result knows which commit of each shard it has reached."""
    with contextlib.ExitStack() as stack:
        paths = []
        reached = {}
        for shard in task.shards:
            backup = task.location / backup_name(shard)
            path = stack.enter_context(fetched(backup, near=task.out))
            commit = commit_of(path)
            if commit is None:
                raise StoreError(f"{backup} is not yet a backup that can be followed.")
            paths.append(path)
            reached[shard] = commit
        # A missing shard is reported, and joins when it appears.
        merge_indexes(task.out, paths, partial=True)
    with Store(task.out, writable=True) as store, store.environment.write() as txn:
        if len(task.shards) == task.shards[0].total:
            _require_no_gaps(ledger.read(txn))
        followed.write(txn, reached)


def lacking(state: State, offered: Mapping[str, Ranges], *, only_kafka: bool) -> list[str]:
    """The origins of which the index has counted something that is not among `offered`."""
    found = []
    for origin, coverage in ledger.read(state.txn).items():
        if only_kafka and not origin.startswith(KAFKA):
            continue
        if ledger.without(ledger.union(coverage.counted), offered.get(origin, ())):
            found.append(origin)
    return found


def _require_no_gaps(coverages: Mapping[str, ledger.Coverage]) -> None:
    for origin, coverage in coverages.items():
        if origin.startswith(KAFKA) and coverage.gaps:
            start, end = coverage.gaps[0]
            raise StoreError(
                f"No shard holds offsets {start} to {end - 1} of"
                f" {StreamId.of_kafka_origin(origin)}.",
                "Restore the shard that had counted them.",
            )
