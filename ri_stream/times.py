"""Times and durations as people write them. A time is kept as milliseconds since 1970, in UTC."""

import contextlib
import email.utils
import re
from datetime import UTC, date, datetime, timedelta
from typing import Any

from ri_stream.errors import UsageError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
UNIT_SECONDS = {"ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604_800, "y": 31_557_600}
# The ranges do not overlap: each unit covers the years 1973 to 2286.
EPOCH_UNITS = ((10**8, 1000, 1), (10**11, 1, 1), (10**14, 1, 10**3), (10**17, 1, 10**6))

_DURATION = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(UNIT_SECONDS)}|)", re.ASCII)
_NUMBER = re.compile(r"-?\d{1,20}(?:\.\d{1,20})?", re.ASCII)
_YEAR_OR_MONTH = re.compile(r"(\d{4})(?:-(\d\d))?", re.ASCII)
_DAY_AND_MONTH = re.compile(r"\d\d?[./-]\d\d?[./-]\d\d", re.ASCII)
_RFC_2822 = re.compile(r"[a-z]{3}.*\b\d{4}\b", re.ASCII | re.IGNORECASE)
_RFC_2822_END = re.compile(r"(?::\d\d|\d{4}|\b(?:UTC?|GMT|Z|[ECMP][SD]T))(?: \(.*\))?$")


class BadTime(ValueError):
    """Its message is a clause about the value, such as "is missing", and never quotes it."""


def parse_time(value: object) -> int:
    """Takes ISO 8601, RFC 2822, a number since 1970, or a date object. No zone means UTC."""
    if isinstance(value, str):
        value = _parse_text(value.strip())
    if isinstance(value, date):
        return to_milliseconds(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _parse_number(value)
    raise BadTime("is missing" if value is None else "is neither text nor a number")


def parse_times(values: list[Any]) -> list[int]:
    """`parse_time` of each, but at once for whole numbers of one unit."""
    if set(map(type, values)) == {int}:
        least, most = min(values), max(values)
        for lowest, times, divisor in EPOCH_UNITS:
            if lowest <= least and most < 100 * lowest:
                return [value * times // divisor for value in values]
    return list(map(parse_time, values))


def parse_duration(text: str) -> float | None:
    """Seconds, from text such as 90, 30s, 10m, 2h or 7d. None if it is no duration."""
    match = _DURATION.fullmatch(text.strip())
    return float(match[1]) * UNIT_SECONDS[match[2] or "s"] if match else None


def parse_bound(value: object, now: int) -> int:
    """One end of a span: a time, or an age such as 7d, counted back from `now`."""
    try:
        age = parse_duration(value) if isinstance(value, str) and value[-1:].isalpha() else None
        if age is not None:
            return max(now - round(age * 1000), to_milliseconds(date.min))
        return parse_time(value)
    except (BadTime, OverflowError) as error:
        cause = error if isinstance(error, BadTime) else "is out of range"
        raise UsageError(
            f"The time {str(value)[:80]!r} {cause}.",
            "Use ISO 8601, such as 2026-03-01 or 2026-03-01T12:00Z, or an age such as 7d.",
        ) from None


def to_milliseconds(moment: date) -> int:
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // MILLISECOND


def to_datetime(milliseconds: int) -> datetime:
    return EPOCH + milliseconds * MILLISECOND


def format_time(milliseconds: int) -> str:
    """ISO 8601 to the second, such as 2026-03-01T12:00:00Z."""
    return to_datetime(milliseconds).isoformat(timespec="seconds").replace("+00:00", "Z")


def _parse_text(text: str) -> date | int | float | None:
    if not text:
        return None
    with contextlib.suppress(ValueError):
        if match := _YEAR_OR_MONTH.fullmatch(text):
            return date(int(match[1]), int(match[2] or 1), 1)
        # Eight digits are ISO 8601's basic form of a date.
        if _NUMBER.fullmatch(text) and len(text) != 8:
            return float(text) if "." in text else int(text)
        moment = datetime.fromisoformat(text.upper().removesuffix(" UTC").replace("/", "-"))
        return _in_range(moment)
    if _DAY_AND_MONTH.match(text):
        raise BadTime("is ambiguous, since its day and month could be in either order")
    # The library would ignore a zone that it does not know, or "PM", and guess a century.
    if len(text) < 80 and _RFC_2822.search(text) and _RFC_2822_END.search(text):
        with contextlib.suppress(ValueError, OverflowError):
            return _in_range(email.utils.parsedate_to_datetime(text))
    raise BadTime("is not ISO 8601, RFC 2822 or a number since 1970")


def _in_range(moment: datetime) -> datetime:
    if not 1 < moment.year < 9999:
        raise ValueError("the first and last years are placeholders, not times")
    return moment


def _parse_number(number: float) -> int:
    for lowest, times, divisor in EPOCH_UNITS:
        if lowest <= abs(number) < 100 * lowest:
            return int(number * times // divisor)
    raise BadTime("is an ambiguous number: it could be a year, or count days, seconds or ms")
