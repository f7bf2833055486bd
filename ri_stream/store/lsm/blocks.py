"""A block of rows as bytes. Its words and its cells have a CRC each, and can be read apart."""

import bisect
import struct
from collections.abc import Iterator

import numpy as np

from ri_stream.store.checksum import CRC_BYTES, crc, has_crc
from ri_stream.sums.rows import ROW_OVERHEAD, Block
from ri_stream.text.vocabulary import PADDING

SIZES = struct.Struct("<II")  # a block's rows, and the bytes of its words


class BadChecksum(Exception):
    """The caller knows the index and the run, and turns this into a message."""


def pack(block: Block) -> bytes:
    head = (
        SIZES.pack(len(block), len(block.utf8)),
        block.counts.data,
        block.edges.data,
        block.utf8.data,
    )
    cells = block.cells[: block.edges[-1]].data, bytes(PADDING)
    return b"".join([*head, crc(*head), *cells, crc(*cells)])


class PackedBlock:
    """Its methods return copies, which outlive the transaction."""

    def __init__(self, value: memoryview) -> None:
        rows, word_bytes = SIZES.unpack_from(value)
        edges_at = SIZES.size + 8 * rows
        words_at = edges_at + 4 * (rows + 1)
        cells_at = words_at + word_bytes + CRC_BYTES
        head = bytes(_verified(value[:cells_at]))
        self._words = head[words_at:]
        self._counts = np.frombuffer(head, np.int64, rows, SIZES.size)
        self._edges = np.frombuffer(head, np.int32, rows + 1, edges_at)
        self._cells = value[cells_at:]
        self.size = word_bytes + ROW_OVERHEAD * rows + int(self._edges[-1])

    def whole(self) -> Block:
        cells = np.frombuffer(bytes(_verified(self._cells)), np.uint8)
        return Block(np.frombuffer(self._words, np.uint8), self._counts, self._edges, cells)

    def counts_only(self) -> Block:
        return Block.of_counts(np.frombuffer(self._words, np.uint8), self._counts)

    def counts_of(self, words: list[bytes]) -> dict[bytes, int]:
        return {word: int(self._counts[row]) for word, row in self._locate(words)}

    def rows_of(self, words: list[bytes]) -> list[Block]:
        """A block for each of these words that is here."""
        found = list(self._locate(words))
        if not found:
            return []
        cells = _verified(self._cells)
        return [self._row(word, row, cells) for word, row in found]

    def _locate(self, words: list[bytes]) -> Iterator[tuple[bytes, int]]:
        """Those of these sorted words that are here, each with its row."""
        if len(words) == 1:
            # A search of the bytes is quicker than splitting them into words.
            (word,) = words
            at = (b"\n" + self._words).find(b"\n%b\n" % word)
            if at >= 0:
                yield word, self._words.count(b"\n", 0, at)
            return
        listed = self._words.split(b"\n")[:-1]
        for word in words:
            row = bisect.bisect_left(listed, word)
            if row < len(listed) and listed[row] == word:
                yield word, row

    def _row(self, word: bytes, row: int, cells: memoryview) -> Block:
        start, end = self._edges[row : row + 2].tolist()
        return Block(
            np.frombuffer(word + b"\n", np.uint8),
            self._counts[row : row + 1].copy(),
            np.array([0, end - start], np.int32),
            np.frombuffer(bytes(cells[start : end + PADDING]), np.uint8),
        )


def _verified(part: memoryview) -> memoryview:
    if not has_crc(part):
        raise BadChecksum
    return part[:-CRC_BYTES]
