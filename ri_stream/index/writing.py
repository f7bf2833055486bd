"""The methods of `Index` that add and remove text."""

import contextlib
import logging
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np

from ri_stream.backfill.options import WorkerOptions
from ri_stream.errors import InputError, StoreError
from ri_stream.index.base import IndexBase, PathLike
from ri_stream.index.contexts import warn_of_single_tokens
from ri_stream.index.ingest import ingest
from ri_stream.index.summary import Counters, IngestSummary
from ri_stream.progress import Progress, silent
from ri_stream.sources.objects import BatchBuilder, with_times
from ri_stream.sources.plan import SourceLike, SourcePlan
from ri_stream.sources.protocol import BATCH_BYTES
from ri_stream.sources.records import BadRecord, checked_id
from ri_stream.sources.scalars import plain
from ri_stream.store.model import Batch
from ri_stream.store.writer import Writer
from ri_stream.writes.channel import WriteChannel
from ri_stream.writes.model import Outcome, Write

log = logging.getLogger(__name__)

Time = str | int | float | date | np.datetime64
# A text, its tokens, or a mapping with "text" and any of "time", "title", "link" and "fields".
Item = str | Sequence[str] | Mapping[str, Any]
Documents = Mapping[str, Item] | Mapping[int, Item] | Iterable[tuple[str | int, Item]]


class Writing(IndexBase):
    def add(
        self, texts: str | Iterable[Item], *, times: Time | Iterable[Time] | None = None
    ) -> None:
        """Counts samples. They have no ids, so they cannot be replaced, forgotten or searched.

        Beside a running daemon, this and `put` and `forget` hand their changes to the daemon.

        Args:
            texts: One text, or any iterable of texts or of lists of tokens. Tokens still pass
                through the tokeniser.
            times: For an index with periods: one time for all the samples, or one for each. A time
                is a string, a `date`, a `datetime`, a NumPy or pandas timestamp, or a number since
                1970.

        Raises:
            RiStreamError: An item is no text. The items before it were added.

        >>> index.add(["a bus needs fuel", ["the", "bird", "eats", "seed"]])
        >>> index.status()["samples"]
        19
        """
        if isinstance(texts, Mapping):
            raise InputError("add() takes texts without ids.", "Give documents to put().")
        items = [texts] if isinstance(texts, str) else texts
        self._write(items, times, have_ids=False)

    def put(self, documents: Documents, *, times: Time | Iterable[Time] | None = None) -> None:
        """Adds texts under their ids. An id that is already there has its text replaced.

        Args:
            documents: A mapping of ids to texts, or pairs of an id and a text. In place of a text
                there may be a dict with "text", and any of "title", "link", "time" and "fields".
                The last is a dict of the values to keep for filters.
            times: As for `add`.

        Raises:
            RiStreamError: An item is no document, or its id came from Kafka, which would override
                it. The items before it were added.

        >>> index.put({"a": "my dog eats fish", "c": {"text": "a bus", "title": "Buses"}})
        >>> index.status()["documents"]
        3
        """
        items = documents.items() if isinstance(documents, Mapping) else documents
        self._write(items, times, have_ids=True)

    def forget(self, *ids: str | int) -> list[str]:
        """Deletes documents. The index then equals one that never saw them.

        Returns:
            The ids that the index did not know.

        Raises:
            RiStreamError: A document came from Kafka, where it needs a tombstone.

        >>> index.forget("a", "unknown")
        ['unknown']
        """
        try:
            names = [checked_id(plain(name)) for name in ids]
        except BadRecord as bad:
            raise InputError(
                f"Cannot forget that: {bad.detail}.", "Give each id as an argument of its own."
            ) from None
        with WriteChannel(self.path, self.writer) as channel:
            outcome = channel.send(Write(deleted_ids=list(dict.fromkeys(names))))
        if outcome.refusal:
            raise StoreError(f"Nothing was forgotten. {outcome.refusal}")
        return outcome.unknown_ids

    def ingest(
        self,
        *sources: SourceLike,
        progress: Progress = silent,
        stop: threading.Event | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        scratch: PathLike | None = None,
        **options: Any,
    ) -> IngestSummary:
        """Reads files, folders or Kafka up to their present end. A later call reads what is new.

        Args:
            sources: Paths, addresses such as "s3://bucket/prefix", or one `Kafka`.
            stop: Setting this event ends the call early, with all that was counted committed.
            workers: Shares the work among so many new processes. They import the main module, so a
                script must make this call under `if __name__ == "__main__":`.
            scheduler: Shares the work out on the Dask cluster at this address.
            scratch: Where the workers put their sums: a prefix in S3, or a shared directory.
            options: The options of `ri-stream ingest` that say how to read, as `id_field="id"`.

        Raises:
            RiStreamError: A record cannot be read. All before it is committed.

        >>> _ = Path("posts.csv").write_text("id,body\\n7,a bus needs fuel\\n")
        >>> index.ingest("posts.csv", id_field="id", text_field="body").samples_added
        1
        >>> index.ingest("posts.csv").samples_added
        0
        """
        plan = SourcePlan.of(sources, options)
        return self.ingest_plan(plan, progress, stop, WorkerOptions(workers, scheduler, scratch))

    def ingest_plan(
        self,
        plan: SourcePlan,
        progress: Progress = silent,
        stop: threading.Event | None = None,
        workers: WorkerOptions | None = None,
    ) -> IngestSummary:
        """`ingest`, for a source whose options have been parsed."""
        stop = stop or threading.Event()
        with self.writer() as writer:
            before = Counters.of(writer.store)
            if workers and workers.are_wanted:
                from ri_stream.backfill.loading import backfill

                is_complete = backfill(plan, workers, writer, progress, stop)
            else:
                is_complete = _ingest_alone(plan, writer, progress, stop)
            if is_complete:
                progress("Compacting", 0, None)
                writer.fold()
            warn_of_single_tokens(writer.store)
            return IngestSummary.between(before, Counters.of(writer.store), is_complete)

    def _write(self, items: Iterable[Any], times: object, have_ids: bool) -> None:
        if times is not None and not self.settings.period:
            raise InputError(
                f"The index {self.path} has no periods, so it keeps no times.",
                'Leave them out, or make a new index with period="day".',
            )
        builder = BatchBuilder(self.settings, have_ids)
        expired = 0
        with WriteChannel(self.path, self.writer) as channel:
            for first, batch in _batches(builder, with_times(items, times)):
                expired += _send_batch(channel, first, batch).expired
        if expired:
            log.warning("Items that are older than the retention, and added nothing: %d.", expired)


