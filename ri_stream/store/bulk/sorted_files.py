"""Files in the scratch space. Each is a series of blocks in the order of their keys.

Files of one kind are cut into the same ranges of keys, so that each range is one worker's task.
"""

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import msgspec
import numpy as np

from ri_stream.errors import StoreError
from ri_stream.store.checksum import CRC_BYTES, crc, has_crc

Item = TypeVar("Item")

ITEM_BLOCK_BYTES = 128 << 10
# The writer stores the first ranges while the workers make the later ones.
RANGES_A_WORKER = 4
# Two ranges both read the block between them. So a range has at least so many of each file.
MIN_BLOCKS_A_FILE = 4
PARALLEL_READS = 8


class ScratchSpan(NamedTuple):
    """Some bytes of a file in the scratch space."""

    name: str
    start: int
    size: int

    def damaged(self) -> StoreError:
        return StoreError(
            f"The scratch file {self.name} is damaged.",
            "Nothing of it was counted. Check the scratch space, and run the command again.",
        )


class ScratchFiles(Protocol):
    """Files that the writer and all workers can reach."""

    def write(self, parts: Sequence[bytes]) -> str:
        """Returns a name that no other call returns, so a task that runs twice does no harm."""

    def read(self, span: ScratchSpan) -> bytes: ...


@dataclass(frozen=True)
class SortedFile:
    """Adjacent blocks of one file, each of which ends in a CRC."""

    name: str
    floor: bytes  # None of its keys is less.
    last_keys: list[bytes]  # of each block
    edges: list[int]  # where each block begins, and where the last ends

    def __len__(self) -> int:
        return len(self.last_keys)

    @property
    def size(self) -> int:
        return self.edges[-1] - self.edges[0]

    def part(self, first: int, end: int) -> "SortedFile":
        floor = self.last_keys[first - 1] if first else self.floor
        return SortedFile(self.name, floor, self.last_keys[first:end], self.edges[first : end + 1])

    def parts(self, size: int) -> Iterator["SortedFile"]:
        """All of it, about so many bytes at a time."""
        first = 0
        while first < len(self):
            end = min(bisect.bisect_left(self.edges, self.edges[first] + size), len(self))
            yield self.part(first, end)
            first = end

    def read(self, scratch: ScratchFiles) -> list[memoryview]:
        """Its blocks, in one request."""
        span = ScratchSpan(self.name, self.edges[0], self.size)
        data = memoryview(scratch.read(span))
        blocks = []
        for start, end in itertools.pairwise(self.edges):
            block = data[start - span.start : end - span.start]
            if not has_crc(block):
                raise span.damaged()
            blocks.append(block[:-CRC_BYTES])
        return blocks


def write_blocks(
    scratch: ScratchFiles, floor: bytes, blocks: Iterable[tuple[bytes, bytes]]
) -> list[SortedFile]:
    """Each block comes with its last key. Without blocks it writes no file, and otherwise one."""
    last_keys = []
    edges = [0]
    parts = []
    for last_key, block in blocks:
        last_keys.append(last_key)
        edges.append(edges[-1] + len(block) + CRC_BYTES)
        parts += [block, crc(block)]
    if not parts:
        return []
    return [SortedFile(scratch.write(parts), floor, last_keys, edges)]


def write_items(
    scratch: ScratchFiles, keys: Sequence[bytes], items: Sequence[object], sizes: Sequence[int]
) -> list[SortedFile]:
    """Sorted items, in blocks that are lists in msgpack. Those of one key share a block."""
    if not items:
        return []
    ends = np.cumsum(sizes)
    full = ends.searchsorted(np.arange(ITEM_BLOCK_BYTES, ends[-1], ITEM_BLOCK_BYTES))
    cuts = {bisect.bisect_right(keys, keys[place]) for place in full.tolist()}
    spans = itertools.pairwise(sorted({0, *cuts, len(items)}))
    blocks = ((keys[end - 1], msgspec.msgpack.encode(items[first:end])) for first, end in spans)
    return write_blocks(scratch, keys[0], blocks)


def decode_items(
    blocks: Iterable[memoryview], decoder: "msgspec.msgpack.Decoder[list[Item]]"
) -> list[Item]:
    return list(itertools.chain.from_iterable(map(decoder.decode, blocks)))


def bytes_of(files: Iterable[SortedFile]) -> int:
    return sum(file.size for file in files)


@dataclass(frozen=True)
class KeyRange:
    after: bytes  # empty for the first range
    last: bytes
    inputs: list[SortedFile]  # the blocks of each file that may hold its keys

    def read(self, scratch: ScratchFiles) -> list[tuple[SortedFile, list[memoryview]]]:
        with ThreadPoolExecutor(PARALLEL_READS) as pool:
            return list(pool.map(lambda file: (file, file.read(scratch)), self.inputs))


def key_ranges(files: Sequence[SortedFile], workers: int, max_bytes: int) -> list[KeyRange]:
    """Ranges with about equal shares of the files' bytes."""
    limits = _limits(files, workers, max_bytes)
    ranges = [KeyRange(after, last, []) for after, last in itertools.pairwise([b"", *limits])]
    for file in files:
        first_range = bisect.bisect_left(limits, file.floor)
        last_range = bisect.bisect_left(limits, file.last_keys[-1])
        for keys in ranges[first_range : last_range + 1]:
            first = bisect.bisect_right(file.last_keys, keys.after)
            last = bisect.bisect_left(file.last_keys, keys.last)
            keys.inputs.append(file.part(first, min(last + 1, len(file))))
    return ranges


def _limits(files: Sequence[SortedFile], workers: int, max_bytes: int) -> list[bytes]:
    """The last key of each range."""
    if not files:
        return []
    keys = [key for file in files for key in file.last_keys]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    sizes = np.concatenate([np.diff(file.edges) for file in files])
    ends = np.cumsum(sizes[order])
    total = int(ends[-1])

    worthwhile = len(keys) // (MIN_BLOCKS_A_FILE * len(files))
    count = min(RANGES_A_WORKER * workers, max(worthwhile, workers))
    count = max(count, math.ceil(total / max_bytes))
    places = ends.searchsorted([total * share // count for share in range(1, count + 1)])
    return sorted({keys[order[place]] for place in places.tolist()})
