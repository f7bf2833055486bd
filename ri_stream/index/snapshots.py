"""The methods of `Index` that take snapshots, keep them and open them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ri_stream.delivery.location import Location, parse_location
from ri_stream.index.base import IndexBase, PathLike
from ri_stream.progress import Progress, silent
from ri_stream.sources.kafka.options import Kafka

if TYPE_CHECKING:
    from ri_stream.index.writing import Time
    from ri_stream.query.view import View
    from ri_stream.snapshot.reader import Snapshot
    from ri_stream.snapshot.store import KeptSnapshot, SnapshotStore


class Snapshots(IndexBase):
    """Its methods import what they need, so that `ingest` and `status` start without it."""

    def snapshot(
        self,
        out: PathLike | None = None,
        *,
        since: "Time | None" = None,
        until: "Time | None" = None,
        align_to: "Snapshot | PathLike | None" = None,
        new_space: bool = False,
        reset_options: bool = False,
        publish_to: PathLike | Location | None = None,
        publish_topic: str | None = None,
        publish_documents: str | None = None,
        kafka: Kafka | None = None,
        keep_snapshots: int = 5,
        take_over: str | Sequence[str] = (),
        progress: Progress = silent,
        **options: Any,
    ) -> "Snapshot":
        """Makes vectors from the index as it is now, in the space of the snapshot before.

        It works beside a running daemon. The snapshot is pinned, so the daemon never prunes it.

        Args:
            out: A new directory for the snapshot, which the index then does not serve.
            since: With `out`, use only the text from this time on.
            until: With `out`, use only the text before this time.
            align_to: Continue the space of this snapshot, which may be of another index.
            new_space: Start a new space. Stored vectors then no longer fit.
            reset_options: Use the defaults in place of the options that the index remembers.
            publish_to: Copy the snapshot to this directory, or to "s3://BUCKET/PREFIX".
            publish_topic: Make this compacted topic of `kafka` equal to the snapshot.
            publish_documents: Make this compacted topic equal to the documents' vectors.
            keep_snapshots: How many snapshots stay at `publish_to`, besides one a day.
            take_over: The index to replace at those destinations, as an error message named it.
            options: The other options of `ri-stream snapshot`, as `min_count=2`.

        Raises:
            RiStreamError: No word has been seen `min_count` times, or publishing failed.

        >>> "truck" in index.snapshot(min_count=1)
        True
        """
        from ri_stream.delivery.delivery import Delivery
        from ri_stream.index.take import take_and_publish
        from ri_stream.snapshot.reader import Snapshot
        from ri_stream.snapshot.request import SnapshotRequest
        from ri_stream.sources.scalars import plain

        request = SnapshotRequest(
            options=options,
            reset_options=reset_options,
            out=_path_if_any(out),
            since=plain(since),
            until=plain(until),
            align_to=align_to.path if isinstance(align_to, Snapshot) else _path_if_any(align_to),
            new_space=new_space,
        )
        delivery = Delivery(
            location=None if publish_to is None else parse_location(publish_to),
            keep_snapshots=keep_snapshots,
            take_over=(take_over,) if isinstance(take_over, str) else tuple(take_over),
        )
        delivery = delivery.with_topics(publish_topic, publish_documents, kafka or Kafka())
        return Snapshot(take_and_publish(self.path, request, delivery, progress))

    def view(self, name: str | None = None) -> "View":
        """What answers queries: a snapshot, together with the index as it is at each query.

        Args:
            name: A kept snapshot's name. By default it is the newest valid one.

        >>> index.view().search("truck").hits[0].id
        'b'
        """
        from ri_stream.query.view import View

        return View.open(self.path if name is None else self._snapshots().resolve(name))

    def snapshots(self) -> list["KeptSnapshot"]:
        """The kept snapshots, oldest first.

        >>> [each.name for each in index.snapshots()] == [vectors.name]
        True
        """
        return self._snapshots().describe()

    def pin(self, name: str) -> Path:
        """Spares a snapshot from the daemon's pruning, and returns its path.

        >>> index.pin(vectors.name) == vectors.path
        True
        """
        snapshots = self._snapshots()
        path = snapshots.resolve(Path(name).name)
        snapshots.pin(path.name)
        return path

    def unpin(self, name: str) -> Path:
        """Lets the daemon prune a snapshot, and returns its path.

        >>> _ = index.unpin(vectors.name)
        >>> index.snapshots()[0].pinned
        False
        """
        snapshots = self._snapshots()
        path = snapshots.resolve(Path(name).name)
        snapshots.unpin(path.name)
        return path

    def _snapshots(self) -> "SnapshotStore":
        from ri_stream.snapshot.store import SnapshotStore

        return SnapshotStore(self.path)


def _path_if_any(given: PathLike | None) -> Path | None:
    return None if given is None else Path(given).expanduser()
