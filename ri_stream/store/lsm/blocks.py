"""A block of rows as bytes. Its words and its cells have a CRC each, and can be read apart."""

import struct

import numpy as np

from ri_stream.native.arrays import I64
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
        self.utf8 = np.frombuffer(head, np.uint8, word_bytes, words_at)
        self.counts = np.frombuffer(head, np.int64, rows, SIZES.size)
        self._edges = np.frombuffer(head, np.int32, rows + 1, edges_at)
        self._cells = value[cells_at:]
        self.size = word_bytes + ROW_OVERHEAD * rows + int(self._edges[-1])

    def whole(self) -> Block:
        cells = np.frombuffer(bytes(_verified(self._cells)), np.uint8)
        return Block(self.utf8, self.counts, self._edges, cells)

    def counts_only(self) -> Block:
        return Block.of_counts(self.utf8, self.counts)

    def take(self, rows: I64, words: list[bytes]) -> Block:
        """Only some of the rows, which have these words."""
        cells = _verified(self._cells)
        starts = self._edges[rows]
        ends = self._edges[rows + 1]
        taken = [cells[span] for span in map(slice, starts.tolist(), ends.tolist())]
        edges = np.zeros(len(rows) + 1, np.int32)
        (ends - starts).cumsum(out=edges[1:])
        return Block(
            utf8=np.frombuffer(b"\n".join([*words, b""]), np.uint8),
            counts=self.counts[rows],
            edges=edges,
            cells=np.frombuffer(b"".join([*taken, bytes(PADDING)]), np.uint8),
        )


def _verified(part: memoryview) -> memoryview:
    if not has_crc(part):
        raise BadChecksum
    return part[:-CRC_BYTES]
