"""Sums of many consecutive periods, which spare a long span from reading each of them.

A rollup is only a cache. It names the runs that it is the sum of, and leaves with any of them.
"""

import itertools
from collections.abc import Container, Iterable, Iterator, Sequence

from ri_stream.store.lsm.runs import Run

ROLLUP_PERIODS = 64
# With fewer periods than this, reading them all is quick enough.
MIN_PERIODS = 256


def cheapest(runs: Sequence[Run], rollups: Iterable[Run]) -> list[Run]:
    """The same sum as `runs`, with each rollup that fits in the place of its parts."""
    left = {run.number: run for run in runs}
    for rollup in rollups:
        if all(part in left for part in rollup.parts):
            for part in rollup.parts:
                del left[part]
            left[rollup.number] = rollup
    return list(left.values())


def due(listed: Sequence[Run], busy: Container[int | None] = ()) -> Iterator[list[Run]]:
    """The parts of each rollup that is worth making. Periods that are `busy` must wait.

    The newest periods are left out, since they still change, and short spans lie among them.
    """
    covered = {part for run in listed for part in run.parts}
    by_period = sorted((run for run in listed if not run.parts), key=_table_and_period)
    for _, of_table in itertools.groupby(by_period, lambda run: run.table):
        periods = [list(runs) for _, runs in itertools.groupby(of_table, _table_and_period)]
        if len(periods) < MIN_PERIODS:
            continue
        streak: list[list[Run]] = []
        for runs in periods[:-ROLLUP_PERIODS]:
            if runs[0].period in busy or any(run.number in covered for run in runs):
                streak = []
                continue
            streak.append(runs)
            if len(streak) == ROLLUP_PERIODS:
                yield list(itertools.chain(*streak))
                streak = []


def _table_and_period(run: Run) -> tuple[int, int]:
    return run.table, run.period or 0
