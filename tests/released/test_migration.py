"""Indexes of every preset, as release 0.1.0 wrote them from files and topics."""

import json
import shutil
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

import ri_stream
from ri_stream.store.checksum import DamagedIndex
from ri_stream.store.metadata import RENAMED_COUNTERS
from ri_stream.store.operations import merge, split
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer
from tests import reference
from tests.released import history
from tests.released.renaming import replace_everywhere
from tests.store.helpers import backed_up, command, command_json, status

# Arguments: the index, the bytes of a step, and the step in whose transaction it is killed.
KILLED_MIGRATION = """
import os, sys
from ri_stream.store import migration, transaction, writer
migration.STEP_BYTES, put_all, steps = int(sys.argv[2]), transaction.Transaction.put_all, []
def put_and_die(txn, items):
    put_all(txn, items)
    steps.append(txn)
    if len(steps) == int(sys.argv[3]):
        os.kill(os.getpid(), 9)
transaction.Transaction.put_all = put_and_die
writer.Writer(sys.argv[1]).close()
"""


@pytest.fixture(params=history.PRESETS)
def index(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1-presets.tar.xz"), tmp_path)
    return tmp_path / request.param


def assert_as_released(path, index=None, ignored=()):
    then = json.loads(((index or path) / "status.json").read_text())
    then = {RENAMED_COUNTERS.get(name, name): value for name, value in then.items()}
    now = status(path)
    assert {name: now[name] for name in then.keys() - {"bytes", *ignored}} == {
        name: then[name] for name in then.keys() - {"bytes", *ignored}
    }
    command("check", path)


def test_it_is_read_and_copied_without_being_changed(index, tmp_path):
    before = (index / "data.mdb").read_bytes()
    assert_as_released(index)
    assert command_json("check", index)["format"] == 1
    assert_as_released(backed_up(index, tmp_path / "copy"), index)
    merge(tmp_path / "merged", split(tmp_path / "parts", 2, index))
    assert_as_released(tmp_path / "merged", index, ignored=["uuid"])
    assert (index / "data.mdb").read_bytes() == before
    snapshot = ri_stream.Snapshot(index)
    snapshot.verify()
    assert ri_stream.search(snapshot, "truck", 1)[0][0] == "f1"


def test_its_first_writer_upgrades_it_under_a_reader_and_keeps_no_text_until_asked(index):
    with Store(index) as reader:
        revision = reader.status()["revision"]
        Writer(index).close()
        assert reader.status()["revision"] == revision
    assert_as_released(index)
    assert command_json("check", index)["format"] == 3
    for keep_text, kept in (None, None), (True, b"New Text"):
        ri_stream.Index(index, keep_text=keep_text).put({"new": "New Text"})
        with Store(index) as reader, reader.read() as state:
            assert state.document("new").text == kept


@pytest.mark.parametrize("index", ["wide"], indirect=True)
def test_it_survives_a_kill_at_each_step_of_the_upgrade(index):
    # First inside the step that changes the format, then after each further step.
    codes = []
    while not codes or codes[-1] == -signal.SIGKILL:
        fatal_step = 2 if codes else 1
        arguments = [sys.executable, "-c", KILLED_MIGRATION, index, "700", str(fatal_step)]
        codes.append(subprocess.run(arguments).returncode)
        assert_as_released(index)
    assert codes[-1] == 0 and len(codes) > 3


@pytest.mark.parametrize(
    "damage",
    [{b"[[1,": b"[[5,"}, {b'"tokens":135': b'"tokens":137'}, {b'"offset":3': b'"offset":1'}],
)
@pytest.mark.parametrize("index", ["wide"], indirect=True)
def test_damage_that_shows_is_named_instead_of_getting_checksums(index, damage):
    replace_everywhere(index, damage)
    before = (index / "data.mdb").read_bytes()
    with pytest.raises(DamagedIndex):
        Writer(index)
    assert (index / "data.mdb").read_bytes() == before


@pytest.mark.parametrize("index", ["wide"], indirect=True)
def test_it_is_not_merged_with_an_index_of_a_copy_of_its_file(index, tmp_path):
    history.write_files(tmp_path)
    command("ingest", "--index", tmp_path / "new", "--tokenizer", "words", tmp_path / "lines.txt")
    with pytest.raises(ri_stream.RiStreamError, match="is the same text as"):
        command("merge", "--out", tmp_path / "out", index, tmp_path / "new")


@pytest.mark.parametrize("index", ["wide"], indirect=True)
def test_a_shard_is_still_that_shard(index):
    replace_everywhere(index, {b'"shard":null': b'"shard":"1/2"'})
    assert status(index)["shard"] == "1/2"
    Writer(index).close()
    assert status(index)["shard"] == "1/2"


def test_it_goes_on_from_its_files_and_topics_and_counts_nothing_again(index, broker, tmp_path):
    # Names of the same length, since documents hold them in msgpack.
    plain, keyed = (uuid.uuid4().hex[: len(history.PLAIN_TOPIC)] for _ in range(2))
    history.write_files(tmp_path)
    history.write_topics(broker, plain, keyed)
    sources = list(history.sources(tmp_path, broker, plain, keyed))
    for source in sources[2:]:
        command("ingest", "--index", tmp_path / "fresh", *source)
    replacements = {str(history.FOLDER): str(tmp_path)}
    with Store(index) as old, Store(tmp_path / "fresh") as new, old.read() as a, new.read() as b:
        for before, now in (history.PLAIN_TOPIC, plain), (history.KEYED_TOPIC, keyed):
            was, is_now = a.position(f"kafka:{before}:0"), b.position(f"kafka:{now}:0")
            replacements |= {before: now, was.log_id: is_now.log_id}
            replacements[was.marks["cluster_id"]] = is_now.marks["cluster_id"]
    replace_everywhere(index, {old.encode(): new.encode() for old, new in replacements.items()})

    with (tmp_path / "lines.txt").open("a") as file:
        file.write("one more line\n")
    broker.send(plain, ["one more message"], partition=0)
    broker.send(keyed, [("k1", "a last version")], partition=0)
    for source in sources:
        command("ingest", "--index", index, *source)
    texts = [*history.TEXTS, "one more line", "one more message"]
    documents = history.DOCUMENTS | {"k1": "a last version"}
    found = ri_stream.Index(index)
    assert status(index)["digest"] == reference.digest(found.settings, texts, documents)
    assert (status(index)["samples_added"], status(index)["rejected"]) == (33, 1)
