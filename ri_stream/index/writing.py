"""The methods of `Index` that add and remove text."""

import contextlib
import threading
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np

from ri_stream.errors import InputError
from ri_stream.index.base import IndexBase
from ri_stream.index.contexts import warn_of_single_tokens
from ri_stream.index.ingest import ingest
from ri_stream.index.summary import Counters, IngestSummary
from ri_stream.progress import Progress, silent
from ri_stream.sources.objects import BatchBuilder, plain, with_times
from ri_stream.sources.plan import SourceLike, SourcePlan
from ri_stream.sources.protocol import BATCH_BYTES
from ri_stream.sources.records import BadRecord, checked_id

Time = str | int | float | date | np.datetime64
# A text, its tokens, or a mapping with "text" and any of "time", "title" and "link".
Item = str | Sequence[str] | Mapping[str, Any]
Documents = Mapping[str, Item] | Mapping[int, Item] | Iterable[tuple[str | int, Item]]


class Writing(IndexBase):
    def add(
        self, texts: str | Iterable[Item], *, times: Time | Iterable[Time] | None = None
    ) -> None:
        """Counts samples. They have no ids, so they cannot be replaced, forgotten or searched.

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
                there may be a dict with "text", and any of "title", "link" and "time".
            times: As for `add`.

        Raises:
            RiStreamError: An item is no document. The items before it were added.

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
        with self.writer() as writer:
            unknown = writer.forget(names)
            writer.fold(only_if_due=True)
        return unknown

    def ingest(
        self,
        *sources: SourceLike,
        progress: Progress = silent,
        stop: threading.Event | None = None,
        **options: Any,
    ) -> IngestSummary:
        """Reads files, folders or Kafka up to their present end. A later call reads what is new.

        Args:
            sources: Paths, or one `Kafka`.
            stop: Setting this event ends the call early, with all that was read committed.
            options: The options of `ri-stream ingest` that say how to read, as `id_field="id"`.

        Raises:
            RiStreamError: A record cannot be read. All before it is committed.

        >>> _ = Path("posts.csv").write_text("id,body\\n7,a bus needs fuel\\n")
        >>> index.ingest("posts.csv", id_field="id", text_field="body").samples_added
        1
        >>> index.ingest("posts.csv").samples_added
        0
        """
        return self.ingest_plan(SourcePlan.of(sources, options), progress, stop)

    def ingest_plan(
        self, plan: SourcePlan, progress: Progress = silent, stop: threading.Event | None = None
    ) -> IngestSummary:
        """`ingest`, for a source whose options have been parsed."""
        with self.writer() as writer:
            before = Counters.of(writer.store)
            with contextlib.closing(plan.open(writer.store, follow=False)) as source:

                def report(_: object) -> None:
                    progress("Reading", source.status.done, source.status.total)

                ingest(source, writer, stop or threading.Event(), on_iteration=report)
            if source.exhausted:
                progress("Compacting", 0, None)
                writer.fold()
            warn_of_single_tokens(writer.store)
            return IngestSummary.between(before, Counters.of(writer.store), source.exhausted)

    def _write(self, items: Iterable[Any], times: object, have_ids: bool) -> None:
        if times is not None and not self.settings.period:
            raise InputError(
                f"The index {self.path} has no periods, so it keeps no times.",
                'Leave them out, or make a new index with period="day".',
            )
        with self.writer() as writer:
            builder = BatchBuilder(self.settings, have_ids)
            try:
                for number, (item, time) in enumerate(with_times(items, times)):
                    builder.append(number, item, time)
                    if builder.size >= BATCH_BYTES:
                        writer.commit([builder.take()])
            finally:
                # So that an error can say exactly what is in the index.
                writer.commit([builder.take()])
            writer.fold(only_if_due=True)
