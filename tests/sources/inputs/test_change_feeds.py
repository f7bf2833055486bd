"""Each vendor's feed of the same changes leaves the table's final rows in the index."""

import pytest

import ri_stream
from ri_stream.errors import InputError, SourceError
from ri_stream.sources.files.merging import merge_indexes
from tests.sources.files.reading import rejects
from tests.sources.inputs.examples import BADGERS, HERONS, OTTERS, documents_after, written

UNAVAILABLE = "__debezium_unavailable_value"
ONE, TWO, NEW_ONE = (
    {"id": id, "body": body} for id, body in ((1, OTTERS), (2, BADGERS), (1, HERONS))
)
FIELDS = {"text_field": "body", "id_field": "id"}


def debezium(op, before=None, after=None, table="posts"):
    return {"before": before, "after": after, "source": {"db": "blog", "table": table}, "op": op}


def maxwell(type, data, table="posts", **more):
    return {"database": "blog", "table": table, "type": type, "ts": 1, "data": data, **more}


def canal(type, *rows, **more):
    names = {"database": "blog", "table": "posts", "id": 3}
    return {"data": list(rows) or None, "isDdl": not rows, "type": type, **names, **more}


def dms(operation, data=None, table="posts"):
    kind = "data" if data else "control"
    metadata = {"record-type": kind, "operation": operation, "table-name": table}
    return {"data": data, "metadata": metadata} if data else {"metadata": metadata}


def goldengate(op_type, **images):
    return {"table": "BLOG.POSTS", "op_type": op_type, **images}


def mongodb(type, **more):
    return {"_id": {"_data": "82"}, "operationType": type, "ns": {"coll": "posts"}, **more}


def datastream(type, row):
    return {"source_metadata": {"table": "posts", "change_type": type}, "payload": row}


def supabase(type, record, old=None):
    return {"type": type, "table": "posts", "record": record, "old_record": old}


ENVELOPES = {
    "Debezium": [
        *(debezium("r", None, ONE), debezium("c", None, TWO), debezium("u", ONE, NEW_ONE)),
        debezium("d", {"id": 2, "body": ""}),
    ],
    "Maxwell": [
        {"database": "blog", "table": "posts", "type": "table-create", "sql": "CREATE"},
        *(maxwell("bootstrap-start", {}), maxwell("bootstrap-insert", ONE), maxwell("insert", TWO)),
        *(maxwell("update", NEW_ONE, old={"body": OTTERS}), maxwell("delete", TWO)),
    ],
    "Canal": [
        *(canal("CREATE"), canal("INSERT", ONE, TWO, {"id": 3, "body": "gone"})),
        canal("UPDATE", NEW_ONE, old=[{"body": OTTERS}]),
        canal("DELETE", TWO, {"id": 3, "body": "gone"}),
    ],
    "AWS DMS": [
        *(dms("drop-table"), dms("create-table"), dms("load", ONE), dms("insert", TWO)),
        *(dms("update", NEW_ONE), dms("delete", {"id": 2, "body": None})),
    ],
    "CockroachDB": [
        *({"after": row, "key": [row["id"]]} for row in (ONE, TWO, NEW_ONE)),
        *({"resolved": "1772366400.0"}, {"after": None, "key": [2], "updated": "1772366401.0"}),
    ],
    "GoldenGate": [
        *(goldengate("I", after=ONE), goldengate("I", after=TWO)),
        *(goldengate("U", before={}, after=NEW_ONE), goldengate("D", before={"id": 2})),
    ],
    "MongoDB": [
        *(mongodb("insert", fullDocument=row) for row in (ONE, TWO)),
        *(mongodb("replace", fullDocument=NEW_ONE), mongodb("delete", documentKey={"id": 2})),
    ],
    "Datastream": [
        *(datastream("INSERT", ONE), datastream("INSERT", TWO)),
        *(datastream("UPDATE", NEW_ONE), datastream("DELETE", TWO)),
    ],
    "Supabase": [
        *(supabase("INSERT", ONE), supabase("INSERT", TWO)),
        *(supabase("UPDATE", NEW_ONE, ONE), supabase("DELETE", None, {"id": 2})),
    ],
}
# The values of the columns for an insert, an update, the row before an update, and a delete.
MARKED_ROWS = {
    ("__deleted",): ["false", "false", None, "true"],
    ("__op",): ["c", "u", None, "d"],
    ("_change_type",): ["insert", "update_postimage", "update_preimage", "delete"],
    ("_change_type", "_change_ordinal"): [
        "INSERT 0",
        "UPDATE_AFTER 1",
        "UPDATE_BEFORE 1",
        "DELETE 2",
    ],
    ("METADATA$ACTION", "METADATA$ISUPDATE"): [
        "INSERT FALSE",
        "INSERT TRUE",
        "DELETE TRUE",
        "DELETE FALSE",
    ],
    ("Op",): ["I", "U", None, "D"],
    ("__$operation",): ["2", "4", "3", "1"],
    ("_fivetran_deleted",): ["false", "false", None, "true"],
    ("_ab_cdc_deleted_at",): ["", "", None, "2026-03-01T12:00:00Z"],
}


