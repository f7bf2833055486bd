"""Lengths of time, and the ends of a span, which may be given as an age."""

import calendar
import re
from datetime import date

from ri_stream.errors import UsageError
from ri_stream.times.epoch import BadTime, to_datetime, to_milliseconds
from ri_stream.times.parsing import parse_time

UNIT_SECONDS = {"ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604_800, "y": 31_557_600}
MONTH = "mo"
# The longer names that a unit may have, without the s of the plural.
_UNIT_OF_NAME = {
    **dict.fromkeys(("sec", "second"), "s"),
    **dict.fromkeys(("min", "minute"), "m"),
    **dict.fromkeys(("hr", "hour"), "h"),
    "day": "d",
    "week": "w",
    "month": MONTH,
    **dict.fromkeys(("yr", "year"), "y"),
}
_LENGTH = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]*)", re.ASCII)
_EARLIEST = to_milliseconds(date.min)


def parse_duration(text: str) -> float | None:
    """Seconds, from text such as 90, 30s, 10m, 2h or 7d. None if it is no duration."""
    match = _LENGTH.fullmatch(text.strip())
    if not match:
        return None
    unit = _unit_named(match[2] or "s")
    if unit not in UNIT_SECONDS:
        return None
    return float(match[1]) * UNIT_SECONDS[unit]


def parse_bound(value: object, now: int) -> int:
    """One end of a span: a time, or an age such as 7d or 3mo, counted back from `now`."""
    if isinstance(value, date):
        return to_milliseconds(value)
    try:
        time = _time_of_age(value, now) if isinstance(value, str) else None
        return parse_time(value) if time is None else time
    except (BadTime, OverflowError) as error:
        cause = error if isinstance(error, BadTime) else "is out of range"
        raise UsageError(
            f"The time {str(value)[:80]!r} {cause}.",
            "Use a date such as 2026-03-01, 2026-03-01T12:00Z or Mar 2026, or an age such as 7d"
            " or 3mo.",
        ) from None


def _time_of_age(text: str, now: int) -> int | None:
    """None if the text is no age."""
    match = _LENGTH.fullmatch(text.strip().lower().removesuffix(" ago"))
    if not match:
        return None
    number, name = match.groups()
    if name == "m":
        raise UsageError(
            f"The age {number[:80]}m could be months or minutes.",
            f"Write {number[:80]}mo for months, or {number[:80]}min for minutes.",
        )
    unit = _unit_named(name)
    if unit == MONTH and number.isdigit():
        return _months_before(now, int(number[:80]))
    if unit in UNIT_SECONDS:
        age = round(float(number) * UNIT_SECONDS[unit] * 1000)
        return max(now - age, _EARLIEST)
    return None


def _unit_named(name: str) -> str:
    return _UNIT_OF_NAME.get(name.removesuffix("s"), name)


def _months_before(time: int, months: int) -> int:
    """The same day of an earlier month, or its last day if it is shorter."""
    moment = to_datetime(time)
    year, month_index = divmod(moment.year * 12 + moment.month - 1 - months, 12)
    if year < date.min.year:
        return _EARLIEST
    month = month_index + 1
    _, days = calendar.monthrange(year, month)
    return to_milliseconds(moment.replace(year=year, month=month, day=min(moment.day, days)))
