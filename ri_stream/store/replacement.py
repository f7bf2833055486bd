"""Gives an open index the contents of another, in one step that readers see whole or not at all.

The index keeps its UUID and its file, so its readers, snapshots and consumers go on. The documents
that differ are named in its change log.
"""

import heapq
import itertools
import operator
from collections.abc import Iterable, Iterator

from ri_stream.progress import Progress
from ri_stream.store import change_log, keys
from ri_stream.store.environment import Environment
from ri_stream.store.lsm import runs
from ri_stream.store.lsm.runs import NewRun, Run
from ri_stream.store.transaction import Transaction
from ri_stream.sums.rows import Block

KEYS_A_STEP = 10_000
# The keys that begin so are the index's own, or are replaced in another way.
NOT_COPIED = (keys.FORMAT, keys.HEADER, keys.CHANGE, keys.CHANGE_LOG, keys.ROWS, keys.RUNS)

Difference = tuple[bytes, bytes | None]  # a key and its new value, or None if it must go


def copy_runs(environment: Environment, source: Transaction, progress: Progress) -> list[Run]:
    """They count for nothing until `replace` lists them. No compaction may run meanwhile."""
    with environment.read() as txn:
        taken = runs.listed(txn) + runs.unlisted(txn)
    shift = max((run.number for run in taken), default=0)
    wanted = runs.listed(source)
    total = sum(run.size for run in wanted)
    done = 0

    def reported(blocks: Iterable[Block]) -> Iterator[Block]:
        nonlocal done
        for block in blocks:
            done += block.size
            progress("Copying rows", done, total)
            yield block

    copies = []
    for run in wanted:
        parts = [shift + part for part in run.parts]
        copies.append(NewRun(run.period, run.table, reported(runs.read(source, run)), parts))
    return runs.write(environment, (shift + run.number for run in wanted), copies)


def replace(
    txn: Transaction, old: Transaction, new: Transaction, copied: list[Run], progress: Progress
) -> None:
    """`old` reads the state that `txn` began with, since a write would move a cursor of its own."""
    pairs = _compared(old, new, progress)
    while some := list(itertools.islice(pairs, KEYS_A_STEP)):
        txn.put_all((key, value) for key, value in some if value is not None)
        for key, value in some:
            if value is None:
                txn.delete(key)
        ids = [key[1:].decode() for key, _ in some if key.startswith(keys.DOCUMENT)]
        change_log.append(txn, ids)
    runs.replace(txn, runs.listed(txn), copied)


def _compared(old: Transaction, new: Transaction, progress: Progress) -> Iterator[Difference]:
    by_key = operator.itemgetter(0)
    both = heapq.merge(_values(old, is_new=False), _values(new, is_new=True), key=by_key)
    for count, (key, group) in enumerate(itertools.groupby(both, by_key)):
        if count % KEYS_A_STEP == 0:
            progress("Comparing documents", count, None)
        values = {is_new: value for _, is_new, value in group}
        if values.get(False) != values.get(True):
            yield key, values.get(True)


def _values(txn: Transaction, is_new: bool) -> Iterator[tuple[bytes, bool, bytes]]:
    for key, value in txn.items(b""):
        if not key.startswith(NOT_COPIED):
            yield key, is_new, bytes(value)
