"""Which files a path stands for, and what their names say of them."""

import contextlib
import errno
import logging
import os
import re
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from ri_stream.errors import InputError, RiStreamError
from ri_stream.sources.files.formats.folders import (
    TEMPORARY,
    is_left_out,
    table_above,
    table_problem,
)
from ri_stream.sources.s3 import client as s3
from ri_stream.sources.s3.paths import S3Path, SourcePath

log = logging.getLogger(__name__)

STDIN = Path("-")
FORMAT_OF = {
    **dict.fromkeys(("", ".txt", ".text", ".md", ".rst", ".log"), "text"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".msgpack", ".mpk"), "msgpack"),
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".mbox", ".eml"), "mail"),
    ".csv": "csv",
}

COMPRESSED = re.compile(r"\.(gz|bz2|xz|zst)$", re.IGNORECASE)
# What rotation adds to a name: a small number, or a date with or without a time.
_ROTATION = r"(?:\.(?:0|[1-9]\d{0,2})|[._-]\d{4}-?\d\d-?\d\d[\dT:._-]*)"
_ROTATED = re.compile(rf"(?<=.){_ROTATION}$")


class Stamp(NamedTuple):
    """Changes whenever a file does."""

    size: int
    modified: int  # nanoseconds, as is `changed`
    changed: int
    inode: int
    etag: str = ""  # of an object, whose times may be whole seconds

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)

    @classmethod
    def of_object(cls, info: s3.ObjectInfo) -> "Stamp":
        """The URL stands for the inode, so a replaced object is like a file that was rewritten."""
        inode = xxh3_64_intdigest(info.url.encode())
        return cls(info.size, info.modified, info.modified, inode, info.etag)

    @classmethod
    def at(cls, path: str) -> "Stamp | None":
        """None if it is out of sight."""
        try:
            if s3.is_url(path):
                return cls.of_object(s3.describe(path))
            return cls.of(os.stat(path))  # noqa: PTH116
        except (OSError, RiStreamError):
            return None

    def age(self) -> float:
        """The seconds since it was written to."""
        return abs(time.time() - self.modified / 1e9)


class Folder(Struct):
    """A folder that was given as a source."""

    source: str
    options: dict[str, Any]  # what its new files inherit
    first_seen: int  # nanoseconds
    is_stored: bool = False  # these options are in a batch
    has_warned: bool = False

    def includes(self, name: str) -> bool:
        """Whether a file of this name is read. It warns of the first that is not."""
        if self.options.get("format") or format_of(name):
            return True
        if not self.has_warned:
            message = "Files of unknown kinds, such as %s, are not read. --format reads every file."
            log.warning(message, name)
        self.has_warned = True
        return False


class FoundFile(NamedTuple):
    name: str  # as it was reached, which gives its extension
    real: str  # with links resolved
    stamp: Stamp
    folder: Folder | None = None

    @classmethod
    def at(cls, name: str, folder: Folder | None = None) -> "FoundFile":
        if s3.is_url(name):
            return cls.of_object(s3.describe(name), folder)
        return cls(name, os.path.realpath(name), Stamp.of(Path(name).stat()), folder)

    @classmethod
    def of_object(cls, info: s3.ObjectInfo, folder: Folder | None) -> "FoundFile":
        return cls(info.url, info.url, Stamp.of_object(info), folder)


def source_name(kind: str, path: str) -> str:
    return f"{kind}:{os.fsencode(path).decode(errors='backslashreplace')}"


def path_of(source: str) -> str:
    return source.removeprefix("file:")


def extension_of(name: str | Path) -> str:
    """That of app.log.2.gz is .log."""
    unrotated = _ROTATED.sub("", _uncompressed(name))
    stem, _, suffix = unrotated.rpartition(".")
    return f".{suffix.lower()}" if stem and suffix else ""


def format_of(name: str | Path) -> str | None:
    return FORMAT_OF.get(extension_of(name))


def is_rotated(name: str) -> bool:
    """Whether it is named as app.log.1 is, and so is no longer written to."""
    return bool(_ROTATED.search(_uncompressed(name))) and extension_of(name) != ""


def is_rotation_of(name: str, original: str) -> bool:
    """As app.log.1.gz and app-2026-01-31.log are of app.log."""
    stem, suffix = os.path.splitext(_uncompressed(original))  # noqa: PTH122
    stem = re.escape(stem)
    suffix = re.escape(suffix)
    pattern = rf"{stem}(?:{suffix}{_ROTATION}|{_ROTATION}{suffix})"
    return re.fullmatch(pattern, _uncompressed(name)) is not None


