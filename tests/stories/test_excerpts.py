"""The quick reader of documents by time, against the plain one."""

import lmdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ri_stream.store import excerpts
from ri_stream.store.checksum import DamagedIndex
from ri_stream.store.model import Batch, Edit, Position
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer

TIMES = range(-3, 9)
PLACES = st.tuples(st.sampled_from(TIMES), st.sampled_from(["", "3", "é5", "é5\0", "z"]))


def write(path):
    """Some ids have versions in two partitions, and some of those are tombstones."""
    with Writer(path, {"period": "day"}) as writer:
        for partition, step in ((0, 1), (1, 3)):
            edits = [
                Edit(
                    f"é{at}" if at % 2 else str(at),
                    None if partition and at % 2 else b"some words " * (1 + 400 * (at == 4)),
                    offset=at,
                    timestamp=1 + partition,
                    time=TIMES[(at + partition) % 10],
                    fields={"n": [str(at)]} if at % 4 else None,
                )
                for at in range(0, 250, step)
            ]
            writer.commit([Batch(Position("kafka:topic", partition, 250), edits=edits)])
    return path


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Store(write(tmp_path_factory.mktemp("excerpts") / "index")) as opened:
        yield opened


@settings(max_examples=60)
@given(start=PLACES, end=PLACES, reverse=st.booleans())
def test_both_readers_give_the_documents_of_a_range_in_order(store, start, end, reverse):
    with store.read() as state:
        documents = [each for each in state.all_documents() if start <= (each.time, each.id) < end]
        documents.sort(key=lambda each: (each.time, each.id), reverse=reverse)
        for read in (excerpts.read_excerpts, excerpts._read_one_by_one):
            batches = read(state, start, end, reverse, whole=False)
            found = [each for batch in batches for each in batch]
            assert [(each.time, each.id, each.fields) for each in found] == [
                (each.time, each.id, each.fields) for each in documents
            ]
            for excerpt, document in zip(found, documents, strict=True):
                assert (document.tokens + b" ").startswith(excerpt.tokens + b" ")
                assert 0 < len(excerpt.tokens) <= excerpts.MAX_TOKEN_BYTES


@pytest.mark.parametrize("damage", ["changed", "missing"])
def test_a_damaged_document_is_reported(tmp_path, damage):
    path = write(tmp_path / "index")
    with lmdb.open(str(path), lib_version=0) as database, database.begin(write=True) as txn:
        value = txn.pop(b"d2")
        if damage == "changed":
            txn.put(b"d2", value.replace(b"some", b"same"))
    with Store(path) as store, store.read() as state, pytest.raises(DamagedIndex):
        list(excerpts.read_excerpts(state, (-9, ""), (9, "")))
