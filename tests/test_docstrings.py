"""The examples in the package's docstrings run, and print what they promise."""

import doctest
import importlib
import shutil
from pathlib import Path

import pytest

import ri_stream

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
    index = ri_stream.Index(folder / "index")
    index.add(["the cat eats fish", "the dog eats fish", "a car needs fuel"] * 5)
    index.put({"a": "the cat eats fish", "b": "a truck needs fuel"})
    index.snapshot()
    news = ri_stream.Index(folder / "news", period="day")
    news.add([f"sunny weather in town {n}" for n in range(100)], times="2026-03-01")
    news.add([f"storm in town {n}" for n in range(10)], times="2026-03-02")
    return folder


@pytest.mark.parametrize("example", list(examples()), ids=lambda example: example.name)
def test_an_example_runs(example, originals, tmp_path, monkeypatch):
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
    report = []
    result = doctest.DocTestRunner().run(example, out=report.append)
    assert not result.failed, "".join(report)
