"""The ids that changed since a point, and the documents of a span of time."""

import shutil

import pytest

from ri_stream.errors import UsageError
from ri_stream.store import change_log, keys
from ri_stream.store.model import Batch, Edit
from ri_stream.store.store import Store
from tests.store.helpers import (
    backed_up,
    day,
    documents_by_time,
    edits,
    filed,
    keyed,
    samples,
    write,
)


def point_of(path):
    with Store(path) as store, store.read() as state:
        return state.change_point


def changes(path, point, enough=None):
    with Store(path) as store, store.read() as state:
        return state.changes_since(point, enough)


def test_it_lists_what_a_reader_would_find_changed(tmp_path):
    first = point_of(write(tmp_path))
    point = point_of(write(tmp_path, filed(1, same="x", replaced="x", deleted="x", titled="x")))
    write(tmp_path, samples("no id"), filed(2, same="x", unknown=None), fold=True)
    assert changes(tmp_path, point) == ([], point)
    titled = Batch(edits=[Edit("titled", b"x", title="A Title")])
    write(tmp_path, edits(replaced="y", deleted=None), edits(replaced="z", added="x"), titled)
    found = changes(tmp_path, point)
    assert sorted(found.ids) == ["added", "deleted", "replaced", "titled"]
    assert found.point == point_of(tmp_path)
    assert len(changes(tmp_path, first).ids) == 5


def test_it_can_be_read_in_parts(tmp_path):
    point = point_of(write(tmp_path))
    write(tmp_path, edits(a="x"), edits(b="x", c="x"), edits(d="x"))
    first = changes(tmp_path, point, enough=2)
    assert (first.ids, changes(tmp_path, first.point).ids) == (["a", "b", "c"], ["d"])


def test_it_lists_expired_documents_before_they_are_deleted(tmp_path, monkeypatch):
    monkeypatch.setattr("ri_stream.store.writer.EXPIRIES_A_COMMIT", 1)
    monkeypatch.setattr("ri_stream.store.documents.DOCUMENTS_A_TRANSACTION", 1)
    point = point_of(write(tmp_path, edits(day(0), a="x", b="x", c="x"), retention="2d"))
    write(tmp_path, samples(*["new"] * 10, time=day(9)))
    assert sorted(changes(tmp_path, point).ids) == ["a", "b", "c"]
    assert sorted(changes(write(tmp_path, fold=True), point).ids) == ["a", "b", "c"]


def test_it_is_bounded_and_then_says_to_read_everything(tmp_path, monkeypatch):
    monkeypatch.setattr(change_log, "MIN_KEPT_IDS", 3 * (1 + change_log.ENTRY_OVERHEAD))
    points = [point_of(write(tmp_path, edits(a=f"version {n}"))) for n in range(8)]
    assert [changes(tmp_path, point) is None for point in points] == [True] * 4 + [False] * 4
    with Store(tmp_path) as store, store.read() as state:
        assert len(list(state.txn.items(keys.CHANGE))) == 3


def test_a_point_of_another_history_is_not_taken_for_its_own(tmp_path):
    live = write(tmp_path / "live", edits(a="x"))
    fork = write(shutil.copytree(live, tmp_path / "fork"), edits(b="x"))
    write(live, edits(c="x"), edits(d="x"))
    for point in point_of(fork), "", "no point", "99-00":
        assert changes(live, point) is None
    assert changes(backed_up(live, tmp_path / "copy"), point_of(live)) is None


def test_documents_of_a_span_come_in_the_order_of_their_times(tmp_path):
    write(tmp_path, edits(day(2), b="x", a="x"), edits(day(1) + 1, z="x"), period="day")
    # The version that loses has an earlier time than the one that wins.
    write(tmp_path, keyed(0, 0, 1, "k", "loses", day(0)), keyed(1, 0, 2, "k", "wins", day(3)))
    with Store(tmp_path) as store, store.read() as state:
        assert [each.id for each in documents_by_time(state)] == ["z", "a", "b", "k"]
        assert list(state.ids_by_time((day(2), "b"))) == [(day(2), "b"), (day(3), "k")]
        earlier = state.span(day(1), None).ids_by_time((day(2), "b"), reverse=True)
        assert [name for _, name in earlier] == ["a", "z"]
        assert next(state.ids_by_time(reverse=True)) == (day(3), "k")
        assert [each.id for each in documents_by_time(state.span(None, day(1)))] == ["z"]


def test_only_an_index_with_periods_lists_documents_by_time(tmp_path):
    with (
        Store(write(tmp_path, edits(a="x"))) as store,
        store.read() as state,
        pytest.raises(UsageError, match="no periods"),
    ):
        list(state.ids_by_time())
