"""JSON Lines, which is also what other JSON files and Parquet are turned into."""

from ri_stream.sources.files.formats.json_values import values_in
from ri_stream.sources.files.layouts import Ending, LineLayout
from ri_stream.sources.records import BadRecord, Sample


class JsonLines(LineLayout):
    def decode(self, record: bytes) -> list[Sample]:
        try:
            return self._decoder.decode(record.rstrip())
        except BadRecord as bad:
            # Where files without a last line break were joined, a line has several objects.
            values = values_in(record) if bad.reason == "json" else []
            if len(values) < 2 or not all(value.startswith(b"{") for value in values):
                raise
        return [sample for value in values for sample in self._decoder.decode(value)]

    def is_complete(self, rest: bytes, ending: Ending) -> bool:
        """No part of an object is an object, so one that can be read needs no line break."""
        try:
            self.decode(rest)
        except BadRecord:
            return super().is_complete(rest, ending)
        return not rest.isspace()
