"""Where a file's records begin and end: lines, paragraphs, the whole file, or msgpack values."""

import enum
import io
import itertools
import re
from array import array
from collections.abc import Iterator

import msgpack
from xxhash import xxh3_64_intdigest

from ri_stream.sources.records import (
    MAX_RECORD_BYTES,
    BadRecord,
    Decoder,
    Sample,
    Samples,
    too_deep,
    too_large,
)

BREAKS = (b"\n", b"\r")
# A line of text that is too long for one sample is cut at spaces, into pieces of about this size.
PIECE_BYTES = 1 << 20
# Room for the blank lines after a record of the largest size.
SEPARATOR_BYTES = 1024

_BREAK = rb"(?>\r\n?|\n)"
_BLANKS = rb"(?:(?:[ \t\f\v]|\xc2\xa0|\xe3\x80\x80)*+%b)++" % _BREAK
_BLANK_LINES = re.compile(_BREAK + _BLANKS)
_BLANK_LINES_AFTER_LF = re.compile(rb"\n" + _BLANKS)  # a fixed first byte is found far faster


class Ending(enum.Enum):
    """What is known about a file's end, which decides whether its last record counts."""

    GROWING = enum.auto()
    QUIET = enum.auto()  # it has not changed for a while
    FINAL = enum.auto()


class RecordBlock:
    def __init__(self, records: list[bytes], is_open: bool = False, part: int = 0) -> None:
        self.records = records  # with their separators
        self.is_open = is_open  # the file ends in these records, and later text may extend them
        self.part = part  # counts from 1 the parts of a record that is too large to hold
        self.is_waiting = False  # the file ends in a record that does not count yet
        self.stripped = [] if part else list(filter(None, map(bytes.rstrip, records)))

    def hashes(self) -> "array[int]":
        """What a file is known by. Blank and oversize records have none."""
        # Only a block's first record can be larger than a chunk.
        is_oversize = bool(self.stripped) and len(self.stripped[0]) > MAX_RECORD_BYTES
        return array("Q", map(xxh3_64_intdigest, self.stripped[is_oversize:]))


class Layout:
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

    def decode(self, record: bytes) -> Sample:
        return self._decoder.decode(record.rstrip())

    def decode_all(self, block: RecordBlock) -> Samples | None:
        """A fast path, or None if a record needs `decode`."""
        return self._decoder.decode_all(block.stripped)

    def count(self, records: list[bytes]) -> int:
        """How far these records advance the line number."""
        data = b"".join(records)
        returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
        return data.count(b"\n") + returns

    def is_complete(self, rest: bytes, ending: Ending) -> bool:
        """Whether to count what a followed file ends in."""
        return ending is Ending.QUIET and rest.endswith(BREAKS)


def split_blocks(chunks: Iterator[bytes], layout: Layout, ending: Ending) -> Iterator[RecordBlock]:
    pending, part = b"", 0
    for chunk in chunks:
        pending += chunk
        while pending and (records := layout.split(pending, final=False)):
            pending = pending[sum(map(len, records)) :]
            if part:
                yield RecordBlock([records.pop(0)], part=part + 1)
                yield RecordBlock([b""])  # the position may pass it now
                part = 0
            if records:
                yield RecordBlock(records)
        if len(pending) > MAX_RECORD_BYTES + SEPARATOR_BYTES:
            if not layout.can_skip:
                raise too_large()
            yield RecordBlock([pending[:-SEPARATOR_BYTES]], part=(part := part + 1))
            pending = pending[-SEPARATOR_BYTES:]
    if pending:
        counts = not part and (ending is Ending.FINAL or layout.is_complete(pending, ending))
        block = RecordBlock(layout.split(pending, final=True) if counts else [], is_open=True)
        block.is_waiting = not block.records and not pending.isspace()
        yield block


def split_lines(data: bytes, final: bool) -> list[bytes]:
    """With their line breaks. A last CR may be half of a CRLF, so it ends no line yet."""
    lines = data.splitlines(keepends=True) if b"\r" in data else io.BytesIO(data).readlines()
    if lines and not final and not lines[-1].endswith(b"\n"):
        lines.pop()
    return lines


class LineLayout(Layout):
    def split(self, data: bytes, final: bool) -> list[bytes]:
        return split_lines(data, final)

    def count(self, records: list[bytes]) -> int:
        return len(records) if records and records[-1].endswith(BREAKS) else super().count(records)


class TextLines(LineLayout):
    _in_long_line = False

    def resume(self, head: bytes, before: bytes) -> None:
        self._in_long_line = before.endswith(b" ")

    def split(self, data: bytes, final: bool) -> list[bytes]:
        limit = PIECE_BYTES if self._in_long_line else MAX_RECORD_BYTES
        if len(data) > limit and all(data.find(each, 0, limit + 1) < 0 for each in BREAKS):
            cut = data.rfind(b" ", 0, PIECE_BYTES) + 1 or data.find(b" ", 0, limit) + 1
            if cut:
                self._in_long_line = True
                return [data[:cut]]
        lines = split_lines(data, final)
        self._in_long_line &= not lines
        return lines


class JsonLines(LineLayout):
    def is_complete(self, rest: bytes, ending: Ending) -> bool:
        try:
            # No part of an object is an object.
            return self.decode(rest) != Sample(None)
        except BadRecord:
            return super().is_complete(rest, ending)


class Paragraphs(Layout):
    def split(self, data: bytes, final: bool) -> list[bytes]:
        limit = len(data) if final else len(data.removesuffix(b"\r"))
        lone_returns = b"\r" in data and data.count(b"\r") > data.count(b"\r\n")
        blanks = _BLANK_LINES if lone_returns else _BLANK_LINES_AFTER_LF
        ends = [0, *(blank.end() for blank in blanks.finditer(data, 0, limit))]
        if final and ends[-1] < len(data):
            ends.append(len(data))
        return [data[start:end] for start, end in itertools.pairwise(ends)]


class WholeFile(Layout):
    def split(self, data: bytes, final: bool) -> list[bytes]:
        return [data] if final and data else []

    def is_complete(self, rest: bytes, ending: Ending) -> bool:
        return ending is Ending.QUIET


class MsgpackValues(Layout):
    can_skip = False

    def split(self, data: bytes, final: bool) -> list[bytes]:
        unpacker = msgpack.Unpacker(max_buffer_size=len(data))
        unpacker.feed(data)
        ends = [0]
        try:
            while ends[-1] < len(data):
                unpacker.skip()
                ends.append(unpacker.tell())
        except (ValueError, msgpack.UnpackException) as error:
            if len(ends) == 1 and isinstance(error, msgpack.StackError):
                raise too_deep() from None
            if len(ends) == 1 and (final or not isinstance(error, msgpack.OutOfData)):
                raise BadRecord("msgpack", "it is not a whole msgpack value") from None
        return [data[start:end] for start, end in itertools.pairwise(ends)]

    def decode(self, record: bytes) -> Sample:
        return self._decoder.decode(record)

    def decode_all(self, block: RecordBlock) -> Samples | None:
        return None

    def count(self, records: list[bytes]) -> int:
        return len(records)

    def is_complete(self, rest: bytes, ending: Ending) -> bool:
        return False
