"""Versions of documents, the text that is kept with them, and its erasure."""

import pytest

from ri_stream.errors import StoreError
from ri_stream.store import documents
from ri_stream.store.model import Batch, Document, Edit, Position
from ri_stream.store.operations import merge, split
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer
from ri_stream.sums.settings import Settings
from tests import reference
from tests.store.helpers import backed_up, command, day, edits, keyed, samples, status, write

STORY = Edit(
    "a", b"Hello, Whole World!", time=day(0), title="A Title", link="https://example.org/a"
)


def document(path, name="a"):
    with Store(path) as store, store.read() as state:
        return state.document(name)


def stored_bytes(path, out):
    return (backed_up(path, out) / "data.mdb").read_bytes()


def test_forget_refuses_a_document_from_kafka_and_names_unknown_ids(tmp_path, caplog):
    write(tmp_path, keyed(0, 0, 1, "k", "from kafka"), edits(f="from a file"))
    with pytest.raises(StoreError, match="tombstone"):
        command("forget", "--index", tmp_path, "f", "k")
    assert status(tmp_path)["documents"] == 2
    assert "Forgot 1 of 2" in command("forget", "--index", tmp_path, "f", "nobody")
    assert "no document with the id 'nobody'" in caplog.text
    assert status(tmp_path)["digest"] == reference.digest(Settings.of(), [], {"k": "from kafka"})


@pytest.mark.parametrize("order", [1, -1])
def test_kafka_overrides_a_local_document_in_either_order(tmp_path, order):
    write(tmp_path, *[keyed(0, 0, 1, "a", "kafka text"), edits(a="local text")][::order])
    assert status(tmp_path)["digest"] == reference.digest(Settings.of(), [], {"a": "kafka text"})


def test_text_title_and_link_are_kept_outside_the_digest_and_travel(tmp_path):
    live = write(tmp_path / "live", Batch(edits=[STORY]))
    assert status(live)["digest"] == reference.digest(Settings.of(), [], {"a": "hello whole world"})
    merge(tmp_path / "merged", split(tmp_path / "parts", 2, live))
    expected = Document("a", b"hello whole world", day(0), STORY.title, STORY.link, STORY.text)
    for path in live, backed_up(live, tmp_path / "copy"), tmp_path / "merged":
        assert document(path) == expected


def test_a_new_title_changes_the_revision_and_no_sum(tmp_path):
    before = status(write(tmp_path, Batch(edits=[STORY])))
    after = status(write(tmp_path, Batch(edits=[STORY._replace(title="Another")])))
    assert document(tmp_path).title == "Another"
    assert {name for name in before if before[name] != after[name]} - {"bytes"} == {"revision"}


def test_turning_text_off_deletes_what_was_kept_and_is_remembered(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "DOCUMENTS_A_TRANSACTION", 2)
    live = write(tmp_path / "live", Batch(edits=[STORY._replace(id=name) for name in "abcde"]))
    write(live, keep_text=False)
    write(live, Batch(edits=[STORY._replace(id="later")]))
    assert [document(live, name).text for name in [*"abcde", "later"]] == [None] * 6
    assert document(live).title == STORY.title
    assert document(write(live, Batch(edits=[STORY]), keep_text=True)).text == STORY.text


@pytest.mark.parametrize("end", [edits(a=None), samples(*["new"] * 10, time=day(9))])
def test_a_forgotten_or_expired_document_leaves_nothing_in_a_backup(tmp_path, end):
    live = write(tmp_path / "live", Batch(edits=[STORY]), retention="2d")
    traces = b"Whole World", b"whole", b"A Title", b"example.org"
    before, after = (
        stored_bytes(live, tmp_path / "a"),
        stored_bytes(write(live, end), tmp_path / "b"),
    )
    assert [(trace in before, trace in after) for trace in traces] == [(True, False)] * 4
    assert document(live) is None


@pytest.mark.parametrize("old_partition", [0, 5])
@pytest.mark.parametrize("timestamp", [1, 9])
def test_a_tombstone_in_a_recreated_topic_erases_the_old_text(tmp_path, old_partition, timestamp):
    live = write(tmp_path / "live", keyed(old_partition, 7, 5, "k", "confidential"))
    write(live, *(Batch(Position("kafka:k", number, 0, "new")) for number in (0, 5)))
    assert document(backed_up(live, tmp_path / "before"), "k").tokens == b"confidential"
    write(live, keyed(0, 0, timestamp, "k", None, log="new"))
    assert b"confidential" not in stored_bytes(live, tmp_path / "after")


def test_a_tombstone_does_not_keep_the_room_of_its_text(tmp_path):
    text = " ".join(["x" * 60] * 10)
    sizes = []
    for turn in range(5):
        names = [f"{turn}-{number:04}" for number in range(1_000)]
        for step, value in enumerate([text, None]):
            start = (2 * turn + step) * len(names)
            batches = [keyed(0, at, at + 1, name, value) for at, name in enumerate(names, start)]
            with Writer(tmp_path) as writer:
                writer.commit(batches)
        sizes.append(status(tmp_path)["bytes"])
    # The texts of one turn take 1.2 MB, with their tokens.
    assert sizes[-1] - sizes[1] < 1_200_000
