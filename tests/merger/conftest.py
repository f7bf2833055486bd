import pytest

from ri_stream.merger import fleet, resync
from tests.delivery.s3 import s3
from tests.merger.in_process import Cluster, InlineResync

__all__ = ["s3"]


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """Two shards' places and a merger's, in this process. Nothing in it waits for a clock."""
    monkeypatch.setattr(resync, "Child", InlineResync)
    monkeypatch.setattr(resync, "FIRST_RETRY_SECONDS", 0)
    monkeypatch.setattr(fleet, "MAX_LOOK_SECONDS", 0)
    made = Cluster(tmp_path)
    yield made
    made.close()
