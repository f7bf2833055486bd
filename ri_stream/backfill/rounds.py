"""Collects batches, has the rows of their tasks added up, and commits all of that at once.

Until that commit, the index has no position beyond the last round. So whatever is killed or runs
twice, nothing is lost and nothing counts twice.
"""

import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ri_stream.backfill.cluster import DaskCluster
from ri_stream.backfill.scratch import Scratch
from ri_stream.backfill.tasks import MapTask, TaskBatch
from ri_stream.errors import SourceError
from ri_stream.progress import Progress
from ri_stream.sources.files.source import memory_of
from ri_stream.sources.protocol import BATCH_BYTES
from ri_stream.store.bulk.model import PartialSums, RunFile
from ri_stream.store.bulk.reducing import key_ranges
from ri_stream.store.bulk.writer import BulkCommit, BulkLoad, store_runs
from ri_stream.store.model import Batch
from ri_stream.store.writer import Writer

log = logging.getLogger(__name__)

# A larger round leaves the index's process fewer rows to write, and loses more work to a crash.
TASKS_A_SLOT = 16
# Of documents and of the hashes of records, which all go into one transaction.
MAX_TRANSACTION_BYTES = 2 << 30
# Of text that this process has read itself.
MAX_UNSUMMED_BYTES = 4 * BATCH_BYTES


class Rounds:
    def __init__(
        self,
        cluster: DaskCluster,
        writer: Writer,
        scratch: Scratch,
        progress: Progress,
        on_commit: Callable[[list[Batch]], None],
    ) -> None:
        self._cluster = cluster
        self._writer = writer
        self._scratch = scratch
        self._progress = progress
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
            self._commit_sums(batches, taken)
        elif batches:
            self._writer.commit(batches)
        self._on_commit(batches)

    def _begin(self) -> None:
        self._batches: list[Batch] = []
        self._taken: dict[MapTask[Any], list[int]] = {}  # the numbers of each task's pieces
        self._summed_bytes = 0
        self._unsummed_bytes = 0
        self._max_tasks = 0

    def _add_summed(self, batch: TaskBatch) -> None:
        if batch.task not in self._taken:
            is_full = len(self._taken) >= self._max_tasks
            if is_full or self._summed_bytes >= MAX_TRANSACTION_BYTES:
                self.commit()
                self._max_tasks = TASKS_A_SLOT * self._cluster.slots()
        self._batches.append(batch)
        self._taken.setdefault(batch.task, []).append(batch.number)
        self._summed_bytes += memory_of(batch) + _edit_bytes([batch])

    def _add_unsummed(self, batch: Batch) -> None:
        # A truncation deletes stored documents ahead of its commit, so they must be stored.
        if self._taken and any(edit.is_truncation for edit in batch.edits):
            self.commit()
            self._batches.append(batch)
            self.commit()
            return
        self._batches.append(batch)
        self._unsummed_bytes += memory_of(batch)

    def _commit_sums(self, batches: list[Batch], taken: dict[MapTask[Any], list[int]]) -> None:
        sums = self._sums_of(taken)
        files = [file for each in sums for file in each.runs]
        used = {file[0].span.name for file in files}
        used.update(span.name for each in sums for spans in each.edits for span in spans)
        new_runs = store_runs(self._writer, self._scratch, self._add_up(files, used))

        total = _edit_bytes(batches)
        done = 0

        def on_edits(size: int) -> None:
            nonlocal done
            done += size
            self._progress("Storing documents", done, total)

        load = BulkLoad(self._scratch, batches, sums, new_runs, on_edits)
        self._writer.apply(functools.partial(BulkCommit, load=load))
        self._delete(sorted(used))
        with self._writer.store.read() as state:
            log.info("Committed. The index holds %s tokens.", f"{state.totals.tokens:,}")

    def _delete(self, names: list[str]) -> None:
        """This too takes long enough to be shared out."""
        count = min(self._cluster.slots(), len(names))
        shares = [functools.partial(self._scratch.delete, names[at::count]) for at in range(count)]
        for pending in [self._cluster.submit("delete", work, is_urgent=True) for work in shares]:
            pending.wait()

    def _sums_of(self, taken: dict[MapTask[Any], list[int]]) -> list[PartialSums]:
        """A task is run again without those of its pieces that do not count, such as copies."""
        exact = {}
        for task, numbers in taken.items():
            is_whole = len(numbers) == len(task.pieces)
            exact[task] = task if is_whole else task.of_only(numbers)
            exact[task].submit(is_urgent=True)
        for task, numbers in taken.items():
            again = exact[task]
            again.wait()
            if again is not task and again.identities != [task.identities[n] for n in numbers]:
                raise SourceError("A file changed while it was read.", "Run the command again.")
        return [task.sums for task in exact.values()]

    def _add_up(self, files: Sequence[RunFile], used: set[str]) -> Iterator[RunFile]:
        """The sums, in the order of their keys. It adds the names of their files to `used`."""
        dimensions = self._writer.store.settings.dimensions
        pending = []
        for keys in key_ranges(files, self._cluster.slots()):
            work = functools.partial(keys.add_up, self._scratch, dimensions)
            pending.append(self._cluster.submit("add", work, is_urgent=True))
        for done, result in enumerate(pending):
            self._progress("Adding rows", done, len(pending))
            file = result.wait()
            used.update(block.span.name for block in file)
            yield file


def _edit_bytes(batches: Sequence[Batch]) -> int:
    summed = (batch for batch in batches if isinstance(batch, TaskBatch))
    return sum(span.size for batch in summed for span in batch.summed_edits)
