import shutil

import pytest

from ri_stream import Index
from tests.delivery.s3 import s3
from tests.glossary.corpus import USES, as_documents, index_of, text_of

__all__ = ["s3"]


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    """For tests that change nothing."""
    return index_of(tmp_path_factory.mktemp("glossary") / "index", as_documents(text_of(*USES)))


@pytest.fixture
def index(original, tmp_path):
    return Index(shutil.copytree(original.path, tmp_path / "index"))
