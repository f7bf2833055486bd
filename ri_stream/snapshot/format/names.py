"""The names of snapshots and backups: a number, which orders them, and a time."""

import re
from collections.abc import Sequence
from datetime import datetime

SNAPSHOT_NAME = re.compile(r"[0-9]{6,}-[0-9]{8}T[0-9]{6}Z")
# A backup's name ends with the UUID of its index.
NAME = re.compile(rf"{SNAPSHOT_NAME.pattern}(-[0-9a-f-]{{36}})?")


def taken_at(name: str) -> datetime:
    return datetime.fromisoformat(name.split("-")[1])


def sequence_number(name: str) -> int:
    return int(name.partition("-")[0])


def in_order(name: str) -> tuple[int, str]:
    return sequence_number(name), name


def next_name(names: Sequence[str], time: datetime, at_least: int = 1) -> str:
    """A name that sorts after the others, whatever the clock says."""
    number = max([at_least, *(sequence_number(name) + 1 for name in names)])
    return f"{number:06}-{time:%Y%m%dT%H%M%SZ}"
