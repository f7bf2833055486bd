import random
import threading
from unittest import mock

import pytest

from ri_stream.errors import StoreError, UsageError
from ri_stream.store import checksum, keys, metadata
from ri_stream.store.lsm import journal, runs
from ri_stream.store.model import Batch, Position, Reject
from ri_stream.store.operations import merge
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer
from ri_stream.sums.settings import Settings
from tests import reference
from tests.store.helpers import command, command_json, edits, records, samples, status, write


def test_commits_and_reads_go_on_beside_folds_and_compactions(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "FOLD_WEIGHT", 3 * journal.MIN_WEIGHT)
    chance, folds = random.Random(0), []
    texts = [" ".join(f"w{chance.randrange(40)}" for _ in range(20)) for _ in range(150)]
    with Writer(tmp_path) as writer:
        writer.on_fold = folds.append
        for done, text in enumerate(texts, 1):
            writer.commit([samples(text)])
            with writer.store.read() as state:
                assert sum(counts.sum() for _, counts in state.vocabulary()) == 20 * done
        assert len(folds) > 40
        writer.fold()
        with writer.store.read() as state:
            assert state.digest() == reference.digest(Settings.of(), texts)
            assert len(runs.listed(state.txn)) < 12
        assert writer.journal_tokens == 0


def test_a_failed_fold_stops_the_next_commit(tmp_path, monkeypatch):
    def fail(*_):
        failed.set()
        raise StoreError("The disk is full.")

    failed = threading.Event()
    monkeypatch.setattr(journal, "FOLD_WEIGHT", 1)
    monkeypatch.setattr(runs, "write", fail)
    with Writer(tmp_path) as writer:
        writer.commit([samples("a b")])
        assert failed.wait(60)
        with pytest.raises(StoreError, match="disk is full"):
            writer.commit([samples("c d")])
    assert status(tmp_path)["digest"] == reference.digest(Settings.of(), ["a b"])


def test_the_next_writer_clears_a_run_that_a_crash_left(tmp_path):
    with Writer(write(tmp_path, samples("a b"), fold=True)) as writer:
        with writer.store.read() as state:
            blocks = list(state.blocks())
        runs.write(
            writer.store.environment, iter([2]), [runs.NewRun(None, runs.RunTable.ROWS, blocks)]
        )
    write(tmp_path, samples("c"), fold=True)
    assert status(tmp_path)["digest"] == reference.digest(Settings.of(), ["a b", "c"])


def test_a_word_seen_once_in_five_runs_reaches_min_count(tmp_path):
    for number in range(5):
        write(tmp_path, samples(f"rare w{number}"), fold=number % 2)
    with Store(tmp_path) as store, store.read() as state:
        assert [word for rows in state.rows(5) for word in rows.words] == ["rare"]


def test_a_word_of_64_four_byte_letters_is_stored(tmp_path):
    with (
        Store(write(tmp_path, samples("𐐨" * 64 + " a"), fold=True)) as store,
        store.read() as state,
    ):
        assert state.row("𐐨" * 64).counts.tolist() == [1]
        assert state.row("𐐨" * 999) is None


def test_a_cell_passes_2_to_the_31_and_32_without_wrapping(tmp_path):
    size, wanted = 2_100_000, {"window": 32, "directed": 0}
    once = 2 * sum((33 - distance) * (size - distance) for distance in range(1, 33))
    assert 2**31 < once < 2**32 < 2 * once
    text = samples("a " * size)
    write(tmp_path / "one", text, fold=True, **wanted)
    write(tmp_path / "two", text, text, **wanted)
    merge(tmp_path / "three", [tmp_path / "one", tmp_path / "two"])
    for times, name in enumerate(["one", "two", "three"], 1):
        with Store(tmp_path / name) as store, store.read() as state:
            assert state.row("a").values.tolist() == [times * once]


def test_unique_words_bound_a_fold_as_tokens_do(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "FOLD_WEIGHT", 90_000)
    with Writer(tmp_path) as writer:
        for batch in range(20):
            writer.commit([samples(" ".join(f"id{batch}x{n}" for n in range(5_000)))])
            assert writer.journal_tokens <= 25_000
    assert status(tmp_path)["words"] == 100_000


