"""Publishes a snapshot to the destinations that the user named."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ri_stream.delivery.location import Location
from ri_stream.delivery.snapshots import open_published, prune_published, publish_snapshot
from ri_stream.progress import Progress, silent
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.store import SnapshotStore

if TYPE_CHECKING:
    from ri_stream.delivery.topic import VectorTopic

log = logging.getLogger(__name__)

STATE_DIRECTORY = "published"


@dataclass(frozen=True)
class Published:
    """The records that a topic was sent."""

    vectors: int = 0
    tombstones: int = 0

    @property
    def records(self) -> int:
        return self.vectors + self.tombstones


@dataclass(frozen=True)
class Delivery:
    topic: "VectorTopic | None" = None
    location: Location | None = None
    keep_snapshots: int = 5

    def __bool__(self) -> bool:
        return bool(self.topic or self.location)

    def destinations(self) -> list["Delivery"]:
        """One for each destination."""
        return [each for each in (replace(self, topic=None), replace(self, location=None)) if each]

    @contextlib.contextmanager
    def predecessor(self, index: Path) -> Iterator[Path | None]:
        """The newest published snapshot, for an index that has none of its own.

        A merged index is new each time, and must continue the space that consumers have.
        """
        if not self.location or SnapshotStore(index).names():
            yield None
            return
        published = open_published(self.location)
        if not (names := published.names()):
            yield None
            return
        with tempfile.TemporaryDirectory(prefix=".download-", dir=index) as scratch:
            published.download(names[-1], Path(scratch) / names[-1])
            yield Path(scratch) / names[-1]

    def publish(self, index: Path, snapshot: Path | None, progress: Progress = silent) -> Published:
        """Without a snapshot, all that was published leaves."""
        name = snapshot.name if snapshot else ""
        if self.location:
            progress(f"Publishing to {self.location}", 0, None)
            published = open_published(self.location)
            if snapshot:
                name = publish_snapshot(snapshot, published)
                prune_published(published, self.keep_snapshots, SnapshotStore(index))
            else:
                for old in published.names():
                    published.remove(old)
        if not self.topic:
            return Published()
        progress(f"Publishing to {self.topic.name}", 0, None)
        opened = Snapshot(snapshot) if snapshot else None
        sent = self.topic.publish(opened, name, index / STATE_DIRECTORY)
        if sent.records:
            counts = f"{sent.vectors:,} vectors and {sent.tombstones:,} tombstones"
            log.info("Sent %s to %s", counts, self.topic.name)
        return sent
