import pytest

import ri_stream
from tests.planted import topical


@pytest.fixture(scope="session")
def documents():
    """Enough to be smoothed, and for a table to be carried over."""
    return topical(0, 4, 300, length=8, common=0.3)


@pytest.fixture(scope="session")
def shared_index(tmp_path_factory, documents):
    """An index with one snapshot, which no test changes."""
    index = ri_stream.Index(tmp_path_factory.mktemp("texts") / "index")
    index.put(documents)
    index.snapshot(rank=16, document_rank=16)
    return index


@pytest.fixture
def index(tmp_path, documents):
    index = ri_stream.Index(tmp_path / "index")
    index.put(documents)
    return index
