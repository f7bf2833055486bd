"""Reads the LSM tree. Every answer is the sum of what the runs and the journal hold."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from ri_stream.native.arrays import I64
from ri_stream.store.lsm import journal, rollups, runs
from ri_stream.store.lsm.journal import JournalEntry
from ri_stream.store.lsm.runs import Run, RunTable
from ri_stream.store.lsm.summation import add_all, few_runs
from ri_stream.store.transaction import Transaction
from ri_stream.sums.accumulation import Accumulation
from ri_stream.sums.addition import add_and_decode
from ri_stream.sums.rows import Block, Rows, rebatch, word_blocks
from ri_stream.sums.settings import Settings
from ri_stream.text.lookup import WantedWords

Part = TypeVar("Part", Run, JournalEntry)


class LsmTree(NamedTuple):
    txn: Transaction
    settings: Settings
    runs: list[Run]  # by period, as are the entries
    entries: list[JournalEntry]
    rollups: list[Run]

    @classmethod
    def read(cls, txn: Transaction, settings: Settings) -> "LsmTree":
        listed = sorted(runs.listed(txn), key=_period)
        plain = [run for run in listed if not run.parts]
        rolled_up = [run for run in listed if run.parts]
        return cls(txn, settings, plain, list(journal.read(txn)), rolled_up)

    def between(self, since: int | None, until: int | None) -> "LsmTree":
        return LsmTree(
            self.txn,
            self.settings,
            _between(self.runs, since, until),
            _between(self.entries, since, until),
            _between(self.rollups, since, until),
        )

    def periods(self) -> list[int | None]:
        starts = {_period(run) for run in self.runs}
        starts.update(_period(entry) for entry in self.entries)
        return [*sorted(starts)]

    def rows(self) -> Iterator[Block]:
        return self._sum(RunTable.ROWS, lambda run: runs.read(self.txn, run), Accumulation.blocks)

    def word_rows(self, min_count: int) -> Iterator[tuple[Rows, int]]:
        """The words' rows from a count on, decoded, and with each part the tokens of all words."""
        terms = self._terms(
            RunTable.ROWS, lambda run: runs.read(self.txn, run), Accumulation.blocks
        )
        dimensions = self.settings.dimensions
        with few_runs([word_blocks(term) for term in terms], dimensions) as few:
            yield from add_and_decode(few, dimensions, min_count)

    def counts(self) -> Iterator[Block]:
        """The same rows, without their cells."""
        return self._sum(
            RunTable.ROWS,
            lambda run: runs.read(self.txn, run, cells=False),
            lambda sums: rebatch([sums.counts_only()]),
        )

    def sample_counts(self) -> Iterator[Block]:
        return self._sum(
            RunTable.SAMPLE_COUNTS,
            lambda run: runs.read(self.txn, run),
            lambda sums: rebatch([sums.sample_counts()]),
        )

    def find(self, wanted: WantedWords) -> Iterator[Block]:
        """The rows of these words."""
        # A listed phrase has a row, but an entry's vocabulary has only its words.
        first_words = {word.split()[0] if word.startswith(b" ") else word for word in wanted.words}
        needed = WantedWords(sorted(first_words))
        tree = self._replace(entries=[entry for entry in self.entries if entry.mentions(needed)])
        return tree._sum(
            RunTable.ROWS,
            lambda run: runs.find(self.txn, run, wanted),
            lambda sums: sums.rows(wanted),
        )

    def counts_of(self, wanted: WantedWords) -> I64:
        counts = np.zeros(len(wanted), np.int64)
        for run in self._cheapest(RunTable.ROWS):
            runs.add_counts(self.txn, run, wanted, counts)
        for entry in self.entries:
            entry.add_counts(wanted, counts)
        return counts

    def unmerged_counts(self, table: int) -> Iterator[Block]:
        """The blocks of one run after another, and then those of the journal, without cells."""
        for run in self._cheapest(table):
            yield from runs.read(self.txn, run, cells=False)
        recent = self._replace(runs=[], rollups=[])
        if table == RunTable.ROWS:
            yield from recent.counts()
        else:
            yield from recent.sample_counts()

    def history(self, word: bytes) -> Iterator[tuple[int, Block]]:
        """A word's row in each period that has it."""
        wanted = WantedWords([word])
        found: dict[int, list[Block]] = defaultdict(list)
        for run in self.runs:
            if run.table == RunTable.ROWS:
                found[_period(run)] += runs.find(self.txn, run, wanted)
        for period, entries in itertools.groupby(self.entries, _period):
            journal_only = self._replace(runs=[], entries=list(entries))
            found[period] += journal_only.find(wanted)
        for period, rows in sorted(found.items()):
            if len(rows) > 1:
                rows = list(add_all([[row] for row in rows], self.settings.dimensions))
            for row in rows:
                if len(row):
                    yield period, row

    def _cheapest(self, table: int) -> list[Run]:
        return rollups.cheapest([run for run in self.runs if run.table == table], self.rollups)

    def _sum(
        self,
        table: int,
        of_run: Callable[[Run], Iterable[Block]],
        of_journal: Callable[[Accumulation], Iterable[Block]],
    ) -> Iterator[Block]:
        return add_all(self._terms(table, of_run, of_journal), self.settings.dimensions)

    def _terms(
        self,
        table: int,
        of_run: Callable[[Run], Iterable[Block]],
        of_journal: Callable[[Accumulation], Iterable[Block]],
    ) -> list[Iterable[Block]]:
        terms = [of_run(run) for run in self._cheapest(table)]
        for group in journal.groups(self.entries):
            sums = Accumulation(self.settings, [entry.unpack() for entry in group])
            terms.append(of_journal(sums))
        return terms


def _period(part: Run | JournalEntry) -> int:
    return part.period or 0


def _between(parts: list[Part], since: int | None, until: int | None) -> list[Part]:
    first = None if since is None else bisect.bisect_left(parts, since, key=_period)
    end = None if until is None else bisect.bisect_left(parts, until, key=_period)
    return parts[first:end]
