"""Splits a file's content into blocks of records. Each format's layout says where they end."""

import enum
import io
import itertools
from array import array
from collections.abc import Iterator

from xxhash import xxh3_64_intdigest

from ri_stream.sources.records import MAX_RECORD_BYTES, Decoder, Sample, Samples, too_large

LINE_BREAKS = (b"\n", b"\r")
# Room for the blank lines after a record of the largest size.
SEPARATOR_BYTES = 1024


class Ending(enum.Enum):
    """What is known about a file's end, which decides whether its last record counts."""

    GROWING = enum.auto()
    QUIET = enum.auto()  # It has not changed for a while.
    FINAL = enum.auto()


class RecordBlock:
    def __init__(self, records: list[bytes], is_open: bool = False, part: int = 0) -> None:
        self.records = records  # with their separators
        self.is_open = is_open  # The file ends in these records, and later text may extend them.
        self.part = part  # counts from 1 the parts of a record that is too large to hold
        self.is_waiting = False  # The file ends in a record that does not count yet.
        # The records without their separators, and without those that are blank.
        self.stripped = [] if part else list(filter(None, map(bytes.rstrip, records)))

    def hashes(self) -> "array[int]":
        """What a file is known by. Blank and oversize records have none."""
        records = self.stripped
        # Only a block's first record can be larger than a chunk.
        if records and len(records[0]) > MAX_RECORD_BYTES:
            records = records[1:]
        return array("Q", map(xxh3_64_intdigest, records))


class Layout:
    """Where a format's records begin and end, and how they reach the decoder."""

    can_skip = True  # whether the next record can be found from the middle of one

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder

    def resume(self, head: bytes, before: bytes) -> None:
        """Prepares to start in the middle. These are the file's first bytes and the last read."""

    def split(self, data: bytes, final: bool) -> list[bytes]:
        """The complete records that `data` begins with. All of it if `final`.

        Raises BadRecord if the first one's end can never be found.
        """
        raise NotImplementedError

    def decode(self, record: bytes) -> list[Sample]:
        return self._decoder.decode(record.rstrip())

    def decode_all(self, block: RecordBlock) -> Samples | None:
        """A fast path, or None if a record needs `decode`."""
        return self._decoder.decode_all(block.stripped)

    def count(self, records: list[bytes]) -> int:
        """How far these records advance the line number."""
        data = b"".join(records)
        lines = data.count(b"\n")
        if b"\r" in data:
            lines += data.count(b"\r") - data.count(b"\r\n")
        return lines

    def is_complete(self, rest: bytes, ending: Ending) -> bool:
        """Whether to count what a followed file ends in."""
        return ending is Ending.QUIET and rest.endswith(LINE_BREAKS)


class LineLayout(Layout):
    def split(self, data: bytes, final: bool) -> list[bytes]:
        return split_lines(data, final)

    def count(self, records: list[bytes]) -> int:
        if records and records[-1].endswith(LINE_BREAKS):
            return len(records)
        return super().count(records)


def split_blocks(chunks: Iterator[bytes], layout: Layout, ending: Ending) -> Iterator[RecordBlock]:
    """A record that is too large to hold comes in parts, each in a block of its own."""
    pending = b""
    parts = 0  # how many of an oversize record have been given
    for chunk in chunks:
        pending += chunk
        while pending:
            records = layout.split(pending, final=False)
            if not records:
                break
            pending = pending[sum(map(len, records)) :]
            if parts:
                last_part = records.pop(0)
                yield RecordBlock([last_part], part=parts + 1)
                yield RecordBlock([b""])  # The position may pass the oversize record now.
                parts = 0
            if records:
                yield RecordBlock(records)
        if len(pending) > MAX_RECORD_BYTES + SEPARATOR_BYTES:
            if not layout.can_skip:
                raise too_large()
            parts += 1
            yield RecordBlock([pending[:-SEPARATOR_BYTES]], part=parts)
            pending = pending[-SEPARATOR_BYTES:]
    if pending:
        counts = not parts and (ending is Ending.FINAL or layout.is_complete(pending, ending))
        records = layout.split(pending, final=True) if counts else []
        block = RecordBlock(records, is_open=True)
        block.is_waiting = not records and not pending.isspace()
        yield block


def split_lines(data: bytes, final: bool) -> list[bytes]:
    """With their line breaks. A last CR may be half of a CRLF, so it ends no line yet."""
    # readlines is faster, and knows only LF.
    lines = data.splitlines(keepends=True) if b"\r" in data else io.BytesIO(data).readlines()
    if lines and not final and not lines[-1].endswith(b"\n"):
        lines.pop()
    return lines


def cut_at(data: bytes, ends: list[int], final: bool) -> list[bytes]:
    """The records that end at these places. If `final`, what follows them is a record too."""
    edges = [0, *ends]
    if final and edges[-1] < len(data):
        edges.append(len(data))
    return [data[start:end] for start, end in itertools.pairwise(edges)]
