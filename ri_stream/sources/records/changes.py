"""Turns a change event into what it does to the documents.

A delete that cannot be matched to its document is a reject. It is never skipped, and it never
deletes by an id that may be another row's.
"""

import contextlib
from collections.abc import Mapping
from typing import Any

from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records.events import NO_TABLE, ChangedRow, ChangeEvent, column_of
from ri_stream.sources.records.extractor import Extractor, Origin
from ri_stream.sources.records.feeds import DELETE, NOTHING, TRUNCATE, UPDATE
from ri_stream.sources.records.fields import MISSING, UNAVAILABLE, Field, Scopes, as_typed
from ri_stream.sources.records.filters import FieldTest, FilterVerdict, field_tests, verdict_of
from ri_stream.sources.records.ids import id_of_field
from ri_stream.sources.records.keys import KeyDecoder
from ri_stream.sources.records.rejects import BadRecord
from ri_stream.sources.records.sample import Sample
from ri_stream.sources.records.values import load_json
from ri_stream.store.model import NamedTable

# What Debezium puts in a column that cannot be null, when the database has not sent its value.
PADDING = frozenset((None, "null", "", "0", "0.0", "false", "1970-01-01", "1970-01-01T00:00:00Z"))
MAX_CACHED_TABLES = 1000
_CONNECTOR = Field("source.connector")


class ChangeReader:
    def __init__(self, options: ReadOptions, extractor: Extractor, keys: KeyDecoder) -> None:
        self._options = options
        self._ids_name_rows = options.ids_name_rows
        self._extractor = extractor
        self._keys = keys
        self._tests = field_tests(options.conditions)
        columns = [column_of(name.removesuffix("?")) for name in options.text_field]
        self._text_columns = {*columns, *(column.partition(".")[0] for column in columns)}
        self._id = Field(options.id_field or "")
        self._id_column = Field(column_of(options.id_field or ""))
        self._named_tables: dict[object, NamedTable] = {}

    def samples(self, event: ChangeEvent, origin: Origin) -> list[Sample]:
        if event.action is NOTHING:
            return []
        rows = event.rows()
        table_tests = self._table_tests(event, rows) if self._tests else []
        # Another table's row may have the id of one of our documents, so it deletes nothing.
        if table_tests and _is_left_out(table_tests, (event.envelope, event.outer)):
            return [Sample(None, filtered=True, is_delete_event=event.action is DELETE)]
        table = event.table()
        may_be_other_table = table != NO_TABLE and not table_tests and self._ids_name_rows
        samples = []
        if event.action is TRUNCATE:
            samples.append(self._truncation())
        elif event.action is DELETE:
            for row in rows:
                old_row = row.old if row.new is None else row.new
                is_doubtful = may_be_other_table and not self._has_text_column(old_row)
                if is_doubtful:
                    _require_bare_key(event, old_row)
                deletion = self._deletion(event, old_row, origin)
                if is_doubtful:
                    deletion.named_table = self._named_table(event, table, deletes_by_key=True)
                samples.append(deletion)
        else:
            for row in rows:
                samples += self._upsert(event, row, origin)
        for sample in samples:
            sample.table = table
            if may_be_other_table and sample.text:
                sample.named_table = self._named_table(event, table, deletes_by_key=False)
        return samples

    def tombstone(self, origin: Origin) -> Sample:
        """For a Kafka record that has only a key."""
        if not self._options.has_ids:
            return Sample(None, skipped_tombstone=True)
        id = origin.id or self._id_in_key(self._keys.primary_key(origin.key))
        if id is None:
            raise _unmatched("it is a tombstone, and its key does not hold the id", origin)
        return Sample(None, id)

    def _table_tests(self, event: ChangeEvent, rows: list[ChangedRow]) -> list[FieldTest]:
        """Those conditions of --where that pick a table, and not some of its rows."""
        tests = []
        for test in self._tests:
            names_table = test.field.name.removeprefix("payload.") in event.feed.table
            if names_table and not _is_column(test.field, event, rows):
                tests.append(test)
        return tests

    def _has_text_column(self, row: Any) -> bool:
        return type(row) is dict and not self._text_columns.isdisjoint(row)

    def _named_table(self, event: ChangeEvent, table: str, deletes_by_key: bool) -> NamedTable:
        """Only the index can tell whether a bare key is of the table that gives the texts."""
        key = event.feed.table, table, deletes_by_key
        named = self._named_tables.get(key)
        if named is None:
            named = NamedTable(table, event.table_field(), deletes_by_key)
            if len(self._named_tables) < MAX_CACHED_TABLES:
                self._named_tables[key] = named
        return named

    def _truncation(self) -> Sample:
        if not self._options.has_ids:
            raise BadRecord(
                "truncate", "it truncates a table, and samples without ids cannot be taken out"
            )
        return Sample(None, truncates=True)

    def _upsert(self, event: ChangeEvent, row: ChangedRow, origin: Origin) -> list[Sample]:
        is_update = event.action is UPDATE
        samples = self._extractor.samples(event.scopes(row.new), origin, is_update)
        if not self._options.id_field or len(samples) != 1 or samples[0].id is None:
            return samples
        id = samples[0].id
        if row.old is not None:
            old_id = self._id_in_old_row(event, row.old, key=None, in_envelope=False)
            if old_id not in (None, id):
                return [Sample(None, old_id), *samples]
        elif event.feed.has_unnamed_key and event.feed.old_row not in event.envelope:
            self._require_id_as_key(event, id, origin)
        return samples

    def _require_id_as_key(self, event: ChangeEvent, id: str, origin: Origin) -> None:
        """CockroachDB's deletes hold only the key's values. Only now can we see whose they are."""
        key = event.key() or self._keys.primary_key(origin.key)
        if type(key) is list and self._deleted_id(event, None, origin) != id:
            raise BadRecord(
                "bad_id",
                "its id is not the row's key, so no delete could be matched to it (use"
                " --id-from-key, or --id-field key.0)",
            )

    def _deletion(self, event: ChangeEvent, old_row: Any, origin: Origin) -> Sample:
        if not self._ids_name_rows:
            if _is_left_out(self._tests, event.scopes(old_row)):
                return Sample(None, filtered=True, is_delete_event=True)
            if event.feed.keeps_deleted_rows:
                return Sample(None, skipped_tombstone=True)
            raise _unmatched("it deletes a row, and no id says which sample that is", origin)
        id = origin.id or self._deleted_id(event, old_row, origin)
        if id is None:
            raise _unmatched("it deletes a row, and does not hold the row's id", origin)
        return Sample(None, id, is_delete_event=True)

    def _deleted_id(self, event: ChangeEvent, old_row: Any, origin: Origin) -> str | None:
        if not self._options.id_field:
            return None
        key = event.key() or self._keys.primary_key(origin.key)
        if _CONNECTOR.find([event.envelope]) == "mongodb":
            key = _as_mongodb_key(key)
        id = self._id_in_old_row(event, old_row, key) or self._id_in_key(key)
        if id is None and old_row is None and event.feed.has_unnamed_key and type(key) is list:
            # Every insert and update has shown that this one value is the id.
            return _optional_id(key[0]) if len(key) == 1 else None
        return id

    def _id_in_key(self, key: Any) -> str | None:
        if self._id_column.path[0] == "_id":
            key = _as_mongodb_key(key)
        return _optional_id(self._id_column.find([key])) if type(key) is dict else None

    def _id_in_old_row(
        self, event: ChangeEvent, row: Any, key: Any, in_envelope: bool = True
    ) -> str | None:
        scopes = event.scopes(row) if in_envelope else event.row_scopes(row)
        value = self._id.find(scopes)
        may_be_padded = event.feed.pads_deletes and isinstance(row, Mapping)
        if may_be_padded and not self._extractor.has_text(scopes):
            return _optional_id(value) if self._is_key_column(value, row, key) else None
        return _optional_id(value)

    def _is_key_column(self, value: Any, row: Mapping[str, Any], key: Any) -> bool:
        """Whether the id is real, in a row that holds only its primary key and padding."""
        name = self._id_column.path[0]
        if type(key) is dict and name in key:
            return True
        # The transform that flattens an event adds columns whose names begin with two underscores.
        filled = {
            column.lower()
            for column, cell in row.items()
            if not column.startswith("__") and not _is_padding(cell)
        }
        if name.lower() == "id":
            return not (_is_padding(value) and filled)
        has_other_key = type(key) is dict or "id" in filled
        return not (has_other_key or _is_padding(value))


