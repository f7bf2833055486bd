"""Collects batches into rounds, each of which is committed at once with the sums of its tasks.

Until that commit, the index has no position beyond the last round. So whatever is killed or runs
twice, nothing is lost and nothing counts twice.
"""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from ri_stream.backfill.cluster import DaskCluster
from ri_stream.backfill.joining import Joiner
from ri_stream.backfill.tasks import Mapper, MapTask, TaskBatch
from ri_stream.errors import SourceError
from ri_stream.sources.files.source import memory_of
from ri_stream.sources.protocol import BATCH_BYTES
from ri_stream.store.bulk.model import SummedPieces
from ri_stream.store.bulk.sorted_files import bytes_of
from ri_stream.store.model import Batch
from ri_stream.store.writer import Writer

log = logging.getLogger(__name__)

# A larger round leaves the index's process fewer rows to write, and loses more work to a crash.
TASKS_A_SLOT = 16
# Of documents and of the hashes of records, which all go into one transaction.
MAX_TRANSACTION_BYTES = 2 << 30
# Of text that this process has read itself.
MAX_UNSUMMED_BYTES = 4 * BATCH_BYTES

# The place of a piece's batch in the round, by the piece's number in its task.
Places = dict[int, int]


class Rounds:
    def __init__(
        self,
        cluster: DaskCluster,
        mapper: Mapper,
        writer: Writer,
        joiner: Joiner,
        on_commit: Callable[[list[Batch]], None],
    ) -> None:
        self._cluster = cluster
        self._mapper = mapper
        self._writer = writer
        self._joiner = joiner
        self._on_commit = on_commit
        self._begin()

    def add(self, batches: Sequence[Batch]) -> None:
        """Commits them now, unless they or earlier ones wait for their rows."""
        for batch in batches:
            if isinstance(batch, TaskBatch):
                self._add_summed(batch)
            else:
                self._add_unsummed(batch)
        if not self._taken or self._unsummed_bytes >= MAX_UNSUMMED_BYTES:
            self.commit()

    def commit(self) -> None:
        batches = self._batches
        taken = self._taken
        self._begin()
        if taken:
            self._joiner.commit(batches, _sums_of(taken) + self._own_edits(batches))
            with self._writer.store.read() as state:
                log.info("Committed. The index holds %s tokens.", f"{state.totals.tokens:,}")
        elif batches:
            self._writer.commit(batches)
        self._on_commit(batches)

    def _begin(self) -> None:
        self._batches: list[Batch] = []
        self._taken: dict[MapTask[Any], Places] = {}
        self._summed_bytes = 0
        self._unsummed_bytes = 0
        self._max_tasks = 0

    def _add_summed(self, batch: TaskBatch) -> None:
        if batch.task not in self._taken:
            is_full = len(self._taken) >= self._max_tasks
            if is_full or self._summed_bytes >= MAX_TRANSACTION_BYTES:
                self.commit()
                self._max_tasks = TASKS_A_SLOT * self._cluster.slots()
            self._taken[batch.task] = {}
            self._summed_bytes += bytes_of(batch.task.sums.edits)
        self._taken[batch.task][batch.number] = len(self._batches)
        self._batches.append(batch)
        self._summed_bytes += memory_of(batch)

    def _add_unsummed(self, batch: Batch) -> None:
        if self._taken and _needs_own_commit(batch):
            self.commit()
            self._batches.append(batch)
            self.commit()
            return
        self._batches.append(batch)
        self._unsummed_bytes += memory_of(batch)

    def _own_edits(self, batches: Sequence[Batch]) -> list[SummedPieces]:
        """They must take their turns among the workers' edits, so they are summed like those."""
        places = [place for place, batch in enumerate(batches) if batch.edits]
        if not places:
            return []
        return [SummedPieces(self._mapper.map_edits(batches[place] for place in places), places)]


def _needs_own_commit(batch: Batch) -> bool:
    """A truncation concerns every id, and the edits from a pipe are dated by their commit."""
    if batch.edits and batch.written is None:
        return True
    return any(edit.is_truncation for edit in batch.edits)


def _sums_of(taken: dict[MapTask[Any], Places]) -> list[SummedPieces]:
    """A task is run again without those of its pieces that do not count, such as copies."""
    exact = {}
    for task, places in taken.items():
        is_whole = len(places) == len(task.pieces)
        exact[task] = task if is_whole else task.of_only(sorted(places))
        exact[task].submit(is_urgent=True)
    found = []
    for task, places in taken.items():
        numbers = sorted(places)
        again = exact[task]
        again.wait()
        if again.identities != [task.identities[number] for number in numbers]:
            raise SourceError("A file changed while it was read.", "Run the command again.")
        found.append(SummedPieces(again.sums, [places[number] for number in numbers]))
    return found
