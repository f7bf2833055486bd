"""Decodes many plain records in a call: lines of text, JSON, and Debezium's inserts and updates.

It gives what `Decoder.decode` would give for each, or else leaves all of them to that.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import msgspec
import numpy as np

from ri_stream.native.arrays import I64, U8
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records.events import NO_TABLE, event_of
from ri_stream.sources.records.feeds import (
    DEBEZIUM,
    ENVELOPE_KEYS,
    FLAT_MARKERS,
    INSERT,
    MARKERS,
    UPDATE,
)
from ri_stream.sources.records.ids import ids_of_fields
from ri_stream.sources.records.json_fields import (
    END,
    IS_VERBATIM,
    QUOTE,
    START,
    find_nested_fields,
    maps_in,
    values_in,
)
from ri_stream.sources.records.json_strings import unescaped
from ri_stream.sources.records.rejects import MAX_CONTAINERS, BadRecord
from ri_stream.sources.records.sample import Samples, label_in_field, stored_link, stored_title
from ri_stream.sources.records.spans import Spans
from ri_stream.sources.records.unavailable import TEXT_FORMS
from ri_stream.sources.records.utf8 import are_text
from ri_stream.sources.records.values import parse_json
from ri_stream.store.model import NamedTable
from ri_stream.times import BadTime, TimeFormat, parse_times

# A record of this size is within all the limits, even after Unicode normalisation.
MAX_BYTES = MAX_CONTAINERS
CLOSING_BRACE = ord("}")
# As they are written in JSON. A missing value is empty.
UPSERTS = {
    b'"%b"' % op.encode() for op, action in DEBEZIUM.actions.items() if action in (INSERT, UPDATE)
}
NO_VALUES = {b"", b"null"}

# Gives a field's value in each record, by its name.
Column = Callable[[str], list[Any]]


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
        self._is_simple_json = options.format == "json" and reads_plain_fields(options)
        self._text_field = options.text_field[0]
        # A record that holds its text at the top is no envelope, whatever its other keys.
        is_at_top = "." not in self._text_field and self._text_field not in ENVELOPE_KEYS
        self._envelope_keys = FLAT_MARKERS if is_at_top else {*MARKERS, "schema"}

    def decode(self, values: Spans | Sequence[bytes]) -> Samples | None:
        if not (self._options.format == "text" or self._is_simple_json):
            return None
        records = values if isinstance(values, Spans) else Spans.joining(values)
        sizes = records.sizes
        if not sizes.all() or sizes.max(initial=0) > MAX_BYTES:
            return None
        try:
            if self._is_simple_json:
                return self._from_rows(records, self._envelope_keys) or self._from_debezium(records)
            texts = records.to_list() if isinstance(values, Spans) else list(values)
            return self._from_texts(records, texts)
        except (msgspec.DecodeError, UnicodeDecodeError, BadRecord):
            return None

    def with_fields(self, texts: list[bytes], column: Column) -> Samples | None:
        """Adds the ids, times, titles and links that the options name."""
        options = self._options
        samples = Samples(texts)
        try:
            if options.id_field:
                samples.ids = ids_of_fields(column(options.id_field))
            if options.time_field:
                samples.times = self._times(column(options.time_field))
        except (BadRecord, BadTime):
            return None
        if options.title_field:
            labels = map(label_in_field, column(options.title_field))
            samples.titles = list(map(stored_title, labels))
        if options.link_field:
            labels = map(label_in_field, column(options.link_field))
            samples.links = list(map(stored_link, labels))
        return samples

    def _times(self, values: list[Any]) -> list[int]:
        if self._time_format:
            return list(map(self._time_format.parse, values))
        return parse_times(values)

    def _from_texts(self, records: Spans, texts: list[bytes]) -> Samples | None:
        if not are_text(records):
            return None
        has_plain_start = IS_PLAIN_START[records.data[records.starts]]
        ends_in_brace = records.data[records.ends - 1] == CLOSING_BRACE
        for at in np.flatnonzero(~has_plain_start | ends_in_brace).tolist():
            if not self._plain_text(texts[at]):
                return None
        return Samples(texts)

    def _from_rows(self, rows: Spans, refused: Collection[str] = ()) -> Samples | None:
        found = find_nested_fields(rows, self._names, refused)
        if found is None or not all(found[name][:, END].all() for name in self._names):
            return None
        texts = _strings(rows.data, found[self._text_field])
        if texts is None:
            return None

        def column(name: str) -> list[Any]:
            written = values_in(rows.data, found[name]).to_list()
            values: list[Any] = parse_json(b"[%b]" % b",".join(written))
            return values

        return self.with_fields(texts, column)

    def _from_debezium(self, events: Spans) -> Samples | None:
        """For inserts and updates of one table, which hold no earlier image of their rows."""
        names = "op", "before", "after", *DEBEZIUM.table
        found = find_nested_fields(events, names, refused=[self._text_field])
        if found is None:
            return None

        def distinct(name: str) -> set[bytes]:
            return set(values_in(events.data, found[name]).to_list())

        rows = maps_in(events.data, found["after"])
        if rows is None or not (distinct("op") <= UPSERTS and distinct("before") <= NO_VALUES):
            return None
        if any(len(distinct(name)) != 1 for name in DEBEZIUM.table):
            return None
        samples = self._from_rows(rows)
        if samples is None:
            return None
        first = events.data[events.starts[0] : events.ends[0]]
        event = event_of(parse_json(first.data), None, self._text_field)
        assert event
        samples.table = event.table()
        if self._options.ids_name_rows and samples.table != NO_TABLE:
            samples.named_table = NamedTable(samples.table, event.table_field(), False)
        return samples


def reads_plain_fields(options: ReadOptions) -> bool:
    """Whether it wants one text of every record, and at most an id, a time, a title and a link."""
    extras = options.keep_field, options.where, options.records
    return len(options.text_field) == 1 and not any(extras)


def _strings(data: U8, found: I64) -> list[bytes] | None:
    """The texts of JSON strings. None if any is blank, or is no string."""
    if (data[found[:, START]] != QUOTE).any():
        return None
    written = Spans(data, found[:, START] + 1, found[:, END] - 1)
    strings = written if found[:, IS_VERBATIM].all() else unescaped(written)
    if strings is None or not strings.sizes.all():
        return None
    texts = strings.to_list()
    has_plain_start = IS_PLAIN_START[strings.data[strings.starts]]
    for at in np.flatnonzero(~has_plain_start).tolist():
        text = texts[at].decode()
        if text.isspace() or text in TEXT_FORMS:
            return None
    return texts
