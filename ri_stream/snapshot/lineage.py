"""What a new snapshot inherits: the snapshot that it continues, and its options."""

import contextlib
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from ri_stream.durable import atomic_file
from ri_stream.errors import SnapshotError, UsageError
from ri_stream.snapshot.format.files import SnapshotFiles, read_info
from ri_stream.snapshot.format.names import SNAPSHOT_NAME
from ri_stream.snapshot.options import SnapshotOptions
from ri_stream.snapshot.request import SnapshotRequest
from ri_stream.snapshot.store import SnapshotStore, open_snapshot
from ri_stream.sums.settings import Settings

OPTIONS_FILE = "space/options.json"
# A snapshot can continue another's spaces only if these options are equal.
SPACE_OPTIONS = ("rank", "document_rank", "teacher")


@dataclass(frozen=True)
class Lineage:
    predecessor: SnapshotFiles | None
    options: SnapshotOptions


def find_lineage(
    index: Path, settings: Settings, request: SnapshotRequest, space: str | None
) -> Lineage:
    """Chooses the predecessor and the options together, since the ranks are part of a space.

    `space` is the id of the space that the index's reference is in, if it has a reference.
    """
    predecessor = _find_predecessor(index, settings, request, space)
    if request.reset_options:
        inherited = SnapshotOptions()
    else:
        inherited = _inherited_options(index, predecessor, is_named=request.align_to is not None)
    return Lineage(predecessor, dataclasses.replace(inherited, **request.options))


def column_key(settings: Settings) -> str:
    """Equal for two indexes in which a context has the same columns."""
    parts = settings.preset, settings.seed, settings.dimensions, settings.nonzeros
    return " ".join(map(str, (*parts, settings.directed)))


def remembered_options(index: Path) -> SnapshotOptions | None:
    """The options of the index's last snapshot, so that every snapshot of it is made alike."""
    path = index / OPTIONS_FILE
    damage = None
    try:
        return msgspec.json.decode(path.read_bytes(), type=SnapshotOptions)
    except (FileNotFoundError, NotADirectoryError):
        pass
    except (msgspec.DecodeError, UnicodeError, UsageError) as error:
        damage = SnapshotError(
            f"{path} is damaged: {str(error).rstrip('.')}.",
            "Remove it, and give the snapshot options again.",
        )
    # An index of format 1 has its options only in its snapshots.
    snapshots = SnapshotStore(index)
    for name in reversed(snapshots.names()):
        with contextlib.suppress(SnapshotError):
            return read_info(snapshots.path / name).options
    if damage:
        raise damage
    return None


def expected_options(index: Path, given: Mapping[str, Any]) -> SnapshotOptions:
    """What the index's next snapshot will be made with, unless it continues another index's."""
    return dataclasses.replace(remembered_options(index) or SnapshotOptions(), **given)


def remember_options(index: Path, options: SnapshotOptions) -> None:
    path = index / OPTIONS_FILE
    content = msgspec.json.encode(options) + b"\n"
    if path.exists() and path.read_bytes() == content:
        return
    path.parent.mkdir(exist_ok=True)
    with atomic_file(path) as partial:
        partial.write_bytes(content)


def _find_predecessor(
    index: Path, settings: Settings, request: SnapshotRequest, space: str | None
) -> SnapshotFiles | None:
    if request.align_to is not None:
        return open_snapshot(request.align_to)
    own = _newest_in_space(SnapshotStore(index), space)
    if own is not None:
        return own
    if request.published is not None:
        return SnapshotFiles(request.published)
    if request.out is None or not SNAPSHOT_NAME.fullmatch(request.out.name):
        return None
    # An index that is merged anew each time can add its snapshot to those that are served.
    receiving = SnapshotStore.holding(request.out)
    served = _newest_in_space(receiving, space) if receiving else None
    if served and column_key(Settings(**served.info.settings)) == column_key(settings):
        return served
    return None


def _newest_in_space(snapshots: SnapshotStore, space: str | None) -> SnapshotFiles | None:
    """A withdrawn snapshot counts too, since the space outlasts its text."""
    names = snapshots.names()
    for name in reversed(names):
        with contextlib.suppress(SnapshotError, OSError):
            files = snapshots.verified(name)
            # Behind a damaged snapshot there may be one of an earlier space.
            if name == names[-1] or space in (None, files.info.space):
                return files
    return None


def _inherited_options(
    index: Path, predecessor: SnapshotFiles | None, is_named: bool
) -> SnapshotOptions:
    """`is_named` says that the user named the predecessor, whose ranks then come first."""
    remembered = remembered_options(index)
    if predecessor is None or (remembered and not is_named):
        return remembered or SnapshotOptions()
    theirs = predecessor.info.options
    if is_named and not remembered:
        return theirs
    ranks = {name: getattr(theirs, name) for name in SPACE_OPTIONS}
    return dataclasses.replace(remembered or SnapshotOptions(), **ranks)