def test_other_settings_are_refused_by_name(tmp_path):
    write(tmp_path, preset="window", seed=3)
    write(tmp_path, samples("a"), seed=3)
    with pytest.raises(StoreError, match="seed is 3, not 4"):
        Writer(tmp_path, {"seed": 4})


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    with Writer(tmp_path) as writer, writer.store.environment.write() as txn:
        txn.put_json(keys.HEADER, {"format": keys.FORMAT_VERSION + 1})
    before = (tmp_path / "data.mdb").read_bytes()
    with pytest.raises(StoreError, match=r"format version 4.*Upgrade"):
        Writer(tmp_path)
    assert (tmp_path / "data.mdb").read_bytes() == before


def test_the_revision_follows_the_contents_only(tmp_path):
    def revision_after(*batches, fold=False):
        with Store(write(tmp_path, *batches, fold=fold)) as store, store.read() as state:
            return state.revision

    first = revision_after(edits(a="some text"))
    assert revision_after(records(0, 5), edits(a="some text", b=None), fold=True) == first
    assert revision_after(edits(a="other text")) != first


def test_the_list_of_rejects_is_bounded_and_the_count_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(metadata, "KEPT_REJECTS", 5)
    bad = [Reject("kafka:t:0", offset, "encoding", "") for offset in range(20)]
    position = Position("kafka:t", 0, 18)
    write(tmp_path, Batch(rejects=bad[:12]), Batch(position, rejects=bad[12:18], held=bad[18:19]))
    write(tmp_path, Batch(position, 18, held=bad[18:]))
    assert status(tmp_path)["rejected"] == 20
    listed = command_json("rejects", "--index", tmp_path)
    assert [each["position"] for each in listed] == [f"kafka:t:0:{n}" for n in range(13, 20)]


def test_a_commit_and_the_counters_read_no_more_with_many_files(tmp_path):
    def file(number):
        reject = Reject(f"file:{number}", 1, "json", "")
        batch = Batch(Position(f"file:{number}", None, 4), texts=[b"a b"], held=[reject])
        batch.options, batch.file_state = {f"file:{number}": {}}, {b"%d" % number: b""}
        return batch

    def values_read(files):
        with Writer(tmp_path / str(files)) as writer:
            writer.commit([file(number) for number in range(files)])
            with mock.patch.object(checksum, "payload_of", wraps=checksum.payload_of) as spy:
                writer.commit([file(files)])
                with writer.store.read() as state:
                    assert state.revision and state.totals.samples == files + 1
                    assert state.rejected() == {"json": files + 1}
        return spy.call_count

    assert values_read(500) == values_read(2) > 0


def test_a_retracted_sample_leaves_as_if_it_had_never_come(tmp_path):
    write(tmp_path, samples("whole line", "half a li"), fold=True)
    write(tmp_path, Batch(texts=[b"half a line"], retracted=[b"half a li"]))
    assert status(tmp_path)["digest"] == reference.digest(
        Settings.of(), ["whole line", "half a line"]
    )


def test_listed_phrases_have_rows_but_are_no_words(tmp_path):
    write(tmp_path, samples("new york is new"), fold=True, phrases=["New York"])
    with Store(write(tmp_path, samples("in new york"))) as store, store.read() as state:
        assert [word for rows in state.rows() for word in rows.words] == ["in", "is", "new", "york"]
        assert state.word_count() == 4
        assert [(r.words, r.counts.tolist()) for r in state.phrase_rows()] == [(["new york"], [2])]
        assert state.row(" new york").counts.tolist() == [2]


def test_a_command_that_reads_creates_no_index(tmp_path):
    commands = ["status"], ["check"], ["rejects"], ["forget", "x"], ["backup", tmp_path / "out"]
    for arguments in commands:
        with pytest.raises(StoreError, match="no index at"):
            command(*arguments, "--index", tmp_path / "typo")
    assert not list(tmp_path.iterdir())


def test_an_unknown_setting_is_named_as_such_on_an_existing_index(tmp_path):
    write(tmp_path, samples("a b"))
    with pytest.raises(UsageError, match="no setting vector_size"):
        Writer(tmp_path, {"vector_size": 100})
