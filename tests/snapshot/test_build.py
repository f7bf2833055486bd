import json
import os
import resource
import stat
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ri_stream.errors import SnapshotError, UsageError
from ri_stream.snapshot.builder.pipeline import EmptyIndex, take_snapshot
from ri_stream.snapshot.options import SnapshotOptions
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.request import SnapshotRequest
from ri_stream.snapshot.store import SnapshotStore
from ri_stream.store.model import Batch, Position
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer
from tests.snapshot import toy
from tests.snapshot.toy import GROUPS, words_of
from tests.support import COMMAND, cli, wait_for

PRESETS = ["wide", "samples", "window"]


@pytest.fixture
def index(tmp_path):
    return toy.add(tmp_path / "index", toy.samples())


@pytest.mark.parametrize("rank", [None, 12])
@pytest.mark.parametrize("preset", PRESETS)
def test_neighbours_are_the_words_that_are_used_alike(tmp_path, preset, rank):
    path = toy.take(toy.add(tmp_path / "index", toy.samples(), preset=preset), rank=rank)
    real, thresholded = Snapshot(path), Snapshot(path, thresholded=True)
    assert set(np.unique(thresholded.vectors)) == {-1, 0, 1}
    np.testing.assert_allclose(np.linalg.norm(real.vectors, axis=1), 1, atol=1e-5)
    for group in GROUPS:
        for snapshot in (real, thresholded):
            assert set(words_of(snapshot.most_similar(group[0], topn=5))) <= set(group)


def test_without_an_svd_the_vectors_are_the_sums_and_their_signs(tmp_path):
    index = toy.add(tmp_path / "index", toy.samples(), preset="window")
    path, row, sums = toy.take(index), toy.live_row(index, toy.WORD), np.zeros(1800)
    sums[row.columns] = row.values
    np.testing.assert_allclose(Snapshot(path)[toy.WORD], sums / np.linalg.norm(sums), atol=1e-6)
    np.testing.assert_array_equal(Snapshot(path, True)[toy.WORD], np.sign(sums))


@settings(max_examples=20)
@given(
    st.lists(st.lists(st.sampled_from(["a", "bb", "cccc", "ccccd"]), min_size=1), min_size=1),
    st.sampled_from(PRESETS),
)
def test_tiny_index_gets_the_whole_rank_and_no_nan(tmp_path_factory, texts, preset):
    index = toy.add(tmp_path_factory.mktemp("tiny"), map(" ".join, texts), preset=preset)
    path = toy.take(index, min_count=1, rank=300)
    snapshot = Snapshot(path)
    assert set(snapshot) == {word for text in texts for word in text}
    assert snapshot.vector_size == 300
    assert all(np.isfinite(np.load(file)).all() for file in path.glob("*.npy"))
    for each in (snapshot, Snapshot(path, thresholded=True)):
        assert all(-1 <= score <= 1 for _, score in each.most_similar(texts[0][0]))
        assert np.isfinite(each.place(toy.live_row(index, texts[0][0]))).all()


@pytest.mark.parametrize(("texts", "message"), [([], "is empty"), (["a b"], "lower --min-count")])
def test_index_without_a_frequent_word_says_so_and_leaves_nothing(tmp_path, texts, message):
    index = toy.add(tmp_path / "index", texts)
    with pytest.raises(EmptyIndex, match=message) as raised:
        toy.take(index)
    assert not raised.value.was_emptied
    assert not list(SnapshotStore(index).path.iterdir())


