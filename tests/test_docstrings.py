"""The examples in the package's docstrings run, and print what they promise."""

import contextlib
import doctest
import importlib
import re
import shutil
from pathlib import Path

import pytest

import ri_stream
from scripts.python_reference import INTRODUCTION

PACKAGE = Path(ri_stream.__file__).parent


def examples():
    for file in sorted(PACKAGE.rglob("*.py")):
        if ">>> " in file.read_text():
            parts = file.relative_to(PACKAGE.parent).with_suffix("").parts
            module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
            yield from (test for test in doctest.DocTestFinder().find(module) if test.examples)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """What the Python reference says that its examples start from."""
    folder = tmp_path_factory.mktemp("docstrings")
    code = re.search(r"```python\n(.*?)```", INTRODUCTION, re.DOTALL)[1]
    with contextlib.chdir(folder):
        exec(code, {})
    return folder


@pytest.mark.parametrize("example", list(examples()), ids=lambda example: example.name)
def test_an_example_runs(example, originals, tmp_path, monkeypatch, request):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    index = ri_stream.Index("index")
    example.globs.update(
        ri_stream=ri_stream,
        Path=Path,
        index=index,
        vectors=ri_stream.Snapshot(index.path),
        view=index.view(),
        news=ri_stream.Index("news"),
    )
    if any("(brokers," in each.source for each in example.examples):
        example.globs["brokers"] = request.getfixturevalue("broker").address
    report = []
    result = doctest.DocTestRunner().run(example, out=report.append)
    assert not result.failed, "".join(report)
