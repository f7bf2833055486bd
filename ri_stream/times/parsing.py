"""Reads a time whose format nobody has named, where that takes no guess."""

import re
import time
from datetime import date, datetime
from typing import Any, NamedTuple

from ri_stream.times.epoch import BadTime, checked_milliseconds
from ri_stream.times.written import parse_written

NUMBER = re.compile(r"-?\d{1,20}(?:\.\d{1,20})?", re.ASCII)


class EpochUnit(NamedTuple):
    """A unit of the time since 1970, which a number's size gives away."""

    lowest: int
    per_second: int

    def holds(self, number: float) -> bool:
        """True for the years 1973 to 2286, so that no number fits two units."""
        return self.lowest <= abs(number) < 100 * self.lowest


EPOCH_UNITS = (
    EpochUnit(10**8, 1),
    EpochUnit(10**11, 10**3),
    EpochUnit(10**14, 10**6),
    EpochUnit(10**17, 10**9),
)
# Dates of 1900 to 2099 that are written as one number, such as 202603011230. Read as milliseconds,
# those with minutes are in 1976. Read as seconds, those with hours are in the future.
_DATES_WITH_MINUTES = range(1900 * 10**8, 2100 * 10**8)
_DATES_WITH_SECONDS = range(1900 * 10**10, 2100 * 10**10)
_DAY_SECONDS = 86_400


def parse_time(value: object) -> int:
    """Takes a written date, a number since 1970, or a date object. No zone means UTC."""
    if isinstance(value, str):
        return _parse_text(value.strip())
    if isinstance(value, date):
        return checked_milliseconds(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _parse_number(value)
    if value is None:
        raise BadTime("is missing")
    raise BadTime("is neither text nor a number")


def parse_times(values: list[Any]) -> list[int]:
    """`parse_time` of each value, but faster for texts, and for whole numbers of one unit."""
    types = set(map(type, values))
    if types == {str}:
        return list(map(_parse_text, map(str.strip, values)))
    if types == {int}:
        least = min(values)
        most = max(values)
        for unit in EPOCH_UNITS:
            is_one_unit = least > 0 and unit.holds(least) and unit.holds(most)
            if is_one_unit and not _may_hold_dates(least, most):
                per_second = unit.per_second
                return [value * 1000 // per_second for value in values]
    return list(map(parse_time, values))


def _parse_text(text: str) -> int:
    if not text:
        raise BadTime("is missing")
    # Four digits are a year, and eight are ISO 8601's basic form of a date.
    if NUMBER.fullmatch(text) and not (text.isdigit() and len(text) in (4, 8)):
        if text.startswith("0"):
            raise _ambiguous_number()
        return _parse_number(float(text) if "." in text else int(text))
    return checked_milliseconds(parse_written(text))


def _parse_number(number: float) -> int:
    if _DATES_WITH_SECONDS.start <= number < _DATES_WITH_SECONDS.stop:
        moment = _date_in_digits(str(int(number)))
        if moment:
            return checked_milliseconds(moment)
    for unit in EPOCH_UNITS:
        if unit.holds(number):
            if _may_hold_dates(number, number) and _looks_like_a_date(str(int(number))):
                raise BadTime("is ambiguous: its digits could be a date, or a count since 1970")
            return int(number * 1000 // unit.per_second)
    raise _ambiguous_number()


def _may_hold_dates(least: float, most: float) -> bool:
    """Whether numbers of one unit in this range could be dates that are written as digits."""
    if most < 10**10:
        return most > time.time() + _DAY_SECONDS
    return least < _DATES_WITH_MINUTES.stop and most >= _DATES_WITH_MINUTES.start


def _looks_like_a_date(digits: str) -> bool:
    if digits.startswith(("19", "20")) and _date_in_digits(digits):
        return True
    # Ten digits may also have a year of two digits, as 2603011230 has.
    return len(digits) == 10 and _date_in_digits("20" + digits) is not None


def _date_in_digits(digits: str) -> datetime | None:
    """From a year of four digits, and two for each further part."""
    try:
        return datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}")
    except ValueError:
        return None


def _ambiguous_number() -> BadTime:
    return BadTime("is an ambiguous number: it could be a date, or count days, seconds or ms")
