"""The names of snapshots and backups: a number, which orders them, and a time."""

import re
from collections.abc import Sequence
from datetime import datetime

SNAPSHOT_NAME = re.compile(r"[0-9]{6,}-[0-9]{8}T[0-9]{6}Z")
# A backup's name ends with the UUID of its index.
NAME = re.compile(rf"{SNAPSHOT_NAME.pattern}(-[0-9a-f-]{{36}})?")


def taken_at(name: str) -> datetime:
    time = name.split("-")[1]
    return datetime.fromisoformat(time)


def sequence_number(name: str) -> int:
    return int(name.partition("-")[0])


def in_order(name: str) -> tuple[int, str]:
    """A key to sort names by, oldest first."""
    return sequence_number(name), name


def next_name(names: Sequence[str], time: datetime, at_least: int = 1) -> str:
    """A name that sorts after the others, whatever the clock says."""
    last = max(map(sequence_number, names), default=0)
    number = max(last + 1, at_least)
    return f"{number:06}-{time:%Y%m%dT%H%M%SZ}"
