"""Decodes many plain records in a call: lines of text, or JSON with its fields at the top level.

It gives what `Decoder.decode` would give for each, or else leaves all of them to that.
"""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np

from ri_stream.native.arrays import I64, U8
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records.feeds import ENVELOPE_KEYS, FLAT_MARKERS
from ri_stream.sources.records.ids import ids_of_fields
from ri_stream.sources.records.json_fields import END, IS_VERBATIM, QUOTE, START, find_fields
from ri_stream.sources.records.rejects import MAX_CONTAINERS, BadRecord
from ri_stream.sources.records.sample import Samples
from ri_stream.sources.records.spans import Spans
from ri_stream.sources.records.unavailable import TEXT_FORMS
from ri_stream.sources.records.utf8 import are_text
from ri_stream.sources.records.values import parse_json
from ri_stream.times import BadTime, TimeFormat, parse_times

# A record of this size is within all the limits, even after Unicode normalisation.
MAX_BYTES = MAX_CONTAINERS
CLOSING_BRACE = ord("}")


def _plain_starts() -> U8:
    """By first byte: true if such a text is neither blank, nor JSON, nor Debezium's placeholder."""
    # The bytes that are left out of UTF-8's range begin its spaces and its BOM.
    starts = {*range(0x21, 0x7F), *range(0xC3, 0xE1), *range(0xE4, 0xEF)}
    starts -= {*b'{"', *(ord(form[0]) for form in TEXT_FORMS)}
    return np.array([byte in starts for byte in range(256)])


IS_PLAIN_START = _plain_starts()


class BulkDecoder:
    def __init__(self, options: ReadOptions, plain_text: Callable[[bytes], bytes | None]) -> None:
        """`plain_text` checks one record of the format text."""
        self._options = options
        self._plain_text = plain_text
        self._time_format = TimeFormat(options.time_format) if options.time_format else None
        self._names = options.fields
        self._is_simple_json = options.format == "json" and _reads_outer_fields_only(options)

    def decode(self, values: Spans | Sequence[bytes]) -> Samples | None:
        if not (self._options.format == "text" or self._is_simple_json):
            return None
        records = values if isinstance(values, Spans) else Spans.joining(values)
        sizes = records.sizes
        if not sizes.all() or sizes.max(initial=0) > MAX_BYTES:
            return None
        try:
            if self._is_simple_json:
                return self._from_json(records)
            texts = records.to_list() if isinstance(values, Spans) else list(values)
            return self._from_texts(records, texts)
        except (msgspec.DecodeError, UnicodeDecodeError, BadRecord, BadTime):
            return None

    def _from_texts(self, records: Spans, texts: list[bytes]) -> Samples | None:
        if not are_text(records):
            return None
        has_plain_start = IS_PLAIN_START[records.data[records.starts]]
        ends_in_brace = records.data[records.ends - 1] == CLOSING_BRACE
        for at in np.flatnonzero(~has_plain_start | ends_in_brace).tolist():
            if not self._plain_text(texts[at]):
                return None
        return Samples(texts, [], [])

    def _from_json(self, records: Spans) -> Samples | None:
        found = find_fields(records, self._names, refused=FLAT_MARKERS)
        if found is None or not found[:, :, END].all():
            return None
        texts = _strings(records.data, found[0])
        if texts is None:
            return None
        ids = ids_of_fields(self._column(self._options.id_field, records.data, found))
        times = self._column(self._options.time_field, records.data, found)
        if self._time_format:
            return Samples(texts, ids, list(map(self._time_format.parse, times)))
        return Samples(texts, ids, parse_times(times))

    def _column(self, name: str | None, data: U8, found: I64) -> list[Any]:
        """The values of a field, or none if the options name no such field."""
        if name is None:
            return []
        edges = found[self._names.index(name), :, START : END + 1]
        written = Spans.of(data, edges).to_list()
        values: list[Any] = parse_json(b"[%b]" % b",".join(written))
        return values


def _reads_outer_fields_only(options: ReadOptions) -> bool:
    """Whether it wants one text, and at most an id and a time, from records that are no events."""
    if len(options.text_field) > 1 or options.text_field[0] in ENVELOPE_KEYS:
        return False
    extras = options.title_field, options.link_field, options.keep_field, options.where
    return not any(extras) and not options.records


def _strings(data: U8, found: I64) -> list[bytes] | None:
    """The texts of JSON strings. None if any is blank, or is no string."""
    starts = found[:, START]
    if (data[starts] != QUOTE).any():
        return None
    texts = Spans(data, starts + 1, found[:, END] - 1).to_list()
    is_plain = IS_PLAIN_START[data[starts + 1]] & (found[:, IS_VERBATIM] == 1)
    for at in np.flatnonzero(~is_plain).tolist():
        text = parse_json(b'"%b"' % texts[at])
        if not text or text.isspace() or text in TEXT_FORMS:
            return None
        texts[at] = text.encode()
    return texts
