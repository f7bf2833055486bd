"""The snapshot options that an index remembers, so that every snapshot of it is made alike."""

import contextlib
import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from ri_stream.durable import atomic_file
from ri_stream.errors import SnapshotError, UsageError
from ri_stream.snapshot.format.directory import SnapshotDirectory
from ri_stream.snapshot.format.files import read_info
from ri_stream.snapshot.format.locate import open_snapshot
from ri_stream.snapshot.options import SnapshotOptions

OPTIONS_FILE = "space/options.json"


def resolve_options(
    index: Path,
    given: Mapping[str, Any],
    align_to: str | os.PathLike[str] | None = None,
    out: Path | None = None,
    published: Path | None = None,
) -> SnapshotOptions:
    """The given options, and the remembered ones for the rest.

    The ranks are part of a space, so those of the snapshot `align_to` replace the remembered. An
    index that remembers nothing takes those of the snapshot `published`, or of those beside `out`.
    """
    if unknown := given.keys() - {option.name for option in dataclasses.fields(SnapshotOptions)}:
        raise UsageError(f"There is no snapshot option {min(unknown)}.", "See docs/snapshots.md.")
    options = _remembered(index)
    if align_to is not None:
        other = open_snapshot(Path(align_to)).info.options
        options = dataclasses.replace(
            options or other, rank=other.rank, document_rank=other.document_rank
        )
    elif not options and (served := _served(out, published)):
        options = SnapshotOptions(rank=served.rank, document_rank=served.document_rank)
    return dataclasses.replace(options or SnapshotOptions(), **given)


def remember_options(index: Path, options: SnapshotOptions) -> None:
    path, content = index / OPTIONS_FILE, msgspec.json.encode(options) + b"\n"
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(exist_ok=True)
        with atomic_file(path) as partial:
            partial.write_bytes(content)


def _remembered(index: Path) -> SnapshotOptions | None:
    path = index / OPTIONS_FILE
    try:
        return msgspec.json.decode(path.read_bytes(), type=SnapshotOptions)
    except (FileNotFoundError, NotADirectoryError):
        damage = None
    except (msgspec.DecodeError, UnicodeError, UsageError) as error:
        damage = SnapshotError(
            f"{path} is damaged: {str(error).rstrip('.')}.",
            "Remove it, and give the snapshot options again.",
        )
    # An index of format 1 has its options only in its snapshots.
    options = _newest(SnapshotDirectory(index))
    if damage and not options:
        raise damage
    return options


def _served(out: Path | None, published: Path | None) -> SnapshotOptions | None:
    if published:
        return read_info(published).options
    receiving = SnapshotDirectory.receiving(out)
    return _newest(receiving) if receiving else None


def _newest(directory: SnapshotDirectory) -> SnapshotOptions | None:
    for name in reversed(directory.names()):
        with contextlib.suppress(SnapshotError):
            return read_info(directory.path / name).options
    return None
