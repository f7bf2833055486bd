"""What a release wrote keeps opening. Add an archive for each new format, and never remake one."""

import shutil
from pathlib import Path

import pytest

import ri_stream
from tests import reference

TEXTS = ["the cat eats fish", "the dog eats fish", "a car needs fuel"] * 5
DOCUMENTS = {"local": "a truck needs fuel", "keyed": "हिन्दी and a café"}


@pytest.fixture(params=["format-1.tar.xz"])
def index(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(request.param), tmp_path)
    return ri_stream.Index(tmp_path / "index")


def test_a_released_index_is_whole_and_can_be_written(index):
    status = index.status(digest=True)
    assert status["digest"] == reference.digest(index.settings, TEXTS, DOCUMENTS)
    assert status["positions"] == {"kafka:k:0": 1, "kafka:t:0": 15}
    assert status["rejected_by_reason"] == {"encoding": 1}
    index.forget("local")
    left = {"keyed": DOCUMENTS["keyed"]}
    assert index.status(digest=True)["digest"] == reference.digest(index.settings, TEXTS, left)


@pytest.mark.parametrize("thresholded", [False, True])
def test_a_released_snapshot_is_whole_and_answers(index, thresholded):
    snapshot = ri_stream.Snapshot(index.path, thresholded)
    snapshot.verify()
    assert snapshot.most_similar("cat", topn=1)[0][0] == "dog"
    assert ri_stream.search(snapshot, "truck", 1)[0][0] == "local"
