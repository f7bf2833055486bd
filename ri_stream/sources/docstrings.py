"""Real text that is on every machine: the prose in Python's docstrings, read as plain files."""

import importlib.util
import os
import re
import sysconfig
from collections.abc import Iterator
from pathlib import Path

PACKAGES = ("numpy", "numba", "click", "rich")
LEFT_OUT = frozenset(("site-packages", "dist-packages", "test", "tests", "idle_test", "encodings"))

_TRIPLE_QUOTED = re.compile(r'"""(.*?)"""', re.DOTALL)
_BLANK_LINE = re.compile(r"\n\s*\n")
_WORD = re.compile(r"(?<!\S)[A-Za-z][a-z]*[,.]?(?!\S)")


def paragraphs() -> Iterator[str]:
    """Each on one line, and once: much is pasted from one docstring to the next."""
    seen: set[str] = set()
    for path in _modules():
        for docstring in _TRIPLE_QUOTED.findall(path.read_text("utf-8", errors="replace")):
            for paragraph in _BLANK_LINE.split(docstring):
                line = " ".join(paragraph.split())
                if line not in seen and _is_prose(line):
                    seen.add(line)
                    yield line


def _is_prose(line: str) -> bool:
    words = line.count(" ") + 1
    is_plain = line.isprintable() and not line.startswith((">>>", "{"))
    return words >= 4 and is_plain and len(_WORD.findall(line)) >= 0.6 * words


def _modules() -> Iterator[Path]:
    roots = [sysconfig.get_path("stdlib")]
    for package in PACKAGES:
        if spec := importlib.util.find_spec(package):
            roots += spec.submodule_search_locations or []
    for root in roots:
        for folder, below, names in os.walk(root):
            below[:] = sorted(set(below) - LEFT_OUT)
            yield from (Path(folder, name) for name in sorted(names) if name.endswith(".py"))
