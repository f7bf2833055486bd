"""What `status` reports: an index's contents, its newest snapshot, and whether it is written."""

from pathlib import Path
from typing import Any

from ri_stream.errors import SnapshotError
from ri_stream.merger.report import read_reports
from ri_stream.snapshot.format.files import read_info
from ri_stream.snapshot.store import SnapshotStore
from ri_stream.store.locks import running_writer
from ri_stream.store.store import Store


def index_status(path: Path, *, digest: bool = False) -> dict[str, Any]:
    """JSON values."""
    with Store(path) as store:
        status = store.status(digest=digest)
    writer = running_writer(path)
    snapshot = _newest_snapshot(path, status["revision"])
    status["shards"] = read_reports(path) if writer == "daemon" else []
    return status | {"snapshot": snapshot, "daemon": writer == "daemon", "writer": bool(writer)}


def _newest_snapshot(index: Path, revision: str) -> dict[str, Any] | None:
    path = SnapshotStore(index).newest()
    if path is None:
        return None
    try:
        info = read_info(path)
    except SnapshotError as error:
        return {"name": path.name, "problem": str(error)}
    return {
        "name": path.name,
        "created": info.created,
        "words": info.words,
        "space": info.space,
        "up_to_date": info.revision == revision,
    }