def is_pipe(path: SourcePath) -> bool:
    """Whether it can be read only once. Raises OSError if a local path is not there."""
    if isinstance(path, S3Path):
        return False
    if path == STDIN:
        return True
    kind = stat.S_IFMT(path.stat().st_mode)
    return kind not in (stat.S_IFREG, stat.S_IFDIR)


def is_folder(path: SourcePath) -> bool:
    return not is_pipe(path) and path.is_dir()


def walk(
    root: SourcePath,
    folder: Folder,
    index: Path | None = None,
    on_error: Callable[[OSError], None] | None = None,
    below: Path = Path(),
) -> Iterator[FoundFile]:
    """A folder's files, or only those at `below` in it. `index` has its links resolved.

    Without `on_error`, a file or folder that cannot be read raises.
    """
    if isinstance(root, S3Path):
        yield from _walk_prefix(root.prefix, folder)
        return
    if _is_inside_unread_folder(root, below):
        return
    start = root / below
    pending = [(str(start), os.path.realpath(start))]
    entered: set[str] = set()  # so that a link to a folder above leads to no loop
    index_prefix = f"{index}{os.sep}"
    while pending:
        name, real = pending.pop()
        if real in entered or (index and (real + os.sep).startswith(index_prefix)):
            continue
        try:
            status = os.stat(name)  # noqa: PTH116
            if stat.S_ISDIR(status.st_mode):
                entered.add(real)
                pending += _entries(name, real)
            elif stat.S_ISREG(status.st_mode) and not name.lower().endswith(TEMPORARY):
                yield FoundFile(name, real, Stamp.of(status), folder)
        except FileNotFoundError:
            pass  # It has gone since it was listed.
        except OSError as error:
            if on_error:
                on_error(error)
            elif isinstance(error, _TableFolder):
                raise InputError(f"{name} cannot be read: {error.strerror}.") from None
            else:
                raise


def files_beside(file: FoundFile, is_wanted: Callable[[str], bool]) -> Iterator[FoundFile]:
    """The files of its folder whose names are wanted, if the folder can be listed."""
    parent, _, _ = file.real.rpartition("/")
    if s3.is_url(file.real):
        with contextlib.suppress(s3.BucketError):
            for info in s3.list_objects(f"{parent}/", recursive=False):
                if is_wanted(info.url.rpartition("/")[2]):
                    yield FoundFile.of_object(info, file.folder)
    elif os.access(f"{parent}/", os.R_OK):
        for name in filter(is_wanted, os.listdir(f"{parent}/")):  # noqa: PTH208
            with contextlib.suppress(OSError):
                if Path(f"{parent}/{name}").is_file():
                    yield FoundFile.at(f"{parent}/{name}", file.folder)


def _walk_prefix(prefix: str, folder: Folder) -> Iterator[FoundFile]:
    for info in s3.list_objects(prefix):
        parts = info.url.removeprefix(prefix).split("/")
        table = table_above(parts)
        if table:
            depth, problem = table
            name = (prefix + "/".join(parts[:depth])).removesuffix("/")
            raise InputError(f"{name} cannot be read: {problem}.")
        is_folder_marker = not parts[-1]
        is_temporary = info.url.lower().endswith(TEMPORARY)
        if not (is_folder_marker or is_temporary or any(map(is_left_out, parts))):
            yield FoundFile.of_object(info, folder)


class _TableFolder(OSError):
    """A daemon goes on without such a folder, as it does without one that it may not open."""


def _entries(name: str, real: str) -> list[tuple[str, str]]:
    """What to read in a folder, each by its name and its real path."""
    entries = list(os.scandir(name))
    problem = table_problem(name, {entry.name for entry in entries})
    if problem:
        raise _TableFolder(errno.ENOTSUP, problem, name)
    prefix = real.rstrip(os.sep) + os.sep
    return [
        (entry.path, os.path.realpath(entry) if entry.is_symlink() else prefix + entry.name)
        for entry in entries
        if not is_left_out(entry.name)
    ]


def _is_inside_unread_folder(root: Path, below: Path) -> bool:
    """Whether a walk from the root would never have reached this path."""
    if any(map(is_left_out, below.parts)):
        return True
    return any(table_problem(str(root / parent)) for parent in below.parents)


def _uncompressed(name: str | Path) -> str:
    return COMPRESSED.sub("", str(name).rpartition(os.sep)[2])
