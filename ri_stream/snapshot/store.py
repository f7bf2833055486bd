"""An index's `snapshots` folder: which snapshots it holds, which one answers, and which stay."""

import contextlib
import json
import logging
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

from ri_stream.durable import atomic_file, locked, remove_directories
from ri_stream.errors import SnapshotError
from ri_stream.snapshot.format.files import MANIFEST, SnapshotFiles, read_info
from ri_stream.snapshot.format.names import (
    SNAPSHOT_NAME,
    in_order,
    next_name,
    sequence_number,
    taken_at,
)

log = logging.getLogger(__name__)

FOLDER = "snapshots"
DAYS_KEPT = 7


class NoSnapshot(SnapshotError):
    """There is no snapshot to answer from, and none is damaged."""


@dataclass(frozen=True)
class KeptSnapshot:
    """One line of `ri-stream snapshot --list`."""

    name: str
    created: str
    pinned: bool
    space: str | None  # None if its manifest is damaged
    withdrawn: bool


def is_snapshot(path: Path) -> bool:
    """Also true without a manifest, so that the error names the missing file."""
    return (path / MANIFEST).exists() or (path / "words.txt").exists()


def open_snapshot(path: Path) -> SnapshotFiles:
    """Opens a snapshot's directory, or the newest valid snapshot of an index."""
    if is_snapshot(path):
        return SnapshotFiles(path)
    snapshots = SnapshotStore(path)
    files = snapshots.newest_valid()
    if files is None:
        raise snapshots.why_none()
    return files


def expired(names: Sequence[str], keep: int, now: datetime) -> list[str]:
    """Which of these snapshots, oldest first, are to be pruned.

    The newest stays. For a week, so do the newest `keep` and the last of each day.
    """
    recent = [name for name in names if now - taken_at(name) < timedelta(days=DAYS_KEPT)]
    last_of_day = {taken_at(name).date(): name for name in recent}
    newest = set(names[-max(keep, 1) :])
    kept = newest.intersection(recent).union(last_of_day.values())
    return [name for name in names[:-1] if name not in kept]


