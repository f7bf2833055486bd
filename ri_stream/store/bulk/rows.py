"""Runs in the scratch space, and their sum by ranges of words.

A block's key is its run's prefix and its last word, and its bytes are what the index would store
under that key. Until a run has a number, its prefix is its period and its table.
"""

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ri_stream.store import keys
from ri_stream.store.bulk.sorted_files import KeyRange, ScratchFiles, SortedFile, write_blocks
from ri_stream.store.checksum import TRAILER, sealed
from ri_stream.store.lsm.blocks import PackedBlock, pack
from ri_stream.store.lsm.runs import NewRun, Run
from ri_stream.store.lsm.summation import add_all
from ri_stream.store.transaction import Transaction
from ri_stream.sums.rows import BLOCK_BYTES, Block, rebatch

PREFIX_BYTES = 1 + keys.NUMBER_BYTES
# A worker holds all that it adds up for one range.
RANGE_BYTES = 256 << 20
EXPORT_BYTES = 64 << 20


class AddedRows(NamedTuple):
    files: list[SortedFile]
    sizes: Counter[bytes]  # what they add to the size of each run, by its prefix


def write_runs(scratch: ScratchFiles, new: Iterable[NewRun]) -> list[SortedFile]:
    """The runs must come in the order of their periods and tables."""
    unnumbered = ((_prefix_of(run.period, run.table), run.blocks) for run in new)
    return _write(scratch, b"", unnumbered).files


def kinds_of(files: Iterable[SortedFile]) -> dict[bytes, tuple[int, int]]:
    """The period, or else 0, and the table of each prefix that `write_runs` gave, in order."""
    prefixes = {key[:PREFIX_BYTES] for file in files for key in file.last_keys}
    return {prefix: (keys.time_of(prefix), prefix[-1]) for prefix in sorted(prefixes)}


def without_expired(files: Iterable[SortedFile], cutoff: int) -> list[SortedFile]:
    first_kept = keys.time(cutoff)
    kept = (file.part(bisect.bisect_left(file.last_keys, first_kept), len(file)) for file in files)
    return [file for file in kept if file]


def renamed(file: SortedFile, prefixes: Mapping[bytes, bytes]) -> SortedFile:
    """The same blocks, as terms of other runs. The new prefixes must have the same order."""
    last_keys = [prefixes[key[:PREFIX_BYTES]] + key[PREFIX_BYTES:] for key in file.last_keys]
    floor = last_keys[0][:PREFIX_BYTES]
    if file.floor.startswith(file.last_keys[0][:PREFIX_BYTES]):
        floor += file.floor[PREFIX_BYTES:]
    return replace(file, floor=floor, last_keys=last_keys)


def by_run(files: Iterable[SortedFile]) -> dict[bytes, list[SortedFile]]:
    found = defaultdict(list)
    for file in files:
        for prefix, first, end in _runs_in(file):
            found[prefix].append(file.part(first, end))
    return found


def export(txn: Transaction, run: Run, scratch: ScratchFiles) -> list[SortedFile]:
    """Copies a run from the index to the scratch space."""
    blocks = (_sealed(run.prefix + word, value) for word, value in txn.items(run.prefix))
    files = []
    floor = run.prefix
    while some := list(itertools.islice(blocks, EXPORT_BYTES // BLOCK_BYTES)):
        files += write_blocks(scratch, floor, some)
        floor, _ = some[-1]
    return files


def add_up(scratch: ScratchFiles, words: KeyRange, dimensions: int) -> AddedRows:
    """Runs on a worker, and adds the blocks that have the same prefix."""
    terms: dict[bytes, list[Iterable[Block]]] = defaultdict(list)
    for file, values in words.read(scratch):
        for prefix, first, end in _runs_in(file):
            terms[prefix].append(_rows_in(words, file.last_keys[first:end], values[first:end]))
    sums = ((prefix, add_all(terms[prefix], dimensions)) for prefix in sorted(terms))
    return _write(scratch, words.after, sums)


def _prefix_of(period: int | None, table: int) -> bytes:
    return keys.time(period or 0) + bytes([table])


def _runs_in(file: SortedFile) -> Iterator[tuple[bytes, int, int]]:
    """Each prefix, with the numbers of its first block and of the one after its last."""
    first = 0
    for prefix, some in itertools.groupby(key[:PREFIX_BYTES] for key in file.last_keys):
        end = first + len(list(some))
        yield prefix, first, end
        first = end


def _rows_in(
    words: KeyRange, last_keys: Sequence[bytes], values: Sequence[memoryview]
) -> Iterator[Block]:
    for number, (last_key, value) in enumerate(zip(last_keys, values, strict=True)):
        block = PackedBlock(value[: -TRAILER.size]).whole()
        prefix = last_key[:PREFIX_BYTES]
        may_begin_early = number == 0 and words.after.startswith(prefix)
        if may_begin_early or last_key > words.last:
            block = _trimmed(block, prefix, words)
        yield block


def _trimmed(block: Block, prefix: bytes, words: KeyRange) -> Block:
    listed = block.utf8.tobytes().split(b"\n")[:-1]

    def rows_up_to(key: bytes) -> int:
        return bisect.bisect_right(listed, key, key=lambda word: prefix + word)

    return block.part(rows_up_to(words.after), rows_up_to(words.last))


def _write(
    scratch: ScratchFiles, floor: bytes, runs: Iterable[tuple[bytes, Iterable[Block]]]
) -> AddedRows:
    """The runs come with their prefixes, in the order of those."""
    sizes: Counter[bytes] = Counter()
    records = []
    for prefix, blocks in runs:
        for block in rebatch(blocks):
            _, _, last_word = block.utf8[:-1].tobytes().rpartition(b"\n")
            records.append(_sealed(prefix + last_word, pack(block)))
            sizes[prefix] += block.size
    floor = max(floor, min(sizes, default=b""))
    return AddedRows(write_blocks(scratch, floor, records), sizes)


def _sealed(key: bytes, value: bytes | memoryview) -> tuple[bytes, bytes]:
    return key, sealed(key, value)
