"""The envelopes of change feeds, as data. A new vendor's feed is a new entry in `FEEDS`."""

import enum
from collections.abc import Mapping
from typing import NamedTuple


class Action(enum.Enum):
    """What an event did to its table."""

    INSERT = enum.auto()
    UPDATE = enum.auto()
    DELETE = enum.auto()
    TRUNCATE = enum.auto()
    NOTHING = enum.auto()  # a heartbeat, a change of schema, or a row as it was before an update


INSERT = Action.INSERT
UPDATE = Action.UPDATE
DELETE = Action.DELETE
TRUNCATE = Action.TRUNCATE
NOTHING = Action.NOTHING
A_MAP = "{}"  # stands for the value of an operation field that holds a map


class Feed(NamedTuple):
    """One kind of change event. A name may have one dot, except in `required`."""

    # The outer keys that every event has. The first is the rarest in other records.
    required: tuple[str, ...]
    # The fields that say what happened, and what their values mean. The values are in lower case,
    # with spaces between them.
    operation: tuple[str, ...]
    actions: Mapping[str, Action]
    # What any other value means. None is that the record is no event after all.
    otherwise: Action | None = None
    # Where the row is, or a list of rows. None is a flat event, which is the row itself.
    row: str | None = None
    old_row: str | None = None  # as it was before an update or a delete
    key: str | None = None  # where the primary key is
    has_unnamed_key: bool = False  # A key is a list of values, without their columns' names.
    table: tuple[str, ...] = ()  # the fields that name its database and, last, its table
    other_keys: tuple[str, ...] = ()  # further outer keys that a column's name could clash with
    has_no_further_keys: bool = False
    pads_deletes: bool = False  # A delete may hold defaults in place of the other columns.
    keeps_deleted_rows: bool = False  # It is a copy of a table, with a mark on the deleted rows.


def _flat(column: str, actions: Mapping[str, Action]) -> Feed:
    """Rows with one more column, which says what happened."""
    return Feed(required=(column,), operation=(column,), actions=actions)


def _deleted_flag(column: str) -> Feed:
    actions = dict.fromkeys(("true", "t", "1"), DELETE)
    return _flat(column, actions)._replace(keeps_deleted_rows=True)


def _deleted_time(column: str) -> Feed:
    actions = dict.fromkeys(("null", "", "\\n", "nan", "nat", "none"), UPDATE)
    return _flat(column, actions)._replace(otherwise=DELETE, keeps_deleted_rows=True)


_LETTERS = {"i": INSERT, "u": UPDATE, "d": DELETE}
_WORDS = {"insert": INSERT, "update": UPDATE, "delete": DELETE}

