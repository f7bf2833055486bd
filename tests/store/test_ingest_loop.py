import threading

import pytest

from ri_stream.errors import SourceError, StoreError
from ri_stream.index import ingest as loop
from ri_stream.store.policy import StorageOptions
from ri_stream.store.writer import Writer
from ri_stream.sums.settings import Settings
from tests import reference
from tests.store.helpers import day, edits, records, samples, status, write

COUNTERS = "digest", "samples", "samples_added", "samples_expired", "late", "expired"


class ScriptedSource:
    """Gives a batch or raises an error at each poll, and notes what is durable when it is told."""

    def __init__(self, store, *script):
        self.store = store
        self.script = list(script)
        self.exhausted = False
        self.told = []

    def poll(self, seconds):
        step = self.script.pop(0)
        if isinstance(step, Exception):
            raise step
        self.exhausted = not self.script
        return [step]

    def committed(self, batches):
        with self.store.read() as state:
            self.told.append((batches[0].position.offset, state.offsets()["kafka:t:0"]))


@pytest.fixture(autouse=True, params=[1, 2], ids=["one core", "two cores"])
def two_records_are_many(monkeypatch, request):
    monkeypatch.setattr(loop, "cores", lambda: request.param)
    monkeypatch.setattr(loop, "MIN_BACKGROUND_RECORDS", 2)


def test_large_and_small_commits_keep_their_order_and_are_durable_when_reported(tmp_path):
    script = [records(0, 0, "a", "b"), records(0, 2, "c", "d"), records(0, 4, "e")]
    with Writer(tmp_path) as writer:
        source = ScriptedSource(writer.store, *script, records(0, 5, "f", "g"))
        loop.ingest(source, writer, threading.Event())
    assert source.told == [(2, 2), (4, 4), (5, 5), (7, 7)]
    assert status(tmp_path)["digest"] == reference.digest(Settings.of(), list("abcdefg"))


def test_a_failed_poll_leaves_the_commit_before_it_whole(tmp_path):
    with Writer(tmp_path) as writer:
        source = ScriptedSource(writer.store, records(0, 0, "a", "b"), SourceError("It is gone."))
        with pytest.raises(SourceError, match="gone"):
            loop.ingest(source, writer, threading.Event())
    assert source.told == [(2, 2)]


def test_no_commit_follows_one_that_failed_in_the_background(tmp_path, monkeypatch):
    def fail_once(prepare, before_sync):
        monkeypatch.setattr(writer, "apply", apply)
        raise StoreError("The disk is full.")

    with Writer(tmp_path) as writer:
        apply = writer.apply
        monkeypatch.setattr(writer, "apply", fail_once)
        source = ScriptedSource(writer.store, records(0, 0, "a", "b"), records(0, 2, "c", "d"))
        with pytest.raises(StoreError, match="disk is full"):
            loop.ingest(source, writer, threading.Event())
    assert source.told == []
    assert status(tmp_path)["positions"] == {}


def test_commits_that_were_prepared_ahead_count_as_if_each_had_waited(tmp_path):
    batches = [
        samples(*["old text"] * 60, time=day(0)),
        edits(day(1), a="first version"),
        samples(*["new text"] * 60, time=day(2)),
        samples(*["newer text"] * 60, time=day(4)),
        samples("late text", time=day(3)),
        samples("expired text", time=day(0)),
        edits(day(0), a="expired version"),
    ]
    expected = status(write(tmp_path / "in turn", *batches, retention="3d"))
    assert (expected["late"], expected["expired"]) == (1, 2)

    with Writer(tmp_path / "ahead", {}, StorageOptions("3d")) as writer:
        for commit in [writer.prepare([batch]) for batch in batches]:
            writer.apply(commit.renewed)
    found = status(tmp_path / "ahead")
    assert [found[name] for name in COUNTERS] == [expected[name] for name in COUNTERS]
