from types import SimpleNamespace

import pytest

from ri_stream.snapshot.store import SnapshotStore
from ri_stream.store.writer import Writer
from tests.http.serving import STATUS, serving, two_snapshots


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """An index with documents, periods and two scored snapshots, which no test changes."""
    path = tmp_path_factory.mktemp("http") / "index"
    with Writer(path, {"tokenizer": "whitespace", "period": "day"}) as writer:
        moved = two_snapshots(writer)
    older, newer = SnapshotStore(path).names()
    for name, value in (older, 0.25), (newer, 0.625):
        score = {"name": "pairs", "kind": "similarity", "score": value, "covered": 9, "total": 10}
        SnapshotStore(path).save_scores(name, [score])
    return SimpleNamespace(path=path, older=older, newer=newer, moved=moved)


@pytest.fixture(scope="module")
def api(corpus):
    with serving(corpus.path, daemon=STATUS) as client:
        yield client


@pytest.fixture
def writer(tmp_path):
    with Writer(tmp_path / "index") as opened:
        yield opened
