"""Takes a snapshot: one committed state of an index becomes a folder, whole or not at all."""

import contextlib
import os
import stat
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ri_stream.durable import atomic_directory, publish
from ri_stream.errors import SnapshotError
from ri_stream.progress import Progress, silent
from ri_stream.snapshot.builder.contents import EmptyIndex, write_contents
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.predecessor import IndexSpace, require_continuable
from ri_stream.snapshot.format.files import SnapshotFiles, write_manifest
from ri_stream.snapshot.format.manifest import Movement
from ri_stream.snapshot.lineage import find_lineage, remember_options
from ri_stream.snapshot.request import SnapshotRequest
from ri_stream.snapshot.store import SnapshotStore
from ri_stream.store.environment import DATA_FILE
from ri_stream.store.store import Store

__all__ = ["EmptyIndex", "take_snapshot"]


def take_snapshot(store: Store, request: SnapshotRequest, progress: Progress = silent) -> Path:
    """Waits for any other snapshot of this index, takes one, and returns its path."""
    snapshots = SnapshotStore(store.path)
    out = request.out
    # Whoever may only read the index can still take a snapshot with --out.
    is_read_only = out is not None and not os.access(store.path, os.W_OK)
    progress("Waiting for another snapshot", 0, None)
    with contextlib.ExitStack() as stack:
        stack.enter_context(_errors_named(out.parent if out else snapshots.path))
        if not is_read_only:
            stack.enter_context(snapshots.lock())
        now = datetime.now(UTC)
        target = out or snapshots.path / snapshots.next_name(now)
        _require_free(target)
        space = IndexSpace(store.path, store.settings)
        lineage = find_lineage(store.path, store.settings, request, space.id)
        if request.align_to is not None:
            require_continuable(lineage, store.settings)
        predecessor = space.predecessor(lineage.predecessor)
        mode = _mode(store)

        # 1. Everything is written out of sight, and made durable with its checksums.
        staged = out or snapshots.scratch / "snapshot"
        with atomic_directory(staged) as folder:
            build = Build(
                settings=store.settings,
                options=lineage.options,
                predecessor=None if request.new_space else predecessor,
                folder=folder,
                scratch=folder.parent,
                progress=progress,
                is_span=request.is_span,
                previous=lineage.predecessor,
                align_to=request.align_to,
                teacher_cache=None if is_read_only or request.is_span else snapshots.teacher_cache,
            )
            try:
                manifest = write_contents(store, build, request.since, request.until)
            except EmptyIndex as empty:
                if empty.has_lost_text and not request.is_span and not is_read_only:
                    empty.was_emptied = space.withdraw_if_emptied(empty.min_count, mode)
                raise
            created = now.isoformat(timespec="seconds")
            manifest = replace(manifest, created=created, by_hand=request.by_hand)
            if manifest.movement is None and (predecessor or space.exists):
                previous = predecessor.reference.space.id if predecessor else "unknown"
                manifest = replace(manifest, movement=Movement(previous))
            progress("Writing", 0, None)
            write_manifest(folder, manifest, mode)

        # 2. One rename puts it in its place.
        if out is None:
            if request.by_hand:
                snapshots.pin(target.name)
            publish(staged, target)

        # 3. The next snapshot continues this one.
        if _is_continued(request, space) and not is_read_only:
            space.update(SnapshotFiles(target), out is None, mode)
            if not request.is_span:
                remember_options(store.path, lineage.options)
    return target


def _require_free(target: Path) -> None:
    if not target.exists():
        return
    if not target.is_dir() or any(target.iterdir()):
        raise SnapshotError(f"{target} exists already.", "Name a new directory.")


def _is_continued(request: SnapshotRequest, space: IndexSpace) -> bool:
    """A trial with --out, or a span, must not change the space of the snapshots that are served."""
    if request.is_span:
        return not space.exists
    return request.out is None or not space.is_served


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


def _mode(store: Store) -> int:
    """Vocabulary and neighbours reveal the text, so only those who can read the index get in."""
    folder_mode = store.path.stat().st_mode
    data_mode = (store.path / DATA_FILE).stat().st_mode
    mode = stat.S_IRWXU
    if folder_mode & stat.S_IXGRP and data_mode & stat.S_IRGRP:
        mode |= stat.S_IRGRP | stat.S_IXGRP
    if folder_mode & stat.S_IXOTH and data_mode & stat.S_IROTH:
        mode |= stat.S_IROTH | stat.S_IXOTH
    return mode
