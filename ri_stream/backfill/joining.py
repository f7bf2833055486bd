"""Has the workers reduce a round's sums, and copies their results into the index."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from ri_stream.backfill.cluster import DaskCluster, PendingResult, Result
from ri_stream.backfill.scratch import Scratch
from ri_stream.progress import Progress
from ri_stream.store.bulk import rows, winners
from ri_stream.store.bulk.commit import BulkCommit, BulkLoad, store_rows
from ri_stream.store.bulk.model import SummedPieces
from ri_stream.store.bulk.sorted_files import SortedFile, bytes_of, key_ranges
from ri_stream.store.bulk.winners import AppliedEdits, RangeEditor
from ri_stream.store.bulk.write_back import early_write_back
from ri_stream.store.lsm import rollups, runs
from ri_stream.store.lsm.compaction import due_compactions
from ri_stream.store.lsm.runs import Run
from ri_stream.store.model import Batch
from ri_stream.store.writer import Writer


class Joiner:
    def __init__(
        self, cluster: DaskCluster, writer: Writer, scratch: Scratch, progress: Progress
    ) -> None:
        self._cluster = cluster
        self._writer = writer
        self._store = writer.store
        self._scratch = scratch
        self._progress = progress
        # The newest runs stay in the scratch space, in case they are to be added up again.
        self._kept: list[SortedFile] = []
        self._used: list[SortedFile] = []  # are to be deleted
        self._deleting: list[PendingResult[None]] = []

    def commit(self, batches: Sequence[Batch], tasks: Sequence[SummedPieces]) -> None:
        """The tasks have summed all of the batches' edits, and some of their samples."""
        self._used += self._kept
        self._kept = []
        applied = self._apply_edits(batches, tasks)
        files = [file for task in tasks for file in task.sums.rows]
        files += [file for each in applied for file in each.corrections]
        self._used += files
        new_runs = self._add_new_rows(files)
        self._delete_used()

        done = 0

        def on_stored(size: int) -> None:
            nonlocal done
            done += size
            self._progress("Storing documents", done, total)

        sums = [task.sums for task in tasks]
        load = BulkLoad(self._scratch, batches, sums, applied, new_runs, on_stored)
        total = bytes_of(load.record_files)
        with early_write_back(self._store.environment):
            self._writer.apply(functools.partial(BulkCommit, load=load))
        self._used += load.record_files

    def finish(self) -> None:
        """Has the workers make the compactions and the rollups that the writer would make next."""
        with self._writer.compaction_paused():
            self._delete_used()
            while jobs := list(due_compactions(run for run in self._listed() if not run.parts)):
                self._add_stored_rows(jobs, are_rollups=False)
            if jobs := list(rollups.due(self._listed())):
                self._add_stored_rows(jobs, are_rollups=True)
        self._used += self._kept
        self._kept = []
        self._delete_used()
        for pending in self._deleting:
            pending.wait()

    def _apply_edits(
        self, batches: Sequence[Batch], tasks: Sequence[SummedPieces]
    ) -> list[AppliedEdits]:
        files = [file for task in tasks for file in task.sums.edits]
        if not files:
            return []
        with self._store.read() as state:
            editor = RangeEditor.of(state, self._scratch, batches, tasks)
            ids = [packed for task in tasks for packed in task.sums.ids]
            files += winners.write_stored_values(state.txn, self._scratch, ids)
        self._used += [editor.origins, *files]
        ranges = key_ranges(files, self._cluster.slots(), winners.RANGE_BYTES)
        works = [functools.partial(editor.apply, ids) for ids in ranges]
        return list(self._run("Applying edits", works))

    def _add_new_rows(self, files: list[SortedFile]) -> list[Run]:
        """One run for each period and table."""
        with self._store.read() as state:
            if state.cutoff is not None:
                files = rows.without_expired(files, state.cutoff)
        has_periods = self._store.settings.period is not None
        new = {}
        for prefix, (period, table) in rows.kinds_of(files).items():
            number = self._writer.new_run_number()
            new[prefix] = Run(number, 0, period if has_periods else None, table)
        prefixes = {prefix: run.prefix for prefix, run in new.items()}
        return self._add_rows([rows.renamed(file, prefixes) for file in files], new.values())

    def _listed(self) -> list[Run]:
        """Without the runs that have expired."""
        with self._store.read() as state:
            listed = runs.listed(state.txn)
            cutoff = state.cutoff
        return [run for run in listed if cutoff is None or (run.period or 0) >= cutoff]

    def _add_stored_rows(self, jobs: Sequence[Sequence[Run]], are_rollups: bool) -> None:
        """Each job's runs are added into one, which replaces them unless it is a rollup."""
        kept = rows.by_run(self._kept)
        new = []
        files = []
        for job in jobs:
            parts = [run.number for run in job] if are_rollups else []
            total = Run(self._writer.new_run_number(), 0, job[0].period, job[0].table, parts)
            new.append(total)
            for run in job:
                terms = kept.get(run.prefix) or self._export(run)
                files += [rows.renamed(file, {run.prefix: total.prefix}) for file in terms]
        new = self._add_rows(files, new)
        old = [] if are_rollups else [run for job in jobs for run in job]
        with self._store.environment.write() as txn:
            runs.replace(txn, old, new)

    def _export(self, run: Run) -> list[SortedFile]:
        with self._store.environment.read() as txn:
            files = rows.export(txn, run, self._scratch)
        self._used += files
        return files

    def _add_rows(self, files: Sequence[SortedFile], new: Iterable[Run]) -> list[Run]:
        """Stores the sums of the files' blocks, and returns their runs with the sizes."""
        ranges = key_ranges(files, self._cluster.slots(), rows.RANGE_BYTES)
        dimensions = self._store.settings.dimensions
        works = [functools.partial(rows.add_up, self._scratch, each, dimensions) for each in ranges]
        sizes: Counter[bytes] = Counter()

        def sums() -> Iterator[SortedFile]:
            for added in self._run("Adding rows", works):
                sizes.update(added.sizes)
                self._kept += added.files
                yield from added.files

        store_rows(self._store.environment, self._scratch, sums())
        return [run._replace(size=sizes[run.prefix]) for run in new]

    def _run(self, stage: str, works: Sequence[Callable[[], Result]]) -> Iterator[Result]:
        """Ahead of the map's tasks. The results come in order."""
        pending = [self._cluster.submit("reduce", work, is_urgent=True) for work in works]
        for done, each in enumerate(pending):
            self._progress(stage, done, len(pending))
            yield each.wait()

    def _delete_used(self) -> None:
        """This too takes long enough to be shared out. Nothing waits for it until the end."""
        names = [file.name for file in self._used]
        self._used = []
        count = min(self._cluster.slots(), len(names))
        for first in range(count):
            work = functools.partial(self._scratch.delete, names[first::count])
            self._deleting.append(self._cluster.submit("delete", work, is_urgent=True))
