"""A topic or a prefix has one publisher, so that two indexes never overwrite each other in turn.

Its owner is the index that published there last. Another index may follow the owner if it continues
the owner's space, as one that is merged anew does. The former owner then stops.
"""

import contextlib
import hashlib
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ri_stream.errors import DeliveryError, SnapshotError
from ri_stream.snapshot.format.files import read_info
from ri_stream.snapshot.store import SnapshotStore
from ri_stream.store.store import Store

STATE_DIRECTORY = "published"


class ForeignDestination(DeliveryError):
    """A destination that belongs to another index. Trying again cannot help."""


@dataclass(frozen=True)
class Owner:
    index: str | None  # its UUID, which topics of version 0.2 do not record
    space: str

    @property
    def name(self) -> str:
        """What --take-over calls it."""
        return (self.index or self.space)[:8]


@dataclass(frozen=True)
class Publisher:
    """The index that is about to publish."""

    index: str  # its UUID
    spaces: frozenset[str]  # those of its snapshots' words and texts, and those that they replaced
    state: Path  # a directory for what it remembers of its destinations
    take_over: Collection[str] = ()

    @classmethod
    def of(cls, index: Path, snapshot: Path | None, take_over: Collection[str] = ()) -> Self:
        with Store(index) as store:
            uuid = store.uuid
        snapshots = SnapshotStore(index)
        paths = [snapshots.path / name for name in snapshots.names()]
        if snapshot is not None:
            paths.append(snapshot)
        spaces = set()
        for path in paths:
            with contextlib.suppress(SnapshotError):
                info = read_info(path)
                spaces.add(info.space)
                if info.texts:
                    spaces.add(info.texts.space)
                if info.movement:
                    spaces.add(info.movement.previous_space)
        return cls(uuid, frozenset(spaces), index / STATE_DIRECTORY, take_over)

    def require_own(self, destination: str, owner: Owner | None) -> None:
        """Raises ForeignDestination unless this index may replace what the owner published."""
        if owner is None or owner.index == self.index or owner.name in self.take_over:
            return
        if self.spaces and owner.space not in self.spaces:
            cause = f"Another index has published to {destination}, in another space."
        elif owner.index is not None and self._marker(destination).exists():
            cause = f"Another index has published to {destination} since this one did."
        else:
            return
        raise ForeignDestination(
            f"{cause} Nothing was published there.",
            "Give each index a destination of its own. To replace the other index on purpose, stop"
            f" it and add --take-over {owner.name}.",
        )

    def remember(self, destination: str) -> None:
        """Notes that this index has published there, so that it can tell when it was replaced."""
        # An index that may only be read can still publish a snapshot that it took with --out.
        with contextlib.suppress(PermissionError):
            self.state.mkdir(0o700, exist_ok=True)
            self._marker(destination).touch()

    def folder_for(self, destination: str) -> Path:
        """A private folder for a copy of what the destination holds."""
        self.state.mkdir(0o700, exist_ok=True)
        # Format 2 kept its one copy here, whose words must not outlast their documents.
        shutil.rmtree(self.state / "topic", ignore_errors=True)
        folder = self.state / _file_name(destination)
        folder.mkdir(exist_ok=True)
        return folder

    def _marker(self, destination: str) -> Path:
        return self.state / f"{_file_name(destination)}.owned"


def _file_name(destination: str) -> str:
    digest = hashlib.sha256(destination.encode(errors="surrogateescape")).hexdigest()
    return digest[:16]
