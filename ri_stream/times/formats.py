"""Reads times in a format that the user has named."""

import re
from datetime import UTC, date, datetime
from fractions import Fraction

from ri_stream.errors import UsageError
from ri_stream.patterns import lazy_pattern
from ri_stream.times.epoch import BadTime, checked_milliseconds, to_datetime
from ri_stream.times.parsing import NUMBER
from ri_stream.times.written import ZONES

DAY = 86_400_000
# The formats for numbers, with the length of their unit in milliseconds.
UNITS = {
    "days": Fraction(DAY),
    "seconds": Fraction(1000),
    "%s": Fraction(1000),
    "milliseconds": Fraction(1),
    "microseconds": Fraction(1, 10**3),
    "nanoseconds": Fraction(1, 10**6),
    "excel": Fraction(DAY),
}
EXCEL_1970 = 25_569  # the number that a spreadsheet gives to 1 January 1970

# The directives of C's strptime that Python lacks. Python's %Z ignores the zone that it reads.
_EQUIVALENTS = {
    "%F": "%Y-%m-%d",
    "%T": "%H:%M:%S",
    "%R": "%H:%M",
    "%D": "%m/%d/%y",
    "%e": "%d",
    "%Z": "%z",
}
_DIRECTIVE = lazy_pattern(r"%-?(.)")
_ADJACENT_NUMBERS = lazy_pattern(r"%[YymdHIMS]%[YymdHIMS]")
_ZONE_NAME = lazy_pattern(rf"\b(?:{'|'.join(ZONES)})\b")
_EXAMPLE = datetime(2001, 2, 3, 16, 5, 6, tzinfo=UTC)
_ADVICE = (
    "Write it as for strptime, such as '%d.%m.%Y %H:%M', or name the unit of a number: days,"
    " seconds, milliseconds, microseconds, nanoseconds or excel."
)


class TimeFormat:
    """A format for `strptime`, or the name of a unit since 1970."""

    def __init__(self, format: str) -> None:
        """Raises UsageError for a format that cannot give a time."""
        self._format = format
        self._pattern = _DIRECTIVE.sub(_in_python, format)
        self._has_zone_names = "%Z" in format
        if format not in UNITS:
            self._check_pattern()

    def parse(self, value: object) -> int:
        if isinstance(value, date):
            return checked_milliseconds(value)
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        text = "" if value is None else str(value).strip()
        if not text:
            raise BadTime("is missing")
        if self._format in UNITS:
            return self._parse_count(text)
        return checked_milliseconds(self._parse_text(text))

    def _parse_count(self, text: str) -> int:
        if not NUMBER.fullmatch(text):
            raise BadTime("is not a number, as --time-format says")
        count = Fraction(text)
        if self._format == "excel":
            count -= EXCEL_1970
        try:
            return checked_milliseconds(to_datetime(round(count * UNITS[self._format])))
        except OverflowError:
            raise BadTime("is out of range in the unit of --time-format") from None

    def _parse_text(self, text: str) -> datetime:
        if self._has_zone_names:
            text = _ZONE_NAME.sub(_as_offset, text)
        try:
            moment = datetime.strptime(text, self._pattern)
        except ValueError:
            raise BadTime("does not match --time-format") from None
        if self._lacks_digits(text, moment):
            raise BadTime("has fewer digits than --time-format")
        return moment

    def _lacks_digits(self, text: str, moment: datetime) -> bool:
        """strptime lets any number have one digit, so it would read 1230 by %H%M%S as 12:03:00."""
        if not _ADJACENT_NUMBERS.search(self._pattern):
            return False
        required = moment.strftime(self._pattern.replace("%f", "").replace("%z", ""))
        return sum(map(str.isdigit, text)) < sum(map(str.isdigit, required))

    def _check_pattern(self) -> None:
        try:
            moment = datetime.strptime(_EXAMPLE.strftime(self._pattern), self._pattern)
        except (ValueError, re.error):
            raise UsageError(f"--time-format {self._format} is not valid.", _ADVICE) from None
        if moment.year != _EXAMPLE.year:
            raise UsageError(f"--time-format {self._format} has no year.", _ADVICE)
        if "%I" in self._pattern and "%p" not in self._pattern:
            raise UsageError("--time-format has %I without %p.", "Add %p for AM or PM, or use %H.")
        if "%p" in self._pattern and "%I" not in self._pattern:
            raise UsageError("--time-format has %p without %I.", "Write the hour as %I.")


def _in_python(match: re.Match[str]) -> str:
    directive = f"%{match[1]}"
    return _EQUIVALENTS.get(directive, directive)


def _as_offset(name: re.Match[str]) -> str:
    minutes = round(ZONES[name[0]] * 60)
    sign = "-" if minutes < 0 else "+"
    hours, minutes = divmod(abs(minutes), 60)
    return f"{sign}{hours:02}{minutes:02}"
