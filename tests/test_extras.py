import sys
import tomllib
from pathlib import Path

import pytest

from ri_stream.errors import UsageError
from ri_stream.extras import MODULES, require_extra


@pytest.mark.parametrize("extra", MODULES)
def test_a_missing_package_names_an_extra_that_exists(extra, monkeypatch):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    assert extra in project["optional-dependencies"]
    monkeypatch.setitem(sys.modules, MODULES[extra][-1], None)
    with pytest.raises(UsageError, match=rf"^This needs .* 'ri-stream\[{extra}\]'"):
        require_extra(extra, "This")
