"""Upkeep that changes no sum: a fold turns journal into runs, and a compaction adds up runs.

Each also deletes what retention has taken out of the index.
"""

import itertools
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager

from ri_stream.store.lsm import journal, rollups, runs
from ri_stream.store.lsm.journal import Head, JournalEntry
from ri_stream.store.lsm.runs import NewRun, Run
from ri_stream.store.lsm.summation import accumulate, add_stored, roll_up
from ri_stream.store.lsm.worker import BackgroundWorker, Stopped
from ri_stream.store.store import Store
from ri_stream.store.timeline import Timeline
from ri_stream.store.transaction import Transaction
from ri_stream.sums.rows import Block

# Commits wait when the journal holds this many folds' worth, which bounds a reader's memory.
MAX_FOLDS_BEHIND = 2
# Fewer would rewrite rows more often, and more would leave readers more runs to add.
MIN_RUNS_TO_COMPACT = 10
# Periods are compacted together up to this size, since each compaction waits for the disk.
COMPACTION_BYTES = 32 << 20


class Compactor:
    """Folds and compacts, each in a thread of its own, so that commits go on meanwhile."""

    def __init__(self, store: Store) -> None:
        self.on_fold: Callable[[float], None] = lambda seconds: None
        self.journal_tokens = 0
        self._settings = store.settings
        self._environment = store.environment
        self._weight = 0  # of the journal
        self._counting = threading.Lock()
        self._stop = threading.Event()
        with self._environment.read() as txn:
            leftovers = runs.unlisted(txn)
            last_run = max((run.number for run in runs.listed(txn)), default=0)
            heads = {entry.number: entry.head for entry in journal.read(txn)}
        if leftovers:
            self._environment.verify_pages()
            self._replace(leftovers, [])
        self._count(1, heads.values())
        # Those that the last fold added to. A rollup of them would soon be outdated.
        self._busy_periods: set[int | None] = set()
        self.run_numbers = itertools.count(last_run + 1)
        self._entry_numbers = itertools.count(max(heads, default=0) + 1)
        self._compacting = BackgroundWorker("compact", self._compact)
        self._folding = BackgroundWorker("fold", self._fold_if_due)

    def append(self, txn: Transaction, entries: Sequence[JournalEntry]) -> None:
        numbered = [entry._replace(number=next(self._entry_numbers)) for entry in entries]
        txn.put_all((entry.key, bytes(entry.data)) for entry in numbered)

    def committed(self, entries: Sequence[JournalEntry]) -> None:
        self._count(1, [entry.head for entry in entries])
        if self._is_behind(1):
            self._folding.wake()

    def wait_if_behind(self) -> None:
        """Also raises what stopped the upkeep, if anything did."""
        self._folding.check()
        self._compacting.check()
        self._folding.do(self._fold, lambda: self._is_behind(MAX_FOLDS_BEHIND))

    def wake(self) -> None:
        self._folding.wake()
        self._compacting.wake()

    def fold_now(self, only_if_due: bool) -> None:
        self._folding.do(self._fold_if_due if only_if_due else self._fold)
        self._busy_periods = set()
        self._compacting.do(self._compact)

    def compaction_paused(self) -> AbstractContextManager[None]:
        return self._compacting.paused()

    def close(self) -> None:
        """Abandons work in progress. The next writer clears it away."""
        self._stop.set()
        self._folding.close()
        self._compacting.close()

    def _is_behind(self, folds: int) -> bool:
        return self._weight >= folds * journal.FOLD_WEIGHT

    def _count(self, sign: int, heads: Iterable[Head]) -> None:
        with self._counting:
            for head in heads:
                self._weight += sign * head.weight
                self.journal_tokens += sign * head.tokens

    def _fold_if_due(self) -> bool:
        if self._delete_expired_entries():
            return True
        return self._is_behind(1) and self._fold()

    def _fold(self) -> bool:
        if self._delete_expired_entries():
            return True
        began = time.perf_counter()
        # 1. Read the oldest entries.
        with self._environment.read() as txn:
            group = next(journal.groups(journal.read(txn)), None)
            if group is None:
                return False
            heads = {entry.key: entry.head for entry in group}
            new = accumulate(self._settings, ((each.period, each.unpack()) for each in group))
        # 2. Write their sums as runs that nothing lists. A crash leaves the journal as it was.
        written = self._write(new)
        # 3. Swap the entries for the runs, in one transaction.
        self._busy_periods = {run.period for run in written}
        self._swap(heads, written)
        self.on_fold(time.perf_counter() - began)
        self._compacting.wake()
        return True

    def _delete_expired_entries(self) -> bool:
        with self._environment.read() as txn:
            cutoff = Timeline.read(txn).cutoff
            if cutoff is None:
                return False
            heads = {entry.key: entry.head for entry in journal.read(txn, None, cutoff)}
        if heads:
            self._swap(heads, [])
        return bool(heads)

    def _swap(self, entries: dict[bytes, Head], new: Sequence[Run]) -> None:
        with self._environment.write() as txn:
            for key in entries:
                txn.delete(key)
            runs.replace(txn, [], new)
        self._count(-1, entries.values())

    def _compact(self) -> bool:
        """Takes one step of the most urgent kind. Returns whether there was any to take."""
        with self._environment.read() as txn:
            listed = runs.listed(txn)
            cutoff = Timeline.read(txn).cutoff
        return self._delete_expired(listed, cutoff) or self._add_up(listed) or self._roll_up(listed)

    def _delete_expired(self, listed: Sequence[Run], cutoff: int | None) -> bool:
        if cutoff is None:
            return False
        expired = [run for run in listed if (run.period or 0) < cutoff]
        if expired:
            self._replace(expired, [])
        return bool(expired)

    def _add_up(self, listed: Sequence[Run]) -> bool:
        jobs = _first_few(due_compactions(run for run in listed if not run.parts))
        if jobs:
            dimensions = self._settings.dimensions
            new = self._write(add_stored(self._environment, job, dimensions) for job in jobs)
            self._replace(list(itertools.chain(*jobs)), new)
        return bool(jobs)

    def _roll_up(self, listed: Sequence[Run]) -> bool:
        jobs = _first_few(rollups.due(listed, self._busy_periods))
        if jobs:
            dimensions = self._settings.dimensions
            new = self._write(roll_up(self._environment, job, dimensions) for job in jobs)
            self._replace([], new)
        return bool(jobs)

    def _replace(self, old: Sequence[Run], new: Sequence[Run]) -> None:
        with self._environment.write() as txn:
            runs.replace(txn, old, new)

    def _write(self, new: Iterable[NewRun]) -> list[Run]:
        def until_stopped(blocks: Iterable[Block]) -> Iterator[Block]:
            for block in blocks:
                if self._stop.is_set():
                    raise Stopped
                yield block

        stoppable = (run._replace(blocks=until_stopped(run.blocks)) for run in new)
        return runs.write(self._environment, self.run_numbers, stoppable)


def due_compactions(listed: Iterable[Run]) -> Iterator[list[Run]]:
    """The groups of runs that are worth adding up, one at most for each period and table.

    A group is as many of the smallest runs as leaves its largest at most half of its size. So a
    row is rewritten only when its run has doubled, and few runs are left.
    """
    alike: dict[tuple[int | None, int], list[Run]] = defaultdict(list)
    for run in sorted(listed, key=lambda run: run.size):
        alike[run.period, run.table].append(run)
    for chosen in alike.values():
        while chosen and 2 * chosen[-1].size > sum(run.size for run in chosen):
            chosen.pop()
        if len(chosen) >= MIN_RUNS_TO_COMPACT:
            yield chosen


def _first_few(jobs: Iterable[list[Run]]) -> list[list[Run]]:
    """As many as fit one compaction."""
    taken = []
    size = 0
    for job in jobs:
        taken.append(job)
        size += sum(run.size for run in job)
        if size >= COMPACTION_BYTES:
            break
    return taken
