"""The snapshot process: takes one unless the newest is valid and up to date, and scores it."""

import logging
import time
from collections.abc import Iterator
from pathlib import Path

from ri_stream import evaluation
from ri_stream.allocator import keep_freed_memory
from ri_stream.children import run_task
from ri_stream.daemon.jobs.snapshots import SnapshotResult, SnapshotTask, snapshot_fingerprint
from ri_stream.errors import SnapshotError
from ri_stream.index.take import take
from ri_stream.progress import silent
from ri_stream.snapshot.builder.pipeline import EmptyIndex
from ri_stream.snapshot.format.files import SnapshotFiles
from ri_stream.snapshot.format.manifest import Manifest
from ri_stream.snapshot.format.names import in_order
from ri_stream.snapshot.lineage import expected_options
from ri_stream.snapshot.options import SnapshotOptions
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.request import SnapshotRequest
from ri_stream.snapshot.store import SnapshotStore
from ri_stream.store.store import Store

log = logging.getLogger("ri_stream.snapshots")


def update_snapshot(task: SnapshotTask) -> Iterator[SnapshotResult]:
    snapshots = SnapshotStore(task.index)
    options = expected_options(task.index, task.options.snapshot)
    newest = snapshots.newest()
    # Taken before the files are verified, so that no later damage can hide behind it.
    fingerprint = snapshot_fingerprint(newest)
    with Store(task.index) as store, store.read() as state:
        revision = state.revision
    manifest = _verified(newest, task.expected)
    is_current = bool(manifest and manifest.revision == revision and manifest.options == options)
    if newest and manifest and (is_current or task.only_repair):
        result = SnapshotResult(newest.name, fingerprint, is_current=is_current)
    else:
        result = _take(task, options)
    yield result  # The snapshot stands, whatever fails from here on.
    if result.name:
        _score(snapshots.path / result.name, snapshots, task.options.evaluations)


def _take(task: SnapshotTask, options: SnapshotOptions) -> SnapshotResult:
    keep_freed_memory()
    began = time.monotonic()
    request = SnapshotRequest(options=task.options.snapshot, by_hand=False)
    try:
        path = take(task.index, request, task.options.delivery, silent)
    except EmptyIndex as empty:
        log.info("No snapshot is taken: no word has been seen %d times", options.min_count)
        fingerprint = snapshot_fingerprint(SnapshotStore(task.index).newest())
        return SnapshotResult(None, fingerprint, is_withdrawn=empty.was_emptied)
    fingerprint = snapshot_fingerprint(path)
    files = SnapshotFiles(path)
    files.verify()
    seconds = time.monotonic() - began
    log.info(
        "Snapshot %s holds %s words, and took %.1f s", path.name, f"{files.info.words:,}", seconds
    )
    return SnapshotResult(path.name, fingerprint, is_new=True)


def _verified(newest: Path | None, expected: str | None) -> Manifest | None:
    """The newest snapshot's manifest, unless it is damaged or a later snapshot was removed."""
    if expected and (not newest or in_order(newest.name) < in_order(expected)):
        log.warning("Snapshot %s is gone", expected)
        return None
    if not newest:
        return None
    try:
        files = SnapshotFiles(newest)
        files.verify()
    except SnapshotError:
        log.warning("Snapshot %s is damaged, and a new one is taken", newest.name)
        return None
    return files.info


def _score(path: Path, snapshots: SnapshotStore, test_sets: tuple[Path, ...]) -> None:
    scores = snapshots.load_scores(path.name)
    for test_set in map(evaluation.load, test_sets):
        if any(score["name"] == test_set.name for score in scores):
            continue
        score = evaluation.evaluate(Snapshot(path), test_set)
        log.info(
            "Snapshot %s scores %s on %s (%s; %d of %d covered)",
            path.name,
            "nothing" if score.score is None else f"{score.score:.3f}",
            score.name,
            score.kind,
            score.covered,
            score.total,
        )
        scores.append(score.as_dict())
        snapshots.save_scores(path.name, scores)


if __name__ == "__main__":
    run_task(update_snapshot)