@pytest.mark.parametrize("wrong", [{"rank": 0}, {"min_count": 1.5}, {"density": float("nan")}])
def test_impossible_option_is_refused(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        SnapshotOptions(**wrong)


def test_manifest_says_what_the_snapshot_was_made_from(tmp_path):
    with Writer(tmp_path / "index", {"seed": 7}) as writer:
        position = Position("kafka:news", 3, 42, marks={"note": "private"})
        writer.commit([Batch(position, texts=[b"one two one two three"])])
        path = take_snapshot(writer.store, SnapshotRequest(options={"min_count": 2}))
    manifest = json.loads((path / "manifest.json").read_text())
    assert (manifest["format"], manifest["tokens"], manifest["words"]) == (3, 5, 2)
    assert (manifest["settings"]["seed"], manifest["options"]["min_count"]) == (7, 2)
    assert manifest["positions"] == {"kafka:news:3": 42}
    assert {*manifest["files"], "manifest.json"} == {file.name for file in path.iterdir()}


def test_same_state_gives_the_same_files_whatever_the_order_hash_seed_or_cores(tmp_path):
    words = [f"{stem}{end}" for group in GROUPS for stem in group for end in ("", "s", "ing", "ed")]
    texts = toy.samples(600, groups=[words[at : at + 60] for at in range(0, 480, 30)])
    toy.add(tmp_path / "0", texts)
    toy.add(toy.add(tmp_path / "1", texts[:99:-1]), texts[:100])
    cores = sorted(os.sched_getaffinity(0))
    for number, allowed in enumerate([cores[:1], cores]):
        threads = {"OPENBLAS_NUM_THREADS": str(len(allowed))}
        cli(
            *("snapshot", "--index", tmp_path / str(number)),
            env={**os.environ, **threads, "PYTHONHASHSEED": str(number)},
            preexec_fn=lambda allowed=allowed: os.sched_setaffinity(0, allowed),
        )
    assert Snapshot(tmp_path / "0").info.files == Snapshot(tmp_path / "1").info.files


def test_snapshot_holds_one_state_while_ingest_goes_on(index):
    with Writer(index) as writer:
        path = take_snapshot(
            writer.store,
            SnapshotRequest(options={"min_count": 1}),
            progress=lambda *_: writer.commit([Batch(texts=[b"late words"])]),
        )
    snapshot = Snapshot(path)
    assert snapshot.counts.sum() == snapshot.info.tokens


def test_snapshots_of_one_index_never_overlap_and_are_unseen_until_whole(index):
    directory, events, start = SnapshotStore(index), [], threading.Barrier(3)

    def take(number):
        def note(stage, *_):
            if not stage.startswith("Waiting"):
                events.append((number, len(directory.names())))

        start.wait()
        return take_snapshot(opened, SnapshotRequest(), progress=note)

    with Store(index) as opened, ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(take, range(3)))) == 3
    assert [seen for _, seen in dict.fromkeys(events)] == [0, 1, 2]


def test_killed_snapshot_publishes_nothing_and_the_next_clears_up(index):
    directory = SnapshotStore(index)
    stall = (
        "import sys, time, pathlib; from ri_stream.snapshot.builder.pipeline import take_snapshot;"
        "from ri_stream.snapshot.request import SnapshotRequest;"
        "from ri_stream.store.store import Store;"
        "take_snapshot(Store(pathlib.Path(sys.argv[1])), SnapshotRequest(),"
        " progress=lambda stage, *_: stage == 'Writing' and time.sleep(600))"
    )
    with subprocess.Popen([COMMAND[0], "-c", stall, index]) as process:
        try:
            wait_for(lambda: list(directory.scratch.glob(".*/*/thresholded.npy")))
        finally:
            process.kill()
    assert directory.names() == []
    assert toy.take(index) == directory.newest()
    assert not directory.scratch.exists()


def test_failed_write_is_named_and_leaves_nothing(index):
    toy.take(index)
    done = cli(
        *("snapshot", "--index", index),
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000)),
    )
    assert "Cannot write a snapshot" in done.stderr
    assert len(SnapshotStore(index).names()) == 1
    assert not SnapshotStore(index).scratch.exists()


def test_out_is_never_overwritten(index, tmp_path):
    out = toy.take(index, tmp_path / "new" / "out")
    with pytest.raises(SnapshotError, match="exists already"):
        toy.take(index, out)
    assert list(out.parent.iterdir()) == [out]
    assert Snapshot(out).name == "out"


@pytest.mark.parametrize(
    ("folder", "files", "expected"),
    [(0o700, 0o644, 0o700), (0o755, 0o600, 0o700), (0o750, 0o644, 0o750), (0o755, 0o644, 0o755)],
)
def test_snapshot_is_as_private_as_its_index(index, tmp_path, folder, files, expected):
    for file in index.iterdir():
        file.chmod(files)
    index.chmod(folder)
    out = toy.take(index, tmp_path / "out")
    assert stat.S_IMODE(out.stat().st_mode) == expected
    assert {stat.S_IMODE(file.stat().st_mode) for file in out.iterdir()} == {expected & 0o666}
