"""An index that a release wrote opens whole, and goes on as that release would have."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest

import ri_stream
from ri_stream.store.metadata import RENAMED_COUNTERS
from ri_stream.store.model import Batch, Edit
from ri_stream.store.store import Store
from tests.released import lives
from tests.released.renaming import replace_everywhere
from tests.store.helpers import (
    backed_up,
    command,
    command_json,
    documents_by_time,
    status,
    texts_of,
    write,
)

CASES = [
    pytest.param(release, kind, id=f"{release}-{kind.__name__}")
    for release, kinds in lives.LIVES.items()
    for kind in kinds
]


def unpacked(release, kind, folder):
    """The index, and what the release answered."""
    shutil.unpack_archive(Path(__file__).with_name(f"lives-{release}.tar.xz"), folder)
    index = folder / kind.__name__
    return index, json.loads((index / "answers.json").read_text())


def ingest(*arguments):
    command("ingest", *arguments)


@pytest.fixture
def inputs():
    """A folder whose path is as long as the one that the releases read from."""
    length = len(str(lives.FOLDER))
    folder = Path(tempfile.mkdtemp(prefix="x" * (length - len("/tmp/") - 8), dir="/tmp")).resolve()
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize(("release", "kind"), CASES)
def test_it_opens_whole_before_and_after_its_upgrade(release, kind, tmp_path):
    index, answers = unpacked(release, kind, tmp_path)
    then = {RENAMED_COUNTERS.get(name, name): value for name, value in answers["status"].items()}

    def assert_as_released(path):
        command("check", path)
        now = status(path)
        shared = (then.keys() & now.keys()) - {"bytes"}
        assert {"digest", "positions", "documents", "settings", "tokens_dropped"} <= shared
        assert {name: now[name] for name in shared} == {name: then[name] for name in shared}

    data = (index / "data.mdb").read_bytes()
    assert_as_released(index)
    assert_as_released(backed_up(index, tmp_path / "copy"))
    snapshot = ri_stream.Snapshot(index)
    snapshot.verify()
    # The command of 0.1.0 ranked by the cosine alone, as `most_similar` still does.
    if release == "0.1.0":
        neighbours = [word for word, _ in snapshot.most_similar("otter")]
    else:
        neighbours = [each["word"] for each in command_json("similar", index, "otter")]
    assert neighbours == [each["word"] for each in answers["similar"]]
    if then["documents"]:
        assert command_json("search", index, "otter")
    assert (index / "data.mdb").read_bytes() == data

    assert command_json("check", write(index))["format"] == 3
    assert_as_released(index)


@pytest.mark.parametrize(("release", "kind"), CASES)
def test_it_reaches_the_release_s_digest_from_further_text(
    release, kind, tmp_path, inputs, request
):
    index, answers = unpacked(release, kind, tmp_path)
    broker = request.getfixturevalue("broker") if kind.topics else None
    life = kind(release, inputs / "input" / kind.__name__, broker)
    life.create_topics()
    life.write(0)
    replacements = {str(lives.FOLDER): str(inputs)}
    if broker:
        life.read(ingest, tmp_path / "fresh")
        replacements |= ids_of_logs(index, tmp_path / "fresh")
    replace_everywhere(index, {old.encode(): new.encode() for old, new in replacements.items()})

    life.live(1, ingest, index)
    assert status(index)["digest"] == answers["further"]["digest"] != answers["status"]["digest"]
    command("check", index)
    assert command_json("snapshot", index)


def ids_of_logs(released, fresh):
    """This broker's ids, by those of the broker that the release read from."""
    found = {}
    with Store(released) as old, Store(fresh) as new, old.read() as then, new.read() as now:
        for stream, position in then.positions().items():
            if position.partition is not None:
                found[position.log_id] = now.position(stream).log_id
                found[position.marks["cluster_id"]] = now.position(stream).marks["cluster_id"]
    return found


def test_its_documents_are_listed_by_time_and_its_changes_from_the_upgrade_on(tmp_path):
    index, _ = unpacked("0.2.0", lives.Retention, tmp_path)
    with Store(index) as store:
        with store.read() as state:
            expected = sorted(state.all_documents(), key=lambda each: (each.time, each.id))
            assert documents_by_time(state) == expected
            point = state.change_point
        new = Edit("new", b"text", time=expected[-1].time)
        write(index, Batch(edits=[new]))
        with store.read() as state:
            assert documents_by_time(state) == [*expected, state.document("new")]
            assert state.changes_since(point).ids == ["new"]


def test_a_truncation_in_a_file_keeps_documents_of_unknown_tables_and_says_so(tmp_path):
    index, answers = unpacked("0.2.0", lives.FilesWithIds, tmp_path)
    write(index, Batch(edits=[Edit.truncation("blog.posts")], written=1_800_000_000_000))
    assert len(texts_of(index)) == answers["status"]["documents"]
    (reject,) = command_json("rejects", "--index", index)
    assert "59 documents from before format 3" in reject["detail"]
