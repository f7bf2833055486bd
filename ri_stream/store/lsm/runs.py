"""The rows on disk: sorted runs, never changed once written. A word's row is their sum.

A run is written in several transactions, and counts from the one that puts it in the list.
"""

import bisect
import contextlib
import enum
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ri_stream.native.arrays import I64
from ri_stream.store import keys
from ri_stream.store.environment import Environment
from ri_stream.store.lsm.blocks import BadChecksum, PackedBlock, pack
from ri_stream.store.transaction import Transaction
from ri_stream.sums.rows import Block, rebatch
from ri_stream.text.lookup import WantedWords

# LMDB keeps a transaction's pages in memory, and commits wait for it.
TRANSACTION_BYTES = 8 << 20


class RunTable(enum.IntEnum):
    ROWS = 0
    SAMPLE_COUNTS = 1  # how many samples hold each word. Only an index with periods has them


class Run(NamedTuple):
    number: int
    size: int
    period: int | None = None
    table: int = RunTable.ROWS
    parts: Sequence[int] = ()  # the numbers of other runs, if this is a rollup of them

    @property
    def prefix(self) -> bytes:
        return keys.ROWS + keys.number(self.number)


class NewRun(NamedTuple):
    period: int | None
    table: int
    blocks: Iterable[Block]
    parts: Sequence[int] = ()


def listed(txn: Transaction) -> list[Run]:
    return [Run(*run) for run in txn.get_json(keys.RUNS, [])]


def replace(txn: Transaction, old: Sequence[Run], new: Sequence[Run]) -> None:
    """Deletes the old runs, with the rollups that hold any of them, and lists the new."""
    before = listed(txn)
    gone = {run.number for run in old}
    outdated = [run for run in before if not gone.isdisjoint(run.parts)]
    for run in *old, *outdated:
        txn.delete_range(run.prefix)
        gone.add(run.number)
    kept = [run for run in (*before, *new) if run.number not in gone]
    # An empty rollup stays, to show that its parts need not be added up again.
    txn.put_json(keys.RUNS, [run for run in kept if run.size or run.parts])


def unlisted(txn: Transaction) -> list[Run]:
    """What a crash left of runs that were being written. Raises if a listed run is missing."""
    missing = {run.number for run in listed(txn) if run.size}
    found = []
    number = 0
    # Each turn skips to the first block of the next run.
    while first := next(txn.items(keys.ROWS, keys.number(number)), None):
        key, _ = first
        number = keys.number_of(key)
        if number not in missing:
            found.append(Run(number, 0))
        missing.discard(number)
        number += 1
    if missing:
        raise txn.damaged(f"run {min(missing)} is missing")
    return found


def write(environment: Environment, numbers: Iterator[int], new: Iterable[NewRun]) -> list[Run]:
    """Small runs share a transaction."""
    written = []
    waiting: list[tuple[bytes, bytes]] = []
    waiting_bytes = 0

    def flush() -> None:
        with environment.write() as txn:
            txn.put_all(waiting)
        waiting.clear()

    for period, table, blocks, parts in new:
        run = Run(next(numbers), 0, period, table, parts)
        size = 0
        for block in rebatch(blocks):
            _, _, last_word = block.utf8[:-1].tobytes().rpartition(b"\n")
            waiting.append((run.prefix + last_word, pack(block)))
            size += block.size
            waiting_bytes += block.size
            if waiting_bytes >= TRANSACTION_BYTES:
                flush()
                waiting_bytes = 0
        written.append(run._replace(size=size))
    flush()
    return written


def read(txn: Transaction, run: Run, *, cells: bool = True) -> Iterator[Block]:
    size = 0
    with _naming_damage(txn, run):
        for _, value in txn.items(run.prefix):
            block = PackedBlock(value)
            size += block.size
            yield block.whole() if cells else block.counts_only()
    if size != run.size:
        raise txn.damaged(f"run {run.number} has {size:,} bytes, and should have {run.size:,}")


def read_in_steps(environment: Environment, run: Run) -> Iterator[Block]:
    """Without a long transaction, for a reader who knows that the run stays."""
    start = b""
    size = 0
    while size < run.size:
        with environment.read() as txn, _naming_damage(txn, run):
            found = next(txn.items(run.prefix, start), None)
            if found is None:
                raise txn.damaged(f"a part of run {run.number} is missing")
            last_word, value = found
            block = PackedBlock(value).whole()
        start = last_word + b"\0"
        size += block.size
        yield block


def find(txn: Transaction, run: Run, wanted: WantedWords) -> Iterator[Block]:
    """The rows of these words."""
    with _naming_damage(txn, run):
        for block, places, rows in _locate(txn, run, wanted):
            yield block.take(rows, [wanted.words[at] for at in places.tolist()])


def add_counts(txn: Transaction, run: Run, wanted: WantedWords, counts: I64) -> None:
    """`counts` has a number for each of the words."""
    with _naming_damage(txn, run):
        for block, places, rows in _locate(txn, run, wanted):
            counts[places] += block.counts[rows]


def _locate(
    txn: Transaction, run: Run, wanted: WantedWords
) -> Iterator[tuple[PackedBlock, I64, I64]]:
    """Each block that has some of the words, with their places among the wanted and their rows."""
    first = 0
    while first < len(wanted):
        found = next(txn.items(run.prefix, wanted.words[first]), None)
        if found is None:
            return
        last_word, value = found
        end = bisect.bisect_right(wanted.words, last_word)
        block = PackedBlock(value)
        places, rows = wanted.in_sorted(block.utf8, first, end)
        if len(rows):
            yield block, places, rows
        first = end


@contextlib.contextmanager
def _naming_damage(txn: Transaction, run: Run) -> Iterator[None]:
    try:
        yield
    except BadChecksum:
        raise txn.damaged(f"a block of run {run.number} fails its checksum") from None
