"""The reduce: adds up runs by ranges of their keys, so that the results need only be joined."""

import bisect
import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from ri_stream.store.bulk.model import RowKey, RunFile, ScratchFiles, StoredBlock
from ri_stream.store.bulk.run_files import bytes_of, read_packed, unpacked, write_runs
from ri_stream.store.lsm.runs import NewRun
from ri_stream.store.lsm.summation import add_all
from ri_stream.sums.rows import Block

# A worker holds all that it adds up for one range.
RANGE_BYTES = 256 << 20
# The writer stores the first ranges while the workers add up the later ones.
RANGES_A_WORKER = 4
# Two ranges both read the block between them. So a range has at least so many of each file.
MIN_BLOCKS_A_FILE = 4
PARALLEL_READS = 8

_last_key = operator.attrgetter("last")


@dataclass(frozen=True)
class KeyRange:
    after: RowKey | None  # None for the first range
    last: RowKey
    inputs: list[RunFile]  # the blocks of each file that may hold its keys

    def add_up(self, scratch: ScratchFiles, dimensions: int) -> RunFile:
        terms: dict[tuple[int, int], list[Iterable[Block]]] = defaultdict(list)
        with ThreadPoolExecutor(PARALLEL_READS) as pool:
            files = list(pool.map(lambda file: read_packed(scratch, file), self.inputs))
        for blocks in files:
            for run, some in itertools.groupby(blocks, lambda each: each[0].last[:2]):
                terms[run].append(self._own_rows(list(some)))
        sums = (NewRun(*run, add_all(terms[run], dimensions)) for run in sorted(terms))
        return write_runs(scratch, sums)

    def _own_rows(self, blocks: list[tuple[StoredBlock, memoryview]]) -> Iterator[Block]:
        for number, (stored, value) in enumerate(blocks):
            block = unpacked(stored, value)
            if number == 0 or stored.last > self.last:
                block = self._trimmed(block, stored.last)
            yield block

    def _trimmed(self, block: Block, last: RowKey) -> Block:
        period, table, _ = last
        words = block.utf8.tobytes().split(b"\n")[:-1]

        def rows_up_to(key: RowKey) -> int:
            return bisect.bisect_right(words, key, key=lambda word: (period, table, word))

        first = rows_up_to(self.after) if self.after else 0
        return block.part(first, rows_up_to(self.last))


def key_ranges(files: Sequence[RunFile], workers: int) -> list[KeyRange]:
    """Ranges with about equal shares of the files' bytes."""
    blocks = sorted(itertools.chain.from_iterable(files), key=_last_key)
    if not blocks:
        return []
    total = bytes_of(files)
    worthwhile = len(blocks) // (MIN_BLOCKS_A_FILE * len(files))
    count = min(RANGES_A_WORKER * workers, max(worthwhile, workers))
    count = max(count, math.ceil(total / RANGE_BYTES))
    ends = list(itertools.accumulate(block.span.size for block in blocks))
    places = (bisect.bisect_left(ends, total * share // count) for share in range(1, count + 1))
    limits = sorted({blocks[place].last for place in places} | {blocks[-1].last})

    ranges = []
    after = None
    for last in limits:
        parts = (_between(file, after, last) for file in files)
        ranges.append(KeyRange(after, last, [part for part in parts if part]))
        after = last
    return ranges


def _between(file: RunFile, after: RowKey | None, last: RowKey) -> RunFile:
    first = bisect.bisect_right(file, after, key=_last_key) if after else 0
    return file[first : bisect.bisect_left(file, last, key=_last_key) + 1]