@pytest.mark.parametrize("vendor", ENVELOPES)
def test_a_feed_in_envelopes_gives_the_final_rows(tmp_path, vendor):
    path = written(tmp_path / "a.jsonl", ENVELOPES[vendor])
    assert documents_after(tmp_path / "index", path, **FIELDS) == {"1": HERONS}


@pytest.mark.parametrize("extension", ["jsonl", "csv", "parquet"])
@pytest.mark.parametrize("columns", MARKED_ROWS, ids=" ".join)
def test_a_feed_of_marked_rows_gives_the_final_rows_in_any_format(tmp_path, columns, extension):
    insert, update, before, delete = MARKED_ROWS[columns]
    changes = [(ONE, insert), (TWO, insert), (NEW_ONE, update), (ONE, before), (TWO, delete)]
    rows = [
        row | dict(zip(columns, marks.split(" "), strict=True))
        for row, marks in changes
        if marks is not None
    ]
    path = written(tmp_path / f"a.{extension}", rows)
    assert documents_after(tmp_path / "index", path, **FIELDS) == {"1": HERONS}


def test_envelopes_are_read_from_parquet(tmp_path):
    path = written(tmp_path / "a.parquet", ENVELOPES["Debezium"])
    assert documents_after(tmp_path / "index", path, **FIELDS) == {"1": HERONS}


@pytest.mark.parametrize(
    ("vendor", "prefix"), [("Canal", "data.0."), ("Canal", "data."), ("CockroachDB", "after.")]
)
def test_a_column_may_be_named_through_its_envelope(tmp_path, vendor, prefix):
    path = written(tmp_path / "a.jsonl", ENVELOPES[vendor])
    fields = {option: prefix + name for option, name in FIELDS.items()}
    assert documents_after(tmp_path / "index", path, **fields) == {"1": HERONS}


def test_dynamodb_streams_are_read_by_their_typed_attributes(tmp_path):
    def event(name, id, **images):
        return {"eventName": name, "dynamodb": {"Keys": {"id": {"N": id}}, **images}}

    rows = [{"id": {"N": id}, "body": {"S": OTTERS}} for id in "12"]
    events = [event("INSERT", row["id"]["N"], NewImage=row) for row in rows]
    path = written(tmp_path / "a.jsonl", [{"Records": [*events, event("REMOVE", "2")]}])
    fields = {"records": "Records", "text_field": "body.S", "id_field": "id.N"}
    assert documents_after(tmp_path / "index", path, **fields) == {"1": OTTERS}


@pytest.mark.parametrize(
    "events",
    [
        [debezium("c", None, TWO), debezium("t"), debezium("c", None, NEW_ONE)],
        [debezium("c", None, NEW_ONE), debezium("t", table="comments")],
        [canal("INSERT", TWO), canal("TRUNCATE"), canal("INSERT", NEW_ONE)],
        [dms("load", TWO), dms("truncate-table"), dms("load", NEW_ONE)],
        [TWO | {"__op": "c"}, {"__op": "t"}, NEW_ONE | {"__op": "c"}],
    ],
)
def test_a_truncate_deletes_the_earlier_documents_of_its_own_table(tmp_path, events):
    path = written(tmp_path / "a.jsonl", events)
    assert documents_after(tmp_path / "index", path, **FIELDS) == {"1": HERONS}


def test_another_tables_rows_never_touch_the_documents_with_their_ids(tmp_path):
    others = [maxwell(type, {"id": 1, "by": "Bo"}, table="likes") for type in ("insert", "delete")]
    path = written(tmp_path / "a.jsonl", [maxwell("insert", ONE), *others])
    assert documents_after(tmp_path / "index", path, where="table=posts", **FIELDS) == {"1": OTTERS}
    assert documents_after(tmp_path / "all", path, skip_bad=True, **FIELDS) == {"1": OTTERS}
    assert rejects(tmp_path / "all") == [(2, "missing_field"), (3, "unmatched_delete")]


@pytest.mark.parametrize(
    ("ours", "theirs", "field"),
    [
        (dms("insert", ONE), dms("delete", {"id": 1}, "likes"), "metadata.table-name"),
        (debezium("c", None, ONE), debezium("d", {"id": 1}, table="likes"), "source.table"),
        (
            ONE | {"__op": "c", "__table": "posts"},
            {"id": 1, "__op": "d", "__table": "x"},
            "__table",
        ),
    ],
)
def test_another_tables_bare_key_is_refused_until_a_table_is_picked(tmp_path, ours, theirs, field):
    path = written(tmp_path / "a.jsonl", [ours, theirs])
    with pytest.raises(SourceError, match=f"--where {field}=NAME"):
        documents_after(tmp_path / "index", path, **FIELDS)
    picked = {"where": f"{field}=posts", "change": True}
    assert documents_after(tmp_path / "index", path, **picked, **FIELDS) == {"1": OTTERS}
    with pytest.raises(InputError, match="several tables"):
        ri_stream.produce(ri_stream.Kafka("127.0.0.1:1", "unused"), path, **FIELDS)


