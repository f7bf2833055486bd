"""Reads a date that is written as text. Every part of the text must be understood.

The usual libraries skip what they do not know, such as a zone's name or "PM", or guess the order
of day and month. Either would put a sample in the wrong period without a word.
"""

import re
from datetime import datetime, timedelta, timezone

from ri_stream.patterns import lazy_pattern
from ri_stream.times.epoch import PLACEHOLDER, BadTime

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
# Hours east of UTC. Names with several common meanings, such as IST and BST, are left out.
ZONES = {
    **{"Z": 0, "UT": 0, "UTC": 0, "GMT": 0},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"AKST": -9, "AKDT": -8, "HST": -10},
    **{"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "SAST": 2},
    **{"HKT": 8, "SGT": 8, "JST": 9, "KST": 9},
    **{"AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}

# The forms that `datetime.fromisoformat` reads rightly. It also accepts some that it misreads.
_ISO_8601 = lazy_pattern(
    r"\d{4}(?:-\d\d-\d\d|\d{4}|-?W\d\d-?\d?)"
    r"(?:[T ]\d\d(?::?\d\d(?::?\d\d(?:[.,]\d+)?)?)?(?:Z|[+-]\d\d(?::?\d\d){0,2})?)?",
    re.ASCII,
)

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?(?:, ?| ))?"
_YEAR = r"(?P<year>\d{4})"
_MONTH_NAME = r"(?P<month>[a-z]{3,9})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_CLOCK = (
    r"(?P<hour>\d\d?)(?=:| ?[ap]\.?m)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
)
_COMPACT_CLOCK = r"(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)?"
# An offset decides the zone, so a name that follows it is only a comment.
_ZONE = (
    r"(?: ?(?:(?:gmt|utc)?(?P<offset>[+-](?:\d\d?(?::\d\d)?|\d{4}))(?: [a-z]{2,5}|\[[\w/+-]+\])?"
    r"|(?P<zone>[a-z]{1,5})))?"
)
_TIME = rf"(?:(?:,? at |, | - |[ t:_-]){_CLOCK})?{_ZONE}(?: \([^()]*\))?"

# As in mail and web servers' logs: Sun, 01 Mar 2026 09:30:00 +0000
_DAY_FIRST = rf"{_WEEKDAY}{_DAY}[ /-]?{_MONTH_NAME},?[ /-]?{_YEAR}{_TIME}"
_FORMS = (
    rf"{_YEAR}(?:[/.-]|年) ?(?P<month>\d\d?)(?:[/.-]|月) ?(?P<day>\d\d?)[.日]?{_TIME}",
    _DAY_FIRST,
    # March 1, 2026 9:30 PM EST
    rf"{_WEEKDAY}{_MONTH_NAME} {_DAY},? {_YEAR}{_TIME}",
    # As the command `date` writes it: Sun Mar 1 09:30:00 CET 2026
    rf"{_WEEKDAY}{_MONTH_NAME} {_DAY} {_CLOCK}{_ZONE} {_YEAR}",
    # As in the names of files: 20260301_093000
    rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)[t _-]{_COMPACT_CLOCK}{_ZONE}",
    rf"{_MONTH_NAME},?[ -]{_YEAR}",
    rf"{_YEAR}(?:[/-](?P<month>\d\d))?",
)
_FORM_PATTERNS = [lazy_pattern(form, re.ASCII | re.IGNORECASE) for form in _FORMS]
_DAY_AND_MONTH_AS_NUMBERS = lazy_pattern(r"\d\d?[./-] ?\d\d?[./-] ?\d\d", re.ASCII)
_PLACEHOLDER = lazy_pattern(r"(?:0000|0001|9999)-|[+-]?infinity$", re.ASCII | re.IGNORECASE)
MAX_CHARACTERS = 100


def parse_written(text: str) -> datetime:
    """Raises BadTime unless the text has exactly one meaning."""
    if _PLACEHOLDER.match(text):
        raise BadTime(PLACEHOLDER)
    try:
        if _ISO_8601.fullmatch(text):
            return datetime.fromisoformat(text)
        return _parse_other_forms(text)
    except BadTime:
        raise
    except ValueError:
        raise BadTime("names a day or an hour that does not exist") from None


def _parse_other_forms(text: str) -> datetime:
    if len(text) <= MAX_CHARACTERS:
        text = " ".join(text.split())
        if _ISO_8601.fullmatch(text.upper()):
            return datetime.fromisoformat(text.upper())
        for form in _FORM_PATTERNS:
            match = form.fullmatch(text)
            if match:
                return _moment_of(match)
    if _DAY_AND_MONTH_AS_NUMBERS.match(text):
        raise BadTime("is ambiguous, since some countries write the day first and some the month")
    raise _unknown_form()


def _moment_of(match: re.Match[str]) -> datetime:
    parts = {name: value for name, value in match.groupdict().items() if value}
    microseconds = parts.get("fraction", "")[:6].ljust(6, "0")
    return datetime(
        year=int(parts["year"]),
        month=_month_number(parts.get("month", "1")),
        day=int(parts.get("day", 1)),
        hour=_hour_of_day(int(parts.get("hour", 0)), parts.get("half")),
        minute=int(parts.get("minute", 0)),
        second=min(int(parts.get("second", 0)), 59),  # 60 is a leap second
        microsecond=int(microseconds),
        tzinfo=timezone(_offset_of(parts, is_rfc_2822=match.re.pattern == _DAY_FIRST)),
    )


def _month_number(month: str) -> int:
    if month.isdigit():
        return int(month)
    for number, name in enumerate(MONTHS, 1):
        if name.startswith(month.lower()):
            return number
    raise _unknown_form()


def _hour_of_day(hour: int, half: str | None) -> int:
    if half is None:
        return hour
    if not 1 <= hour <= 12:
        raise ValueError("the 12-hour clock has no such hour")
    return hour % 12 + (12 if half.lower() == "p" else 0)


def _offset_of(parts: dict[str, str], is_rfc_2822: bool) -> timedelta:
    if "offset" in parts:
        return _parse_offset(parts["offset"])
    name = parts.get("zone", "UTC").upper()
    # RFC 2822 defines CST as American. Elsewhere it is as often China's.
    if name not in ZONES or (name == "CST" and not is_rfc_2822):
        raise BadTime("has a time zone whose name is unknown or has several meanings")
    return timedelta(hours=ZONES[name])


def _parse_offset(offset: str) -> timedelta:
    """From +1, +01, +0100 or +01:00."""
    digits = offset[1:].replace(":", "")
    if len(digits) <= 2:
        digits += "00"
    size = timedelta(hours=int(digits[:-2]), minutes=int(digits[-2:]))
    return -size if offset.startswith("-") else size


def _unknown_form() -> BadTime:
    return BadTime("is not ISO 8601, a date with an English month's name, or a number since 1970")
