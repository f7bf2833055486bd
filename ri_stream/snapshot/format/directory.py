"""An index's `snapshots` folder: which snapshots it holds, and which of them stay."""

import contextlib
import json
import shutil
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

from ri_stream.durable import atomic_file, locked, remove_directories
from ri_stream.errors import SnapshotError
from ri_stream.snapshot.format.names import (
    SNAPSHOT_NAME,
    in_order,
    next_name,
    sequence_number,
    taken_at,
)

DAYS_KEPT = 7


def expired(names: Sequence[str], keep: int, now: datetime) -> list[str]:
    """Which of these snapshots, oldest first, are to be pruned.

    The newest stays. For a week, so do the newest `keep` and the last of each day.
    """
    recent = [name for name in names if now - taken_at(name) < timedelta(days=DAYS_KEPT)]
    daily = {taken_at(name).date(): name for name in recent}
    kept = {*daily.values(), *set(names[-max(keep, 1) :]).intersection(recent)}
    return [name for name in names[:-1] if name not in kept]


class SnapshotDirectory:
    def __init__(self, index: Path) -> None:
        self.index = index
        self.path = index / "snapshots"
        self.scratch = self.path / ".scratch"
        # Pins and scores change, and a snapshot's own folder never does.
        self._notes = self.path / ".notes"

    @classmethod
    def receiving(cls, out: Path | None) -> Self | None:
        """The one that a snapshot joins if it is written to `out`, as OTHER/snapshots/NAME."""
        if out and SNAPSHOT_NAME.fullmatch(out.name) and out.absolute().parent.name == "snapshots":
            return cls(out.absolute().parents[1])
        return None

    def names(self) -> list[str]:
        """Oldest first."""
        found = self.path.iterdir() if self.path.is_dir() else ()
        return sorted(
            (path.name for path in found if SNAPSHOT_NAME.fullmatch(path.name)), key=in_order
        )

    def served(self) -> list[str]:
        """The names that have not been withdrawn, oldest first."""
        last_withdrawn = self._last_withdrawn()
        return [name for name in self.names() if sequence_number(name) > last_withdrawn]

    def withdraw(self) -> None:
        """Stops serving every snapshot so far, because the text of their words was deleted."""
        if names := self.served():
            self._write_note(f"{sequence_number(names[-1])}.withdrawn", "")

    def _last_withdrawn(self) -> int:
        return max((int(note.stem) for note in self._notes.glob("[0-9]*.withdrawn")), default=0)

    def newest(self) -> Path | None:
        names = self.served()
        return self.path / names[-1] if names else None

    def resolve(self, name: str) -> Path:
        if name not in self.names():
            raise SnapshotError(
                f"There is no snapshot {name[:80]!r}.", "`ri-stream snapshot --list` names them."
            )
        return self.path / name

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

    def is_pinned(self, name: str) -> bool:
        return (self._notes / f"{name}.pin").exists()

    def pin(self, name: str) -> None:
        self._write_note(f"{name}.pin", "")

    def unpin(self, name: str) -> None:
        (self._notes / f"{name}.pin").unlink(missing_ok=True)

    def save_scores(self, name: str, scores: list[dict[str, Any]]) -> None:
        self._write_note(f"{name}.scores", json.dumps(scores))

    def load_scores(self, name: str) -> list[dict[str, Any]]:
        try:
            return list(json.loads((self._notes / f"{name}.scores").read_bytes()))
        except FileNotFoundError:
            return []

    def _write_note(self, name: str, text: str) -> None:
        self._notes.mkdir(exist_ok=True)
        with atomic_file(self._notes / name) as partial:
            partial.write_text(text)

    def prune(self, keep: int, now: datetime | None = None) -> list[str]:
        """Removes the expired and the withdrawn, unless they are pinned. Returns their names."""
        names, served = self.names(), self.served()
        # The newest is listed even if it is pinned, so that the one before it can expire.
        counted = [name for name in served if name == served[-1] or not self.is_pinned(name)]
        keep += bool(served) and self.is_pinned(served[-1])
        withdrawn = [name for name in names if name not in served and not self.is_pinned(name)]
        pruned = withdrawn + expired(counted, keep, now or datetime.now(UTC))
        remove_directories(self.path, *pruned)
        for name in pruned:
            (self._notes / f"{name}.scores").unlink(missing_ok=True)
        return pruned