def _require_bare_key(event: ChangeEvent, row: Any) -> None:
    """A deleted row that has several columns, but none for the text, is not of our table."""
    if event.feed.row and type(row) is dict and len(row) > 1:
        raise BadRecord(
            "unmatched_delete",
            "it deletes a row without the text's column, which may be another table's (name the"
            f" table, as in --where {event.table_field()}=NAME)",
        )


def _is_left_out(tests: list[FieldTest], scopes: Scopes) -> bool:
    return verdict_of(tests, scopes) is FilterVerdict.LEFT_OUT


def _is_column(field: Field, event: ChangeEvent, rows: list[ChangedRow]) -> bool:
    if event.feed.row is None or not rows:
        return False
    return field.find((rows[0].new, rows[0].old)) is not MISSING


def _is_padding(value: Any) -> bool:
    return type(value) is not dict and as_typed(value) in PADDING


def _as_mongodb_key(key: Any) -> Any:
    """Debezium calls a document's `_id` `id` in the key, and writes it as JSON in a string."""
    if type(key) is not dict or key.keys() != {"id"}:
        return key
    value = key["id"]
    if type(value) is str:
        with contextlib.suppress(BadRecord):
            value = load_json(value.encode(errors="replace"))
    return {"_id": value}


def _optional_id(value: Any) -> str | None:
    if value is MISSING or value is UNAVAILABLE:
        return None
    try:
        return id_of_field(value)
    except BadRecord:
        return None


def _unmatched(detail: str, origin: Origin) -> BadRecord:
    option = "--id-field" if origin.key is None else "--id-from-key"
    return BadRecord("unmatched_delete", f"{detail} (make the primary key the id, with {option})")