def test_another_tables_bare_key_is_refused_in_any_order_and_in_a_merge(tmp_path):
    posts = written(tmp_path / "posts.jsonl", [dms("insert", ONE)])
    likes = written(tmp_path / "likes.jsonl", [dms("delete", {"id": 1}, "likes")])
    shards = tmp_path / "posts", tmp_path / "likes"
    documents_after(shards[0], posts, **FIELDS)
    documents_after(shards[1], likes, **FIELDS)
    with pytest.raises(SourceError, match="by their key alone"):
        merge_indexes(tmp_path / "merged", shards)
    with pytest.raises(SourceError, match="--change-source-options"):
        documents_after(shards[0], likes, **FIELDS)
    assert documents_after(shards[0], posts) == {"1": OTTERS}
    with pytest.raises(SourceError, match="new index"):
        documents_after(shards[1], posts, **FIELDS)


@pytest.mark.parametrize(
    "update",
    [debezium("u", ONE, ONE | {"id": 5}), maxwell("update", ONE | {"id": 5}, old={"id": 1})],
)
def test_an_update_of_the_id_moves_the_document(tmp_path, update):
    path = written(tmp_path / "a.jsonl", [debezium("c", None, ONE), update])
    assert documents_after(tmp_path / "index", path, **FIELDS) == {"5": OTTERS}


@pytest.mark.parametrize("column", ["source", "op", "type", "table"])
def test_a_name_means_the_rows_column_before_the_envelopes_field(tmp_path, column):
    rows = [ONE | {column: "web"}, TWO | {column: "bot"}]
    events = [debezium("c", None, row) for row in rows] + [maxwell("insert", row) for row in rows]
    path = written(tmp_path / "a.jsonl", events)
    kept = documents_after(tmp_path / "kept", path, where=f"{column}!=bot", **FIELDS)
    assert kept == {"1": OTTERS}
    texts = documents_after(tmp_path / "texts", path, text_field=column, id_field="id")
    assert texts == {"1": "web", "2": "bot"}


@pytest.mark.parametrize(
    "events",
    [
        [
            debezium("c", None, ONE | {"number": 0}),
            debezium("d", {"id": 2, "number": 0, "body": ""}),
        ],
        [{"after": ONE | {"number": 0}, "key": [0]}, {"after": TWO | {"number": 7}, "key": [2]}],
    ],
    ids=["padding", "unnamed key"],
)
def test_a_feed_whose_deletes_cannot_be_matched_stops(tmp_path, events):
    path = written(tmp_path / "a.jsonl", events)
    fields = {"text_field": "body", "id_field": "number"}
    with pytest.raises(InputError, match=r"line 2: .*key"):
        documents_after(tmp_path / "index", path, **fields)
    assert documents_after(tmp_path / "index", path, skip_bad=True, **fields) == {"0": OTTERS}


def test_an_update_without_the_filtered_column_keeps_each_row_on_its_side(tmp_path):
    rows = [ONE | {"meta": '{"state": "public"}'}, TWO | {"meta": '{"state": "private"}'}]
    events = [debezium("c", None, row) for row in rows]
    events += [debezium("u", None, row | {"body": HERONS, "meta": UNAVAILABLE}) for row in rows]
    path = written(tmp_path / "a.jsonl", events)
    found = documents_after(tmp_path / "index", path, where="meta.state=public", **FIELDS)
    assert found == {"1": HERONS}


def test_a_row_that_comes_to_pass_the_filter_without_its_text_is_a_reject(tmp_path):
    states = {1: "public", 2: "draft", 3: "draft", 4: "public"}
    rows = [{"id": id, "body": OTTERS, "state": state} for id, state in states.items()]
    updated = {"body": UNAVAILABLE, "state": "public"}
    events = [debezium("c", None, row) for row in rows]
    events += [debezium("u", None, row | updated) for row in rows]
    events += [debezium("u", None, rows[2] | {"state": "public"}), debezium("d", {"id": 4})]
    path = written(tmp_path / "a.jsonl", events)
    found = documents_after(tmp_path / "index", path, where="state=public", **FIELDS)
    assert found == {"1": OTTERS, "3": OTTERS}
    assert rejects(tmp_path / "index") == [(6, "unavailable_value")]


def test_a_placeholder_in_a_plain_table_replaces_no_text(tmp_path):
    rows = [{"id": id, "body": OTTERS} for id in range(40)]
    documents_after(tmp_path / "index", written(tmp_path / "a.csv", rows), **FIELDS)
    # Enough rows for a second block, which has no header and takes the fast path.
    rows = [{"id": "filler", "body": "x" * 1000}] * 1100 + [{"id": 1, "body": UNAVAILABLE}]
    found = documents_after(tmp_path / "index", written(tmp_path / "b.csv", rows), **FIELDS)
    assert found["1"] == OTTERS
