"""Publishes a snapshot, and documents' vectors, to the destinations that the user named."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ri_stream.delivery.location import Location
from ri_stream.delivery.ownership import Publisher
from ri_stream.delivery.published import Published
from ri_stream.delivery.snapshots import open_published, owner_of, prune_published, publish_snapshot
from ri_stream.durable import scratch_directory
from ri_stream.errors import UsageError
from ri_stream.progress import Progress, silent
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.store import SnapshotStore
from ri_stream.sources.kafka.options import Kafka

if TYPE_CHECKING:
    from ri_stream.delivery.topic import VectorTopic

log = logging.getLogger(__name__)

KEEP_SNAPSHOTS = 5
DOWNLOAD_FOLDER = ".download"


@dataclass(frozen=True)
class Delivery:
    topic: "VectorTopic | None" = None  # of words
    location: Location | None = None
    keep_snapshots: int = KEEP_SNAPSHOTS
    take_over: tuple[str, ...] = ()  # the owners that may be replaced
    documents: "VectorTopic | None" = None

    def with_topics(self, words: str | None, documents: str | None, kafka: Kafka) -> Self:
        if words and words == documents:
            raise UsageError(
                f"The topic {words} cannot take both words and documents.", "Give each its own."
            )
        return replace(
            self,
            topic=_topic("--publish-topic", words, kafka),
            documents=_topic("--publish-documents", documents, kafka),
        )

    def __bool__(self) -> bool:
        return bool(self.flags)

    @property
    def flags(self) -> list[str]:
        """Of the destinations that there are."""
        destinations = {
            "--publish-topic": self.topic,
            "--publish-to": self.location,
            "--publish-documents": self.documents,
        }
        return [flag for flag, destination in destinations.items() if destination]

    def destinations(self) -> list["Delivery"]:
        """One for each destination that changes only with a snapshot."""
        to_location = replace(self, topic=None, documents=None)
        to_topic = replace(self, location=None, documents=None)
        return [each for each in (to_location, to_topic) if each]

    @contextlib.contextmanager
    def predecessor(self, index: Path) -> Iterator[Path | None]:
        """The newest published snapshot, for an index that has none of its own.

        A merged or rebuilt index is new, and must continue the space that consumers have.
        """
        if not self.location or SnapshotStore(index).names():
            yield None
            return
        published = open_published(self.location)
        names = published.names()
        if not names:
            yield None
            return
        # Always the same folder, so that snapshots that keep being killed cannot fill the disk.
        with scratch_directory(index / DOWNLOAD_FOLDER) as scratch:
            published.download(names[-1], scratch / names[-1])
            yield scratch / names[-1]

    def publish(self, index: Path, snapshot: Path | None, progress: Progress = silent) -> Published:
        """Without a snapshot, the words and snapshots that were published leave."""
        if not self:
            return Published()
        publisher = Publisher.of(index, snapshot, self.take_over)
        name = snapshot.name if snapshot else ""
        if self.location:
            progress(f"Publishing to {self.location}", 0, None)
            name = self._copy(self.location, publisher, index, snapshot)
        sent = Published()
        if self.topic:
            from ri_stream.delivery.word_topic import publish_words

            progress(f"Publishing to {self.topic.name}", 0, None)
            opened = Snapshot(snapshot) if snapshot else None
            sent = publish_words(self.topic, opened, name, publisher)
            _log_sent(sent, self.topic.name)
        if self.documents:
            from ri_stream.delivery.document_topic import publish_documents

            more = publish_documents(self.documents, index, snapshot, self.take_over, progress)
            _log_sent(more, self.documents.name)
            sent = sent.plus(more)
        return sent

    def _copy(
        self, location: Location, publisher: Publisher, index: Path, snapshot: Path | None
    ) -> str:
        """Returns the snapshot's name at the location."""
        published = open_published(location)
        destination = str(location.resolve() if isinstance(location, Path) else location)
        publisher.require_own(destination, owner_of(published))
        if snapshot is None:
            for old in published.names():
                published.remove(old)
            return ""
        name = publish_snapshot(snapshot, published)
        publisher.remember(destination)
        prune_published(published, self.keep_snapshots, SnapshotStore(index))
        return name


def _topic(flag: str, name: str | None, kafka: Kafka) -> "VectorTopic | None":
    if not name:
        return None
    if name in (*kafka.topics, kafka.dead_letter_topic):
        raise UsageError(
            f"The topic {name} holds text, so it cannot take the vectors.",
            f"Give {flag} a topic of its own.",
        )
    from ri_stream.delivery.topic import VectorTopic  # it loads the Kafka client

    return VectorTopic(name, kafka.config(), kafka.broker_timeout)


def _log_sent(sent: Published, topic: str) -> None:
    if sent.records:
        counts = f"{sent.vectors:,} vectors and {sent.tombstones:,} tombstones"
        log.info("Sent %s to %s", counts, topic)
