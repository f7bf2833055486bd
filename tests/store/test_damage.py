"""Damage is named, and is never counted, cleared or copied."""

import contextlib
import json
import mmap

import lmdb
import pytest

from ri_stream.errors import StoreError
from ri_stream.store import keys, metadata
from ri_stream.store.checksum import DamagedIndex
from ri_stream.store.lsm import runs
from ri_stream.store.model import Batch, Edit, Size, Totals
from ri_stream.store.operations import merge
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer
from tests.store.flips import Subject
from tests.store.helpers import backed_up, command, command_json, day, edits, samples, status, write
from tests.support import cli


def test_a_flipped_bit_in_any_kind_of_key_or_value_is_named_and_changes_no_answer(tmp_path):
    subject = Subject(tmp_path)
    assert {subject.flip(seed) for seed in range(len(subject.places))} == subject.places.keys()


@pytest.mark.parametrize("hidden", [[b"m:index"], [b"m:header"], [b"m:index", b"m:header"]])
def test_an_index_whose_header_is_hidden_is_not_taken_for_something_else(tmp_path, hidden):
    data = write(tmp_path, samples("a b")) / "data.mdb"
    for key in hidden:
        data.write_bytes(data.read_bytes().replace(key, key[:-1] + b"!"))
    with pytest.raises(DamagedIndex):
        status(tmp_path)


def test_a_write_does_not_hide_a_damaged_key_from_later_lookups(tmp_path):
    first = Batch(edits=[Edit("a", b"text")], file_state={b"known": b"hash"})
    data = write(tmp_path, first) / "data.mdb"
    data.write_bytes(data.read_bytes().replace(b"fknown", b"&known"))
    with Store(tmp_path) as store:
        with contextlib.suppress(DamagedIndex):
            write(tmp_path, edits(z="later text"))
        with store.read() as state, pytest.raises(DamagedIndex):
            state.file_value(b"known")


def test_check_passes_beside_a_writer_and_exits_with_1_at_damage(tmp_path):
    with Writer(tmp_path) as writer:
        writer.commit([samples("some peculiar words"), edits(a="a document")])
        report = command_json("check", "--index", tmp_path)
    assert (report["ok"], report["samples"], report["tokens"]) == (True, 2, 5)
    data = tmp_path / "data.mdb"
    data.write_bytes(data.read_bytes().replace(b"peculiar", b"peculiaR"))
    done = cli("check", "--index", tmp_path, "--json", status=1)
    assert json.loads(done.stdout)["ok"] is False
    assert "is damaged: a journal entry fails its checksum" in done.stderr


@pytest.mark.parametrize("prefix", [keys.ROWS, keys.JOURNAL, keys.DOCUMENT, keys.RUNS, keys.TOTALS])
def test_a_value_that_is_gone_is_missed(tmp_path, prefix):
    index = write(write(tmp_path / "index", edits(a="folded"), fold=True), samples("not yet"))
    with lmdb.open(str(index), lib_version=0) as raw, raw.begin(write=True) as txn:
        assert (cursor := txn.cursor()).set_range(prefix) and cursor.delete()
    uses = (
        lambda: command("check", index),
        lambda: status(index),
        lambda: backed_up(index, tmp_path / "out"),
        lambda: merge(tmp_path / "out", [index]),
    )
    for use in uses:
        with pytest.raises(DamagedIndex):
            use()
    assert list(tmp_path.iterdir()) == [index]


def test_damage_to_the_pages_themselves_is_named_by_check_backup_merge_and_a_daemon(tmp_path):
    data = write(index := tmp_path / "index", edits(a="one", b="two", c="three")) / "data.mdb"
    content = bytearray(data.read_bytes())
    page = content.rindex(b"m:totals") // mmap.PAGESIZE * mmap.PAGESIZE
    content[page + 18 : page + 20] = content[page + 16 : page + 18]  # two pointers to one key
    data.write_bytes(content)
    uses = (
        lambda: command("check", index),
        lambda: backed_up(index, tmp_path / "out"),
        lambda: merge(tmp_path / "out", [index]),
        lambda: Writer(index, daemon=True),
    )
    for use in uses:
        with pytest.raises(DamagedIndex, match="pages are not in order"):
            use()


def test_a_writer_clears_no_run_while_a_listed_one_is_missing(tmp_path):
    with Writer(write(tmp_path, samples("a b"), fold=True)) as writer:
        environment = writer.store.environment
        with environment.write() as txn:
            txn.put_json(keys.RUNS, [run._replace(number=3) for run in runs.listed(txn)])
    before = (tmp_path / "data.mdb").read_bytes()
    with pytest.raises(DamagedIndex, match="run 3 is missing"):
        Writer(tmp_path)
    assert (tmp_path / "data.mdb").read_bytes() == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda txn: metadata.put_totals(txn, Totals(1, 3, 1)), "2 tokens in its periods"),
        (lambda txn: metadata.add_to_periods(txn, {0: Size(1)}), "2 samples in its periods"),
        (lambda txn: txn.put_json(keys.HELD, {"json": 1}), "0 held rejects"),
        (lambda txn: txn.delete_range(keys.DOCUMENT_TIME), "expiry time is missing"),
    ],
)
def test_check_compares_an_index_with_its_own_totals(tmp_path, change, cause):
    write(tmp_path, edits(day(0), a="two words"), period="day")
    with Writer(tmp_path) as writer, writer.store.environment.write() as txn:
        change(txn)
    with pytest.raises(DamagedIndex, match=cause):
        command("check", tmp_path)


@pytest.mark.parametrize("kept", [0, 0.001, 0.5])
def test_a_cut_file_is_named_and_never_replaced(tmp_path, kept):
    text = " ".join(map(str, range(50_000)))
    data = write(tmp_path, samples(text), fold=True) / "data.mdb"
    cut = data.read_bytes()[: int(kept * data.stat().st_size)]
    data.write_bytes(cut)
    with pytest.raises(DamagedIndex):
        Writer(tmp_path)
    assert data.read_bytes() == cut


def test_another_programs_database_is_left_alone(tmp_path):
    with lmdb.open(str(tmp_path), lib_version=0) as other, other.begin(write=True) as txn:
        txn.put(b"r", b"theirs")
    with pytest.raises(StoreError, match="another program"):
        Writer(tmp_path)
