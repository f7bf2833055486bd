"""A snapshot's files: written once, listed in a manifest, and checked before they are used."""

import dataclasses
import io
import json
import mmap
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from crc32c import crc32c
from numpy.lib import format as npy
from numpy.typing import DTypeLike, NDArray

from ri_stream.durable import sync
from ri_stream.errors import SnapshotError
from ri_stream.snapshot.format.manifest import FORMAT, FileInfo, Manifest
from ri_stream.snapshot.format.mapping import map_file

MANIFEST = "manifest.json"
MAX_HEADER_BYTES = 4096


def write_array(
    path: Path, shape: tuple[int, ...], dtype: DTypeLike, blocks: Iterable[NDArray[Any]]
) -> None:
    """Writes a .npy file from consecutive blocks of its rows."""
    with path.open("wb") as file:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        npy.write_array_header_1_0(file, header)
        for block in blocks:
            file.write(np.ascontiguousarray(block, dtype).data)


def save_array(path: Path, array: NDArray[Any]) -> None:
    """Like `np.save`, which would not say that a disk is full."""
    write_array(path, array.shape, array.dtype, [array])


def write_manifest(folder: Path, manifest: Manifest, mode: int) -> None:
    """Adds the files' checksums, and makes every file durable, with the given permissions."""
    files = {}
    for path in sorted(folder.iterdir()):
        content = map_file(path)
        files[path.name] = FileInfo(len(content), crc32c(content))
    manifest = dataclasses.replace(manifest, files=files)
    fields = dataclasses.asdict(manifest)
    fields["crc32c"] = _checksum(fields)
    (folder / MANIFEST).write_text(json.dumps(fields, indent=1) + "\n")
    for path in folder.iterdir():
        path.chmod(mode & 0o666)  # only a folder needs the bits to execute
        sync(path)
    folder.chmod(mode)
    sync(folder)


def read_info(folder: Path) -> Manifest:
    """Reads a snapshot's manifest, and verifies its checksum."""
    path = folder / MANIFEST
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        is_newer = manifest["format"] > FORMAT
    except (FileNotFoundError, NotADirectoryError):
        raise _damaged(path, "it is missing") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise _damaged(path, "it is not a manifest") from None
    if is_newer:
        raise SnapshotError(
            f"{path} has format {manifest['format']}, and this ri-stream reads format {FORMAT}.",
            "Upgrade ri-stream, or take a new snapshot.",
        )
    checksum = manifest.pop("crc32c", None)
    if checksum != _checksum(manifest):
        raise _damaged(path, "its checksum is wrong")
    # In format 1, each snapshot has a space of its own.
    manifest.setdefault("space", f"{manifest['revision'][:8]}{checksum:08x}")
    return msgspec.convert(manifest, Manifest)


class SnapshotFiles:
    """Maps every file at once, so that they outlive the folder. Each is checked on first use."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.info = read_info(path)
        self._unchecked = set(self.info.files)
        self._contents = {name: self._open(name) for name in self.info.files}
        self._arrays: dict[str, NDArray[Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the files' bytes, so that it outlives the folder."""
        contents = {name: bytes(content) for name, content in self._contents.items()}
        return {**vars(self), "_contents": contents, "_arrays": {}}

    def subset(self, names: Iterable[str]) -> Self:
        """The same snapshot with only some of its files."""
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        other._contents = {name: self._contents[name] for name in names}
        other._arrays = {}
        return other

    def has(self, name: str) -> bool:
        return name in self._contents

    def content(self, name: str) -> memoryview:
        content = self._contents[name]
        if name in self._unchecked:
            if crc32c(content) != self.info.files[name].crc32c:
                raise _damaged(self.path / name, "its checksum is wrong")
            self._unchecked.discard(name)
        return memoryview(content)

    def lines(self, name: str) -> list[str]:
        return str(self.content(name), "utf-8").split("\n")[:-1]

    def array(self, name: str) -> NDArray[Any]:
        """The file `name`.npy, read-only and without a copy."""
        if name not in self._arrays:
            self._arrays[name] = self._parsed(name)
        return self._arrays[name]

    def _parsed(self, name: str) -> NDArray[Any]:
        content = self.content(f"{name}.npy")
        header = io.BytesIO(content[:MAX_HEADER_BYTES])
        npy.read_magic(header)
        shape, by_column, dtype = npy.read_array_header_1_0(header)
        cells = np.frombuffer(content[header.tell() :], dtype)
        return cells.reshape(shape, order="F" if by_column else "C")

    def verify(self) -> None:
        """Checks every file now, and not on its first use."""
        for name in self._contents:
            self.content(name)

    def _open(self, name: str) -> mmap.mmap | bytes:
        path = self.path / name
        try:
            content = map_file(path)
        except FileNotFoundError:
            raise _damaged(path, "it is missing") from None
        if len(content) != self.info.files[name].bytes:
            raise _damaged(path, "its size is wrong")
        return content


def _checksum(manifest: dict[str, Any]) -> int:
    return crc32c(json.dumps(manifest, sort_keys=True).encode())


def _damaged(path: Path, symptom: str) -> SnapshotError:
    return SnapshotError(
        f"The snapshot file {path} is damaged: {symptom}.",
        "Copy the snapshot again, or take a new one with `ri-stream snapshot`.",
    )
