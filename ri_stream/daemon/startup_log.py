"""The daemon's first log lines. Each option is named here, so that no secret reaches the log."""

import logging
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from ri_stream.daemon.jobs.snapshots import SnapshotJob
from ri_stream.daemon.options import DaemonOptions
from ri_stream.store.store import Store

log = logging.getLogger(__name__)

DAY_MILLISECONDS = 86_400_000


def log_start(index: Path, source: str) -> None:
    release = f"ri-stream {version('ri-stream')} on Python {platform.python_version()}"
    log.info("%s. Index: %s. Source: %s", release, index, source)


def log_options(store: Store, options: DaemonOptions, snapshots: SnapshotJob) -> None:
    settings = store.settings.as_dict()
    if settings.get("phrases"):
        settings["phrases"] = len(settings["phrases"])
    with store.read() as state:
        if state.retention:
            settings["retention"] = f"{state.retention / DAY_MILLISECONDS:g}d"
    log.info("Settings: %s", _pairs(settings))
    delivery = options.delivery
    schedule = {
        "snapshot_every": f"{snapshots.every:g}s",
        "keep_snapshots": delivery.keep_snapshots,
        **snapshots.snapshot_options.as_dict(),
        "eval": ",".join(options.evaluation_kinds) or None,
        "publish_topic": delivery.topic.name if delivery.topic else None,
        "publish_documents": delivery.documents.name if delivery.documents else None,
        "publish_to": delivery.location,
        "alerts": ",".join(options.alerts.kinds) or None,
        "alert_by": ",".join(options.alerts.fields) or None,
        "backup_every": f"{options.backup_every:g}s",
        "backup_to": options.backup_to,
    }
    log.info("Options: %s", _pairs(schedule))


def _pairs(values: Mapping[str, object]) -> str:
    given = {name: value for name, value in values.items() if value is not None}
    return " ".join(f"{name.replace('_', '-')}={value}" for name, value in given.items())
