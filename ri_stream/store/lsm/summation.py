"""Turns journal entries into runs, and adds any number of runs in bounded memory."""

import contextlib
import itertools
import math
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from ri_stream.parallel import ordered_map, work_ahead
from ri_stream.store.environment import Environment
from ri_stream.store.lsm.blocks import PackedBlock, pack
from ri_stream.store.lsm.runs import NewRun, Run, RunTable, read_in_steps
from ri_stream.sums.accumulation import Accumulation
from ri_stream.sums.addition import add_runs
from ri_stream.sums.contribution import Contribution
from ri_stream.sums.rows import Block, rebatch
from ri_stream.sums.settings import Settings

# Each run that is being added holds a block in memory.
MAX_OPEN_RUNS = 96
SPOOL_MEMORY_BYTES = 32 << 20
# Enough to keep the cores busy while a transaction waits for the disk.
PARTS_AHEAD = 16


def accumulate(
    settings: Settings, dated: Iterable[tuple[int | None, Contribution]]
) -> Iterator[NewRun]:
    """The runs of each period. It takes the contributions now, and sums them on demand."""
    periods: dict[int | None, list[Contribution]] = defaultdict(list)
    for period, contribution in dated:
        periods[period].append(contribution)

    def parts_of(period: int | None) -> list[NewRun]:
        sums = Accumulation(settings, periods.pop(period))
        parts = [NewRun(period, RunTable.ROWS, blocks) for blocks in sums.parts()]
        if period is not None:
            parts.append(NewRun(period, RunTable.SAMPLE_COUNTS, [sums.sample_counts()]))
        return parts

    def summed(part: NewRun) -> NewRun:
        return part._replace(blocks=list(part.blocks))

    parts = itertools.chain.from_iterable(ordered_map(parts_of, list(periods)))
    return _joined(work_ahead(summed, parts, PARTS_AHEAD))


def _joined(parts: Iterable[NewRun]) -> Iterator[NewRun]:
    """One run of each series of parts that have the same period and table."""
    for (period, table), some in itertools.groupby(parts, lambda part: (part.period, part.table)):
        yield NewRun(period, table, itertools.chain.from_iterable(part.blocks for part in some))


def add_stored(environment: Environment, stored: Sequence[Run], dimensions: int) -> NewRun:
    """The sum of runs that nobody else may delete meanwhile."""
    terms = [read_in_steps(environment, run) for run in stored]
    return NewRun(stored[0].period, stored[0].table, add_all(terms, dimensions))


def roll_up(environment: Environment, stored: Sequence[Run], dimensions: int) -> NewRun:
    total = add_stored(environment, stored, dimensions)
    return total._replace(parts=[run.number for run in stored])


def add_all(runs: Sequence[Iterable[Block]], dimensions: int) -> Iterator[Block]:
    with few_runs(runs, dimensions) as few:
        yield from add_runs(few, dimensions)


@contextlib.contextmanager
def few_runs(
    runs: Sequence[Iterable[Block]], dimensions: int
) -> Iterator[Sequence[Iterable[Block]]]:
    """Runs with the same sum. Too many are added in groups, whose sums wait in a temporary file."""
    if len(runs) <= MAX_OPEN_RUNS:
        yield runs
        return
    groups = math.ceil(len(runs) / MAX_OPEN_RUNS)
    cuts = itertools.pairwise(len(runs) * group // groups for group in range(groups + 1))
    with tempfile.SpooledTemporaryFile(SPOOL_MEMORY_BYTES) as spool:
        sums = [_spooled(spool, add_runs(runs[first:end], dimensions)) for first, end in cuts]
        with few_runs(sums, dimensions) as few:
            yield few


def _spooled(spool: IO[bytes], blocks: Iterable[Block]) -> Iterator[Block]:
    """Writes the blocks now, and reads them when they are asked for."""

    def read(start: int, size: int) -> Block:
        spool.seek(start)
        return PackedBlock(memoryview(spool.read(size))).whole()

    places = []
    for block in rebatch(blocks):
        start = spool.tell()
        size = spool.write(pack(block))
        places.append((start, size))
    return itertools.starmap(read, places)
