"""Calendar periods in UTC. A period is named by its start, in milliseconds since 1970."""

from typing import Any, TypeVar

import numpy as np

from ri_stream.native.arrays import I64

HOUR = 3_600_000
DAY = 24 * HOUR
FIRST_MONDAY = 4 * DAY
FIXED_LENGTHS = {"hour": HOUR, "day": DAY, "week": 7 * DAY}
CALENDAR_UNITS = {"month": "datetime64[M]", "year": "datetime64[Y]"}

Times = TypeVar("Times", int, I64)


def period_start(period: str, time: Times) -> Times:
    """
    >>> period_start("week", 0) // DAY, period_start("month", 40 * DAY) // DAY
    (-3, 31)
    """
    return _boundary(period, time, 0)


def period_end(period: str, time: Times) -> Times:
    return _boundary(period, time, 1)


def _boundary(period: str, time: Times, ahead: int) -> Times:
    """The start of the period that is `ahead` periods after the one that holds the time."""
    if period in FIXED_LENGTHS:
        length = FIXED_LENGTHS[period]
        start = time - (time - FIRST_MONDAY) % length
        return start + ahead * length
    moments = np.asarray(time, np.int64).astype("datetime64[ms]")
    units = moments.astype(CALENDAR_UNITS[period])
    moved = (units.astype(np.int64) + ahead).astype(units.dtype)
    found: Any = moved.astype("datetime64[ms]").astype(np.int64)
    boundary: Times = found if isinstance(time, np.ndarray) else int(found)
    return boundary
