"""Which files a path stands for, and what their names say of them."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ri_stream.sources.files.compression import STEP_BYTES

STDIN = Path("-")
FORMAT_OF = {
    **dict.fromkeys(("", ".txt", ".text", ".md", ".rst", ".log"), "text"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".msgpack", ".mpk"), "msgpack"),
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    ".csv": "csv",
}
# Editors' copies, and downloads that will get another name, would count a text twice.
PASSING = ("~", "#", ".bak", ".swp", ".tmp", ".part", ".partial", ".crdownload")


class Found(NamedTuple):
    name: str  # as it was reached, which gives its extension
    real: str  # with links resolved, which gives its identity
    size: int
    inode: int
    modified: float

    @classmethod
    def of(cls, name: str, real: str, status: os.stat_result) -> "Found":
        return cls(name, real, status.st_size, status.st_ino, status.st_mtime)


def source_name(kind: str, real: str) -> str:
    return f"{kind}:{os.fsencode(real).decode(errors='backslashreplace')}"


def compression_of(path: str | Path) -> str | None:
    suffix = Path(path).suffix.lower()
    return suffix if suffix in STEP_BYTES else None


def format_of(path: str | Path) -> str | None:
    path = Path(path)
    return FORMAT_OF.get((Path(path.stem) if compression_of(path) else path).suffix.lower())


def is_pipe(path: Path) -> bool:
    """Whether it can be read only once. Raises OSError if it is not there."""
    if path == STDIN:
        return True
    mode = path.stat().st_mode
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def walk(folder: Path, index: Path | None) -> Iterator[Found]:
    """The files in and below a folder, in order of name, without hidden ones and the index's."""
    avoided = f"{index.resolve()}{os.sep}" if index else None
    entered: set[str] = set()
    folders = [(str(folder), str(folder.resolve()))]
    while folders:
        name, real = folders.pop()
        if real in entered:
            continue
        entered.add(real)
        below, prefix = [], real.rstrip(os.sep) + os.sep
        for entry in _entries(name):
            target = os.path.realpath(entry) if entry.is_symlink() else prefix + entry.name
            if entry.name.startswith(".") or (avoided and (target + os.sep).startswith(avoided)):
                continue
            if entry.is_dir():
                below.append((entry.path, target))
            elif entry.is_file() and not entry.name.lower().endswith(PASSING):
                with contextlib.suppress(FileNotFoundError):
                    yield Found.of(entry.path, target, entry.stat())
        folders += reversed(below)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return sorted(os.scandir(folder), key=lambda entry: entry.name)
    except FileNotFoundError:
        return []
