"""The demo's text, which is on every machine: the prose in Python's docstrings.

Docstrings have no dates, so their times are simulated. The standard library arrives evenly over
half a year, and each other package in a burst of its own, which gives trends and drift to find.
One module arrives in the last hours, which gives a story.
"""

import importlib.util
import os
import re
import sysconfig
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

DAYS = 182
# The days before today in which each package's text arrives.
BURSTS = {
    "numba": range(98, 140),
    "click": range(56, 70),
    "rich": range(56, 70),
    "numpy": range(14, 42),
}
STORY_MODULE = "tarfile"
STORY_MINUTES = 20 * 60
# A paragraph is prose if it has this many words, and this share of them are plain words.
MIN_WORDS = 4
MIN_PLAIN_SHARE = 0.6
LEFT_OUT = frozenset(
    ("site-packages", "dist-packages", "test", "tests", "encodings", "idlelib", "lib2to3")
)

_NAME_OR_DOCSTRING = re.compile(r'^[ \t]*(?:def|class) (\w+)|"""(.*?)"""', re.DOTALL | re.MULTILINE)
_BLANK_LINE = re.compile(r"\n\s*\n")
_WORD = re.compile(r"(?<!\S)[A-Za-z][a-z]*[,.]?(?!\S)")


class Docstring(NamedTuple):
    id: str
    title: str
    link: str | None
    time: str
    text: str


def docstrings() -> Iterator[Docstring]:
    """The prose of each. A paragraph is given once, since much is pasted from one to the next."""
    seen: set[str] = set()
    for module, path in _modules():
        title = module
        source = path.read_text("utf-8", errors="replace")
        for number, (name, docstring) in enumerate(_NAME_OR_DOCSTRING.findall(source)):
            if name:
                title = f"{module}.{name}"
            prose = [
                each for each in _paragraphs(docstring) if each not in seen and _is_prose(each)
            ]
            if prose:
                seen.update(prose)
                id = f"{module}#{number}"
                shown = f"{title} (a simulated story)" if module == STORY_MODULE else title
                yield Docstring(id, shown, _link(module), _time(module, id), " ".join(prose))


def _paragraphs(docstring: str) -> list[str]:
    """Each on one line."""
    return [" ".join(paragraph.split()) for paragraph in _BLANK_LINE.split(docstring)]


def _is_prose(paragraph: str) -> bool:
    if not paragraph.isprintable() or paragraph.startswith((">>>", "{", '"')):
        return False
    words = paragraph.count(" ") + 1
    plain_words = len(_WORD.findall(paragraph))
    return words >= MIN_WORDS and plain_words >= MIN_PLAIN_SHARE * words


def _link(module: str) -> str | None:
    """Only the standard library's public modules have one."""
    package = module.partition(".")[0]
    if package in BURSTS or package.startswith("_"):
        return None
    return f"https://docs.python.org/3/search.html?q={package}"


def _time(module: str, id: str) -> str:
    if module == STORY_MODULE:
        minutes = timedelta(minutes=zlib.crc32(id.encode()) % STORY_MINUTES)
        return (datetime.now(UTC) - minutes).isoformat(timespec="minutes")
    package = module.partition(".")[0]
    ages = BURSTS.get(package, range(DAYS))
    age = ages[zlib.crc32(id.encode()) % len(ages)]
    today = datetime.now(UTC).date()
    return (today - timedelta(days=age)).isoformat()


def _modules() -> Iterator[tuple[str, Path]]:
    """Each module's dotted name, and its file."""
    for root, package in _roots().items():
        for folder, subfolders, names in os.walk(root):
            subfolders[:] = sorted(set(subfolders) - LEFT_OUT)
            for name in sorted(names):
                if name.endswith(".py"):
                    path = Path(folder, name)
                    yield _module_name(package, path.relative_to(root)), path


def _roots() -> dict[Path, str]:
    """The folders to read, each with its package. The standard library is in none."""
    roots = {Path(sysconfig.get_path("stdlib")): ""}
    for package in BURSTS:
        spec = importlib.util.find_spec(package)
        if spec and spec.submodule_search_locations:
            for folder in spec.submodule_search_locations:
                roots[Path(folder)] = package
    return roots


def _module_name(package: str, relative_path: Path) -> str:
    parts = [package, *relative_path.with_suffix("").parts]
    return ".".join(part for part in parts if part and part != "__init__")
