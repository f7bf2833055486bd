"""A file of msgpack values, one after another."""

import msgpack

from ri_stream.sources.files.layouts import Ending, Layout, cut_at
from ri_stream.sources.records import BadRecord, Sample, too_deep


class MsgpackValues(Layout):
    can_skip = False

    def split(self, data: bytes, final: bool) -> list[bytes]:
        unpacker = msgpack.Unpacker(max_buffer_size=len(data))
        unpacker.feed(data)
        ends = []
        try:
            while unpacker.tell() < len(data):
                unpacker.skip()
                ends.append(unpacker.tell())
        except (ValueError, msgpack.UnpackException) as error:
            # After some good values, the next call meets the same error, at its first.
            if not ends:
                _raise_unless_incomplete(error, final)
        return cut_at(data, ends, final=False)

    def decode(self, record: bytes) -> list[Sample]:
        return self._decoder.decode(record)

    def count(self, records: list[bytes]) -> int:
        return len(records)

    def is_complete(self, rest: bytes, ending: Ending) -> bool:
        return False


def _raise_unless_incomplete(error: Exception, final: bool) -> None:
    if isinstance(error, msgpack.StackError):
        raise too_deep() from None
    if final or not isinstance(error, msgpack.OutOfData):
        raise BadRecord("msgpack", "it is not a whole msgpack value") from None
