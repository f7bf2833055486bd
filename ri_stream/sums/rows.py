"""Context vectors of words in the order of their bytes: decoded (`Rows`) or packed (`Block`)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ri_stream.errors import StoreError
from ri_stream.native.arrays import I32, I64, U8
from ri_stream.sums.codec import (
    DAMAGED,
    MAX_DIMENSIONS,
    decode_rows,
    negate_rows,
)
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
    """The same as `Rows`, with the cells packed as `codec.py` describes."""

    utf8: U8  # each word and a newline
    counts: I64
    edges: I32  # where each row's cells begin, and where the last ends
    cells: U8  # with padding after the last edge

    @classmethod
    def of_counts(cls, utf8: U8, counts: I64) -> "Block":
        """Words without their cells, for work that needs only the vocabulary."""
        edges = np.zeros(len(counts) + 1, np.int32)
        return cls(utf8, counts, edges, cells=np.zeros(PADDING, np.uint8))

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def size(self) -> int:
        """In bytes."""
        return len(self.utf8) + ROW_OVERHEAD * len(self) + int(self.edges[-1])

    def words(self) -> list[str]:
        return self.utf8.tobytes().decode().split("\n")[:-1]

    def decode(self, min_count: int | None = None, dimensions: int = MAX_DIMENSIONS) -> Rows:
        """Only the rows of at least `min_count`. A column past `dimensions` is damage."""
        chosen = np.arange(len(self))
        if min_count is not None:
            chosen = chosen[self.counts >= min_count]
        starts = np.zeros(len(chosen) + 1, np.int64)
        max_cells = len(self.cells) // 2  # A cell takes at least two bytes.
        columns = np.empty(max_cells, np.int32)
        values = np.empty(max_cells, np.int64)
        size = decode_rows(self.cells, self.edges, chosen, dimensions, starts, columns, values)
        if size == DAMAGED:
            raise StoreError("A row of the index is damaged.", "Restore a backup, or ingest again.")
        all_words = self.words()
        words = [all_words[row] for row in chosen.tolist()]
        return Rows(words, self.counts[chosen], starts, columns[:size], values[:size])

    def negated(self) -> "Block":
        edges = np.zeros_like(self.edges)
        # A value may need one byte more, and a cell has at least two.
        cells = np.zeros(int(self.edges[-1]) * 3 // 2 + PADDING, np.uint8)
        negate_rows(self.cells, self.edges, cells, edges)
        return Block(self.utf8, -self.counts, edges, cells[: edges[-1] + PADDING])

    def part(self, first: int, end: int) -> "Block":
        """The rows from `first` up to `end`."""
        starts = word_starts(self.utf8)
        edges = self.edges[first : end + 1]
        return Block(
            utf8=self.utf8[starts[first] : starts[end]],
            counts=self.counts[first:end],
            edges=edges - edges[0],
            cells=self.cells[edges[0] :],
        )

    def without_empty_rows(self) -> "Block":
        """Leaves out the rows that have neither a count nor a cell."""
        has_cells = np.diff(self.edges) != 0
        is_kept = (self.counts != 0) | has_cells
        if is_kept.all():
            return self
        word_sizes = np.diff(word_starts(self.utf8))
        return Block(
            utf8=self.utf8[np.repeat(is_kept, word_sizes)],
            counts=self.counts[is_kept],
            edges=self.edges[np.append(is_kept, True)],
            cells=self.cells,
        )


def word_blocks(blocks: Iterable[Block]) -> Iterator[Block]:
    """The same blocks, without the rows of listed phrases."""
    for block in blocks:
        phrases = _count_phrases(block)
        yield block.part(phrases, len(block)) if phrases else block


def phrase_blocks(blocks: Iterable[Block]) -> Iterator[Block]:
    """Only the rows of listed phrases, without their keys' prefix. Stops at the first word."""
    for block in blocks:
        phrases = _count_phrases(block)
        if phrases:
            part = block.part(0, phrases)
            prefixes = word_starts(part.utf8)[:-1]
            yield replace(part, utf8=np.delete(part.utf8, prefixes))
        if phrases < len(block):
            return


def _count_phrases(block: Block) -> int:
    prefix = ord(PHRASE_PREFIX)
    if not len(block) or block.utf8[0] != prefix:
        return 0
    first_bytes = block.utf8[word_starts(block.utf8)[:-1]]
    return int(np.count_nonzero(first_bytes == prefix))


def rebatch(blocks: Iterable[Block]) -> Iterator[Block]:
    """The same rows, in blocks of about `BLOCK_BYTES`."""
    pending: list[Block] = []
    size = 0
    for block in blocks:
        pending.append(block)
        size += block.size
        if size >= BLOCK_BYTES // 2:
            yield from _split(_join(pending))
            pending = []
            size = 0
    if any(len(block) for block in pending):
        yield _join(pending)


def _join(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    row_sizes = [np.diff(block.edges) for block in blocks]
    cells = [block.cells[: block.edges[-1]] for block in blocks]
    return Block(
        utf8=np.concatenate([block.utf8 for block in blocks]),
        counts=np.concatenate([block.counts for block in blocks]),
        edges=np.cumsum(np.concatenate([[0], *row_sizes]), dtype=np.int32),
        cells=np.concatenate([*cells, np.zeros(PADDING, np.uint8)]),
    )


def _split(block: Block) -> Iterator[Block]:
    """Halves a block by size, until each part is small or is one row."""
    if block.size < 2 * BLOCK_BYTES or len(block) == 1:
        yield block
        return
    overheads = ROW_OVERHEAD * np.arange(len(block) + 1)
    size_before_row = block.edges + word_starts(block.utf8) + overheads
    middle = int(np.searchsorted(size_before_row, size_before_row[-1] // 2))
    middle = min(middle, len(block) - 1)
    yield from _split(block.part(0, middle))
    yield from _split(block.part(middle, len(block)))