class SnapshotStore:
    """The snapshots of an index, or of a directory that snapshots are published to."""

    def __init__(self, index: Path) -> None:
        self.index = index
        self.path = index / FOLDER
        self.scratch = self.path / ".scratch"
        self.teacher_cache = self.path / ".teacher"
        # Pins and scores change, and a snapshot's own folder never does.
        self._notes = self.path / ".notes"

    @classmethod
    def holding(cls, snapshot: Path) -> Self | None:
        """The store that a path of the form DIR/snapshots/NAME lies in. Neither need exist."""
        folder = snapshot.resolve().parent
        if folder.name != FOLDER:
            return None
        return cls(folder.parent)

    def names(self) -> list[str]:
        """Oldest first."""
        if not self.path.is_dir():
            return []
        names = [path.name for path in self.path.iterdir() if SNAPSHOT_NAME.fullmatch(path.name)]
        return sorted(names, key=in_order)

    def served(self) -> list[str]:
        """The names that have not been withdrawn, oldest first."""
        last_withdrawn = self._last_withdrawn()
        return [name for name in self.names() if sequence_number(name) > last_withdrawn]

    def newest(self) -> Path | None:
        """The newest that is served, valid or not."""
        names = self.served()
        return self.path / names[-1] if names else None

    def newest_valid(self, before: str | None = None) -> SnapshotFiles | None:
        """The snapshot that answers queries, or the one that did before the named snapshot.

        A damaged one is passed over. If all are damaged, the newest one's error is raised.
        """
        names = self.served()
        if before is not None:
            names = [name for name in names if in_order(name) < in_order(before)]
        # Only messages are kept, since an exception would hold its callers' snapshots in a cycle.
        damages: list[str] = []
        for name in reversed(names):
            try:
                files = self.verified(name)
            except SnapshotError as error:
                if not (self.path / name).exists():  # it was pruned just now
                    return self.newest_valid(before)
                damages.append(str(error))
                continue
            for damage in damages:
                log.warning("The older snapshot %s answers. %s", name, damage)
            return files
        if damages:
            raise SnapshotError(damages[0])
        return None

    def verified(self, name: str) -> SnapshotFiles:
        files = SnapshotFiles(self.path / name)
        files.verify()
        return files

    def why_none(self) -> NoSnapshot:
        """The error for a query that needs a snapshot, when none is served."""
        if not self.index.is_dir():
            return NoSnapshot(f"{self.index} is not a directory.", "Name a snapshot or an index.")
        if self.names():
            return NoSnapshot(
                f"The snapshots of {self.index} are no longer served, since their text was"
                " deleted.",
                "Ingest more text and take a snapshot, or name one of them by its path.",
            )
        return NoSnapshot(
            f"{self.index} holds no snapshot.",
            f"If it is an index, take one: ri-stream snapshot {self.index}",
        )

    def resolve(self, name: str) -> Path:
        """Only a listed name ever becomes a path."""
        if name not in self.names():
            raise SnapshotError(
                f"There is no snapshot {name[:80]!r}.", "`ri-stream snapshot --list` names them."
            )
        return self.path / name

    def describe(self) -> list[KeptSnapshot]:
        """Oldest first."""
        served = self.served()
        described = []
        for name in self.names():
            space = None
            with contextlib.suppress(SnapshotError):
                space = read_info(self.path / name).space
            created = taken_at(name).isoformat()
            withdrawn = name not in served
            described.append(KeptSnapshot(name, created, self.is_pinned(name), space, withdrawn))
        return described

    # Taking a snapshot.

    def next_name(self, now: datetime) -> str:
        return next_name(self.names(), now, self._last_withdrawn() + 1)

    @contextlib.contextmanager
    def lock(self, *, wait: bool = True) -> Iterator[None]:
        """Held while a snapshot is made. The scratch folder is removed when it ends."""
        self.path.mkdir(exist_ok=True)
        with locked(self.path, wait=wait):
            try:
                yield
            finally:
                shutil.rmtree(self.scratch, ignore_errors=True)

    def clear_scratch(self) -> None:
        """Removes what a killed snapshot left, unless one is being made now."""
        if self.scratch.exists():
            with contextlib.suppress(BlockingIOError), self.lock(wait=False):
                pass

    # Withdrawing, pinning and pruning.

    def withdraw(self) -> None:
        """Stops serving every snapshot so far, because the text of their words was deleted."""
        names = self.served()
        if names:
            self._write_note(f"{sequence_number(names[-1])}.withdrawn", "")

    def is_pinned(self, name: str) -> bool:
        return (self._notes / f"{name}.pin").exists()

    def pin(self, name: str) -> None:
        self._write_note(f"{name}.pin", "")

    def unpin(self, name: str) -> None:
        (self._notes / f"{name}.pin").unlink(missing_ok=True)

    def prune(self, keep: int, now: datetime | None = None) -> list[str]:
        """Removes the expired and the withdrawn, unless they are pinned. Returns their names."""
        served = self.served()
        unpinned = [name for name in self.names() if not self.is_pinned(name)]
        withdrawn = [name for name in unpinned if name not in served]
        counted = [name for name in unpinned if name in served]
        if served and served[-1] not in counted:
            # The newest is listed though it is pinned, so that the one before it can expire.
            counted.append(served[-1])
            keep += 1
        pruned = withdrawn + expired(counted, keep, now or datetime.now(UTC))
        remove_directories(self.path, *pruned)
        for name in pruned:
            (self._notes / f"{name}.scores").unlink(missing_ok=True)
        return pruned

    # Scores on test sets.

    def save_scores(self, name: str, scores: list[dict[str, Any]]) -> None:
        self._write_note(f"{name}.scores", json.dumps(scores))

    def load_scores(self, name: str) -> list[dict[str, Any]]:
        try:
            return list(json.loads((self._notes / f"{name}.scores").read_bytes()))
        except FileNotFoundError:
            return []

    def _last_withdrawn(self) -> int:
        numbers = [int(note.stem) for note in self._notes.glob("[0-9]*.withdrawn")]
        return max(numbers, default=0)

    def _write_note(self, name: str, text: str) -> None:
        self._notes.mkdir(exist_ok=True)
        with atomic_file(self._notes / name) as partial:
            partial.write_text(text)
