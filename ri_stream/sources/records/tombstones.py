"""Pairs a change feed's delete event with the tombstone that follows it in its partition."""

import zlib

from ri_stream.sources.records.decoder import Decoder
from ri_stream.sources.records.extractor import Time
from ri_stream.sources.records.rejects import BadRecord
from ri_stream.sources.records.sample import Sample


class PartitionDecoder:
    """Decodes one partition's records, in order.

    The tombstone after a delete event has nothing left to do. It has only a key, so it could not
    always be matched, and if the event was another table's, it could delete the wrong document.
    """

    def __init__(self, decoder: Decoder, deleted_key: int | None = None) -> None:
        self._decoder = decoder
        self.deleted_key = deleted_key  # a hash of the last record's key, if it was a delete event

    def decode(self, value: bytes | None, key: bytes | None, time: Time) -> list[Sample]:
        if value is None and key is not None and zlib.crc32(key) == self.deleted_key:
            self.deleted_key = None
            return []
        try:
            samples = self._decoder.decode(value, key, time)
        except BadRecord as bad:
            self._note(key, is_delete_event=bad.reason == "unmatched_delete" and value is not None)
            raise
        self._note(key, is_delete_event=bool(samples) and samples[0].is_delete_event)
        return samples

    def _note(self, key: bytes | None, is_delete_event: bool) -> None:
        self.deleted_key = zlib.crc32(key) if is_delete_event and key is not None else None
