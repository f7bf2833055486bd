"""What the ingest loop needs of a source."""

from dataclasses import dataclass, field
from typing import Protocol

from ri_stream.store.model import Batch, add_unchanged_texts

# A poll returns about this much text at most, which bounds a commit's memory.
BATCH_BYTES = 8 << 20
# So many bad records in a row mean a wrong option, and stop the source.
MAX_REJECTS_IN_A_ROW = 100


@dataclass(frozen=True)
class SourceStatus:
    """Read from other threads, so a source replaces it whole."""

    problem: str = ""  # why the source cannot be read now; empty when it can
    done: float = 0  # progress, in any unit
    total: float | None = None
    # Unread offsets, by topic and partition.
    partition_lag: dict[tuple[str, int], int] = field(default_factory=dict)
    set_aside: tuple[str, ...] = ()  # files that are not read until they are corrected


class Source(Protocol):
    exhausted: bool  # all that was asked for has been returned. Never true while following

    @property
    def status(self) -> SourceStatus: ...

    def poll(self, seconds: float) -> list[Batch]:
        """Returns as soon as it has read all that has arrived, or `BATCH_BYTES` of it.

        It never blocks much longer than `seconds`, so that the loop can stop. At an error that
        must stop the loop, it first returns all that came before, and the next call raises.
        """

    def committed(self, batches: list[Batch]) -> None:
        """These batches are now durable. They come in order, and a later poll may come first."""

    def close(self) -> None: ...


def add_notes(total: Batch, later: Batch) -> None:
    """Adds a later batch's rejects, counters and notes, for a worker that sums its samples."""
    total.rejects += later.rejects
    total.held = later.held
    total.filtered += later.filtered
    total.skipped_tombstones += later.skipped_tombstones
    total.feed.tables |= later.feed.tables
    add_unchanged_texts(total.feed.unchanged_texts, later)