# Flink, TiCDC and CockroachDB can write Debezium's format too.
DEBEZIUM = Feed(
    required=("op", "after"),
    operation=("op",),
    actions={"c": INSERT, "r": INSERT, "u": UPDATE, "d": DELETE, "t": TRUNCATE, "m": NOTHING},
    row="after",
    old_row="before",
    table=("source.db", "source.schema", "source.collection", "source.table"),
    other_keys=("transaction", "message", "patch", "filter"),
    pads_deletes=True,
)
# After the transform ExtractNewRecordState.
_FLAT_DEBEZIUM = _flat("__op", DEBEZIUM.actions)._replace(
    table=("__db", "__source_db", "__schema", "__table", "__source_table", "__collection"),
    pads_deletes=True,
)
_DEBEZIUM_DELETED = _FLAT_DEBEZIUM._replace(
    required=("__deleted",),
    operation=("__deleted",),
    actions={"true": DELETE, "t": DELETE, "1": DELETE, "false": UPDATE},
)
_MAXWELL = Feed(
    required=("database", "table", "type", "data"),
    operation=("type",),
    actions={
        **_WORDS,
        "bootstrap-insert": INSERT,
        "bootstrap-start": NOTHING,
        "bootstrap-complete": NOTHING,
    },
    row="data",
    old_row="old",
    table=("database", "table"),
    other_keys=("query", "comment", "position"),
)
_MAXWELL_SCHEMA_CHANGE = Feed(
    required=("database", "type", "sql"),
    operation=("type",),
    actions={
        "table-drop": TRUNCATE,
        **dict.fromkeys(("table-create", "table-alter"), NOTHING),
        **dict.fromkeys(("database-create", "database-alter", "database-drop"), NOTHING),
    },
    row="data",
    table=_MAXWELL.table,
)
# TiCDC and Flink can write Canal's format too.
_CANAL = Feed(
    required=("isDdl", "type"),
    operation=("type",),
    actions={**_WORDS, "init": INSERT, "truncate": TRUNCATE, "erase": TRUNCATE},
    otherwise=NOTHING,
    row="data",
    old_row="old",
    table=("database", "table"),
    other_keys=("sql",),
)
_AWS_DMS = Feed(
    required=("metadata",),
    operation=("metadata.record-type", "metadata.operation"),
    actions={
        "data load": INSERT,
        "data insert": INSERT,
        "data update": UPDATE,
        "data delete": DELETE,
        "control truncate-table": TRUNCATE,
        "control drop-table": TRUNCATE,
    },
    row="data",
    table=("metadata.schema-name", "metadata.table-name"),
)
_AWS_DMS_OTHER_CONTROL = _AWS_DMS._replace(
    operation=("metadata.record-type",), actions={"control": NOTHING}
)
_COCKROACHDB = Feed(
    required=("after",),
    operation=("after",),
    actions={A_MAP: UPDATE, "null": DELETE},
    row="after",
    old_row="before",
    key="key",
    has_unnamed_key=True,
    table=("topic",),
    other_keys=("updated", "mvcc_timestamp"),
    has_no_further_keys=True,
)
_COCKROACHDB_CHECKPOINT = Feed(
    required=("resolved",),
    operation=(),
    actions={"": NOTHING},
    row="after",
    has_no_further_keys=True,
)
_GOLDENGATE = Feed(
    required=("op_type", "after"),
    operation=("op_type",),
    actions={**_LETTERS, "t": TRUNCATE},
    row="after",
    old_row="before",
    table=("table",),
)
_MONGODB = Feed(
    required=("operationType", "ns"),
    operation=("operationType",),
    actions={**_WORDS, "replace": UPDATE, "drop": TRUNCATE},
    otherwise=NOTHING,
    row="fullDocument",
    old_row="fullDocumentBeforeChange",
    key="documentKey",
    table=("ns.db", "ns.coll"),
)
_DYNAMODB = Feed(
    required=("dynamodb", "eventName"),
    operation=("eventName",),
    actions={"insert": INSERT, "modify": UPDATE, "remove": DELETE},
    row="dynamodb.NewImage",
    old_row="dynamodb.OldImage",
    key="dynamodb.Keys",
    table=("tableName", "eventSourceARN"),
)
_GOOGLE_DATASTREAM = Feed(
    required=("source_metadata", "payload"),
    operation=("source_metadata.change_type",),
    actions={**_WORDS, "update-insert": INSERT, "update-delete": DELETE},
    row="payload",
    table=("source_metadata.database", "source_metadata.schema", "source_metadata.table"),
)
_SUPABASE = Feed(
    required=("old_record", "record", "type"),
    operation=("type",),
    actions=_WORDS,
    row="record",
    old_row="old_record",
    table=("schema", "table"),
)
_DELTA_LAKE_AND_ICEBERG = _flat(
    "_change_type",
    {
        **_WORDS,
        **dict.fromkeys(("update_postimage", "update_after"), UPDATE),
        **dict.fromkeys(("update_preimage", "update_before"), NOTHING),
    },
)
_SNOWFLAKE = Feed(
    required=("METADATA$ACTION", "METADATA$ISUPDATE"),
    operation=("METADATA$ACTION", "METADATA$ISUPDATE"),
    actions={
        "insert false": INSERT,
        "insert true": UPDATE,
        "delete false": DELETE,
        "delete true": NOTHING,
    },
)

# A record belongs to the first feed that it fits.
FEEDS: tuple[Feed, ...] = (
    DEBEZIUM,
    DEBEZIUM._replace(required=("op", "before")),
    DEBEZIUM._replace(required=("op", "source", "ts_ms")),
    _CANAL,
    _MAXWELL,
    _MAXWELL_SCHEMA_CHANGE,
    _AWS_DMS,
    _AWS_DMS_OTHER_CONTROL,
    _COCKROACHDB,
    _COCKROACHDB_CHECKPOINT,
    _GOLDENGATE,
    _GOLDENGATE._replace(required=("op_type", "before")),
    _MONGODB,
    _DYNAMODB,
    _GOOGLE_DATASTREAM,
    _SUPABASE,
    _FLAT_DEBEZIUM,
    _DEBEZIUM_DELETED,
    _GOLDENGATE._replace(required=("op_ts", "op_type"), row=None, old_row=None),
    _DELTA_LAKE_AND_ICEBERG,
    _SNOWFLAKE,
    _flat("Op", _LETTERS),  # the files that AWS DMS writes to S3
    _flat("__$operation", {"1": DELETE, "2": INSERT, "3": NOTHING, "4": UPDATE}),  # SQL Server
    _flat("SYS_CHANGE_OPERATION", _LETTERS),  # SQL Server's change tracking
    _flat("_CHANGE_TYPE", {**_WORDS, "upsert": UPDATE}),  # BigQuery
    _deleted_flag("_fivetran_deleted"),
    _deleted_flag("_hoodie_is_deleted"),
    _deleted_flag("_peerdb_is_deleted"),
    _deleted_time("_ab_cdc_deleted_at"),  # Airbyte
    _deleted_time("_sdc_deleted_at"),  # Singer and Stitch
)
FLAT_FEEDS = tuple(feed for feed in FEEDS if feed.row is None)


def names_in(feed: Feed) -> list[str]:
    """The fields of a feed's events that are known to belong to the envelope."""
    names = [*feed.required, *feed.operation, *feed.table, *feed.other_keys]
    return names + [name for name in (feed.row, feed.old_row, feed.key) if name]


def outer_keys(feed: Feed) -> frozenset[str]:
    return frozenset(name.partition(".")[0] for name in names_in(feed))


# A record without any of these keys is no event, and without any of the next no flat one.
MARKERS = frozenset(feed.required[0] for feed in FEEDS)
FLAT_MARKERS = frozenset(feed.required[0] for feed in FLAT_FEEDS)
ENVELOPE_KEYS = frozenset(key for feed in FEEDS if feed.row for key in outer_keys(feed))
