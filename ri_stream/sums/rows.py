"""Context vectors of words in the order of their bytes: decoded (`Rows`) or packed (`Block`)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ri_stream.errors import StoreError
from ri_stream.native.arrays import I32, I64, U8
from ri_stream.sums.codec import MAX_CELL_BYTES, MAX_DIMENSIONS, decode_rows, encode_rows
from ri_stream.text.vocabulary import PADDING, word_starts

BLOCK_BYTES = 256 << 10
ROW_OVERHEAD = 12  # a count and an edge
# Starts the key of a listed phrase's row, which therefore sorts before every word.
PHRASE_PREFIX = " "


@dataclass(frozen=True)
class Rows:
    """A sparse matrix in compressed rows, with each row's word and that word's count."""

    words: list[str]
    counts: I64
    starts: I64
    columns: I32
    values: I64


@dataclass(frozen=True)
class Block:
    utf8: U8  # each word and a newline
    counts: I64
    edges: I32  # where each row's cells begin, and where the last ends
    cells: U8  # with padding after the last edge

    @classmethod
    def encode(cls, rows: Rows) -> "Block":
        edges = np.zeros(len(rows.words) + 1, np.int32)
        cells = np.zeros(len(rows.values) * MAX_CELL_BYTES + PADDING, np.uint8)
        encode_rows(rows.starts, rows.columns, rows.values, edges, cells)
        utf8 = np.frombuffer("".join(word + "\n" for word in rows.words).encode(), np.uint8)
        return cls(utf8, rows.counts, edges, cells[: edges[-1] + PADDING].copy())

    @classmethod
    def of_counts(cls, utf8: U8, counts: I64) -> "Block":
        """Words without their cells, for work that needs only the vocabulary."""
        return cls(utf8, counts, np.zeros(len(counts) + 1, np.int32), np.zeros(PADDING, np.uint8))

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def size(self) -> int:
        return len(self.utf8) + ROW_OVERHEAD * len(self) + int(self.edges[-1])

    def words(self) -> list[str]:
        return self.utf8.tobytes().decode().split("\n")[:-1]

    def decode(self, min_count: int | None = None, dimensions: int = MAX_DIMENSIONS) -> Rows:
        chosen = np.arange(len(self))
        if min_count is not None:
            chosen = chosen[self.counts >= min_count]
        starts = np.zeros(len(chosen) + 1, np.int64)
        max_cells = len(self.cells) // 2
        columns, values = np.empty(max_cells, np.int32), np.empty(max_cells, np.int64)
        size = decode_rows(self.cells, self.edges, chosen, dimensions, starts, columns, values)
        if size < 0:
            raise StoreError("A row of the index is damaged.", "Restore a backup, or ingest again.")
        words = self.words()
        words = [words[row] for row in chosen.tolist()]
        return Rows(words, self.counts[chosen], starts, columns[:size], values[:size])

    def negated(self) -> "Block":
        rows = self.decode()
        return Block.encode(replace(rows, counts=-rows.counts, values=-rows.values))

    def part(self, first: int, end: int) -> "Block":
        starts, edges = word_starts(self.utf8), self.edges[first : end + 1]
        utf8, cells = self.utf8[starts[first] : starts[end]], self.cells[edges[0] :]
        return Block(utf8, self.counts[first:end], edges - edges[0], cells)

    def without_empty_rows(self) -> "Block":
        kept = (self.counts != 0) | (np.diff(self.edges) != 0)
        if kept.all():
            return self
        utf8 = self.utf8[np.repeat(kept, np.diff(word_starts(self.utf8)))]
        return Block(utf8, self.counts[kept], self.edges[np.append(kept, True)], self.cells)


def word_blocks(blocks: Iterable[Block]) -> Iterator[Block]:
    """The same blocks, without the rows of listed phrases."""
    for block in blocks:
        phrases = _count_phrases(block)
        yield block.part(phrases, len(block)) if phrases else block


def phrase_blocks(blocks: Iterable[Block]) -> Iterator[Block]:
    """Only the rows of listed phrases, without their keys' prefix. Stops at the first word."""
    for block in blocks:
        if phrases := _count_phrases(block):
            part = block.part(0, phrases)
            yield replace(part, utf8=np.delete(part.utf8, word_starts(part.utf8)[:-1]))
        if phrases < len(block):
            return


def _count_phrases(block: Block) -> int:
    if not len(block) or block.utf8[0] != ord(PHRASE_PREFIX):
        return 0
    return int(np.count_nonzero(block.utf8[word_starts(block.utf8)[:-1]] == ord(PHRASE_PREFIX)))


def rebatch(blocks: Iterable[Block]) -> Iterator[Block]:
    """The same rows, in blocks of about `BLOCK_BYTES`."""
    pending: list[Block] = []
    size = 0
    for block in blocks:
        pending.append(block)
        size += block.size
        if size >= BLOCK_BYTES // 2:
            yield from _split(_join(pending))
            pending, size = [], 0
    if any(map(len, pending)):
        yield _join(pending)


def _join(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    sizes = np.concatenate([[0], *(np.diff(block.edges) for block in blocks)])
    cells = [block.cells[: block.edges[-1]] for block in blocks]
    return Block(
        np.concatenate([block.utf8 for block in blocks]),
        np.concatenate([block.counts for block in blocks]),
        np.cumsum(sizes, dtype=np.int32),
        np.concatenate([*cells, np.zeros(PADDING, np.uint8)]),
    )


def _split(block: Block) -> Iterator[Block]:
    if block.size < 2 * BLOCK_BYTES or len(block) == 1:
        yield block
        return
    sizes = block.edges + word_starts(block.utf8) + ROW_OVERHEAD * np.arange(len(block) + 1)
    middle = min(int(np.searchsorted(sizes, sizes[-1] // 2)), len(block) - 1)
    yield from _split(block.part(0, middle))
    yield from _split(block.part(middle, len(block)))
