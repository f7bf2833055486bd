"""Takes a snapshot: one committed state of an index becomes a folder, whole or not at all."""

import contextlib
import os
import stat
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ri_stream.durable import atomic_directory, publish
from ri_stream.errors import SnapshotError, UsageError
from ri_stream.progress import Progress, silent
from ri_stream.snapshot.builder.contents import EmptyIndex, write_contents
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.predecessor import IndexSpace, Predecessor
from ri_stream.snapshot.format.directory import SnapshotDirectory
from ri_stream.snapshot.format.files import SnapshotFiles, write_manifest
from ri_stream.snapshot.format.manifest import Movement
from ri_stream.snapshot.format.remembered import remember_options, resolve_options
from ri_stream.snapshot.options import SnapshotOptions
from ri_stream.store.environment import DATA_FILE
from ri_stream.store.store import Store

__all__ = ["EmptyIndex", "take_snapshot"]


def take_snapshot(
    index: Store,
    options: SnapshotOptions | None = None,
    out: Path | None = None,
    *,
    by_hand: bool = True,
    progress: Progress = silent,
    since: object = None,
    until: object = None,
    align_to: str | os.PathLike[str] | None = None,
    published: Path | None = None,
    new_space: bool = False,
) -> Path:
    """Waits for any other snapshot of this index. One taken by hand is pinned.

    `options` are by default those that the index remembers. `since` and `until` are times or ages.
    It continues the space of `align_to`, or fails. Otherwise it continues, if it can, that of the
    index's newest snapshot, of the snapshot `published`, or of the index's reference.
    """
    is_span = since is not None or until is not None
    if is_span and out is None:
        raise UsageError("A snapshot of a span is not served by the index.", "Give --out PATH.")
    if align_to is not None and new_space:
        raise UsageError("--align-to and --new-space exclude each other.", "Give one.")
    options = options or resolve_options(index.path, {}, align_to, out, published)
    directory, mode = SnapshotDirectory(index.path), _mode(index)
    # Whoever may only read the index can still take a snapshot with --out.
    is_read_only = out is not None and not os.access(index.path, os.W_OK)
    progress("Waiting for another snapshot", 0, None)
    with contextlib.ExitStack() as stack:
        stack.enter_context(_errors_named(out.parent if out else directory.path))
        if not is_read_only:
            stack.enter_context(directory.lock())
        now, space = datetime.now(UTC), IndexSpace(index.path, index.settings)
        target = out or directory.path / directory.next_name(now)
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise SnapshotError(f"{target} exists already.", "Name a new directory.")
        if align_to is None:
            predecessor = space.predecessor(out, published)
        else:
            predecessor = Predecessor.chosen(Path(align_to), index.settings, options)

        # 1. Everything is written out of sight, and made durable with its checksums.
        staged = out or directory.scratch / "snapshot"
        with atomic_directory(staged) as folder:
            continued = None if new_space else predecessor
            build = Build(
                index.settings, options, continued, folder, folder.parent, progress, is_span
            )
            try:
                manifest = write_contents(index, build, since, until)
            except EmptyIndex as empty:
                if empty.has_lost_text and not is_span and not is_read_only:
                    empty.was_emptied = space.withdraw_if_emptied(empty.min_count, mode)
                raise
            if align_to is not None and not (manifest.movement and manifest.movement.words):
                raise SnapshotError(
                    f"The index shares no frequent word with {align_to}, so it cannot be aligned.",
                    "Name a snapshot of similar text, or give --new-space.",
                )
            created = now.isoformat(timespec="seconds")
            manifest = replace(manifest, created=created, by_hand=by_hand)
            if manifest.movement is None and (predecessor or space.exists):
                previous = predecessor.reference.space.id if predecessor else "unknown"
                manifest = replace(manifest, movement=Movement(previous))
            progress("Writing", 0, None)
            write_manifest(folder, manifest, mode)
        # 2. One rename publishes it.
        if not out:
            if by_hand:
                directory.pin(target.name)
            publish(staged, target)
        # 3. The next snapshot continues this one.
        if not is_read_only and not (space.exists if is_span else out and space.is_served):
            space.update(SnapshotFiles(target), out is None, mode)
            if not is_span:
                remember_options(index.path, options)
    return target


@contextlib.contextmanager
def _errors_named(parent: Path) -> Iterator[None]:
    try:
        yield
    except BlockingIOError:
        raise SnapshotError(
            f"Another process is writing this snapshot in {parent}.", "Name another directory."
        ) from None
    except OSError as error:
        raise SnapshotError(
            f"Cannot write a snapshot in {parent}: {error.strerror or error}.",
            "Check its free space and permissions. The index is unharmed.",
        ) from error


def _mode(index: Store) -> int:
    """Vocabulary and neighbours reveal the text, so only those who can read the index get in."""
    entry = stat.S_IMODE(index.path.stat().st_mode)
    data = (index.path / DATA_FILE).stat()
    mode = 0o700
    for shift in (3, 0):  # the group, then others
        if entry >> shift & 0o1 and data.st_mode >> shift & 0o4:
            mode |= 0o5 << shift
    return mode
