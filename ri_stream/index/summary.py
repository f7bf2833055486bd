"""What one run of ingest has done."""

from dataclasses import dataclass
from typing import Self

from ri_stream.store.model import Totals
from ri_stream.store.store import Store


@dataclass(frozen=True)
class Counters:
    totals: Totals
    rejected: int

    @classmethod
    def of(cls, store: Store) -> Self:
        with store.read() as state:
            return cls(state.totals, sum(state.rejected().values()))


@dataclass(frozen=True)
class IngestSummary:
    """What `ri-stream ingest --json` prints."""

    samples_added: int
    tokens_added: int
    samples_removed: int  # replaced or deleted
    documents_replaced: int  # by a later text with the same id
    outdated: int  # records that lost to a newer version of their id
    tokens_dropped: int  # for their length
    rejected: int
    filtered: int  # by --where
    expired: int  # older than the retention
    samples: int  # in the index now, as are `tokens`
    tokens: int
    complete: bool  # false if it was stopped before the source's end

    @classmethod
    def between(cls, before: Counters, after: Counters, complete: bool) -> Self:
        change = after.totals.plus(before.totals, -1)
        return cls(
            samples_added=change.samples_added,
            tokens_added=change.tokens_added,
            samples_removed=change.samples_removed,
            documents_replaced=change.documents_replaced,
            outdated=change.outdated,
            tokens_dropped=change.tokens_dropped,
            # A reject that was held for a file leaves when the file is corrected.
            rejected=max(after.rejected - before.rejected, 0),
            filtered=change.filtered,
            expired=change.expired,
            samples=after.totals.samples,
            tokens=after.totals.tokens,
            complete=complete,
        )
