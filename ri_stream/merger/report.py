"""What the merger says of each shard, in its status, its metrics and its log."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from ri_stream.delivery.handover.heartbeats import REPORT_SECONDS, SeenDaemon
from ri_stream.durable import atomic_file
from ri_stream.times import format_time

# In the merger's index, for `ri-stream status`.
REPORT_FILE = "shards.json"

MISSING = "missing"
LATE = "late"
RESTORED = "restored"
DUPLICATE = "duplicate"
OUT_OF_SYNC = "out_of_sync"
IGNORED = "ignored"
PROBLEMS = MISSING, LATE, RESTORED, DUPLICATE, OUT_OF_SYNC, IGNORED


@dataclass(frozen=True)
class ShardReport:
    shard: str  # "I/N"
    problems: dict[str, str]  # a sentence for each of `PROBLEMS` that it has
    last_heartbeat: float | None = None  # in Unix time


def problems_of_daemons(
    current: Sequence[SeenDaemon], every: Sequence[SeenDaemon]
) -> dict[str, str]:
    """What a shard's heartbeats show. `every` also has the former and the refused daemons."""
    newest = current[0]
    shard = newest.shard
    heartbeat = newest.heartbeat
    problems = {}
    if heartbeat.has_stopped:
        problems[LATE] = f"Shard {shard} is late: it was stopped at {_shown(newest.last_beat)}."
    elif not newest.is_alive:
        problems[LATE] = (
            f"Shard {shard} is late: it has written nothing since {_shown(newest.last_beat)}."
        )
    elif heartbeat.problem:
        problems[LATE] = f"Shard {shard} is late: it cannot read its source. {heartbeat.problem}"

    if heartbeat.restored_at is not None and _is_recent(heartbeat.restored_at):
        problems[RESTORED] = (
            f"Shard {shard} was restored from a backup at {_shown(heartbeat.restored_at)}."
        )

    # A daemon that lost its disk is refused too, but is followed by one that was restored.
    refused = [
        daemon
        for daemon in every
        if daemon.heartbeat.is_refused
        and _is_recent(daemon.last_beat)
        and daemon.last_beat > (heartbeat.restored_at or 0)
    ]
    if len(current) > 1:
        hosts = " and ".join(sorted(daemon.heartbeat.host for daemon in current))
        problems[DUPLICATE] = f"Shard {shard} was started twice, on {hosts}. Stop one of them."
    elif refused:
        problems[DUPLICATE] = (
            f"Shard {shard} was started twice, or has lost its disk. A daemon with another index,"
            f" on {refused[0].heartbeat.host}, was refused."
        )
    return problems


def write_reports(index: Path, reports: Sequence[ShardReport]) -> None:
    problems = [{"shard": report.shard, "problems": report.problems} for report in reports]
    with atomic_file(index / REPORT_FILE) as partial:
        partial.write_bytes(msgspec.json.encode(problems))


def read_reports(index: Path) -> list[dict[str, Any]]:
    with contextlib.suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((index / REPORT_FILE).read_bytes(), type=list[dict[str, Any]])
    return []


def _is_recent(moment: float) -> bool:
    return time.time() - moment <= REPORT_SECONDS


def _shown(moment: float) -> str:
    return format_time(1000 * int(moment))
