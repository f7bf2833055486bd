import contextlib

import pytest

from tests.sources.files.reading import Follower


@pytest.fixture(autouse=True)
def bulk_decoding(monkeypatch):
    """So that the tests' small files take the path of large ones."""
    monkeypatch.setattr("ri_stream.sources.files.reader.MIN_BULK_RECORDS", 1)
    monkeypatch.setattr("ri_stream.sources.files.samples.MIN_SENT_BULK_RECORDS", 1)


@pytest.fixture
def index(tmp_path):
    return tmp_path / "index"


@pytest.fixture
def clean(tmp_path):
    return tmp_path / "clean"


@pytest.fixture
def follow(index):
    """Starts a follower of some paths, after it has stopped the last."""
    with contextlib.ExitStack() as running:

        def start(*paths, **given):
            running.close()
            return running.enter_context(contextlib.closing(Follower(index, *paths, **given)))

        yield start
