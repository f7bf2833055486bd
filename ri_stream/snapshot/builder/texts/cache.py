"""Keeps a teacher's vectors between snapshots, so that it encodes each passage only once.

The folder holds hashes and vectors, and no text. It is never published or backed up.
"""

import contextlib
import stat
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ri_stream.durable import atomic_file
from ri_stream.native.arrays import F32, I64

PASSAGES = "passages"
PIECES = "pieces"


class _Entries(NamedTuple):
    keys: I64
    documents: I64  # the hash of the document that each passage is from
    vectors: NDArray[Any]  # float16


class TeacherCache:
    """Without a folder, as for an index that may only be read, it keeps nothing."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder

    def vectors(
        self, teacher: str, kind: str, keys: I64, documents: I64, encode: Callable[[I64], F32]
    ) -> F32:
        """A vector for each key. `encode` gets the indexes of those that are not cached.

        The cache then holds just these keys, which bounds its size.
        """
        path = self._folder / f"{teacher}.{kind}.npz" if self._folder else None
        cached = _read(path) if path else None
        if cached is None:
            vectors = encode(np.arange(len(keys))).astype(np.float16)
        else:
            vectors = np.empty((len(keys), cached.vectors.shape[1]), np.float16)
            _, found, places = np.intersect1d(keys, cached.keys, return_indices=True)
            vectors[found] = cached.vectors[places]
            missing = np.setdiff1d(np.arange(len(keys)), found)
            if len(missing):
                vectors[missing] = encode(missing)
        is_unchanged = cached is not None and np.array_equal(keys, cached.keys)
        if path and not is_unchanged:
            _write(path, _Entries(keys, documents, vectors))
        return vectors.astype(np.float32)

    def keep_only(self, documents: I64) -> None:
        """Drops the passages of every document that does not have one of these hashes."""
        if self._folder is None or not self._folder.is_dir():
            return
        for path in self._folder.iterdir():
            if path.name.endswith(f".{PIECES}.npz"):
                continue
            # What a killed snapshot left half written goes too.
            cached = _read(path) if path.name.endswith(f".{PASSAGES}.npz") else None
            if cached is None:
                path.unlink()
                continue
            is_kept = np.isin(cached.documents, documents)
            if not is_kept.any():
                path.unlink()
            elif not is_kept.all():
                _write(path, _Entries(*(column[is_kept] for column in cached)))


def _read(path: Path) -> _Entries | None:
    """The cache only saves time, so a damaged file counts as a missing one."""
    with (
        contextlib.suppress(OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile),
        np.load(path) as stored,
    ):
        return _Entries(*(stored[name] for name in _Entries._fields))
    return None


def _write(path: Path, entries: _Entries) -> None:
    path.parent.mkdir(mode=stat.S_IRWXU, exist_ok=True)
    with atomic_file(path) as partial, partial.open("wb") as file:
        np.savez(file, keys=entries.keys, documents=entries.documents, vectors=entries.vectors)
