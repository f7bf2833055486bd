"""Recognises a change event by the table of feeds, and finds its rows."""

import itertools
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from msgspec import Struct

from ri_stream.sources.records.feeds import (
    A_MAP,
    ENVELOPE_KEYS,
    FEEDS,
    FLAT_FEEDS,
    FLAT_MARKERS,
    MARKERS,
    Action,
    Feed,
    names_in,
    outer_keys,
)
from ri_stream.sources.records.fields import Scopes, as_typed, unquoted

MAX_TABLE_CHARACTERS = 256
NO_TABLE = "?"  # the name of the table, where an event gives none

# Each name in a feed, split at its dot.
_PATHS = {name: name.partition(".") for feed in FEEDS for name in names_in(feed)}
# What may stand before a column's name, the longest first.
_ROW_PREFIXES = sorted({f"{feed.row}." for feed in FEEDS if feed.row}, key=len, reverse=True)


class ChangedRow(Struct):
    """Each is None if the event does not give it."""

    new: Any
    old: Any


class ChangeEvent(Struct):
    feed: Feed
    action: Action
    envelope: Mapping[str, Any]
    # Connect's envelope around it, or a map that stands in for that. So `payload.NAME` always
    # finds the event's own field, even where the row has a column of that name.
    outer: Mapping[str, Any]
    shared: Mapping[str, Any] | None = None  # the fields that all of its file's records have

    def rows(self) -> list[ChangedRow]:
        if self.feed.row is None:
            return [ChangedRow(self.envelope, None)]
        new, old = _values_at(self.envelope, (self.feed.row, self.feed.old_row))
        if type(new) is str or type(old) is str:
            new = unquoted(new)
            old = unquoted(old)
        if type(new) is not list:
            return [ChangedRow(new, old)]
        olds = old if type(old) is list else []
        return [ChangedRow(*pair) for pair in itertools.zip_longest(new, olds[: len(new)])]

    def key(self) -> Any:
        """The primary key that the event itself holds, or None."""
        (key,) = _values_at(self.envelope, (self.feed.key,))
        return unquoted(key) if type(key) is str else key

    def table(self) -> str:
        """A name for its table, by which a truncate finds that table's documents."""
        parts = []
        for value in _values_at(self.envelope, self.feed.table):
            if value and type(value) is str:
                parts.append(value)
        return ".".join(parts)[:MAX_TABLE_CHARACTERS] or NO_TABLE

    def table_field(self) -> str:
        """The field with which --where picks its table, if it names one."""
        values = _values_at(self.envelope, self.feed.table)
        return list(itertools.compress(self.feed.table, values))[-1]

    def row_scopes(self, row: Any) -> Scopes:
        """Lets a column be named as `body`, `after.body` or `payload.after.body`."""
        if self.feed.row is None:
            return row, {"payload": row}
        outer, _, inner = _PATHS[self.feed.row]
        placed = {outer: {inner: row} if inner else row}
        if type(self.envelope.get(outer)) is list:
            # Each of an event's rows answers to the name of the first, as in data.0.body.
            return row, placed, {outer: [row]}
        return row, placed, {"payload": placed}

    def scopes(self, row: Any) -> Scopes:
        """A name means a column of the row if there is one, and else a field of the envelope."""
        return *self.row_scopes(row), self.envelope, self.shared, self.outer


def event_of(
    record: Mapping[str, Any], outer: Mapping[str, Any] | None, text_field: str
) -> ChangeEvent | None:
    """None if the record is no change event. `outer` is Connect's envelope, if it came in one."""
    if MARKERS.isdisjoint(record):
        return None
    feeds = FEEDS
    # A record that holds the text itself is no envelope around a row, whatever its other keys.
    if text_field in record and text_field not in ENVELOPE_KEYS:
        if FLAT_MARKERS.isdisjoint(record):
            return None
        feeds = FLAT_FEEDS
    for feed in feeds:
        if feed.required[0] in record and _has_keys_of(feed, record):
            action = feed.actions.get(_operation(feed, record), feed.otherwise)
            if action:
                return ChangeEvent(feed, action, record, outer or {"payload": record})
    return None


def feeds_of_columns(names: Collection[str], text_field: str) -> list[Feed]:
    """The feeds whose events the rows of a table with these columns may be."""
    text_column = text_field.partition(".")[0]
    holds_text = text_column in names and text_column not in ENVELOPE_KEYS
    candidates = FLAT_FEEDS if holds_text else FEEDS
    feeds = []
    for feed in candidates:
        has_row = feed.row is None or feed.row.partition(".")[0] in names
        if has_row and _has_keys_of(feed, names):
            feeds.append(feed)
    return feeds


def column_of(name: str) -> str:
    """A field's name without the envelope's part: `id` for `payload.after.id` or `data.0.id`."""
    name = name.removeprefix("payload.")
    for prefix in _ROW_PREFIXES:
        if name.startswith(prefix):
            return name.removeprefix(prefix).removeprefix("0.")
    return name


def _has_keys_of(feed: Feed, keys: Collection[str]) -> bool:
    for key in feed.required:
        if key not in keys:
            return False
    return not feed.has_no_further_keys or outer_keys(feed).issuperset(keys)


def _values_at(envelope: Mapping[str, Any], names: Iterable[str | None]) -> list[Any]:
    """For the names in a feed, which have one dot at most. None for each that is missing."""
    values = []
    for name in names:
        value = None
        if name:
            outer, _, inner = _PATHS[name]
            value = envelope.get(outer)
            if inner:
                value = value.get(inner) if type(value) is dict else None
        values.append(value)
    return values


def _operation(feed: Feed, record: Mapping[str, Any]) -> str:
    """The values of the feed's operation fields, as its `actions` spell them."""
    if len(feed.operation) == 1:
        word = record.get(feed.operation[0])
        if type(word) is str and word in feed.actions:
            return word  # the usual case, made quick
    words = []
    for value in _values_at(record, feed.operation):
        word = A_MAP if type(value) is dict else as_typed(value) or ""
        words.append(word.strip().lower())
    return " ".join(words)