def _ingest_alone(
    plan: SourcePlan, writer: Writer, progress: Progress, stop: threading.Event
) -> bool:
    """Returns whether it has reached the source's end."""
    with contextlib.closing(plan.open(writer.store, follow=False)) as source:

        def report(_: object) -> None:
            progress("Reading", source.status.done, source.status.total)

        ingest(source, writer, stop, on_iteration=report)
    return source.exhausted


def _batches(
    builder: BatchBuilder, items: Iterable[tuple[Any, object]]
) -> Iterator[tuple[int, Batch]]:
    """Each comes with the number of its first item.

    An error is raised after the items before it, so that it can say exactly what is in the index.
    """
    first = 0
    try:
        for number, (item, time) in enumerate(items):
            builder.append(number, item, time)
            if builder.size >= BATCH_BYTES:
                yield first, builder.take()
                first = number + 1
    except (Exception, KeyboardInterrupt):
        yield first, builder.take()
        raise
    yield first, builder.take()


def _send_batch(channel: WriteChannel, first: int, batch: Batch) -> Outcome:
    # An archive may reach further back than the retention, so what has expired is no error.
    write = Write(batch.edits, texts=batch.texts, times=batch.times, skips_expired=True)
    outcome = channel.send(write)
    refusal = outcome.refusal
    if refusal is None:
        return outcome
    if refusal.place is None:
        raise StoreError(refusal.cause, refusal.remedy)
    # The documents before the refused one are added, as they are before a bad one.
    _send_batch(channel, first, Batch(edits=batch.edits[: refusal.place]))
    cause = f"Item {first + refusal.place} is refused. {refusal}"
    raise StoreError(cause, "The items before it were added.")
